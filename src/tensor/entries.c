// Sorting a list of entries into a sparse matrix.
#include "tensor/entries.h"

#include <stdlib.h>

#include <sinter/storage.h>

#include "base/error.h"
#include "engine/engine.h"
#include "tensor/geometry.h"
#include "tensor/pattern_owner.h"
#include "tensor/storage.h"

sn_status sn_entries_reserve(sn_entries *entries, int64_t more) {
    if (more <= entries->capacity - entries->count) return SN_OK;
    if (more > SN_MAX_ELEMENTS - entries->count) return sn_fail_memory();
    int64_t needed = entries->count + more, capacity = needed > 2 * entries->capacity ? needed : 2 * entries->capacity;
    sn_entry *grown = realloc(entries->at, (size_t)capacity * sizeof *grown);
    if (!grown) return sn_fail_memory();
    entries->at = grown;
    entries->capacity = capacity;
    return SN_OK;
}

static void transpose(sn_entries *entries) {
    for (sn_entry *e = entries->at; entries->count && e < entries->at + entries->count; e++)
        *e = (sn_entry){e->column, e->row, e->value};
    int64_t rows = entries->rows;
    entries->rows = entries->columns;
    entries->columns = rows;
}

static bool rows_ascend(const sn_entries *entries) {
    for (int64_t i = 1; i < entries->count; i++)
        if (entries->at[i].row < entries->at[i - 1].row) return false;
    return true;
}

// A counting sort, which keeps the order within each row.
static sn_status sort_by_row(sn_entries *entries) {
    if (rows_ascend(entries)) return SN_OK;
    int64_t *next = calloc((size_t)entries->rows + 1, sizeof *next);
    sn_entry *sorted = next ? calloc((size_t)entries->count, sizeof *sorted) : NULL;
    if (sorted) {
        for (int64_t i = 0; i < entries->count; i++) next[entries->at[i].row + 1]++;
        for (int64_t row = 1; row < entries->rows; row++) next[row] += next[row - 1];
        for (int64_t i = 0; i < entries->count; i++) sorted[next[entries->at[i].row]++] = entries->at[i];
        free(entries->at);
        entries->at = sorted;
    }
    free(next);
    return sorted ? SN_OK : sn_fail_memory();
}

static int by_column(const void *a, const void *b) {
    return ((const sn_entry *)a)->column - ((const sn_entry *)b)->column;
}

static void sort_each_row(sn_entries *entries) {
    sn_entry *at = entries->at;
    for (int64_t start = 0, end; start < entries->count; start = end) {
        bool sorted = true;
        for (end = start + 1; end < entries->count && at[end].row == at[start].row; end++)
            sorted &= at[end - 1].column <= at[end].column;
        if (!sorted) qsort(at + start, (size_t)(end - start), sizeof *at, by_column);
    }
}

static void add_up_repeats(sn_entries *entries) {
    sn_entry *at = entries->at;
    int64_t kept = 0;
    for (int64_t i = 0; i < entries->count; i++) {
        if (kept > 0 && at[kept - 1].row == at[i].row && at[kept - 1].column == at[i].column)
            at[kept - 1].value += at[i].value;
        else
            at[kept++] = at[i];
    }
    entries->count = kept;
}

static sn_status make_pattern(const sn_entries *sorted, sn_device device, sn_pattern **pattern) {
    bool wide = sorted->count > INT32_MAX;
    void *offsets = malloc((size_t)(sorted->rows + 1) * sn_offset_size(wide));
    int32_t *indices = malloc((size_t)(sorted->count + 1) * sizeof *indices);
    for (int64_t row = 0, i = 0; offsets && indices && row <= sorted->rows; row++) {
        sn_offset_set(offsets, wide, row, i);
        for (; i < sorted->count && sorted->at[i].row == row; i++) indices[i] = sorted->at[i].column;
    }
    sn_compressed arrays = {.lines = sorted->rows,
                            .width = sorted->columns,
                            .count = sorted->count,
                            .wide = wide,
                            .offsets = offsets,
                            .indices = indices};
    return sn_pattern_adopt(&arrays, device, pattern);
}

static sn_status write_values(const sn_entries *sorted, const sn_tensor *matrix) {
    size_t bytes = sn_tensor_bytes(matrix);
    if (bytes == 0) return SN_OK;
    void *values = matrix->device == SN_CPU ? matrix->data : malloc(bytes);
    if (!values) return sn_fail_memory();
    for (int64_t i = 0; i < sorted->count; i++) sn_value_set(values, matrix->dtype, i, sorted->at[i].value);
    if (matrix->device == SN_CPU) return SN_OK;
    sn_status status = sn_engine_of(matrix->device)->copy(matrix->device, matrix->data, SN_CPU, values, bytes);
    free(values);
    return status;
}

static sn_status assemble(sn_entries *entries, sn_layout layout, sn_device device, sn_tensor *matrix) {
    SN_TRY(sn_matrix_describe(matrix, "sparse", layout, device, entries->dtype, entries->rows, entries->columns));
    if (layout == SN_CSC) transpose(entries);
    SN_TRY(sort_by_row(entries));
    sort_each_row(entries);
    if (entries->has_values) add_up_repeats(entries);

    sn_pattern *pattern;
    SN_TRY(make_pattern(entries, device, &pattern));
    SN_TRY(sn_tensor_own(matrix, entries->has_values ? SN_MEMORY_UNWRITTEN : SN_MEMORY_NONE, pattern));
    sn_status status = entries->has_values ? write_values(entries, matrix) : SN_OK;
    if (status != SN_OK) sn_free(matrix);
    return status;
}

sn_status sn_entries_assemble(sn_entries *entries, sn_layout layout, sn_device device, sn_tensor *matrix) {
    sn_status status = assemble(entries, layout, device, matrix);
    free(entries->at);
    entries->at = NULL;
    return status;
}
