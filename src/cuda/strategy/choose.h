// What the choosers of strategies share: maps.c for kernels without a reduction, and reductions.c for the rest.
#ifndef SN_CUDA_STRATEGY_CHOOSE_H
#define SN_CUDA_STRATEGY_CHOOSE_H

#include "cuda/sizes.h"
#include "cuda/strategy/paths.h"

enum {
    SN_MAX_POINTS = 32,        // that a thread takes at once
    SN_TURNED_MIN_LENGTH = 24, // of rows, for turning to pay: the cache does as well for shorter ones
    SN_STATIC_SHARED_BYTES = 47 * 1024,
};

// What one point costs.
typedef struct sn_demands {
    int streamed_bytes; // loaded from memory that no other point reads
    int largest_bytes;  // of one streamed element
    int total_bytes;    // of one row's totals
    int points;         // the most that a thread can take at once
    int tight_points;   // the same, if their loads need not all be in flight together
    bool streams;       // anything is loaded from such memory
    bool gathers, has_power;
} sn_demands;

// Resets the strategy to scalars, with the dimensions from `split` on along the row.
sn_demands sn_strategy_begin(sn_strategy *strategy, const sn_kernel *kernel, int split);

void sn_choose_for_map(sn_strategy *strategy, const sn_kernel *kernel);
void sn_choose_for_reduction(sn_strategy *strategy, const sn_kernel *kernel, sn_gpu_traits gpu);

// The dimension other than the last along which an operand is contiguous, or SN_NONE.
int sn_turned_dim(const sn_kernel *kernel, const sn_instr *instr);

// Gives the turned path to the operands that are contiguous from row to row. Returns the bytes that a point has of
// them.
int sn_turn_operands(sn_strategy *strategy, const sn_kernel *kernel);

// Once tiles have their shape, keeps that path for as many as have `room` in shared memory. Returns the bytes used.
int sn_fit_turned_operands(sn_strategy *strategy, const sn_kernel *kernel, int room);

// Item counts come in few classes, so that a new row length seldom compiles.
static inline int item_class(int64_t items) {
    static const int classes[] = {1, 2, 3, 4, 6, 8, 12, 16, 20, 24};
    for (size_t i = 0; i < sizeof classes / sizeof *classes; i++)
        if (items <= classes[i]) return classes[i];
    return SN_MAX_POINTS;
}

// The items that make `points`, or as many as a thread can take.
static inline int items_for(const sn_strategy *s, const sn_demands *need, int points) {
    return sn_power_below(sn_least(points, need->points) / s->width, SN_MAX_POINTS);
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
    return sn_pieces(vectors_of(s), (int64_t)s->team * s->items);
}

// The teams in a block.
static inline int slots_of(const sn_strategy *s) {
    return s->threads / s->team;
}

static inline void set_tile_rows(sn_strategy *s, int64_t rows) {
    s->tile_rows = rows;
    s->tiles = sn_pieces(s->rows, rows);
    s->blocks = s->tiles * s->parts;
}

#endif
