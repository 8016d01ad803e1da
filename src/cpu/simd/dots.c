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

#if NARROW
enum { PAIRS = 2 * LANES }; // the bf16 elements in a vector

// Adds the products of a vector's even and odd elements to two sums. They come apart without leaving their lanes.
INLINE void add_pairs(vreal *sums, vreal x, vreal y) {
    const natural upper = 0xffff0000;
#if !PORTABLE
    __asm__("" : "+v"(x), "+v"(y)); // or GCC loads each twice, and most loads span two lines
#endif
    sums[0] = fused((vreal)((vnat)x << 16), (vreal)((vnat)y << 16), sums[0]);
    sums[1] = fused((vreal)((vnat)x & upper), (vreal)((vnat)y & upper), sums[1]);
}

// Leaves a part of the sum in each lane. A long row is halved until few terms are added one after another.
static vreal dot_bf16(const uint16_t *x, const uint16_t *y, int64_t length) {
    enum { BLOCK = WAYS * PAIRS };
    if (length > (int64_t)SN_CPU_SEQUENTIAL_TERMS * BLOCK) {
        const int64_t half = sn_padded(length / 2, BLOCK);
        const vreal first = dot_bf16(x, y, half);
        return first + dot_bf16(x + half, y + half, length - half);
    }
    vreal sums[WAYS][2] = {{{0}}};
    int64_t i = 0;
    for (; i + BLOCK <= length; i += BLOCK)
        UNROLLED for (int64_t way = 0; way < WAYS; way++)
            add_pairs(sums[way], load(x + i + way * PAIRS), load(y + i + way * PAIRS));
    for (; i + PAIRS <= length; i += PAIRS) add_pairs(sums[0], load(x + i), load(y + i));
    const int rest = (int)(length - i) * (int)sizeof *x;
    if (rest) add_pairs(sums[1], load_part(x + i, rest), load_part(y + i, rest));
    UNROLLED for (int way = 0; way < WAYS; way++) sums[way][0] += sums[way][1];
    return (sums[0][0] + sums[1][0]) + (sums[2][0] + sums[3][0]);
}

static void bf16_dots(const sn_cpu_step *step, const sn_cpu_frame *frame, int64_t columns) {
    const sn_cpu_row_factors *factors = (const sn_cpu_row_factors *)frame->factors;
    const sn_access *left = factors->whole->rows[0].access, *right = factors->whole->rows[1].access;
    const uint16_t *x = (const uint16_t *)factors->buffers[left->buffer] + sn_cpu_position(left, frame, 1);
    const uint16_t *y = (const uint16_t *)factors->buffers[right->buffer] + sn_cpu_position(right, frame, 1);
    real *out = (real *)frame->places[step->out.place];
    for (int64_t i = 0; i < columns; i++)
        out[i] = lane_sum(dot_bf16(x + i * left->strides[0], y + i * right->strides[0], factors->whole->length));
}
#endif

void OF_LEVEL(sn_dots)(const sn_cpu_step *step, sn_cpu_frame *frame, __attribute__((unused)) int64_t rows,
                       int64_t columns) {
    const sn_cpu_whole_rows *whole = ((const sn_cpu_row_factors *)frame->factors)->whole;
#if NARROW
    if (whole->dtype == SN_BF16) {
        bf16_dots(step, frame, columns);
        return;
    }
#endif
    const int64_t length = whole->length;
    const int64_t ahead = sn_pieces(SN_CPU_SPARSE_PREFETCH, sn_pieces(length * LANE_BYTES, SN_CPU_LINE));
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
        const int64_t later = sn_least(i + ahead, columns - 1);
        const real *next_x = row_at(x, later), *next_y = row_at(y, later);
        for (int64_t at = 0; next_x != last_x && next_y != last_y && at < length; at += SN_CPU_LINE / LANE_BYTES)
            prefetch_far((uintptr_t)(next_x + at));
        out[i] = dot(row_at(x, i), row_at(y, i), length, (uintptr_t)(next_y != last_y ? next_y : next_x));
        last_x = next_x;
        last_y = next_y;
    }
}
