// Sparse and packed matrices on the running test's device, each with a dense reference. Their values are small
// integers, so that sums and products of them are exact in any order. Everything lasts until end_case().
#ifndef TESTS_SUPPORT_MATRICES_H
#define TESTS_SUPPORT_MATRICES_H

#include "support/harness.h"

// A tensor, and what it should hold in row-major order.
typedef struct matrix {
    sn_tensor tensor;
    int64_t rows, columns;
    number *at;
    int *entries; // how many are stored at each position; NULL for a dense matrix
} matrix;

// What a random sparse matrix is like. With none of these it is CSR, sorted, and has some empty rows.
enum {
    BY_COLUMNS = 1,
    PATTERN_ONLY = 2,
    WIDE_OFFSETS = 4,
    UNSORTED = 8,
    REPEATS = 16,
    POWER_LAW = 32, // a few lines hold most entries
    NO_ENTRIES = 64,
};

// These borrow guarded arrays.
matrix random_sparse(sn_dtype dtype, int64_t rows, int64_t columns, unsigned traits);
matrix random_packed(sn_dtype dtype, sn_layout layout, int64_t n);
matrix random_dense(sn_dtype dtype, int64_t rows, int64_t columns);

// Views, with a reference to match. The second is of a matrix with one row or one column.
matrix transposed(matrix m);
matrix as_vector(matrix m);

// a @ b, in which unstored entries of a sparse factor are skipped.
number *product_of(matrix a, matrix b);

// The elements of a tensor of any layout, read from its arrays through no kernel.
number *read_matrix(sn_tensor x);

// Compares a tensor's shape and elements with the matrix's reference.
#define expect_matrix(x, m) expect_matrix_at(SN_HERE, x, m, 0)
#define expect_matrix_close(x, m, tolerance) expect_matrix_at(SN_HERE, x, m, tolerance)
void expect_matrix_at(const char *site, sn_tensor x, matrix m, double tolerance);

// Runs a statement for each position (i, j) of a matrix, which is number `at` in its reference.
#define EACH_POSITION(m) \
    for (int64_t at = 0, i = 0, j = 0; at < (m).rows * (m).columns; \
         at++, i = at / (m).columns, j = at % (m).columns, (void)i, (void)j)

#endif
