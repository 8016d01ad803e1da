// What the host tells the sort's kernels. This file is compiled for both, so it includes nothing.
//
// An entry is a key in its high bits, and in the low ones its source: the place of that key among those given.
#ifndef SN_CUDA_SORT_SORT_LAYOUT_H
#define SN_CUDA_SORT_SORT_LAYOUT_H

enum {
    SN_SORT_DIGIT_BITS = 9,
    SN_SORT_THREADS = 1 << SN_SORT_DIGIT_BITS, // one for each digit
    SN_SORT_ITEMS = 8,
    SN_SORT_TILE = SN_SORT_THREADS * SN_SORT_ITEMS,
    SN_MOST_RANKED = 4096,   // entries that are sorted in one step, by comparing all pairs
    SN_RANKED_TOGETHER = 32, // by a block
    SN_RANK_THREADS = 256,
};

// Entries have at most 63 bits.
#define SN_NO_ENTRY (~0ULL)

// Indices, which are wrapped and checked as they are read. One that is out of range counts as 0.
typedef struct sn_keys {
    const void *at;
    int size; // 4 or 8
    long long limit;
    void *fault; // see cuda/fault.h. It may be null if all are in range
} sn_keys;

typedef struct sn_sort_work {
    sn_keys keys;
    // If not null, entries hold these 32 bits in place of their sources. The list is then too long to be ranked.
    const unsigned *cargo;
    long long cargo_stride;
    const unsigned long long *given; // entries to sort in place of the keys, or null
    unsigned long long *lists[2];    // the passes write these in turn
    unsigned *counts;                // of each digit in each block
    int count, source_bits;
    int blocks, share; // and the entries of each
    int passes;        // 0 for a list that is ranked
    int digit_bits;
    int pass; // that a kernel of its own does
} sn_sort_work;

#endif
