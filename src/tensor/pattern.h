// Where a sparse matrix has entries. A pattern is validated once, never changes, and is shared by counted reference or
// copied. Its lines are a CSR matrix's rows, or a CSC matrix's columns, so a transposed view shares it too.
//
// Every sparse tensor has an sn_storage, even one over borrowed arrays, and that holds its pattern.
#ifndef SN_TENSOR_PATTERN_H
#define SN_TENSOR_PATTERN_H

#include "base/sizes.h"
#include "engine/sparse.h"

// The part that planning reads.
typedef struct sn_pattern {
    uint64_t identity; // never used again in the process
    // The identity of the first of its copies. Two matrices have the same pattern only if these are equal.
    uint64_t origin;
    int64_t count; // entries
    bool wide;     // as sn_compressed's, both ways round
    bool repeats;  // some position has more than one entry
} sn_pattern;

// These three may be called from any thread. What they work out the first time is kept, and then they only return it.
// The pattern along its own lines, or across them: then entries are in ascending order, and `order` is set.
sn_status sn_pattern_compressed(sn_pattern *pattern, bool across, sn_compressed **compressed);
// For each entry in the order of the values, on the pattern's device and aligned to 4 bytes at least: its index along
// its line, and its line.
sn_status sn_pattern_indices(sn_pattern *pattern, const int32_t **indices);
sn_status sn_pattern_lines(sn_pattern *pattern, const int32_t **lines);

static inline bool sn_is_sparse(sn_layout layout) {
    return layout == SN_CSR || layout == SN_CSC;
}

static inline bool sn_is_packed(sn_layout layout) {
    return layout >= SN_PACKED;
}

static inline sn_layout sn_layout_transposed(sn_layout layout) {
    static const sn_layout transposed[] = {[SN_DENSE] = SN_DENSE,
                                           [SN_CSR] = SN_CSC,
                                           [SN_CSC] = SN_CSR,
                                           [SN_PACKED] = SN_PACKED,
                                           [SN_PACKED_LOWER] = SN_PACKED_UPPER,
                                           [SN_PACKED_UPPER] = SN_PACKED_LOWER};
    return transposed[layout];
}

#endif
