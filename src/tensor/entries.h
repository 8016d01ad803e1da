// Lists of a sparse matrix's entries on the host, in any order. Every new pattern is assembled from one.
#ifndef SN_TENSOR_ENTRIES_H
#define SN_TENSOR_ENTRIES_H

#include <sinter/tensor.h>

typedef struct sn_entry {
    int32_t row, column;
    double value;
} sn_entry;

// Starts with only its first four fields set.
typedef struct sn_entries {
    sn_dtype dtype;
    bool has_values;
    int64_t rows, columns;
    sn_entry *at; // from malloc
    int64_t count, capacity;
} sn_entries;

// Makes room for `more` entries, which sn_entries_push then adds. They must lie inside the matrix.
sn_status sn_entries_reserve(sn_entries *entries, int64_t more);

static inline void sn_entries_push(sn_entries *entries, int64_t row, int64_t column, double value) {
    entries->at[entries->count++] = (sn_entry){(int32_t)row, (int32_t)column, value};
}

// Sorts the entries into a new matrix, adding up repeats if they have values. Frees the list, even if it fails.
sn_status sn_entries_assemble(sn_entries *entries, sn_layout layout, sn_device device, sn_tensor *matrix);

// An element of an array of f32 or f64. In a NULL array, each is 1.
static inline double sn_value_at(const void *values, sn_dtype dtype, int64_t i) {
    return !values ? 1 : dtype == SN_F32 ? ((const float *)values)[i] : ((const double *)values)[i];
}

static inline void sn_value_set(void *values, sn_dtype dtype, int64_t i, double value) {
    if (dtype == SN_F32)
        ((float *)values)[i] = (float)value;
    else
        ((double *)values)[i] = value;
}

#endif
