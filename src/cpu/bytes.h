// Which kernels can compute in bytes. The planner gives work on u8 and bool as work on i32, with casts that wrap.
#ifndef SN_CPU_BYTES_H
#define SN_CPU_BYTES_H

#include "engine/kernel.h"

// Whether the lowest byte of every value is all that the kernel needs, as long as its parameters are bytes.
bool sn_cpu_fits_bytes(const sn_kernel *kernel);

// Whether they are in this run. A u8 may be compared with any number, for one.
bool sn_cpu_params_are_bytes(const sn_kernel *kernel, const sn_value *params);

#endif
