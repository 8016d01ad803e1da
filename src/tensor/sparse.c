// Sparse matrices from the caller's arrays or an engine's, and views of their parts.
#include <inttypes.h>
#include <stdlib.h>

#include <sinter/sparse.h>
#include <sinter/view.h>

#include "base/error.h"
#include "tensor/entries.h"
#include "tensor/geometry.h"
#include "tensor/pattern_owner.h"
#include "tensor/storage.h"

static sn_status check_count(int64_t count, const char *what) {
    if (count < 0) return sn_fail(SN_ERR_ARGUMENT, NULL, "%s: the count %" PRId64 " is negative", what, count);
    if (count > SN_MAX_ELEMENTS)
        return sn_fail(SN_ERR_LIMIT, NULL, "%s: %" PRId64 " entries are past the limit of 2^56", what, count);
    return SN_OK;
}

static sn_status check_values(const void *values, int pointee, sn_dtype dtype, const char *what) {
    return sn_pointer_check(what, values, pointee, dtype, 0);
}

// A typed null pointer with no entries is an empty array of values, as cudaMalloc and std::vector give.
static bool is_empty_array(const void *values, int pointee, int64_t count) {
    return !values && count == 0 && (pointee & ~SN_TO_CONST_) != SN_TO_VOID_;
}

static sn_status wrap(sn_tensor *matrix, sn_memory values, sn_compressed *given, int offset_pointee) {
    SN_TRY(check_count(given->count, "wrap"));
    offset_pointee &= ~SN_TO_CONST_;
    if (offset_pointee != SN_I32 && offset_pointee != SN_I64)
        return sn_fail(SN_ERR_DTYPE, NULL, "wrap: the offsets must be int32_t or int64_t");
    SN_TRY(sn_pointer_check("wrap: the offsets", given->offsets, offset_pointee, (sn_dtype)offset_pointee, 1));
    SN_TRY(sn_pointer_check("wrap: the indices", given->indices, SN_I32, SN_I32, given->count));

    bool by_rows = matrix->layout == SN_CSR;
    given->wide = offset_pointee == SN_I64;
    given->lines = matrix->shape[!by_rows];
    given->width = matrix->shape[by_rows];
    sn_pattern *pattern;
    sn_status status = sn_pattern_borrow(given, matrix->device, by_rows ? "row" : "column", &pattern);
    if (status != SN_OK) return sn_fail(status, NULL, "wrap: %s", sn_error());
    return sn_tensor_own(matrix, values, pattern);
}

sn_tensor sn_wrap_sparse_(sn_layout layout, const void *values, int pointee, sn_device device, sn_dtype dtype,
                          int64_t rows, int64_t columns, int64_t count, const void *offsets, int offset_pointee,
                          const int32_t *indices, const char *site) {
    sn_tensor matrix;
    sn_compressed given = {.count = count, .offsets = offsets, .indices = indices};
    sn_status status = sn_matrix_describe(&matrix, "wrap", layout, device, dtype, rows, columns);
    if (status == SN_OK) status = check_values(values, pointee, dtype, "wrap");
    // Only an address says that a matrix has values, so an empty array gets one.
    sn_memory memory = is_empty_array(values, pointee, count) ? SN_MEMORY_UNWRITTEN : SN_MEMORY_NONE;
    if (status == SN_OK) status = wrap(&matrix, memory, &given, offset_pointee);
    if (status != SN_OK) return sn_tensor_failed(status, site);
    if (values) matrix.data = (void *)values;
    matrix.read_only = !matrix.data || pointee & SN_TO_CONST_;
    return matrix;
}

// Makes the arrays all that a pattern needs, on its device. They are also copied if they waste much of their room.
static sn_status complete(sn_sparse_arrays *arrays, sn_device device) {
    const sn_pattern_engine *engine = sn_pattern_engine_of(arrays->device);
    bool valid;
    if (arrays->repeats) SN_TRY(engine->check(arrays, &valid));
    SN_TRY(engine->survey(arrays));
    if (arrays->device == device && arrays->pattern.count >= arrays->room - arrays->room / 8) return SN_OK;
    sn_sparse_arrays original = *arrays;
    const sn_status status = sn_sparse_arrays_copy(&original, device, arrays);
    sn_sparse_arrays_free(&original);
    return status;
}

sn_status sn_sparse_adopt(sn_tensor *matrix, sn_sparse_arrays *arrays) {
    sn_pattern *pattern;
    SN_TRY(complete(arrays, matrix->device));
    SN_TRY(sn_pattern_adopt(arrays, &pattern));
    SN_TRY(sn_tensor_own(matrix, SN_MEMORY_NONE, pattern));
    matrix->data = matrix->storage_->memory = arrays->values;
    matrix->storage_->bytes = sn_sparse_value_bytes(arrays);
    matrix->read_only = !arrays->values;
    arrays->values = NULL;
    return SN_OK;
}

// Where `rows` is NULL, the entries are in the matrix's last row.
static sn_status check_positions(const sn_entries *matrix, int64_t count, const int32_t *rows, const int32_t *columns,
                                 const char *what) {
    SN_TRY(check_count(count, what));
    SN_TRY(sn_pointer_check(what, columns, SN_I32, SN_I32, count));
    for (int64_t i = 0; i < count; i++) {
        int64_t row = rows ? rows[i] : matrix->rows - 1, column = columns[i];
        if ((uint64_t)row >= (uint64_t)matrix->rows || (uint64_t)column >= (uint64_t)matrix->columns)
            return sn_fail(SN_ERR_INDEX, NULL,
                           "%s: entry %" PRId64 " is at (%" PRId64 ", %" PRId64 "), outside the %s matrix", what, i,
                           row, column, sn_shape_phrase(2, (int64_t[]){matrix->rows, matrix->columns}).text);
    }
    return SN_OK;
}

sn_tensor sn_from_triplets_(sn_layout layout, const void *values, int pointee, sn_device device, sn_dtype dtype,
                            int64_t rows, int64_t columns, int64_t count, const int32_t *row_indices,
                            const int32_t *column_indices, const char *site) {
    const char *what = "from_triplets";
    bool has_values = values || is_empty_array(values, pointee, count);
    sn_entries entries = {.dtype = dtype,
                          .has_values = has_values,
                          .rows = rows,
                          .columns = columns,
                          .row_indices = (int32_t *)row_indices,
                          .column_indices = (int32_t *)column_indices,
                          .values = (void *)values,
                          .count = count};
    sn_tensor matrix;
    sn_status status = sn_matrix_describe(&matrix, what, layout, device, dtype, rows, columns);
    if (status == SN_OK) status = check_values(values, pointee, dtype, what);
    if (status == SN_OK) status = sn_pointer_check(what, row_indices, SN_I32, SN_I32, count);
    if (status == SN_OK) status = check_positions(&entries, count, row_indices, column_indices, what);
    if (status == SN_OK) status = sn_entries_assemble(&entries, layout, device, &matrix);
    return status == SN_OK ? matrix : sn_tensor_failed(status, site);
}

struct sn_sparse_builder {
    sn_entries entries;
};

sn_sparse_builder *sn_sparse_begin(sn_dtype dtype, int64_t columns, bool has_values) {
    sn_sparse_builder *builder = malloc(sizeof *builder);
    if (builder) builder->entries = (sn_entries){.dtype = dtype, .has_values = has_values, .columns = columns};
    return builder;
}

static sn_status fill_last_row(sn_entries *entries, const void *values, int pointee, int64_t count,
                               const int32_t *columns) {
    const char *what = "append_row";
    sn_tensor so_far;
    SN_TRY(sn_matrix_describe(&so_far, what, SN_CSR, SN_CPU, entries->dtype, entries->rows, entries->columns));
    SN_TRY(check_values(values, pointee, entries->dtype, what));
    if (count > 0 && (values != NULL) != entries->has_values)
        return sn_fail(SN_ERR_ARGUMENT, NULL, "%s: the matrix was begun %s values, but this row has %s", what,
                       values ? "without" : "with", values ? "some" : "none");
    SN_TRY(check_positions(entries, count, NULL, columns, what));
    SN_TRY(sn_entries_reserve(entries, count));
    for (int64_t i = 0; i < count; i++)
        sn_entries_push(entries, entries->rows - 1, columns[i], sn_value_at(values, entries->dtype, i));
    return SN_OK;
}

sn_status sn_sparse_append_(sn_sparse_builder *builder, const void *values, int pointee, int64_t count,
                            const int32_t *columns, const char *site) {
    if (!builder) return sn_fail(SN_ERR_MEMORY, site, "append_row: there was no memory for the builder");
    builder->entries.rows++;
    sn_status status = fill_last_row(&builder->entries, values, pointee, count, columns);
    if (status == SN_OK) return SN_OK;
    builder->entries.rows--;
    return sn_fail_at(status, site);
}

sn_tensor sn_sparse_finish_(sn_sparse_builder *builder, sn_device device, const char *site) {
    if (!builder)
        return sn_tensor_failed(sn_fail(SN_ERR_MEMORY, NULL, "finish: there was no memory for the builder"), site);
    sn_tensor matrix;
    sn_status status = sn_entries_assemble(&builder->entries, SN_CSR, device, &matrix);
    sn_entries_free(&builder->entries);
    free(builder);
    return status == SN_OK ? matrix : sn_tensor_failed(status, site);
}

sn_status sn_sparse_check(const sn_tensor *s, const char *what, const char *site) {
    SN_TRY(sn_tensor_check_memory(s, what, site));
    if (sn_is_sparse(s->layout)) return SN_OK;
    return sn_fail(SN_ERR_ARGUMENT, site, "%s: the tensor is not sparse; sn_to_csr makes one that is", what);
}

sn_tensor sn_tensor_sparse_like(sn_tensor s, sn_dtype dtype, const char *site) {
    sn_status status = sn_sparse_check(&s, "sparse_like", site);
    if (status != SN_OK) return sn_tensor_failed(status, NULL);
    return sn_tensor_make_as(SN_MEMORY_ZEROED, &s, s.device, dtype, site);
}

sn_tensor sn_tensor_sparse_part(sn_tensor s, sn_sparse_part part, const char *site) {
    sn_compressed *arrays;
    sn_status status = sn_sparse_check(&s, part == SN_PART_PATTERN ? "sparse_pattern" : "sparse arrays", site);
    if (status == SN_OK) status = sn_pattern_compressed(s.storage_->pattern, false, &arrays);
    if (status != SN_OK) return sn_tensor_failed(status, NULL);
    s.read_only = true;
    s.owner_ = false;
    s.data = NULL;
    if (part == SN_PART_OFFSETS)
        return sn_tensor_array_in(&s, arrays->offsets, arrays->wide ? SN_I64 : SN_I32, arrays->lines + 1);
    return part == SN_PART_INDICES ? sn_tensor_array_in(&s, arrays->indices, SN_I32, arrays->count) : s;
}

static sn_status check_row(const sn_tensor *s, int64_t row, const char *site) {
    SN_TRY(sn_sparse_check(s, "sparse_row", site));
    if (s->layout != SN_CSR)
        return sn_fail(SN_ERR_ARGUMENT, site, "sparse_row: the matrix is stored by columns; sn_to_csr converts it");
    if (row >= -s->shape[0] && row < s->shape[0]) return SN_OK;
    return sn_fail(SN_ERR_INDEX, site, "sparse_row: row %" PRId64 " is out of range for the shape %s", row,
                   sn_shape_phrase(2, s->shape).text);
}

sn_tensor sn_tensor_sparse_row(sn_tensor s, int64_t row, bool values, const char *site) {
    sn_status status = check_row(&s, row, site);
    if (status != SN_OK) return sn_tensor_failed(status, NULL);
    if (row < 0) row += s.shape[0];
    const sn_compressed *host;
    status = sn_pattern_on_host(s.storage_->pattern, &host);
    if (status != SN_OK) return sn_tensor_failed(status, site);
    sn_tensor all = values ? sn_tensor_values(s, site) : sn_tensor_sparse_part(s, SN_PART_INDICES, site);
    return sn_slice(all, 0, sn_line_start(host, row), sn_line_start(host, row + 1), 1);
}
