// A GPU that computes nothing. SINTER_TEST_NULL_GPU puts it in the real one's place.
#ifndef TESTS_FAULTS_NULL_GPU_H
#define TESTS_FAULTS_NULL_GPU_H

#include <stdbool.h>

bool null_gpu_is_wanted(void);

// What dlsym would give for any function of the driver, NVRTC or cuBLAS.
void *null_gpu_function(const char *name);

#endif
