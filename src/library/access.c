// Copies between devices, and single elements.
#include <inttypes.h>

#include <sinter/access.h>
#include <sinter/create.h>

#include "base/error.h"
#include "engine/engine.h"
#include "tensor/geometry.h"
#include "tensor/storage.h"

static sn_status assign(const sn_tensor *dst, sn_expr value, const char *site) {
    sn_stmt statement = sn_stmt_(sn_expr_tensor(dst), value, SN_SET, site);
    return sn_run_array(&statement, 1);
}

// Moves the bytes between two contiguous tensors of one dtype and shape.
static sn_status transfer(const sn_tensor *dst, const sn_tensor *src, const char *site) {
    size_t bytes = sn_tensor_bytes(src);
    sn_device device = dst->device == SN_CPU ? src->device : dst->device;
    const sn_engine *engine = sn_engine_of(device);
    sn_status status = engine->open(device);
    if (status == SN_OK && bytes > 0) status = engine->copy(dst->device, dst->data, src->device, src->data, bytes);
    return status == SN_OK ? SN_OK : sn_fail_at(status, site);
}

// Copies a contiguous source from another device. Conversion, broadcasting and strides are left to a statement there.
static sn_status send(const sn_tensor *dst, const sn_tensor *src, const char *site) {
    if (dst->dtype == src->dtype && sn_same_shape(*dst, *src) && sn_tensor_is_contiguous(dst))
        return transfer(dst, src, site);

    sn_tensor landed = sn_tensor_make(SN_MEMORY_UNWRITTEN, dst->device, src->dtype, src->rank, src->shape, site);
    sn_status status = sn_check(landed);
    if (status == SN_OK) status = transfer(&landed, src, site);
    if (status == SN_OK) status = assign(dst, sn_lazy(landed), site);
    sn_free(&landed);
    return status;
}

// Whether an assignment accepts the shapes. As in NumPy, the source may have more axes if they have size 1.
static bool broadcasts_to(const sn_tensor *dst, const sn_tensor *src) {
    for (int back = 1; back <= src->rank; back++) {
        int64_t size = src->shape[src->rank - back];
        if (size != 1 && (back > dst->rank || size != dst->shape[dst->rank - back])) return false;
    }
    return true;
}

sn_status sn_tensor_copy(sn_tensor dst, sn_tensor src, const char *site) {
    SN_TRY(sn_dense_check(&dst, "copy", site));
    SN_TRY(sn_dense_check(&src, "copy", site));
    if (dst.read_only) return sn_fail(SN_ERR_ARGUMENT, site, "copy: the destination is read-only");
    if (!broadcasts_to(&dst, &src))
        return sn_fail(SN_ERR_SHAPE, site, "copy: the source is %s but the destination is %s",
                       sn_shape_phrase(src.rank, src.shape).text, sn_shape_phrase(dst.rank, dst.shape).text);

    if (dst.device == src.device) return assign(&dst, sn_lazy(src), site);
    if (sn_tensor_is_contiguous(&src)) return send(&dst, &src, site);

    sn_tensor packed = sn_tensor_eval(sn_lazy(src), site);
    sn_status status = sn_check(packed);
    if (status == SN_OK) status = send(&dst, &packed, site);
    sn_free(&packed);
    return status;
}

// Makes *x a scalar view of one of its elements.
static sn_status narrow_to_element(sn_tensor *x, sn_ints indices, const char *what, const char *site) {
    SN_TRY(sn_dense_check(x, what, site));
    indices = sn_ints_trimmed(indices);
    if (indices.count != x->rank)
        return sn_fail(SN_ERR_SHAPE, site, "%s: the tensor is %s and takes an index for each axis, but is given %d",
                       what, sn_shape_phrase(x->rank, x->shape).text, indices.count);

    int64_t offset = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        int64_t index = indices.at[axis], size = x->shape[axis];
        if (index < -size || index >= size)
            return sn_fail(SN_ERR_INDEX, site, "%s: index %" PRId64 " is out of range for axis %d of the shape %s",
                           what, index, axis, sn_shape_phrase(x->rank, x->shape).text);
        offset += (index < 0 ? index + size : index) * x->strides[axis];
    }
    x->data = (char *)x->data + offset * (int64_t)sn_dtype_size(x->dtype);
    x->rank = 0;
    return SN_OK;
}

sn_status sn_tensor_get(sn_tensor x, void *value, sn_dtype dtype, sn_ints indices, const char *site) {
    SN_TRY(narrow_to_element(&x, indices, "get", site));
    if (!value) return sn_fail(SN_ERR_ARGUMENT, site, "get: the pointer to the value is null");
    sn_tensor result = sn_wrap_strided_(value, SN_TO_VOID_, SN_CPU, dtype, 0, NULL, NULL, site);
    // A stored bool may be any byte, so it needs the statement that a conversion does.
    if (dtype == x.dtype && dtype != SN_BOOL && !result.error_) return transfer(&result, &x, site);
    return sn_tensor_copy(result, x, site);
}

sn_status sn_tensor_put(sn_tensor x, sn_expr value, sn_ints indices, const char *site) {
    SN_TRY(narrow_to_element(&x, indices, "put", site));
    return assign(&x, value, site);
}
