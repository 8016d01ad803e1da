// The engine's calls for GPU memory, as engine/engine.h describes them.
#ifndef SN_CUDA_MEMORY_H
#define SN_CUDA_MEMORY_H

#include <sinter/tensor.h>

sn_status sn_cuda_allocate(sn_device device, size_t bytes, bool zeroed, void **memory);
sn_status sn_cuda_release(sn_device device, void *memory, size_t bytes);
sn_status sn_cuda_borrow_scratch(sn_device device, size_t bytes, void **memory);
void sn_cuda_return_scratch(sn_device device, void *memory);
sn_status sn_cuda_copy(sn_device to_device, void *to, sn_device from_device, const void *from, size_t bytes);
sn_status sn_cuda_queue_copy(sn_device device, void *to, const void *from, size_t bytes);
sn_status sn_cuda_allocate_pinned(size_t bytes, void **memory);
void sn_cuda_release_pinned(void *memory);
size_t sn_cuda_held_bytes(sn_device device);

// A copy to the host that leaves deferred errors for the caller's next wait.
sn_status sn_cuda_fetch(sn_device device, void *to, const void *from, size_t bytes);

// Gives the driver all the pooled memory that is not in use.
void sn_cuda_trim_pools(void);

#endif
