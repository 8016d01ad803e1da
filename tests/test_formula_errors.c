// What formulas refuse, and what they say about it.
#include <string.h>

#include "support/harness.h"

// Each formula is over d and x, both f32[3], and M, f32[2,3]. A `$` marks where the caret belongs.
typedef struct mistake {
    const char *text;
    sn_status status;
    const char *phrase;
} mistake;

static const mistake mistakes[] = {
    {"$", SN_ERR_SYNTAX, "expected a statement"},
    {"d = x +$", SN_ERR_SYNTAX, "the formula ends"},
    {"d = x + $* M", SN_ERR_SYNTAX, "found '*'"},
    {"d = x $M", SN_ERR_SYNTAX, "expected an operator"},
    {"d = exp$(x + (M)", SN_ERR_SYNTAX, "never closed"},
    {"d = x$[1:", SN_ERR_SYNTAX, "never closed"},
    {"d = (x$]", SN_ERR_SYNTAX, "',' or ')'"},
    {"d = x$)", SN_ERR_SYNTAX, "found ')'"},
    {"d = x$[]", SN_ERR_SYNTAX, "no index"},
    {"x $+ M", SN_ERR_SYNTAX, "an assignment"},
    {"d $== x", SN_ERR_SYNTAX, "an assignment"},
    {"d = x $= M", SN_ERR_SYNTAX, "one '='"},
    {"d$, x = M", SN_ERR_SYNTAX, "one destination"},
    {"$exp(d) = x + M", SN_ERR_SYNTAX, "can be assigned to"},
    {"$None = x", SN_ERR_SYNTAX, "can be assigned to"},
    {"d = 0 < x $< 1", SN_ERR_SYNTAX, "cannot be chained"},
    {"d = x > 0 & x $< 1", SN_ERR_SYNTAX, "with the brackets"},
    {"d = x $and M", SN_ERR_SYNTAX, "(a) & (b)"},
    {"d = x $if M else 0", SN_ERR_SYNTAX, "where("},
    {"d = x * $1.0f", SN_ERR_SYNTAX, "'1.0f' is not a number"},
    {"d = x * $0x", SN_ERR_SYNTAX, "not a number"},
    {"d = x * $1__0", SN_ERR_SYNTAX, "not a number"},
    {"d = x * $010", SN_ERR_SYNTAX, "cannot start with 0"},
    {"d = x * $9223372036854775808", SN_ERR_DTYPE, "64 bits"},
    {"d = x * 10$**20 + M", SN_ERR_DTYPE, "64-bit"},
    {"d = x $\xE2\x88\x92 1", SN_ERR_SYNTAX, "U+2212"},
    {"d = x$\xC2\xA0+ 1", SN_ERR_SYNTAX, "U+00A0"},
    {"d = x $\xFF", SN_ERR_SYNTAX, "0xFF"},
    {"d = x $\xE2", SN_ERR_SYNTAX, "0xE2"},
    {"d = astype(x, $'f32')", SN_ERR_SYNTAX, "no strings"},
    {"d = x + $y", SN_ERR_SYNTAX, "unknown name 'y' (the arguments are d, x, M)"},
    {"$t += x", SN_ERR_SYNTAX, "unknown name 't'"},
    {"t = $t + x", SN_ERR_SYNTAX, "unknown name 't'"},
    {"d = $expo(x)", SN_ERR_SYNTAX, "unknown function 'expo'"},
    {"d = $x(M)", SN_ERR_SYNTAX, "not a function"},
    {"d = x.$t", SN_ERR_SYNTAX, "unknown attribute 't'"},
    {"d = x$", SN_ERR_SYNTAX, "'M' is not used"},
    {"$t = M; d = x", SN_ERR_SYNTAX, "never read"},
    {"d = $exp(x, M)", SN_ERR_SYNTAX, "takes 1 argument, not 2"},
    {"d = sum(M, $dim=0)", SN_ERR_SYNTAX, "no parameter dim"},
    {"d = sum(M, 0, $axis=0)", SN_ERR_SYNTAX, "two values for axis"},
    {"d = sum(M, 0, $True)", SN_ERR_SYNTAX, "too many"},
    {"d = sum(axis=0, $M)", SN_ERR_SYNTAX, "after a keyword"},
    {"d = $reshape(M)", SN_ERR_SYNTAX, "needs a value for shape"},
    {"d = max(M, $x)", SN_ERR_SYNTAX, "call maximum"},
    {"d = x + sum(M, 0, keepdims=$x)", SN_ERR_SYNTAX, "True or False"},
    {"d = x + M[$0.5]", SN_ERR_SYNTAX, "integer"},
    {"d = M[:$x]", SN_ERR_SYNTAX, "integer"},
    {"d = M[0, x $> 0]", SN_ERR_DTYPE, "boolean mask"},
    {"d = x + M[$[0, 1]]", SN_ERR_SYNTAX, "a list"},
    {"d = x + M[..., $...]", SN_ERR_SYNTAX, "only one '...'"},
    {"d = $(x, M)", SN_ERR_SYNTAX, "a tuple"},
    {"d = astype(x, $M)", SN_ERR_SYNTAX, "float32"},
    {"d = $concatenate(x, M)", SN_ERR_SYNTAX, "a tuple"},
    {"d = x + $pad(M, ((1, 1), (1, 1), (1, 1)))", SN_ERR_SHAPE, "one for each axis"},
    {"d = x + $dot(M, M[None])", SN_ERR_SHAPE, "a vector or a matrix"},
    {"t = $uniform(1, 0); d = t + x + M", SN_ERR_SHAPE, "like="},

    // The planner finds these.
    {"d = exp(M $@ M) + x", SN_ERR_SHAPE, "M is 2x3"},
    {"d = x[:len(x)] $+ M.T", SN_ERR_SHAPE, "3x2"},
    {"d = x; d = 1 + (x $+ M.T)", SN_ERR_SHAPE, "3x2"},
    {"d $= M + x", SN_ERR_SHAPE, "2x3"},
    {"d = x + $sum(M, axis=2)", SN_ERR_SHAPE, "axis 2"},
    {"d = x $& M[0]", SN_ERR_DTYPE, "f32"},
    {"d = M[0] + x$[:, :]", SN_ERR_SHAPE, "axis 1"},
    {"d = M[0] + x$[:, ..., :]", SN_ERR_SHAPE, "axis 1"},
    {"d = M[0] + x$[::0]", SN_ERR_ARGUMENT, "step"},
};

static void test_mistake(void) {
    const mistake *m = &mistakes[test_variant()];
    describe_case("%s", m->text);
    int column = (int)strcspn(m->text, "$");
    char text[128], shown[300];
    snprintf(text, sizeof text, "%.*s%s", column, m->text, m->text + column + 1);
    snprintf(shown, sizeof shown, "\n    %s\n    %*s^", text, column, "");

    sn_tensor d = filled_tensor(SN_F32, SHAPE(3), 5), x = filled_tensor(SN_F32, SHAPE(3), 1);
    sn_tensor M = filled_tensor(SN_F32, SHAPE(2, 3), 1);
    for (int call = 0; call < 2; call++) {
        expect_error(sn_formula(text, d, x, M), m->status, m->phrase, shown);
        assert_memory_equal(sn_error(), __FILE__ ":", strlen(__FILE__ ":"));
        assert_null(strstr(sn_error() + 1, __FILE__));
    }
    expect_all(d, 5);
}

static void test_caret_in_long_texts(void) {
    sn_tensor d = blank_tensor(SN_F32, SCALAR);
    expect_error(sn_formula("\xEF\xBB\xBF"
                            "d = 1\r\n\td =\ty\r\nd = 2",
                            d),
                 SN_ERR_SYNTAX, "\n    line 2:  d = y\n                 ^");

    char text[1024], *end = stpcpy(text, "d = 0");
    for (int i = 0; i < 200; i++) end = stpcpy(end, i == 100 ? " + y" : " + 1");
    expect_error(sn_formula(text, d), SN_ERR_SYNTAX, "\n    ...1 + 1", "+ y +", "...\n");
    const char *caret_line = strrchr(sn_error(), '\n'), *line = strchr(sn_error(), '\n');
    assert_int_equal(strchr(caret_line, '^') - caret_line, strchr(line, 'y') - line);
}

#define D_AND_I d, i

static void test_arguments(void) {
    sn_tensor d = blank_tensor(SN_F32, SHAPE(2)), W[] = {d};
    const sn_op *f = sn_op_exp;
    int i = 0;
    expect_error(sn_formula("d = 1", d, sn_as("d", 2)), SN_ERR_SYNTAX, "'d' is bound twice", "^");
    expect_error(sn_formula("d = 1", d, 2.5), SN_ERR_SYNTAX, "argument 2 has no name");
    expect_error(sn_formula("d = W", d, W[i]), SN_ERR_SYNTAX, "unknown name 'W'", "d, i");
    expect_error(sn_formula("i = d", d, i), SN_ERR_SYNTAX, "'i' is a number");
    expect_error(sn_formula("d = f", d, f), SN_ERR_SYNTAX, "'f' is an op");
    expect_error(sn_formula("d = f(d, d)", d, f), SN_ERR_SYNTAX, "takes 1 argument");
    expect_error(sn_formula("d = i", D_AND_I), SN_ERR_SYNTAX, "several arguments");
    expect_error(sn_formula(NULL, d), SN_ERR_ARGUMENT, "NULL");
    expect_error(sn_formula_array("d = 1", NULL, 1, NULL), SN_ERR_ARGUMENT, "NULL");

    sn_tensor mask = filled_tensor(SN_BOOL, SHAPE(2), 1);
    expect_error(sn_formula("d[mask] = 0", d, mask), SN_ERR_DTYPE, "boolean mask");

    // A failed view and freed storage are reported on a first call and on a repeated one.
    sn_tensor freed = sn_new(SN_CPU, SN_F32, 2), stale = freed;
    expect_ok(sn_free(&freed));
    for (int call = 0; call < 2; call++) {
        expect_error(sn_formula("d = x", d, sn_as("x", sn_select(d, 3, 0))), SN_ERR_SHAPE, "axis 3");
        expect_error(sn_formula("d = x", d, sn_as("x", stale)), SN_ERR_EXPIRED, "freed");
        expect_ok(sn_formula("d = x", d, sn_as("x", d)));
    }

    sn_plan *plan;
    expect_error(sn_prepare_formula(&plan, "t = d", d), SN_ERR_SYNTAX, "never read");
    assert_null(plan);
}

static const char *nested(const char *opening, const char *closing, int depth) {
    char *text = case_memory((strlen(opening) + strlen(closing)) * (size_t)depth + 16), *end = stpcpy(text, "d = ");
    for (int i = 0; i < depth; i++) end = stpcpy(end, opening);
    end = stpcpy(end, "1");
    for (int i = 0; i < depth; i++) end = stpcpy(end, closing);
    return text;
}

static void test_limits(void) {
    sn_tensor d = blank_tensor(SN_F32, SCALAR);
    const char *nestings[][2] = {{"(", ")"}, {"abs(", ")"}, {"-", ""}, {"1**", ""}, {"1|1^1&1+1*(", ")*0"}};
    for (size_t i = 0; i < COUNT_OF(nestings); i++) {
        describe_case("%s", nestings[i][0]);
        expect_ok(sn_formula(nested(nestings[i][0], nestings[i][1], SN_MAX_FORMULA_NESTING), d));
        expect_values(d, VALUES(1));
        expect_error(sn_formula(nested(nestings[i][0], nestings[i][1], 50000), d), SN_ERR_LIMIT, "200 deep");
    }
    expect_error(sn_formula(nested("d[", "]", 50000), d), SN_ERR_LIMIT, "200 deep");
    expect_error(sn_formula(nested(" ", "", SN_MAX_FORMULA_BYTES), d), SN_ERR_LIMIT, "1048576 bytes");
    expect_error(sn_formula(nested("a", "", SN_MAX_NAME), d), SN_ERR_LIMIT, "63 characters");
    expect_error(sn_formula("d = d.reshape(1, 1, 1, 1, 1, 1, 1, 1, 1)", d), SN_ERR_LIMIT, "8 axes");
    expect_error(sn_formula("d = d[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]", d), SN_ERR_LIMIT, "8 axes");
}

TEST_MAIN(ON_HOST_TIMES(test_mistake, COUNT_OF(mistakes)), ON_HOST(test_caret_in_long_texts), ON_HOST(test_arguments),
          ON_HOST(test_limits))
