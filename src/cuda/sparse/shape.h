// How a sparse product is laid over the GPU's threads.
//
// The columns are cut into slabs, which are computed one after another so that a slab of b stays in L2. A team of
// neighbouring threads spans a slab, each thread holding runs of columns that it loads in one access. A row is shared
// among several teams, its ways, which take its entries in turn, a batch at a time; a very long row is first cut into
// pieces, a block to each.
#ifndef SN_CUDA_SPARSE_SHAPE_H
#define SN_CUDA_SPARSE_SHAPE_H

#include "cuda/sparse/classes.h"

// What is compiled in. It does not depend on the pattern.
typedef struct sn_sparse_shape {
    int run, runs; // columns in a run, and runs in a thread
    int team;      // threads
    int batch;     // entries
    int64_t slabs;
    int multiprocessors;
} sn_sparse_shape;

sn_sparse_shape sn_sparse_shape_of(const sn_sparse_product *product, sn_device device);

static inline int sn_slab_columns(const sn_sparse_shape *shape) {
    return shape->team * shape->runs * shape->run;
}

// Fills in the work's sections and its counts of blocks. Fails if one launch cannot have so many.
sn_status sn_sparse_share(const sn_sparse_shape *shape, const sn_row_classes *classes, int64_t entries,
                          sn_sparse_work *work);

#endif
