// What the host tells the scatter's kernels. This file is compiled for both, so it includes nothing.
//
// An entry is a position in its high bits, and in the low ones the number of the value that goes there. Sorted by
// position, the entries of each make a run, in the order in which they were given.
#ifndef SN_CUDA_SCATTER_SCATTER_LAYOUT_H
#define SN_CUDA_SCATTER_SCATTER_LAYOUT_H

enum {
    SN_SCATTER_THREADS = 256,
    SN_SCATTER_DIMS = 16,
    SN_SORT_DIGIT_BITS = 9,
    SN_SORT_THREADS = 1 << SN_SORT_DIGIT_BITS, // one for each digit
    SN_SORT_ITEMS = 8,
    SN_SORT_TILE = SN_SORT_THREADS * SN_SORT_ITEMS,
    SN_MOST_RANKED = 4096, // entries that are sorted in one launch, by comparing all pairs
    SN_RANKED_EACH = 4,    // by a warp
    SN_TALLY_ELEMENTS = 4096,
};

// Entries have at most 63 bits.
#define SN_NO_ENTRY (~0ULL)

// One pass of the sort.
typedef struct sn_sort_work {
    const long long *positions;
    const unsigned long long *from; // null in the first pass, which makes the entries
    unsigned long long *to;
    unsigned *counts; // of each digit in each block
    int count, source_bits;
    int share; // the entries of a block
    int shift, digit_bits;
} sn_sort_work;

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
