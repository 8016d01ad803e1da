// The promises of float32 products on the GPU (docs/products.md), on data that is chosen to break them. The oracle is
// cuBLAS in float64, and the rival is cuBLAS in float32.
#include <float.h>
#include <string.h>

#include "support/hopper.h"

#define TWO_PI 6.283185307179586

typedef struct product_size {
    int64_t m, n, k;
    bool a_by_columns, b_by_columns;
} product_size;

// Between them, these take every depth of tensor-core sum, tiles that are cut along k, and the CUDA cores.
static const product_size sizes[] = {
    {1024, 1024, 1024, false, false}, {1531, 1290, 197, true, true},  {2048, 2040, 300, false, true},
    {512, 512, 2048, true, false},    {2048, 2048, 64, false, false}, {64, 64, 64, false, false},
    {1000, 900, 7, false, false},
};
static const product_size deep_size = {320, 320, 100000, false, false};

// An element of a line, which is a row of A or a column of B.
typedef struct position {
    int64_t line, depth;
    bool in_b;
    product_size size;
} position;
typedef double generator(position at);

// The same number from 0 to 1 for the same key.
static double fixed_real(int64_t key) {
    return fmod((double)key * 0.6180339887498949, 1);
}

static double normal(position at) {
    (void)at;
    return sqrt(-2 * log(1 - random_real(0, 1))) * cos(random_real(0, TWO_PI));
}

static double positive(position at) {
    (void)at;
    return random_real(0, 1);
}

// Every rounding is the same, so none makes up for another.
static double constant(position at) {
    return at.in_b ? 0.7 : 0.1;
}

// The second half of each sum takes back nearly all of the first.
static double cancelling(position at) {
    int64_t half = (at.size.k + 1) / 2;
    double value = fixed_real(at.line * 7919 + at.depth % half * (at.in_b ? 31 : 57) + 1) - 0.5;
    return at.in_b && at.depth >= half ? -value * (1 + 1e-3 * normal(at)) : value;
}

static double rectified(position at) {
    return at.in_b ? normal(at) : fmax(normal(at), 0);
}

static double lines_scaled_widely(position at) {
    return normal(at) * pow(10, 60 * fixed_real(at.line) - 30);
}

static double lines_scaled_mildly(position at) {
    return normal(at) * pow(10, 8 * fixed_real(at.line) - 4);
}

// Every product matters equally, though each line spans twenty decades.
static double depths_scaled(position at) {
    return normal(at) * pow(10, (at.in_b ? 1 : -1) * (20 * fixed_real(at.depth) - 10));
}

static double wide_range(position at) {
    return normal(at) * pow(10, random_real(-15, 15));
}

static double heavy_tailed(position at) {
    return exp(2 * normal(at));
}

// Tensor cores truncate everything that they add to the large first product.
static double leading_peak(position at) {
    return positive(at) * (at.depth == 0 ? 30 : 1);
}

// Only the small values of A meet anything but zeros.
static double small_values_matter(position at) {
    if (at.depth % 50 == 3) return normal(at) * (at.in_b ? 1 : 1e-7);
    return at.in_b ? 0 : normal(at);
}

static double subnormal_operand(position at) {
    return normal(at) * (at.in_b ? 1e30 : 1e-41);
}

static double subnormal_products(position at) {
    return positive(at) * 1e-21;
}

static double huge_operand(position at) {
    return at.in_b ? normal(at) * 1e-7 : (one_in(2) ? FLT_MAX : -FLT_MAX * random_real(0.99, 1));
}

static double huge_sums(position at) {
    return random_real(0.99, 1) * sqrt(FLT_MAX / (double)at.size.k);
}

static double not_finite(position at) {
    static const double specials[] = {INFINITY, -INFINITY, NAN};
    if (one_in(8 * (int)at.size.k)) return specials[random_int(0, 2)];
    return one_in(4) ? 0 : normal(at);
}

// Weights that fall from 1 through the subnormals to 0, in some lines without any that is large.
static double softmax_weights(position at) {
    if (at.in_b) return normal(at);
    return exp(-random_real(at.line % 3 ? 0 : 80, 110));
}

static double both_fade_away(position at) {
    return normal(at) * exp(-random_real(100 * fixed_real(at.line), 110));
}

static double only_nans(position at) {
    return one_in(8 * (int)at.size.k) ? NAN : normal(at);
}

// Infinities meet each other, and values that one plane holds or that only a lift keeps from being zero.
static double infinities_meet(position at) {
    if (at.depth != 5) return at.in_b ? normal(at) : (double)random_int(-3, 3);
    static const double values[] = {INFINITY, -INFINITY, 0, 1, -0x1p-149, 0x1p-130, -2};
    return values[at.line % (int64_t)COUNT_OF(values)];
}

// The largest finite values are in blocks that hold an infinity.
static double huge_beside_infinity(position at) {
    if (at.in_b) return normal(at) * 1e-7;
    if (at.line % 7 == 0) return at.depth % 64 == 0 ? INFINITY : 1;
    return at.line % 7 == 1 ? FLT_MAX : normal(at);
}

// clang-format off
#define KIND(name) {#name, name}
// clang-format on
static const struct {
    const char *name;
    generator *generate;
} kinds[] = {
    KIND(normal),
    KIND(positive),
    KIND(rectified),
    KIND(lines_scaled_widely),
    KIND(lines_scaled_mildly),
    KIND(depths_scaled),
    KIND(wide_range),
    KIND(heavy_tailed),
    KIND(leading_peak),
    KIND(small_values_matter),
    KIND(subnormal_operand),
    KIND(subnormal_products),
    KIND(huge_operand),
    KIND(huge_sums),
    KIND(not_finite),
    KIND(softmax_weights),
    KIND(both_fade_away),
    KIND(only_nans),
    KIND(infinities_meet),
    KIND(huge_beside_infinity),
    KIND(constant),
    KIND(cancelling),
};

static sn_tensor make_operand(product_size size, bool in_b, generator *generate) {
    int64_t lines = in_b ? size.n : size.m;
    bool by_columns = in_b ? size.b_by_columns : size.a_by_columns, depth_fastest = in_b == by_columns;
    int64_t outer = depth_fastest ? lines : size.k, inner = depth_fastest ? size.k : lines;
    float *values = case_memory((size_t)(outer * inner) * sizeof *values);
    for (int64_t i = 0; i < outer; i++)
        for (int64_t j = 0; j < inner; j++)
            values[i * inner + j] =
                (float)generate((position){depth_fastest ? i : j, depth_fastest ? j : i, in_b, size});
    sn_tensor stored = blank_tensor(SN_F32, SHAPE(outer, inner));
    expect_ok(sn_copy(stored, sn_wrap(values, SN_CPU, SN_F32, outer, inner)));
    return by_columns ? sn_transpose(stored) : stored;
}

static double *multiply(sn_expr a, sn_expr b, product_size size, sn_dtype dtype, sn_products products) {
    sn_tensor result = blank_tensor(dtype, SHAPE(size.m, size.n));
    sn_set_products(products);
    uint64_t steps = sn_read_counters().steps;
    // With an epilogue, cuBLAS takes two steps.
    sn_status status = sn_assign(result, sn_maximum(sn_dot(sn_astype(a, dtype), sn_astype(b, dtype)), -INFINITY));
    sn_set_products(SN_PRODUCTS_AUTO);
    expect_ok(status);
    assert_int_equal(sn_read_counters().steps - steps > 1, products == SN_PRODUCTS_BLAS);
    double *values = case_memory((size_t)(size.m * size.n) * sizeof *values);
    expect_ok(sn_copy(sn_wrap(values, SN_CPU, SN_F64, size.m, size.n), result));
    return values;
}

typedef struct outcome {
    double *ours, *sgemm, *exact, *magnitude;
} outcome;

static outcome multiply_every_way(product_size size, generator *of_a, generator *of_b) {
    sn_expr a = sn_lazy(make_operand(size, false, of_a)), b = sn_lazy(make_operand(size, true, of_b));
    outcome result = {.ours = multiply(a, b, size, SN_F32, SN_PRODUCTS_AUTO)};
    result.sgemm = multiply(a, b, size, SN_F32, SN_PRODUCTS_BLAS);
    result.exact = multiply(a, b, size, SN_F64, SN_PRODUCTS_BLAS);
    result.magnitude = multiply(sn_abs(a), sn_abs(b), size, SN_F64, SN_PRODUCTS_BLAS);
    return result;
}

static void expect_accurate(product_size size, int kind) {
    describe_case("%s, %dx%dx%d", kinds[kind].name, (int)size.m, (int)size.n, (int)size.k);
    outcome c = multiply_every_way(size, kinds[kind].generate, kinds[kind].generate);
    double our_squares = 0, sgemm_squares = 0, squares = 0, k = (double)size.k;
    for (int64_t i = 0; i < size.m * size.n; i++) {
        double exact = c.exact[i], error = c.ours[i] - exact;
        bool right = isnan(exact) ? isnan(c.ours[i]) : c.ours[i] == exact;
        if (isfinite(exact) && c.magnitude[i] > FLT_MAX) continue;
        if (isfinite(exact)) {
            right = fabs(error) <= fmax(k, 8) * 0x1p-24 * c.magnitude[i] + k * 0x1p-149;
            our_squares += error * error;
            sgemm_squares += (c.sgemm[i] - exact) * (c.sgemm[i] - exact);
            squares += exact * exact;
        }
        if (!right) fail_at(SN_HERE, "element %lld is %.9g, not %.9g", (long long)i, c.ours[i], exact);
    }
    assert_true(squares > 0);
    double ours = sqrt(our_squares / squares), sgemm = sqrt(sgemm_squares / squares);
    if (ours > fmax(sgemm, 3e-7)) fail_at(SN_HERE, "the error is %.3g, and SGEMM's is %.3g", ours, sgemm);
    end_case();
}

static void test_accuracy(void) {
    require_hopper();
    for (size_t i = 0; i < COUNT_OF(sizes); i++) expect_accurate(sizes[i], test_variant());
}

// On normal and on positive data.
static void test_deep_sums(void) {
    require_hopper();
    expect_accurate(deep_size, test_variant());
}

static void expect_exact(product_size size, generator *of_a, generator *of_b) {
    sn_expr a = sn_lazy(make_operand(size, false, of_a)), b = sn_lazy(make_operand(size, true, of_b));
    outcome c = {.ours = multiply(a, b, size, SN_F32, SN_PRODUCTS_AUTO)};
    c.exact = multiply(a, b, size, SN_F64, SN_PRODUCTS_BLAS);
    for (int64_t i = 0; i < size.m * size.n; i++) {
        if (isnan(c.exact[i]) ? isnan(c.ours[i]) : c.ours[i] == c.exact[i]) continue;
        fail_at(SN_HERE, "element %lld is %.9g, not %.9g", (long long)i, c.ours[i], c.exact[i]);
    }
    end_case();
}

static double identity(position at) {
    return at.line == at.depth;
}

// A permutation where the matrix is square, and otherwise one-hot.
static double selection(position at) {
    return at.depth == (at.line * 389 + 5) % at.size.k;
}

static void test_selecting_is_exact(void) {
    require_hopper();
    generator *other = kinds[test_variant()].generate;
    describe_case("%s", kinds[test_variant()].name);
    expect_exact(sizes[0], identity, other);
    expect_exact(sizes[0], other, selection);
    expect_exact(sizes[1], selection, other);
    expect_exact(sizes[1], other, identity);
}

static double signed_integer(int64_t most) {
    return (double)random_int(-most, most);
}

static double small_integers(position at) {
    return signed_integer((int64_t)sqrt(0x1p24 / (double)at.size.k) - 1);
}

// One pair of 12-bit factors in each sum, whose lowest bits meet in no product of two f16 planes.
static double twelve_bit_integers(position at) {
    return at.depth == at.size.k / 2 ? (double)random_int(2049, 4000) : signed_integer(3);
}

// Integers that need all 24 bits, though B needs more than one plane too.
static double full_integers(position at) {
    if (at.depth == 1) return at.in_b ? signed_integer(1) : 0x1p24 - (double)random_int(1000, 9000);
    return at.depth == 2 ? signed_integer(at.in_b ? 999 : 1) : 0;
}

static void test_integers_are_exact(void) {
    static generator *const integers[] = {small_integers, twelve_bit_integers, full_integers};
    require_hopper();
    for (size_t i = 0; i < COUNT_OF(integers); i++) {
        describe_case("kind %zu", i);
        expect_exact(sizes[test_variant()], integers[i], integers[i]);
    }
}

static void test_same_bits_every_run(void) {
    require_hopper();
    product_size size = sizes[test_variant()];
    sn_expr a = sn_lazy(make_operand(size, false, normal)), b = sn_lazy(make_operand(size, true, normal));
    const double *first = multiply(a, b, size, SN_F32, SN_PRODUCTS_AUTO);
    for (int run = 0; run < 3; run++)
        assert_memory_equal(multiply(a, b, size, SN_F32, SN_PRODUCTS_AUTO), first,
                            (size_t)(size.m * size.n) * sizeof *first);
}

TEST_MAIN(ON_DEVICES_TIMES(test_accuracy, COUNT_OF(kinds)), ON_DEVICES_TIMES(test_deep_sums, 2),
          ON_DEVICES_TIMES(test_selecting_is_exact, COUNT_OF(kinds)),
          ON_DEVICES_TIMES(test_integers_are_exact, COUNT_OF(sizes)),
          ON_DEVICES_TIMES(test_same_bits_every_run, COUNT_OF(sizes)))
