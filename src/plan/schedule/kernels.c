// Kernels: what must be stored before a task can be lowered, and whether the task can join the kernel before it.
#include "plan/schedule/scheduler.h"

enum {
    // Up to this many points, one launch or pass fewer is worth more than any order of memory access.
    SMALL_SPACE = 16384,
    MOST_MAPPINGS = 8,
    // Elements of a reshape whose divisions cost a Zen 4 core more than a step does.
    MANY_DIVISIONS = 1024,
};

void sn_want_stored(sn_scheduler *s, sn_term *term) {
    term->stored = true;
    SN_PUSH(s->graph->arena, s->wanted, term);
}

void sn_set_home(sn_scheduler *s, sn_term *term, const sn_place *place) {
    term->home = SN_COPY(s->graph->arena, sn_place, place, 1);
    term->home_task = s->task_count++;
}

void sn_close_step(sn_scheduler *s) {
    if (!s->open_count) return;
    sn_draft *draft = &s->steps.at[s->steps.count - 1].kernel;
    for (int i = 0; i < draft->costly.count; i++) {
        sn_term *term = draft->costly.at[i];
        if (!term->step) term->step = s->steps.count;
        if (term->step == s->steps.count) continue;
        s->again |= !term->repeated;
        term->stored = term->repeated = true;
    }
    sn_cut_into_pieces(s);
    s->open_count = 0;
    s->operands.count = 0;
}

sn_draft_step *sn_begin_step(sn_scheduler *s, sn_step_kind kind, const char *reason) {
    sn_close_step(s);
    SN_PUSH(s->graph->arena, s->steps,
            (sn_draft_step){.step = {.kind = kind, .reason = reason, .pass = s->steps.count}});
    return &s->steps.at[s->steps.count - 1];
}

void sn_commit_task(sn_scheduler *s, const sn_task *task, const sn_draft *draft) {
    s->steps.at[s->steps.count - 1].kernel = sn_draft_copy(s->graph->arena, draft);
    s->tasks[s->open_count++] = *task;
    if (task->statement < 0)
        sn_set_home(s, task->value, &task->place);
    else
        s->task_count++;
}

sn_outcome sn_lower_alone(sn_scheduler *s, const sn_space *space, const sn_task *task) {
    sn_arena_free(s->scratch);
    return sn_lower(s->graph, s->scratch, space, task, 1);
}

void sn_begin_epilogue(sn_scheduler *s, sn_term *dot) {
    sn_task task = {.value = dot, .number = s->task_count, .statement = -1};
    task.place = sn_graph_temporary(s->graph, sn_register_type(dot->dtype), dot->rank, dot->shape);
    sn_space space = sn_space_for(&task);
    space.fixed = true;
    sn_outcome outcome = sn_lower_alone(s, &space, &task);
    sn_commit_task(s, &task, &outcome.draft);
}

// A product may use the destination if the statement reads it element for element, and never reads the destination.
static void offer_destination(sn_scheduler *s, const sn_task *task, const sn_outcome *outcome) {
    if (task->statement < 0 || s->guest || task->value->clobbered_at == task->statement || s->graph->settings.unfused)
        return;
    for (int i = 0; i < outcome->wants.count; i++) {
        const sn_term *term = outcome->wants.at[i].term;
        bool fits = term->kind == SN_T_DOT && term->last_use == task->statement &&
                    term->rank == task->place.geometry.rank &&
                    sn_term_count(term) == sn_shape_count(term->rank, task->place.geometry.shape) &&
                    sn_register_type(term->dtype) == task->place.dtype;
        for (int j = 0; fits && j < outcome->wants.count; j++)
            fits = outcome->wants.at[j].term != term || outcome->wants.at[j].aligned;
        if (fits) s->guest = term;
    }
}

// Asks for what stopped a task that was lowered alone to go through memory.
static void clear_the_way(sn_scheduler *s, const sn_task *task, const sn_outcome *outcome) {
    sn_term *culprit = outcome->culprit;
    if (outcome->verdict == SN_WANTS) {
        offer_destination(s, task, outcome);
        // The list is a stack, and the first term that was met should be computed first.
        for (int i = outcome->wants.count; i-- > 0;) sn_want_stored(s, outcome->wants.at[i].term);
    } else if (outcome->verdict == SN_TOO_BIG) {
        if (!culprit) sn_refuse(s->graph, SN_ERR_LIMIT, "one operation is too large for a kernel");
        // The next attempt asks for it.
        if (!sn_cut(culprit)) culprit->stored = true;
    } else {
        // The destination overlaps something that it reads. Copying that may be less work than copying the result.
        int64_t count = sn_shape_count(task->place.geometry.rank, task->place.geometry.shape);
        sn_term *copied = culprit && sn_term_count(culprit) < count ? culprit : task->value;
        sn_want_stored(s, copied);
    }
}

typedef struct join {
    sn_task *task;
    int tries;
    bool found, shares;
    sn_task best;
    sn_draft draft;
    const char *reason;
} join;

static const char *obstacle(const sn_scheduler *s, const sn_task *task, const sn_outcome *outcome) {
    if (outcome->verdict == SN_TOO_BIG) return "the kernel before it is full";
    if (outcome->verdict == SN_HAZARD) return "it shares memory with the step before, at other positions";
    if (outcome->verdict == SN_WANTS && sn_term_is_product(s->tasks[0].value))
        return "a product's epilogue takes no reduction";
    if (outcome->verdict == SN_WANTS) return "its reductions run along other axes";
    if (outcome->verdict == SN_MISMATCH) return "it has another shape";
    if (outcome->draft.space.fixed && !sn_draft_has_even_rows(&outcome->draft))
        return "its rows do not lie evenly from batch to batch of the product";
    sn_region written = sn_place_region(s->graph, &task->place);
    for (int i = 0; i < s->operands.count; i++)
        if (sn_regions_overlap(&written, &s->operands.at[i])) return "it overwrites an operand of the product";
    return NULL;
}

// Work with nothing in common is joined only where that cannot slow it: in the same order and without reductions, or
// when all of it is small.
static bool is_harmless(const sn_space *space, const sn_task *task) {
    if (sn_shape_count(space->axis_count, space->axis_sizes) <= SMALL_SPACE) return true;
    int expected = 0;
    for (int axis = 0; axis < task->place.geometry.rank; axis++)
        if (task->axes[axis] != SN_NONE && task->axes[axis] != expected++) return false;
    return !space->reduced && !space->fixed;
}

static void try_mapping(sn_scheduler *s, join *j) {
    const sn_space *space = &s->steps.at[s->steps.count - 1].kernel.space;
    j->tries++;
    s->tasks[s->open_count] = *j->task;
    sn_outcome outcome = sn_lower(s->graph, s->scratch, space, s->tasks, s->open_count + 1);
    const char *reason = obstacle(s, j->task, &outcome);
    if (!reason && !outcome.shares && !is_harmless(&outcome.draft.space, j->task))
        reason = "it has no work in common with the step before";
    if (reason && j->tries == 1) j->reason = reason;
    if (reason || (j->found && !outcome.shares)) return;
    j->found = true;
    j->shares = outcome.shares;
    j->best = *j->task;
    j->draft = outcome.draft;
}

// Tries each way to match the task's axes, from `axis` on, with unused axes of the open kernel that are as long.
static void try_mappings(sn_scheduler *s, join *j, int axis, uint32_t used) {
    const sn_geometry *geometry = &j->task->place.geometry;
    const sn_space *space = &s->steps.at[s->steps.count - 1].kernel.space;
    while (axis < geometry->rank && geometry->shape[axis] == 1) axis++;
    if (axis == geometry->rank) {
        try_mapping(s, j);
        return;
    }
    for (int match = 0; match < space->axis_count && !j->shares && j->tries < MOST_MAPPINGS; match++) {
        if (used >> match & 1 || space->axis_sizes[match] != geometry->shape[axis]) continue;
        j->task->axes[axis] = match;
        try_mappings(s, j, axis + 1, used | 1U << match);
    }
}

// Returns NULL if the task has joined the last step, else why not.
static const char *try_to_join(sn_scheduler *s, sn_task task) {
    if (!s->steps.count) return "it is the first step";
    if (s->graph->settings.unfused) return "fusion is off";
    if (!s->open_count)
        return s->steps.at[s->steps.count - 1].step.kind == SN_STEP_BLAS
                   ? "it follows a BLAS call"
                   : "the step before writes only at some positions";
    if (s->open_count == SN_MAX_TASKS) return "the kernel before it is full";
    for (int i = 0; i < s->open_count; i++) {
        const sn_term *before = s->tasks[i].value;
        if (before->apart && sn_term_count(task.value) > sn_term_count(before))
            return "it is faster in tiles of its own";
    }

    join j = {.task = &task, .reason = "it has another shape"};
    try_mappings(s, &j, 0, 0);
    if (!j.found) return j.reason;
    sn_commit_task(s, &j.best, &j.draft);
    return NULL;
}

// A statement whose destination is in one piece can be done in any shape, such as the one that a reshape in it has
// inside. Returns whether that has rid the task of its divisions; the outcome is then the new one.
static bool take_shape_of(sn_scheduler *s, const sn_term *x, sn_task *task, sn_outcome *outcome) {
    sn_task other = *task;
    sn_geometry *geometry = &other.place.geometry;
    int64_t count = sn_shape_count(geometry->rank, geometry->shape);
    if (task->statement < 0 || sn_term_count(x) != count || sn_term_count(task->value) != count ||
        !sn_geometry_reshape(geometry, x->rank, x->shape))
        return false;
    other.value = sn_term_reshape(s->graph, task->value, x->rank, x->shape);
    sn_space space = sn_space_for(&other);
    sn_outcome attempt = sn_lower(s->graph, s->scratch, &space, &other, 1);
    if (attempt.verdict != SN_LOWERED || attempt.divided) return false;
    *task = other;
    *outcome = attempt;
    return true;
}

// Returns false if the reshape's operand is to be put in order first. A GPU hides divisions behind memory.
static bool avoid_divisions(sn_scheduler *s, sn_task *task, sn_outcome *outcome) {
    sn_term *x = outcome->divided->operands[0];
    int64_t count = sn_term_count(x);
    if (count < MANY_DIVISIONS || take_shape_of(s, x, task, outcome)) return true;
    if (s->graph->device != SN_CPU || x->stored || count / 4 > sn_space_points(&outcome->draft.space)) return true;
    sn_want_stored(s, x);
    return false;
}

bool sn_try_kernel(sn_scheduler *s, sn_term *value, const sn_place *place, int statement) {
    sn_task task = {.value = value, .place = *place, .number = s->task_count, .statement = statement};
    sn_space space = sn_space_for(&task);
    sn_outcome alone = sn_lower_alone(s, &space, &task);
    if (alone.verdict != SN_LOWERED) {
        clear_the_way(s, &task, &alone);
        return false;
    }
    if (alone.divided && !avoid_divisions(s, &task, &alone)) return false;
    const char *reason = try_to_join(s, task);
    if (!reason) return true;
    sn_begin_step(s, SN_STEP_KERNEL, reason);
    sn_commit_task(s, &task, &alone.draft);
    return true;
}
