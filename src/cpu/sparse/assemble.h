// Sorting entries into the lines of a sparse matrix, on the host.
#ifndef SN_CPU_SPARSE_ASSEMBLE_H
#define SN_CPU_SPARSE_ASSEMBLE_H

#include "engine/patterns.h"

// Entries in any order.
typedef struct sn_entry_list {
    const int32_t *lines, *indices;
    const void *values; // NULL if each is 1
    int64_t count;
} sn_entry_list;

// Fills new arrays with as many entries, line by line, and within a line in the list's order.
sn_status sn_cpu_group_entries(sn_entry_list from, sn_sparse_arrays *made);

// Whether that goes by bands, which is then quicker than sending each entry straight to its line.
bool sn_cpu_groups_by_bands(const sn_compressed *made);

// Sorts each line of new arrays where it lies. If they have values, it adds up repeats, which lowers their count.
sn_status sn_cpu_sort_lines(sn_sparse_arrays *made);

// How often an index is above the next one of its line, and how often it is equal to it.
typedef struct sn_disorder {
    int64_t drops, ties;
} sn_disorder;
sn_disorder sn_cpu_disorder_of(const sn_compressed *s);

static inline bool sn_indices_ascend(const int32_t *indices, int64_t count) {
    bool ascending = true;
    for (int64_t i = 1; i < count; i++) ascending &= indices[i - 1] < indices[i];
    return ascending;
}

// The first half of a counting sort, on offsets that are 0. It leaves each line's start in the offset after its own,
// which filling the line then moves on to its end. With a shift, the lines are bands of 2^shift.
void sn_cpu_find_starts(void *offsets, bool wide, int64_t lines, const int32_t *line_of, int64_t count, int shift);

#endif
