// The largest stored values of each row of a sparse matrix, found on the host.
#include <math.h>
#include <stdlib.h>

#include <sinter/access.h>
#include <sinter/sparse.h>

#include "library/compose.h"
#include "library/matrices.h"
#include "tensor/geometry.h"
#include "tensor/storage.h"

// Up to this k, entries are inserted in order, which is quicker than calling qsort.
enum { FEW = 8 };

static bool ranks_before(const sn_entry *a, const sn_entry *b) {
    if (isnan(a->value) != isnan(b->value)) return isnan(a->value);
    return a->value > b->value || (!(a->value < b->value) && a->column < b->column);
}

static int by_rank(const void *a, const void *b) {
    return ranks_before(b, a) - ranks_before(a, b);
}

// As rank_row.
static int64_t rank_few(const sn_host_sparse *host, int64_t row, int64_t k, sn_entry *best) {
    int64_t count = 0;
    for (int64_t place = sn_line_start(host->lines, row), end = sn_line_start(host->lines, row + 1); place < end;
         place++) {
        const sn_entry entry = sn_host_entry(host, row, place);
        int64_t at = count;
        for (; at > 0 && ranks_before(&entry, &best[at - 1]); at--) best[at] = best[at - 1];
        best[at] = entry;
        count += count < k;
    }
    return count;
}

// Leaves the row's best entries in order at the start of `best`, and returns how many those are. `best` has room for
// 2 * k: whenever it fills, the worse half goes, and what is left sets a bar for the rest.
static int64_t rank_row(const sn_host_sparse *host, int64_t row, int64_t k, sn_entry *best) {
    if (k <= FEW) return rank_few(host, row, k, best);
    int64_t count = 0;
    bool has_bar = false;
    for (int64_t place = sn_line_start(host->lines, row); place < sn_line_start(host->lines, row + 1); place++) {
        best[count] = sn_host_entry(host, row, place);
        if (has_bar && ranks_before(&best[k - 1], &best[count])) continue;
        if (++count < 2 * k) continue;
        qsort(best, (size_t)count, sizeof *best, by_rank);
        count = k;
        has_bar = true;
    }
    qsort(best, (size_t)count, sizeof *best, by_rank);
    return count < k ? count : k;
}

static sn_status rank_rows(const sn_host_sparse *host, int64_t k, double *values, int32_t *columns, const char *site) {
    sn_entry *best = malloc(2 * (size_t)k * sizeof *best);
    if (!best) return sn_fail_at(sn_fail_memory(), site);
    for (int64_t row = 0; row < host->lines->lines; row++)
        for (int64_t i = 0, count = rank_row(host, row, k, best); i < k; i++) {
            values[row * k + i] = i < count ? best[i].value : -INFINITY;
            columns[row * k + i] = i < count ? best[i].column : -1;
        }
    free(best);
    return SN_OK;
}

// s is stored by rows, and has no repeats.
static sn_status write_top(const sn_tensor *values, const sn_tensor *columns, const sn_tensor *s, const char *site) {
    SN_TRY(sn_check(*s));
    sn_tensor found = sn_empty_shaped(SN_CPU, SN_F64, 2, values->shape);
    sn_tensor found_at = sn_empty_shaped(SN_CPU, SN_I32, 2, values->shape);
    sn_host_sparse host;
    sn_status status = sn_host_sparse_of(s, &host, site);
    if (status == SN_OK) status = sn_check(found);
    if (status == SN_OK) status = sn_check(found_at);
    if (status == SN_OK) status = rank_rows(&host, values->shape[1], found.data, found_at.data, site);
    if (status == SN_OK) status = sn_copy(*values, found);
    if (status == SN_OK) status = sn_copy(*columns, found_at);
    sn_free(&host.fetched);
    sn_free(&found);
    sn_free(&found_at);
    return status;
}

sn_status sn_tensor_sparse_top_k(sn_tensor values, sn_tensor columns, sn_tensor s, const char *site) {
    const char *what = "sparse_top_k";
    SN_TRY(sn_dense_check(&values, what, site));
    SN_TRY(sn_dense_check(&columns, what, site));
    SN_TRY(sn_sparse_check(&s, what, site));
    if (values.rank != 2 || values.shape[0] != s.shape[0] || !sn_same_shape(values, columns))
        return sn_fail(SN_ERR_SHAPE, site, "%s: the values (%s) and columns (%s) must both have k for each row of %s",
                       what, sn_shape_phrase(values.rank, values.shape).text,
                       sn_shape_phrase(columns.rank, columns.shape).text, sn_shape_phrase(2, s.shape).text);
    if (columns.dtype != SN_I32 && columns.dtype != SN_I64)
        return sn_fail(SN_ERR_DTYPE, site, "%s: the columns are %s, not i32 or i64", what,
                       sn_dtype_name(columns.dtype));
    if (values.read_only || columns.read_only)
        return sn_fail(SN_ERR_ARGUMENT, site, "%s: a destination is read-only", what);
    if (sn_count(values) == 0) return SN_OK;
    if (s.layout == SN_CSR && !s.storage_->pattern->repeats) return write_top(&values, &columns, &s, site);

    sn_tensor merged = sn_sparse_coalesce(s), by_rows = sn_to_csr(merged);
    sn_status status = write_top(&values, &columns, &by_rows, site);
    sn_free(&merged);
    sn_free(&by_rows);
    return status;
}
