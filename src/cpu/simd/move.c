// Steps that move lane-sized elements: copies between any two layouts, and gathers.
#include "cpu/simd/vector.h"

#include "cpu/scalar.h"

// Reads LANES vectors and writes their transpose.
INLINE void transpose_square(char *to, int64_t to_step, const char *from, int64_t from_step) {
    vreal now[LANES];
    UNROLLED for (int i = 0; i < LANES; i++) now[i] = load(from + i * from_step);
    UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++) {
        vreal next[LANES];
        UNROLLED for (int64_t i = 0; i < LANES / 2; i++) {
            next[2 * i] = SHUFFLE(now[i], now[i + LANES / 2], INTERLEAVED_LANE, 0);
            next[2 * i + 1] = SHUFFLE(now[i], now[i + LANES / 2], INTERLEAVED_LANE, 1);
        }
        UNROLLED for (int i = 0; i < LANES; i++) now[i] = next[i];
    }
    UNROLLED for (int i = 0; i < LANES; i++) store(to + i * to_step, now[i]);
}

// The source has `lines` contiguous runs of `length` elements, both at least LANES. The last squares overlap.
static void transpose(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t lines, int64_t length) {
    for (int64_t i = 0; i < lines; i += LANES) {
        int64_t line = sn_cpu_min(i, lines - LANES);
        for (int64_t j = 0; j < length; j += LANES) {
            int64_t at = sn_cpu_min(j, length - LANES);
            transpose_square(to + at * to_step + line * LANE_BYTES, to_step, from + line * from_step + at * LANE_BYTES,
                             from_step);
        }
    }
}

#define REVERSED_LANE(lane, unused) (LANES - 1 - (lane))

// Copies to contiguous rows of at least a vector, from a source whose column step is 1, 0 or -1 elements.
static void copy_rows(const sn_cpu_step *step, char *const *places, int64_t rows, int64_t columns) {
    const int64_t direction = step->in[0].column_step;
    for (int64_t row = 0; row < rows; row++) {
        char *to = sn_cpu_at(places, &step->out, row, 0);
        const char *from = sn_cpu_at(places, &step->in[0], row, 0);
        for (int64_t i = 0; i < columns; i += LANES) {
            int64_t at = sn_cpu_min(i, columns - LANES) * LANE_BYTES;
            vreal value;
            if (direction == 0) {
                value = load_number(from);
            } else if (direction > 0) {
                value = load(from + at);
            } else {
                value = load(from - at - (SN_VECTOR_BYTES - LANE_BYTES));
                value = SHUFFLE(value, value, REVERSED_LANE, 0);
            }
            store(to + at, value);
        }
    }
}

void OF_LEVEL(sn_copy)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    const sn_cpu_view *out = &step->out, *in = &step->in[0];
    char *to = frame->places[out->place];
    const char *from = frame->places[in->place];
    bool squares = rows >= LANES && columns >= LANES;
    if (out->column_step == LANE_BYTES && llabs(in->column_step) <= LANE_BYTES && columns >= LANES)
        copy_rows(step, frame->places, rows, columns);
    else if (squares && out->column_step == LANE_BYTES && in->row_step == LANE_BYTES)
        transpose(to, out->row_step, from, in->column_step, columns, rows);
    else if (squares && out->row_step == LANE_BYTES && in->column_step == LANE_BYTES)
        transpose(to, out->column_step, from, in->row_step, rows, columns);
    else
        sn_cpu_copy_elements(step, frame, rows, columns);
}

void OF_LEVEL(sn_gather)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    sn_cpu_gather_elements(step, frame, rows, columns);
}
