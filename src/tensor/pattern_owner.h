// Making, sharing and reading patterns, for the code that owns sparse matrices.
#ifndef SN_TENSOR_PATTERN_OWNER_H
#define SN_TENSOR_PATTERN_OWNER_H

#include "tensor/pattern.h"

// Each of these makes a pattern with one reference, from the fields of `given` up to `indices`.
// Validates arrays on the device, which stay the caller's. `line` is "row" or "column", for messages.
sn_status sn_pattern_borrow(const sn_compressed *given, sn_device device, const char *line, sn_pattern **pattern);
// Takes over valid arrays from malloc, even if it fails.
sn_status sn_pattern_adopt(const sn_compressed *given, sn_device device, sn_pattern **pattern);

// A reference to the pattern itself if it is on the device and owns its arrays, or else to a copy there.
sn_status sn_pattern_share(sn_pattern *pattern, sn_device device, sn_pattern **shared);
sn_status sn_pattern_release(sn_pattern *pattern);

// The fields up to `indices`, with the arrays on the host whatever the pattern's device.
const sn_compressed *sn_pattern_on_host(const sn_pattern *pattern);

// Whether two patterns list the same entries in the same order.
bool sn_pattern_equal(const sn_pattern *a, const sn_pattern *b);

// Offsets and orders are arrays of either width.
static inline size_t sn_offset_size(bool wide) {
    return wide ? sizeof(int64_t) : sizeof(int32_t);
}

static inline void sn_offset_set(void *array, bool wide, int64_t i, int64_t value) {
    if (wide)
        ((int64_t *)array)[i] = value;
    else
        ((int32_t *)array)[i] = (int32_t)value;
}

// Where a line's entries start, which is where those of the line before it end.
static inline int64_t sn_line_start(const sn_compressed *host, int64_t line) {
    return sn_offset_at(host->offsets, host->wide, line);
}

// Writes each entry's line.
void sn_list_lines(const sn_compressed *host, int32_t *lines);

// Whether each index is above the one before it; and whether that is so in every line.
static inline bool sn_indices_ascend(const int32_t *indices, int64_t count) {
    bool ascending = true;
    for (int64_t i = 1; i < count; i++) ascending &= indices[i - 1] < indices[i];
    return ascending;
}
bool sn_lines_ascend(const sn_compressed *host);

#endif
