#include "tensor/entries.h"

#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "base/resize.h"
#include "cpu/sparse/assemble.h"
#include "tensor/geometry.h"
#include "tensor/pattern_owner.h"
#include "tensor/storage.h"

sn_status sn_entries_grow(sn_entries *entries, int64_t more) {
    if (more > SN_MAX_ELEMENTS - entries->count) return sn_fail_memory();
    size_t capacity = (size_t)(2 * entries->capacity + more + 64);
    if (!sn_resize(&entries->row_indices, capacity, sizeof(int32_t)) ||
        !sn_resize(&entries->column_indices, capacity, sizeof(int32_t)) ||
        (entries->has_values && !sn_resize(&entries->values, capacity, sn_element_size(entries->dtype))))
        return sn_fail_memory();
    entries->capacity = (int64_t)capacity;
    return SN_OK;
}

void sn_entries_free(sn_entries *entries) {
    free(entries->row_indices);
    free(entries->column_indices);
    free(entries->values);
}

sn_status sn_entries_append(sn_entries *entries, const sn_entries *more) {
    if (more->count == 0) return SN_OK;
    SN_TRY(sn_entries_reserve(entries, more->count));
    size_t start = (size_t)entries->count, count = (size_t)more->count, size = sn_element_size(entries->dtype);
    memcpy(entries->row_indices + start, more->row_indices, count * sizeof(int32_t));
    memcpy(entries->column_indices + start, more->column_indices, count * sizeof(int32_t));
    if (entries->has_values) memcpy((char *)entries->values + start * size, more->values, count * size);
    entries->count += more->count;
    return SN_OK;
}

static sn_status sort_into(const sn_entries *entries, bool by_rows, sn_sparse_arrays *made) {
    const int64_t shape[] = {entries->rows, entries->columns};
    const int32_t *positions[] = {entries->row_indices, entries->column_indices};
    const sn_sparse_arrays like = {.device = SN_CPU, .dtype = entries->dtype};
    const sn_payload payload = entries->has_values ? SN_PAYLOAD_VALUES : SN_PAYLOAD_NONE;
    SN_TRY(sn_sparse_arrays_make(&like, shape[!by_rows], shape[by_rows], entries->count, payload, made));
    const sn_entry_list list = {positions[!by_rows], positions[by_rows], entries->values, entries->count};
    SN_TRY(sn_cpu_group_entries(list, made));
    return sn_cpu_sort_lines(made);
}

sn_status sn_entries_assemble(const sn_entries *entries, sn_layout layout, sn_device device, sn_tensor *matrix) {
    sn_tensor made;
    SN_TRY(sn_matrix_describe(&made, "sparse", layout, device, entries->dtype, entries->rows, entries->columns));
    SN_TRY(sn_pattern_can_be_made(device));
    sn_sparse_arrays arrays = {0};
    sn_status status = sort_into(entries, layout == SN_CSR, &arrays);
    if (status == SN_OK) status = sn_sparse_adopt(&made, &arrays);
    sn_sparse_arrays_free(&arrays);
    if (status == SN_OK) *matrix = made;
    return status;
}
