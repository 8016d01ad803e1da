// Errors that kernels find while they run. Each thread has a record in host memory that its kernels can write.
#ifndef SN_CUDA_FAULT_H
#define SN_CUDA_FAULT_H

#include "cuda/driver.h"

// The address of the calling thread's record, for sn_fault::report in device code. A context must be current.
sn_status sn_fault_address(CUdeviceptr *address);

// Fails with SN_ERR_INDEX, once, if a kernel has written the record. Call it after waiting for the kernels.
sn_status sn_fault_report(void);

#endif
