// What the example programs share: the choice of a device, and what they do about an error.
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <stdlib.h>

#include <sinter/sinter.h>

// The GPU if there is one. CUDA_VISIBLE_DEVICES= hides it.
static inline sn_device example_device(void) {
    sn_device device = sn_cuda_count() > 0 ? SN_CUDA : SN_CPU;
    printf("running on the %s\n", device == SN_CPU ? "CPU" : "GPU");
    return device;
}

static inline _Noreturn void fail(const char *message) {
    fprintf(stderr, "%s\n", message);
    exit(EXIT_FAILURE);
}

// A tensor that could not be made passes its error on to the statement that uses it, so only statements need this.
static inline void must(sn_status status) {
    if (status != SN_OK) fail(sn_error());
}

// The value of an expression of one element. It waits for the device.
static inline double value_of(sn_expr scalar) {
    double value = 0;
    must(sn_item(scalar, &value));
    return value;
}

#endif
