// A schedule: what the planner makes of a form and its binding. It is plain data, and touches no device.
#ifndef SN_PLAN_SCHEDULE_H
#define SN_PLAN_SCHEDULE_H

#include "engine/engine.h"
#include "engine/fuser.h"
#include "plan/graph/graph.h"

typedef enum sn_step_kind { SN_STEP_KERNEL, SN_STEP_BLAS, SN_STEP_FUSED_PRODUCT, SN_STEP_SCATTER } sn_step_kind;

typedef struct sn_step {
    sn_step_kind kind;
    const char *reason; // why it could not join the step before
    const char *choice; // products: why this engine computes it; may be NULL

    sn_kernel kernel;       // KERNEL, and a FUSED_PRODUCT's epilogue
    sn_fused_product fused; // BLAS uses only its `product`
    int alpha, beta;        // BLAS: f64 params; SN_NONE is an alpha of 1 or a beta of 0
    int align[2], scratch;  // FUSED_PRODUCT: its operands' alignment, and its buffer
    sn_scatter scatter;
} sn_step;

typedef struct sn_temporary {
    int buffer;
    size_t offset; // in the run's scratch memory
} sn_temporary;

typedef struct sn_schedule {
    sn_arena arena; // holds all of it
    sn_device device;
    int leaf_count, buffer_count;
    SN_LIST(sn_number_step) numbers;
    SN_LIST(int) scales; // as the graph's
    SN_LIST(sn_step) steps;
    SN_LIST(sn_temporary) temporaries;
    size_t temp_bytes;
    sn_tensor answer; // for a form with an SN_QUERY: the value's shape, dtype and device
} sn_schedule;

// On failure there is nothing to free.
sn_status sn_schedule_make(sn_schedule *schedule, const sn_form *form, const sn_binding *binding, sn_settings settings,
                           const char *site);

// The device's own products, or NULL if it has none.
const sn_fuser *sn_fuser_of(sn_device device);

sn_status sn_schedule_explain(const sn_schedule *schedule, unsigned flags, FILE *out);

#endif
