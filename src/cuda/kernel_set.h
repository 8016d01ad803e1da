// Kernels that are written out in full, and depend only on a few settings. There are few such sets, so each is kept
// from its first use until sn_cleanup.
#ifndef SN_CUDA_KERNEL_SET_H
#define SN_CUDA_KERNEL_SET_H

#include "cuda/queue.h"

enum { SN_SET_KERNELS = 12 };

// What is compiled in. Each file gives the numbers its own meaning.
typedef struct sn_kernel_settings {
    int at[12];
} sn_kernel_settings;

typedef struct sn_kernel_file {
    // Each takes one parameter, and calls sn_await_predecessor.
    const char *names[SN_SET_KERNELS];
    void (*write)(sn_text *code, const sn_kernel_settings *settings);
} sn_kernel_file;

typedef struct sn_kernel_set sn_kernel_set;

sn_status sn_kernel_set_of(const sn_kernel_file *file, sn_kernel_settings settings, sn_device device,
                           const sn_kernel_set **set);

// `kernel` is the place of its name in the file.
sn_status sn_kernel_set_launch(const sn_kernel_set *set, int kernel, const sn_queue *queue, int64_t blocks, int threads,
                               void *work);

// Lets go of them all. No other thread may be inside the library.
void sn_kernel_sets_clean_up(void);

#endif
