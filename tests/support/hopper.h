// For tests of the kernels that only an H100 and its kin run.
#ifndef TESTS_SUPPORT_HOPPER_H
#define TESTS_SUPPORT_HOPPER_H

#include <string.h>

#include "support/harness.h"

// Where there is no GPU, plans are made for an H100.
static inline bool plans_for_hopper(void) {
    if (sn_cuda_count() == 0) return true;
    const char *info = printed_info(), *capability = strstr(info, "compute capability ");
    return capability && capability == strstr(info, "compute capability 9.0");
}

// Skips the test on the CPU and on any other GPU.
static inline void require_hopper(void) {
    if (test_device() == SN_CPU || !plans_for_hopper()) skip_test();
}

static inline void run_with_blas(const sn_stmt *statements, size_t count) {
    if (test_is_dry()) return;
    sn_set_products(SN_PRODUCTS_BLAS);
    sn_status status = sn_run_array(statements, count);
    sn_set_products(SN_PRODUCTS_AUTO);
    expect_ok(status);
}

// NaN, which a blank tensor holds, equals NaN. The tensors are too large to compare on the host.
static inline void expect_same_on_device(sn_tensor x, sn_tensor y) {
    if (test_is_dry()) return;
    int64_t different;
    expect_ok(sn_item(sn_sum(sn_and(sn_ne(x, y), sn_not(sn_and(sn_isnan(x), sn_isnan(y))))), &different));
    assert_int_equal(different, 0);
}

// What `explain` says of the statements.
static inline const char *explain_statements(const sn_stmt *statements, size_t count) {
    sn_plan *plan;
    expect_ok(sn_prepare_array(&plan, statements, count));
    const char *text = explanation(plan, 0);
    sn_plan_free(plan);
    return text;
}

static inline void expect_choice(sn_stmt statement, const char *phrase) {
    expect_phrases(explain_statements(&statement, 1), phrase);
}

#endif
