// The plan cache, prepared plans, and plans of several steps run again and again.
#include <malloc.h>
#include <string.h>

#include "reference/model.h"
#include "support/harness.h"

static uint64_t kernels_made(void) {
    sn_counters now = sn_read_counters();
    return now.compiles + now.disk_hits;
}

static void test_new_numbers_plan_and_compile_nothing(void) {
    sn_tensor w = filled_tensor(SN_F32, SHAPE(100), 0), g = filled_tensor(SN_F32, SHAPE(100), 1);
    sn_counters first = {0};
    uint64_t kernels = 0;
    for (int step = 1; step <= 20; step++) {
        double rate = 0.25 * step;
        must_run(sn_set_sub(w, sn_mul(rate, sn_add(g, sn_lt(sn_uniform(g, step, 100 * step), -step)))));
        expect_ok(sn_formula("w += 2*rate*g", w, g, rate));
        if (step > 1) continue;
        first = sn_read_counters();
        kernels = kernels_made();
    }
    expect_all(w, 0.25 * 210);
    assert_int_equal(sn_read_counters().plans, first.plans);
    assert_int_equal(sn_read_counters().steps, first.steps + 2 * UINT64_C(19));
    assert_int_equal(sn_read_counters().temp_bytes, first.temp_bytes);
    assert_int_equal(kernels_made(), kernels);
}

static void test_other_tensors_of_one_layout_plan_nothing(void) {
    uint64_t plans = 0;
    for (int i = 0; i < 10; i++) {
        sn_tensor x = filled_tensor(SN_F32, SHAPE(8, 16), i), y = blank_tensor(SN_F32, SHAPE(8));
        must_run(sn_set(y, sn_sum(x, 1)));
        expect_all(y, 16 * i);
        if (i == 0) plans = sn_read_counters().plans;
    }
    assert_int_equal(sn_read_counters().plans, plans);
}

static void test_new_batch_sizes_seldom_compile(void) {
    sn_tensor bias = blank_tensor(SN_F32, SHAPE(96)), x = blank_tensor(SN_F32, SHAPE(400, 96));
    uint64_t before = kernels_made();
    for (int64_t batch = 2; batch <= 400; batch += 3) {
        sn_tensor part = sn_narrow(x, 0, 0, batch);
        sn_plan *plan;
        expect_ok(sn_prepare(&plan, sn_set(part, sn_softmax(sn_erf(sn_add(part, bias)), 1))));
        expect_ok(sn_plan_compile(plan));
        sn_plan_free(plan);
        expect_ok(sn_prepare(&plan, sn_set(part, sn_erf(sn_add(part, bias)))));
        expect_ok(sn_plan_compile(plan));
        sn_plan_free(plan);
    }
    assert_in_range(kernels_made() - before, test_device() == SN_CPU ? 0 : 2, test_device() == SN_CPU ? 0 : 12);
}

// Far more plans than the cache holds: it must stay bounded, and plan again what it dropped.
static void test_cache_is_bounded(void) {
    enum { PLANS = 6000 };
    sn_tensor x = filled_tensor(SN_I32, SHAPE(PLANS + 1), 0);
    size_t in_use[3];
    for (int round = 0; round < 3; round++) {
        for (int64_t n = 2; n < PLANS; n++) must_run(sn_set_add(sn_narrow(x, 0, 0, n), sn_shaped(round ? n : 1)));
        for (int64_t n = 2; n < PLANS; n++) must_run(sn_set(sn_narrow(x, 0, 0, n), sn_add(sn_shaped(n), round)));
        in_use[round] = mallinfo2().uordblks;
    }
    expect_all(sn_narrow(x, 0, 0, PLANS - 1), 2);
    assert_true(in_use[2] <= in_use[1] + (1 << 20));
    uint64_t plans = sn_read_counters().plans;
    must_run(sn_set_add(sn_narrow(x, 0, 0, 2), sn_shaped(2)));
    assert_int_equal(sn_read_counters().plans, plans + 1);
}

static void test_settings_are_part_of_the_key(void) {
    sn_tensor x = filled_tensor(SN_F32, SHAPE(50), 0);
    for (int round = 0; round < 4; round++) {
        sn_set_fusion(round % 2);
        uint64_t steps = sn_read_counters().steps;
        must_run(sn_set(x, sn_abs(sn_neg(sn_add(x, 1)))));
        assert_int_equal(sn_read_counters().steps - steps, round % 2 ? 1 : 3);
    }
    expect_all(x, 4);
}

static void test_prepared_plan_on_other_data(void) {
    sn_tensor x = tensor_of(SN_F32, SHAPE(4), VALUES(1, 2, 3, 4)), y = blank_tensor(SN_F32, SHAPE(4));
    sn_plan *plan;
    expect_ok(sn_prepare(&plan, sn_set(sn_as("y", y), sn_mul(sn_as("rate", 2.0), sn_flip(sn_as("x", x))))));
    expect_all(y, NAN);
    expect_ok(sn_plan_run(plan));
    expect_values(y, VALUES(8, 6, 4, 2));

    double rate = 10;
    sn_tensor longer = tensor_of(SN_F32, SHAPE(5), VALUES(5, 6, 7, 8, 9)), head = sn_narrow(longer, 0, 0, 4);
    sn_tensor tail = sn_narrow(longer, 0, 1, 4);
    expect_ok(sn_plan_run(plan, rate, sn_as("x", tail))); // misaligned
    expect_values(y, VALUES(90, 80, 70, 60));
    expect_ok(sn_plan_run(plan, sn_as("x", y))); // in place, and with the first rate again
    expect_values(y, VALUES(120, 140, 160, 180));
    expect_ok(sn_plan_run(plan, sn_as("x", head), sn_as("y", tail))); // shifted
    expect_values(longer, VALUES(5, 16, 14, 12, 10));
    expect_ok(sn_plan_run(plan, sn_as("x", longer), sn_as("y", longer), sn_as("rate", 1))); // longer
    expect_values(longer, VALUES(10, 12, 14, 16, 5));

    expect_error(sn_plan_run(plan, sn_as("x", longer)), SN_ERR_SHAPE, "5", "4");
    assert_int_not_equal(sn_plan_run(plan, longer), SN_OK);
    assert_non_null(strstr(sn_error(), "longer"));
    expect_values(y, VALUES(120, 140, 160, 180));
    expect_ok(sn_plan_run(plan));
    expect_values(y, VALUES(8, 6, 4, 2));
    sn_plan_free(plan);
}

// Two names that shared a tensor when the plan was made are still two names.
static void test_prepared_names_part_ways(void) {
    sn_tensor p = filled_tensor(SN_F32, SHAPE(4), 2), q = filled_tensor(SN_F32, SHAPE(4), 5);
    sn_tensor d = blank_tensor(SN_F32, SHAPE(4));
    sn_plan *plan;
    expect_ok(sn_prepare(&plan, sn_set(d, sn_sub(sn_mul(sn_as("p", p), sn_as("a", 3)), sn_mul(sn_as("q", p), 3)))));
    expect_ok(sn_plan_run(plan, q, sn_as("a", 10)));
    expect_all(d, 5);
    sn_plan_free(plan);
}

// Many steps, temporaries and a product, as a GPU replays from a graph. Arguments stay for a while, then change.
static void test_long_plan_repeated(void) {
    enum { N = 24, RUNS = 30 };
    sn_tensor pair[2] = {filled_tensor(SN_F32, SHAPE(N, N), 0), filled_tensor(SN_F32, SHAPE(N, N), 0)};
    sn_tensor ones = filled_tensor(SN_F32, SHAPE(N, N), 1), total = blank_tensor(SN_F32, SCALAR);
    const char *formula = "x = x.T + step; t = x @ ones; x = x[::-1] + t[0, 0] - t.T; x = x.T; total = sum(x[:, ::-1])";
    sn_plan *plan;
    expect_ok(sn_prepare_formula(&plan, formula, sn_as("x", pair[0]), ones, total, sn_as("step", 0.0)));
    number expected[2] = {0, 0};
    for (int run = 0; run < RUNS; run++) {
        int which = run < 20 ? run / 10 : run % 2;
        double step = run % 10 < 6 ? 1 : run;
        sn_tensor x = pair[which];
        expect_ok(test_variant() ? sn_plan_run(plan, x, step) : sn_formula(formula, x, ones, total, step));
        expected[which] += step;
        if (run % 3 == 0) expect_all(total, expected[which] * N * N);
        // Another statement's temporaries may move the pool.
        sn_tensor other = run == 4 ? filled_tensor(SN_F32, SHAPE(700, 700), 1) : ones;
        if (run == 4 || run == 14) must_run(sn_set(other, sn_transpose(other)));
    }
    sn_plan_free(plan);
    expect_all(pair[0], expected[0]);
    expect_all(pair[1], expected[1]);
}

static void test_buffers_of_temporaries_are_reused(void) {
    sn_tensor m = sn_placeholder(test_device(), SN_F64, 512, 512);
    sn_expr e = sn_lazy(m);
    for (int layer = 0; layer < 10; layer++) e = sn_tanh(sn_dot(e, m));
    assert_in_range(summarize(sn_set(m, e)).temp_bytes, 1, 3 * sizeof(double[512][512]));
}

// Each level uses the one below twice. Unshared, the tree would have 2^200 nodes.
static void test_shared_subexpressions_are_computed_once(void) {
    sn_tensor x = tensor_of(SN_F32, SHAPE(2), VALUES(3, -5));
    sn_expr e = sn_lazy(x);
    for (int level = 0; level < 200; level++) e = sn_mul(sn_add(e, e), 0.5);
    must_run(sn_set(x, e));
    expect_values(x, VALUES(3, -5));

    sn_tensor a = sn_placeholder(test_device(), SN_F64, 500, 500), c = sn_placeholder(test_device(), SN_F64, 500, 500);
    assert_string_equal(summarize(sn_set(c, sn_mul(sn_dot(a, a), sn_tanh(sn_dot(a, a))))).engines, "gemm fused");
}

// Past each limit of one kernel: instructions, operands, outputs and reductions. Each level reads its input twice.
static void test_large_work_is_split(void) {
    model_begin();
    term *x = t_input(random_integers(SN_I32, SHAPE(5, 70), -99, 99));
    for (int i = 0; i < 60; i++) {
        term *row = t_view(x, SN_VIEW_SLICE, SN_INTS(1, i, i + 9, 1));
        model_result(test_variant() ? t_reduce(SN_MAX, row, SN_INTS(1)) : T(mul, row, t_integer(i)), SN_I32);
    }
    model_check();

    sn_tensor u = filled_tensor(SN_I32, SHAPE(200), 1), smooth = blank_tensor(SN_I32, SHAPE(200 - 30));
    sn_expr e = sn_lazy(u);
    for (int level = 0; level < 30; level++) e = sn_add(sn_slice(e, 0, 1, SN_END, 1), sn_slice(e, 0, 0, -1, 1));
    must_run(sn_set(smooth, e));
    expect_all(smooth, 1 << 30);
}

static void test_explanation(void) {
    sn_tensor m = sn_placeholder(test_device(), SN_F32, 64, 64);
    sn_plan *plan;
    expect_ok(sn_prepare(&plan, sn_set(m, sn_tanh(sn_transpose(m)))));
    assert_non_null(strstr(explanation(plan, 0), "shares memory"));
    assert_non_null(strstr(explanation(plan, SN_EXPLAIN_JSON), "\"steps\""));
    if (test_device() != SN_CPU) assert_non_null(strstr(explanation(plan, SN_EXPLAIN_SOURCE), "__global__"));
    assert_int_not_equal(sn_plan_run(plan), SN_OK);
    sn_plan_free(plan);
}

TEST_MAIN(ON_DEVICES(test_new_numbers_plan_and_compile_nothing),
          ON_DEVICES(test_other_tensors_of_one_layout_plan_nothing),
          ON_DEVICES_OR_DRY(test_new_batch_sizes_seldom_compile, 1), ON_HOST(test_cache_is_bounded),
          ON_DEVICES(test_settings_are_part_of_the_key), ON_DEVICES(test_prepared_plan_on_other_data),
          ON_DEVICES(test_prepared_names_part_ways), ON_DEVICES_TIMES(test_long_plan_repeated, 2),
          ON_DEVICES_OR_DRY(test_buffers_of_temporaries_are_reused, 1),
          ON_DEVICES_OR_DRY(test_shared_subexpressions_are_computed_once, 1),
          ON_DEVICES_OR_DRY(test_large_work_is_split, 2), ON_DEVICES_OR_DRY(test_explanation, 1))
