// The planner's overlap analysis. A race seldom shows in a small result, so most of these tests read the plan.
#include "support/harness.h"

enum { MEMORY_BYTES = 4096, TRIALS = 6000 };

static sn_tensor random_layout(sn_tensor memory, sn_ints shape) {
    static const sn_dtype dtypes[] = {SN_U8, SN_F16, SN_F32, SN_F32, SN_F32, SN_F64};
    memory.dtype = dtypes[random_int(0, COUNT_OF(dtypes) - 1)];
    int64_t strides[3];
    for (int axis = 0; axis < shape.count; axis++) strides[axis] = random_int(-9, 12);
    int64_t start = MEMORY_BYTES / 2 + random_int(-40, 40);
    return strided_view(memory, start / (int64_t)sn_dtype_size(memory.dtype), shape, strides);
}

static const char *address_of(sn_tensor x, int64_t position) {
    int64_t offset = 0;
    for (int axis = x.rank; axis-- > 0; position /= x.shape[axis]) offset += position % x.shape[axis] * x.strides[axis];
    return (const char *)x.data + offset * (int64_t)sn_dtype_size(x.dtype);
}

// Whether an element of a shares a byte with one of b, at the same position or at another.
static bool touch(sn_tensor a, sn_tensor b, bool at_same_position) {
    for (int64_t i = 0; i < element_count(a); i++) {
        for (int64_t j = 0; j < element_count(b); j++) {
            const char *first = address_of(a, i), *second = address_of(b, j);
            bool shares = first < second + sn_dtype_size(b.dtype) && second < first + sn_dtype_size(a.dtype);
            if (shares && (i == j) == at_same_position) return true;
        }
    }
    return false;
}

static const char *layout_text(sn_tensor x, sn_tensor memory) {
    const char *text = case_text("%s at byte %td", sn_dtype_name(x.dtype), (char *)x.data - (char *)memory.data);
    for (int axis = 0; axis < x.rank; axis++)
        text = case_text("%s, %ld by %ld", text, (long)x.shape[axis], (long)x.strides[axis]);
    return text;
}

static void test_against_brute_force(void) {
    sn_tensor memory = sn_placeholder(test_device(), SN_U8, MEMORY_BYTES);
    for (int64_t trial = 0; trial < scaled(TRIALS); trial++) {
        int64_t sizes[3];
        sn_ints shape = {sizes, (int)random_int(1, 3)};
        for (int axis = 0; axis < shape.count; axis++) sizes[axis] = random_int(1, 4);
        sn_tensor to = random_layout(memory, shape), from = random_layout(memory, shape);
        describe_case("%s from %s", layout_text(to, memory), layout_text(from, memory));
        if (touch(to, to, false)) {
            sn_plan *plan;
            expect_error(sn_prepare(&plan, sn_set(to, sn_add(from, 1))), SN_ERR_OVERLAP);
        } else if (touch(to, from, false)) {
            assert_true(summarize(sn_set(to, sn_add(from, 1))).temp_bytes > 0);
        } else if (!touch(to, from, true)) {
            assert_int_equal(summarize(sn_set(to, sn_add(from, 1))).temp_bytes, 0);
        }
        end_case();
    }
}

static void test_temporaries_only_where_overlap_demands(void) {
    sn_tensor m = sn_placeholder(test_device(), SN_F32, 100, 100), x = sn_flatten(m);
    sn_tensor left = sn_narrow(m, 1, 0, 50), right = sn_narrow(m, 1, 50, 50);
    sn_tensor even = sn_slice(x, 0, 0, SN_END, 2), odd = sn_slice(x, 0, 1, SN_END, 2);
    assert_int_equal(summarize(sn_set(m, sn_add(m, sn_exp(m)))).temp_bytes, 0);
    assert_int_equal(summarize(sn_set(sn_transpose(m), sn_exp(sn_transpose(m)))).temp_bytes, 0);
    assert_int_equal(summarize(sn_set(left, right)).temp_bytes, 0);
    assert_int_equal(summarize(sn_set(even, odd)).temp_bytes, 0);
    assert_in_range(summarize(sn_set(m, sn_transpose(m))).temp_bytes, 40000, 40256);
}

// Tensors of different dtypes in one piece of memory.
static void test_overlap_is_judged_in_bytes(void) {
    int64_t n = scaled(300000);
    sn_tensor words = random_integers(SN_I32, SHAPE(n), INT32_MIN, INT32_MAX);
    sn_tensor bytes = sn_wrap(words.data, words.device, SN_U8, n), reals = sn_wrap(words.data, words.device, SN_F32, n);
    const number *expected = read_tensor(bytes);
    must_run(sn_set(words, bytes));
    expect_values(words, expected, n);
    must_run(sn_set(reals, words), sn_set(bytes, reals));
    expect_values(bytes, expected, n);

    // A later statement reads the bits that an earlier one wrote.
    sn_tensor copy = blank_tensor(SN_I32, SHAPE(n));
    must_run(sn_set(reals, 1), sn_set(copy, words));
    expect_all(copy, 0x3f800000);
}

TEST_MAIN(ON_DEVICES_OR_DRY(test_temporaries_only_where_overlap_demands, 1),
          ON_DEVICES(test_overlap_is_judged_in_bytes), ON_HOST(test_against_brute_force))
