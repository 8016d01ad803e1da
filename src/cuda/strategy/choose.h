// What the choosers of strategies share: maps.c for kernels without a reduction, and reductions.c for the rest.
#ifndef SN_CUDA_STRATEGY_CHOOSE_H
#define SN_CUDA_STRATEGY_CHOOSE_H

#include "cuda/strategy/paths.h"

enum {
    SN_WARP = 32,
    SN_MAX_POINTS = 32, // that a thread takes at once
    SN_STATIC_SHARED_BYTES = 47 * 1024,
};

// What one point costs.
typedef struct sn_demands {
    int streamed_bytes; // loaded from memory that no other point reads
    int largest_bytes;  // of one streamed element
    int total_bytes;    // of one row's totals
    int points;         // the most that a thread can take at once
    int tight_points;   // the same, if their loads need not all be in flight together
    bool gathers;
} sn_demands;

// Resets the strategy to scalars, with the dimensions from `split` on along the row.
sn_demands sn_strategy_begin(sn_strategy *strategy, const sn_kernel *kernel, int split);

void sn_choose_for_map(sn_strategy *strategy, const sn_kernel *kernel);
void sn_choose_for_reduction(sn_strategy *strategy, const sn_kernel *kernel, sn_gpu_traits gpu);

static inline int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t ceil_div(int64_t a, int64_t b) {
    return a / b + (a % b != 0);
}

static inline int clamp(int64_t value, int low, int high) {
    return value < low ? low : value > high ? high : (int)value;
}

// The nearest power of two on one side of `value`, from 1 up to `limit`, which is one too.
static inline int power_above(int64_t value, int limit) {
    int power = 1;
    while (power < value && power < limit) power *= 2;
    return power;
}

static inline int power_below(int64_t value, int limit) {
    return power_above(value / 2 + 1, limit);
}

// The items that make `points`, or as many as a thread can take.
static inline int items_for(const sn_strategy *s, const sn_demands *need, int points) {
    return power_below(least(points, need->points) / s->width, SN_MAX_POINTS);
}

// The points with which a thread loads `bytes`. Narrow vectors cost too many instructions for that.
static inline int points_for(const sn_strategy *s, const sn_demands *need, int bytes, int narrow_points) {
    return s->width * need->largest_bytes < SN_VECTOR_BYTES ? narrow_points : bytes / need->streamed_bytes;
}

// A row's vectors, or at least 1.
static inline int64_t vectors_of(const sn_strategy *s) {
    return s->columns ? s->length : s->length < s->width ? 1 : s->length / s->width;
}

static inline int64_t chunks_of(const sn_strategy *s) {
    return ceil_div(vectors_of(s), (int64_t)s->team * s->items);
}

// The teams in a block.
static inline int slots_of(const sn_strategy *s) {
    return s->threads / s->team;
}

static inline void set_tile_rows(sn_strategy *s, int64_t rows) {
    s->tile_rows = rows;
    s->tiles = ceil_div(s->rows, rows);
    s->blocks = s->tiles * s->parts;
}

#endif
