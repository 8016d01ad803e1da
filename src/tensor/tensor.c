// Descriptors that own nothing (borrowed memory, placeholders, failures), and questions about any descriptor.
#include <inttypes.h>
#include <string.h>

#include <sinter/storage.h>

#include "base/dtype.h"
#include "base/error.h"
#include "tensor/geometry.h"
#include "tensor/pattern.h"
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

sn_status sn_matrix_describe(sn_tensor *matrix, const char *what, sn_layout layout, sn_device device, sn_dtype dtype,
                             int64_t rows, int64_t columns) {
    const int64_t shape[] = {rows, columns};
    const char *kind = sn_is_sparse(layout) ? "sparse" : "packed";
    if (rows > INT32_MAX || columns > INT32_MAX)
        return sn_fail(SN_ERR_LIMIT, NULL, "%s: the shape %s is past a %s matrix's limit of 2^31 - 1 rows and columns",
                       what, sn_shape_phrase(2, shape).text, kind);
    SN_TRY(sn_tensor_describe(matrix, what, device, dtype, 2, shape));
    if (dtype != SN_F32 && dtype != SN_F64)
        return sn_fail(SN_ERR_DTYPE, NULL, "%s: a %s matrix is f32 or f64, not %s", what, kind, sn_dtype_name(dtype));
    matrix->layout = layout;
    matrix->strides[0] = matrix->strides[1] = 0;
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

sn_tensor sn_tensor_placeholder_like(sn_tensor x, sn_device device, const char *site) {
    sn_status status = sn_tensor_check(&x, site);
    if (status != SN_OK) return sn_tensor_failed(status, NULL);
    sn_tensor like = sn_tensor_placeholder(device, x.dtype, x.rank, x.shape, site);
    if (like.error_ || x.layout == SN_DENSE) return like;
    like.layout = x.layout;
    like.strides[0] = like.strides[1] = 0;
    if (sn_is_packed(x.layout)) return like;
    like.storage_ = x.storage_;
    like.generation_ = x.generation_;
    like.data = x.data ? placeholder_address(sn_tensor_bytes(&x)) : NULL;
    like.read_only = !x.data;
    return like;
}

sn_status sn_pointer_check(const char *what, const void *data, int pointee, sn_dtype dtype, int64_t count) {
    pointee &= ~SN_TO_CONST_;
    if (pointee != SN_TO_VOID_ && pointee != (int)dtype && !(pointee == SN_TO_HALF_ && sn_is_half(dtype)))
        return sn_fail(SN_ERR_DTYPE, NULL, "%s: the dtype is %s, but the pointer points to %s", what,
                       sn_dtype_name(dtype), pointee == SN_TO_HALF_ ? "uint16_t" : sn_dtype_name((sn_dtype)pointee));
    if (!data && count > 0) return sn_fail(SN_ERR_ARGUMENT, NULL, "%s: the pointer is null", what);
    size_t size = sn_element_size(dtype);
    if ((uintptr_t)data & (size - 1))
        return sn_fail(SN_ERR_ARGUMENT, NULL, "%s: the pointer %p is not aligned to the %zu bytes of one %s", what,
                       data, size, sn_dtype_name(dtype));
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
    if (status == SN_OK) status = sn_pointer_check("wrap", data, pointee, dtype, sn_shape_count(rank, shape));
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
        (sn_is_sparse(tensor->layout) ? !tensor->storage_ || !tensor->storage_->pattern
                                      : !tensor->data && sn_shape_count(tensor->rank, tensor->shape) > 0))
        return sn_fail(SN_ERR_ARGUMENT, site, "the tensor does not come from a constructor such as sn_new or sn_wrap");
    return SN_OK;
}

sn_status sn_tensor_check_memory(const sn_tensor *tensor, const char *what, const char *site) {
    SN_TRY(sn_tensor_check(tensor, site));
    if (tensor->placeholder_) return sn_fail(SN_ERR_ARGUMENT, site, "%s: a placeholder has no memory", what);
    return SN_OK;
}

sn_status sn_dense_check(const sn_tensor *tensor, const char *what, const char *site) {
    SN_TRY(sn_tensor_check_memory(tensor, what, site));
    if (tensor->layout == SN_DENSE) return SN_OK;
    return sn_fail(SN_ERR_ARGUMENT, site, "%s: the tensor is %s; sn_to_dense makes a dense one", what,
                   sn_is_sparse(tensor->layout) ? "sparse" : "packed");
}

sn_status sn_check(sn_tensor tensor) {
    return sn_tensor_check(&tensor, NULL);
}

int64_t sn_count(sn_tensor tensor) {
    return tensor.error_ ? 0 : sn_shape_count(tensor.rank, tensor.shape);
}

static int64_t stored_count(const sn_tensor *tensor) {
    if (sn_is_sparse(tensor->layout)) return tensor->storage_->pattern->count;
    if (sn_is_packed(tensor->layout)) return sn_packed_count(tensor->shape[0]);
    return sn_shape_count(tensor->rank, tensor->shape);
}

int64_t sn_stored_count(sn_tensor tensor) {
    return sn_check(tensor) == SN_OK ? stored_count(&tensor) : 0;
}

size_t sn_tensor_bytes(const sn_tensor *tensor) {
    return (size_t)stored_count(tensor) * sn_dtype_size(tensor->dtype);
}

sn_tensor sn_tensor_array_in(const sn_tensor *matrix, const void *array, sn_dtype dtype, int64_t count) {
    return (sn_tensor){.data = (void *)array,
                       .shape = {count},
                       .strides = {1},
                       .rank = 1,
                       .dtype = dtype,
                       .device = matrix->device,
                       .read_only = matrix->read_only,
                       .placeholder_ = matrix->placeholder_,
                       .storage_ = matrix->storage_,
                       .generation_ = matrix->generation_};
}

sn_tensor sn_tensor_values(sn_tensor x, const char *site) {
    sn_status status = sn_tensor_check(&x, site);
    if (status == SN_OK && x.layout == SN_DENSE)
        status = sn_fail(SN_ERR_ARGUMENT, site, "values: the tensor is dense; sn_flatten lists its elements");
    if (status == SN_OK && !x.data && stored_count(&x) > 0)
        status = sn_fail(SN_ERR_ARGUMENT, site, "values: the matrix is only a pattern; sn_sparse_like gives it values");
    return status == SN_OK ? sn_tensor_array_in(&x, x.data, x.dtype, stored_count(&x)) : sn_tensor_failed(status, NULL);
}

void sn_swap(sn_tensor *a, sn_tensor *b) {
    sn_tensor first = *a;
    *a = *b;
    *b = first;
}

bool sn_same_shape(sn_tensor a, sn_tensor b) {
    return !a.error_ && !b.error_ && a.rank == b.rank &&
           memcmp(a.shape, b.shape, (size_t)a.rank * sizeof *a.shape) == 0;
}
