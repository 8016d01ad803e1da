// Tensors: wrapping, owning and freeing memory, views, and the ways to make, copy and read them.
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/harness.h"

#define expect_shape(x, ...) expect_shape_at(SN_HERE, x, SHAPE(__VA_ARGS__, SN_END))
#define expect_refused(tensor, ...) expect_error(sn_check(tensor), __VA_ARGS__)

static void expect_shape_at(const char *site, sn_tensor x, sn_ints closed) {
    expect_ok_at(site, sn_check(x));
    if (x.rank != closed.count - 1 || memcmp(x.shape, closed.at, (size_t)x.rank * sizeof *x.shape) != 0)
        fail_at(site, "the shape is not the one expected");
}

static void test_wrapping_borrows(void) {
    float data[6] = {0, 1, 2, 3, 4, 5};
    size_t rows = 2;
    sn_tensor x = sn_wrap(data, SN_CPU, SN_F32, rows, 3);
    expect_shape(x, 2, 3);
    must_run(sn_set_add(x, 10));
    assert_true(data[5] == 15);
    expect_error(sn_free(&x), SN_ERR_ARGUMENT, "borrows");

    sn_tensor scalar = sn_wrap(&data[1], SN_CPU, SN_F32);
    assert_int_equal(scalar.rank, 0);
    assert_int_equal(sn_count(scalar), 1);
    expect_values(scalar, VALUES(11));

    sn_tensor backwards = sn_wrap_strided(&data[5], SN_CPU, SN_F32, 2, (int64_t[]){2, 2}, (int64_t[]){-3, 0});
    expect_values(backwards, VALUES(15, 15, 12, 12));
    expect_values(sn_wrap_strided(data, SN_CPU, SN_F32, 2, (int64_t[]){2, 2}, NULL), VALUES(10, 11, 12, 13));
    expect_shape(sn_wrap((float *)NULL, SN_CPU, SN_F32, 3, 0), 3, 0);
}

static void test_wrapping_checks_the_pointer(void) {
    double doubles[2] = {0};
    uint16_t halves[2] = {0x3c00, 0x3f80};
    expect_refused(sn_wrap(doubles, SN_CPU, SN_F32, 2), SN_ERR_DTYPE, "test_tensors.c:", "f32", "f64");
    expect_refused(sn_wrap(halves, SN_CPU, SN_I32, 1), SN_ERR_DTYPE, "uint16_t");
    expect_values(sn_wrap(halves, SN_CPU, SN_F16, 1), VALUES(1));
    expect_values(sn_wrap(halves + 1, SN_CPU, SN_BF16, 1), VALUES(1));
    expect_ok(sn_check(sn_wrap((void *)doubles, SN_CPU, SN_I32, 4)));
    expect_refused(sn_wrap((void *)((char *)doubles + 4), SN_CPU, SN_F64, 1), SN_ERR_ARGUMENT, "aligned");
    expect_refused(sn_wrap((double *)NULL, SN_CPU, SN_F64, 1), SN_ERR_ARGUMENT, "null");

    sn_tensor fixed = sn_wrap((const double *)doubles, SN_CPU, SN_F64, 2);
    expect_error(sn_fill(sn_flip(fixed), 1), SN_ERR_ARGUMENT, "read-only");
    expect_error(sn_put(fixed, 1, 0), SN_ERR_ARGUMENT, "read-only");
    expect_error(sn_copy(fixed, fixed), SN_ERR_ARGUMENT, "read-only");
    expect_values(fixed, VALUES(0, 0));
}

static void test_bad_shapes_are_refused(void) {
    const int64_t huge = INT64_C(1) << 32;
    float value = 0;
    expect_refused(sn_new(SN_CPU, SN_F32, 2, -3), SN_ERR_SHAPE, "2x-3");
    expect_refused(sn_new(SN_CPU, SN_F32, huge, huge), SN_ERR_LIMIT, "2^56");
    expect_refused(sn_new(SN_CPU, SN_F32, huge, 0, huge), SN_ERR_LIMIT, "2^56");
    expect_refused(sn_new(SN_CPU, SN_F32, 1, 1, 1, 1, 1, 1, 1, 1, 1), SN_ERR_LIMIT, "9 axes");
    expect_refused(sn_new(SN_CPU, 64, 32), SN_ERR_DTYPE, "dtype");
    expect_refused(sn_new(-1, SN_F32, 2), SN_ERR_DEVICE, "not a device");
    expect_refused(sn_new(SN_CUDA_AT(sn_cuda_count()), SN_F32, 2), SN_ERR_DEVICE, "GPU");
    expect_refused(sn_new_shaped(SN_CPU, SN_F32, 2, NULL), SN_ERR_ARGUMENT, "null");
    expect_refused(sn_wrap_strided(&value, SN_CPU, SN_F32, 1, (int64_t[]){2}, (int64_t[]){INT64_MIN}), SN_ERR_LIMIT,
                   "stride");
    expect_refused((sn_tensor){0}, SN_ERR_ARGUMENT, "constructor");
}

static void test_failures_are_carried(void) {
    sn_tensor failed = sn_new(SN_CPU, SN_F32, -1);
    expect_error(sn_copy(failed, failed), SN_ERR_SHAPE, "negative");
    expect_error(sn_assign(blank_tensor(SN_F32, SHAPE(2)), sn_transpose(failed)), SN_ERR_SHAPE, "negative");
    expect_refused(sn_new_like(failed), SN_ERR_SHAPE, "negative");
    expect_refused(sn_clone(failed), SN_ERR_SHAPE, "negative");
    assert_int_equal(sn_count(failed), 0);
    assert_false(sn_same_shape(failed, failed));
    expect_ok(sn_free(&failed));
    expect_ok(sn_free(&(sn_tensor){0}));
}

static void test_freeing_several(void) {
    sn_tensor a = sn_new(SN_CPU, SN_F32, 4), b = sn_new_like(a), view = sn_flip(a);
    expect_error(sn_free_all(&view, &a, &b), SN_ERR_ARGUMENT, "view");
    expect_refused(a, SN_ERR_EXPIRED, "freed");
    expect_refused(b, SN_ERR_EXPIRED, "freed");
    a = sn_new(SN_CPU, SN_F32, 4);
    expect_ok(sn_free_all(&a));
}

static void test_freeing(void) {
    sn_tensor x = sn_new(test_device(), SN_F32, 4), copy = x, view = sn_flip(x);
    expect_error(sn_free(&view), SN_ERR_ARGUMENT, "view");
    expect_all(x, 0);
    expect_ok(sn_free(&x));

    // This takes over the freed tensor's record.
    sn_tensor next = sn_new(test_device(), SN_F32, 4);
    expect_error(sn_free(&x), SN_ERR_EXPIRED, "already");
    expect_error(sn_free(&copy), SN_ERR_EXPIRED, "already");
    expect_refused(view, SN_ERR_EXPIRED, "freed");
    expect_error(sn_fill(copy, 1), SN_ERR_EXPIRED, "freed");
    expect_error(sn_copy(next, view), SN_ERR_EXPIRED, "freed");
    expect_all(next, 0);
    expect_ok(sn_free(&next));
    expect_error(sn_free(NULL), SN_ERR_ARGUMENT, "null");
}

static void test_placeholders(void) {
    sn_tensor big = sn_placeholder(SN_CUDA, SN_U8, 65537, 65536);
    assert_true(sn_count(big) == INT64_C(65537) * 65536);
    sn_tensor small = sn_placeholder(SN_CPU, SN_I32, 2, 3);
    assert_true((uintptr_t)small.data >= (uintptr_t)big.data + (uintptr_t)sn_count(big));
    expect_error(sn_fill(small, 1), SN_ERR_ARGUMENT, "placeholder");
    expect_error(sn_print(stdout, small), SN_ERR_ARGUMENT, "placeholder");

    sn_tensor real = sn_new_like(sn_transpose(small));
    expect_shape(real, 3, 2);
    expect_all(real, 0);
    expect_ok(sn_free(&real));
    expect_ok(sn_free(&small));
}

static void *make_and_free(void *failures) {
    for (int i = 0; i < 2000; i++) {
        sn_tensor x = sn_empty(SN_CPU, SN_U8, 8), copy = x;
        *(int *)failures += sn_free(&x) != SN_OK || sn_free(&copy) != SN_ERR_EXPIRED;
    }
    return NULL;
}

static void test_threads_and_fork(void) {
    pthread_t threads[3];
    int failures[COUNT_OF(threads)] = {0};
    for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_create(&threads[i], NULL, make_and_free, &failures[i]);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(failures[i], 0);
    }
    pid_t child = fork();
    if (child == 0) {
        make_and_free(failures);
        _exit(failures[0] != 0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
}

static void test_slices_follow_python(void) {
    sn_tensor x = counting_tensor(SN_I32, SHAPE(6), 0);
    expect_values(sn_slice(x, 0, 1, SN_END, 2), VALUES(1, 3, 5));
    expect_values(sn_slice(x, 0, -100, -4, 1), VALUES(0, 1));
    expect_values(sn_slice(x, -1, SN_END, SN_END, -4), VALUES(5, 1));
    expect_values(sn_slice(x, 0, 100, 2, -1), VALUES(5, 4, 3));
    expect_values(sn_slice(x, 0, 1, -100, -1), VALUES(1, 0));
    expect_values(sn_slice(x, 0, 2, INT64_MAX, INT64_MAX), VALUES(2));
    expect_values(sn_slice(x, 0, SN_END, SN_END, -INT64_MAX), VALUES(5));
    expect_shape(sn_slice(x, 0, 4, 2, 1), 0);
    expect_shape(sn_flip(sn_slice(x, 0, 6, SN_END, 1)), 0);
    expect_refused(sn_slice(x, 0, 0, 1, 0), SN_ERR_ARGUMENT, "step");
    expect_refused(sn_slice(x, 1, 0, 1, 1), SN_ERR_SHAPE, "test_tensors.c:", "axis 1", "length 6");
}

static void test_views(void) {
    sn_tensor m = counting_tensor(SN_F32, SHAPE(2, 3), 0);
    expect_values(sn_transpose(m), VALUES(0, 3, 1, 4, 2, 5));
    expect_values(sn_select(m, -1, -2), VALUES(1, 4));
    expect_values(sn_narrow(m, 1, SN_END, 2), VALUES(0, 1, 3, 4));
    expect_values(sn_flip(m), VALUES(5, 4, 3, 2, 1, 0));
    expect_values(sn_flip(m, 0), VALUES(3, 4, 5, 0, 1, 2));
    expect_values(sn_diagonal(m), VALUES(0, 4));
    expect_values(sn_tensor_view(&m, SN_VIEW_DIAGONAL, SHAPE(1, 0, 1), NULL), VALUES(1, 5));
    expect_values(sn_tensor_view(&m, SN_VIEW_DIAGONAL, SHAPE(-1, 0, 1), NULL), VALUES(3));
    expect_shape(sn_tensor_view(&m, SN_VIEW_DIAGONAL, SHAPE(INT64_MIN, 0, 1), NULL), 0);
    expect_values(sn_windows(m, 1, 2, 1), VALUES(0, 1, 1, 2, 3, 4, 4, 5));
    expect_values(sn_broadcast(sn_narrow(m, 1, 2, 1), 2, 2, 2), VALUES(2, 2, 5, 5, 2, 2, 5, 5));
    expect_shape(sn_expand_dims(m, -2), 2, 1, 3);

    sn_tensor cube = counting_tensor(SN_U8, SHAPE(2, 3, 4), 0);
    expect_shape(sn_transpose(cube, 2, 0, 1), 4, 2, 3);
    expect_shape(sn_swapaxes(cube, 0, -1), 4, 3, 2);
    expect_shape(sn_merge_axes(cube, 1, -1), 2, 12);
    expect_shape(sn_reshape(cube, -1, 8), 3, 8);
    expect_shape(sn_flatten(cube), 24);
    assert_true(sn_flatten(cube).data == cube.data);
    assert_true(sn_same_shape(m, sn_select(cube, 2, 0)));
    assert_false(sn_same_shape(m, sn_expand_dims(m, 2)));
    assert_false(sn_same_shape(m, sn_transpose(m)));
}

static void test_bad_views_are_refused(void) {
    sn_tensor m = counting_tensor(SN_F32, SHAPE(2, 3), 0);
    expect_refused(sn_select(m, 1, 3), SN_ERR_INDEX, "index 3", "2x3");
    expect_refused(sn_narrow(m, 1, 2, 2), SN_ERR_SHAPE, "do not fit");
    expect_refused(sn_transpose(m, 0, -2), SN_ERR_SHAPE, "twice");
    expect_refused(sn_transpose(m, 0), SN_ERR_SHAPE, "all 2 axes");
    expect_refused(sn_broadcast(m, 3, 3), SN_ERR_SHAPE, "2x3", "3x3");
    expect_refused(sn_broadcast(m, INT64_MAX, 2, 3), SN_ERR_LIMIT, "2^56");
    expect_refused(sn_windows(m, 0, 3, 1), SN_ERR_SHAPE, "window of 3");
    expect_refused(sn_diagonal(sn_flatten(m)), SN_ERR_SHAPE, "axis 1");
    expect_refused(sn_reshape(m, 4, -1), SN_ERR_SHAPE, "6 elements");
    expect_refused(sn_reshape(m, -1, -1), SN_ERR_SHAPE, "only one");
    expect_refused(sn_flatten(sn_transpose(m)), SN_ERR_ARGUMENT, "strides");
    expect_refused(sn_expand_dims(sn_reshape(m, 1, 1, 1, 1, 1, 1, 2, 3), 0), SN_ERR_LIMIT, "8 axes");
}

// Whether some strides reach these positions in row-major order. If any do, they show at the first step of each axis.
static bool strides_exist(const number *positions, const int64_t shape[3]) {
    int64_t steps[3] = {shape[1] * shape[2], shape[2], 1};
    for (int64_t i = 0; i < shape[0] * steps[0]; i++) {
        number position = positions[0];
        for (int axis = 0; axis < 3; axis++) {
            int64_t index = i / steps[axis] % shape[axis];
            if (index > 0) position += (number)index * (positions[steps[axis]] - positions[0]);
        }
        if (position != positions[i]) return false;
    }
    return true;
}

static int64_t random_divisor(int64_t n) {
    int64_t divisor = random_int(1, n);
    while (n % divisor != 0) divisor--;
    return divisor;
}

static void test_reshape_is_a_view_whenever_one_exists(void) {
    for (int round = 0; round < 500; round++) {
        sn_tensor x = counting_tensor(SN_I32, SHAPE(random_int(1, 4), random_int(1, 4), random_int(1, 6)), 0);
        if (one_in(2)) x = sn_slice(x, random_int(0, 2), SN_END, SN_END, one_in(2) ? 2 : -1);
        if (one_in(3)) x = sn_swapaxes(x, random_int(0, 2), random_int(0, 2));
        int64_t shape[3] = {random_divisor(sn_count(x))};
        shape[1] = random_divisor(sn_count(x) / shape[0]);
        shape[2] = sn_count(x) / shape[0] / shape[1];

        sn_tensor reshaped = sn_reshape(x, shape[0], shape[1], -1);
        if (strides_exist(read_tensor(x), shape))
            expect_equal_tensors(reshaped, x);
        else
            expect_refused(reshaped, SN_ERR_ARGUMENT, "strides");
        end_case();
    }
}

static void expect_made(sn_tensor x, const number *values, int64_t count) {
    expect_ok(sn_check(x));
    assert_int_equal(x.device, test_device());
    expect_values(x, values, count);
    expect_ok(sn_free(&x));
}

static void test_constructors(void) {
    sn_device device = test_device();
    for (sn_dtype dtype = 0; dtype < SN_DTYPE_COUNT; dtype++) {
        describe_case("%s", sn_dtype_name(dtype));
        expect_made(sn_zeros(device, dtype, 3), VALUES(0, 0, 0));
        expect_made(sn_ones(device, dtype, 1, 2), VALUES(1, 1));
        expect_made(sn_identity(device, dtype, 2), VALUES(1, 0, 0, 1));
    }
    expect_made(sn_full(2.5, device, SN_F16), VALUES(2.5));
    expect_made(sn_full(counting_tensor(SN_U8, SHAPE(2), 0), device, SN_F64, 2, 2), VALUES(0, 1, 0, 1));
    expect_made(sn_new_arange(device, SN_F32, 7, -1, -3), VALUES(7, 4, 1));
    expect_made(sn_new_arange(device, SN_I64, 3, 3, 1), NULL, 0);
    expect_made(sn_identity(device, SN_F32, 0), NULL, 0);
    expect_refused(sn_new_arange(device, SN_I64, 0, 3, 0), SN_ERR_ARGUMENT, "step");
    expect_refused(sn_full(counting_tensor(SN_U8, SHAPE(3), 0), device, SN_F64, 2), SN_ERR_SHAPE, "test_tensors.c:");
}

static void test_eval_and_clone(void) {
    sn_tensor m = counting_tensor(SN_I32, SHAPE(2, 3), 0);
    sn_tensor sums = sn_eval(sn_sum(sn_sub(m, sn_flip(m, 0)), 1));
    assert_int_equal(sums.dtype, SN_I64);
    expect_made(sums, VALUES(-9, 9));
    expect_refused(sn_eval(sn_add(m, sn_transpose(m))), SN_ERR_SHAPE, "2x3", "3x2");

    sn_tensor on_host = sn_clone_to(sn_transpose(m), SN_CPU), clone = sn_clone(sn_transpose(m));
    expect_ok(sn_fill(m, 9));
    expect_shape(on_host, 3, 2);
    expect_made(clone, VALUES(0, 3, 1, 4, 2, 5));
    expect_made(sn_clone_to(on_host, test_device()), VALUES(0, 3, 1, 4, 2, 5));
    expect_ok(sn_free(&on_host));
}

static void test_copying_both_ways(void) {
    for (int layouts = 0; layouts < 8; layouts++) {
        describe_case("layouts %d", layouts);
        double before[6] = {1, 2, 3, 4, 5, 6}, after[6] = {0};
        sn_tensor from = sn_wrap(before, SN_CPU, SN_F64, 2, 3), back = sn_wrap(after, SN_CPU, SN_F64, 2, 3);
        sn_tensor there = blank_tensor(layouts & 1 ? SN_BF16 : SN_F64, SHAPE(2, 3));
        if (layouts & 2) there = sn_transpose(sn_reshape(there, 3, 2));
        if (layouts & 4) {
            from = sn_flip(from);
            back = sn_flip(back);
        }
        expect_ok(sn_copy(there, from));
        expect_equal_tensors(there, from);
        expect_ok(sn_copy(back, there));
        assert_memory_equal(before, after, sizeof before);
    }
    sn_tensor m = blank_tensor(SN_F32, SHAPE(2, 2));
    int32_t row[3] = {7, 8, 9};
    expect_ok(sn_copy(m, sn_wrap(row, SN_CPU, SN_I32, 1, 1, 2)));
    expect_error(sn_copy(m, sn_wrap(row, SN_CPU, SN_I32, 3)), SN_ERR_SHAPE, "is 3", "2x2");
    expect_ok(sn_copy(m, sn_transpose(m)));
    expect_values(m, VALUES(7, 7, 8, 8));
    expect_ok(sn_copy(blank_tensor(SN_I32, SHAPE(0)), sn_wrap((int32_t *)NULL, SN_CPU, SN_I32, 0)));
    expect_error(sn_copy(sn_broadcast(m, 3, 2, 2), sn_wrap(row, SN_CPU, SN_I32)), SN_ERR_OVERLAP, "overlap");
}

static void test_elements(void) {
    // Sizes that are listed fastest first, (w, h, d, d2), are this shape backwards.
    sn_tensor x = counting_tensor(SN_F32, SHAPE(2, 3, 4, 5), 0);
    float same = 0;
    int64_t converted = 0;
    expect_ok(sn_get(x, &same, 1, 2, 3, 4));
    assert_true(same == 4 + 5 * (3 + 4 * (2 + 3 * 1)));
    expect_ok(sn_put(sn_transpose(x), -2.75, -1, 0, 0, 0));
    expect_ok(sn_get(x, &converted, 0, 0, 0, 4));
    assert_true(converted == -2);

    expect_error(sn_get(x, &same, 0, 3, 0, 0), SN_ERR_INDEX, "index 3", "axis 1", "2x3x4x5");
    expect_error(sn_put(x, 1, -3, 0, 0, 0), SN_ERR_INDEX, "index -3");
    expect_error(sn_get(x, &same, 0), SN_ERR_SHAPE, "each axis");
    expect_error(sn_get(x, (float *)NULL, 0, 0, 0, 0), SN_ERR_ARGUMENT, "null");

    sn_tensor scalar = blank_tensor(SN_I64, SCALAR);
    expect_ok(sn_put(scalar, INT64_MAX));
    expect_ok(sn_get(scalar, &converted));
    assert_true(converted == INT64_MAX);
}

static void test_elements_convert_as_statements_do(void) {
    const sn_expr values[] = {sn_lazy(-2.75), sn_lazy(1e300),    sn_lazy(0.1),       sn_lazy(255),       sn_lazy(256),
                              sn_lazy(-1),    sn_lazy(16777217), sn_lazy(INT64_MIN), sn_lazy((bool)true)};
    for (int dtype = 0; dtype < SN_DTYPE_COUNT; dtype++)
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            describe_case("%s, value %zu", sn_dtype_name((sn_dtype)dtype), i);
            sn_tensor x = filled_tensor((sn_dtype)dtype, SHAPE(1), 0), y = filled_tensor((sn_dtype)dtype, SHAPE(1), 0);
            assert_int_equal(sn_put(x, values[i], 0), sn_assign(y, values[i]));
            expect_equal_tensors(x, y);
            for (int other = 0; other < SN_DTYPE_COUNT; other++) {
                int64_t got = 0, copied = 0;
                expect_ok(sn_tensor_get(x, &got, (sn_dtype)other, SN_INTS(0), SN_HERE));
                expect_ok(sn_copy(sn_wrap((void *)&copied, SN_CPU, (sn_dtype)other, 1), x));
                assert_true(got == copied);
            }
        }
}

TEST_MAIN(ON_DEVICES(test_elements_convert_as_statements_do), ON_HOST(test_wrapping_borrows),
          ON_HOST(test_wrapping_checks_the_pointer), ON_HOST(test_bad_shapes_are_refused),
          ON_HOST(test_failures_are_carried), ON_DEVICES(test_freeing), ON_HOST(test_freeing_several),
          ON_HOST(test_placeholders), ON_HOST(test_threads_and_fork), ON_HOST(test_slices_follow_python),
          ON_DEVICES(test_views), ON_HOST(test_bad_views_are_refused),
          ON_HOST(test_reshape_is_a_view_whenever_one_exists), ON_DEVICES(test_constructors),
          ON_DEVICES(test_eval_and_clone), ON_DEVICES(test_copying_both_ways), ON_DEVICES(test_elements))
