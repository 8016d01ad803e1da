// Solves a sparse system by the conjugate gradients of cg.h. The right side is made so that the solution is known.
//
//     cg [MATRIX.mtx]
#include <math.h>

#include "cg.h"
#include "example.h"

enum { GRID = 40, CHECK_EVERY = 25, MOST_ITERATIONS = 100000 };

// The five-point Laplacian of a square grid.
static sn_tensor make_up_matrix(sn_device device) {
    sn_sparse_builder *builder = sn_sparse_begin(SN_F64, (int64_t)GRID * GRID, true);
    for (int i = 0; i < GRID * GRID; i++) {
        const double values[] = {4, -1, -1, -1, -1};
        int32_t columns[5] = {i};
        int count = 1;
        if (i >= GRID) columns[count++] = i - GRID;
        if (i % GRID > 0) columns[count++] = i - 1;
        if (i % GRID < GRID - 1) columns[count++] = i + 1;
        if (i < GRID * (GRID - 1)) columns[count++] = i + GRID;
        must(sn_sparse_append_row(builder, values, count, columns));
    }
    return sn_sparse_finish(builder, device);
}

// |r| / |b|. It waits for the device, so it is not asked after every iteration.
static double relative_norm(sn_expr r, sn_tensor b) {
    return value_of(sn_sqrt(sn_div(sn_sum(sn_square(r)), sn_dot(b, b))));
}

int main(int argc, char **argv) {
    if (argc > 2) fail("give no arguments, or MATRIX.mtx");
    sn_device device = example_device();
    sn_tensor A = argc == 2 ? sn_load_mtx(argv[1], device, SN_F64) : make_up_matrix(device);
    must(sn_check(A));

    sn_tensor b = sn_new(device, SN_F64, A.shape[0]);
    solver s = {A, sn_new_like(b), sn_new_like(b), sn_new_like(b), sn_new_like(b), sn_new(device, SN_F64)};
    must(sn_formula("b = A @ ones(len(b))\n"
                    "d = 1 / diagonal(A)\n"
                    "r = b; p = d*r; rho = r @ p",
                    A, b, s.d, s.r, s.p, s.rho));

    int iterations = 0;
    for (; iterations < MOST_ITERATIONS && relative_norm(sn_lazy(s.r), b) > 1e-10; iterations += CHECK_EVERY)
        for (int i = 0; i < CHECK_EVERY; i++) must(cg_iterate(&s));

    // Rounding lets r drift from the true residual, so that is worked out afresh.
    double residual = relative_norm(sn_sub(b, sn_dot(A, s.x)), b), error = value_of(sn_max(sn_abs(sn_sub(s.x, 1))));
    printf("%d iterations: relative residual %.2e, largest error %.2e\n", iterations, residual, error);

    sn_free_all(&A, &b, &s.d, &s.x, &s.r, &s.p, &s.rho);
    if (isnan(residual) || residual > 1e-8) fail("it did not converge: is the matrix symmetric and positive definite?");
    return 0;
}
