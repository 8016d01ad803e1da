// What the host tells the sparse product's kernel. This file is compiled for both, so it includes nothing.
#ifndef SN_CUDA_SPARSE_SPARSE_LAYOUT_H
#define SN_CUDA_SPARSE_SPARSE_LAYOUT_H

enum { SN_SPARSE_THREADS = 256, SN_SPARSE_CLASSES = 16 };

// The blocks that compute one class of rows, for one slab of columns.
typedef struct sn_sparse_section {
    const int *rows;   // or null for 0, 1, 2...
    long long longest; // a listed row with more entries belongs to another section
    int row_count;
    int first_block;
    int ways_log; // 2^ways_log teams share a row
    int pieces;   // and this many blocks. If more than one, a block has no other row
} sn_sparse_section;

typedef struct sn_sparse_work {
    const void *offsets, *order, *values, *b;
    const int *indices;
    unsigned *counters;
    void *partials;
    long long b_step; // in bytes
    int n;
    int slab_blocks;
    int cut_blocks; // those among them that have a piece of a row. They come first
    int section_count;
    sn_sparse_section sections[SN_SPARSE_CLASSES];
} sn_sparse_work;

// See terms.h. The lines are those along which the values lie.
typedef struct sn_terms_work {
    const void *offsets, *values, *vector;
    void *terms;
    long long lines;
    long long step; // of the vector, in bytes
} sn_terms_work;

#endif
