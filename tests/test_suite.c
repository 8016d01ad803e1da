// The benchmark's formulas: right through both front ends, and one kernel each.
#include "reference/model.h"
#include "support/harness.h"

static sn_argument arguments[8];
static size_t argument_count;

// An input of the model, and an argument of the formula.
static term *operand(const char *name, sn_ints shape) {
    term *t = t_input(random_tensor(SN_F32, shape, -2, 2));
    arguments[argument_count++] = sn_bind(name, t->tensor);
    return t;
}

static term *times(double scale, term *x) {
    return T(mul, t_real(scale), x);
}

static term *along_rows(sn_reduction kind, term *x) {
    return t_reduce(kind, x, SN_INTS(1, SN_KEEPDIMS));
}

static const char *axpby(int64_t n) {
    term *sum = T(add, times(2.5, operand("x", SHAPE(n, n))), times(0.5, operand("y", SHAPE(n, n))));
    model_assign(operand("d", SHAPE(n, n)), SN_SET, T(add, sum, t_integer(1)));
    return "d = 2.5*x + 0.5*y + 1";
}

static const char *bias_gelu(int64_t n) {
    term *sum = T(add, operand("x", SHAPE(n, n)), operand("b", SHAPE(n)));
    model_assign(operand("d", SHAPE(n, n)), SN_SET, T(gelu_tanh, sum));
    return "d = gelu_tanh(x + b)";
}

static const char *transpose(int64_t n) {
    term *turned = t_view(operand("y", SHAPE(n, n)), SN_VIEW_TRANSPOSE, SN_INTS(1, 0));
    term *sum = T(add, operand("x", SHAPE(n, n)), turned);
    model_assign(operand("d", SHAPE(n, n)), SN_SET, sum);
    return "d = x + y.T";
}

static term *neighbours(term *u, int64_t row, int64_t column) {
    int64_t length = u->value.shape[0] - 2;
    return t_view(t_view(u, SN_VIEW_CROP, SN_INTS(0, row, length)), SN_VIEW_CROP, SN_INTS(1, column, length));
}

static const char *stencil(int64_t n) {
    term *u = operand("u", SHAPE(n, n)), *sum = T(add, neighbours(u, 0, 1), neighbours(u, 2, 1));
    sum = T(add, T(add, sum, neighbours(u, 1, 0)), neighbours(u, 1, 2));
    model_assign(operand("d", SHAPE(n - 2, n - 2)), SN_SET, times(0.25, sum));
    return "d = 0.25*(u[:-2,1:-1] + u[2:,1:-1] + u[1:-1,:-2] + u[1:-1,2:])";
}

static const char *adam(int64_t n) {
    term *w = operand("w", SHAPE(n, n)), *m = operand("m", SHAPE(n, n)), *v = operand("v", SHAPE(n, n));
    term *g = operand("g", SHAPE(n, n));
    model_assign(m, SN_SET, T(add, times(0.9, m), times(0.1, g)));
    model_assign(v, SN_SET, T(add, times(0.999, v), T(mul, times(0.001, g), g)));
    model_assign(w, SN_SET_SUB, T(div, times(0.001, m), T(add, T(sqrt, T(abs, v)), t_real(1e-8))));
    return "m = 0.9*m + 0.1*g; v = 0.999*v + 0.001*g*g; w -= 0.001*m/(sqrt(abs(v)) + 1e-8)";
}

static const char *lstm(int64_t n) {
    term *z = operand("z", SHAPE(n, 4, n / 2)), *c = operand("c", SHAPE(n, n / 2)), *gates[4];
    for (int i = 0; i < 4; i++)
        gates[i] = t_map(i == 2 ? sn_op_tanh : sn_op_sigmoid, (term *[]){t_view(z, SN_VIEW_SELECT, SN_INTS(1, i))});
    model_assign(c, SN_SET, T(add, T(mul, gates[1], c), T(mul, gates[0], gates[2])));
    model_assign(operand("h", SHAPE(n, n / 2)), SN_SET, T(mul, gates[3], T(tanh, c)));
    return "c = sigmoid(z[:,1])*c + sigmoid(z[:,0])*tanh(z[:,2]); h = sigmoid(z[:,3])*tanh(c)";
}

static const char *softmax(int64_t n) {
    term *x = operand("x", SHAPE(n, n)), *e = model_let(T(exp, T(sub, x, along_rows(SN_MAX, x))));
    model_assign(operand("d", SHAPE(n, n)), SN_SET, T(div, e, along_rows(SN_SUM, e)));
    return "e = exp(x - max(x, axis=1, keepdims=True)); d = e / sum(e, axis=1, keepdims=True)";
}

static const char *layernorm(int64_t n) {
    term *s = model_let(T(add, operand("x", SHAPE(n, n)), operand("r", SHAPE(n, n))));
    term *t = model_let(T(sub, s, along_rows(SN_MEAN, s)));
    term *unit = T(mul, t, T(rsqrt, T(add, along_rows(SN_MEAN, T(mul, t, t)), t_real(1e-5))));
    term *shifted = T(add, T(mul, unit, operand("g", SHAPE(n))), operand("b", SHAPE(n)));
    model_assign(operand("d", SHAPE(n, n)), SN_SET, shifted);
    return "s = x + r; t = s - mean(s, axis=1, keepdims=True);"
           "d = t*rsqrt(mean(t*t, axis=1, keepdims=True) + 1e-5)*g + b";
}

static const char *sqdist(int64_t n) {
    term *squares = T(pow, T(sub, operand("x", SHAPE(n, n)), operand("y", SHAPE(n, n))), t_integer(2));
    model_assign(operand("d", SCALAR), SN_SET, t_reduce(SN_SUM, squares, SCALAR));
    return "d = sum((x - y)**2)";
}

static const char *colsum(int64_t n) {
    term *y = operand("y", SHAPE(n, n)), *terms = T(mul, operand("g", SHAPE(n, n)), T(sub, t_integer(1), T(mul, y, y)));
    model_assign(operand("d", SHAPE(n)), SN_SET, t_reduce(SN_SUM, terms, SN_INTS(0)));
    return "d = sum(g*(1 - y*y), axis=0)";
}

static const char *gemv(int64_t n) {
    term *sum = T(add, t_dot(operand("W", SHAPE(n, n)), operand("x", SHAPE(n))), operand("c", SHAPE(n)));
    model_assign(operand("d", SHAPE(n)), SN_SET, T(tanh, sum));
    return "d = tanh(W @ x + c)";
}

static const char *ger(int64_t n) {
    term *update = times(0.01, t_outer(operand("x", SHAPE(n)), operand("y", SHAPE(n))));
    model_assign(operand("W", SHAPE(n, n)), SN_SET_SUB, update);
    return "W -= 0.01*outer(x, y)";
}

static const char *(*const rows[])(int64_t n) = {axpby,   bias_gelu, transpose, stencil, adam, lstm,
                                                 softmax, layernorm, sqdist,    colsum,  gemv, ger};

// Gives the model the variant's row, and returns its formula.
static const char *build_row(int64_t n) {
    model_begin();
    argument_count = 0;
    return rows[test_variant()](n);
}

static void test_values(void) {
    const int64_t sizes[] = {16, 64, 4 + scaled(174), test_device() == SN_CPU ? 256 : 4 * scaled(256)};
    for (size_t i = 0; i < COUNT_OF(sizes) - test_is_dry(); i++) {
        const char *formula = build_row(sizes[i]);
        assert_true(model_check() > 0.99);
        if (test_is_dry()) continue;
        if (i == 1) model_check_unfused();
        model_rewind();
        expect_ok(sn_formula_array(formula, arguments, argument_count, SN_HERE));
        model_compare();
    }
}

static void expect_one_step(sn_status status, sn_plan *const *plan) {
    expect_ok(status);
    plan_summary summary = summarize_plan(*plan);
    describe_case("%s", explanation(*plan, 0));
    sn_plan_free(*plan);
    bool may_call_blas = test_device() == SN_CPU && rows[test_variant()] == gemv;
    assert_in_range(summary.steps, 1, may_call_blas ? 2 : 1);
    assert_int_equal(summary.temp_bytes, 0);
}

static void test_macros_take_one_step(void) {
    build_row(64);
    size_t count;
    const sn_stmt *statements = model_statements(&count);
    sn_plan *plan;
    expect_one_step(sn_prepare_array(&plan, statements, count), &plan);
}

// Each size of a row built at n = 64 is scaled up.
static void test_formula_takes_one_step(void) {
    const char *formula = build_row(64);
    for (int64_t n = 64; n <= 8192; n *= n == 64 ? 16 : 8) {
        sn_argument large[COUNT_OF(arguments)];
        for (size_t i = 0; i < argument_count; i++) {
            sn_tensor like;
            expect_ok(sn_infer(&like, arguments[i].value, NULL, 0));
            for (int axis = 0; axis < like.rank; axis++) {
                int64_t size = like.shape[axis];
                like.shape[axis] = size == 32 ? n / 2 : size > 32 ? size - 64 + n : size;
            }
            large[i] = sn_bind(arguments[i].name, sn_placeholder_shaped(test_device(), SN_F32, like.rank, like.shape));
        }
        sn_plan *plan;
        expect_one_step(sn_prepare_formula_array(&plan, formula, large, argument_count, SN_HERE), &plan);
    }
}

TEST_MAIN(ON_TARGETS_OR_DRY(test_values, COUNT_OF(rows)), ON_DEVICES_OR_DRY(test_macros_take_one_step, COUNT_OF(rows)),
          ON_DEVICES_OR_DRY(test_formula_takes_one_step, COUNT_OF(rows)))
