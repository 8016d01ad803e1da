// The plain functions that stand in for macros. binding.py uses the dense ones from another language.
#include "support/harness.h"

static const float values[] = {1, 2, 3};
static const int32_t rows[] = {0, 1, 1}, columns[] = {1, 0, 1};
static const int64_t offsets[] = {0, 1, 3};

static void expect_matrix(sn_tensor matrix, const number *expected, int64_t count) {
    expect_values(case_tensor(sn_to_dense(matrix)), expected, count);
}

static void test_matrices(void) {
    sn_tensor packed = sn_tensor_wrap_packed(values, true, SN_CPU, SN_F32, SN_PACKED, 2, NULL);
    assert_true(packed.read_only);
    expect_matrix(packed, VALUES(1, 2, 2, 3));

    sn_tensor csc =
        sn_tensor_wrap_sparse(SN_CSC, values, true, SN_CPU, SN_F32, 2, 2, 3, offsets, SN_I64, columns, NULL);
    assert_true(csc.read_only);
    expect_matrix(case_tensor(csc), VALUES(0, 2, 1, 3));
    expect_matrix(case_tensor(sn_tensor_from_triplets(SN_CSR, values, SN_CPU, SN_F32, 2, 2, 3, rows, columns, NULL)),
                  VALUES(0, 1, 2, 3));

    sn_sparse_builder *builder = sn_sparse_begin(SN_F32, 2, true);
    expect_ok(sn_sparse_builder_append(builder, values, 2, columns, NULL));
    expect_matrix(case_tensor(sn_sparse_builder_finish(builder, SN_CPU, NULL)), VALUES(2, 1));
}

static void test_numbers_that_are_no_enumerator(void) {
    expect_error(sn_check(sn_tensor_from_triplets(SN_DENSE, values, SN_CPU, SN_F32, 2, 2, 3, rows, columns, "here")),
                 SN_ERR_ARGUMENT, "here", "SN_CSR");
    expect_error(
        sn_check(sn_tensor_wrap_sparse(SN_CSR, values, true, SN_CPU, SN_F32, 2, 2, 3, offsets, SN_F64, columns, NULL)),
        SN_ERR_DTYPE, "offsets");
    sn_tensor x = filled_tensor(SN_F32, SHAPE(2), 1);
    expect_error(sn_run(sn_statement(sn_expr_tensor(&x), sn_expr_real(2), (sn_assignment)9, "here")), SN_ERR_ARGUMENT,
                 "here", "assignment");
    expect_all(x, 1);
}

TEST_MAIN(ON_HOST(test_matrices), ON_HOST(test_numbers_that_are_no_enumerator))
