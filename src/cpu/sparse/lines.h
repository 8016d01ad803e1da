// The lines of a pattern that a product goes through, and finding one by the work before it.
#ifndef SN_CPU_SPARSE_LINES_H
#define SN_CPU_SPARSE_LINES_H

#include "engine/sparse.h"

typedef struct sn_cpu_lines {
    const sn_compressed *s;
    const int32_t *list; // ascending, or NULL for all of them
    int64_t count;
} sn_cpu_lines;

static inline int64_t sn_cpu_line_at(sn_cpu_lines lines, int64_t place) {
    return lines.list ? lines.list[place] : place;
}

// The first place before which the entries, and the lines at `line_cost` each, come to `total` or more.
static inline int64_t sn_cpu_place_after(sn_cpu_lines lines, int64_t total, int64_t line_cost) {
    int64_t low = 0, high = lines.count;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (sn_offset_at(lines.s->offsets, lines.s->wide, sn_cpu_line_at(lines, middle)) + middle * line_cost < total)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#endif
