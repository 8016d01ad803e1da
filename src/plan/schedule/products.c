// Products: describing operands to BLAS without a copy where their layout allows, and choosing who computes them.
#include <string.h>

#include "cpu/product/spmv.h"
#include "plan/schedule/scheduler.h"

enum {
    WIDEST_ALIGN = 16,
    LEAST_HALF_DEPTH = 8, // below which converting the operands is quicker than the CPU's product of halves, on Zen 4
};

// One of a product's three matrices, before BLAS's rules are applied. Steps along a size of 1 mean nothing.
typedef struct strided {
    int64_t rows, columns, row_step, column_step;
} strided;

static bool is_step(int64_t step, int64_t least) {
    return step >= least && step <= INT32_MAX;
}

static bool as_vector(strided x, sn_matrix *matrix) {
    matrix->step = x.rows > 1 ? x.row_step : x.columns > 1 ? x.column_step : 1;
    return is_step(matrix->step, 1);
}

static bool as_matrix(strided x, sn_matrix *matrix) {
    matrix->step = x.rows > 1 ? x.row_step : x.columns;
    if ((x.columns == 1 || x.column_step == 1) && is_step(matrix->step, x.columns)) return true;
    matrix->by_columns = true;
    matrix->step = x.columns > 1 ? x.column_step : x.rows;
    return (x.rows == 1 || x.row_step == 1) && is_step(matrix->step, x.rows);
}

// A product on its way to a step. Index 0 is a, 1 is b and 2 is c.
typedef struct problem {
    sn_term *dot;
    int batch_rank;
    bool swapped;          // a row vector times a matrix: gemv computes the transpose
    const sn_term *packed; // the matrix, if BLAS has a routine for it as it is stored
    sn_product product;
    int align[3];
    sn_term *missing[2]; // the term to store where an operand is not yet in memory as BLAS wants it
} problem;

static sn_matrix *matrix_of(problem *p, int which) {
    sn_matrix *all[] = {&p->product.a, &p->product.b, &p->product.c};
    return all[p->swapped && which < 2 ? 1 - which : which];
}

static bool is_of_matrices(const sn_product *product) {
    return product->m * product->batches > 1 && product->n > 1 && product->k > 1;
}

// Whether only the device's fuser can take the product in this dtype. For integers the graph has made sure of that.
static bool needs_fuser(const sn_graph *graph, const sn_product *product, sn_dtype dtype) {
    const sn_fuser *fuser = sn_fuser_of(graph->device);
    if (sn_is_float(dtype) && (sn_wants_plain_blas(graph) || !is_of_matrices(product) || product->k < LEAST_HALF_DEPTH))
        return false;
    return fuser && fuser->takes && fuser->takes(dtype);
}

static problem pose(const sn_graph *graph, sn_term *dot) {
    const sn_term *a = dot->operands[0];
    const sn_term *b = dot->operands[1];
    problem p = {.dot = dot, .batch_rank = (a->rank > b->rank ? a->rank : b->rank) - 2};
    sn_product *product = &p.product;
    product->m = a->shape[a->rank - 2];
    product->k = a->shape[a->rank - 1];
    product->n = b->shape[b->rank - 1];
    product->batches = sn_shape_count(p.batch_rank, dot->shape);
    product->tf32 = graph->settings.products == SN_PRODUCTS_TF32;

    // Halves stay halves only if that is all their precision, for the result must be as from f32 operands.
    bool halves = (graph->device != SN_CPU || needs_fuser(graph, product, dot->dtype)) &&
                  sn_term_stored_type(a) == dot->dtype && sn_term_stored_type(b) == dot->dtype;
    product->result_dtype = sn_register_type(dot->dtype);
    product->dtype = halves ? dot->dtype : product->result_dtype;
    if (product->batches > 1 && product->n == 1 && graph->device == SN_CPU) product->routine = SN_GEMV;
    if (product->batches > 1 || sn_is_half(product->dtype)) return p;
    product->routine = product->k == 1 ? SN_GER : product->m == 1 || product->n == 1 ? SN_GEMV : SN_GEMM;
    p.swapped = product->routine == SN_GEMV && product->m == 1;
    p.packed = sn_packed_operand(graph, dot);
    if (p.swapped) {
        product->m = product->n;
        product->n = 1;
    }
    return p;
}

// Describes a place that has the product's batch axes, or the last of them, and then rows and columns.
static bool describe(const sn_graph *graph, problem *p, int which, const sn_place *place) {
    sn_geometry g = place->geometry;
    int last = g.rank - 1;
    strided x = {g.shape[last - 1], g.shape[last], g.strides[last - 1], g.strides[last]};
    if (p->swapped) x = (strided){x.columns, x.rows, x.column_step, x.row_step};
    sn_matrix *matrix = matrix_of(p, which);
    *matrix = (sn_matrix){.buffer = place->buffer, .offset = g.offset};
    p->align[which] = sn_graph_align(graph, place->buffer, g.offset, place->dtype);

    g.rank -= 2;
    sn_geometry_view(&g, SN_VIEW_BROADCAST, (sn_ints){p->dot->shape, p->batch_rank});
    if (!sn_geometry_reshape(&g, 1, &p->product.batches)) return false;
    matrix->batch_step = p->product.batches > 1 ? g.strides[0] : 0;
    if (matrix->batch_step < 0) return false;

    sn_routine routine = p->product.routine;
    bool vector = routine == SN_GEMV ? matrix != &p->product.a : routine == SN_GER && which < 2;
    return vector ? as_vector(x, matrix) : as_matrix(x, matrix);
}

static bool describe_result(const sn_graph *graph, problem *p, sn_place place) {
    int64_t shape[SN_MAX_RANK];
    memcpy(shape, p->dot->shape, sizeof shape);
    shape[p->batch_rank] = p->dot->operands[0]->shape[p->dot->operands[0]->rank - 2];
    shape[p->batch_rank + 1] = p->dot->operands[1]->shape[p->dot->operands[1]->rank - 1];
    return sn_geometry_reshape(&place.geometry, p->batch_rank + 2, shape) && describe(graph, p, 2, &place);
}

static bool describe_term(const sn_graph *graph, problem *p, int which, const sn_term *x) {
    sn_place place;
    return sn_term_place(x, &place) && place.dtype == p->product.dtype && describe(graph, p, which, &place);
}

// The smallest term whose storing may put x in memory, or NULL if all that x is a view of is there already.
static sn_term *source_of(sn_term *x) {
    while (!x->stored && sn_term_viewed(x) && sn_term_count(x) >= sn_term_count(x->operands[0])) x = x->operands[0];
    sn_place place;
    return sn_term_place(x, &place) || x->kind == SN_T_LITERAL || x->kind == SN_T_NUMBER ? NULL : x;
}

// Describes a packed operand as it is stored, and returns its values.
static sn_term *describe_packed(const sn_graph *graph, problem *p, int which) {
    const sn_term *x = p->dot->operands[which];
    sn_term *values = sn_structured_values(graph, x);
    sn_place place = sn_load_place(values);
    *matrix_of(p, which) = (sn_matrix){place.buffer, place.geometry.offset,
                                       .layout = p->swapped ? sn_layout_transposed(x->layout) : x->layout};
    return values;
}

// Describes an operand. If it has to be stored or copied first, describes the copy, and says so in `missing`.
static sn_term *find_operand(sn_graph *graph, problem *p, int which) {
    sn_term *x = p->dot->operands[which];
    if (x == p->packed) return describe_packed(graph, p, which);
    if (describe_term(graph, p, which, x)) return x;
    sn_term *source = source_of(x);
    if (source && sn_term_stored_type(source) != p->product.dtype) source = NULL;

    // A copy has every batch axis, unless one matrix serves them all.
    int64_t shape[SN_MAX_RANK];
    memcpy(shape, p->dot->shape, sizeof shape);
    memcpy(shape + p->batch_rank, x->shape + x->rank - 2, 2 * sizeof *shape);
    if (sn_shape_count(x->rank - 2, x->shape) > 1)
        x = sn_term_view(graph, x, SN_VIEW_BROADCAST, (sn_ints){shape, p->batch_rank + 2});
    sn_term *copy = sn_term_copy(graph, x, p->product.dtype);
    if (copy->home && describe_term(graph, p, which, copy)) return copy;

    p->missing[which] = source ? source : copy;
    describe(graph, p, which, &(sn_place){0, p->product.dtype, sn_geometry_contiguous(x->rank, x->shape)});
    p->align[which] = WIDEST_ALIGN;
    return copy;
}

// Makes the rows of all batches those of one matrix, if they lie evenly.
static bool join_rows(const sn_product *product, sn_matrix *matrix, int64_t columns) {
    if (product->m == 1 && !matrix->by_columns) matrix->step = matrix->batch_step;
    if (matrix->by_columns || matrix->batch_step != product->m * matrix->step) return false;
    matrix->batch_step = 0;
    return is_step(matrix->step, columns);
}

// Batches with one matrix to multiply them by may be one taller product. A fused one has no c.
static void merge_batches(sn_product *product, bool has_c) {
    if (product->batches == 1 || product->b.batch_step || product->m * product->batches > INT32_MAX) return;
    sn_product tall = *product;
    if (!join_rows(product, &tall.a, product->k) || (has_c && !join_rows(product, &tall.c, product->n))) return;
    tall.m *= product->batches;
    tall.batches = 1;
    *product = tall;
}

static sn_step *add_blas_step(sn_scheduler *s, problem *p, const char *choice) {
    sn_step *step = &sn_begin_step(s, SN_STEP_BLAS, "BLAS takes its operands from memory")->step;
    merge_batches(&p->product, true);
    if (p->packed) p->product.routine = p->packed->layout == SN_PACKED ? SN_SPMV : SN_TPMV;
    const bool is_own = p->product.routine == SN_SPMV && !sn_wants_plain_blas(s->graph);
    step->blas = is_own ? &sn_cpu_spmv : sn_blas_of(s->graph->device);
    step->fused.product = p->product;
    step->choice = choice;
    step->alpha = step->beta = SN_NONE;
    return step;
}

static bool is_layer(const sn_bare_product *bare) {
    return bare->bias || bare->rectifies;
}

// Whether the bias is a vector that runs along the destination's stored lines, which it then describes.
static bool describe_bias(const sn_graph *graph, problem *p, const sn_term *bias, const sn_place *destination) {
    sn_place place;
    if (!sn_term_place(bias, &place) || place.dtype != p->product.dtype) return false;
    if (sn_places_overlap(graph, &place, destination)) return false;
    sn_geometry g = place.geometry;
    sn_geometry_view(&g, SN_VIEW_BROADCAST, (sn_ints){p->dot->shape, 2});
    int along = !p->product.c.by_columns;
    p->product.bias = (sn_matrix){.buffer = place.buffer, .offset = g.offset, .step = 1};
    return g.strides[along] == 1 && g.strides[1 - along] == 0 &&
           sn_graph_align(graph, place.buffer, g.offset, place.dtype) == WIDEST_ALIGN;
}

// Makes the product, whose c is the destination, a layer if BLAS can take it as one.
static bool describe_layer(const sn_graph *graph, problem *p, const sn_bare_product *layer,
                           const sn_place *destination) {
    sn_product *product = &p->product;
    if (product->routine != SN_GEMM || product->batches > 1 || product->m < 2 || product->n < 2) return false;
    for (int which = 0; which < 3; which++)
        if (p->align[which] != WIDEST_ALIGN) return false;
    if (destination->dtype != product->dtype || !sn_blas_of(graph->device)->takes_layer(product, graph->device))
        return false;
    if (layer->bias && !describe_bias(graph, p, layer->bias, destination)) return false;
    product->has_bias = layer->bias != NULL;
    product->rectifies = layer->rectifies;
    return true;
}

// Whether BLAS can write the statement's destination itself, which it then describes as c.
static bool can_fold(const sn_scheduler *s, problem *p, const sn_bare_product *bare, sn_term *const *operands) {
    const sn_graph *graph = s->graph;
    sn_place place = sn_load_place(graph->statements.at[graph->now].destination);
    if (place.dtype != p->product.result_dtype && place.dtype != p->product.dtype) return false;
    if (p->product.routine == SN_GER && bare->beta && bare->beta->kind != SN_T_LITERAL) return false;
    if (p->packed && p->packed->layout != SN_PACKED && (bare->beta || bare->alpha->kind != SN_T_LITERAL)) return false;
    for (int which = 0; which < 2; which++) {
        sn_place operand;
        if (!p->missing[which] && sn_term_place(operands[which], &operand) &&
            sn_places_overlap(graph, &operand, &place))
            return false;
    }
    if (bare->is_triangle) {
        if (place.dtype != p->product.dtype) return false;
        p->product.c = (sn_matrix){place.buffer, place.geometry.offset, .layout = SN_PACKED_LOWER};
        return true;
    }
    if (bare->transposed) sn_geometry_view(&place.geometry, SN_VIEW_SWAPAXES, SN_INTS(0, 1));
    return describe_result(graph, p, place) && (!is_layer(bare) || describe_layer(graph, p, bare, &place));
}

bool sn_blas_takes(sn_scheduler *s, const sn_bare_product *layer) {
    sn_graph *graph = s->graph;
    if (!sn_blas_of(graph->device)->takes_layer || sn_wants_plain_blas(graph)) return false;
    problem p = pose(graph, layer->dot);
    sn_term *operands[] = {find_operand(graph, &p, 0), find_operand(graph, &p, 1)};
    return can_fold(s, &p, layer, operands);
}

// Lowers the work that makes an operand, for the product's own pass over it. Returns NULL if it is no such work.
static const sn_draft *lower_feed(sn_scheduler *s, sn_term *x) {
    if (x->stored || x->uses != 1 || x->reduces) return NULL;
    sn_task task = {.value = x, .number = s->task_count, .statement = -1};
    task.place = sn_graph_temporary(s->graph, SN_F32, x->rank, x->shape);
    sn_space space = sn_space_for(&task);
    space.fixed = true;
    sn_outcome outcome = sn_lower_alone(s, &space, &task);
    for (int i = 0; i < outcome.wants.count; i++) sn_want_stored(s, outcome.wants.at[i].term);
    if (outcome.verdict != SN_LOWERED) return NULL;
    sn_draft draft = sn_draft_copy(s->graph->arena, &outcome.draft);
    return SN_COPY(s->graph->arena, sn_draft, &draft, 1);
}

static bool is_wanted_only_below(const sn_term *dot) {
    return dot->uses == 1 && dot->triangle && dot->triangle->uses && dot->triangle->operands[0] == dot;
}

static void add_fused_step(sn_scheduler *s, problem *p, sn_term *const *operands, const sn_draft *const *feeds,
                           const char *choice) {
    sn_graph *graph = s->graph;
    sn_draft_step *step = sn_begin_step(s, SN_STEP_FUSED_PRODUCT, "a product takes its operands from memory");
    merge_batches(&p->product, false);
    step->step.fused.product = p->product;
    step->step.fused.is_lower = is_wanted_only_below(p->dot);
    step->step.choice = choice;
    for (int which = 0; which < 2; which++) {
        step->step.align[which] = p->align[which];
        step->feeds[which] = feeds[which];
        sn_place place;
        if (!feeds[which] && sn_term_place(operands[which], &place))
            SN_PUSH(graph->arena, s->operands, sn_place_region(graph, &place));
        for (int i = 0; feeds[which] && i < feeds[which]->reads.count; i++)
            SN_PUSH(graph->arena, s->operands, feeds[which]->reads.at[i]);
    }
    sn_begin_epilogue(s, p->dot);
}

// Whether the operand is a packed matrix that would have to be unpacked for BLAS.
static bool awaits_unpacking(const problem *p, int which) {
    const sn_term *x = p->dot->operands[which];
    return p->missing[which] && x->kind == SN_T_PACKED && x->dtype == p->product.dtype &&
           x->shape[0] <= SN_PACKED_PITCH / 2;
}

// Whether the fuser is to read such operands as they are stored.
static bool reads_packed(const sn_graph *graph, const problem *p) {
    const sn_fuser *fuser = sn_fuser_of(graph->device);
    if (!fuser || !fuser->unpacks || sn_wants_plain_blas(graph) || p->product.c.layout != SN_DENSE) return false;
    return is_of_matrices(&p->product) && (awaits_unpacking(p, 0) || awaits_unpacking(p, 1)) &&
           fuser->unpacks(&p->product);
}

static sn_fuser_choice choose_engine(const sn_graph *graph, const problem *p, bool folds) {
    sn_product product = p->product;
    const sn_fuser *fuser = sn_fuser_of(graph->device);
    if (sn_wants_plain_blas(graph) && sn_is_float(product.dtype))
        return (sn_fuser_choice){.why = "the caller asked for BLAS"};
    if (!fuser || !is_of_matrices(&product)) return (sn_fuser_choice){0};
    if (product.c.layout != SN_DENSE) return (sn_fuser_choice){.why = "only one triangle is needed"};
    merge_batches(&product, false);
    return fuser->choose(&product, graph->device, p->align[0], p->align[1], folds);
}

bool sn_try_product(sn_scheduler *s, sn_term *dot, const sn_bare_product *bare, bool *folded) {
    sn_graph *graph = s->graph;
    problem p = pose(graph, dot);
    sn_term *operands[] = {find_operand(graph, &p, 0), find_operand(graph, &p, 1)};
    bool folds = bare && can_fold(s, &p, bare, operands);
    const bool unpacks = reads_packed(graph, &p);
    sn_fuser_choice choice = unpacks
                                 ? (sn_fuser_choice){.fuses = true, .why = "it reads a packed operand as it is stored"}
                                 : choose_engine(graph, &p, folds);

    int wanted = s->wanted.count;
    const sn_draft *feeds[2] = {NULL, NULL};
    for (int which = 2; which-- > 0;) {
        if (unpacks && awaits_unpacking(&p, which)) {
            operands[which] = describe_packed(graph, &p, which);
            continue;
        }
        if (!p.missing[which]) continue;
        int before = s->wanted.count;
        if (choice.fuses && choice.takes_feeds && p.product.dtype == SN_F32 && !p.batch_rank)
            feeds[which] = lower_feed(s, dot->operands[which]);
        if (!feeds[which] && s->wanted.count == before) sn_want_stored(s, p.missing[which]);
    }
    if (s->wanted.count > wanted) return false;

    *folded = folds && !choice.fuses;
    if (choice.fuses) {
        add_fused_step(s, &p, operands, feeds, choice.why);
    } else if (folds) {
        p.product.result_dtype = graph->statements.at[graph->now].destination->dtype;
        sn_step *step = add_blas_step(s, &p, choice.why);
        step->alpha = sn_guard_scale(graph, bare->alpha);
        if (bare->beta) step->beta = sn_guard_scale(graph, bare->beta);
    } else {
        sn_place home = {0};
        if (dot == s->guest) home = sn_load_place(graph->statements.at[graph->now].destination);
        if (dot != s->guest || !describe_result(graph, &p, home)) {
            home = sn_graph_temporary(graph, p.product.result_dtype, dot->rank, dot->shape);
            describe_result(graph, &p, home);
        }
        add_blas_step(s, &p, choice.why);
        sn_set_home(s, dot, &home);
    }
    return true;
}
