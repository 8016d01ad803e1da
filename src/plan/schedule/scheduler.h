// The state of scheduling, shared by the files of this folder.
//
// Statements are scheduled in order. Each try_ function either schedules its work and returns true, or lists in
// `wanted` the terms that must be in memory first and returns false, to be called again once they are.
#ifndef SN_PLAN_SCHEDULE_SCHEDULER_H
#define SN_PLAN_SCHEDULE_SCHEDULER_H

#include "plan/graph/terms.h"
#include "plan/lower/lower.h"
#include "plan/schedule.h"

// A step whose kernels are still drafts.
typedef struct sn_draft_step {
    sn_step step;
    sn_draft kernel;
    const sn_draft *feeds[2];
} sn_draft_step;

typedef struct sn_scheduler {
    sn_graph *graph;
    sn_arena *scratch; // for one attempt at lowering
    SN_LIST(sn_draft_step) steps;
    SN_LIST(sn_term *) wanted;
    int task_count;
    bool again; // a costly term was computed in two steps, and is now marked to be stored

    // The tasks of the last step, while more may join it.
    sn_task tasks[SN_MAX_TASKS];
    int open_count;
    SN_LIST(sn_region) operands; // if that step is a fused product: the memory that its stores must keep off

    // A product that may be computed in the statement's destination, rather than in a temporary.
    const sn_term *guest;
} sn_scheduler;

// kernels.c
void sn_want_stored(sn_scheduler *s, sn_term *term);
// Lowers one task alone in a space. The outcome lasts until the next attempt.
sn_outcome sn_lower_alone(sn_scheduler *s, const sn_space *space, const sn_task *task);
// Writes `value` to `place`: the destination of `statement`, or with -1 the value's new home.
bool sn_try_kernel(sn_scheduler *s, sn_term *value, const sn_place *place, int statement);
// Closes the last step and starts another.
sn_draft_step *sn_begin_step(sn_scheduler *s, sn_step_kind kind, const char *reason);
void sn_close_step(sn_scheduler *s);
// Makes the task, whose value is now at home in its place if it has no statement, the last of the last step.
void sn_commit_task(sn_scheduler *s, const sn_task *task, const sn_draft *draft);
void sn_set_home(sn_scheduler *s, sn_term *term, const sn_place *place);

// pieces.c: may replace the open step by several that make one pass between them.
void sn_cut_into_pieces(sn_scheduler *s);

// Starts the last step's kernel with the store of its product, for what follows to join as its epilogue.
void sn_begin_epilogue(sn_scheduler *s, sn_term *dot);

// products.c. `bare` is NULL where the product is only wanted in memory. *folded says whether the statement is done.
bool sn_try_product(sn_scheduler *s, sn_term *dot, const sn_bare_product *bare, bool *folded);
// Whether BLAS could do all of the current statement, which is this layer. Only then may it be passed as `bare`.
bool sn_blas_takes(sn_scheduler *s, const sn_bare_product *layer);

// sparse.c
bool sn_try_sparse_product(sn_scheduler *s, sn_term *dot);
// The current statement, which adds a multiple of a sparse product to its destination.
bool sn_try_sparse_update(sn_scheduler *s, const sn_bare_product *update);
void sn_add_packed_update(sn_scheduler *s, const sn_statement *statement);

// scatter.c
bool sn_try_scatter(sn_scheduler *s, const sn_statement *statement);

// finish.c: finishes the steps, and lays out the temporaries that are still needed.
void sn_finish_schedule(sn_scheduler *s, sn_schedule *schedule);

#endif
