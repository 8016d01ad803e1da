// Padding, cropping, pooling and patches against plain loops: alone, and in the middle of a larger tree.
#include "support/harness.h"

typedef struct problem {
    int64_t n, c, h, w, ky, kx, stride;
} problem;

static const problem problems[] = {
    {2, 3, 7, 8, 3, 2, 2},    // overlaps along y, and none along x
    {1, 2, 5, 6, 2, 3, 1},    // overlaps along both
    {2, 1, 9, 7, 2, 1, 3},    // gaps
    {1, 1, 3, 4, 3, 4, 5},    // one window
    {3, 5, 40, 37, 3, 3, 2},  // longer than a vector
    {4, 5, 30, 67, 4, 5, 3},  // three phases, each with edges of its own
    {2, 9, 43, 45, 7, 7, 4},  // too many phases along x
    {1, 2, 20, 23, 8, 8, 2},  // too large to unroll
    {1, 1, 6, 2300, 3, 3, 2}, // rows that the CPU takes in parts
    {3, 4, 11, 33, 2, 6, 5},  // a stride past those of its shuffles
};

static const sn_reduction kinds[] = {SN_MAX, SN_SUM, SN_MEAN};

static problem current(void) {
    return problems[test_variant()];
}

// Small integers, so that there are ties and the sums are exact.
static sn_tensor images_of(problem p, int64_t h, int64_t w) {
    return random_integers(SN_F32, SHAPE(p.n, p.c, h, w), -9, 3);
}

// An operand is either x itself or an expression with its values.
static sn_expr operand(sn_tensor x, bool nested) {
    return nested ? sn_mul(sn_add(x, x), 0.5) : sn_lazy(x);
}

// Checks e's shape and values; with `nested`, under further ops.
static void expect_result(sn_expr e, bool nested, sn_ints shape, const number *expected) {
    sn_tensor like, out = blank_tensor(SN_F32, shape);
    expect_ok(sn_infer(&like, e, NULL, 0));
    assert_true(sn_same_shape(like, out));
    must_run(sn_set(out, nested ? sn_sub(sn_mul(e, 3), sn_add(e, e)) : e));
    expect_close(out, expected, element_count(out), 1e-5, 1e-6);
}

#define BOTH_WAYS(nested) for (int nested = 0; nested < 2; nested++)

// The h by w images whose pixel (y, x) is the old (top + y, left + x * direction), or 0 where there is none.
static number *moved(sn_tensor images, int64_t h, int64_t w, int64_t top, int64_t left, int direction) {
    problem p = current();
    number *in = read_tensor(images), *out = case_numbers(p.n * p.c * h * w);
    for (int64_t i = 0; i < p.n * p.c * h * w; i++) {
        int64_t y = top + i / w % h, x = left + i % w * direction;
        if (y >= 0 && y < p.h && x >= 0 && x < p.w) out[i] = in[(i / (h * w) * p.h + y) * p.w + x];
    }
    return out;
}

static void test_pad_crop_and_mirror(void) {
    problem p = current();
    sn_tensor x = images_of(p, p.h, p.w);
    BOTH_WAYS(nested) {
        sn_expr e = operand(x, nested);
        expect_result(sn_pad_image(e, 1, 2), nested, SHAPE(p.n, p.c, p.h + 2, p.w + 4),
                      moved(x, p.h + 2, p.w + 4, -1, -2, 1));
        expect_result(sn_crop(e, 2, 3), nested, SHAPE(p.n, p.c, 2, 3), moved(x, 2, 3, (p.h - 2) / 2, (p.w - 3) / 2, 1));
        expect_result(sn_crop_at(e, 2, 2, 1, 2), nested, SHAPE(p.n, p.c, 2, 2), moved(x, 2, 2, 1, 2, 1));
        expect_result(sn_mirror(e), nested, SHAPE(p.n, p.c, p.h, p.w), moved(x, p.h, p.w, 0, p.w - 1, -1));
    }
    number *mirrored = moved(x, p.h, p.w, 0, p.w - 1, -1);
    must_run(sn_set(x, sn_mirror(x)));
    expect_values(x, mirrored, element_count(x));
}

// Writes the positions of the pixels in window `index` among `rows` by `columns` an image, and returns their number.
static int64_t pixels_of(problem p, int64_t rows, int64_t columns, int64_t index, int64_t *pixels) {
    int64_t plane = index / (rows * columns), top = index / columns % rows * p.stride,
            left = index % columns * p.stride;
    int64_t count = 0;
    for (int64_t y = top; y < top + p.ky && y < p.h; y++)
        for (int64_t x = left; x < left + p.kx && x < p.w; x++) pixels[count++] = (plane * p.h + y) * p.w + x;
    return count;
}

static number reduced(sn_reduction kind, const number *values, const int64_t *positions, int64_t count) {
    number result = kind == SN_MAX ? -INFINITY : 0;
    for (int64_t i = 0; i < count; i++)
        result = kind == SN_MAX ? fmaxl(result, values[positions[i]]) : result + values[positions[i]];
    return kind == SN_MEAN ? result / (number)count : result;
}

static void check_pooling(sn_reduction kind, bool clipped) {
    problem p = current();
    describe_case("kind %d, clipped %d", kind, clipped);
    int64_t rows = (p.h - (clipped ? 1 : p.ky)) / p.stride + 1, columns = (p.w - (clipped ? 1 : p.kx)) / p.stride + 1;
    sn_tensor x = images_of(p, p.h, p.w), gradient = images_of(p, rows, columns);
    number *in = read_tensor(x), *g = read_tensor(gradient);
    number *pooled = case_numbers(element_count(gradient)), *unpooled = case_numbers(element_count(x));
    for (int64_t i = 0; i < element_count(gradient); i++) {
        int64_t pixels[64], count = pixels_of(p, rows, columns, i, pixels);
        pooled[i] = reduced(kind, in, pixels, count);
        for (int64_t k = 0; k < count; k++)
            if (kind != SN_MAX || in[pixels[k]] == pooled[i])
                unpooled[pixels[k]] += kind == SN_MEAN ? g[i] / (number)count : g[i];
    }
    sn_tensor stored = tensor_of(SN_F32, SHAPE(p.n, p.c, rows, columns), pooled, element_count(gradient));
    BOTH_WAYS(nested) {
        sn_expr e = operand(x, nested);
        sn_expr pool =
            clipped ? sn_pool_to(kind, e, p.ky, p.kx, p.stride, rows, columns) : sn_pool(kind, e, p.ky, p.kx, p.stride);
        expect_result(pool, nested, SHAPE(p.n, p.c, rows, columns), pooled);
        sn_expr unpool =
            sn_unpool(kind, e, nested ? pool : sn_lazy(stored), operand(gradient, nested), p.ky, p.kx, p.stride);
        expect_result(unpool, nested, SHAPE(p.n, p.c, p.h, p.w), unpooled);
    }
}

static void test_pooling_and_unpooling(void) {
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        check_pooling(kinds[i], false);
        check_pooling(kinds[i], true);
    }
}

static void test_channel_pooling(void) {
    problem p = current();
    sn_tensor x = images_of(p, p.h, p.w);
    int64_t size = 2 * p.stride - 1, plane = p.h * p.w;
    number *in = read_tensor(x), *expected = case_numbers(element_count(x));
    for (size_t k = 0; k < COUNT_OF(kinds); k++) {
        for (int64_t i = 0; i < element_count(x); i++) {
            int64_t channel = i / plane % p.c, neighbours[16], count = 0;
            for (int64_t c = channel - size / 2; c <= channel + size / 2; c++)
                if (c >= 0 && c < p.c) neighbours[count++] = i + (c - channel) * plane;
            expected[i] = reduced(kinds[k], in, neighbours, count);
        }
        BOTH_WAYS(nested)
        expect_result(sn_pool_channels(kinds[k], operand(x, nested), size), nested, SHAPE(p.n, p.c, p.h, p.w),
                      expected);
    }
}

static void test_patches_and_their_adjoint(void) {
    problem p = current();
    int64_t rows = (p.h - p.ky) / p.stride + 1, columns = (p.w - p.kx) / p.stride + 1;
    int64_t height = p.c * p.ky * p.kx, width = p.n * rows * columns;
    sn_tensor x = images_of(p, p.h, p.w), matrix = random_integers(SN_F32, SHAPE(height, width), -5, 5);
    number *in = read_tensor(x), *m = read_tensor(matrix);
    number *unpacked = case_numbers(height * width), *packed = case_numbers(element_count(x));
    for (int64_t k = 0; k < height * width; k++) {
        int64_t c = k / width / (p.ky * p.kx), u = k / width / p.kx % p.ky, v = k / width % p.kx;
        int64_t n = k % width / (rows * columns), i = k / columns % rows, j = k % columns;
        int64_t pixel = ((n * p.c + c) * p.h + i * p.stride + u) * p.w + j * p.stride + v;
        unpacked[k] = in[pixel];
        packed[pixel] += m[k];
    }
    BOTH_WAYS(nested) {
        expect_result(sn_patch2col(operand(x, nested), p.ky, p.kx, p.stride), nested, SHAPE(height, width), unpacked);
        expect_result(sn_col2patch(operand(matrix, nested), p.ky, p.kx, p.stride, p.n, p.c, p.h, p.w), nested,
                      SHAPE(p.n, p.c, p.h, p.w), packed);
    }
    if (p.n > 1) return;
    expect_result(sn_patch2col(sn_select(x, 0, 0), p.ky, p.kx, p.stride), false, SHAPE(height, width), unpacked);
    expect_result(sn_col2patch(matrix, p.ky, p.kx, p.stride, p.c, p.h, p.w), false, SHAPE(p.c, p.h, p.w), packed);
}

static void test_a_convolution_is_a_product_with_patches(void) {
    sn_tensor x = tensor_of(SN_F32, SHAPE(1, 2, 3), VALUES(1, 2, 3, 4, 5, 6));
    sn_tensor filters = tensor_of(SN_F32, SHAPE(2, 4), VALUES(1, 0, 0, 1, 0, -1, 0, 0));
    sn_tensor out = blank_tensor(SN_F32, SHAPE(2, 2));
    must_run(sn_set(out, sn_add(sn_dot(filters, sn_patch2col(x, 2, 2, 1)), 10)));
    expect_values(out, VALUES(16, 18, 8, 7));
    must_run(sn_set(x, sn_col2patch(sn_dot(sn_transpose(filters), out), 2, 2, 1, 1, 2, 3)));
    expect_values(x, VALUES(16, 10, -7, 0, 16, 18));
}

static void test_the_maximum_hides_nothing(void) {
    sn_tensor out = blank_tensor(SN_F64, SHAPE(1, 3));
    sn_tensor x = tensor_of(SN_F32, SHAPE(1, 5), VALUES(-INFINITY, -INFINITY, NAN, 1, -INFINITY));
    must_run(sn_set(out, sn_pool_to(SN_MAX, x, 2, 2, 2, 1, 3)));
    expect_values(out, VALUES(-INFINITY, NAN, -INFINITY));
    sn_tensor integers = tensor_of(SN_I32, SHAPE(1, 5), VALUES(-3, -4, 2, 1, INT32_MIN));
    must_run(sn_set(out, sn_pool_to(SN_MAX, integers, 2, 2, 2, 1, 3)));
    expect_values(out, VALUES(-3, 2, INT32_MIN));
    must_run(sn_set(out, sn_pool_to(SN_MEAN, integers, 2, 2, 2, 1, 3)));
    expect_values(out, VALUES(-3.5, 1.5, INT32_MIN));
}

static void test_each_is_one_kernel(void) {
    sn_tensor x = sn_placeholder(test_device(), SN_F32, 8, 16, 32, 32),
              dx = sn_placeholder(test_device(), SN_F32, 8, 16, 32, 32);
    sn_tensor y = sn_placeholder(test_device(), SN_F32, 8, 16, 16, 16),
              dy = sn_placeholder(test_device(), SN_F32, 8, 16, 16, 16);
    sn_tensor matrix = sn_placeholder(test_device(), SN_F32, 16L * 9, 8L * 30 * 30);
    sn_stmt statements[] = {
        sn_set(dx, sn_mirror(sn_crop_at(sn_pad_image(x, 4, 4), 32, 32, 1, 6))),
        sn_set(y, sn_tanh(sn_pool(SN_MAX, sn_relu(x), 2, 2, 2))),
        sn_set(y, sn_pool_to(SN_MEAN, x, 3, 3, 2, 16, 16)),
        sn_set(dx, sn_unpool(SN_MAX, x, y, dy, 3, 3, 2)),
        sn_set(dx, sn_mul(x, sn_rsqrt(sn_add(sn_pool_channels(SN_SUM, sn_square(x), 5), 1)))),
        sn_set(matrix, sn_patch2col(x, 3, 3, 1)),
        sn_set(dx, sn_col2patch(matrix, 3, 3, 1, 8, 16, 32, 32)),
    };
    for (size_t i = 0; i < COUNT_OF(statements); i++) {
        describe_case("%s", statements[i].site);
        plan_summary summary = summarize(statements[i]);
        assert_int_equal(summary.steps, 1);
        assert_int_equal(summary.temp_bytes, 0);
    }
}

#define expect_refused(e, ...) expect_error(sn_check(sn_eval(e)), __VA_ARGS__, "test_image.c:")

static void test_what_does_not_fit_is_refused(void) {
    sn_tensor x = filled_tensor(SN_F32, SHAPE(2, 4, 5), 1), small = filled_tensor(SN_F32, SHAPE(2, 2, 2), 1);
    expect_refused(sn_crop(x, 5, 5), SN_ERR_SHAPE, "2x4x5");
    expect_refused(sn_crop_at(x, 2, 2, 0, 4), SN_ERR_SHAPE, "do not fit");
    expect_refused(sn_pool(SN_MAX, x, 5, 2, 1), SN_ERR_SHAPE, "window of 5");
    expect_refused(sn_pool(SN_MAX, x, 2, 2, 0), SN_ERR_ARGUMENT, "stride 0");
    expect_refused(sn_pool(SN_VAR, x, 2, 2, 1), SN_ERR_ARGUMENT, "SN_MAX, SN_SUM or SN_MEAN");
    expect_refused(sn_pool_to(SN_SUM, x, 2, 2, 2, 3, 3), SN_ERR_SHAPE, "do not fit");
    expect_refused(sn_unpool(SN_MAX, x, small, x, 2, 2, 2), SN_ERR_SHAPE, "unpool");
    expect_refused(sn_unpool(SN_SUM, x, x, x, 2, 2, 2), SN_ERR_SHAPE, "window");
    expect_refused(sn_pool_channels(SN_SUM, x, 2), SN_ERR_ARGUMENT, "odd");
    expect_refused(sn_col2patch(sn_select(x, 0, 0), 2, 2, 1, 1, 3, 3), SN_ERR_SHAPE, "col2patch");
    expect_refused(sn_col2patch(sn_select(x, 0, 0), 2, 2, 1, 3, 3), SN_ERR_SHAPE, "3x3");
}

TEST_MAIN(ON_DEVICES_OR_DRY(test_pad_crop_and_mirror, COUNT_OF(problems)),
          ON_TARGETS_OR_DRY(test_pooling_and_unpooling, COUNT_OF(problems)),
          ON_DEVICES_OR_DRY(test_channel_pooling, COUNT_OF(problems)),
          ON_DEVICES_OR_DRY(test_patches_and_their_adjoint, COUNT_OF(problems)),
          ON_DEVICES(test_a_convolution_is_a_product_with_patches), ON_DEVICES(test_the_maximum_hides_nothing),
          ON_DEVICES_OR_DRY(test_each_is_one_kernel, 1), ON_HOST(test_what_does_not_fit_is_refused))
