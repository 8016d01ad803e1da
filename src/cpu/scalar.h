// Steps and loops that go an element at a time, and so serve every SIMD level.
#ifndef SN_CPU_SCALAR_H
#define SN_CPU_SCALAR_H

#include "cpu/code.h"

// Calls function(arguments..., size) with the size as a constant, so that a memcpy of it is one move. `sizes` is the
// sum of those that can occur, among 1, 2, 4 and 8.
#define SN_CPU_WITH_SIZE(size, sizes, function, ...) \
    ((sizes)&1 && (size) == 1     ? function(__VA_ARGS__, 1) \
     : (sizes)&2 && (size) == 2   ? function(__VA_ARGS__, 2) \
     : (sizes) > 8 && (size) == 4 ? function(__VA_ARGS__, 4) \
                                  : function(__VA_ARGS__, (sizes)&8 ? 8 : 4))

// As sn_cpu_lanes' copy and bound, for elements of any size.
sn_cpu_work sn_cpu_copy_elements, sn_cpu_check_bounds;

// Calls step->loop, or the user's op, on each row of in[0] to in[2].
sn_cpu_work sn_cpu_call_loop, sn_cpu_call_user;

static inline int64_t sn_cpu_read_index(const char *at, bool wide) {
    return wide ? *(const int64_t *)at : *(const int32_t *)at;
}

// Keeps the thread's first index that is out of range.
static inline void sn_cpu_note_bad_index(sn_cpu_frame *frame, int64_t index, int64_t size) {
    if (frame->failed) return;
    frame->failed = true;
    frame->bad_index = index;
    frame->bad_size = size;
}

// The shift of a gather or of random numbers, which is 0 if there is none.
static inline int64_t sn_cpu_shift(const sn_cpu_step *step, char *const *places, int64_t row, int64_t column) {
    const sn_cpu_view *shift = &step->in[SN_IN_SHIFT];
    return shift->place == SN_NONE ? 0 : sn_cpu_read_index(sn_cpu_at(places, shift, row, column), step->wide_index);
}

#endif
