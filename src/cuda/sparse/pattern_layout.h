// What the host tells the kernels that make patterns. This file is compiled for both, so it includes nothing.
#ifndef SN_CUDA_SPARSE_PATTERN_LAYOUT_H
#define SN_CUDA_SPARSE_PATTERN_LAYOUT_H

enum {
    SN_PATTERN_THREADS = 1024,
    SN_PATTERN_BLOCKS = 256, // at most
    SN_SIEVE_BATCH = 4,      // items that a thread loads at once
    SN_PATTERN_SOURCE_BITS = 32,
};

// A pattern that is read or written, as an sn_compressed, with its values.
typedef struct sn_pattern_side {
    void *offsets, *order, *values;
    int *indices;
    int *lines; // of each entry, where a kernel needs them
    long long line_count, width, count;
    int wide;
} sn_pattern_side;

// What the kernels tell the host. It starts as zeros.
typedef struct sn_pattern_findings {
    unsigned bad_offsets, bad_indices; // whether there are any
    unsigned long long drops, ties;    // how often an index is above the next one of its line, or equal to it
    unsigned long long longest;
    unsigned long long bad_pick; // the first, counted from the end. 0 for none
    unsigned long long block_totals[SN_PATTERN_BLOCKS];
} sn_pattern_findings;

typedef struct sn_pattern_work {
    sn_pattern_side from, to;
    long long items; // what the kernel goes through
    sn_pattern_findings *findings;
    unsigned long long *warp_totals;
    const long long *picks;
    unsigned long long *sorted; // the entries of `from` by their new lines, or null if they are in order as they lie
    int across, joins;
} sn_pattern_work;

#endif
