// The step that combines the elements of windows. It goes down their columns first, along whole rows of the source, and
// keeps those results for several rows, so that they have reached the cache when it goes across them.
#include "cpu/simd/arithmetic.h"
#include "cpu/simd/permute.h"
#include "cpu/simd/shuffle.h"

enum {
    ROOM = 8192 / LANE_BYTES,                        // elements that are kept
    OVERRUN = (SN_CPU_SEQUENTIAL_TERMS + 1) * LANES, // that the last vector of results may read past them
};

INLINE vreal down_vector(operation *combine, const real *from, int rows, int64_t stride, int64_t count, int64_t ahead) {
    vreal result = load_up_to(from, count);
    for (int row = 1; row < rows; row++) {
        from += stride;
        if (ahead) prefetch_far((uintptr_t)from + ahead);
        result = combine(result, load_up_to(from, count), NONE);
    }
    return result;
}

INLINE void go_down(operation *combine, real *to, const real *from, int rows, int64_t stride, int64_t length,
                    int64_t ahead) {
    int64_t i = 0;
    for (; i + LANES <= length; i += LANES) {
        if (ahead) prefetch_far((uintptr_t)(from + i) + ahead);
        store(to + i, down_vector(combine, from + i, rows, stride, LANES, ahead));
    }
    if (i < length) store(to + i, down_vector(combine, from + i, rows, stride, length - i, 0));
}

// Every `stride`th element, of which the first `count` are wanted.
INLINE vreal load_every(const real *from, int64_t stride, int64_t count) {
    if (stride == 1) return load(from);
    if (stride == 2) return SHUFFLE(load(from), load(from + LANES), EVERY_OTHER_LANE, 0);
    vreal value = splat(0);
    if (stride <= SN_CPU_LONGEST_STRIDE)
        load_stepped(&value, 1, (const char *)from, LANES, stride * LANE_BYTES, LANE_BYTES);
    else
        UNROLLED for (int i = 0; i < LANES; i++) value[i] = from[sn_least(i, count - 1) * stride];
    return value;
}

INLINE void go_across(operation *combine, real *to, const real *from, int columns, int64_t stride, int64_t length) {
    for (int64_t i = 0; i < length; i += LANES, from += LANES * stride) {
        vreal result = load_every(from, stride, length - i);
        for (int column = 1; column < columns; column++)
            result = combine(result, load_every(from + column, stride, length - i), NONE);
        store_up_to(to + i, result, length - i);
    }
}

// The tile as lines of results that are each from one row of the source. A row of a tile may have several.
typedef struct lines {
    char *to;
    const char *from;
    int64_t count, each_row, width;
} lines;

// A line's part of the source must fit in the room.
INLINE void pool_lines(operation *combine, const sn_cpu_step *step, lines all) {
    _Alignas(SN_CPU_LINE) real kept[ROOM + OVERRUN];
    real *results[ROOM / LANES];
    const sn_cpu_pooling window = step->window;
    const int64_t stride = window.stride, ahead = step->ahead, length = (all.width - 1) * stride + window.columns;
    const int64_t pitch = sn_padded(length, LANES), together = sn_least(ROOM / pitch, all.count);
    // Leftover subnormals would be slow to add.
    for (int64_t i = 0; i <= stride; i++) store(kept + together * pitch + i * LANES, splat(0));
    for (int64_t first = 0, in_row = 0; first < all.count; first += together) {
        const int64_t count = sn_least(together, all.count - first);
        for (int64_t i = 0; i < count; i++) {
            const real *source = (const real *)all.from + (in_row ? step->from_columns[in_row * all.width] : 0);
            if (window.rows == 2)
                go_down(combine, kept + i * pitch, source, 2, window.row_stride, length, ahead);
            else if (window.rows == 3)
                go_down(combine, kept + i * pitch, source, 3, window.row_stride, length, ahead);
            else
                go_down(combine, kept + i * pitch, source, window.rows, window.row_stride, length, ahead);
            results[i] = (real *)all.to + in_row * all.width;
            if (++in_row < all.each_row) continue;
            in_row = 0;
            all.to += step->out.row_step;
            all.from += step->in[0].row_step;
        }
        for (int64_t i = 0; i < count; i++) {
            if (stride == 1)
                go_across(combine, results[i], kept + i * pitch, window.columns, 1, all.width);
            else if (stride == 2)
                go_across(combine, results[i], kept + i * pitch, window.columns, 2, all.width);
            else
                go_across(combine, results[i], kept + i * pitch, window.columns, stride, all.width);
        }
    }
}

void OF_LEVEL(sn_pool)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    const int64_t each_row = step->from_columns ? columns / step->window.line : 1;
    // The lines of a tile that has a table are short, so only others are taken in parts.
    const int64_t width = columns / each_row, widest = ROOM / 2 / step->window.stride;
    for (int64_t first = 0; first < width; first += widest) {
        const lines all = {sn_cpu_at(frame->places, &step->out, 0, first),
                           sn_cpu_at(frame->places, &step->in[0], 0, first), rows * each_row, each_row,
                           sn_least(widest, width - first)};
        switch (step->instr->op->id) {
        case SN_OP_ADD: pool_lines(apply_ADD, step, all); break;
        case SN_OP_MAXIMUM: pool_lines(apply_MAX, step, all); break;
        default: pool_lines(apply_MIN, step, all);
        }
    }
}
