// Scatter and scatter-add that give the same bits on every run: the engine's `scatter`.
#ifndef SN_CUDA_SCATTER_SCATTER_H
#define SN_CUDA_SCATTER_SCATTER_H

#include "engine/engine.h"

sn_status sn_cuda_scatter(const sn_scatter *scatter, sn_device device, void *const *buffers);

#endif
