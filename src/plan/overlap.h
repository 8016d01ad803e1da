// Whether strided regions of memory share any byte. Every aliasing rule of the planner rests on these two tests.
#ifndef SN_PLAN_OVERLAP_H
#define SN_PLAN_OVERLAP_H

#include "engine/kernel.h"

// Not empty. All is in bytes.
typedef struct sn_region {
    int group; // regions of different groups never overlap
    int rank;
    int64_t start, element;
    int64_t sizes[SN_MAX_DIMS], strides[SN_MAX_DIMS];
} sn_region;

// Both are exact, but answer true for the rare strides that would take too long to decide.
bool sn_regions_overlap(const sn_region *a, const sn_region *b);
bool sn_region_overlaps_itself(const sn_region *region);

int64_t sn_gcd(int64_t a, int64_t b);

#endif
