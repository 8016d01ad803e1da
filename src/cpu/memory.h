// Host memory: tensors' storage, and the blocks that each thread reuses from run to run.
#ifndef SN_CPU_MEMORY_H
#define SN_CPU_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

// Aligned to 256 bytes, or NULL. Releasing needs the size again.
void *sn_cpu_allocate(size_t bytes, bool zeroed);
void sn_cpu_release(void *memory, size_t bytes);
// A few large blocks that have been released are kept for reuse, until this, a new limit or a failed allocation.
void sn_cpu_release_spares(void);

// The calling thread's blocks for a run's slots and for a plan's temporaries, or NULL. A block is aligned likewise,
// lasts until the thread asks for that block again, and is freed when the thread exits.
void *sn_cpu_workspace(size_t bytes);
void *sn_cpu_scratch(size_t bytes);
// Says that the scratch block is no longer in use, which frees one that is past the limit.
void sn_cpu_return_scratch(void);
void sn_cpu_limit_scratch(size_t bytes);

// All that has been allocated here and not released, and the spare blocks.
size_t sn_cpu_held_bytes(void);

// Orders this thread's cache-bypassing stores before whatever it writes next.
static inline void sn_cpu_finish_streams(void) {
#ifdef __x86_64__
    __builtin_ia32_sfence();
#endif
}

#endif
