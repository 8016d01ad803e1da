// Repeated formulas: they plan nothing again, and nothing that differs between two calls is taken from the first.
#include <pthread.h>

#include "support/harness.h"

static uint64_t plans_made(void) {
    return sn_read_counters().plans;
}

static void test_repeat_plans_nothing(void) {
    sn_tensor d = blank_tensor(SN_F32, SHAPE(2));
    uint64_t after_first = 0;
    for (int i = 0; i < 5; i++) {
        sn_tensor x = filled_tensor(SN_F32, SHAPE(2), i);
        double a = 0.5 + i;
        expect_ok(sn_formula("d = a*x + 1", d, a, x));
        expect_all(d, a * i + 1);
        if (i == 0) after_first = plans_made();
    }
    assert_int_equal(plans_made(), after_first);
}

static void test_moving_slice_keeps_its_plan(void) {
    enum { ROWS = 40, WIDTH = 16 }; // whole rows keep the alignment
    sn_tensor X = blank_tensor(SN_F32, SHAPE(ROWS, WIDTH)), d = blank_tensor(SN_F32, SCALAR);
    must_run(sn_set(X, sn_index(X, 0)));
    uint64_t after_first = 0;
    for (int i = 0; i + 4 <= ROWS; i++) {
        expect_ok(sn_formula("d = max(X[i:i+4]) + min(X[i]) + i", d, X, i));
        expect_all(d, 3 * i + 3);
        if (i == 0) after_first = plans_made();
    }
    assert_int_equal(plans_made(), after_first);
}

static void test_reused_buffers(void) {
    sn_tensor d = blank_tensor(SN_F32, SCALAR);
    char text[32], first[2] = "", second[2] = "";
    for (int i = 0; i < 8; i++) {
        snprintf(text, sizeof text, "d = p %c q", i % 2 ? '+' : '-');
        *first = i & 2 ? 'q' : 'p';
        *second = i & 2 ? 'p' : 'q';
        sn_argument arguments[] = {sn_bind("d", d), sn_bind(first, 5), sn_bind(second, 3)};
        expect_ok(sn_formula_array(text, arguments, 3, SN_HERE));
        expect_all(d, i % 2 ? 8 : i & 2 ? -2 : 2);
    }
}

static void test_same_text_other_names(void) {
    sn_tensor d = blank_tensor(SN_F32, SCALAR);
    const char *text = "d = p - q";
    int p = 5, q = 3;
    expect_ok(sn_formula(text, d, p, q));
    expect_all(d, 2);
    expect_ok(sn_formula(text, q, d, p));
    expect_all(d, 2);
    for (int swap = 0; swap < 4; swap++) {
        expect_ok(sn_formula(text, d, sn_as(swap % 2 ? "q" : "p", p), sn_as(swap % 2 ? "p" : "q", q)));
        expect_all(d, swap % 2 ? -2 : 2);
    }
}

static sn_status pick(sn_tensor d, sn_tensor x, sn_expr i, const sn_op *f) {
    return sn_formula("d = f(x[i])", d, x, i, f);
}

static void test_changed_kinds(void) {
    sn_tensor x = tensor_of(SN_F32, SHAPE(3), VALUES(1, 2, 3)), d = blank_tensor(SN_F32, SHAPE(2));
    sn_tensor list = tensor_of(SN_I32, SHAPE(2), VALUES(1, 0));
    for (int round = 0; round < 2; round++) {
        expect_ok(pick(d, x, sn_lazy(list), sn_op_neg));
        expect_values(d, VALUES(-2, -1));
        expect_ok(pick(d, x, sn_lazy(list), sn_op_square));
        expect_values(d, VALUES(4, 1));
        expect_ok(pick(d, x, sn_lazy(round), sn_op_neg));
        expect_all(d, -1 - round);
        expect_ok(pick(d, x, sn_add(list, round), sn_op_neg));
        expect_values(d, VALUES(-2 - round, -1 - round));
        expect_error(pick(d, x, sn_lazy(1.0), sn_op_neg), SN_ERR_SYNTAX, "integer");
    }
}

static void test_values_that_shape_the_tree(void) {
    sn_tensor M = tensor_of(SN_F32, SHAPE(2, 2), VALUES(1, 2, 3, 4)), d = blank_tensor(SN_F32, SHAPE(2));
    for (int axis = 0; axis < 2; axis++) {
        expect_ok(sn_formula("d = sum(M, axis)", d, M, axis));
        expect_values(d, VALUES(4 - axis, 6 + axis));
    }
    for (int k = 1; k >= -1; k -= 2) {
        expect_ok(sn_formula("d = 2**k", d, k));
        expect_all(d, k > 0 ? 2 : 0.5);
    }
    for (int p = 2; p <= 3; p++) {
        expect_ok(sn_formula("d = M[0]**p", d, M, p));
        expect_values(d, VALUES(1, 1 << p));
    }
}

static void test_changed_shapes(void) {
    sn_tensor d = blank_tensor(SN_F32, SCALAR);
    const int64_t sizes[] = {2, 2, 2};
    for (int round = 0; round < 8; round++) {
        int rank = round % 4;
        sn_tensor x = filled_tensor(SN_F32, (sn_ints){sizes, rank}, 0);
        expect_ok(sn_formula("d = sum(pad(x, 1) + 1)", d, x));
        expect_all(d, 1 << 2 * rank);
        expect_ok(sn_formula("d = sum(arange(x.size) >= 0)", d, x));
        expect_all(d, 1 << rank);
    }
}

static void test_overlap_is_checked_again(void) {
    sn_tensor M = tensor_of(SN_F32, SHAPE(2, 2), VALUES(1, 2, 3, 4));
    sn_tensor destinations[] = {blank_tensor(SN_F32, SHAPE(2, 2)), M};
    for (int i = 0; i < 2; i++) {
        expect_ok(sn_formula("d = M.T", sn_as("d", destinations[i]), M));
        expect_values(destinations[i], VALUES(1, 3, 2, 4));
    }
}

static void test_one_operand_under_two_names(void) {
    sn_tensor d = blank_tensor(SN_F32, SCALAR);
    sn_expr five = sn_lazy(filled_tensor(SN_F32, SCALAR, 5)), two = sn_lazy(filled_tensor(SN_F32, SCALAR, 2));
    for (int i = 0; i < 4; i++) {
        expect_ok(sn_formula("d = p - q + k*1", d, sn_bind("p", five), sn_bind("q", i % 2 ? two : five),
                             sn_bind("k", 1 + i)));
        expect_all(d, 1 + i + (i % 2 ? 3 : 0));
    }
}

static void test_errors_name_their_own_call(void) {
    sn_tensor d = blank_tensor(SN_F32, SHAPE(2));
    sn_argument arguments[] = {sn_bind("d", d), sn_bind("x", d)};
    expect_ok(sn_formula_array("d = d + x", arguments, 2, "first.c:1"));
    arguments[1] = sn_bind("x", blank_tensor(SN_F32, SHAPE(3)));
    expect_error(sn_formula_array("d = d + x", arguments, 2, "second.c:2"), SN_ERR_SHAPE, "second.c:2: ", "^");
}

static void test_more_formulas_than_fit(void) {
    enum { FORMULAS = 700, PADDING = 100000 };
    sn_tensor d = blank_tensor(SN_I32, SCALAR);
    char *text = case_memory(PADDING + 32);
    for (int i = 0; i < 2 * FORMULAS; i++) {
        sprintf(text, "d = %*d", i % 300 < 4 ? PADDING : 1, i % FORMULAS);
        expect_ok(sn_formula(text, d));
        expect_all(d, i % FORMULAS);
    }
}

enum { THREADS = 8, CALLS = 200 };

static void *accumulate(void *total) {
    sn_tensor sum = sn_wrap((double *)total, SN_CPU, SN_F64, 1);
    for (int i = 0; i < CALLS; i++)
        if (sn_formula("sum += i", sum, i) != SN_OK) break;
    return NULL;
}

static void test_threads_share_a_text(void) {
    pthread_t threads[THREADS];
    double totals[THREADS] = {0};
    for (int i = 0; i < THREADS; i++) assert_int_equal(pthread_create(&threads[i], NULL, accumulate, &totals[i]), 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++) assert_int_equal((int)totals[i], CALLS * (CALLS - 1) / 2);
}

TEST_MAIN(ON_DEVICES(test_repeat_plans_nothing), ON_DEVICES(test_moving_slice_keeps_its_plan),
          ON_HOST(test_reused_buffers), ON_HOST(test_same_text_other_names), ON_HOST(test_changed_kinds),
          ON_HOST(test_values_that_shape_the_tree), ON_HOST(test_changed_shapes),
          ON_HOST(test_one_operand_under_two_names), ON_DEVICES(test_overlap_is_checked_again),
          ON_HOST(test_errors_name_their_own_call), ON_HOST(test_more_formulas_than_fit),
          ON_HOST(test_threads_share_a_text))
