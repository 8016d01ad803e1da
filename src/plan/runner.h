// A thread's way from a form to its plan: bind the leaves, look in the cache, and plan only on a miss.
#ifndef SN_PLAN_RUNNER_H
#define SN_PLAN_RUNNER_H

#include "plan/cache.h"

typedef struct sn_runner {
    sn_flattener flattener;
    sn_binding binding;
    sn_plan_cache cache;
    // For a prepared plan's leaves, with some replaced.
    sn_expr *leaves;
    size_t leaf_capacity;
} sn_runner;

typedef struct sn_call {
    const sn_form *form;
    const sn_expr *leaves;
    uint64_t identity; // a number that stands for the form's words in the key, or 0
    const char *site;
} sn_call;

// The calling thread's, or NULL if memory has run out.
sn_runner *sn_runner_get(void);

// Leaves the runner's binding ready for the plan, which lasts until the thread's next call.
sn_status sn_runner_plan(sn_runner *runner, const sn_call *call, sn_executable **executable);
sn_status sn_runner_run(sn_runner *runner, const sn_call *call);

// sn_infer for several values, at the cost of one.
sn_status sn_infer_each(sn_tensor *likes, const sn_expr *values, size_t value_count, const sn_stmt *statements,
                        size_t count);

#endif
