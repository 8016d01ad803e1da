// Seeded random statement lists against the reference. SINTER_TEST_SCALE multiplies the number of batches.
#include "reference/generate.h"
#include "support/harness.h"

// Every case on the GPU compiles kernels, so a batch there is a fifth as long.
static void check_batch(extents (*random_shape)(void), int cases, int most_statements, int most_depth) {
    bool on_cpu = test_device() == SN_CPU;
    if (!on_cpu) cases = (cases + 4) / 5;
    double bounded = 0;
    for (int i = 0; i < cases; i++) {
        sn_set_threads((int)random_int(1, 4));
        extents shape = random_shape();
        int statements = (int)random_int(1, most_statements);
        generate_case(shape, statements, (int)random_int(1, most_depth));
        bounded += model_check();
        if (test_is_dry()) continue;
        model_check();
        if (on_cpu || one_in(8)) model_check_unfused();
    }
    // A reference that knew nothing would pass everything.
    assert_true(bounded > 0.4 * cases);
}

static extents small_shape(void) {
    extents shape = {.rank = (int)random_int(0, one_in(4) ? SN_MAX_RANK : 3)};
    bool square = one_in(3);
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.at[axis] = random_int(1, shape.rank > 4 ? 3 : 5);
        if (square && axis > 0 && shape.rank <= 4) shape.at[axis] = shape.at[0];
    }
    if (shape.rank > 0 && one_in(20)) shape.at[random_int(0, shape.rank - 1)] = 0;
    return shape;
}

// Sizes at, beside or far from multiples of a vector, a warp or a tile.
static extents shape_of_about(int64_t elements) {
    extents shape = {0};
    for (int rank = (int)random_int(1, 3); rank > 0; rank--) {
        int64_t size = rank == 1 ? elements : (int64_t)pow((double)elements, random_real(0.05, 0.95));
        if (rank == 2 && one_in(4)) size = (int64_t)sqrt((double)elements);
        if (size >= 16 && !one_in(3)) size = size / 16 * 16 + (one_in(3) ? random_int(-1, 1) : 0);
        if (rank == 1 && shape.rank > 0 && size > shape.at[0] / 2 && size < shape.at[0] * 2) size = shape.at[0];
        shape = inserted(shape, (int)random_int(0, shape.rank), size);
        elements = elements > size ? elements / size : 1;
    }
    return shape;
}

static extents medium_shape(void) {
    return shape_of_about(random_int(30, 5000));
}

static extents large_shape(void) {
    return shape_of_about(random_int(40000, 200000));
}

static void test_single_statements(void) {
    check_batch(small_shape, 50, 1, 4);
}

static void test_statement_lists(void) {
    check_batch(small_shape, 50, 6, 3);
}

static void test_medium_shapes(void) {
    check_batch(medium_shape, 20, 3, 3);
}

static void test_large_shapes(void) {
    check_batch(large_shape, 3, 2, 3);
}

TEST_MAIN(ON_TARGETS_OR_DRY(test_single_statements, scaled(16)), ON_TARGETS_OR_DRY(test_statement_lists, scaled(16)),
          ON_TARGETS_OR_DRY(test_medium_shapes, scaled(16)), ON_TARGETS_OR_DRY(test_large_shapes, scaled(8)))
