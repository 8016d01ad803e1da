// Sparse matrices made from other tensors. The engine of the device that holds those makes the new arrays.
#include <sinter/create.h>
#include <sinter/index.h>
#include <sinter/sparse.h>

#include "base/dtype.h"
#include "library/compose.h"
#include "library/matrices.h"
#include "tensor/geometry.h"
#include "tensor/storage.h"

sn_status sn_host_sparse_of(const sn_tensor *s, sn_host_sparse *host, const char *site) {
    *host = (sn_host_sparse){.by_rows = s->layout == SN_CSR, .dtype = s->dtype};
    sn_status status = sn_pattern_on_host(s->storage_->pattern, &host->lines);
    if (status != SN_OK) return sn_fail_at(status, site);
    if (!s->data) return SN_OK;
    sn_tensor values = sn_values(*s);
    SN_TRY(sn_host_dense_of(&values, s->dtype, &values, &host->fetched, site));
    host->values = values.data;
    return SN_OK;
}

// The arrays of a sparse matrix, which stay its own.
static sn_sparse_arrays arrays_of(const sn_tensor *s) {
    sn_sparse_arrays arrays = sn_pattern_arrays(s->storage_->pattern);
    arrays.dtype = s->dtype;
    arrays.values = s->data;
    return arrays;
}

// On the host a loop over the lines is quicker than a scatter, and needs no list of them.
static inline __attribute__((always_inline)) void spread_as(const sn_tensor *by_lines, const sn_sparse_arrays *s,
                                                            sn_dtype dtype, bool repeats) {
    const int64_t step = by_lines->strides[1];
    const int32_t *indices = s->pattern.indices;
    const void *values = s->values;
    for (int64_t line = 0, place = 0; line < s->pattern.lines; line++) {
        void *row = (char *)by_lines->data + line * by_lines->strides[0] * (int64_t)sn_element_size(dtype);
        for (int64_t end = sn_line_start(&s->pattern, line + 1); place < end; place++) {
            const int64_t i = indices[place] * step;
            const double value = sn_value_at(values, dtype, place);
            sn_value_set(row, dtype, i, repeats ? sn_value_at(row, dtype, i) + value : value);
        }
    }
}

// The usual cases get loops of their own.
static void spread_on_host(const sn_tensor *by_lines, const sn_tensor *matrix) {
    const sn_sparse_arrays s = arrays_of(matrix);
    if (s.repeats || !s.values)
        spread_as(by_lines, &s, s.dtype, s.repeats);
    else if (s.dtype == SN_F32)
        spread_as(by_lines, &s, SN_F32, false);
    else
        spread_as(by_lines, &s, SN_F64, false);
}

sn_status sn_sparse_spread(const sn_tensor *zeros, const sn_tensor *s, const char *site) {
    sn_pattern *pattern = s->storage_->pattern;
    if (pattern->count == 0) return SN_OK;
    sn_tensor by_lines = s->layout == SN_CSR ? *zeros : sn_transpose(*zeros);
    if (s->device == SN_CPU) {
        spread_on_host(&by_lines, s);
        return SN_OK;
    }
    const int32_t *lines;
    sn_status status = sn_pattern_lines(pattern, &lines);
    if (status != SN_OK) return sn_fail_at(status, site);
    sn_expr places = sn_gather(by_lines, sn_tensor_array_in(s, lines, SN_I32, pattern->count), sn_sparse_indices(*s));
    sn_expr values = s->data ? sn_lazy(sn_values(*s)) : sn_lazy(1);
    return pattern->repeats ? sn_add_assign(places, values) : sn_assign(places, values);
}

// Describes a new matrix on the device of x.
static sn_status begin(sn_tensor *matrix, const char *what, sn_layout layout, const sn_tensor *x, int64_t rows,
                       int64_t columns) {
    SN_TRY(sn_matrix_describe(matrix, what, layout, x->device, sn_real_dtype_for(x->dtype), rows, columns));
    return sn_pattern_can_be_made(x->device);
}

// Gives it the arrays if `status` says that they have been made, and frees them if not.
static sn_tensor finish(sn_tensor *matrix, sn_sparse_arrays *made, sn_status status, const char *site) {
    if (status == SN_OK) status = sn_sparse_adopt(matrix, made);
    sn_sparse_arrays_free(made);
    return status == SN_OK ? *matrix : sn_tensor_failed(status, site);
}

// Replaces new arrays with their entries in order, along the same lines or across them.
static sn_status rearrange(sn_sparse_arrays *made, bool across) {
    sn_sparse_arrays old = *made;
    const int64_t sizes[] = {old.pattern.lines, old.pattern.width};
    const sn_arrangement how = {across, sizes[across], sizes[!across], sn_payload_of(&old)};
    *made = (sn_sparse_arrays){0};
    const sn_status status = sn_pattern_engine_of(old.device)->arrange(&old, &how, made);
    sn_sparse_arrays_free(&old);
    return status;
}

// The entries of s that lie inside a shape, in order. In the other layout, the shape is that of s.
static sn_tensor sorted_copy(const sn_tensor *s, sn_layout layout, int64_t rows, int64_t columns, bool has_values,
                             const char *what, const char *site) {
    sn_status status = sn_sparse_check(s, what, site);
    if (status != SN_OK) return sn_tensor_failed(status, NULL);
    const sn_sparse_arrays given = arrays_of(s);
    const sn_arrangement how = {.across = layout != s->layout,
                                .lines = layout == SN_CSR ? rows : columns,
                                .width = layout == SN_CSR ? columns : rows,
                                .payload = has_values ? SN_PAYLOAD_VALUES : SN_PAYLOAD_NONE};
    sn_tensor matrix;
    sn_sparse_arrays made = {0};
    status = begin(&matrix, "sparse", layout, s, rows, columns);
    if (status == SN_OK) status = sn_pattern_engine_of(s->device)->arrange(&given, &how, &made);
    return finish(&matrix, &made, status, site);
}

static sn_tensor from_dense(const sn_tensor *x, sn_layout layout, const char *what, const char *site) {
    sn_status status = sn_tensor_check_memory(x, what, site);
    if (status == SN_OK && x->rank != 2)
        status = sn_fail(SN_ERR_SHAPE, site, "%s: a matrix has 2 axes, but this tensor has %d", what, x->rank);
    if (status != SN_OK) return sn_tensor_failed(status, NULL);
    sn_tensor matrix, copy = {0};
    status = begin(&matrix, what, layout, x, x->shape[0], x->shape[1]);
    if (status != SN_OK) return sn_tensor_failed(status, site);

    // If the elements lie the other way round, it is cheaper to turn those that are found than all.
    sn_tensor by_lines = layout == SN_CSR ? *x : sn_transpose(*x), turned = sn_transpose(by_lines);
    const bool across =
        !sn_is_block(&by_lines, x->device, matrix.dtype) && sn_is_block(&turned, x->device, matrix.dtype);
    status = sn_block_of(across ? &turned : &by_lines, x->device, matrix.dtype, &by_lines, &copy, site);
    if (status != SN_OK) {
        sn_free(&copy);
        return sn_tensor_failed(status, NULL);
    }
    const sn_sparse_arrays dense = {.device = x->device,
                                    .pattern = {.lines = by_lines.shape[0], .width = by_lines.shape[1]},
                                    .dtype = matrix.dtype,
                                    .values = by_lines.data};
    sn_sparse_arrays made = {0};
    status = sn_pattern_engine_of(x->device)->find_nonzero(&dense, &made);
    sn_free(&copy);
    if (status == SN_OK && across) status = rearrange(&made, true);
    return finish(&matrix, &made, status, site);
}

sn_tensor sn_tensor_to_sparse(sn_tensor x, sn_layout layout, const char *site) {
    const char *what = layout == SN_CSR ? "to_csr" : "to_csc";
    if (!sn_is_sparse(layout))
        return sn_tensor_failed(sn_fail(SN_ERR_ARGUMENT, NULL, "the layout must be SN_CSR or SN_CSC"), site);
    if (!sn_is_sparse(x.layout)) return from_dense(&x, layout, what, site);
    return sorted_copy(&x, layout, x.shape[0], x.shape[1], x.data != NULL, what, site);
}

sn_tensor sn_tensor_coalesce(sn_tensor s, const char *site) {
    return sorted_copy(&s, s.layout, s.shape[0], s.shape[1], true, "sparse_coalesce", site);
}

sn_tensor sn_tensor_sparse_resize(sn_tensor s, int64_t rows, int64_t columns, const char *site) {
    if (rows == SN_END) rows = s.shape[0];
    if (columns == SN_END) columns = s.shape[1];
    return sorted_copy(&s, s.layout, rows, columns, s.data != NULL, "sparse_resize", site);
}

static sn_status take_rows(const sn_tensor *s, const sn_tensor *picks, sn_sparse_arrays *made) {
    const sn_pattern_engine *engine = sn_pattern_engine_of(s->device);
    const sn_sparse_arrays given = arrays_of(s);
    if (s->layout == SN_CSR) {
        SN_TRY(engine->take_lines(&given, picks->data, picks->shape[0], made));
        return made->sorted && !(made->repeats && made->values) ? SN_OK : rearrange(made, false);
    }
    const sn_arrangement by_rows = {true, s->shape[0], s->shape[1], sn_payload_of(&given)};
    sn_sparse_arrays rows = {0};
    sn_status status = engine->arrange(&given, &by_rows, &rows);
    if (status == SN_OK) status = engine->take_lines(&rows, picks->data, picks->shape[0], made);
    sn_sparse_arrays_free(&rows);
    return status == SN_OK ? rearrange(made, true) : status;
}

static sn_status check_rows(const sn_tensor *s, const sn_tensor *ids, const char *site) {
    SN_TRY(sn_sparse_check(s, "sparse_take_rows", site));
    SN_TRY(sn_dense_check(ids, "sparse_take_rows", site));
    if (sn_is_float(ids->dtype) || ids->dtype == SN_BOOL)
        return sn_fail(SN_ERR_DTYPE, site, "sparse_take_rows: the indices are %s, not integers",
                       sn_dtype_name(ids->dtype));
    if (ids->rank == 1) return SN_OK;
    return sn_fail(SN_ERR_SHAPE, site, "sparse_take_rows: the indices are %s, not a vector",
                   sn_shape_phrase(ids->rank, ids->shape).text);
}

sn_tensor sn_tensor_sparse_take_rows(sn_tensor s, sn_tensor ids, const char *site) {
    sn_status status = check_rows(&s, &ids, site);
    if (status != SN_OK) return sn_tensor_failed(status, NULL);
    sn_tensor matrix, copy = {0};
    status = begin(&matrix, "sparse", s.layout, &s, ids.shape[0], s.shape[1]);
    if (status != SN_OK) return sn_tensor_failed(status, site);

    sn_sparse_arrays made = {0};
    status = sn_block_of(&ids, s.device, SN_I64, &ids, &copy, site);
    if (status != SN_OK)
        matrix = sn_tensor_failed(status, NULL);
    else
        matrix = finish(&matrix, &made, take_rows(&s, &ids, &made), site);
    sn_free(&copy);
    return matrix;
}
