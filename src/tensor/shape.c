// Checking shapes, laying them out, and naming them in messages.
#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "tensor/geometry.h"

sn_status sn_shape_check(const char *what, int rank, const int64_t *shape) {
    if (rank < 0) return sn_fail(SN_ERR_ARGUMENT, NULL, "%s: the rank %d is negative", what, rank);
    if (rank > SN_MAX_RANK)
        return sn_fail(SN_ERR_LIMIT, NULL, "%s: %d axes are more than the limit of %d", what, rank, SN_MAX_RANK);
    if (rank > 0 && !shape) return sn_fail(SN_ERR_ARGUMENT, NULL, "%s: the shape is a null pointer", what);

    int64_t count = 1;
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] < 0)
            return sn_fail(SN_ERR_SHAPE, NULL, "%s: the shape %s has a negative size", what,
                           sn_shape_phrase(rank, shape).text);
        if (shape[axis] > 0 && (__builtin_mul_overflow(count, shape[axis], &count) || count > SN_MAX_ELEMENTS))
            return sn_fail(SN_ERR_LIMIT, NULL, "%s: the shape %s is past the limit of 2^56 elements", what,
                           sn_shape_phrase(rank, shape).text);
    }
    return SN_OK;
}

void sn_shape_lay_out(int rank, const int64_t *given, int64_t *shape, int64_t *strides) {
    int64_t stride = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        int64_t size = given[axis];
        shape[axis] = size;
        strides[axis] = stride;
        if (size > 0) stride *= size;
    }
}

sn_geometry sn_geometry_contiguous(int rank, const int64_t *shape) {
    sn_geometry geometry = {.rank = rank};
    sn_shape_lay_out(rank, shape, geometry.shape, geometry.strides);
    return geometry;
}

bool sn_tensor_is_contiguous(const sn_tensor *tensor) {
    bool contiguous = true;
    int64_t stride = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        if (tensor->shape[axis] != 1 && tensor->strides[axis] != stride) contiguous = false;
        stride *= tensor->shape[axis];
    }
    return contiguous || stride == 0;
}

sn_phrase sn_shape_phrase(int rank, const int64_t *shape) {
    sn_phrase phrase = {"a scalar"};
    size_t used = 0;
    for (int axis = 0; axis < rank && axis < SN_MAX_RANK; axis++)
        used +=
            (size_t)snprintf(phrase.text + used, sizeof phrase.text - used, "%s%" PRId64, axis ? "x" : "", shape[axis]);
    return phrase;
}

sn_phrase sn_device_phrase(sn_device device) {
    sn_phrase phrase = {"the CPU"};
    if (device != SN_CPU) snprintf(phrase.text, sizeof phrase.text, "GPU %" PRId64, (int64_t)device - SN_CUDA);
    return phrase;
}
