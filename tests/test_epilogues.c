// Products that the GPU fuses with the work around them. The operands are small integers, so every product is exact,
// and the results must equal those of cuBLAS followed by a pass.
#include "support/hopper.h"

SN_BINARY_OP(damped, x / (1 + y * y) + (T)tgamma((double)y));

typedef struct product_case {
    sn_dtype dtype;
    int64_t m, n, k;
    const char *strategy; // a part of what `explain` says
} product_case;

static const product_case cases[] = {
    {SN_F32, 1100, 1028, 400, "split into planes"},
    {SN_F32, 515, 509, 2000, "parts"},
    {SN_BF16, 2056, 2000, 392, "128x256 tiles"},
    {SN_F16, 1031, 1001, 133, "two teams for the epilogue, after a copy to aligned rows"},
    {SN_F32, 50, 70, 90, "CUDA cores"},
    {SN_F64, 64, 64, 64, "CUDA cores"},
    {SN_F32, 40001, 28, 20, "CUDA cores"},
};

typedef struct operands {
    sn_tensor a, b, column_bias, row_bias, residual, turned, rows, labels;
} operands;

typedef struct results {
    sn_tensor d, turned, flags, wide;
} results;

enum { FORMULAS = 14, MANY = 40, MOST_STATEMENTS = 3, LABELS = 7 };

static size_t write_formula(int which, const operands *x, const results *y, sn_stmt *out) {
    sn_expr p = sn_dot(x->a, x->b), z = sn_add(sn_mul(p, 0.03125), x->column_bias);
    switch (which) {
    case 0: out[0] = sn_set(y->d, sn_tanh(z)); return 1;
    case 1: out[0] = sn_set(y->turned, sn_gelu(sn_add(z, x->row_bias))); return 1;
    case 2: out[0] = sn_set_add(y->d, sn_mul(sn_relu(z), x->residual)); return 1;
    case 3: out[0] = sn_set_sub(y->d, sn_maximum(z, x->turned)); return 1;
    case 4: out[0] = sn_set_mul(y->d, z); return 1;
    case 5: out[0] = sn_set_div(y->d, sn_add(sn_abs(z), 1)); return 1;
    case 6:
        out[0] = sn_set(y->d, sn_sigmoid(z));
        out[1] = sn_set(y->flags, sn_gt(z, 0));
        out[2] = sn_set(y->wide, sn_mul(sn_astype(z, SN_F64), x->row_bias));
        return 3;
    case 7: out[0] = sn_set(y->d, sn_binary(damped, z, x->residual)); return 1;
    case 8: out[0] = sn_set(y->d, sn_add(sn_pow(sn_abs(z), 0.3), sn_sin(z))); return 1;
    case 9: out[0] = sn_set(y->d, sn_where(sn_lt(sn_uniform(y->d, 7, 3), 0.5), z, sn_index(y->d, 0))); return 1;
    case 10: out[0] = sn_set(y->d, sn_add(z, sn_take(x->residual, x->labels, 0))); return 1;
    case 11:
        out[0] = sn_set(sn_flip(y->d), sn_add(z, sn_pad(sn_slice(x->residual, 1, 3, SN_END, 1), 1, 2, 1, 5)));
        return 1;
    case 12:
        // More operands than there are registers for.
        for (int i = 0; i < MANY; i++) z = sn_add(z, sn_mul(sn_narrow(x->rows, 0, i, y->d.shape[0]), i));
        out[0] = sn_set(y->d, z);
        return 1;
    default:
        p = sn_dot(sn_relu(sn_take(x->a, x->labels, 0)), sn_add(x->b, sn_floor(x->column_bias)));
        out[0] = sn_set(y->d, sn_abs(p));
        return 1;
    }
}

static results make_results(product_case c, sn_tensor start) {
    results y = {.d = blank_tensor(c.dtype, SHAPE(c.m, c.n)),
                 .turned = sn_transpose(blank_tensor(c.dtype, SHAPE(c.n, c.m))),
                 .flags = blank_tensor(SN_BOOL, SHAPE(c.m, c.n)),
                 .wide = blank_tensor(SN_F64, SHAPE(c.m, c.n))};
    must_run(sn_set(y.d, start));
    return y;
}

static void test_formulas(void) {
    require_hopper();
    product_case c = cases[test_variant() / FORMULAS];
    int formula = test_variant() % FORMULAS;
    // Work on a half-precision operand makes the product one of float32.
    if (formula == FORMULAS - 1 && c.dtype != SN_F32) skip_test();
    // Only small products on the CUDA cores take such work in.
    if (formula == FORMULAS - 1 && c.n < 32) return;
    describe_case("formula %d at %dx%dx%d", formula, (int)c.m, (int)c.n, (int)c.k);
    operands x = {.a = random_integers(c.dtype, SHAPE(c.m, c.k), -3, 3),
                  .b = random_integers(c.dtype, SHAPE(c.k, c.n), -3, 3),
                  .column_bias = random_tensor(c.dtype, SHAPE(c.n), -2, 2),
                  .row_bias = random_tensor(c.dtype, SHAPE(c.m, 1), -2, 2),
                  .residual = random_tensor(c.dtype, SHAPE(c.m, c.n), 1, 2),
                  .turned = sn_transpose(random_tensor(c.dtype, SHAPE(c.n, c.m), -2, 2)),
                  .rows = random_tensor(c.dtype, SHAPE(c.m + MANY, c.n), -2, 2),
                  .labels = random_integers(SN_I32, SHAPE(c.m), -LABELS, LABELS)};
    results fused = make_results(c, x.residual), expected = make_results(c, x.residual);

    sn_stmt statements[MOST_STATEMENTS];
    size_t count = write_formula(formula, &x, &fused, statements);
    expect_phrases(explain_statements(statements, count), c.strategy);
    assert_int_equal(summarize_at(SN_HERE, statements, count).steps, 1);
    run_at(SN_HERE, statements, count);
    run_with_blas(statements, write_formula(formula, &x, &expected, statements));
    expect_same_on_device(fused.d, expected.d);
    expect_same_on_device(fused.turned, expected.turned);
    expect_same_on_device(fused.flags, expected.flags);
    expect_same_on_device(fused.wide, expected.wide);
}

// By rows or by columns, and perhaps padded and offset.
static sn_tensor random_layout(sn_dtype dtype, int64_t rows, int64_t columns, sn_tensor *base) {
    bool by_columns = one_in(2), aligned = !one_in(3);
    int64_t length = by_columns ? rows : columns, offset = aligned ? 8 * random_int(0, 1) : random_int(1, 7);
    int64_t pitch = aligned ? (length + 7) / 8 * 8 : length + random_int(0, 3);
    *base = random_integers(dtype, SHAPE(offset + pitch * (by_columns ? columns : rows)), -3, 3);
    return strided_view(*base, offset, SHAPE(rows, columns),
                        (int64_t[]){by_columns ? 1 : pitch, by_columns ? pitch : 1});
}

static void expect_same_as_blas(sn_tensor d, sn_tensor d_base, sn_expr value) {
    sn_tensor expected_base = blank_tensor(d.dtype, SHAPE(d_base.shape[0]));
    int64_t offset = ((char *)d.data - (char *)d_base.data) / (int64_t)sn_dtype_size(d.dtype);
    sn_tensor expected = strided_view(expected_base, offset, SHAPE(d.shape[0], d.shape[1]), d.strides);
    must_run(sn_set(expected_base, d_base));
    must_run(sn_set(d, value));
    run_with_blas((sn_stmt[]){sn_set(expected, value)}, 1);
    expect_same_on_device(d_base, expected_base);
}

static void test_layouts(void) {
    static const sn_dtype dtypes[] = {SN_F32, SN_BF16, SN_F32, SN_F16, SN_F32, SN_F64};
    static const int64_t limits[][3] = {{100, 100, 130}, {1500, 1500, 700}, {3000, 1500, 80}, {600, 600, 4000}};
    require_hopper();
    sn_dtype dtype = dtypes[test_variant() % COUNT_OF(dtypes)];
    const int64_t *limit = limits[test_variant() / COUNT_OF(dtypes) % COUNT_OF(limits)];
    int64_t m = random_int(limit[0] / 40, limit[0]), n = random_int(limit[1] / 40, limit[1]);
    int64_t k = random_int(limit[2] / 40, limit[2]);
    describe_case("%dx%dx%d", (int)m, (int)n, (int)k);
    sn_tensor base, a = random_layout(dtype, m, k, &base), b = random_layout(dtype, k, n, &base);
    sn_tensor d = random_layout(dtype, m, n, &base);
    expect_same_as_blas(d, base, sn_abs(sn_add(sn_dot(a, b), random_tensor(dtype, SHAPE(n), -2, 2))));
}

// Integers from -3 to 3 that are made on the device, for tensors too large to make on the host.
static sn_tensor large_tensor(sn_dtype dtype, int64_t rows, int64_t columns) {
    sn_tensor x = blank_tensor(dtype, SHAPE(rows, columns));
    must_run(sn_set(x, sn_floor(sn_sub(sn_mul(sn_uniform(x, rows, columns), 6.5), 3))));
    return x;
}

static void test_large_products(void) {
    static const product_case large[] = {
        {SN_BF16, 4096, 4096, 1024, "clusters"}, {SN_BF16, 9000, 1000, 72, "two teams"},
        {SN_F16, 2176, 4224, 4096, "parts"},     {SN_F32, 3001, 2050, 1537, "parts"},
        {SN_F32, 1000, 1100, 100001, "panels"},
    };
    require_hopper();
    product_case c = large[test_variant()];
    sn_tensor fused = blank_tensor(c.dtype, SHAPE(c.m, c.n)), expected = blank_tensor(c.dtype, SHAPE(c.m, c.n));
    sn_expr value = sn_abs(sn_dot(large_tensor(c.dtype, c.m, c.k), large_tensor(c.dtype, c.k, c.n)));
    expect_phrases(explain_statements((sn_stmt[]){sn_set(fused, value)}, 1), c.strategy);
    must_run(sn_set(fused, value));
    run_with_blas((sn_stmt[]){sn_set(expected, value)}, 1);
    expect_same_on_device(fused, expected);
}

// The CPU's product is the reference here, since cuBLAS has none of integers. Those are large enough to wrap.
static void test_thin_and_integer_products(void) {
    static const product_case thin[] = {
        {SN_F32, 1501, 1203, 7, "64x64 tiles"},  {SN_F32, 60001, 24, 23, "128x32 tiles"},
        {SN_I32, 401, 389, 150, "16x64 tiles"},  {SN_I32, 30001, 21, 75, "128x32 tiles"},
        {SN_I64, 1100, 1001, 41, "64x64 tiles"}, {SN_I64, 30001, 32, 9, "128x32 tiles"},
        {SN_U8, 400, 400, 33, "CUDA cores"},     {SN_BOOL, 400, 400, 2, "CUDA cores"},
        {SN_F32, 24, 60001, 23, "32x128 tiles"}, {SN_I64, 29, 30001, 41, "32x128 tiles"},
    };
    require_hopper();
    product_case c = thin[test_variant()];
    const int64_t most = c.dtype == SN_I64    ? INT64_MAX / 4
                         : c.dtype == SN_I32  ? INT32_MAX
                         : c.dtype == SN_BOOL ? 1
                                              : 99;
    const int64_t least = c.dtype >= SN_U8 ? 0 : -most;
    sn_tensor a = random_integers(c.dtype, SHAPE(c.m, c.k), least, most), d = blank_tensor(c.dtype, SHAPE(c.m, c.n));
    sn_tensor b = sn_transpose(random_integers(c.dtype, SHAPE(c.n, c.k), least, most));
    expect_choice(sn_set(d, sn_dot(a, b)), c.strategy);
    must_run(sn_set(d, sn_dot(a, b)));
    if (test_is_dry()) return;
    sn_expr on_host = sn_dot(case_tensor(sn_clone_to(a, SN_CPU)), case_tensor(sn_clone_to(b, SN_CPU)));
    expect_same_on_device(case_tensor(sn_clone_to(d, SN_CPU)), case_tensor(sn_eval(on_host)));
}

// The other triangle is still computed if a second statement reads it.
static void test_packed_result(void) {
    require_hopper();
    const int64_t n = test_variant() ? 1301 : 100;
    sn_tensor a = random_integers(SN_F32, SHAPE(n, 12), -3, 3), b = random_integers(SN_F32, SHAPE(12, n), -3, 3);
    sn_tensor whole = blank_tensor(SN_F32, SHAPE(n, n)), expected = blank_tensor(SN_F32, SHAPE(n, n));
    sn_tensor packed = case_tensor(test_is_dry() ? sn_placeholder_packed(test_device(), SN_F32, SN_PACKED, n)
                                                 : sn_new_packed(test_device(), SN_F32, SN_PACKED, n));
    expect_choice(sn_set(packed, sn_dot(a, b)), "up to the diagonal");
    if (test_is_dry()) return;
    must_run(sn_set(packed, sn_dot(a, b)));
    run_with_blas((sn_stmt[]){sn_set(expected, sn_dot(a, b))}, 1);
    expect_same_on_device(sn_values(packed), sn_values(case_tensor(sn_to_packed(expected, SN_PACKED))));
    must_run(sn_set(packed, sn_dot(a, b)), sn_set(whole, sn_dot(a, b)));
    expect_same_on_device(whole, expected);
}

static void test_bad_index_is_reported(void) {
    require_hopper();
    product_case c = cases[test_variant()];
    sn_tensor a = filled_tensor(c.dtype, SHAPE(c.m, c.k), 1), b = filled_tensor(c.dtype, SHAPE(c.k, c.n), 1);
    sn_tensor d = blank_tensor(c.dtype, SHAPE(c.m, c.n)), table = filled_tensor(c.dtype, SHAPE(2), 7);
    // Past the edge of the result, the product is 0 and the index out of range, which must not count.
    must_run(sn_set(d, sn_gather(table, sn_sub(sn_astype(sn_dot(a, b), SN_I32), c.k))));
    expect_ok(sn_sync());
    expect_all(d, 7);
    must_run(sn_set(d, sn_gather(table, sn_sub(sn_astype(sn_dot(a, b), SN_I32), c.k - 2))));
    expect_error(sn_sync(), SN_ERR_INDEX, "2");
}

static sn_stmt dense_layer(sn_dtype dtype, int64_t m, int64_t n, int64_t k, bool bare) {
    sn_device device = test_device();
    sn_expr p = sn_dot(sn_placeholder(device, dtype, m, k), sn_placeholder(device, dtype, k, n));
    return sn_set(sn_placeholder(device, dtype, m, n), bare ? p : sn_tanh(sn_add(p, sn_placeholder(device, dtype, n))));
}

static void test_choices(void) {
    require_hopper();
    expect_choice(dense_layer(SN_F32, 4096, 4096, 4096, true), "split into planes");
    expect_choice(dense_layer(SN_F32, 16384, 1024, 128, false), "split into planes");
    expect_choice(dense_layer(SN_F32, 16, 4096, 4096, false), "cuBLAS");
    expect_choice(dense_layer(SN_BF16, 4096, 4096, 4096, false), "tensor cores");
    expect_choice(dense_layer(SN_BF16, 4096, 4096, 4096, true), "cuBLAS");
    expect_choice(dense_layer(SN_F64, 1024, 1024, 1024, false), "cuBLAS");
    for (sn_dtype dtype = SN_F16; dtype <= SN_F64; dtype++)
        assert_int_equal(summarize(dense_layer(dtype, 64, 64, 64, false)).steps, 1);
}

// cuBLAS takes twice as long over these, though the operands are aligned.
static void test_unaligned_result_of_halves(void) {
    require_hopper();
    sn_tensor a = random_integers(SN_BF16, SHAPE(1400, 1600), -2, 2),
              b = random_integers(SN_BF16, SHAPE(1604, 1600), -2, 2);
    sn_tensor d = blank_tensor(SN_BF16, SHAPE(1400, 1604)), wanted = blank_tensor(SN_BF16, SHAPE(1400, 1604));
    expect_choice(sn_set(d, sn_dot(a, sn_transpose(b))), "not aligned");
    must_run(sn_set(d, sn_dot(a, sn_transpose(b))));
    const sn_stmt by_blas = sn_set(wanted, sn_dot(a, sn_transpose(b)));
    run_with_blas(&by_blas, 1);
    expect_same_on_device(d, wanted);
}

static void test_scratch_is_bounded(void) {
    require_hopper();
    sn_stmt statement = dense_layer(SN_F32, 100000, 70000, 30000, false);
    expect_choice(statement, "panels");
    assert_in_range(summarize(statement).temp_bytes, 1, 1100 << 20);
}

TEST_MAIN(ON_DEVICES_OR_DRY(test_formulas, COUNT_OF(cases) * FORMULAS), ON_DEVICES_OR_DRY(test_layouts, 48),
          ON_DEVICES_OR_DRY(test_large_products, 5), ON_DEVICES_OR_DRY(test_packed_result, 2),
          ON_DEVICES_OR_DRY(test_thin_and_integer_products, 10),
          ON_DEVICES_TIMES(test_bad_index_is_reported, COUNT_OF(cases)), ON_DEVICES_OR_DRY(test_choices, 1),
          ON_DEVICES_OR_DRY(test_unaligned_result_of_halves, 1), ON_DEVICES_OR_DRY(test_scratch_is_bounded, 1))
