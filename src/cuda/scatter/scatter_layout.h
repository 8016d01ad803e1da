// What the host tells the scatter's kernels. This file is compiled for both, so the device's text has the sort's layout
// before it.
//
// An entry is the sort's, with a position as its key. Once they are sorted, the entries of each position make a run, in
// the order in which they were given.
#ifndef SN_CUDA_SCATTER_SCATTER_LAYOUT_H
#define SN_CUDA_SCATTER_SCATTER_LAYOUT_H

#ifndef SN_CUDA_SORT_SORT_LAYOUT_H
#include "cuda/sort/sort_layout.h"
#endif

enum {
    SN_SCATTER_THREADS = 256,
    SN_SCATTER_RESIDENT_THREADS = 1024, // on an H100, rows of 256 f32 take 1.3 times as long with half as many
    SN_SCATTER_DIMS = 16,
    SN_TALLY_ELEMENTS = 4096,
    SN_MOST_SEARCHED = 4096, // entries
    SN_CELL_SLOTS = 16,
    SN_CELL_NUMBER_BITS = 24,
};

// The sorted entries are cut into spans, and an entry's points into slabs. A team of neighbouring threads spans a slab,
// and the teams of a warp take a span's entries in turn.
typedef struct sn_apply_work {
    sn_keys positions;
    const unsigned long long *sorted;
    void *destination;
    const void *values;
    // For each span and point, the sums of the runs that it shares with its neighbours: one that began before it, and
    // one that begins in it.
    void *heads, *tails;
    int count, source_bits;
    int span, spans;
    int rank;
    long long points, slabs, position_stride, value_stride;
    long long sizes[SN_SCATTER_DIMS], destination_strides[SN_SCATTER_DIMS], value_strides[SN_SCATTER_DIMS];
} sn_apply_work;

// It is zeros before and after a scatter, as the cells are.
typedef struct sn_cell_progress {
    unsigned is_crowded;
    unsigned drawn, done; // tasks
} sn_cell_progress;

typedef struct sn_cell_work {
    sn_apply_work apply;
    int cell_count;
    unsigned long long *cells; // see scatter_cells.cuh
    // The rest is only for adding, and after the slots, only for when a cell is crowded.
    unsigned *slots; // the first of every cell, then the second, and so on
    sn_cell_progress *progress;
    sn_sort_work sort;
    int apply_blocks, join_blocks;
} sn_cell_work;

#endif
