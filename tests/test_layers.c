// Layers that cuBLASLt computes: a product, a bias, relu. Its kernels must round once and pass NaN on, so that on exact
// products they equal cuBLAS followed by a pass.
#include "support/hopper.h"

typedef enum layer_kind { BIAS_ONLY, RELU_ONLY, BIAS_AND_RELU, LAYER_KINDS } layer_kind;

static sn_expr layer(layer_kind kind, sn_tensor a, sn_tensor b, sn_tensor bias) {
    sn_expr sum = kind == RELU_ONLY ? sn_dot(a, b) : sn_add(sn_dot(a, b), bias);
    return kind == BIAS_ONLY ? sum : sn_relu(sum);
}

static bool uses_cublaslt(sn_stmt statement) {
    return strstr(explain_statements(&statement, 1), "cuBLASLt") != NULL;
}

// Sixteenths up to about 4. Sums of their products are exact in float32, and not in a half.
static sn_tensor sixteenths(sn_dtype dtype, int64_t rows, int64_t columns, bool by_columns) {
    sn_tensor x = blank_tensor(dtype, by_columns ? SHAPE(columns, rows) : SHAPE(rows, columns));
    must_run(sn_set(x, sn_mul(sn_floor(sn_sub(sn_mul(sn_uniform(x, rows, columns), 121), 60)), 0.0625)));
    return by_columns ? sn_transpose(x) : x;
}

static int64_t random_side(void) {
    return 8 * (int64_t)pow(2, random_real(0, 9.5));
}

// Returns whether cuBLASLt had it.
static bool check_layer(sn_dtype dtype, layer_kind kind, int64_t m, int64_t n, int64_t k) {
    bool by_columns = one_in(3);
    describe_case("kind %d at %dx%dx%d", (int)kind, (int)m, (int)n, (int)k);
    sn_tensor a = sixteenths(dtype, m, k, one_in(2)), b = sixteenths(dtype, k, n, one_in(2));
    sn_tensor bias = sixteenths(dtype, by_columns ? m : 1, by_columns ? 1 : n, false);
    sn_tensor d = sixteenths(dtype, m, n, by_columns), expected = sixteenths(dtype, m, n, by_columns);
    bool taken = uses_cublaslt(sn_set(d, layer(kind, a, b, bias)));
    if (taken) {
        must_run(sn_set(sn_narrow(sn_narrow(a, 0, m / 2, 1), 1, k / 2, 1), NAN));
        must_run(sn_set(d, layer(kind, a, b, bias)));
        run_with_blas((sn_stmt[]){sn_set(expected, layer(kind, a, b, bias))}, 1);
        expect_same_on_device(d, expected);
    }
    end_case();
    return taken;
}

static void test_random_layers(void) {
    static const sn_dtype dtypes[] = {SN_F16, SN_BF16, SN_F32};
    require_hopper();
    for (int taken = 0, tries = 0; taken < 12; tries++) {
        assert_true(tries < 500);
        taken += check_layer(dtypes[test_variant() / LAYER_KINDS], test_variant() % LAYER_KINDS, random_side(),
                             random_side(), random_side());
    }
}

static void test_longest_sides(void) {
    require_hopper();
    assert_true(check_layer(SN_BF16, BIAS_AND_RELU, 1 << 20, 8, 128));
    assert_true(check_layer(SN_BF16, BIAS_AND_RELU, 8, 1 << 20, 128));
}

// With few results and a long sum, k is cut. The bias is ready only just before it is needed. Later runs replay a
// graph.
static void test_repeated_runs_agree(void) {
    require_hopper();
    sn_dtype dtype = test_variant() ? SN_F32 : SN_BF16;
    sn_tensor a = random_tensor(dtype, SHAPE(64, 8192), -1, 1), b = random_tensor(dtype, SHAPE(8192, 64), -1, 1);
    sn_tensor bias = blank_tensor(dtype, SHAPE(64));
    sn_stmt make_bias = sn_set(bias, sn_sum(b, 0));
    sn_tensor d = blank_tensor(dtype, SHAPE(64, 64)), first = blank_tensor(dtype, SHAPE(64, 64));
    assert_true(uses_cublaslt(sn_set(d, layer(BIAS_AND_RELU, a, b, bias))));
    must_run(make_bias);
    if (!test_is_dry()) expect_ok(sn_sync());
    must_run(sn_set(first, layer(BIAS_AND_RELU, a, b, bias)));
    for (int run = 0; run < 12; run++) {
        must_run(sn_set(d, 0), sn_set(bias, 0));
        must_run(make_bias, sn_set(d, layer(BIAS_AND_RELU, a, b, bias)));
        expect_same_on_device(d, first);
        must_run(sn_set(d, 0));
        must_run(sn_set(d, layer(BIAS_AND_RELU, a, b, bias)));
        expect_same_on_device(d, first);
    }
}

static void test_what_cublaslt_is_denied(void) {
    require_hopper();
    sn_device gpu = test_device();
    sn_tensor a = sn_placeholder(gpu, SN_BF16, 16, 4096), b = sn_placeholder(gpu, SN_BF16, 4096, 4096);
    sn_tensor d = sn_placeholder(gpu, SN_BF16, 16, 4096), bias = sn_placeholder(gpu, SN_BF16, 4096);
    sn_tensor longer = sn_placeholder(gpu, SN_BF16, 8192);
    sn_expr p = sn_dot(a, b);
    assert_true(uses_cublaslt(sn_set(d, sn_relu(sn_add(bias, p)))));
    assert_int_equal(summarize(sn_set(d, sn_relu(sn_add(bias, p)))).steps, 1);

    assert_false(uses_cublaslt(sn_set(d, sn_gelu_tanh(sn_add(p, bias)))));
    assert_false(uses_cublaslt(sn_set(d, sn_add(sn_relu(p), bias))));
    assert_false(uses_cublaslt(sn_set(d, sn_add(p, p))));
    assert_false(uses_cublaslt(sn_set(d, sn_add(p, sn_placeholder(gpu, SN_F32, 4096)))));
    assert_false(uses_cublaslt(sn_set(d, sn_add(p, sn_placeholder(gpu, SN_BF16, 16, 1)))));
    assert_false(uses_cublaslt(sn_set(d, sn_add(p, sn_placeholder(gpu, SN_BF16, 16, 4096)))));
    assert_false(uses_cublaslt(sn_set(d, sn_add(p, sn_narrow(longer, 0, 1, 4096)))));
    assert_false(uses_cublaslt(sn_set(d, sn_add(p, sn_slice(longer, 0, 0, SN_END, 2)))));
    assert_false(uses_cublaslt(sn_set(d, sn_add(p, sn_narrow(d, 0, 3, 1)))));
    assert_false(uses_cublaslt(sn_set(a, sn_relu(p))));
    assert_false(uses_cublaslt(sn_set(sn_placeholder(gpu, SN_F32, 16, 4096), sn_relu(p))));
    assert_false(uses_cublaslt(sn_set(d, sn_relu(sn_dot(sn_narrow(a, 1, 0, 4095), sn_narrow(b, 0, 0, 4095))))));
    sn_tensor doubles = sn_placeholder(gpu, SN_F64, 1024, 1024);
    assert_false(uses_cublaslt(sn_set(sn_placeholder(gpu, SN_F64, 1024, 1024), sn_relu(sn_dot(doubles, doubles)))));
}

TEST_MAIN(ON_DEVICES_OR_DRY(test_random_layers, 3 * LAYER_KINDS), ON_DEVICES_OR_DRY(test_longest_sides, 1),
          ON_DEVICES_OR_DRY(test_repeated_runs_agree, 2), ON_DEVICES_OR_DRY(test_what_cublaslt_is_denied, 1))
