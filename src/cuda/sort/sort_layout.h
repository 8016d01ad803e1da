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
    SN_MOST_RANKED = 4096, // entries that are sorted in one launch, by comparing all pairs
    SN_RANK_THREADS = 256,
    SN_RANKED_EACH = 4, // by a warp
};

// Entries have at most 63 bits.
#define SN_NO_ENTRY (~0ULL)

// One pass of the sort.
typedef struct sn_sort_work {
    const void *keys;
    int key_size;                   // 4 or 8
    const unsigned long long *from; // null in the first pass, which makes the entries
    unsigned long long *to;
    unsigned *counts; // of each digit in each block
    int count, source_bits;
    int share; // the entries of a block
    int shift, digit_bits;
} sn_sort_work;

#endif
