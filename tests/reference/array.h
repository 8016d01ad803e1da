// The reference for whole arrays: eager, one element at a time, with a running error bound. It trusts its arguments.
// Views share their operand's elements, and everything lasts until end_case().
#ifndef TESTS_REFERENCE_ARRAY_H
#define TESTS_REFERENCE_ARRAY_H

#include <sinter/reduce.h>
#include <sinter/view.h>

#include "reference/scalar.h"

typedef struct array {
    ref_type type;
    int rank;
    // Some zeros are not stored, so whether they make NaN of an infinity or a NaN is left open.
    bool may_skip_zeros;
    int64_t shape[SN_MAX_RANK], strides[SN_MAX_RANK];
    estimate *at;
    // BLAS may add a product to what follows it one term at a time, rounding this often.
    int64_t loose_terms;
} array;

array array_new(ref_type type, int rank, const int64_t *shape);
int64_t array_count(const array *x);
estimate *array_element(const array *x, int64_t position); // in row-major order

// Axes and indices may be negative, as in view.h and reduce.h. Lists have no closing SN_END, and sizes no -1.
array array_view(array x, sn_view_kind kind, sn_ints arguments);
array array_reduce(sn_reduction kind, array x, sn_ints axes);

array array_map(const sn_op *op, const array *operands);
array array_cast(array x, sn_dtype dtype); // always a copy
array array_dot(array a, array b);
array array_concatenate(int axis, const array *parts, int count);
array array_pad(array x, int axis, int64_t before, int64_t after, array fill);
array array_index(array like, sn_ints axes);

// `count` indices pick along the axes from `first` on, and their shape takes those axes' place.
array array_gather(array x, int first, const array *indices, int count);

// These write to x's elements. `value` has x's dtype, and shares nothing with it.
void array_store(array x, array value);
void array_scatter(array x, int first, const array *indices, int count, bool add, array value);

// For the files of the reference.
array array_broadcast(array x, int rank, const int64_t *shape);
void broadcast_shapes(int *rank, int64_t *shape, int other_rank, const int64_t *other);

#endif
