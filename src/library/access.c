// Copies between devices and layouts.
#include <sinter/access.h>
#include <sinter/create.h>

#include "base/error.h"
#include "engine/engine.h"
#include "library/matrices.h"
#include "tensor/geometry.h"
#include "tensor/storage.h"

static sn_status assign(const sn_tensor *dst, sn_expr value, const char *site) {
    sn_stmt statement = sn_stmt_(sn_expr_tensor(dst), value, SN_SET, site);
    return sn_run_array(&statement, 1);
}

sn_status sn_transfer(const sn_tensor *dst, const sn_tensor *src, const char *site) {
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
        return sn_transfer(dst, src, site);

    sn_tensor landed = sn_tensor_make(SN_MEMORY_UNWRITTEN, dst->device, src->dtype, src->rank, src->shape, site);
    sn_status status = sn_check(landed);
    if (status == SN_OK) status = sn_transfer(&landed, src, site);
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

static sn_status copy_dense(const sn_tensor *dst, const sn_tensor *src, const char *site) {
    if (dst->device == src->device) return assign(dst, sn_expr_tensor(src), site);
    if (sn_tensor_is_contiguous(src)) return send(dst, src, site);

    sn_tensor gathered = sn_tensor_eval(sn_expr_tensor(src), site);
    sn_status status = sn_check(gathered);
    if (status == SN_OK) status = send(dst, &gathered, site);
    sn_free(&gathered);
    return status;
}

// Between two matrices that store the same positions in the same order.
static sn_status copy_values(const sn_tensor *dst, const sn_tensor *src, const char *site) {
    sn_tensor to = sn_tensor_values(*dst, site);
    if (!src->data) return assign(&to, sn_lazy(1), site);
    sn_tensor from = sn_tensor_values(*src, site);
    return copy_dense(&to, &from, site);
}

static sn_status copy_sparse(const sn_tensor *dst, const sn_tensor *src, const char *site) {
    bool equal = false;
    sn_status status =
        dst->layout == src->layout ? sn_pattern_equal(dst->storage_->pattern, src->storage_->pattern, &equal) : SN_OK;
    if (status != SN_OK) return sn_fail_at(status, site);
    if (equal) return copy_values(dst, src, site);
    return sn_fail(SN_ERR_ARGUMENT, site,
                   "copy: the two sparse matrices have different patterns; sn_clone_to copies a pattern too");
}

// Takes over a new tensor that stands in for the source.
static sn_status copy_through(const sn_tensor *dst, sn_tensor source, const char *site) {
    sn_status status = sn_tensor_copy(*dst, source, site);
    sn_free(&source);
    return status;
}

static sn_status check_ends(const sn_tensor *dst, const sn_tensor *src, const char *site) {
    SN_TRY(sn_tensor_check_memory(dst, "copy", site));
    SN_TRY(sn_tensor_check_memory(src, "copy", site));
    return dst->read_only ? sn_fail(SN_ERR_ARGUMENT, site, "copy: the destination is read-only") : SN_OK;
}

sn_status sn_tensor_copy(sn_tensor dst, sn_tensor src, const char *site) {
    SN_TRY(check_ends(&dst, &src, site));
    if (!broadcasts_to(&dst, &src))
        return sn_fail(SN_ERR_SHAPE, site, "copy: the source is %s but the destination is %s",
                       sn_shape_phrase(src.rank, src.shape).text, sn_shape_phrase(dst.rank, dst.shape).text);

    if (dst.layout == SN_DENSE && src.layout == SN_DENSE) return copy_dense(&dst, &src, site);
    if (sn_is_sparse(src.layout))
        return sn_is_sparse(dst.layout) ? copy_sparse(&dst, &src, site)
                                        : copy_through(&dst, sn_tensor_to_dense(src, site), site);
    if (dst.layout == src.layout && sn_same_shape(dst, src)) return copy_values(&dst, &src, site);
    if (dst.device != src.device) return copy_through(&dst, sn_tensor_clone(src, dst.device, site), site);
    return assign(&dst, sn_lazy(src), site);
}

static bool is_one_block(const sn_tensor *x) {
    return x->layout == SN_DENSE && sn_tensor_is_contiguous(x);
}

sn_status sn_tensor_copy_async(sn_tensor dst, sn_tensor src, const char *site) {
    if ((dst.device == SN_CPU) == (src.device == SN_CPU)) return sn_tensor_copy(dst, src, site);
    SN_TRY(check_ends(&dst, &src, site));
    if (!is_one_block(&dst) || !is_one_block(&src) || dst.dtype != src.dtype || !sn_same_shape(dst, src))
        return sn_fail(SN_ERR_ARGUMENT, site,
                       "copy_async: both tensors must be dense and contiguous, with one shape and dtype; sn_copy takes "
                       "any");
    sn_device gpu = dst.device == SN_CPU ? src.device : dst.device;
    sn_status status = sn_cuda_engine.open(gpu);
    if (status == SN_OK) status = sn_cuda_engine.queue_copy(gpu, dst.data, src.data, sn_tensor_bytes(&src));
    return status == SN_OK ? SN_OK : sn_fail_at(status, site);
}

bool sn_is_block(const sn_tensor *x, sn_device device, sn_dtype dtype) {
    return x->layout == SN_DENSE && x->device == device && x->dtype == dtype && sn_tensor_is_contiguous(x);
}

sn_status sn_block_of(const sn_tensor *x, sn_device device, sn_dtype dtype, sn_tensor *readable, sn_tensor *copy,
                      const char *site) {
    if (sn_is_block(x, device, dtype)) {
        *readable = *x;
        return SN_OK;
    }
    *copy = sn_tensor_make(SN_MEMORY_UNWRITTEN, device, dtype, x->rank, x->shape, site);
    SN_TRY(sn_tensor_copy(*copy, *x, site));
    *readable = *copy;
    return SN_OK;
}
