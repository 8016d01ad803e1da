// A stable sort of integer keys, which gives entries that say where each key was: see sort_layout.h.
#ifndef SN_CUDA_SORT_SORT_H
#define SN_CUDA_SORT_SORT_H

#include "cuda/queue.h"
#include "cuda/sort/sort_layout.h"

enum { SN_MOST_SORTED = 1 << 30 };

typedef struct sn_sort {
    const void *keys;
    int key_size; // 4 or 8
    int count;    // at least 1
    int key_bits, source_bits;
    void *workspace; // of sn_sort_bytes
    // The result, which lies in the workspace. If it is not NULL to begin with, those entries are sorted again, by the
    // keys that they have now.
    unsigned long long *entries;
} sn_sort;

// A multiple of 8.
size_t sn_sort_bytes(int64_t count, sn_device device);

sn_status sn_sort_run(sn_sort *sort, const sn_queue *queue);

#endif
