// Mistakes get the right status and a message that names the call site and the cause, and change nothing.
#include "support/harness.h"

static const char this_file[] = __FILE__ ":";

// The tensor that every refused run would first have written to.
static sn_tensor witness;

#define expect_refused(statement, ...) \
    do { \
        expect_error(sn_run(sn_set(witness, 1), statement), __VA_ARGS__, this_file); \
        expect_all(witness, 0); \
    } while (0)

static sn_tensor zeros(sn_dtype dtype, sn_ints shape) {
    witness = filled_tensor(SN_F32, SHAPE(2), 0);
    return filled_tensor(dtype, shape, 0);
}

static void test_message_names_the_line_of_the_mistake(void) {
    sn_tensor a = zeros(SN_F32, SHAPE(64, 32)), b = zeros(SN_F32, SHAPE(48, 10));
    const struct {
        sn_expr product;
        const char *site;
    } mistake = {sn_dot(sn_as("A", a), sn_as("B", b)), SN_HERE};
    expect_error(sn_assign(a, sn_tanh(mistake.product)), SN_ERR_SHAPE, mistake.site,
                 ": dot: A is 64x32 but B is 48x10: the inner sizes differ");
}

static void test_shapes(void) {
    sn_tensor a = zeros(SN_F32, SHAPE(4, 3)), b = zeros(SN_F32, SHAPE(5, 2)), scalar = zeros(SN_F32, SCALAR);
    expect_refused(sn_set(a, sn_add(a, b)), SN_ERR_SHAPE, "add", "4x3", "5x2");
    expect_refused(sn_set(a, b), SN_ERR_SHAPE, "4x3", "5x2");
    expect_refused(sn_set_add(scalar, a), SN_ERR_SHAPE, "4x3");
    expect_refused(sn_set(a, sn_dot(a, b)), SN_ERR_SHAPE, "dot", "4x3", "5x2");
    expect_refused(sn_set(a, sn_dot(a, scalar)), SN_ERR_SHAPE, "dot");
    expect_refused(sn_set(a, sn_dot(sn_broadcast(a, 2, 4, 3), sn_shaped(5, 3, 3))), SN_ERR_SHAPE, "2x4x3", "5x3x3");
    expect_refused(sn_set(a, sn_concatenate(0, a, b)), SN_ERR_SHAPE, "concatenate", "4x3", "5x2");
    expect_refused(sn_set(a, sn_reshape(sn_neg(b), 4, 3)), SN_ERR_SHAPE, "reshape", "5x2");
    expect_refused(sn_set(a, sn_gather(a, sn_arange(0, 2, 1), sn_arange(0, 3, 1))), SN_ERR_SHAPE, "2", "3");
    expect_refused(sn_set(scalar, sn_max(sn_narrow(a, 0, 0, 0))), SN_ERR_SHAPE, "max", "0x3");
    expect_refused(sn_set(scalar, sn_argmin(sn_narrow(a, 0, 0, 0))), SN_ERR_SHAPE, "argmin", "0x3");
    expect_refused(sn_set(a, sn_pad(a, 0, 0, 0, b)), SN_ERR_SHAPE, "pad", "5x2");
    float value;
    expect_error(sn_item(a, &value), SN_ERR_SHAPE, "4x3");
}

static void test_axes(void) {
    sn_tensor a = zeros(SN_F32, SHAPE(4, 3));
    expect_refused(sn_set(a, sn_sum(a, 2)), SN_ERR_SHAPE, "sum", "axis 2");
    expect_refused(sn_set(a, sn_softmax(a, -3)), SN_ERR_SHAPE, "softmax", "axis -3");
    expect_refused(sn_set(a, sn_mean(a, 1, -1)), SN_ERR_SHAPE, "mean", "axis");
    expect_refused(sn_set(a, sn_pad(a, 2, 0, 0, 0)), SN_ERR_SHAPE, "pad", "axis 2");
    expect_refused(sn_set(a, sn_take(a, 0, 7)), SN_ERR_SHAPE, "axis 7");
    expect_refused(sn_set(a, sn_index(a, 2)), SN_ERR_SHAPE, "axis 2");
    expect_refused(sn_set(a, sn_gather(a, 0, 0, 0)), SN_ERR_SHAPE, "4x3");
    expect_refused(sn_set(a, sn_select(sn_neg(a), 0, 4)), SN_ERR_INDEX, "4");
}

static void test_dtypes(void) {
    sn_tensor x = zeros(SN_F32, SHAPE(3)), bytes = zeros(SN_U8, SHAPE(3)), whole = zeros(SN_I32, SHAPE(3));
    sn_tensor mask = zeros(SN_BOOL, SHAPE(3));
    expect_refused(sn_set(x, sn_and(x, whole)), SN_ERR_DTYPE, "f32");
    expect_refused(sn_set_sub(mask, mask), SN_ERR_DTYPE, "bool");
    expect_refused(sn_set(x, sn_gather(x, x)), SN_ERR_DTYPE, "f32");
    expect_refused(sn_set(x, sn_gather(x, mask)), SN_ERR_DTYPE, "bool");
    expect_refused(sn_set(x, sn_uniform(x, 0.5, 0)), SN_ERR_DTYPE, "seed");
    expect_refused(sn_set(bytes, sn_add(bytes, -1)), SN_ERR_DTYPE, "-1", "u8");
    expect_refused(sn_set(bytes, 256), SN_ERR_DTYPE, "256", "u8");
    expect_refused(sn_set_mul(whole, INT64_C(1) << 31), SN_ERR_DTYPE, "2147483648", "i32");
    expect_refused(sn_set_add(sn_gather(whole, 0), -0.5), SN_ERR_DTYPE, "scatter", "astype");
    expect_refused(sn_set(whole, sn_pow(whole, -1)), SN_ERR_DTYPE, "negative");
    expect_error(sn_assign(whole, sn_pow(whole, sn_neg(7))), SN_ERR_DTYPE, "negative", "-7");
    expect_error(sn_assign(whole, sn_pow(10, sn_sub(2, 5))), SN_ERR_DTYPE, "negative", "-3");
    expect_error(sn_assign(x, UINT64_MAX), SN_ERR_DTYPE, "18446744073709551615");
}

// A cached plan takes numbers as arguments, and must check each new one.
static void test_constant_out_of_range_in_a_cached_plan(void) {
    sn_tensor bytes = zeros(SN_U8, SHAPE(3));
    for (int step = 200; step <= 300; step += 50) {
        sn_status status = sn_add_assign(bytes, step);
        assert_int_equal(status, step < 256 ? SN_OK : SN_ERR_DTYPE);
    }
    expect_all(bytes, 450 - 256);
}

static void test_destinations(void) {
    sn_tensor x = zeros(SN_F32, SHAPE(6)), read_only = sn_wrap((const float *)x.data, x.device, SN_F32, 6);
    must_run(sn_set(x, 0)); // the same statement is in the cache
    expect_error(sn_assign(read_only, 0), SN_ERR_ARGUMENT, "read-only");
    expect_refused(sn_set(sn_take(read_only, 0, 0), 1), SN_ERR_ARGUMENT, "read-only");
    expect_refused(sn_set(sn_add(x, 1), 1), SN_ERR_ARGUMENT, "destination");
    expect_refused(sn_set(2, x), SN_ERR_ARGUMENT, "destination");
    expect_refused(sn_set(strided_view(x, 0, SHAPE(2, 3), (int64_t[]){0, 1}), 1), SN_ERR_OVERLAP, "overlap");
    expect_refused(sn_set(strided_view(x, 0, SHAPE(2, 3), (int64_t[]){2, 1}), 1), SN_ERR_OVERLAP, "overlap");
    expect_refused(sn_set(sn_windows(sn_lazy(x), 0, 3, 2), 1), SN_ERR_OVERLAP, "overlap");
    expect_refused(sn_set(x, sn_temp()), SN_ERR_ARGUMENT, "temporary");
    expect_all(x, 0);
}

static void test_failed_values_carry_their_error(void) {
    sn_tensor x = zeros(SN_F32, SHAPE(6)), failed = sn_slice(x, 0, 0, 6, 0);
    expect_error(sn_assign(x, sn_sum(x, 5)), SN_ERR_SHAPE); // another error in between
    expect_refused(sn_set(x, sn_tanh(sn_transpose(failed))), SN_ERR_ARGUMENT, "slice", "step");
    expect_refused(sn_set(failed, 1), SN_ERR_ARGUMENT, "slice", "step");
    expect_refused(sn_set(x, (sn_tensor){0}), SN_ERR_ARGUMENT, "tensor");
}

static void test_misuse_of_the_interface(void) {
    sn_tensor x = zeros(SN_F32, SHAPE(6)), sparse = x;
    sparse.layout = SN_CSR;
    expect_refused(sn_set(x, sn_map(NULL, x)), SN_ERR_ARGUMENT, "op");
    expect_refused(sn_set(x, sn_map(sn_op_add, x)), SN_ERR_ARGUMENT, "add");
    expect_refused(sn_set(x, sn_arange(0, 6, 0)), SN_ERR_ARGUMENT, "step");
    expect_refused(sn_set(x, sn_placeholder(x.device, SN_F32, 6)), SN_ERR_ARGUMENT, "placeholder");
    const sn_stmt wrong[] = {
        sn_set(x, sparse),
        sn_set(x, sn_astype(x, (sn_dtype)99)),
        sn_set(x, sn_pad(x, 0, -1, 1, 0)),
        sn_set(x, sn_sum(sn_pad(x, 0, INT64_MAX, INT64_MAX, 0))),
        sn_set(x, sn_sum(sn_outer(sn_shaped(INT64_C(1) << 40), sn_shaped(INT64_C(1) << 40)))),
        sn_set(x, sn_sum(sn_arange(INT64_MIN + 1, INT64_MAX, 1))),
        sn_set(x, sn_sum(sn_expand_dims(sn_shaped(1, 1, 1, 1, 1, 1, 1, 1), 0))),
        sn_set(x, sn_expr_reduce((sn_reduction)99, sn_lazy(x), SCALAR, SN_HERE)),
        sn_set(x, sn_as("a_name_that_is_far_too_long_for_the_sixty_three_bytes_that_are_allowed", x)),
        sn_stmt_(sn_lazy(x), sn_lazy(1), (sn_assignment)99, SN_HERE),
    };
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        describe_case("statement %zu", i);
        sn_plan *plan = (sn_plan *)&plan;
        assert_int_not_equal(sn_run_array(&wrong[i], 1), SN_OK);
        assert_int_not_equal(sn_prepare_array(&plan, &wrong[i], 1), SN_OK);
        assert_null(plan);
    }
    expect_all(x, 0);
    expect_ok(sn_run_array(NULL, 0));
    expect_error(sn_run_array(NULL, 1), SN_ERR_ARGUMENT);
    expect_error(sn_plan_run(NULL), SN_ERR_ARGUMENT);
    expect_error(sn_item(1, (float *)NULL), SN_ERR_ARGUMENT);
    assert_int_not_equal(sn_set_simd("mmx"), SN_OK);
}

static void test_devices(void) {
    sn_tensor host = zeros(SN_F32, SHAPE(6));
    sn_plan *plan;
    expect_error(sn_prepare(&plan, sn_set(host, sn_add(host, sn_placeholder(SN_CUDA, SN_F32, 6)))), SN_ERR_DEVICE,
                 "CPU", "GPU");
    // Never a silent run on the CPU, though the memory would allow it.
    sn_tensor absent = host;
    absent.device = SN_CUDA_AT(sn_cuda_count());
    expect_error(sn_assign(absent, 1), SN_ERR_DEVICE);
    expect_all(host, 0);
}

static void test_memory_for_temporaries_runs_out(void) {
    sn_tensor x = zeros(SN_F64, SCALAR);
    sn_tensor huge = sn_broadcast(x, 1 << 25, 1 << 25);
    expect_refused(sn_set(x, sn_max(sn_dot(sn_exp(huge), sn_sin(huge)))), SN_ERR_MEMORY, "bytes");
    must_run(sn_set(x, 1));
    expect_all(x, 1);
}

TEST_MAIN(ON_HOST(test_message_names_the_line_of_the_mistake), ON_DEVICES(test_shapes), ON_HOST(test_axes),
          ON_HOST(test_dtypes), ON_DEVICES(test_constant_out_of_range_in_a_cached_plan), ON_DEVICES(test_destinations),
          ON_HOST(test_failed_values_carry_their_error), ON_HOST(test_misuse_of_the_interface), ON_HOST(test_devices),
          ON_DEVICES(test_memory_for_temporaries_runs_out))
