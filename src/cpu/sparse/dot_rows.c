// The step that computes a tile of inner products (whole_rows.h). It is built for each SIMD level and lane width.
#include "cpu/scalar.h"
#include "cpu/simd/permute.h"
#include "cpu/whole_rows.h"

enum { WAYS = 4 };

// Finds the rows of one side, for the tile's products.
typedef struct row_finder {
    const real *first;
    int64_t stride;
    const char *shifts;
    int64_t shift_step;
    bool wide;
} row_finder;

static row_finder finder_of(const sn_cpu_step *step, const sn_cpu_frame *frame, int side) {
    static const int32_t no_shift = 0;
    const sn_cpu_row_factors *factors = (const sn_cpu_row_factors *)frame->factors;
    const sn_access *access = factors->whole->rows[side].access;
    const sn_cpu_view *shifts = &step->in[side];
    return (row_finder){
        .first = (const real *)factors->buffers[access->buffer] + sn_cpu_position(access, frame, 1),
        .stride = access->strides[0],
        .shifts = shifts->place == SN_NONE ? (const char *)&no_shift : frame->places[shifts->place],
        .shift_step = shifts->place == SN_NONE ? 0 : shifts->column_step,
        .wide = factors->whole->rows[side].wide_shift,
    };
}

INLINE const real *row_at(row_finder finder, int64_t i) {
    return finder.first + i * finder.stride + sn_cpu_read_index(finder.shifts + i * finder.shift_step, finder.wide);
}

// Asks for the lines of the row `soon` while it works.
INLINE real dot(const real *x, const real *y, int64_t length, uintptr_t soon) {
    vreal sums[WAYS] = {{0}};
    int64_t i = 0;
    for (; i + (int64_t)WAYS * LANES <= length; i += (int64_t)WAYS * LANES) {
        UNROLLED for (int64_t way = 0; way < WAYS; way++) {
            const int64_t at = i + way * LANES;
            if (way * SN_VECTOR_BYTES % SN_CPU_LINE == 0) prefetch_far(soon + at * LANE_BYTES);
            sums[way] = fused(load(x + at), load(y + at), sums[way]);
        }
    }
    for (; i < length; i += LANES) {
        prefetch_far(soon + i * LANE_BYTES);
        sums[0] = fused(load_up_to(x + i, length - i), load_up_to(y + i, length - i), sums[0]);
    }
    prefetch_far(soon + length * LANE_BYTES - 1);
    return lane_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

// For rows of up to `vectors` vectors, which leave no time to choose what to prefetch.
INLINE void short_dots(real *out, row_finder x, row_finder y, int64_t count, int64_t length, int vectors) {
    enum { AHEAD = 32 };
    const int64_t last = (int64_t)(vectors - 1) * LANES;
    const vint wanted = lane_numbers() < (integer)(length - last);
    for (int64_t i = 0; i < count; i++) {
        if (i + AHEAD < count) {
            const uintptr_t soon = (uintptr_t)row_at(y, i + AHEAD);
            prefetch_near(soon);
            prefetch_near(soon + length * LANE_BYTES - 1);
        }
        const real *from_x = row_at(x, i), *from_y = row_at(y, i);
        const vreal end = load_where(from_x + last, wanted) * load_where(from_y + last, wanted);
        out[i] = lane_sum(vectors == 1 ? end : fused(load(from_x), load(from_y), end));
    }
}

void OF_LEVEL(sn_dots)(const sn_cpu_step *step, sn_cpu_frame *frame, __attribute__((unused)) int64_t rows,
                       int64_t columns) {
    const int64_t length = ((const sn_cpu_row_factors *)frame->factors)->whole->length;
    const int64_t ahead = sn_cpu_pieces(SN_CPU_SPARSE_PREFETCH, sn_cpu_pieces(length * LANE_BYTES, SN_CPU_LINE));
    const row_finder x = finder_of(step, frame, 0), y = finder_of(step, frame, 1);
    real *out = (real *)frame->places[step->out.place];
    if (length <= (int64_t)2 * LANES && !x.wide && !y.wide) {
        if (length <= LANES)
            short_dots(out, x, y, columns, length, 1);
        else
            short_dots(out, x, y, columns, length, 2);
        return;
    }
    const real *last_x = NULL, *last_y = NULL;
    for (int64_t i = 0; i < columns; i++) {
        // One side's row usually stays the same for a while, so only what is new is asked for.
        const int64_t later = sn_cpu_min(i + ahead, columns - 1);
        const real *next_x = row_at(x, later), *next_y = row_at(y, later);
        for (int64_t at = 0; next_x != last_x && next_y != last_y && at < length; at += SN_CPU_LINE / LANE_BYTES)
            prefetch_far((uintptr_t)(next_x + at));
        out[i] = dot(row_at(x, i), row_at(y, i), length, (uintptr_t)(next_y != last_y ? next_y : next_x));
        last_x = next_x;
        last_y = next_y;
    }
}
