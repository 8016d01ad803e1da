// Source text to loaded machine code, through a cache in memory that all threads share, and then the one on disk.
#ifndef SN_CUDA_MODULE_H
#define SN_CUDA_MODULE_H

#include "cuda/driver.h"
#include "cuda/text.h"

typedef struct sn_module sn_module;

// Gives a reference to the module of this source. `specific` asks for the instructions that only this very architecture
// has, as in sm_90a. Where the device is not there, the source is compiled for an H100 and not loaded.
sn_status sn_module_acquire(const sn_text *source, sn_device device, bool specific, sn_module **module);

// NULL is allowed. The latest modules that nobody holds stay cached.
void sn_module_release(sn_module *module);

// Unloads the modules that nobody holds, but for the latest `kept`.
void sn_module_drop_idle(int kept);

// Keeps the module for good: a graph that the caller owns refers to it.
void sn_module_pin(sn_module *module);

// One of its extern "C" kernels, allowed `shared_bytes` of dynamic shared memory. NULL where the device is not there,
// which sn_queue_enter reports before any launch.
sn_status sn_module_function(const sn_module *module, const char *name, unsigned shared_bytes, CUfunction *function);

#endif
