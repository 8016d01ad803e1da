// What the host tells the scatter's kernels. This file is compiled for both, so it includes nothing.
//
// An entry is a position in its high bits, and in the low ones the number of the value that goes there. Sorted by
// position, the entries of each make a run, in the order in which they were given.
#ifndef SN_CUDA_SCATTER_SCATTER_LAYOUT_H
#define SN_CUDA_SCATTER_SCATTER_LAYOUT_H

enum {
    SN_SCATTER_THREADS = 256,
    SN_SCATTER_DIMS = 16,
    SN_TALLY_ELEMENTS = 4096,
};

// The sorted entries are cut into spans, and an entry's points into slabs. A team of neighbouring threads spans a slab,
// and the teams of a warp take a span's entries in turn.
typedef struct sn_apply_work {
    const long long *positions;
    const unsigned long long *sorted;
    void *destination;
    const void *values;
    // For each span and point, the sums of the runs that it shares with its neighbours: one that began before it, and
    // one that begins in it.
    void *heads, *tails;
    int count, source_bits;
    int span, spans;
    int rank;
    long long points, slabs, position_limit, position_stride, value_stride;
    long long sizes[SN_SCATTER_DIMS], destination_strides[SN_SCATTER_DIMS], value_strides[SN_SCATTER_DIMS];
} sn_apply_work;

#endif
