// Steps and loops that go an element at a time, and so serve every SIMD level.
#ifndef SN_CPU_SCALAR_H
#define SN_CPU_SCALAR_H

#include "cpu/code.h"

// As sn_cpu_lanes' copy and bound, for elements of any size.
sn_cpu_work sn_cpu_copy_elements, sn_cpu_check_bounds;

// Calls step->loop, or the user's op, on each row of in[0] to in[2].
sn_cpu_work sn_cpu_call_loop, sn_cpu_call_user;

// The loop for an integer power, or for // or % on a register type other than i32, or else NULL.
sn_cpu_loop *sn_cpu_scalar_loop(sn_op_id op, sn_dtype type);

// The loop that converts f64, i32 or i64 to an f32 from which rounding to 16 bits gives the nearest value.
sn_cpu_loop *sn_cpu_round_to_odd(sn_dtype type);

static inline int64_t sn_cpu_read_index(const char *at, bool wide) {
    return wide ? *(const int64_t *)at : *(const int32_t *)at;
}

// The shift of a gather or of random numbers, which is 0 if there is none.
static inline int64_t sn_cpu_shift(const sn_cpu_step *step, char *const *places, int64_t row, int64_t column) {
    const sn_cpu_view *shift = &step->in[SN_IN_SHIFT];
    return shift->place == SN_NONE ? 0 : sn_cpu_read_index(sn_cpu_at(places, shift, row, column), step->wide_index);
}

#endif
