// Passes over the finished graph. Terms are numbered operands first, so each pass is one loop.
#include <limits.h>

#include "plan/graph/terms.h"

enum {
    // A kernel is cut well inside its limits, which also bounds the recursion that lowers it.
    CUT_SIZE = SN_MAX_INSTRS / 2,
    CUT_LOADS = SN_MAX_ACCESSES * 3 / 4,
    CUT_DEPTH = 200,
    UNROLLED_LOADS = SN_MAX_ACCESSES * 7 / 8,
    // A term that is repeated this often by a broadcast may be worth computing beforehand.
    REPEATS = 4,
    // The elements from which each matrix of a batch repays a call to OpenBLAS's gemv, on Zen 4.
    BATCHED_GEMV = 512,
};

static bool is_of_matrices(const sn_term *dot) {
    const sn_term *a = dot->operands[0];
    const sn_term *b = dot->operands[1];
    return a->shape[a->rank - 2] > 1 && a->shape[a->rank - 1] > 1 && b->shape[b->rank - 1] > 1;
}

// From this many elements in the matrix, a generated kernel is well ahead of cuBLAS's gemv and ger. On an H100 in f32,
// gemv takes 7.5 us at 1024x1024 and 111 at 8192x8192, where a kernel takes 3 and 87.
enum { LARGE_MATRIX = 1 << 18 };

static bool outruns_blas(const sn_graph *graph, const sn_term *matrix) {
    return graph->device != SN_CPU && !sn_wants_plain_blas(graph) && sn_term_count(matrix) >= LARGE_MATRIX;
}

// A matrix-vector or outer product is a reduction or a broadcast, and fuses like one. BLAS keeps the bare ones but for
// a GPU's large ones, and on the CPU every gemv that it can read in place.
static bool should_expand(const sn_graph *graph, const sn_term *dot) {
    const sn_term *a = dot->operands[0];
    const sn_term *b = dot->operands[1];
    bool batched = a->rank > 2 || b->rank > 2;
    bool outer = a->shape[a->rank - 1] == 1;
    if (outer) return !dot->bare || batched || sn_is_half(dot->dtype) || outruns_blas(graph, dot);
    if (sn_wants_plain_blas(graph) || sn_packed_operand(graph, dot)) return false;
    // A product of two matrices has an expansion only where that is faster.
    if (is_of_matrices(dot)) return true;

    sn_place place;
    const sn_term *matrix = sn_term_count(a) > sn_term_count(b) ? a : b;
    if (!sn_term_place(matrix, &place) || place.dtype != dot->dtype) return true;
    if (batched &&
        (graph->device != SN_CPU || matrix != a || a->shape[a->rank - 2] * a->shape[a->rank - 1] < BATCHED_GEMV))
        return true;
    return graph->device == SN_CPU ? sn_is_half(dot->dtype) : !dot->bare || outruns_blas(graph, matrix);
}

// ger can only add to its destination. On an H100 it takes 224 us at 8192x8192 where a kernel takes 178, so there even
// a scale factor counts as work to fuse with.
static bool suits_ger(const sn_graph *graph, const sn_bare_product *match) {
    if (match->beta && match->beta->kind != SN_T_LITERAL) return false;
    if (!match->beta && graph->device == SN_CPU && graph->settings.products == SN_PRODUCTS_AUTO) return false;
    return graph->device == SN_CPU || graph->settings.products != SN_PRODUCTS_AUTO ||
           match->alpha->kind == SN_T_LITERAL;
}

static void expand_products(sn_graph *graph) {
    for (int s = 0; s < graph->statements.count; s++) {
        sn_bare_product match;
        const sn_statement *statement = &graph->statements.at[s];
        if (!sn_match_bare_product(graph, statement, &match) || match.dot->kind != SN_T_DOT ||
            statement->destination->dtype != match.dot->dtype)
            continue;
        const sn_term *a = match.dot->operands[0];
        match.dot->bare = a->shape[a->rank - 1] > 1 || suits_ger(graph, &match);
    }
    for (int i = 0; i < graph->terms.count; i++) {
        sn_term *term = graph->terms.at[i];
        if (term->kind != SN_T_DOT || !term->expansion || !should_expand(graph, term)) continue;
        for (int o = 0; o < 2 && is_of_matrices(term); o++) {
            sn_term *factor = term->operands[o];
            (factor->kind == SN_T_VIEW ? factor->operands[0] : factor)->is_factor = true;
        }
        term->kind = SN_T_RESHAPE;
        term->operands[0] = term->expansion;
        term->operand_count = 1;
    }
}

// The float types, f32 or f64, that reach a term from above. 0 (f16) stands for none.
typedef struct demand {
    sn_dtype met, destination;
} demand;

static sn_dtype wider(sn_dtype a, sn_dtype b) {
    return a > b ? a : b;
}

static void use(sn_term *term, demand *demands, int statement, sn_dtype met, sn_dtype destination) {
    term->uses++;
    if (statement > term->last_use) term->last_use = statement;
    demand *d = &demands[term->id];
    d->met = wider(d->met, sn_is_float(met) ? sn_register_type(met) : destination);
    d->destination = wider(d->destination, destination);
}

// From the statements down: counts uses, and gives each weak float the widest type that it meets.
static void settle_uses(sn_graph *graph) {
    demand *demands = SN_TAKE(graph->arena, demand, graph->terms.count);
    for (int s = 0; s < graph->statements.count; s++) {
        const sn_statement *statement = &graph->statements.at[s];
        if (!statement->destination) continue;
        sn_dtype dtype = statement->destination->dtype;
        sn_dtype destination = sn_is_float(dtype) ? sn_register_type(dtype) : SN_F64;
        use(statement->value, demands, s, dtype, destination);
        for (int i = 1; statement->scatter && i < statement->scatter->operand_count; i++)
            use(statement->scatter->operands[i], demands, s, SN_I64, SN_F64);
    }
    for (int i = graph->terms.count; i-- > 0;) {
        sn_term *term = graph->terms.at[i];
        if (!term->uses) continue;
        sn_note_size(graph, term);
        if (term->weak) term->dtype = demands[i].met;
        if (term->weak_operands) term->operand_type = term->weak ? term->dtype : demands[i].destination;
        term->weak = term->weak_operands = false;
        for (int o = 0; o < term->operand_count; o++) {
            use(term->operands[o], demands, term->last_use, term->operand_type, demands[i].destination);
            term->operands[o]->is_reduced |= term->is_reduced || term->kind == SN_T_REDUCE;
        }
    }
}

// The search is exact as far as any statement that has this load in it, and gives up only for a temporary's sake.
static int first_overwrite(const sn_graph *graph, const sn_term *load) {
    sn_place place = sn_load_place(load);
    const sn_buffer *group = &graph->buffers.at[graph->buffers.at[place.buffer].group];
    int first = sn_writes_before(group, sn_load_version(load) + 1);
    for (int i = first; i < group->writes.count && group->writes.at[i] <= load->last_use; i++) {
        sn_place written = sn_load_place(graph->statements.at[group->writes.at[i]].destination);
        if (i - first == 3 * SN_NEAR_WRITES || sn_places_overlap(graph, &place, &written)) return group->writes.at[i];
    }
    return INT_MAX;
}

// A temporary is computed where it is used, unless something that it reads has been overwritten by then.
static void find_clobbers(const sn_graph *graph, sn_term *term) {
    term->clobbered_at = term->kind == SN_T_LOAD ? first_overwrite(graph, term) : INT_MAX;
    for (int o = 0; o < term->operand_count; o++)
        if (term->operands[o]->clobbered_at < term->clobbered_at) term->clobbered_at = term->operands[o]->clobbered_at;
    if (term->kind == SN_T_LET && term->clobbered_at < term->last_use) {
        term->stored = true;
        if (sn_term_count(term)) SN_PUSH(graph->arena, graph->statements.at[term->params[0]].early, term);
        term->clobbered_at = INT_MAX;
    }
}

bool sn_worth_storing(const sn_graph *graph, int work, int64_t repeats) {
    // The work must exceed that of a load, and all the repeats that of one more step: on a Zen 4 core about 0.2 us at
    // 0.03 ns a unit, and on an H100 3 us at 0.00004 ns.
    if (graph->device == SN_CPU) return work >= 6 && repeats >= 8000 / work;
    return work >= 40 && repeats >= 80000000 / work;
}

// Engines compute once what is the same all along a row, and reductions stay where their rows are.
static bool is_repeated(const sn_graph *graph, const sn_term *operand, const sn_term *user) {
    int64_t count = sn_term_count(operand);
    bool repeats = user->kind == SN_T_MAP || user->kind == SN_T_VIEW;
    return repeats && !operand->reduces && count > 1 && operand->shape[operand->rank - 1] > 1 &&
           sn_term_count(user) / count >= REPEATS && sn_worth_storing(graph, operand->work, sn_term_count(user));
}

// Measured on an H100.
enum {
    LARGE_PASS = 1 << 23, // elements, beside which a launch is little
    UNWINDOWED_WORK = 12,
    LONG_COLUMN = 20000,
    LONG_RAGGED_COLUMN = 1000, // in rows that do not start on a vector boundary
    VECTOR_BYTES = 16,
};

// Whether x is a single reduction down columns that a GPU's registers hold badly: long ones, or beside f64 totals.
static bool reduces_long_columns(const sn_term *x) {
    x = sn_term_source(x);
    if (sn_term_viewed(x)) x = sn_term_source(x->operands[0]);
    if (x->kind != SN_T_REDUCE || x->operands[0]->reduces) return false;
    sn_place place;
    int last = x->rank - 1;
    if (!sn_term_place(sn_term_source(x->operands[0]), &place) || x->shape[last] == 1 ||
        place.geometry.strides[last] != 1)
        return false;
    if (x->dtype == SN_F64 && place.dtype != SN_F64) return true;
    bool is_ragged = x->shape[last] * (int64_t)sn_dtype_size(place.dtype) % VECTOR_BYTES != 0;
    return sn_reduced_count(x) >= (is_ragged ? LONG_RAGGED_COLUMN : LONG_COLUMN);
}

// On a GPU, each pixel would compute its window's value again. And a pass after such a reduction is faster along the
// rows, in a kernel of its own.
static bool is_faster_apart(const sn_graph *graph, const sn_term *operand, const sn_term *user) {
    int64_t count = sn_term_count(user);
    if (graph->device == SN_CPU || count / 2 < sn_term_count(operand)) return false;
    if (user->kind == SN_T_UNWINDOW) {
        // An image has one for each axis. The first, which has at most half the pixels, decides for both.
        bool is_first = !sn_term_viewed(operand) || operand->operands[0]->kind != SN_T_UNWINDOW;
        return is_first && count >= LARGE_PASS / 2 && operand->work >= UNWINDOWED_WORK;
    }
    // A chain of reductions, as in softmax, is better held.
    return user->kind == SN_T_MAP && count >= LARGE_PASS && !user->is_reduced && operand->reduces &&
           reduces_long_columns(operand);
}

static int own_work(const sn_term *term) {
    if (term->kind == SN_T_MAP) return term->op->cost;
    return term->kind == SN_T_RANDOM ? 30 : 0;
}

// An estimate of the kernel that ends in a term. A shared operand counts toward its first user only; where that is too
// low, lowering finds out and cuts.
typedef struct extent {
    int size, loads, depth;
    bool counted;
    int full_size, full_loads; // with every use of a shared operand counted, up to the kernel's limits
} extent;

static int at_most(int64_t value, int limit) {
    return value < limit ? (int)value : limit;
}

// An unrolled reduction is its operand so many times over. Where that might not fit a kernel, it stays a reduction.
static void unroll(const sn_graph *graph, sn_term *reduce, extent *total) {
    int length = at_most(sn_reduced_count(reduce), SN_MAX_INSTRS);
    bool fits = length * total->full_size <= CUT_SIZE && length * total->full_loads <= UNROLLED_LOADS;
    bool is_nested = !reduce->operands[0]->stored && reduce->operands[0]->reduces;
    reduce->unrolling = fits && !is_nested ? sn_choose_unrolling(graph, reduce) : SN_ROLLED;
    if (reduce->unrolling == SN_ROLLED) return;
    reduce->reduces = false;
    reduce->work = length * (reduce->work + reduce->op->cost);
    // A window inside another unrolled reduction is read from memory.
    bool is_window = reduce->unrolling == SN_UNROLLED_WINDOW;
    total->full_size = is_window ? 1 : length * total->full_size;
    total->full_loads = is_window ? 1 : length * total->full_loads;
}

static extent measure(sn_term *term, const extent *extents) {
    bool is_load = term->kind == SN_T_LOAD;
    extent total = {.size = 1, .loads = is_load, .full_size = 1, .full_loads = is_load};
    term->work = own_work(term);
    term->reduces = term->kind == SN_T_REDUCE;
    for (int o = 0; o < term->operand_count; o++) {
        const sn_term *operand = term->operands[o];
        extent part = operand->stored ? (extent){1, 1, 0, extents[operand->id].counted, 1, 1} : extents[operand->id];
        if (part.depth >= total.depth) total.depth = part.depth + 1;
        if (o > 0 && operand == term->operands[0]) continue;
        total.size += part.counted ? 0 : part.size;
        total.loads += part.counted ? 0 : part.loads;
        total.full_size = at_most(total.full_size + part.full_size, SN_MAX_INSTRS);
        total.full_loads = at_most(total.full_loads + part.full_loads, SN_MAX_ACCESSES);
        term->work += operand->stored ? 0 : operand->work;
        term->reduces |= !operand->stored && operand->reduces;
    }
    if (term->work > CUT_SIZE * 16) term->work = CUT_SIZE * 16;
    return total;
}

bool sn_cut(sn_term *term) {
    while (!term->stored && term->kind == SN_T_VIEW && sn_term_count(term) > sn_term_count(term->operands[0]))
        term = term->operands[0];
    if (term->stored || term->operand_count == 0) return false;
    term->stored = true;
    return true;
}

// Stores the operand that adds most to a term that is too large or too deep.
static bool cut_operand(const sn_term *term, const extent *extents, bool too_deep) {
    sn_term *largest = NULL;
    int most = 1;
    for (int o = 0; o < term->operand_count; o++) {
        const extent *part = &extents[term->operands[o]->id];
        int amount = too_deep ? part->depth : part->counted ? 0 : part->size;
        if (term->operands[o]->stored || amount <= most) continue;
        most = amount;
        largest = term->operands[o];
    }
    if (largest && too_deep) largest->stored = true;
    return largest && (too_deep || sn_cut(largest));
}

static void choose_cuts(const sn_graph *graph, sn_term *term, extent *extents) {
    for (int o = 0; o < term->operand_count; o++) {
        sn_term *operand = term->operands[o];
        // A factor's reductions need a kernel before the product's anyway, which may as well finish the factor.
        bool has_own_kernel = operand->is_factor && operand->reduces;
        if (operand->stored) continue;
        operand->apart = is_faster_apart(graph, operand, term);
        operand->stored = operand->apart;
        if (has_own_kernel || is_repeated(graph, operand, term)) sn_cut(operand);
    }
    extent total = measure(term, extents);
    while ((total.size > CUT_SIZE || total.loads > CUT_LOADS || total.depth > CUT_DEPTH) &&
           cut_operand(term, extents, total.depth > CUT_DEPTH))
        total = measure(term, extents);
    if (term->kind == SN_T_REDUCE) unroll(graph, term, &total);
    extents[term->id] = total;
    for (int o = 0; o < term->operand_count; o++) extents[term->operands[o]->id].counted = true;
}

static bool is_computation(const sn_term *term) {
    return term->operand_count && !sn_term_viewed(term) && term->kind != SN_T_BOUND && term->kind != SN_T_PACKED &&
           sn_term_count(term) > 0;
}

// One kernel an op: only the last op of a statement is not stored, since it writes the destination.
static void unfuse(sn_graph *graph) {
    for (int i = 0; i < graph->terms.count; i++) graph->terms.at[i]->stored |= is_computation(graph->terms.at[i]);
    for (int s = 0; s < graph->statements.count; s++) {
        sn_term *last = graph->statements.at[s].value;
        while (last->uses == 1 && !last->stored && (last->kind == SN_T_LET || last->kind == SN_T_RESHAPE))
            last = last->operands[0];
        if (graph->statements.at[s].destination && last->uses == 1 && is_computation(last) && !sn_term_is_product(last))
            last->stored = false;
    }
}

void sn_graph_analyse(sn_graph *graph) {
    expand_products(graph);
    settle_uses(graph);
    graph->analysed = true;
    sn_mark_sweeps(graph);
    if (graph->settings.unfused) unfuse(graph);
    extent *extents = SN_TAKE(graph->arena, extent, graph->terms.count);
    for (int i = 0; i < graph->terms.count; i++) {
        sn_term *term = graph->terms.at[i];
        if (!term->uses) continue;
        term->stored |= sn_term_is_product(term);
        find_clobbers(graph, term);
        choose_cuts(graph, term, extents);
    }
}
