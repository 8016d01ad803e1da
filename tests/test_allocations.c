// A repeated call allocates nothing. This program counts allocations by standing in for glibc's allocator, which a
// sanitizer does too; under one, the test is skipped.
#include <stdatomic.h>
#include <stdlib.h>

#include "support/harness.h"

static atomic_long allocations;

#if defined(__GLIBC__) && !UNDER_ADDRESS_SANITIZER && !UNDER_THREAD_SANITIZER
void *glibc_realloc(void *memory, size_t bytes) __asm__("__libc_realloc");
void *glibc_calloc(size_t count, size_t bytes) __asm__("__libc_calloc");
void *glibc_memalign(size_t alignment, size_t bytes) __asm__("__libc_memalign");

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
void *realloc(void *memory, size_t bytes) {
    allocations++;
    return glibc_realloc(memory, bytes);
}

void *malloc(size_t bytes) {
    allocations++;
    return glibc_realloc(NULL, bytes);
}

void *calloc(size_t count, size_t bytes) {
    allocations++;
    return glibc_calloc(count, bytes);
}

void *aligned_alloc(size_t alignment, size_t bytes) {
    allocations++;
    return glibc_memalign(alignment, bytes);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
#endif

static void run_a_mix(sn_tensor x, sn_tensor y, const sn_plan *plan, double rate) {
    must_run(sn_set(y, sn_tanh(sn_add(sn_mul(x, rate), 1))));
    must_run(sn_set(y, sn_softmax(sn_transpose(y), 1)));
    must_run(sn_set_sub(y, sn_mean(y, 0)), sn_set_add(sn_gather(y, sn_arange(0, 8, 2)), sn_sum(x)));
    expect_ok(sn_formula("y -= rate * x.T", x, y, rate));
    expect_ok(sn_plan_run(plan, rate));
}

static void test_repeated_calls_allocate_nothing(void) {
    if (allocations == 0) skip_test();
    int64_t n = test_variant() ? 400 : 16;
    sn_tensor x = random_tensor(SN_F32, SHAPE(n, n), -1, 1), y = blank_tensor(SN_F32, SHAPE(n, n));
    sn_plan *plan;
    expect_ok(sn_prepare_formula(&plan, "y = y.T * rate", y, sn_as("rate", 0.5)));
    // Long enough for the pool of expression nodes to fill and come round.
    int warm_up = test_variant() ? 3 : 20000;
    for (int i = 0; i < warm_up; i++) run_a_mix(x, y, plan, 0.5);
    long before = allocations;
    for (int i = 0; i < warm_up; i++) run_a_mix(x, y, plan, 0.001 * (i + 1));
    assert_int_equal(allocations, before);
    sn_plan_free(plan);
}

TEST_MAIN(ON_HOST_TIMES(test_repeated_calls_allocate_nothing, 2))
