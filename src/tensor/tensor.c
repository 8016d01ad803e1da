// Descriptors that own nothing (borrowed memory, placeholders, failures), and questions about any descriptor.
#include <inttypes.h>
#include <string.h>

#include <sinter/storage.h>

#include "base/dtype.h"
#include "base/error.h"
#include "tensor/geometry.h"
#include "tensor/storage.h"

sn_tensor sn_tensor_failed(sn_status status, const char *site) {
    return (sn_tensor){.error_ = sn_error_save(sn_fail_at(status, site))};
}

sn_status sn_tensor_describe(sn_tensor *tensor, const char *what, sn_device device, sn_dtype dtype, int rank,
                             const int64_t *shape) {
    if (device < SN_CPU) return sn_fail(SN_ERR_DEVICE, NULL, "%s: %d is not a device", what, device);
    if ((unsigned)dtype >= SN_DTYPE_COUNT) return sn_fail(SN_ERR_DTYPE, NULL, "%s: the dtype is not valid", what);
    SN_TRY(sn_shape_check(what, rank, shape));

    *tensor = (sn_tensor){.rank = rank, .dtype = dtype, .device = device};
    sn_shape_lay_out(rank, shape, tensor->shape, tensor->strides);
    return SN_OK;
}

// Placeholders take their addresses in turn from above any that a process can map. After 2^62 bytes they start over.
static void *placeholder_address(uint64_t bytes) {
    static _Atomic uint64_t used;
    const uint64_t base = UINT64_C(1) << 60, span = UINT64_C(1) << 62, alignment = 256;
    uint64_t start = atomic_fetch_add(&used, (bytes / alignment + 1) * alignment) % span;
    return (void *)(uintptr_t)(base + start);
}

sn_tensor sn_tensor_placeholder(sn_device device, sn_dtype dtype, int rank, const int64_t *shape, const char *site) {
    sn_tensor tensor;
    sn_status status = sn_tensor_describe(&tensor, "placeholder", device, dtype, rank, shape);
    if (status != SN_OK) return sn_tensor_failed(status, site);
    tensor.data = placeholder_address(sn_tensor_bytes(&tensor));
    tensor.placeholder_ = true;
    return tensor;
}

static sn_status check_pointer(const void *data, int pointee, const sn_tensor *tensor) {
    if (pointee != SN_TO_VOID_ && pointee != (int)tensor->dtype &&
        !(pointee == SN_TO_HALF_ && sn_is_half(tensor->dtype)))
        return sn_fail(SN_ERR_DTYPE, NULL, "wrap: the dtype is %s, but the pointer points to %s",
                       sn_dtype_name(tensor->dtype),
                       pointee == SN_TO_HALF_ ? "uint16_t" : sn_dtype_name((sn_dtype)pointee));
    if (!data && sn_shape_count(tensor->rank, tensor->shape) > 0)
        return sn_fail(SN_ERR_ARGUMENT, NULL, "wrap: the pointer is null");
    size_t size = sn_element_size(tensor->dtype);
    if ((uintptr_t)data & (size - 1))
        return sn_fail(SN_ERR_ARGUMENT, NULL, "wrap: the pointer %p is not aligned to the %zu bytes of one %s", data,
                       size, sn_dtype_name(tensor->dtype));
    return SN_OK;
}

// Bounding what the strides can reach keeps every view's arithmetic from overflowing.
static sn_status set_strides(sn_tensor *tensor, const int64_t *strides) {
    int64_t reach = 0;
    for (int axis = 0; axis < tensor->rank; axis++) {
        // No element depends on the stride of an axis this short.
        if (tensor->shape[axis] < 2) continue;
        int64_t stride = strides[axis], extent;
        if (__builtin_mul_overflow(stride, stride < 0 ? 1 - tensor->shape[axis] : tensor->shape[axis] - 1, &extent) ||
            extent > SN_MAX_ELEMENTS - reach)
            return sn_fail(SN_ERR_LIMIT, NULL,
                           "wrap: the stride %" PRId64 " of axis %d reaches past the limit of 2^56 elements", stride,
                           axis);
        reach += extent;
        tensor->strides[axis] = stride;
    }
    return SN_OK;
}

sn_tensor sn_wrap_strided_(const void *data, int pointee, sn_device device, sn_dtype dtype, int rank,
                           const int64_t *shape, const int64_t *strides, const char *site) {
    sn_tensor tensor;
    sn_status status = sn_tensor_describe(&tensor, "wrap", device, dtype, rank, shape);
    if (status == SN_OK) status = check_pointer(data, pointee & ~SN_TO_CONST_, &tensor);
    if (status == SN_OK && strides) status = set_strides(&tensor, strides);
    if (status != SN_OK) return sn_tensor_failed(status, site);
    tensor.data = (void *)data;
    tensor.read_only = pointee & SN_TO_CONST_;
    return tensor;
}

sn_tensor sn_wrap_(const void *data, int pointee, sn_device device, sn_ints dtype_and_shape, const char *site) {
    return sn_wrap_strided_(data, pointee, device, (sn_dtype)dtype_and_shape.at[0], dtype_and_shape.count - 1,
                            dtype_and_shape.at + 1, NULL, site);
}

sn_status sn_tensor_check(const sn_tensor *tensor, const char *site) {
    if (tensor->error_) return sn_error_raise(tensor->error_);
    if (!sn_storage_is_live(tensor->storage_, tensor->generation_))
        return sn_fail(SN_ERR_EXPIRED, site, "the tensor's memory has been freed");
    if ((unsigned)tensor->rank > SN_MAX_RANK || (unsigned)tensor->dtype >= SN_DTYPE_COUNT ||
        (!tensor->data && sn_shape_count(tensor->rank, tensor->shape) > 0))
        return sn_fail(SN_ERR_ARGUMENT, site, "the tensor does not come from a constructor such as sn_new or sn_wrap");
    return SN_OK;
}

sn_status sn_tensor_check_memory(const sn_tensor *tensor, const char *what, const char *site) {
    SN_TRY(sn_tensor_check(tensor, site));
    if (tensor->layout != SN_DENSE) return sn_fail(SN_ERR_ARGUMENT, site, "%s: the tensor is not dense", what);
    if (tensor->placeholder_) return sn_fail(SN_ERR_ARGUMENT, site, "%s: a placeholder has no memory", what);
    return SN_OK;
}

sn_status sn_check(sn_tensor tensor) {
    return sn_tensor_check(&tensor, NULL);
}

int64_t sn_count(sn_tensor tensor) {
    return tensor.error_ ? 0 : sn_shape_count(tensor.rank, tensor.shape);
}

size_t sn_tensor_bytes(const sn_tensor *tensor) {
    return (size_t)sn_shape_count(tensor->rank, tensor->shape) * sn_dtype_size(tensor->dtype);
}

bool sn_same_shape(sn_tensor a, sn_tensor b) {
    return !a.error_ && !b.error_ && a.rank == b.rank &&
           memcmp(a.shape, b.shape, (size_t)a.rank * sizeof *a.shape) == 0;
}
