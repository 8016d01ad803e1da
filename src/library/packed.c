// Operations on packed matrices, as statements over them or their values.
#include <string.h>

#include <sinter/access.h>
#include <sinter/create.h>
#include <sinter/index.h>
#include <sinter/packed.h>

#include "library/compose.h"
#include "library/matrices.h"
#include "tensor/geometry.h"
#include "tensor/storage.h"

// A statement would work out each value's row and column, which takes six times as long.
static bool copy_rows_on_host(const sn_tensor *packed, const sn_tensor *x) {
    const int along = packed->layout != SN_PACKED_UPPER;
    if (x->device != SN_CPU || x->layout != SN_DENSE || x->dtype != packed->dtype || x->strides[along] != 1)
        return false;
    const int64_t size = (int64_t)sn_dtype_size(x->dtype);
    for (int64_t row = 0; row < x->shape[0]; row++)
        memcpy((char *)packed->data + sn_packed_count(row) * size,
               (const char *)x->data + row * x->strides[!along] * size, (size_t)((row + 1) * size));
    return true;
}

sn_tensor sn_tensor_to_packed(sn_tensor x, sn_layout layout, const char *site) {
    sn_status status = sn_tensor_check_memory(&x, "to_packed", site);
    if (status == SN_OK && (x.rank != 2 || x.shape[0] != x.shape[1]))
        status = sn_fail(SN_ERR_SHAPE, site, "to_packed: the tensor is %s, not a square matrix",
                         sn_shape_phrase(x.rank, x.shape).text);
    if (status != SN_OK) return sn_tensor_failed(status, NULL);
    sn_tensor packed = sn_empty_packed(x.device, sn_real_dtype_for(x.dtype), layout, x.shape[0]);
    if (packed.data && copy_rows_on_host(&packed, &x)) return packed;
    return sn_kept_if_filled(packed, sn_copy(packed, x));
}

sn_expr sn_expr_packed_diagonal(sn_tensor p, const char *site) {
    sn_status status = sn_packed_check(&p, "packed_diagonal", site);
    if (status != SN_OK) return sn_expr_failed(status);
    sn_expr i = sn_arange(0, p.shape[0], 1);
    return sn_gather(sn_values(p), sn_floordiv(sn_mul(i, sn_add(i, 3)), 2));
}

sn_status sn_tensor_packed_set_unit(sn_tensor p, const char *site) {
    SN_TRY(sn_packed_check(&p, "packed_set_unit", site));
    return sn_run(sn_set(sn_values(p), 0), sn_set(sn_packed_diagonal(p), 1));
}

sn_status sn_tensor_packed_resize(sn_tensor *p, int64_t n, const char *site) {
    if (!p) return sn_fail(SN_ERR_ARGUMENT, site, "packed_resize: the pointer to the matrix is null");
    SN_TRY(sn_packed_check(p, "packed_resize", site));
    if (!p->owner_) return sn_fail(SN_ERR_ARGUMENT, site, "packed_resize: the matrix does not own its memory");
    sn_tensor resized = sn_new_packed(p->device, p->dtype, p->layout, n);
    SN_TRY(sn_check(resized));

    // A leading block's values come before all the others.
    int64_t kept = sn_packed_count(n < p->shape[0] ? n : p->shape[0]);
    sn_status status = sn_assign(sn_narrow(sn_values(resized), 0, 0, kept), sn_narrow(sn_values(*p), 0, 0, kept));
    if (status == SN_OK) sn_swap(p, &resized);
    sn_free(&resized);
    return status;
}
