// For tests of the kernels that only an H100 and its kin run.
#ifndef TESTS_SUPPORT_HOPPER_H
#define TESTS_SUPPORT_HOPPER_H

#include <stdlib.h>
#include <string.h>

#include "support/harness.h"

// Skips the test on the CPU and on any other GPU. Where there is none, plans are made for an H100.
static inline void require_hopper(void) {
    if (test_device() == SN_CPU) skip();
    if (sn_cuda_count() == 0) return;
    char *info;
    size_t length;
    FILE *stream = open_memstream(&info, &length);
    assert_non_null(stream);
    sn_print_info(stream);
    assert_int_equal(fclose(stream), 0);
    const char *capability = strstr(info, "compute capability ");
    bool is_hopper = capability && capability == strstr(info, "compute capability 9.0");
    free(info);
    if (!is_hopper) skip();
}

#endif
