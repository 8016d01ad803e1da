// Seeded random statement lists against the reference. SINTER_TEST_SCALE multiplies the number of batches.
#include "reference/generate.h"
#include "support/harness.h"

typedef struct batch {
    extents (*shape)(void);
    int cases, most_statements, most_depth;
    unsigned features;
    int twists;          // near copies that follow each case, which the plan cache must tell from it
    int64_t least_inner; // if not 0, there are many products, with inner sizes from this to three times this
} batch;

static double check_case(case_outline outline) {
    sn_set_threads((int)random_int(1, 4));
    bool also_unfused = test_device() == SN_CPU || one_in(8);
    generate_case(outline);
    double bounded = model_check();
    if (test_is_dry() || outline.twist) return bounded;
    model_check();
    if (also_unfused) model_check_unfused();
    return bounded;
}

// Every case on the GPU compiles kernels, so a batch there is a fifth as long.
static void check_batch(batch kind) {
    int cases = test_device() == SN_CPU ? kind.cases : (kind.cases + 4) / 5;
    double bounded = 0;
    for (int i = 0; i < cases; i++) {
        uint64_t next_seed = random_bits();
        case_outline outline = {.seed = random_bits()};
        outline.base = kind.shape();
        outline.statements = (int)random_int(1, kind.most_statements);
        outline.depth = (int)random_int(1, kind.most_depth);
        outline.features = kind.features | (kind.least_inner ? USE_PRODUCTS : 0);
        outline.least_inner = kind.least_inner * random_int(2, 6) / 2;
        bounded += check_case(outline);
        for (int twist = 0; twist < kind.twists; twist++) {
            outline.twist = outline.twist * 31 + next_seed;
            check_case(outline);
        }
        seed_random(next_seed);
    }
    // A reference that knew nothing would pass everything.
    assert_true(cases < 10 || bounded > 0.6 * cases);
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

static extents matrix_shape(void) {
    extents shape = {.rank = 2};
    for (int axis = 0; axis < 2; axis++) shape.at[axis] = one_in(2) ? 8 * random_int(1, 12) : random_int(2, 100);
    if (one_in(3)) shape.at[1] = shape.at[0];
    return shape;
}

// On the GPU, large enough for tensor cores.
static extents large_matrix_shape(void) {
    extents shape = {.rank = 2};
    int64_t least = test_device() == SN_CPU ? 100 : 560;
    for (int axis = 0; axis < 2; axis++) shape.at[axis] = random_int(least, 2 * least) & (one_in(2) ? ~7 : ~0);
    if (one_in(3)) shape.at[1] = shape.at[0];
    return shape;
}

static extents small_or_medium_matrix_shape(void) {
    int64_t most = one_in(4) ? 70 : 6, rows = random_int(1, most);
    return (extents){2, {rows, one_in(2) ? rows : random_int(1, most)}};
}

static void test_single_statements(void) {
    check_batch((batch){.shape = small_shape, .cases = 50, .most_statements = 1, .most_depth = 4});
}

static void test_statement_lists(void) {
    check_batch((batch){.shape = small_shape, .cases = 50, .most_statements = 6, .most_depth = 3});
}

static void test_near_copies(void) {
    check_batch((batch){.shape = small_shape,
                        .cases = 10,
                        .most_statements = 3,
                        .most_depth = 2,
                        .features = USE_OVERLAP,
                        .twists = 5});
}

// Too large for one kernel.
static void test_long_programs(void) {
    check_batch((batch){.shape = small_shape, .cases = 3, .most_statements = one_in(2) ? 40 : 2, .most_depth = 8});
}

static void test_medium_shapes(void) {
    check_batch((batch){.shape = medium_shape, .cases = 20, .most_statements = 3, .most_depth = 3});
}

static void test_large_shapes(void) {
    check_batch((batch){.shape = large_shape, .cases = 3, .most_statements = 2, .most_depth = 3});
}

static void test_products_amid_other_work(void) {
    check_batch((batch){.shape = matrix_shape, .cases = 10, .most_statements = 3, .most_depth = 3, .least_inner = 16});
}

static void test_large_products(void) {
    check_batch(
        (batch){.shape = large_matrix_shape, .cases = 1, .most_statements = 2, .most_depth = 3, .least_inner = 64});
}

static void test_packed_and_sparse_matrices(void) {
    static const unsigned layouts[] = {USE_PACKED, USE_SPARSE, USE_PACKED | USE_SPARSE};
    unsigned features = layouts[(size_t)test_variant() % COUNT_OF(layouts)] | USE_PRODUCTS;
    check_batch((batch){.shape = small_or_medium_matrix_shape,
                        .cases = 30,
                        .most_statements = 3,
                        .most_depth = 3,
                        .features = features,
                        .twists = 1});
}

#define BATCHES(body, count) ON_TARGETS_OR_DRY(body, scaled(count))
TEST_MAIN(BATCHES(test_single_statements, 16), BATCHES(test_statement_lists, 16), BATCHES(test_near_copies, 8),
          BATCHES(test_long_programs, 2), BATCHES(test_medium_shapes, 12), BATCHES(test_large_shapes, 6),
          BATCHES(test_products_amid_other_work, 8), ON_DEVICES_TIMES(test_large_products, scaled(4)),
          ON_TARGETS_TIMES(test_packed_and_sparse_matrices, scaled(9)))
