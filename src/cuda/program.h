// The engine's calls for generated kernels, as engine/engine.h describes them.
#ifndef SN_CUDA_PROGRAM_H
#define SN_CUDA_PROGRAM_H

#include "engine/engine.h"

sn_status sn_cuda_prepare(const sn_kernel *kernel, sn_device device, sn_program **program);
void sn_cuda_discard(sn_program *program);
sn_status sn_cuda_run(sn_program *program, void *const *buffers, const sn_value *params);
sn_status sn_cuda_describe(const sn_kernel *kernel, sn_device device, FILE *phrase, FILE *source);

#endif
