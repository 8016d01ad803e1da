// Steps for sparse products, and for the one update that BLAS makes to a packed matrix.
#include "plan/schedule/scheduler.h"

// Finds an operand in memory as `dtype` with a contiguous last axis, or asks for such a copy.
static bool find_rows(sn_scheduler *s, sn_term *x, sn_dtype dtype, bool contiguous, sn_place *place) {
    int last = x->rank - 1;
    if (sn_term_place(x, place) && place->dtype == dtype &&
        (!contiguous || x->shape[last] == 1 || place->geometry.strides[last] == 1))
        return true;
    sn_term *copy = x->kind != SN_T_LOAD && !x->home && !sn_term_viewed(x) && sn_term_stored_type(x) == dtype
                        ? x
                        : sn_term_copy(s->graph, x, dtype);
    if (copy->home) *place = *copy->home;
    if (!copy->home) sn_want_stored(s, copy);
    return copy->home;
}

bool sn_try_sparse_product(sn_scheduler *s, sn_term *dot) {
    sn_graph *graph = s->graph;
    int pattern = (int)dot->params[0];
    bool across = dot->params[1];
    sn_term *b = dot->params[3] ? dot->operands[0] : NULL;
    sn_term *values = dot->operand_count > dot->params[3] ? dot->operands[dot->operand_count - 1] : NULL;
    sn_dtype dtype = sn_register_type(dot->dtype);
    sn_place places[2] = {{.buffer = SN_NONE}, {.buffer = SN_NONE}};
    bool ready = !values || find_rows(s, values, dtype, true, &places[0]);
    if ((b && !find_rows(s, b, dtype, b->rank > 1, &places[1])) || !ready) return false;

    sn_step *step = &sn_begin_step(s, SN_STEP_SPARSE_PRODUCT, "a product takes its operands from memory")->step;
    const sn_geometry *dense = &places[1].geometry;
    step->sparse = (sn_sparse_product){
        .dtype = dtype,
        .m = dot->shape[0],
        .k = dot->params[2],
        .n = dot->rank > 1 ? dot->shape[1] : 1,
        .wide = graph->leaves[pattern].wide,
        .ordered = across,
        .values = places[0].buffer,
        .values_offset = places[0].geometry.offset,
        .b = places[1].buffer,
        .b_offset = dense->offset,
        .b_step = dense->strides[0],
        .b_align = b ? sn_graph_align(graph, places[1].buffer, dense->offset, dtype) : 1,
    };
    step->pattern = sn_graph_temporary(graph, SN_U8, 0, dot->shape).buffer;
    graph->buffers.at[step->pattern].pattern = pattern;
    graph->buffers.at[step->pattern].part = across ? SN_PATTERN_ACROSS : SN_PATTERN_ALONG;
    for (int i = 0; i < 2; i++)
        if (places[i].buffer != SN_NONE) SN_PUSH(graph->arena, s->operands, sn_place_region(graph, &places[i]));
    sn_begin_epilogue(s, dot);
    return true;
}

bool sn_try_sparse_update(sn_scheduler *s, const sn_bare_product *update) {
    sn_graph *graph = s->graph;
    const sn_statement *statement = &graph->statements.at[graph->now];
    sn_place destination = sn_load_place(statement->destination);
    if (!sn_try_sparse_product(s, update->dot)) return false;
    int steps = s->steps.count;
    if (!sn_try_kernel(s, statement->value, &destination, graph->now)) return false;
    if (s->steps.count > steps) return true;

    // The statement is the whole epilogue, and adds nothing to a row without entries.
    s->steps.at[steps - 1].step.sparse.occupied_only = true;
    sn_guard_scale(graph, update->alpha);
    sn_close_step(s);
    return true;
}

void sn_add_packed_update(sn_scheduler *s, const sn_statement *statement) {
    sn_place x = sn_load_place(statement->value);
    sn_place packed = sn_load_place(statement->destination);
    int64_t n = x.geometry.shape[0];
    sn_matrix vector = {.buffer = x.buffer, .offset = x.geometry.offset, .step = x.geometry.strides[0]};
    sn_step *step = &sn_begin_step(s, SN_STEP_BLAS, "BLAS takes its operands from memory")->step;
    step->blas = sn_blas_of(s->graph->device);
    step->fused.product = (sn_product){
        .routine = SN_SPR,
        .dtype = x.dtype,
        .result_dtype = x.dtype,
        .m = n,
        .n = n,
        .k = 1,
        .batches = 1,
        .a = vector,
        .b = vector,
        .c = {.buffer = packed.buffer, .offset = packed.geometry.offset, .layout = SN_PACKED},
    };
    step->alpha = sn_guard_scale(s->graph, statement->outer_scale);
    step->beta = sn_guard_scale(s->graph, sn_term_real(s->graph, 1));
}
