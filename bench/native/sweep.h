// The native side of the wide sweep. bench/wide/native.py calls these functions, and the calls that it generates for
// the cases include this header.
#ifndef BENCH_SWEEP_H
#define BENCH_SWEEP_H

#include <math.h>
#include <sinter/sinter.h>

enum { SWEEP_MAX_OPERANDS = 8 };

// One call of what is timed.
typedef sn_status (*sweep_call)(void);

extern sn_tensor sweep_operands[SWEEP_MAX_OPERANDS];
extern sn_plan *sweep_plan;

sn_status sweep_open(bool is_on_gpu, int threads);
const char *sweep_version(void);

// Makes an operand of the caller's row-major memory.
sn_status sweep_wrap(int operand, void *data, bool is_on_gpu, sn_dtype dtype, int rank, const int64_t *shape);
sn_status sweep_wrap_csr(int operand, sn_dtype dtype, const int64_t *shape, int64_t count, void *values,
                         const int32_t *offsets, const int32_t *indices, bool is_pattern);
// Replaces a square operand by a packed copy, symmetric or lower triangular.
sn_status sweep_pack(int operand, bool is_lower);

// Holds on to a tensor that a call has made, in place of the one before.
sn_status sweep_keep(sn_tensor tensor);
// Puts a result that was packed or kept into the memory of operand 0. A vector gets only a sparse one's values.
sn_status sweep_fetch(void);

void sweep_drop_plan(void);
// Frees the plan and all that was made for the operands.
void sweep_drop(void);

// Makes the calls back to back, and waits for them.
sn_status sweep_repeat(sweep_call call, int count);
sn_status sweep_run_plan(void);

// The floor: a bare copy of so many bytes.
sn_status sweep_size_copy(size_t bytes);
sn_status sweep_copy(void);

// NOLINTBEGIN(performance-type-promotion-in-math-fn): one text serves float and double
SN_UNARY_OP(leaky_relu, x > 0 ? x : (T)0.01 * x);
SN_UNARY_OP(swish, x / (1 + (sizeof(T) == sizeof(float) ? expf(-x) : (T)exp(-x)))); // in T, as the peers are
SN_BINARY_OP(hypotenuse, sqrt((x * x) + (y * y)));
SN_TERNARY_OP(lerp, x + ((y - x) * z));
// NOLINTEND(performance-type-promotion-in-math-fn)

#endif
