// Random statement lists for the model.
#ifndef TESTS_REFERENCE_GENERATE_H
#define TESTS_REFERENCE_GENERATE_H

#include "reference/model.h"

typedef struct extents {
    int rank;
    int64_t at[SN_MAX_RANK];
} extents;

typedef enum feature {
    USE_STRIDES = 1 << 0,
    USE_OVERLAP = 1 << 1,
    USE_SHARING = 1 << 2,
    USE_ALL_OPS = 1 << 3,
    USE_MIXED_DTYPES = 1 << 4,
    USE_VIEWS = 1 << 5,
    USE_REDUCTIONS = 1 << 6,
    USE_PRODUCTS = 1 << 7,
    USE_JOINS = 1 << 8,
    USE_GATHERS = 1 << 9,
    USE_POSITIONS = 1 << 10,
    USE_NONFINITE = 1 << 11,
    // Only where the outline asks for them.
    USE_PACKED = 1 << 12,
    USE_SPARSE = 1 << 13,
} feature;

typedef struct case_outline {
    uint64_t seed;
    extents base; // the statements have this shape, or one related to it
    int statements, depth;
    // Each case draws on these and a random few of the other features, so that rare combinations come up and the
    // shortest failure of a campaign is easy to read.
    unsigned features;
    int64_t least_inner; // the smallest inner size that products prefer
    // If not 0, the case differs from the one without a twist in a single number, or one tensor's layout or place.
    uint64_t twist;
} case_outline;

// Begins a model, and gives it statements.
void generate_case(case_outline outline);

// The rest is for the generator's own files.

// Makes a term of exactly this shape, or NULL if the shape would be too large.
typedef term *term_maker(extents shape, int depth);

// A random view with this shape of what `make` gives, or NULL if the kind drawn does not suit.
term *random_view(extents shape, int depth, term_maker *make, bool writable);

static inline sn_ints ints_of(const extents *list) {
    return (sn_ints){list->at, list->rank};
}

int64_t count_of(extents shape);
extents inserted(extents shape, int axis, int64_t size);
extents removed(extents shape, int axis);
extents random_order(int rank);
extents with_random_ones(extents shape); // one that broadcasts to it
int either_end(int axis, int rank);      // the axis, or its negative name

#endif
