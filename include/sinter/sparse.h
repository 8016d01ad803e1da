// Sparse matrices: f32 or f64, by rows (SN_CSR) or by columns (SN_CSC), with fewer than 2^31 rows and columns.
//
// A sparse matrix is a pattern, which never changes, and a value for each of its entries. One without values counts
// each entry as 1. Entries at the same position add up. Every function here that makes a matrix gives one for sn_free,
// or a tensor that carries its error. Making a pattern on a GPU waits for it.
#ifndef SINTER_SPARSE_H
#define SINTER_SPARSE_H

#include <sinter/storage.h>

// In place of a pointer to the values, for a matrix that has none.
#define SN_NO_VALUES ((const void *)0)

// sn_wrap_csr(values, device, dtype, rows, columns, count, offsets, indices) checks and borrows three arrays on the
// device. Row r has the entries from offsets[r] to before offsets[r + 1]; they may be in any order, and may repeat. The
// offsets are int32_t or int64_t, and the indices int32_t. Neither may change or go away until the matrix is
// freed. sn_free leaves all three alone.
#define sn_wrap_csr(...) SN_WRAP_SPARSE_(SN_CSR, __VA_ARGS__)
#define sn_wrap_csc(...) SN_WRAP_SPARSE_(SN_CSC, __VA_ARGS__)

// sn_csr_from_triplets(values, device, dtype, rows, columns, count, row_indices, column_indices) copies entries in any
// order from three arrays on the host. They are sorted, and repeats become one entry unless there are no values.
#define sn_csr_from_triplets(values, ...) sn_from_triplets_(SN_CSR, values, SN_POINTEE_(values), __VA_ARGS__, SN_HERE)
#define sn_csc_from_triplets(values, ...) sn_from_triplets_(SN_CSC, values, SN_POINTEE_(values), __VA_ARGS__, SN_HERE)

// The same, a row at a time. A row that is refused is left out. sn_sparse_finish makes a CSR matrix of the rows so far
// and frees the builder. A builder is NULL if there is no memory for it, which the other two report.
typedef struct sn_sparse_builder sn_sparse_builder;
SN_API sn_sparse_builder *sn_sparse_begin(sn_dtype dtype, int64_t columns, bool has_values);
#define sn_sparse_append_row(builder, values, count, columns) \
    sn_sparse_append_(builder, values, SN_POINTEE_(values), count, columns, SN_HERE)
#define sn_sparse_finish(builder, device) sn_sparse_finish_(builder, device, SN_HERE)

// A sorted copy of a sparse matrix, or the elements of any other that are not 0. The transpose of S, as a copy, is
// sn_to_csr(sn_transpose(S)).
#define sn_to_csr(x) sn_tensor_to_sparse(x, SN_CSR, SN_HERE)
#define sn_to_csc(x) sn_tensor_to_sparse(x, SN_CSC, SN_HERE)

// A sorted copy with one entry a position. It has values even if S has none: how often each position occurs.
#define sn_sparse_coalesce(S) sn_tensor_coalesce(S, SN_HERE)

// Zeros of a dtype in the very pattern of S, so that the two can meet in elementwise work.
#define sn_sparse_like(S, dtype) sn_tensor_sparse_like(S, dtype, SN_HERE)

// A sorted copy with another shape, of the entries that lie inside it; and one with only the first columns.
#define sn_sparse_resize(S, rows, columns) sn_tensor_sparse_resize(S, rows, columns, SN_HERE)
#define sn_sparse_trim(S, columns) sn_tensor_sparse_resize(S, SN_END, columns, SN_HERE)

// A sorted copy whose row i is row ids[i] of S. `ids` is a vector of integers on any device; negative ones wrap once.
#define sn_sparse_take_rows(S, ids) sn_tensor_sparse_take_rows(S, ids, SN_HERE)

// Views: S without its values; and its offsets and indices, as read-only vectors. sn_values gives the third array.
#define sn_sparse_pattern(S) sn_tensor_sparse_part(S, SN_PART_PATTERN, SN_HERE)
#define sn_sparse_offsets(S) sn_tensor_sparse_part(S, SN_PART_OFFSETS, SN_HERE)
#define sn_sparse_indices(S) sn_tensor_sparse_part(S, SN_PART_INDICES, SN_HERE)

// Views of one row of a CSR matrix: the columns of its entries, read-only, and their values.
#define sn_sparse_row_columns(S, row) sn_tensor_sparse_row(S, row, false, SN_HERE)
#define sn_sparse_row_values(S, row) sn_tensor_sparse_row(S, row, true, SN_HERE)

// The k largest stored values of each row, descending, and their columns, into two dense tensors of k columns. NaN
// counts as largest, and of equal values the lower column comes first. Past a row's entries come -inf and column -1.
#define sn_sparse_top_k(values, columns, S) sn_tensor_sparse_top_k(values, columns, S, SN_HERE)

// The plain functions behind the macros.
typedef enum sn_sparse_part { SN_PART_PATTERN, SN_PART_OFFSETS, SN_PART_INDICES } sn_sparse_part;
SN_API sn_tensor sn_tensor_to_sparse(sn_tensor x, sn_layout layout, const char *site);
SN_API sn_tensor sn_tensor_coalesce(sn_tensor s, const char *site);
SN_API sn_tensor sn_tensor_sparse_like(sn_tensor s, sn_dtype dtype, const char *site);
SN_API sn_tensor sn_tensor_sparse_resize(sn_tensor s, int64_t rows, int64_t columns, const char *site);
SN_API sn_tensor sn_tensor_sparse_take_rows(sn_tensor s, sn_tensor ids, const char *site);
SN_API sn_tensor sn_tensor_sparse_part(sn_tensor s, sn_sparse_part part, const char *site);
SN_API sn_tensor sn_tensor_sparse_row(sn_tensor s, int64_t row, bool values, const char *site);
SN_API SN_CHECKED sn_status sn_tensor_sparse_top_k(sn_tensor values, sn_tensor columns, sn_tensor s, const char *site);

#define SN_WRAP_SPARSE_(layout, values, device, dtype, rows, columns, count, offsets, indices) \
    sn_wrap_sparse_(layout, values, SN_POINTEE_(values), device, dtype, rows, columns, count, offsets, \
                    SN_POINTEE_(offsets), indices, SN_HERE)
SN_API sn_tensor sn_wrap_sparse_(sn_layout layout, const void *values, int pointee, sn_device device, sn_dtype dtype,
                                 int64_t rows, int64_t columns, int64_t count, const void *offsets, int offset_pointee,
                                 const int32_t *indices, const char *site);
SN_API sn_tensor sn_from_triplets_(sn_layout layout, const void *values, int pointee, sn_device device, sn_dtype dtype,
                                   int64_t rows, int64_t columns, int64_t count, const int32_t *row_indices,
                                   const int32_t *column_indices, const char *site);
SN_API SN_CHECKED sn_status sn_sparse_append_(sn_sparse_builder *builder, const void *values, int pointee,
                                              int64_t count, const int32_t *columns, const char *site);
SN_API sn_tensor sn_sparse_finish_(sn_sparse_builder *builder, sn_device device, const char *site);

#endif
