// One attempt at lowering a list of tasks.
#include "plan/lower/lowering.h"

sn_space sn_space_for(sn_task *task) {
    sn_space space = {.phases.count = 1};
    const sn_geometry *geometry = &task->place.geometry;
    for (int axis = 0; axis < geometry->rank; axis++) {
        task->axes[axis] = geometry->shape[axis] > 1 ? space.axis_count : SN_NONE;
        if (geometry->shape[axis] > 1) sn_space_add_axis(&space, geometry->shape[axis]);
    }
    return space;
}

int64_t sn_space_points(const sn_space *space) {
    int64_t count = 1;
    for (int d = 0; d < space->rank; d++) count *= space->dims[d].size;
    return count;
}

static uint32_t covered_dims(const sn_space *space, const sn_task *task) {
    uint32_t dims = 0;
    for (int axis = 0; axis < task->place.geometry.rank; axis++)
        for (int d = 0; d < space->rank; d++) dims |= (uint32_t)(space->dims[d].axis == task->axes[axis]) << d;
    return dims;
}

static void lower_task(sn_lowering *l, int phase) {
    const sn_task *task = l->task;
    const sn_geometry *geometry = &task->place.geometry;
    sn_term whole = {.rank = geometry->rank};
    sn_point origin = {.guard = SN_NONE};
    for (int axis = 0; axis < geometry->rank; axis++) {
        whole.shape[axis] = geometry->shape[axis];
        origin.at[axis] = sn_space_coordinate(l->space, task->axes[axis]);
        if (task->axes[axis] == l->space->phases.axis) origin.at[axis].constant += phase * l->space->phases.step;
    }
    l->origin = sn_point_intern(l, &origin, &whole);

    // A store rounds an f32 to a half itself. Anything else is rounded first, so that it is rounded once.
    const sn_term *term = task->value;
    bool rounds = sn_term_is_number(term) || sn_register_type(term->dtype) != SN_F32;
    int value = sn_lower_as(l, task->value, sn_point_broadcast(l, l->origin, &whole, whole.rank, term),
                            task->place.dtype, rounds);
    if (l->outcome.wants.count) sn_lowering_stop(l, SN_WANTS);
    sn_lower_store(l, value);
}

// Whether the last store needs a reduction of an earlier task, or a load of theirs that spans the space.
static bool shares_work(const sn_lowering *l, int first_instr) {
    const sn_draft *draft = &l->outcome.draft;
    bool live[SN_MAX_INSTRS] = {0};
    live[draft->stores[draft->store_count - 1]] = true;
    sn_draft_spread(draft, live);
    for (int i = 0; i < first_instr; i++) {
        const sn_instr *instr = &draft->instrs[i];
        if (!live[i]) continue;
        if (instr->kind == SN_I_REDUCE || instr->kind == SN_I_PRODUCT) return true;
        if (instr->kind == SN_I_LOAD &&
            sn_moving_dims(draft->accesses[instr->access].strides) == (1U << l->space->rank) - 1)
            return true;
    }
    return false;
}

static void lower_tasks(sn_lowering *l, const sn_task *tasks, int count) {
    int first_instr = 0;
    for (int i = 0; i < count; i++) {
        l->task = &tasks[i];
        l->is_new = i >= l->old_tasks;
        first_instr = l->outcome.draft.instr_count;
        for (int phase = 0; phase < l->space->phases.count; phase++) lower_task(l, phase);
    }
    uint32_t all = (1U << l->space->rank) - 1;
    for (int i = 0; i < count; i++) {
        uint32_t covered = covered_dims(l->space, &tasks[i]);
        if (covered != all && covered != (all & ~l->space->reduced)) sn_lowering_stop(l, SN_MISMATCH);
    }
    l->outcome.shares |= shares_work(l, first_instr);
    for (int i = 0; i < l->loads.count; i++) SN_PUSH(l->arena, l->outcome.draft.reads, l->loads.at[i].region);
}

static void attempt(sn_lowering *l, const sn_task *tasks, int count) {
    if (setjmp(l->stop) == 0) lower_tasks(l, tasks, count);
}

static sn_outcome lower(sn_graph *graph, sn_arena *scratch, const sn_space *space, const sn_task *tasks, int count,
                        int old_tasks) {
    sn_instr *instrs = SN_TAKE(scratch, sn_instr, SN_MAX_INSTRS);
    sn_access *accesses = SN_TAKE(scratch, sn_access, SN_MAX_ACCESSES);
    sn_lowering l = {.outcome.draft.space = *space};
    do {
        sn_draft empty = {.space = l.outcome.draft.space, .instrs = instrs, .accesses = accesses};
        l = (sn_lowering){
            .graph = graph, .arena = scratch, .outcome.draft = empty, .index_type = graph->wide ? SN_I64 : SN_I32};
        l.old_tasks = old_tasks;
        l.space = &l.outcome.draft.space;
        attempt(&l, tasks, count);
    } while (l.again);
    // What else went wrong may be the stand-ins' doing.
    if (l.outcome.wants.count) l.outcome.verdict = SN_WANTS;
    return l.outcome;
}

sn_outcome sn_lower(sn_graph *graph, sn_arena *scratch, const sn_space *space, const sn_task *tasks, int count) {
    return lower(graph, scratch, space, tasks, count, count - 1);
}

sn_outcome sn_lower_again(sn_graph *graph, sn_arena *scratch, const sn_space *space, const sn_task *tasks, int count) {
    return lower(graph, scratch, space, tasks, count, count);
}

sn_draft sn_draft_copy(sn_arena *arena, const sn_draft *draft) {
    sn_draft copy = *draft;
    copy.instrs = SN_COPY(arena, sn_instr, draft->instrs, draft->instr_count);
    copy.accesses = SN_COPY(arena, sn_access, draft->accesses, draft->access_count);
    copy.reads.at = SN_COPY(arena, sn_region, draft->reads.at, draft->reads.count);
    copy.costly.at = SN_COPY(arena, sn_term *, draft->costly.at, draft->costly.count);
    copy.reads.capacity = copy.reads.count;
    copy.costly.capacity = copy.costly.count;
    return copy;
}
