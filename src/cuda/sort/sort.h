// A stable sort of integer keys, which gives entries that say where each key was: see sort_layout.h.
#ifndef SN_CUDA_SORT_SORT_H
#define SN_CUDA_SORT_SORT_H

#include "cuda/queue.h"
#include "cuda/sort/sort_layout.h"

enum { SN_MOST_SORTED = 1 << 30 };

// A multiple of 8.
size_t sn_sort_bytes(int64_t count, sn_device device);

// Completes work that has its keys, a count of at least 1, its source bits, and any cargo or given entries. Those may
// be an earlier result in the same workspace; the keys' limit is then that of the keys which they have now. Returns
// where the sorted entries will be.
unsigned long long *sn_sort_plan(sn_sort_work *work, void *workspace, sn_device device);

sn_status sn_sort_run(sn_sort_work work, const sn_queue *queue);

// Adds device code: the layout and load_keys, and if asked, the steps as functions for other kernels to call.
void sn_sort_write(sn_text *code, bool with_steps);

#endif
