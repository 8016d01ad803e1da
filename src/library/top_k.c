// The largest stored values of each row of a sparse matrix: by a loop on the host, or by a formula on a GPU.
#include <math.h>
#include <stdlib.h>

#include <sinter/access.h>
#include <sinter/formula.h>
#include <sinter/index.h>
#include <sinter/sparse.h>

#include "library/compose.h"
#include "library/matrices.h"
#include "tensor/geometry.h"
#include "tensor/storage.h"

enum {
    FEW = 8, // up to this k, entries are inserted in order, which is quicker than calling qsort
    // For each entry, on a GPU. The first bounds the memory, and the second the time: the host takes 10 ns an entry.
    MOST_PADDING = 8,
    MOST_COMPARISONS = 1024,
};

static bool ranks_before(const sn_triplet *a, const sn_triplet *b) {
    if (isnan(a->value) != isnan(b->value)) return isnan(a->value);
    return a->value > b->value || (!(a->value < b->value) && a->column < b->column);
}

static int by_rank(const void *a, const void *b) {
    return ranks_before(b, a) - ranks_before(a, b);
}

// As rank_row.
static int64_t rank_few(const sn_host_sparse *host, int64_t row, int64_t k, sn_triplet *best) {
    int64_t count = 0;
    for (int64_t place = sn_line_start(host->lines, row), end = sn_line_start(host->lines, row + 1); place < end;
         place++) {
        const sn_triplet entry = sn_host_entry(host, row, place);
        int64_t at = count;
        for (; at > 0 && ranks_before(&entry, &best[at - 1]); at--) best[at] = best[at - 1];
        best[at] = entry;
        count += count < k;
    }
    return count;
}

// Leaves the row's best entries in order at the start of `best`, and returns how many those are. `best` has room for
// 2 * k: whenever it fills, the worse half goes, and what is left sets a bar for the rest.
static int64_t rank_row(const sn_host_sparse *host, int64_t row, int64_t k, sn_triplet *best) {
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

static sn_status rank_on_host(const sn_tensor *values, const sn_tensor *columns, const sn_tensor *s, const char *site) {
    const int64_t k = values->shape[1];
    sn_triplet *best = malloc(2 * (size_t)k * sizeof *best);
    if (!best) return sn_fail_at(sn_fail_memory(), site);
    sn_host_sparse host;
    sn_status status = sn_host_sparse_of(s, &host, site);
    for (int64_t row = 0; status == SN_OK && row < host.lines->lines; row++)
        for (int64_t i = 0, count = rank_row(&host, row, k, best); i < k; i++) {
            sn_value_set(values->data, values->dtype, row * k + i, i < count ? best[i].value : -INFINITY);
            ((int32_t *)columns->data)[row * k + i] = i < count ? best[i].column : -1;
        }
    sn_free(&host.fetched);
    free(best);
    return status;
}

// With the rows padded to one width, an entry's rank is the number of entries that come before it.
static const char ranking[] =
    "start = offsets[:-1, None]; length = offsets[1:, None] - start; j = astype(arange(width), int32)\n"
    "place = where(j < length, start + j, 0); v = stored[place]; c = indices[place]\n"
    "a = v[:, :, None]; b = v[:, None, :]; is_left = c[:, None, :] < c[:, :, None]\n"
    "is_before = where(isnan(a), isnan(b) & is_left, isnan(b) | (b > a) | ((b == a) & is_left))\n"
    "rank = where(j < length, astype(sum(is_before & (j < length[:, None]), axis=2), int32), j)\n"
    "chosen = sum(where(rank[:, None, :] == j[:values.shape[1], None], j, 0), axis=2)\n"
    "place = where(chosen < length, start + chosen, 0)\n"
    "values = where(chosen < length, stored[place], -inf); columns = where(chosen < length, indices[place], -1)";

static sn_status rank_on_gpu(const sn_tensor *values, const sn_tensor *columns, const sn_tensor *s, int64_t width,
                             const char *site) {
    const sn_argument arguments[] = {
        sn_bind("values", *values),
        sn_bind("columns", *columns),
        sn_bind("offsets", sn_sparse_offsets(*s)),
        sn_bind("indices", sn_sparse_indices(*s)),
        sn_bind("stored", s->data ? sn_lazy(sn_values(*s)) : sn_broadcast(1.0, sn_stored_count(*s))),
        sn_bind("width", width),
    };
    return sn_formula_array(ranking, arguments, sizeof arguments / sizeof *arguments, site);
}

// The width to which a GPU would pad the rows, or 0 if the host is quicker because that means too many comparisons.
static int64_t padded_width(const sn_tensor *s, int64_t k) {
    sn_compressed *lines;
    if (s->device == SN_CPU || sn_pattern_compressed(s->storage_->pattern, false, &lines) != SN_OK) return 0;
    const int64_t width = lines->longest > k ? lines->longest : k;
    const double padded = (double)lines->lines * (double)width, count = (double)lines->count;
    return padded <= MOST_PADDING * count && padded * (double)width <= MOST_COMPARISONS * count ? width : 0;
}

// s is stored by rows, and has no repeats.
static sn_status write_top(const sn_tensor *values, const sn_tensor *columns, const sn_tensor *s, const char *site) {
    SN_TRY(sn_check(*s));
    const int64_t width = padded_width(s, values->shape[1]);
    const sn_device device = width ? s->device : SN_CPU;
    sn_tensor found = sn_empty_shaped(device, s->dtype, 2, values->shape);
    sn_tensor found_at = sn_empty_shaped(device, SN_I32, 2, values->shape);
    sn_status status = sn_check(found);
    if (status == SN_OK) status = sn_check(found_at);
    if (status == SN_OK)
        status = width ? rank_on_gpu(&found, &found_at, s, width, site) : rank_on_host(&found, &found_at, s, site);
    if (status == SN_OK) status = sn_copy(*values, found);
    if (status == SN_OK) status = sn_copy(*columns, found_at);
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
