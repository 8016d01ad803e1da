// How a kernel's points are dealt out to threads. One scheme serves maps and reductions alike.
//
// The dimensions before `split` number the rows, and the others run along a row. A plain map is one long row. A block
// has a tile of consecutive rows, with a team of threads for each. A thread takes `items` vectors of `width` elements
// at once, which makes a chunk for the team. A row may be divided into parts, each in another block.
//
// Only the fields above `parts` are compiled in.
#ifndef SN_CUDA_STRATEGY_STRATEGY_H
#define SN_CUDA_STRATEGY_STRATEGY_H

#include "cuda/driver.h"
#include "cuda/strategy/sweeps.h"

// How the parts of a row combine their totals.
typedef enum sn_link {
    SN_LINK_NONE,
    SN_LINK_CLUSTER, // through each other's shared memory
    SN_LINK_LAST,    // the last block to finish does it; for one sweep only
    SN_LINK_GRID,    // all blocks are resident and wait for each other, then take further tiles
} sn_link;

// How an access reaches memory.
typedef enum sn_path {
    SN_PATH_SCALAR,
    SN_PATH_VECTOR,
    SN_PATH_TURNED, // through shared memory, since it is contiguous from row to row
    SN_PATH_PACKED, // through shared memory, since its short rows lie end to end
} sn_path;

typedef struct sn_strategy {
    int split;
    bool columns; // lanes and vectors lie across the rows, not along them
    int threads, team, width, items;
    int rounds;      // rows that a team takes one after another
    int resident;    // blocks that must fit a multiprocessor together
    bool held;       // a part is one chunk, so values stay in registers from sweep to sweep
    bool whole;      // vectors start at multiples of `width` in their dimension, and stay inside it
    bool edges;      // a row has elements outside its whole vectors
    int anchor;      // the access that decides where each row's vectors start, or SN_NONE
    bool divided;    // rows have parts
    bool wide;       // indices take 64 bits
    bool prefetches; // a block asks the cache for the rows that lie `ahead` of its own
    bool fenced;     // the row stores must wait for loads that other threads make
    // In a sweep without stores, a thread computes the row's last item again in place of those that it lacks. With a
    // condition on each load, the compiler runs out of predicates and keeps only a few in flight.
    bool clamps;
    bool inlines; // a thread calls long functions so seldom that they need not be calls
    bool pooled;  // the rows are only a way to tile one reduction, so all their totals are combined
    sn_link link;
    sn_path paths[SN_MAX_ACCESSES];
    int turned_widths[SN_MAX_ACCESSES]; // the vector in which a turned operand moves

    int64_t parts, rows, length, tile_rows, tiles, blocks, ahead;
    bool tiles_first; // consecutive blocks take the same part of each tile
    sn_sweeps sweeps;
} sn_strategy;

void sn_strategy_choose(sn_strategy *strategy, const sn_kernel *kernel, sn_gpu_traits gpu);

// The global memory that SN_LINK_LAST and SN_LINK_GRID need. Each is 0 if not needed.
typedef struct sn_link_bytes {
    size_t counters, partials, letters;
} sn_link_bytes;
sn_link_bytes sn_strategy_link_bytes(const sn_strategy *strategy, const sn_kernel *kernel);

// A word for the kernel's name, and a phrase for `explain`.
const char *sn_strategy_name(const sn_strategy *strategy, const sn_kernel *kernel);
void sn_strategy_print(const sn_strategy *strategy, const sn_kernel *kernel, FILE *out);

#endif
