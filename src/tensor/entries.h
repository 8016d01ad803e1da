// Lists of a sparse matrix's entries on the host, in any order.
#ifndef SN_TENSOR_ENTRIES_H
#define SN_TENSOR_ENTRIES_H

#include <sinter/tensor.h>

#include "base/error.h"
#include "engine/patterns.h"

// Starts with only its first four fields set. Its arrays then grow, for sn_entries_free; or, for sn_entries_assemble
// alone, they may be pointed at another's.
typedef struct sn_entries {
    sn_dtype dtype;
    bool has_values;
    int64_t rows, columns;
    int32_t *row_indices, *column_indices; // inside the matrix
    void *values;
    int64_t count, capacity;
} sn_entries;

sn_status sn_entries_grow(sn_entries *entries, int64_t more);
void sn_entries_free(sn_entries *entries);

// Makes room for `more` entries, which sn_entries_push then adds.
static inline sn_status sn_entries_reserve(sn_entries *entries, int64_t more) {
    return more <= entries->capacity - entries->count ? SN_OK : sn_entries_grow(entries, more);
}

static inline void sn_entries_push(sn_entries *entries, int64_t row, int64_t column, double value) {
    int64_t i = entries->count++;
    entries->row_indices[i] = (int32_t)row;
    entries->column_indices[i] = (int32_t)column;
    if (entries->has_values) sn_value_set(entries->values, entries->dtype, i, value);
}

// Adds the entries of a list for the same matrix.
sn_status sn_entries_append(sn_entries *entries, const sn_entries *more);

// Sorts the entries into a new matrix, adding up repeats in their order if they have values. A failure leaves *matrix
// alone.
sn_status sn_entries_assemble(const sn_entries *entries, sn_layout layout, sn_device device, sn_tensor *matrix);

#endif
