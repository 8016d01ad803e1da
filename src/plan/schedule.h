// A schedule: what the planner makes of a form and its binding. It is plain data, and touches no device.
#ifndef SN_PLAN_SCHEDULE_H
#define SN_PLAN_SCHEDULE_H

#include "engine/engine.h"
#include "engine/fuser.h"
#include "engine/sparse.h"
#include "plan/graph/graph.h"

typedef enum sn_step_kind {
    SN_STEP_KERNEL,
    SN_STEP_BLAS,
    SN_STEP_FUSED_PRODUCT,
    SN_STEP_SPARSE_PRODUCT,
    SN_STEP_SCATTER
} sn_step_kind;

typedef struct sn_step {
    sn_step_kind kind;
    int pass;           // neighbours with the same number are pieces of one pass
    const char *reason; // why it could not join the step before
    const char *choice; // products: why this engine computes it; may be NULL

    sn_kernel kernel;       // KERNEL, and a fused or sparse product's epilogue
    sn_fused_product fused; // BLAS uses only its `product`
    const sn_blas *blas;    // BLAS: who computes it
    int alpha, beta;        // BLAS: f64 params; SN_NONE is an alpha of 1 or a beta of 0
    int align[2], scratch;  // FUSED_PRODUCT: its operands' alignment, and its buffer
    sn_sparse_product sparse;
    int pattern; // SPARSE_PRODUCT: the buffer that is its sn_compressed
    sn_scatter scatter;
} sn_step;

typedef struct sn_temporary {
    int buffer;
    size_t offset; // in the run's scratch memory
} sn_temporary;

// A buffer that a run takes from a sparse operand.
typedef struct sn_pattern_use {
    int buffer, leaf;
    sn_pattern_part part;
} sn_pattern_use;

// A value's shape, dtype, device and layout, and if it is sparse, a leaf with its pattern.
typedef struct sn_answer {
    sn_tensor like;
    int pattern;
} sn_answer;

typedef struct sn_schedule {
    sn_arena arena; // holds all of it
    sn_device device;
    int leaf_count, buffer_count;
    SN_LIST(sn_number_step) numbers;
    SN_LIST(int) scales; // as the graph's
    SN_LIST(sn_step) steps;
    SN_LIST(sn_temporary) temporaries;
    SN_LIST(sn_pattern_use) patterns;
    int pass_count;
    size_t temp_bytes;
    SN_LIST(sn_answer) answers; // one for each SN_QUERY; a form that has any gets no steps
} sn_schedule;

// On failure there is nothing to free.
sn_status sn_schedule_make(sn_schedule *schedule, const sn_form *form, const sn_binding *binding, sn_settings settings,
                           const char *site);

// The device's own products, or NULL if it has none.
const sn_fuser *sn_fuser_of(sn_device device);

// "fused", "gemm" and so on.
const char *sn_step_engine(const sn_step *step);

sn_status sn_schedule_explain(const sn_schedule *schedule, unsigned flags, FILE *out);

#endif
