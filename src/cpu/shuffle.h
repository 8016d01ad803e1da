// A copy whose pattern repeats, worked out once as loads, permutations and stores of whole vectors.
//
// It serves whatever lies close together but not in order: stepped and reversed rows, short rows that are padded,
// transposed or repeated from one number, and columns that run through several dimensions.
#ifndef SN_CPU_SHUFFLE_H
#define SN_CPU_SHUFFLE_H

#include "cpu/level.h"

enum { SN_CPU_PERIODS_AT_ONCE = 4, SN_CPU_HELD_MOVES = 9, SN_CPU_PIECE = 16 };

// Loads a vector, gaps and all, and puts some of its elements in the one that is being filled.
typedef struct sn_cpu_move {
    int8_t picks[SN_CPU_LINE]; // for each byte to fill, the one to take. Negative for the others
    int64_t from, to;          // in bytes from the period's first item
    uint64_t stored;           // a bit for each byte to store at `to`, or 0 if more moves fill this vector
} sn_cpu_move;

// The tile is seen as a run of items, of which the moves copy `period` at a time.
typedef enum sn_cpu_items {
    SN_ITEMS_ROWS,
    SN_ITEMS_COLUMNS,
    SN_ITEMS_ELEMENTS, // each row is a run of its own
} sn_cpu_items;

struct sn_cpu_shuffle {
    sn_cpu_items items;
    int64_t item_length; // a tile that is cropped to shorter items, or to less than a period, is copied otherwise
    int64_t period;
    int loaded;         // the bytes in a load: a whole vector, unless a period's source is shorter
    bool reads_densely; // the periods' sources follow one another, and most of their cache lines are read
    // A short period's moves are held in registers, if each vector takes the same number of whole loads. This is that
    // number, or else 0.
    int held_sources;
    bool shares_loads; // there are as many vectors as sources, and they all take from the first one's loads
    int move_count;
    sn_cpu_move moves[];
};

// The two other quick ways to copy.

// The bytes from which a tile of one contiguous row is left to memmove, which is a tenth faster on Zen 4.
enum { SN_CPU_LONG_RUN = 4096 };

// Whether each row of a copy is contiguous, and so is its source, unless that is one number that fills a lane.
static inline bool sn_cpu_copies_rows(const sn_cpu_step *step) {
    const int64_t from_step = step->in[0].column_step;
    const bool repeats = from_step == 0 && !step->from_columns && step->size >= (int)sizeof(float);
    return step->out.column_step == step->size && (from_step == step->size || repeats);
}

// It takes a piece of each line of the source, and enough lines to beat single elements.
static inline bool sn_cpu_repays_transposing(int64_t lines, int64_t length, int size) {
    return length * size >= SN_CPU_PIECE && lines >= 8;
}

// Whether a copy has contiguous rows on one side and contiguous columns on the other, and enough of both.
static inline bool sn_cpu_transposes(const sn_cpu_step *step, int64_t rows, int64_t columns) {
    const sn_cpu_view *out = &step->out, *in = &step->in[0];
    const int size = step->size;
    if (out->column_step == size) return in->row_step == size && sn_cpu_repays_transposing(columns, rows, size);
    return out->row_step == size && in->column_step == size && !step->to_columns &&
           sn_cpu_repays_transposing(rows, columns, size);
}

// Gives a copy step over tiles of this size a shuffle, for `free`, if that is the quickest way to do it.
sn_status sn_cpu_plan_shuffle(sn_cpu_step *step, int vector_bytes, int64_t rows, int64_t columns);

#endif
