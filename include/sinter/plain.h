// For bindings: plain functions in place of the macros that look at C types. Every other macro is a direct call of a
// function in its own header. docs/embedding.md has the whole correspondence.
#ifndef SINTER_PLAIN_H
#define SINTER_PLAIN_H

#include <sinter/run.h>
#include <sinter/sparse.h>

// sn_set, sn_set_add and the rest, for sn_run_array and sn_prepare_array.
SN_API sn_stmt sn_statement(sn_expr destination, sn_expr value, sn_assignment assignment, const char *site);

// sn_wrap and sn_wrap_strided. NULL strides mean row-major.
SN_API sn_tensor sn_tensor_wrap(const void *data, bool read_only, sn_device device, sn_dtype dtype, int rank,
                                const int64_t *shape, const int64_t *strides, const char *site);

// sn_wrap_packed.
SN_API sn_tensor sn_tensor_wrap_packed(const void *data, bool read_only, sn_device device, sn_dtype dtype,
                                       sn_layout layout, int64_t n, const char *site);

// sn_wrap_csr and sn_wrap_csc. The offsets are SN_I32 or SN_I64.
SN_API sn_tensor sn_tensor_wrap_sparse(sn_layout layout, const void *values, bool read_only, sn_device device,
                                       sn_dtype dtype, int64_t rows, int64_t columns, int64_t count,
                                       const void *offsets, sn_dtype offset_dtype, const int32_t *indices,
                                       const char *site);

// sn_csr_from_triplets and sn_csc_from_triplets.
SN_API sn_tensor sn_tensor_from_triplets(sn_layout layout, const void *values, sn_device device, sn_dtype dtype,
                                         int64_t rows, int64_t columns, int64_t count, const int32_t *row_indices,
                                         const int32_t *column_indices, const char *site);

// sn_sparse_append_row and sn_sparse_finish.
SN_API SN_CHECKED sn_status sn_sparse_builder_append(sn_sparse_builder *builder, const void *values, int64_t count,
                                                     const int32_t *columns, const char *site);
SN_API sn_tensor sn_sparse_builder_finish(sn_sparse_builder *builder, sn_device device, const char *site);

#endif
