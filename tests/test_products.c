// Products in every layout, rank and dtype, and what the planner folds into the BLAS call.
#include <string.h>

#include "reference/generate.h"
#include "support/harness.h"

typedef enum layout { BY_ROWS, BY_COLUMNS, PADDED_ROWS, PADDED_COLUMNS, SCATTERED, LAYOUT_COUNT } layout;

// Holds small integers, so that a wrong element is far outside the bound.
static term *matrix(sn_dtype dtype, int64_t rows, int64_t columns, layout kind) {
    const int64_t strides[][2] = {{columns, 1}, {1, rows}, {columns + 3, 1}, {1, rows + 5}, {2 * columns, -2}};
    int64_t offset = kind == SCATTERED ? 2 * columns : kind >= PADDED_ROWS;
    int64_t span = offset + (kind == SCATTERED ? 2 * rows * columns : (rows + 5) * (columns + 3));
    term *memory = t_input(random_integers(dtype, SHAPE(span), dtype >= SN_U8 ? 0 : -4, dtype == SN_BOOL ? 1 : 4));
    return t_strided(memory, offset, SHAPE(rows, columns), strides[kind]);
}

static term *filled_with_integers(sn_dtype dtype, extents shape) {
    return t_input(random_integers(dtype, ints_of(&shape), -4, 4));
}

static void assign_scaled(term *c, term *product) {
    if (one_in(2)) product = T(mul, t_real(one_in(2) ? 0.5 : -0.3), product);
    if (one_in(4)) product = T(add, product, T(mul, c, t_real(2)));
    model_assign(c, (sn_assignment)random_int(SN_SET, SN_SET_SUB), product);
    model_check();
}

// m, n and k: gemm, both gemvs, ger and an inner product, tiny and past the sizes that need no BLAS.
static const int64_t sizes[][3] = {{5, 7, 3}, {40, 33, 29}, {70, 1, 45}, {1, 70, 45}, {70, 45, 1}, {1, 1, 100}};

static void test_layouts(void) {
    const int64_t *size = sizes[test_variant()];
    for (int combination = 0; combination < LAYOUT_COUNT * LAYOUT_COUNT * LAYOUT_COUNT; combination++) {
        if (test_device() != SN_CPU && !one_in(8)) continue; // each may compile a kernel
        model_begin();
        sn_dtype dtype = one_in(3) ? SN_F64 : SN_F32;
        term *a = matrix(dtype, size[0], size[2], (layout)(combination % LAYOUT_COUNT));
        term *b = matrix(dtype, size[2], size[1], (layout)(combination / LAYOUT_COUNT % LAYOUT_COUNT));
        assign_scaled(matrix(dtype, size[0], size[1], (layout)(combination / LAYOUT_COUNT / LAYOUT_COUNT)),
                      t_dot(a, b));
    }
}

static void test_ranks_and_batches(void) {
    static const extents left[] = {{1, {19}}, {2, {23, 19}}, {3, {3, 23, 19}}, {4, {2, 1, 23, 19}}, {3, {3, 1, 19}}};
    static const extents right[] = {{1, {19}}, {2, {19, 21}}, {3, {3, 19, 21}}, {4, {2, 3, 19, 21}}, {3, {1, 19, 1}}};
    for (size_t i = 0; i < COUNT_OF(right); i++) {
        model_begin();
        term *product =
            t_dot(filled_with_integers(SN_F32, left[test_variant()]), filled_with_integers(SN_F32, right[i]));
        model_assign(model_result(product, SN_F32), SN_SET_MUL, t_integer(2));
        assign_scaled(t_input(random_integers(SN_F32, (sn_ints){product->value.shape, product->value.rank}, 0, 9)),
                      product);
    }
}

// The destination is f32 or f64 in turn, to show any rounding to a half on the way.
static void test_dtypes(void) {
    sn_dtype dtype = (sn_dtype)test_variant();
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        model_begin();
        const int64_t *size = sizes[i];
        term *a = is_float(dtype) ? t_input(random_tensor(dtype, SHAPE(size[0], size[2]), -1, 1))
                                  : matrix(dtype, size[0], size[2], BY_ROWS);
        term *b = matrix(dtype, size[2], size[1], BY_COLUMNS);
        model_result(t_dot(a, b), dtype);
        model_check();
        model_result(t_dot(a, matrix((sn_dtype)random_int(0, SN_DTYPE_COUNT - 1), size[2], size[1], BY_ROWS)), SN_F64);
        if (is_float(dtype)) model_result(t_dot(T(add, a, t_real(0.1)), b), SN_F32);
        model_check_unfused();
    }
}

static void test_dense_layer(void) {
    static const int64_t shapes[][3] = {{16, 16, 16}, {64, 64, 64}, {131, 77, 150}, {256, 264, 32}, {8, 24, 3000}};
    const int64_t *size = shapes[test_variant()];
    for (sn_dtype dtype = SN_F16; dtype <= SN_F64; dtype++) {
        model_begin();
        term *a = t_input(random_tensor(dtype, SHAPE(size[0], size[2]), -0.25, 0.25));
        term *b = t_input(random_tensor(dtype, SHAPE(size[2], size[1]), -0.25, 0.25));
        model_result(T(tanh, T(add, t_dot(a, b), t_input(random_tensor(dtype, SHAPE(size[1]), -1, 1)))), dtype);
        assert_true(model_check() == 1);
        model_check();
        model_rewind();
        sn_set_products(SN_PRODUCTS_BLAS);
        size_t count;
        const sn_stmt *statements = model_statements(&count);
        run_at(SN_HERE, statements, count);
        sn_set_products(SN_PRODUCTS_AUTO);
        model_compare();
    }
}

// On a GPU these become reductions, which take their factors' work in.
static void test_small_and_deep(void) {
    sn_dtype dtype = test_variant() ? SN_F64 : SN_F32;
    model_begin();
    term *a = matrix(dtype, 130, 257, BY_ROWS), *b = matrix(dtype, 257, 10, PADDED_COLUMNS);
    term *c = matrix(dtype, 130, 10, BY_COLUMNS), *square = matrix(dtype, 10, 10, BY_ROWS);
    term *h = T(relu, T(add, a, t_real(0.5))), *scores = t_dot(h, b);
    term *centred = T(sub, scores, t_reduce(SN_MEAN, scores, SN_INTS(0)));
    model_result(t_dot(t_view(h, SN_VIEW_TRANSPOSE, SN_INTS(1, 0)), centred), dtype);
    model_assign(b, SN_SET_SUB, T(mul, t_real(0.25), t_dot(t_view(a, SN_VIEW_TRANSPOSE, SN_INTS(1, 0)), c)));
    model_assign(t_view(b, SN_VIEW_SLICE, SN_INTS(0, 0, 10, 1)), SN_SET,
                 T(add, t_dot(t_view(b, SN_VIEW_TRANSPOSE, SN_INTS(1, 0)), b), square));
    assert_true(model_check() == 1);
    model_check_unfused();

    sn_tensor x = sn_placeholder(SN_CUDA, dtype, 128, 256), w = sn_placeholder(SN_CUDA, dtype, 256, 10);
    sn_stmt layer = sn_set(sn_placeholder(SN_CUDA, dtype, 128, 10), sn_tanh(sn_dot(sn_relu(x), w)));
    if (test_device() != SN_CPU) assert_string_equal(summarize(layer).engines, "fused");
}

static void test_nested_and_overlapping(void) {
    int64_t n = test_variant() ? 48 : 3;
    model_begin();
    term *a = matrix(SN_F32, n, n, BY_ROWS), *b = matrix(SN_F32, n, n, PADDED_COLUMNS);
    term *row = t_view(a, SN_VIEW_SELECT, SN_INTS(0, 1)), *column = t_view(a, SN_VIEW_SELECT, SN_INTS(1, 0));
    model_result(t_dot(t_dot(a, b), T(add, t_dot(b, a), t_integer(1))), SN_F32);
    model_result(T(sub, t_dot(a, b), t_view(t_dot(b, b), SN_VIEW_TRANSPOSE, SN_INTS(1, 0))), SN_F32);
    model_assign(a, SN_SET_SUB, t_outer(row, column));
    model_assign(row, SN_SET, t_dot(b, row));
    model_assign(b, SN_SET_ADD, t_dot(b, a));
    model_assign(a, SN_SET, T(add, t_dot(b, b), t_view(a, SN_VIEW_TRANSPOSE, SN_INTS(1, 0))));
    assert_true(model_check() == 1);
    model_check_unfused();
}

// The plan is first cached with ordinary scales.
static void test_special_scales(void) {
    static const double scales[] = {2, 0, INFINITY, NAN, 1e-50, 2};
    const int64_t *size = sizes[test_variant()];
    sn_tensor a = filled_tensor(SN_F32, SHAPE(size[0], size[2]), 1), c = blank_tensor(SN_F32, SHAPE(size[0], size[1]));
    sn_tensor b = filled_tensor(SN_F32, SHAPE(size[2], size[1]), 1),
              nan = blank_tensor(SN_F32, SHAPE(size[2], size[1]));
    sn_tensor zero = filled_tensor(SN_F32, SHAPE(size[0], size[2]), 0);
    for (size_t i = 0; i < COUNT_OF(scales); i++) {
        describe_case("scale %g", scales[i]);
        must_run(sn_set(c, sn_mul(scales[i], sn_dot(a, b))));
        expect_all(c, (float)scales[i] * (number)size[2]);
        must_run(sn_set(c, sn_mul(scales[i], sn_dot(a, nan))));
        expect_all(c, NAN);
        must_run(sn_set(c, sn_add(sn_mul(scales[i], c), sn_dot(a, b))));
        expect_all(c, NAN);
        must_run(sn_set(c, sn_dot(sn_mul(scales[i], zero), b)));
        expect_all(c, scales[i] * 0);
    }
    must_run(sn_set(c, sn_dot(zero, nan)));
    expect_all(c, NAN);
}

// Each scale alone keeps the values in range, but their product leaves f32's.
static void test_scales_are_not_folded_out_of_range(void) {
    sn_tensor a = filled_tensor(SN_F32, SHAPE(40, 32), 0x1p100), b = filled_tensor(SN_F32, SHAPE(32, 40), 0x1p100);
    sn_tensor c = blank_tensor(SN_F32, SHAPE(40, 40));
    must_run(sn_set(c, sn_dot(sn_mul(a, 0x1p-100), sn_mul(b, 0x1p-100))));
    expect_all(c, 32);
}

// Scaling x first would give 0.
static void test_packed_products_scale_last(void) {
    sn_tensor p = case_tensor(sn_new_packed(test_device(), SN_F32, SN_PACKED, 2)), y = blank_tensor(SN_F32, SHAPE(2));
    sn_tensor x = filled_tensor(SN_F32, SHAPE(2), 0x1p-120), z = tensor_of(SN_F32, SHAPE(2), VALUES(0x1p40, 0x1p-120));
    must_run(sn_set(sn_values(p), 0x1p100));
    must_run(sn_set(y, sn_mul(0x1p-35, sn_dot(p, x))));
    expect_all(y, 0x1p-54);
    must_run(sn_set(sn_values(p), 0));
    must_run(sn_set_add(p, sn_mul(0x1p-35, sn_outer(z, z))));
    expect_values(sn_values(p), VALUES(0x1p45, 0x1p-115, 0));
}

#define expect_only(engine, ...) expect_only_at(SN_HERE, engine, summarize(__VA_ARGS__))
static void expect_only_at(const char *site, const char *engine, plan_summary plan) {
    if (strcmp(plan.engines, engine) != 0 || plan.temp_bytes != 0)
        fail_at(site, "the steps are \"%s\" with %ld bytes of temporaries", plan.engines, (long)plan.temp_bytes);
}

// f64 always goes to BLAS.
static void test_folding_needs_no_copy(void) {
    sn_device device = test_device();
    sn_tensor a = sn_placeholder(device, SN_F64, 500, 500), b = sn_placeholder(device, SN_F64, 500, 500);
    sn_tensor c = sn_placeholder(device, SN_F64, 500, 500), x = sn_placeholder(device, SN_F64, 500);
    sn_tensor y = sn_select(b, 1, 7), padded = sn_slice(sn_placeholder(device, SN_F64, 500, 600), 1, 3, 503, 1);
    expect_only("gemm", sn_set(c, sn_dot(a, b)));
    expect_only("gemm", sn_set(sn_transpose(c), sn_dot(sn_transpose(a), padded)));
    expect_only("gemm", sn_set(padded, sn_transpose(sn_dot(a, sn_transpose(sn_lazy(b))))));
    expect_only("gemm", sn_set_add(c, sn_mul(0.5, sn_dot(a, b))));
    expect_only("gemm", sn_set_sub(c, sn_mul(sn_dot(a, sn_neg(b)), 3)));
    expect_only("gemm", sn_set(c, sn_add(sn_mul(0.9, c), sn_div(sn_dot(a, b), 4))));
    expect_only("gemv", sn_set(x, sn_dot(a, y)));
    expect_only("gemv", sn_set_sub(y, sn_mul(2, sn_dot(x, padded))));
    expect_only("gemm fused", sn_set(c, sn_tanh(sn_add(sn_dot(a, b), x))));

    plan_summary update = summarize(sn_set_sub(a, sn_mul(0.01, sn_outer(x, y))));
    assert_int_equal(update.steps, 1);
    assert_int_equal(update.temp_bytes, 0);
    sn_tensor batch = sn_placeholder(device, SN_F64, 4, 500, 500);
    expect_only("gemm", sn_set(sn_placeholder(device, SN_F64, 4, 500, 500), sn_dot(batch, b)));
    assert_int_equal(summarize(sn_set(a, sn_dot(a, b))).steps, 2);
}

static void test_signs_on_both_sides_of_a_transpose(void) {
    sn_tensor a = tensor_of(SN_F64, SHAPE(2, 2), VALUES(1, 2, 3, 4)), c = blank_tensor(SN_F64, SHAPE(2, 2));
    sn_stmt statement = sn_set(c, sn_mul(2, sn_dot(sn_neg(sn_transpose(sn_neg(sn_neg(a)))), a)));
    sn_set_products(SN_PRODUCTS_BLAS);
    plan_summary plan = summarize(statement);
    sn_set_products(SN_PRODUCTS_AUTO);
    assert_string_equal(plan.engines, "gemm");
    must_run(statement);
    expect_values(c, VALUES(-20, -28, -28, -40));
}

TEST_MAIN(ON_DEVICES(test_packed_products_scale_last), ON_DEVICES_OR_DRY(test_small_and_deep, 2),
          ON_DEVICES(test_signs_on_both_sides_of_a_transpose), ON_DEVICES_OR_DRY(test_layouts, COUNT_OF(sizes)),
          ON_DEVICES_OR_DRY(test_ranks_and_batches, 5), ON_TARGETS_OR_DRY(test_dtypes, SN_DTYPE_COUNT),
          ON_TARGETS_OR_DRY(test_dense_layer, 5), ON_DEVICES_OR_DRY(test_nested_and_overlapping, 2),
          ON_DEVICES_OR_DRY(test_special_scales, COUNT_OF(sizes)),
          ON_DEVICES_OR_DRY(test_scales_are_not_folded_out_of_range, 1),
          ON_DEVICES_OR_DRY(test_folding_needs_no_copy, 1))
