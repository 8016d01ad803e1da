// Rows of a packed symmetric matrix times a vector. A stored element is read once, for its row's sum and its column's.
#include "cpu/product/pack.h"
#include "cpu/simd/permute.h"

enum {
    TOGETHER = 4,                              // rows, which share the loads of x and y
    RUN = 2 * SN_CPU_SEQUENTIAL_TERMS * LANES, // columns that are added one after another
    LEVELS = 32,
};

// Near the diagonal, lanes that are not part of a row are left out, since a NaN beside their zeros would spread.
INLINE void add_rows(real *y, const real *matrix, const real *x, int64_t first, int count) {
    const real *rows[TOGETHER];
    vreal along[TOGETHER], factors[TOGETHER];
    UNROLLED for (int i = 0; i < count; i++) {
        rows[i] = matrix + sn_packed_count(first + i);
        along[i] = splat(0);
        factors[i] = splat(x[first + i]);
    }
    // Level k holds the sum of 2^k runs while bit k of their number is set.
    vreal levels[LEVELS][TOGETHER];
    int64_t column = 0, runs = 0;
    for (; column + LANES <= first; column += LANES) {
        const vreal part = load(x + column);
        vreal across = splat(0);
        UNROLLED for (int i = 0; i < count; i++) {
            const vreal elements = load(rows[i] + column);
            prefetch_far((uintptr_t)rows[i] + (uintptr_t)(column + count * first) * LANE_BYTES);
            along[i] = fused(elements, part, along[i]);
            across = fused(elements, factors[i], across);
        }
        store(y + column, load(y + column) + across);
        if ((column + LANES) % RUN) continue;
        int level = 0;
        for (; runs >> level & 1; level++) UNROLLED for (int i = 0; i < count; i++) along[i] += levels[level][i];
        UNROLLED for (int i = 0; i < count; i++) {
            levels[level][i] = along[i];
            along[i] = splat(0);
        }
        runs++;
    }
    for (int level = 0; runs >> level; level++)
        if (runs >> level & 1) UNROLLED for (int i = 0; i < count; i++) along[i] += levels[level][i];
    for (; column < first + count; column += LANES) {
        vreal across = splat(0);
        UNROLLED for (int i = 0; i < count; i++) {
            const integer diagonal = (integer)(first + i - column);
            const vint stored = lane_numbers() <= diagonal;
            const vreal elements = load_where(rows[i] + column, stored);
            along[i] = fused(elements, load_where(x + column, stored), along[i]);
            across = pick(lane_numbers() < diagonal, fused(elements, factors[i], across), across);
        }
        store(y + column, load(y + column) + across);
    }
    UNROLLED for (int i = 0; i < count; i++) y[first + i] += lane_sum(along[i]);
}

void OF_LEVEL(sn_packed_rows)(void *y, const void *matrix, const void *x, int64_t first, int64_t end) {
    for (; first + TOGETHER <= end; first += TOGETHER) add_rows(y, matrix, x, first, TOGETHER);
    for (; first < end; first++) add_rows(y, matrix, x, first, 1);
}
