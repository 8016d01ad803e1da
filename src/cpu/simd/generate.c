// Steps that make values up: one number for all, or indices from their position.
#include "cpu/simd/convert.h"

#include "cpu/scalar.h"

void OF_LEVEL(sn_index)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    const sn_cpu_view *map = &step->in[SN_IN_SOURCE];
    const int64_t first = sn_cpu_position(step->access, frame, step->rank);
    const natural stride = (natural)map->column_step;
    for (int64_t row = 0; row < rows; row++) {
        char *to = sn_cpu_at(frame->places, &step->out, row, 0);
        vnat value = (vnat)lane_numbers() * stride + (natural)(first + row * map->row_step);
        for (int64_t column = 0; column < columns; column += LANES, value += stride * LANES) {
            vnat offsets = step->from_columns ? (vnat)load_words(step->from_columns + column, LANES) : (vnat){0};
            store_up_to(to + column * LANE_BYTES, (vreal)(value + offsets), columns - column);
        }
    }
}

#if NARROW
// For at least one vector. All but the first and the last store are aligned, and so must the elements be.
INLINE void fill_row(char *to, int64_t bytes, vreal value) {
    char *last = to + bytes - SN_VECTOR_BYTES;
    store(to, value);
#pragma GCC unroll 4
    for (to += SN_VECTOR_BYTES - (uintptr_t)to % SN_VECTOR_BYTES; to < last; to += SN_VECTOR_BYTES) store(to, value);
    store(last, value);
}

void OF_LEVEL(sn_fill)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    // From here on, memset may write lines without reading them first.
    enum { MEMSET_BYTES = 4096 };
    const char *element = frame->places[step->in[0].place];
    uint8_t pattern[sizeof(uint64_t)];
    for (int i = 0; i < (int)sizeof pattern; i++) pattern[i] = element[i & (step->size - 1)];
    uint64_t word;
    memcpy(&word, pattern, sizeof word);
    const vreal value = (vreal)((vpairs){0} + word);
    const int64_t bytes = columns * step->size;
    for (int64_t row = 0; row < rows; row++) {
        char *to = sn_cpu_at(frame->places, &step->out, row, 0);
        if (bytes < SN_VECTOR_BYTES)
            store_part(to, value, (int)bytes);
        else if (bytes >= MEMSET_BYTES && word == pattern[0] * (UINT64_MAX / UINT8_MAX))
            memset(to, pattern[0], bytes);
        else
            fill_row(to, bytes, value);
    }
}
#endif
