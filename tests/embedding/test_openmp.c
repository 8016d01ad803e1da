// The library inside a program that uses OpenMP and OpenBLAS itself.
#include "support/harness.h"

#include <cblas.h>
#include <fenv.h>
#include <omp.h>
#include <signal.h>

enum { SIDE = 192, TEAM = 6 };

static bool square_ones(sn_device device, int scale) {
    sn_set_products(SN_PRODUCTS_BLAS);
    sn_tensor m = sn_ones(device, SN_F64, SIDE, SIDE);
    double total = 0;
    bool ran = sn_formula("m = scale * (m @ m)", m, scale) == SN_OK && sn_item(sn_sum(m), &total) == SN_OK;
    return sn_free(&m) == SN_OK && ran && total == (double)scale * SIDE * SIDE * SIDE;
}

static void test_settings_are_left_alone(void) {
    sn_set_threads(4);
    openblas_set_num_threads(3);
    omp_set_num_threads(5);
    assert_true(square_ones(SN_CPU, 1));
    expect_ok(sn_cleanup());
    assert_int_equal(openblas_get_num_threads(), 3);
    assert_int_equal(omp_get_max_threads(), 5);

    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    assert_false(sigismember(&blocked, SIGINT));
    assert_int_equal(fegetround(), FE_TONEAREST);
}

static void test_calls_inside_a_parallel_region(void) {
    sn_device device = test_device();
    sn_set_threads(4);
    openblas_set_num_threads(3);
    for (int round = 0; round < 2; round++) {
        int right = 0;
#pragma omp parallel for num_threads(TEAM) reduction(+ : right)
        for (int i = 1; i <= 4 * TEAM; i++) right += square_ones(device, i);
        assert_int_equal(right, 4 * TEAM);
        assert_int_equal(openblas_get_num_threads(), 3);

        // The team's threads live on, and what they hold must go too.
        expect_ok(sn_cleanup());
        assert_int_equal(sn_held_bytes(device), 0);
    }
}

TEST_MAIN(ON_HOST(test_settings_are_left_alone), ON_DEVICES(test_calls_inside_a_parallel_region))
