// The plain functions for bindings. Their pointers have no type to check.
#include <sinter/plain.h>

#include <sinter/packed.h>

#include "base/error.h"
#include "expr/build.h"
#include "tensor/pattern.h"
#include "tensor/storage.h"

static int untyped(bool read_only) {
    return SN_TO_VOID_ + (read_only ? SN_TO_CONST_ : 0);
}

static sn_tensor not_sparse(const char *site) {
    return sn_tensor_failed(sn_fail(SN_ERR_ARGUMENT, NULL, "a sparse matrix's layout is SN_CSR or SN_CSC"), site);
}

sn_stmt sn_statement(sn_expr destination, sn_expr value, sn_assignment assignment, const char *site) {
    if ((unsigned)assignment > SN_SET_DIV)
        return sn_stmt_(destination, sn_expr_failed(sn_fail(SN_ERR_ARGUMENT, site, "the assignment is not valid")),
                        SN_SET, site);
    return sn_stmt_(destination, value, assignment, site);
}

sn_tensor sn_tensor_wrap(const void *data, bool read_only, sn_device device, sn_dtype dtype, int rank,
                         const int64_t *shape, const int64_t *strides, const char *site) {
    return sn_wrap_strided_(data, untyped(read_only), device, dtype, rank, shape, strides, site);
}

sn_tensor sn_tensor_wrap_packed(const void *data, bool read_only, sn_device device, sn_dtype dtype, sn_layout layout,
                                int64_t n, const char *site) {
    return sn_wrap_packed_(data, untyped(read_only), device, dtype, layout, n, site);
}

sn_tensor sn_tensor_wrap_sparse(sn_layout layout, const void *values, bool read_only, sn_device device, sn_dtype dtype,
                                int64_t rows, int64_t columns, int64_t count, const void *offsets,
                                sn_dtype offset_dtype, const int32_t *indices, const char *site) {
    if (!sn_is_sparse(layout)) return not_sparse(site);
    return sn_wrap_sparse_(layout, values, untyped(read_only), device, dtype, rows, columns, count, offsets,
                           (int)offset_dtype, indices, site);
}

sn_tensor sn_tensor_from_triplets(sn_layout layout, const void *values, sn_device device, sn_dtype dtype, int64_t rows,
                                  int64_t columns, int64_t count, const int32_t *row_indices,
                                  const int32_t *column_indices, const char *site) {
    if (!sn_is_sparse(layout)) return not_sparse(site);
    return sn_from_triplets_(layout, values, untyped(true), device, dtype, rows, columns, count, row_indices,
                             column_indices, site);
}

sn_status sn_sparse_builder_append(sn_sparse_builder *builder, const void *values, int64_t count,
                                   const int32_t *columns, const char *site) {
    return sn_sparse_append_(builder, values, untyped(true), count, columns, site);
}

sn_tensor sn_sparse_builder_finish(sn_sparse_builder *builder, sn_device device, const char *site) {
    return sn_sparse_finish_(builder, device, site);
}
