// Sparse matrices made from other tensors. Each lists the entries that it wants on the host, and assembles those.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <sinter/create.h>
#include <sinter/index.h>
#include <sinter/sparse.h>

#include "base/dtype.h"
#include "library/compose.h"
#include "library/matrices.h"
#include "tensor/geometry.h"
#include "tensor/storage.h"

sn_status sn_host_sparse_of(const sn_tensor *s, sn_host_sparse *host, const char *site) {
    *host = (sn_host_sparse){
        .lines = sn_pattern_on_host(s->storage_->pattern), .by_rows = s->layout == SN_CSR, .dtype = s->dtype};
    if (!s->data) return SN_OK;
    sn_tensor values = sn_values(*s);
    SN_TRY(sn_host_dense_of(&values, s->dtype, &values, &host->fetched, site));
    host->values = values.data;
    return SN_OK;
}

// On the host a loop over the lines is quicker than a scatter, and needs no list of them.
static void spread_on_host(const sn_tensor *by_lines, const sn_compressed *lines, const void *values, bool repeats) {
    const sn_dtype dtype = by_lines->dtype;
    for (int64_t line = 0, place = 0; line < lines->lines; line++)
        for (int64_t end = sn_line_start(lines, line + 1); place < end; place++) {
            int64_t i = line * by_lines->strides[0] + lines->indices[place] * by_lines->strides[1];
            double value = sn_value_at(values, dtype, place);
            sn_value_set(by_lines->data, dtype, i, repeats ? sn_value_at(by_lines->data, dtype, i) + value : value);
        }
}

sn_status sn_sparse_spread(const sn_tensor *zeros, const sn_tensor *s, const char *site) {
    sn_pattern *pattern = s->storage_->pattern;
    if (pattern->count == 0) return SN_OK;
    sn_tensor by_lines = s->layout == SN_CSR ? *zeros : sn_transpose(*zeros);
    if (s->device == SN_CPU) {
        spread_on_host(&by_lines, sn_pattern_on_host(pattern), s->data, pattern->repeats);
        return SN_OK;
    }
    const int32_t *lines;
    sn_status status = sn_pattern_lines(pattern, &lines);
    if (status != SN_OK) return sn_fail_at(status, site);
    sn_expr places = sn_gather(by_lines, sn_tensor_array_in(s, lines, SN_I32, pattern->count), sn_sparse_indices(*s));
    sn_expr values = s->data ? sn_lazy(sn_values(*s)) : sn_lazy(1);
    return pattern->repeats ? sn_add_assign(places, values) : sn_assign(places, values);
}

// Frees the list. `status` is that of listing the entries, and its message has the call site.
static sn_tensor assembled(sn_entries *entries, sn_status status, sn_layout layout, sn_device device,
                           const char *site) {
    sn_tensor matrix;
    if (status != SN_OK)
        matrix = sn_tensor_failed(status, NULL);
    else if ((status = sn_entries_assemble(entries, layout, device, &matrix)) != SN_OK)
        matrix = sn_tensor_failed(status, site);
    sn_entries_free(entries);
    return matrix;
}

static sn_status reserve(sn_entries *entries, int64_t more, const char *site) {
    sn_status status = sn_entries_reserve(entries, more);
    return status == SN_OK ? SN_OK : sn_fail_at(status, site);
}

// An empty list for a matrix like s.
static sn_entries entries_like(const sn_tensor *s) {
    return (sn_entries){.dtype = s->dtype, .has_values = s->data != NULL, .rows = s->shape[0], .columns = s->shape[1]};
}

// Assembles all the entries of a matrix from where they lie. Only their lines have to be listed.
static sn_status assemble_stored(const sn_host_sparse *host, sn_entries entries, sn_layout layout, sn_device device,
                                 sn_tensor *matrix) {
    // A tensor's memory comes in huge pages, or from one that has been freed.
    sn_tensor room = sn_tensor_make(SN_MEMORY_UNWRITTEN, SN_CPU, SN_I32, 1, &host->lines->count, NULL);
    SN_TRY(sn_check(room));
    int32_t *lines = room.data, *indices = (int32_t *)host->lines->indices;
    sn_list_lines(host->lines, lines);
    entries.row_indices = host->by_rows ? lines : indices;
    entries.column_indices = host->by_rows ? indices : lines;
    entries.values = (void *)host->values;
    entries.count = host->lines->count;
    sn_status status = sn_entries_assemble(&entries, layout, device, matrix);
    sn_free(&room);
    return status;
}

static sn_tensor sorted_copy(const sn_tensor *s, sn_layout layout, bool has_values, const char *what,
                             const char *site) {
    sn_entries entries = entries_like(s);
    entries.has_values = has_values;
    sn_host_sparse host = {0};
    sn_tensor matrix;
    sn_status status = sn_sparse_check(s, what, site);
    if (status == SN_OK) status = sn_host_sparse_of(s, &host, site);
    if (status != SN_OK)
        matrix = sn_tensor_failed(status, NULL);
    else if ((status = assemble_stored(&host, entries, layout, s->device, &matrix)) != SN_OK)
        matrix = sn_tensor_failed(status, site);
    sn_free(&host.fetched);
    return matrix;
}

// Lists the entries of s that lie inside the list's shape.
static sn_status list_inside(const sn_tensor *s, sn_entries *entries, const char *site) {
    SN_TRY(sn_sparse_check(s, "sparse_resize", site));
    sn_host_sparse host;
    sn_status status = sn_host_sparse_of(s, &host, site);
    if (status == SN_OK) status = reserve(entries, host.lines->count, site);
    for (int64_t line = 0, place = 0; status == SN_OK && place < host.lines->count; line++)
        for (int64_t end = sn_line_start(host.lines, line + 1); place < end; place++) {
            sn_entry e = sn_host_entry(&host, line, place);
            if (e.row < entries->rows && e.column < entries->columns)
                sn_entries_push(entries, e.row, e.column, e.value);
        }
    sn_free(&host.fetched);
    return status;
}

// Each column is written, and kept if its element is not 0: a branch on that would often be mispredicted.
static void list_row(sn_entries *entries, int64_t row, const void *elements) {
    int32_t *columns = entries->column_indices + entries->count;
    int64_t found = 0;
    for (int32_t column = 0, width = (int32_t)entries->columns; column < width; column++) {
        columns[found] = column;
        found += sn_value_at(elements, entries->dtype, column) != 0;
    }
    for (int64_t i = 0; i < found; i++)
        sn_entries_push(entries, row, columns[i], sn_value_at(elements, entries->dtype, columns[i]));
}

static sn_status list_nonzero(const sn_tensor *x, sn_entries *entries, const char *what, const char *site) {
    SN_TRY(sn_tensor_check_memory(x, what, site));
    if (x->rank != 2)
        return sn_fail(SN_ERR_SHAPE, site, "%s: a matrix has 2 axes, but this tensor has %d", what, x->rank);
    entries->dtype = sn_real_dtype_for(x->dtype);
    entries->has_values = true;
    sn_tensor dense, copy = {0};
    sn_status status = sn_matrix_describe(&dense, what, SN_CSR, SN_CPU, entries->dtype, x->shape[0], x->shape[1]);
    if (status != SN_OK) return sn_fail_at(status, site);

    status = sn_host_dense_of(x, entries->dtype, &dense, &copy, site);
    for (int64_t row = 0; status == SN_OK && entries->columns > 0 && row < entries->rows; row++) {
        status = reserve(entries, entries->columns, site);
        if (status == SN_OK)
            list_row(entries, row,
                     (const char *)dense.data + (size_t)(row * entries->columns) * sn_element_size(dense.dtype));
    }
    sn_free(&copy);
    return status;
}

sn_tensor sn_tensor_to_sparse(sn_tensor x, sn_layout layout, const char *site) {
    const char *what = layout == SN_CSR ? "to_csr" : "to_csc";
    if (!sn_is_sparse(layout))
        return sn_tensor_failed(sn_fail(SN_ERR_ARGUMENT, NULL, "the layout must be SN_CSR or SN_CSC"), site);
    if (sn_is_sparse(x.layout)) return sorted_copy(&x, layout, x.data != NULL, what, site);
    sn_entries entries = entries_like(&x);
    return assembled(&entries, list_nonzero(&x, &entries, what, site), layout, x.device, site);
}

sn_tensor sn_tensor_coalesce(sn_tensor s, const char *site) {
    return sorted_copy(&s, s.layout, true, "sparse_coalesce", site);
}

sn_tensor sn_tensor_sparse_resize(sn_tensor s, int64_t rows, int64_t columns, const char *site) {
    sn_entries entries = entries_like(&s);
    if (rows != SN_END) entries.rows = rows;
    if (columns != SN_END) entries.columns = columns;
    return assembled(&entries, list_inside(&s, &entries, site), s.layout, s.device, site);
}

// Finds where each row lies, and counts the entries.
static sn_status find_rows(const sn_compressed *lines, const int64_t *ids, sn_run_of_entries *runs,
                           sn_entries *entries) {
    const int64_t rows = lines->lines;
    for (int64_t i = 0; i < entries->rows; i++) {
        if (ids[i] < -rows || ids[i] >= rows)
            return sn_fail(SN_ERR_INDEX, NULL,
                           "sparse_take_rows: index %" PRId64 " is out of range for %" PRId64 " rows", ids[i], rows);
        const int64_t row = ids[i] < 0 ? ids[i] + rows : ids[i], start = sn_line_start(lines, row);
        runs[i] = (sn_run_of_entries){start, sn_line_start(lines, row + 1) - start};
        entries->count += runs[i].length;
        if (entries->count > SN_MAX_ELEMENTS) return sn_fail_memory();
    }
    return SN_OK;
}

// Assembles a CSR matrix from where the rows lie in another.
static sn_status assemble_rows(const sn_host_sparse *host, const int64_t *ids, sn_entries entries, sn_device device,
                               sn_tensor *matrix) {
    sn_run_of_entries *runs = calloc((size_t)entries.rows + 1, sizeof *runs);
    if (!runs) return sn_fail_memory();
    entries.row_runs = runs;
    entries.column_indices = (int32_t *)host->lines->indices;
    entries.values = (void *)host->values;
    sn_status status = find_rows(host->lines, ids, runs, &entries);
    if (status == SN_OK) status = sn_entries_assemble(&entries, SN_CSR, device, matrix);
    free(runs);
    return status;
}

static sn_status take_as_csr(const sn_tensor *s, sn_tensor ids, sn_tensor *taken, const char *site) {
    SN_TRY(sn_sparse_check(s, "sparse_take_rows", site));
    SN_TRY(sn_dense_check(&ids, "sparse_take_rows", site));
    if (sn_is_float(ids.dtype) || ids.dtype == SN_BOOL)
        return sn_fail(SN_ERR_DTYPE, site, "sparse_take_rows: the indices are %s, not integers",
                       sn_dtype_name(ids.dtype));
    if (ids.rank != 1)
        return sn_fail(SN_ERR_SHAPE, site, "sparse_take_rows: the indices are %s, not a vector",
                       sn_shape_phrase(ids.rank, ids.shape).text);
    sn_entries entries = entries_like(s);
    entries.rows = ids.shape[0];

    sn_tensor converted = s->layout == SN_CSR ? (sn_tensor){0} : sn_to_csr(*s), copy = {0};
    const sn_tensor *by_rows = s->layout == SN_CSR ? s : &converted;
    sn_host_sparse host = {0};
    sn_status status = sn_check(*by_rows);
    if (status == SN_OK) status = sn_host_sparse_of(by_rows, &host, site);
    if (status == SN_OK) status = sn_host_dense_of(&ids, SN_I64, &ids, &copy, site);
    if (status == SN_OK && (status = assemble_rows(&host, ids.data, entries, s->device, taken)) != SN_OK)
        status = sn_fail_at(status, site);
    sn_free(&copy);
    sn_free(&host.fetched);
    sn_free(&converted);
    return status;
}

sn_tensor sn_tensor_sparse_take_rows(sn_tensor s, sn_tensor ids, const char *site) {
    sn_tensor by_rows;
    sn_status status = take_as_csr(&s, ids, &by_rows, site);
    if (status != SN_OK) return sn_tensor_failed(status, NULL);
    if (s.layout == SN_CSR) return by_rows;
    sn_tensor taken = sorted_copy(&by_rows, SN_CSC, s.data != NULL, "sparse_take_rows", site);
    sn_free(&by_rows);
    return taken;
}
