// Scatter and scatter-add on the CPU.
#ifndef SN_CPU_SCATTER_H
#define SN_CPU_SCATTER_H

#include "engine/engine.h"

sn_status sn_cpu_scatter(const sn_scatter *scatter, sn_device device, void *const *buffers);

#endif
