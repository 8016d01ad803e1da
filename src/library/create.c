// New tensors with values in them: each is an allocation and one statement.
#include <sinter/access.h>
#include <sinter/create.h>
#include <sinter/index.h>

#include "base/error.h"
#include "expr/build.h"
#include "library/matrices.h"
#include "tensor/storage.h"

sn_tensor sn_kept_if_filled(sn_tensor fresh, sn_status status) {
    if (status == SN_OK) return fresh;
    sn_tensor failed = sn_tensor_failed(status, NULL);
    sn_free(&fresh);
    return failed;
}

sn_tensor sn_tensor_filled_(sn_tensor fresh, sn_expr value, const char *site) {
    if (fresh.error_) return fresh;
    sn_stmt statement = sn_stmt_(sn_lazy(fresh), value, SN_SET, site);
    return sn_kept_if_filled(fresh, sn_run_array(&statement, 1));
}

sn_tensor sn_tensor_eval(sn_expr e, const char *site) {
    sn_tensor like;
    if (sn_expr_is_tensor(e, &like) && like.layout != SN_DENSE) return sn_tensor_clone(like, like.device, site);
    sn_status status = sn_infer(&like, e, NULL, 0);
    if (status != SN_OK) return sn_tensor_failed(status, NULL);
    return sn_tensor_filled_(sn_tensor_make_like(SN_MEMORY_UNWRITTEN, like, site), e, site);
}

sn_tensor sn_tensor_arange(sn_device device, sn_dtype dtype, int64_t start, int64_t stop, int64_t step,
                           const char *site) {
    sn_expr values = sn_expr_arange(start, stop, step, site);
    sn_tensor like;
    sn_status status = sn_infer(&like, values, NULL, 0);
    if (status != SN_OK) return sn_tensor_failed(status, NULL);
    return sn_tensor_filled_(sn_tensor_make(SN_MEMORY_UNWRITTEN, device, dtype, 1, like.shape, site), values, site);
}

sn_tensor sn_tensor_identity(sn_device device, sn_dtype dtype, int64_t n, const char *site) {
    sn_tensor matrix = sn_tensor_make(SN_MEMORY_ZEROED, device, dtype, 2, (int64_t[]){n, n}, site);
    if (matrix.error_) return matrix;
    sn_stmt statement = sn_stmt_(sn_lazy(sn_diagonal(matrix)), sn_lazy(1), SN_SET, site);
    return sn_kept_if_filled(matrix, sn_run_array(&statement, 1));
}

static sn_tensor clone_pattern(const sn_tensor *s, sn_device device, const char *site) {
    sn_tensor clone;
    sn_pattern *pattern;
    sn_status status = sn_matrix_describe(&clone, "clone", s->layout, device, s->dtype, s->shape[0], s->shape[1]);
    if (status == SN_OK) status = sn_pattern_share(s->storage_->pattern, device, &pattern);
    if (status == SN_OK) status = sn_tensor_own(&clone, SN_MEMORY_NONE, pattern);
    return status == SN_OK ? clone : sn_tensor_failed(status, site);
}

sn_tensor sn_tensor_clone(sn_tensor x, sn_device device, const char *site) {
    sn_status status = sn_tensor_check_memory(&x, "clone", site);
    if (status != SN_OK) return sn_tensor_failed(status, NULL);
    if (sn_is_sparse(x.layout) && !x.data) return clone_pattern(&x, device, site);
    sn_tensor clone = sn_tensor_make_as(SN_MEMORY_UNWRITTEN, &x, device, x.dtype, site);
    return clone.error_ ? clone : sn_kept_if_filled(clone, sn_tensor_copy(clone, x, site));
}

sn_tensor sn_tensor_to_dense(sn_tensor x, const char *site) {
    sn_status status = sn_tensor_check_memory(&x, "to_dense", site);
    if (status != SN_OK) return sn_tensor_failed(status, NULL);
    sn_memory memory = sn_is_sparse(x.layout) ? SN_MEMORY_ZEROED : SN_MEMORY_UNWRITTEN;
    sn_tensor dense = sn_tensor_make(memory, x.device, x.dtype, x.rank, x.shape, site);
    if (dense.error_ || !sn_is_sparse(x.layout)) return sn_tensor_filled_(dense, sn_lazy(x), site);
    return sn_kept_if_filled(dense, sn_sparse_spread(&dense, &x, site));
}
