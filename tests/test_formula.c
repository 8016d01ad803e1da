// The formula language: what it reads, and that it builds what the macros build.
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/harness.h"

// Runs "d = text", and compares its shape, dtype and values with those of an expression.
static void expect_same_at(const char *site, const char *text, sn_expr expected, const sn_argument *given,
                           size_t count) {
    describe_case("%s", text);
    sn_tensor like;
    expect_ok_at(site, sn_infer(&like, expected, NULL, 0));
    sn_ints shape = {like.shape, like.rank};
    sn_tensor by_macros = blank_tensor(like.dtype, shape), by_formula = blank_tensor(like.dtype, shape);
    expect_ok_at(site, sn_assign(by_macros, expected));

    char formula[256];
    snprintf(formula, sizeof formula, "d = %s", text);
    sn_result result;
    size_t found;
    expect_ok_at(site, sn_formula_results(&result, 1, &found, formula, given, count, site));
    assert_true(sn_same_shape(result.like, like));
    assert_int_equal(result.like.dtype, like.dtype);

    sn_argument arguments[8] = {sn_bind("d", by_formula)};
    for (size_t i = 0; i < count; i++) arguments[i + 1] = given[i];
    expect_ok_at(site, sn_formula_array(formula, arguments, count + 1, site));
    expect_equal_tensors(by_formula, by_macros);
}
#define BIND(x) sn_bind(#x, x)
#define expect_same(text, expected, ...) \
    expect_same_at(SN_HERE, text, sn_lazy(expected), SN_ARRAY_(sn_argument, SN_EACH_(BIND, __VA_ARGS__)), \
                   SN_COUNT_(__VA_ARGS__))

static void expect_number(const char *text, double expected) {
    describe_case("%s", text);
    sn_tensor d = blank_tensor(SN_F64, SCALAR);
    expect_ok(sn_formula(text, d));
    expect_values(d, VALUES(expected));
}

static void test_literals_and_precedence(void) {
    const struct {
        const char *text;
        double value;
    } cases[] = {
        {"d = 1 + 2*3", 7},
        {"d = 8 - 4 - 2", 2},
        {"d = 8/4/2", 1},
        {"d = -2**2", -4},
        {"d = 2**3**2", 512},
        {"d = 2**-2", 0.25},
        {"d = - - +3", 3},
        {"d = -7 // 2 * 10 + -7 % 3", -38},
        {"d = 7 // 0", 0},
        {"d = 1 | 6 ^ 3 & 5", 7},
        {"d = 1 + 1 & 2 == 2", 1},
        {"d = ~5", -6},
        {"d = 0x1f + 0o17 + 0B11 + 1_000", 1049},
        {"d = .5 + 5. + 1e1 + 2_5E-2", 15.75},
        {"d = 9007199254740993 - 9007199254740992", 1},
        {"d = pi", M_PI},
        {"d = -np.inf", -INFINITY},
        {"d = nan", NAN},
        {"d = True", 1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) expect_number(cases[i].text, cases[i].value);
}

static void test_layout_changes_nothing(void) {
    const char *texts[] = {
        "t = 2; d = t + 1",
        "t=2;d=t+1;",
        "\xEF\xBB\xBFt = 2\r\nd = t + 1\r\n",
        "t = 2\rd = t + 1",
        "\n\n\tt\t=\t2 # zwei, \xC3\xA9; t = 5\n  # alone\n    d = t + 1 #",
        "t = 2\nd = (t  # inside brackets\r\n + 1)",
        "t = 2\nd = t \\\n + \\\r\n 1",
        "t = 2;; d = maximum(t + 1,\n 0,)",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) expect_number(texts[i], 3);
}

static void test_decimal_comma_locale(void) {
    if (!setlocale(LC_ALL, "de_DE.UTF-8")) skip_test();
    sn_tensor d = blank_tensor(SN_F64, SCALAR);
    sn_status status = sn_formula("d = 2*1.5", d);
    setlocale(LC_ALL, "C");
    expect_ok(status);
    expect_values(d, VALUES(3));
}

static void test_dense_layer(void) {
    sn_tensor A = random_tensor(SN_F32, SHAPE(5, 7), -1, 1), B = random_tensor(SN_F32, SHAPE(7, 3), -1, 1);
    sn_tensor c = random_tensor(SN_F32, SHAPE(3), -1, 1);
    expect_same("tanh(A @ B + c)", sn_tanh(sn_add(sn_dot(A, B), c)), A, B, c);
    expect_same("2*A @ B", sn_dot(sn_mul(2, A), B), A, B);
    expect_same("dot(B.T, A.T)", sn_dot(sn_transpose(B), sn_transpose(A)), A, B);
    expect_same("outer(c, A)", sn_outer(c, A), A, c);
}

static void test_every_op_has_its_name(void) {
    sn_tensor reals = random_tensor(SN_F32, SHAPE(9), 0.5, 2), integers = random_integers(SN_I32, SHAPE(9), 1, 9);
    for (sn_op_id id = 0; id < SN_OP_USER; id++) {
        const sn_op *op = sn_op_by_id(id);
        sn_tensor x = op->rule == SN_RULE_BITS ? integers : reals;
        const char *operands[] = {NULL, "x", "x, 3", "x, 1, x"};
        sn_expr built[] = {sn_map(op, x), sn_binary(op, x, 3), sn_ternary(op, x, 1, x)};
        char text[64];
        snprintf(text, sizeof text, "%s(%s)", op->name, operands[op->arity]);
        expect_same(text, built[op->arity - 1], x);
    }
}

static void test_reductions(void) {
    const char *names[] = {"sum", "prod", "max",    "min",    "any",       "all",     "mean",
                           "var", "std",  "argmax", "argmin", "logsumexp", "softmax", "log_softmax"};
    sn_tensor x = random_tensor(SN_F32, SHAPE(2, 3, 4), -1, 1);
    for (sn_reduction kind = SN_SUM; kind <= SN_LOG_SOFTMAX; kind++) {
        char text[64];
        snprintf(text, sizeof text, "%s(x, axis=1)", names[kind]);
        expect_same(text, sn_expr_reduce(kind, sn_lazy(x), SN_INTS(1), SN_HERE), x);
    }
    expect_same("sum(x)", sn_sum(x), x);
    expect_same("sum(x, None, keepdims=True)", sn_sum(x, SN_KEEPDIMS), x);
    expect_same("x.max(keepdims=True, axis=(0, -1))", sn_max(x, 0, -1, SN_KEEPDIMS), x);
    expect_same("sum(x, axis=())", x, x);
    expect_same("var(x, 2, ddof=2)", sn_mul(sn_var(x, 2), 2), x);
    expect_same("trace(x)", sn_trace(x), x);
}

static void test_views_and_makers(void) {
    sn_tensor x = counting_tensor(SN_F32, SHAPE(2, 3, 4), 0), i = tensor_of(SN_I32, SHAPE(2), VALUES(2, -3));
    expect_same("x.T", sn_transpose(x), x);
    expect_same("x.mT", sn_swapaxes(x, 1, 2), x);
    expect_same("x.transpose(2, 0, 1)", sn_transpose(x, 2, 0, 1), x);
    expect_same("reshape(x.T, (6, -1))", sn_reshape(sn_lazy(sn_transpose(x)), 6, -1), x);
    expect_same("x.ravel().reshape(x.shape)", x, x);
    expect_same("flip(x, (0, 2))", sn_flip(x, 0, 2), x);
    expect_same("broadcast_to(x, [2, 2, 3, 4])", sn_broadcast(x, 2, 2, 3, 4), x);
    expect_same("expand_dims(x, -2)", sn_expand_dims(x, -2), x);
    expect_same("diagonal(x)", sn_diagonal(x), x);
    expect_same("narrow(x, 2, None, 2)", sn_narrow(x, 2, SN_END, 2), x);
    expect_same("windows(x, 2, 2, step=2)", sn_windows(x, 2, 2, 2), x);
    expect_same("merge_axes(x, 0, 1)", sn_merge_axes(x, 0, 1), x);
    expect_same("take(x, i, axis=1)", sn_take(x, i, 1), x, i);
    expect_same("pad(x, (1, 2), axis=1, constant_values=7)", sn_pad(x, 1, 1, 2, 7), x);
    expect_same("pad(-x[0], 1)", sn_pad(sn_pad(sn_neg(sn_select(x, 0, 0)), 0, 1, 1, 0), 1, 1, 1, 0), x);
    expect_same("concatenate((x, -x), axis=2)", sn_concatenate(2, x, sn_neg(x)), x);
    expect_same("stack([i, i])", sn_broadcast(i, 2, 2), i);
    expect_same("index(x, 1) + index((4,))", sn_add(sn_index(x, 1), sn_index(sn_shaped(4))), x);
    expect_same("arange(9, 0, -len(i) - 1)", sn_arange(9, 0, -3), i);
    expect_same("x / x.size + x.shape[-1]", sn_add(sn_div(x, 24), 4), x);
    expect_same("astype(x, float16)", sn_astype(x, SN_F16), x);
    expect_same("clip(x, max=3)", sn_minimum(x, 3), x);
}

static void test_image_functions(void) {
    sn_tensor x = random_tensor(SN_F32, SHAPE(2, 3, 6, 7), -1, 1);
    expect_same("pad_image(x, 1, 2)", sn_pad_image(x, 1, 2), x);
    expect_same("crop(x, 2, 3)", sn_crop(x, 2, 3), x);
    expect_same("mirror(crop(x, 2, 3, top=4, left=1))", sn_mirror(sn_crop_at(x, 2, 3, 4, 1)), x);
    expect_same("sum_pool(x, 3, 2, 2, 3, 4)", sn_pool_to(SN_SUM, x, 3, 2, 2, 3, 4), x);

    const char *prefixes[] = {[SN_SUM] = "sum", [SN_MAX] = "max", [SN_MEAN] = "mean"};
    for (sn_reduction kind = 0; kind < COUNT_OF(prefixes); kind++) {
        if (!prefixes[kind]) continue;
        char text[64];
        sn_expr y = sn_pool(kind, x, 3, 2, 1);
        snprintf(text, sizeof text, "%s_pool(x, 3, 2, stride=1)", prefixes[kind]);
        expect_same(text, y, x);
        snprintf(text, sizeof text, "%s_unpool(x, y, -y, 3, 2, 1)", prefixes[kind]);
        expect_same(text, sn_unpool(kind, x, y, sn_neg(y), 3, 2, 1), x, y);
        snprintf(text, sizeof text, "%s_pool_channels(x, 3)", prefixes[kind]);
        expect_same(text, sn_pool_channels(kind, x, 3), x);
    }
    sn_expr M = sn_patch2col(x, 3, 2, 1);
    expect_same("patch2col(x, 3, 2, 1)", M, x);
    expect_same("col2patch(M, 3, 2, 1, x.shape)", sn_col2patch(M, 3, 2, 1, 2, 3, 6, 7), M, x);
}

static void test_row_functions(void) {
    sn_tensor q = random_tensor(SN_F32, SHAPE(3, 4), -1, 1), r = random_tensor(SN_F32, SHAPE(3, 4), -1, 1);
    sn_tensor g = random_tensor(SN_F32, SHAPE(3), -1, 1);
    sn_tensor i = tensor_of(SN_I32, SHAPE(3), VALUES(2, 0, 2)), j = tensor_of(SN_I32, SHAPE(3), VALUES(1, 1, 0));
    expect_same("broadcast_axis(g, 1, (2, 3, 4))", sn_broadcast_axis(g, 1, 2, 3, 4), g);
    expect_same("repmat(g, 2)", sn_repmat(g, 2), g);
    expect_same("sum_except(q, 0)", sn_sum_except(q, 0), q);
    expect_same("sum_rows(q)", sn_sum_rows(q), q);
    expect_same("row_dot(q, r)", sn_row_dot(q, r), q, r);
    expect_same("row_dot_at(q, i, r, j)", sn_row_dot_at(q, i, r, j), q, i, r, j);
    expect_same("cosine(q, r, 0.1)", sn_cosine(q, r, 0.1), q, r);
    expect_same("cosine_at(q, i, r, j, 0.1)", sn_cosine_at(q, i, r, j, 0.1), q, i, r, j);
    expect_same("cosine_grad(q, r, g, 0.1)", sn_cosine_grad(q, r, g, 0.1), q, r, g);
    expect_same("tanh_grad(q, r)", sn_tanh_grad(q, r), q, r);
    expect_same("softmax_grad(q, r, axis=0)", sn_softmax_grad(q, r, 0), q, r);
    expect_same("axpby(2, q, 3, r)", sn_axpby(2, q, 3, r), q, r);
    expect_same("accumulate(0.5, old=q, term=r)", sn_accumulate(0.5, q, r), q, r);
    expect_same("q + uniform_between(-1, 3, 7, 8)", sn_add(q, sn_uniform_between(q, -1, 3, 7, 8)), q);

    sn_tensor by_macros = filled_tensor(SN_F32, SHAPE(3, 4), 1), dq = filled_tensor(SN_F32, SHAPE(3, 4), 1);
    must_run(sn_set_add_cosine_grad(by_macros, q, i, r, j, g, 0.1));
    expect_ok(sn_formula("dq[i] += cosine_grad(q[i], r[j], g, 0.1)", dq, q, i, r, j, g));
    expect_equal_tensors(dq, by_macros);
}

SN_BINARY_OP(leaky, x > 0 ? x : y * x);

static void test_users_op(void) {
    sn_tensor x = tensor_of(SN_F32, SHAPE(2), VALUES(-4, 3));
    expect_ok(sn_formula("x = leaky(x, 0.25) + leaky(-2, 0.5)", x, leaky));
    expect_values(x, VALUES(-2, 2));
}

static void test_indexing(void) {
    sn_tensor x = counting_tensor(SN_F32, SHAPE(2, 3, 4), 0), i = tensor_of(SN_I64, SHAPE(5), VALUES(1, 0, -1, 1, -2));
    int k = 1;
    expect_same("x[1]", sn_select(x, 0, 1), x);
    expect_same("x[k, -k]", sn_select(sn_select(x, 0, 1), 0, -1), x, k);
    expect_same("x[:, k:, ::-2*k]", sn_slice(sn_slice(x, 1, 1, SN_END, 1), 2, SN_END, SN_END, -2), x, k);
    expect_same("x[-100:100]", x, x);
    expect_same("x[None, ..., 2, None]", sn_expand_dims(sn_expand_dims(sn_select(x, 2, 2), 0), 3), x);
    expect_same("(x + 1)[0, ..., 1:3]", sn_slice(sn_select(sn_add(x, 1), 0, 0), 1, 1, 3, 1), x);
    expect_same("x[i, i]", sn_gather(x, i, i), x, i);
    expect_same("x[..., i]", sn_take(x, i, 2), x, i);

    // Indices that stand together keep their place; apart, they go first. An integer counts among them.
    expect_same("x[:, 1, i]", sn_take(sn_select(x, 1, 1), i, 1), x, i);
    expect_same("x[1, :, i]", sn_transpose(sn_take(sn_select(x, 0, 1), i, 1)), x, i);
    expect_same("x[i, :, i]", sn_gather(sn_swapaxes(x, 1, 2), i, i), x, i);
    expect_same("x[:, i, ..., i]", sn_gather(sn_transpose(x, 1, 2, 0), i, i), x, i);
}

static void test_destinations(void) {
    sn_tensor M = counting_tensor(SN_F32, SHAPE(2, 2), 0);
    expect_ok(sn_formula("M += 1; M *= 6; M -= 2; M /= 2", M));
    expect_values(M, VALUES(2, 5, 8, 11));
    expect_ok(sn_formula("M //= 2; M %= 3; M **= 2", M));
    expect_values(M, VALUES(1, 4, 1, 4));
    expect_ok(sn_formula("M.T[0] = 7; diagonal(M)[1:] += 1; M = M.T", M));
    expect_values(M, VALUES(7, 7, 4, 5));

    sn_tensor x = counting_tensor(SN_F32, SHAPE(4), 0), i = tensor_of(SN_I32, SHAPE(3), VALUES(1, 1, -1));
    expect_ok(sn_formula("x[1:] = x[:-1]; x[i] += 10", x, i));
    expect_values(x, VALUES(0, 20, 1, 12));
    expect_ok(sn_formula("x[i] = arange(3)", x, i));
    expect_values(x, VALUES(0, 1, 1, 2));
}

static void test_temporaries_are_copies(void) {
    sn_tensor x = counting_tensor(SN_F32, SHAPE(3), 0), d = blank_tensor(SN_F32, SHAPE(3));
    expect_ok(sn_formula("t = x; x = 0; t[0] = 5; t += 1; d = t", x, d));
    expect_values(d, VALUES(6, 2, 3));
    expect_all(x, 0);
}

static void test_random_numbers(void) {
    sn_tensor x = random_tensor(SN_F32, SHAPE(3, 5), 1, 2);
    int seed = 7;
    expect_same("x * uniform(seed, 16)", sn_mul(x, sn_uniform(x, seed, 16)), x, seed);
    expect_same("x * normal(seed, 0, like=x[0])", sn_mul(x, sn_normal(sn_shaped(5), seed, 0)), x, seed);
    expect_same("uniform(seed, 0, (2, 3))", sn_uniform(sn_shaped(2, 3), seed, 0), seed);
    expect_same("normal(seed, 0, size=4)", sn_normal(sn_shaped(4), seed, 0), seed);

    sn_tensor d = blank_tensor(SN_F32, SHAPE(3, 5));
    expect_ok(sn_formula("d = uniform(seed, 0)", d, seed));
    must_run(sn_set(x, sn_uniform(x, seed, 0)));
    expect_equal_tensors(d, x);
}

static void test_binding(void) {
    struct {
        sn_tensor w;
    } holder = {counting_tensor(SN_F32, SHAPE(2), 0)}, *layer = &holder;
    sn_tensor list[] = {blank_tensor(SN_F32, SHAPE(2))};
    const sn_op *f = sn_op_neg;
    sn_expr e = sn_add(layer->w, 1);
    float mean = 10, pi = 3;
    expect_ok(sn_formula("d = f(w) + g(e, 2) + mean + mean(w) + pi*k", sn_as("d", list[0]), layer->w, f,
                         sn_bind("g", sn_op_mul), e, mean, pi, sn_as("k", 100)));
    expect_values(list[0], VALUES(312.5, 313.5));

    sn_expr head = sn_slice(sn_lazy(list[0]), 0, 0, 1, 1);
    expect_ok(sn_formula("head = 0", head));
    expect_values(list[0], VALUES(0, 313.5));
}

#define TEN(p) \
    sn_as(#p "0", 1), sn_as(#p "1", 1), sn_as(#p "2", 1), sn_as(#p "3", 1), sn_as(#p "4", 1), sn_as(#p "5", 1), \
        sn_as(#p "6", 1), sn_as(#p "7", 1), sn_as(#p "8", 1), sn_as(#p "9", 1)

static void test_none_and_32_arguments(void) {
    expect_error(sn_formula("d = 1"), SN_ERR_SYNTAX, "never read");
    sn_tensor d = blank_tensor(SN_I32, SCALAR);
    expect_ok(sn_formula("d = a0+a1+a2+a3+a4+a5+a6+a7+a8+a9 + b0+b1+b2+b3+b4+b5+b6+b7+b8+b9 + "
                         "c0+c1+c2+c3+c4+c5+c6+c7+c8+c9 + last",
                         sn_as("d", d), TEN(a), TEN(b), TEN(c), sn_as("last", 100)));
    expect_values(d, VALUES(130));
}

static void test_long_formulas(void) {
    enum { TERMS = 100000, STATEMENTS = 2000 };
    char *text = case_memory((size_t)TERMS * 2 + 16), *end = stpcpy(text, "d = x");
    for (int i = 0; i < TERMS; i++) end = stpcpy(end, "+1");
    sn_tensor x = counting_tensor(SN_F32, SHAPE(2), 0), d = blank_tensor(SN_F32, SHAPE(2));
    expect_ok(sn_formula(text, d, x));
    expect_values(d, VALUES(TERMS, TERMS + 1));

    end = stpcpy(text, "t0 = x\n");
    for (int i = 0; i < STATEMENTS; i++) end += sprintf(end, "t%d = t%d + 1\n", i + 1, i);
    sprintf(end, "d = t%d", STATEMENTS);
    expect_ok(sn_formula(text, d, x));
    expect_values(d, VALUES(STATEMENTS, STATEMENTS + 1));
}

static void test_results(void) {
    sn_tensor x = sn_placeholder(SN_CUDA, SN_BF16, 4, 6), w = sn_placeholder(SN_CUDA, SN_F32, 6);
    sn_argument arguments[] = {BIND(x), BIND(w)};
    const char *text = "t = x + 1; top = argmax(t, axis=1); w -= 1; y = t; y += 2";
    sn_result results[4];
    size_t found;
    expect_ok(sn_formula_results(NULL, 0, &found, text, arguments, 2, SN_HERE));
    assert_int_equal(found, 3);
    expect_ok(sn_formula_results(results, 4, &found, text, arguments, 2, SN_HERE));

    assert_string_equal(results[0].name, "top");
    assert_int_equal(results[0].argument, -1);
    assert_int_equal(results[0].like.dtype, SN_I64);
    assert_true(sn_same_shape(results[0].like, sn_placeholder(SN_CPU, SN_I64, 4)));
    assert_string_equal(results[1].name, "w");
    assert_int_equal(results[1].argument, 1);
    assert_string_equal(results[2].name, "y");
    assert_true(results[2].reassigned && !results[1].reassigned);
    assert_int_equal(results[2].like.dtype, SN_BF16);
    assert_int_equal(results[2].like.device, SN_CUDA);
}

static void test_prepared(void) {
    sn_tensor x = counting_tensor(SN_F32, SHAPE(4), 0), d = blank_tensor(SN_F32, SHAPE(2));
    double scale = 2;
    int n = 2;
    sn_plan *plan;
    expect_ok(sn_prepare_formula(&plan, "d = scale*x[:n] + n", d, x, scale, n));
    expect_all(d, NAN);
    expect_ok(sn_plan_run(plan));
    expect_values(d, VALUES(2, 4));

    scale = 10;
    expect_ok(sn_plan_run(plan, scale, sn_as("x", sn_flip(x))));
    expect_values(d, VALUES(32, 22));

    // Replacing n as a term but not as the bound would be wrong, so it cannot be replaced.
    n = 1;
    assert_int_not_equal(sn_plan_run(plan, n), SN_OK);
    expect_values(d, VALUES(32, 22));
    sn_plan_free(plan);
}

// x gives a bound, so it cannot be replaced. That must hold even where d, which can be, began as the same tensor.
static void test_prepared_in_place(void) {
    sn_tensor x = counting_tensor(SN_F32, SHAPE(4), 0), d = x;
    sn_plan *plan;
    expect_ok(sn_prepare_formula(&plan, "d = x + arange(len(x))", d, x));
    d = tensor_of(SN_F32, SHAPE(4), VALUES(9, 9, 9, 9));
    sn_status status = sn_plan_run(plan, d);
    sn_plan_free(plan);
    expect_ok(status);
    expect_values(d, VALUES(0, 2, 4, 6));
}

TEST_MAIN(ON_HOST(test_literals_and_precedence), ON_HOST(test_layout_changes_nothing),
          ON_HOST(test_decimal_comma_locale), ON_DEVICES(test_dense_layer), ON_HOST(test_every_op_has_its_name),
          ON_HOST(test_reductions), ON_HOST(test_views_and_makers), ON_DEVICES(test_indexing),
          ON_DEVICES(test_destinations), ON_DEVICES(test_temporaries_are_copies), ON_DEVICES(test_random_numbers),
          ON_HOST(test_binding), ON_HOST(test_none_and_32_arguments), ON_HOST(test_long_formulas),
          ON_HOST(test_image_functions), ON_HOST(test_row_functions), ON_DEVICES(test_users_op), ON_HOST(test_results),
          ON_DEVICES(test_prepared), ON_DEVICES(test_prepared_in_place))
