// A pattern's rows, sorted into classes of about equal length, so that the threads of a block finish together.
#ifndef SN_CUDA_SPARSE_CLASSES_H
#define SN_CUDA_SPARSE_CLASSES_H

#include "cuda/sparse/sparse_layout.h"
#include "engine/sparse.h"

typedef struct sn_row_class {
    const int32_t *list; // on the device, or NULL for 0, 1, 2... Rows in it that are over `longest` do not count
    int64_t rows, entries, longest;
} sn_row_class;

typedef struct sn_row_classes {
    int count;
    sn_row_class at[SN_SPARSE_CLASSES]; // the longest first. None is without rows
} sn_row_classes;

// sn_sparse_engine's `learn` and `forget`. Rows that are even enough need no list, and nothing is learned of them.
sn_status sn_row_classes_learn(sn_compressed *s, sn_device device);
void sn_row_classes_forget(void *learned, sn_device device);

// The classes of all the rows, or only of those that have entries.
void sn_row_classes_of(const sn_compressed *s, bool occupied_only, sn_row_classes *classes);

#endif
