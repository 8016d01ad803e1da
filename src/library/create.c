// New tensors with values in them: each is an allocation and one statement.
#include <sinter/access.h>
#include <sinter/create.h>
#include <sinter/index.h>

#include "base/error.h"
#include "tensor/storage.h"

// The fresh tensor if filling it succeeded. The status's message already has its call site.
static sn_tensor kept_if_filled(sn_tensor fresh, sn_status status) {
    if (status == SN_OK) return fresh;
    sn_tensor failed = sn_tensor_failed(status, NULL);
    sn_free(&fresh);
    return failed;
}

sn_tensor sn_tensor_filled_(sn_tensor fresh, sn_expr value, const char *site) {
    if (fresh.error_) return fresh;
    sn_stmt statement = sn_stmt_(sn_lazy(fresh), value, SN_SET, site);
    return kept_if_filled(fresh, sn_run_array(&statement, 1));
}

sn_tensor sn_tensor_eval(sn_expr e, const char *site) {
    sn_tensor like;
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
    return kept_if_filled(matrix, sn_run_array(&statement, 1));
}

sn_tensor sn_tensor_clone(sn_tensor x, sn_device device, const char *site) {
    sn_status status = sn_dense_check(&x, "clone", site);
    if (status != SN_OK) return sn_tensor_failed(status, NULL);
    sn_tensor clone = sn_tensor_make(SN_MEMORY_UNWRITTEN, device, x.dtype, x.rank, x.shape, site);
    return clone.error_ ? clone : kept_if_filled(clone, sn_tensor_copy(clone, x, site));
}
