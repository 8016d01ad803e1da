// The end of scheduling: stores that nothing reads are dropped, and the temporaries that are left share memory.
#include <string.h>

#include "plan/packing.h"
#include "plan/schedule/scheduler.h"

enum { ALIGNMENT = 256 };

typedef SN_LIST(int) buffer_list;

static void list_kernel_buffers(sn_arena *arena, const sn_kernel *kernel, bool stores, buffer_list *buffers) {
    for (int i = 0; kernel && i < kernel->instr_count; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        if (instr->kind == SN_I_LOAD || (stores && instr->kind == SN_I_STORE))
            SN_PUSH(arena, *buffers, kernel->accesses[instr->access].buffer);
    }
}

static buffer_list buffers_of(sn_arena *arena, const sn_step *step) {
    buffer_list buffers = {0};
    const sn_fused_product *fused = &step->fused;
    list_kernel_buffers(arena, &step->kernel, true, &buffers);
    list_kernel_buffers(arena, fused->feed_a, false, &buffers);
    list_kernel_buffers(arena, fused->feed_b, false, &buffers);
    if (step->kind == SN_STEP_SCATTER) {
        SN_PUSH(arena, buffers, step->scatter.positions);
        SN_PUSH(arena, buffers, step->scatter.values.buffer);
        SN_PUSH(arena, buffers, step->scatter.destination.buffer);
    } else if (step->kind == SN_STEP_SPARSE_PRODUCT) {
        SN_PUSH(arena, buffers, step->pattern);
        if (step->sparse.values != SN_NONE) SN_PUSH(arena, buffers, step->sparse.values);
        if (step->sparse.b != SN_NONE) SN_PUSH(arena, buffers, step->sparse.b);
    } else if (step->kind != SN_STEP_KERNEL) {
        if (!fused->feed_a) SN_PUSH(arena, buffers, fused->product.a.buffer);
        if (!fused->feed_b) SN_PUSH(arena, buffers, fused->product.b.buffer);
        if (fused->product.has_bias) SN_PUSH(arena, buffers, fused->product.bias.buffer);
        SN_PUSH(arena, buffers, step->kind == SN_STEP_BLAS ? fused->product.c.buffer : step->scratch);
    }
    return buffers;
}

static const sn_kernel *finish_feed(const sn_draft *feed, bool *needed, sn_arena *keep) {
    if (!feed) return NULL;
    needed[feed->accesses[feed->instrs[feed->stores[0]].access].buffer] = true;
    sn_kernel kernel = sn_draft_finish(feed, needed, keep);
    return SN_COPY(keep, sn_kernel, &kernel, 1);
}

// Returns false if the step has nothing left to do.
static bool finish_step(sn_graph *graph, sn_draft_step *draft, bool *needed, sn_arena *keep) {
    sn_step *step = &draft->step;
    if (step->kind == SN_STEP_BLAS && !needed[step->fused.product.c.buffer]) return false;
    if (step->kind != SN_STEP_BLAS && step->kind != SN_STEP_SCATTER) {
        step->kernel = sn_draft_finish(&draft->kernel, needed, keep);
        if (!step->kernel.instr_count) return false;
        if (!sn_kernel_has(&step->kernel, SN_I_PRODUCT)) step->kind = SN_STEP_KERNEL;
    }
    if (step->kind == SN_STEP_KERNEL) return true;

    if (step->kind == SN_STEP_SPARSE_PRODUCT) step->sparse.epilogue = SN_COPY(keep, sn_kernel, &step->kernel, 1);
    if (step->kind == SN_STEP_FUSED_PRODUCT) {
        step->fused.epilogue = SN_COPY(keep, sn_kernel, &step->kernel, 1);
        step->fused.feed_a = finish_feed(draft->feeds[0], needed, keep);
        step->fused.feed_b = finish_feed(draft->feeds[1], needed, keep);
        int64_t bytes = (int64_t)sn_fuser_of(graph->device)
                            ->scratch_bytes(&step->fused, graph->device, step->align[0], step->align[1]);
        step->scratch = sn_graph_temporary(graph, SN_U8, 1, &bytes).buffer;
    }
    // Marking what it writes as well only keeps earlier stores that a product or scatter may add to.
    buffer_list buffers = buffers_of(graph->arena, step);
    for (int i = 0; i < buffers.count; i++) needed[buffers.at[i]] = true;
    return true;
}

// Whether a map writes buffer `to` exactly where it reads buffer `from`, and touches neither in any other way. If so,
// it marks the two accesses as overlapping.
static bool make_in_place(const sn_step *step, int from, int to) {
    const sn_kernel *kernel = &step->kernel;
    if (step->kind != SN_STEP_KERNEL || kernel->row_rank != kernel->rank) return false;
    const sn_instr *touches[2] = {NULL, NULL};
    for (int i = 0; i < kernel->instr_count; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        int buffer = instr->access == SN_NONE ? SN_NONE : kernel->accesses[instr->access].buffer;
        if (buffer != from && buffer != to) continue;
        if (touches[buffer == to] || instr->kind != (buffer == to ? SN_I_STORE : SN_I_LOAD)) return false;
        touches[buffer == to] = instr;
    }
    if (!touches[0] || !touches[1] || touches[0]->type != touches[1]->type) return false;
    sn_access *load = (sn_access *)&kernel->accesses[touches[0]->access];
    const sn_access *store = &kernel->accesses[touches[1]->access];
    if (load->shift != SN_NONE || load->offset != store->offset ||
        memcmp(load->strides, store->strides, sizeof load->strides) != 0)
        return false;
    load->overlap = store->overlap;
    return true;
}

typedef struct layout {
    const sn_graph *graph;
    sn_schedule *schedule;
    buffer_list *used; // by step
    int *last_step;    // by buffer
    sn_block **blocks; // by buffer, while it is live
    sn_packing packing;
} layout;

// The block of a temporary that the step is the last to read, if it can write `buffer` there. Else NULL.
static sn_block *take_over(layout *l, int step, int buffer, size_t bytes) {
    for (int i = 0; i < l->used[step].count; i++) {
        int old = l->used[step].at[i];
        sn_block *block = l->blocks[old];
        if (!block || l->last_step[old] != step || block->end - block->offset < bytes ||
            !make_in_place(&l->schedule->steps.at[step], old, buffer))
            continue;
        l->blocks[old] = NULL;
        return block;
    }
    return NULL;
}

static void place_temporary(layout *l, int step, int buffer) {
    sn_schedule *schedule = l->schedule;
    const sn_buffer *wanted = &l->graph->buffers.at[buffer];
    if (wanted->part != SN_PATTERN_NONE) {
        SN_PUSH(&schedule->arena, schedule->patterns, (sn_pattern_use){buffer, wanted->pattern, wanted->part});
        return;
    }
    size_t bytes = ((size_t)wanted->bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    sn_block *block = take_over(l, step, buffer, bytes);
    if (!block) block = sn_packing_add(&l->packing, l->graph->arena, bytes);
    if (block->end > INT64_MAX / 2)
        sn_refuse(l->graph, SN_ERR_MEMORY, "the temporaries need more memory than can be addressed");
    if (block->end > schedule->temp_bytes) schedule->temp_bytes = block->end;
    l->blocks[buffer] = block;
    SN_PUSH(&schedule->arena, schedule->temporaries, (sn_temporary){buffer, block->offset});
}

static void lay_out_temporaries(const sn_graph *graph, sn_schedule *schedule) {
    sn_arena *arena = graph->arena;
    layout l = {graph, schedule, .used = SN_TAKE(arena, buffer_list, schedule->steps.count),
                .last_step = SN_TAKE(arena, int, graph->buffers.count),
                .blocks = SN_TAKE(arena, sn_block *, graph->buffers.count)};
    for (int step = 0; step < schedule->steps.count; step++) {
        l.used[step] = buffers_of(arena, &schedule->steps.at[step]);
        for (int i = 0; i < l.used[step].count; i++) l.last_step[l.used[step].at[i]] = step;
    }

    bool *placed = SN_TAKE(arena, bool, graph->buffers.count);
    for (int step = 0; step < schedule->steps.count; step++) {
        const buffer_list *used = &l.used[step];
        for (int i = 0; i < used->count; i++) {
            int buffer = used->at[i];
            if (buffer >= graph->leaf_count && !placed[buffer]) place_temporary(&l, step, buffer);
            placed[buffer] = true;
        }
        for (int i = 0; i < used->count; i++) {
            int buffer = used->at[i];
            if (!l.blocks[buffer] || l.last_step[buffer] > step) continue;
            sn_packing_remove(&l.packing, arena, l.blocks[buffer]);
            l.blocks[buffer] = NULL;
        }
    }
}

void sn_finish_schedule(sn_scheduler *s, sn_schedule *schedule) {
    sn_graph *graph = s->graph;
    sn_arena *keep = &schedule->arena;
    // Each step may add a buffer.
    bool *needed = SN_TAKE(graph->arena, bool, graph->buffers.count + s->steps.count);
    for (int leaf = 0; leaf < graph->leaf_count; leaf++) needed[leaf] = true;

    int count = s->steps.count;
    sn_step *first = SN_TAKE(keep, sn_step, count) + count;
    for (int i = count; i-- > 0;) {
        if (!finish_step(graph, &s->steps.at[i], needed, keep)) continue;
        schedule->pass_count += !schedule->steps.count || first->pass != s->steps.at[i].step.pass;
        *--first = s->steps.at[i].step;
        schedule->steps.count++;
    }
    schedule->steps.at = first;
    for (int i = 0; i < schedule->steps.count && first[i].pass == first->pass; i++)
        first[i].reason = "it is the first step";
    lay_out_temporaries(graph, schedule);

    schedule->buffer_count = graph->buffers.count;
    schedule->numbers.at = SN_COPY(keep, sn_number_step, graph->numbers.at, graph->numbers.count);
    schedule->numbers.count = graph->numbers.count;
    schedule->scales.at = SN_COPY(keep, int, graph->scales.at, graph->scales.count);
    schedule->scales.count = graph->scales.count;
}
