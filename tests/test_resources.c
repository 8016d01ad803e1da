// What the library holds, its limits, and releasing all of it; pinned memory and copies that do not wait.
#include "support/harness.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/files.h"

enum { SIDE = 1024, MATRIX_BYTES = SIDE * SIDE * 4, CALLERS = 4 };

// It needs a temporary as large as the matrix, and is worth sharing among threads.
static sn_status transpose_and_add(sn_tensor m) {
    return sn_formula("m = m.T + 1", m);
}

// A thread stays listed for a moment after it has been joined.
static size_t threads_once_at_most(size_t wanted) {
    for (int i = 0; i < 5000 && count_matches("/proc/self/task/*") > wanted; i++) usleep(1000);
    return count_matches("/proc/self/task/*");
}

static void test_cleanup_releases_memory_and_plans(void) {
    expect_ok(sn_cleanup());
    assert_int_equal(sn_held_bytes(test_device()), 0);
    for (int round = 0; round < 3; round++) {
        sn_counters before = sn_read_counters();
        sn_tensor m = sn_ones(test_device(), SN_F32, SIDE, SIDE), v = sn_ones(test_device(), SN_F32, SIDE);
        sn_set_products(SN_PRODUCTS_BLAS);
        for (int i = 0; i < 20; i++) expect_ok(transpose_and_add(m));
        must_run(sn_set(m, sn_dot(m, m)));
        expect_all(sn_select(m, 0, 5), 21 * 21 * SIDE);
        assert_true(sn_held_bytes(test_device()) >= (size_t)2 * MATRIX_BYTES);
        expect_ok(sn_free(&m));
        expect_ok(sn_free(&v));
        expect_ok(sn_cleanup());
        assert_int_equal(sn_held_bytes(test_device()), 0);

        sn_counters after = sn_read_counters();
        assert_true(after.plans >= before.plans + 3);
        if (test_device() != SN_CPU) assert_true(after.compiles + after.disk_hits > before.compiles + before.disk_hits);
    }
}

static void test_cleanup_unloads_every_kernel(void) {
    sn_tensor x = filled_tensor(SN_F32, SHAPE(2), 0), at = filled_tensor(SN_I32, SHAPE(3), 1);
    uint64_t loads[2];
    for (int round = 0; round < 2; round++) {
        expect_ok(sn_cleanup());
        sn_counters before = sn_read_counters();
        must_run(sn_set_add(sn_gather(x, at), 1));
        sn_counters after = sn_read_counters();
        loads[round] = after.compiles + after.disk_hits - before.compiles - before.disk_hits;
    }
    assert_int_equal(loads[1], loads[0]);
    expect_values(x, VALUES(0, 6));
}

static void test_cleanup_ends_the_workers(void) {
    sn_tensor m = filled_tensor(SN_F32, SHAPE(SIDE, SIDE), 0);
    size_t alone = count_matches("/proc/self/task/*");
    sn_set_threads(4);
    for (int round = 1; round <= 20; round++) {
        expect_ok(transpose_and_add(m));
        assert_true(count_matches("/proc/self/task/*") > alone);
        if (round % 2) usleep(2000); // lets the workers fall asleep
        expect_ok(sn_cleanup());
        assert_int_equal(threads_once_at_most(alone), alone);
    }
    expect_all(m, 20);
}

static bool is_resident(uint64_t address) {
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    unsigned char flags = 0;
    assert_int_equal(mincore((void *)(uintptr_t)(address / page * page), page, &flags), 0);
    return flags & 1;
}

static void test_only_plain_expressions_expire(void) {
    sn_tensor x = case_tensor(sn_ones(test_device(), SN_F32, 4)), freed = sn_new(test_device(), SN_F32, 4);
    sn_tensor stale_view = sn_flip(freed);
    sn_expr stale = sn_as("stale", sn_add(x, 1)), kept = sn_keep(sn_mul(x, 3));
    sn_plan *plan;
    expect_ok(sn_prepare(&plan, sn_set_add(x, 1)));
    expect_ok(sn_free(&freed));
    expect_ok(sn_cleanup());
    if (sysconf(_SC_PAGESIZE) <= 16384) assert_false(is_resident(stale.bits_));

    for (int round = 0; round < 2; round++) {
        expect_error(sn_assign(x, stale), SN_ERR_EXPIRED, "sn_cleanup");
        expect_error(sn_formula("x = e", x, sn_bind("e", stale)), SN_ERR_EXPIRED);
        expect_error(sn_assign(x, stale_view), SN_ERR_EXPIRED, "freed");
        for (int i = 0; i < 100000; i++) (void)sn_neg(x); // fills the same pages again
    }
    expect_ok(sn_plan_run(plan));
    must_run(sn_set(x, kept));
    expect_all(x, 6);
    sn_plan_free(plan);
    expect_ok(sn_release(kept));
}

typedef struct caller {
    pthread_t thread;
    sn_device device;
    bool right;
} caller;

static pthread_barrier_t barrier;

static bool compute(sn_device device) {
    sn_tensor m = sn_new(device, SN_F32, SIDE, SIDE);
    float total = 0;
    bool ran = transpose_and_add(m) == SN_OK && sn_item(sn_sum(m), &total) == SN_OK;
    return sn_free(&m) == SN_OK && ran && total == SIDE * SIDE;
}

static void *compute_around_cleanup(void *argument) {
    caller *own = argument;
    own->right = compute(own->device);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    own->right &= compute(own->device);
    return NULL;
}

static void test_cleanup_reaches_idle_threads(void) {
    caller callers[CALLERS];
    pthread_barrier_init(&barrier, NULL, CALLERS + 1);
    for (int i = 0; i < CALLERS; i++) {
        callers[i].device = test_device();
        assert_int_equal(pthread_create(&callers[i].thread, NULL, compute_around_cleanup, &callers[i]), 0);
    }
    pthread_barrier_wait(&barrier);
    size_t before = sn_held_bytes(test_device());
    sn_status status = sn_cleanup();
    size_t after = sn_held_bytes(test_device());
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < CALLERS; i++) pthread_join(callers[i].thread, NULL);
    pthread_barrier_destroy(&barrier);

    expect_ok(status);
    assert_true(before >= (size_t)CALLERS * MATRIX_BYTES);
    assert_int_equal(after, 0);
    for (int i = 0; i < CALLERS; i++) assert_true(callers[i].right);
}

static void test_a_forked_child_can_clean_up(void) {
    if (UNDER_THREAD_SANITIZER) skip_test(); // it cannot follow a child that starts threads
    sn_set_threads(3);
    assert_true(compute(SN_CPU));
    pid_t child = fork();
    if (child == 0) _exit(!(sn_cleanup() == SN_OK && compute(SN_CPU) && sn_cleanup() == SN_OK));
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void test_cleanup_reports_a_deferred_error(void) {
    if (test_device() == SN_CPU) skip_test();
    sn_tensor x = filled_tensor(SN_F32, SHAPE(4), 1), y = blank_tensor(SN_F32, SHAPE(1));
    must_run(sn_set(y, sn_gather(x, tensor_of(SN_I32, SHAPE(1), VALUES(9)))));
    expect_error(sn_cleanup(), SN_ERR_INDEX, "9");
}

static void test_freed_host_memory_is_reused_zeroed_and_bounded(void) {
    enum { COUNT = 3 << 18, TENSORS = 10, MAPPED_BYTES = 4 << 20 };
    expect_ok(sn_cleanup());
    sn_tensor many[TENSORS];
    for (int i = 0; i < TENSORS; i++) many[i] = sn_ones(SN_CPU, SN_F32, COUNT);
    size_t others = sn_held_bytes(SN_CPU) - (size_t)TENSORS * COUNT * sizeof(float);
    for (int i = 0; i < TENSORS; i++) expect_ok(sn_free(&many[i]));
    assert_int_equal(sn_held_bytes(SN_CPU) - others, 4 * MAPPED_BYTES);

    sn_tensor again = sn_new(SN_CPU, SN_F32, COUNT);
    assert_int_equal(sn_held_bytes(SN_CPU) - others, 3 * (size_t)MAPPED_BYTES + COUNT * sizeof(float));
    bool has_old_values = true;
    expect_ok(sn_item(sn_any(again), &has_old_values));
    assert_false(has_old_values);

    expect_ok(sn_set_pool_limit(SN_CPU, 0));
    expect_ok(sn_free(&again));
    size_t limited = sn_held_bytes(SN_CPU);
    expect_ok(sn_set_pool_limit(SN_CPU, 1 << 30));
    assert_true(limited < MAPPED_BYTES);
}

static void test_pool_limit(void) {
    expect_ok(sn_cleanup());
    expect_ok(sn_set_pool_limit(test_device(), 0));
    assert_true(compute(test_device()));
    expect_ok(sn_sync());
    size_t limited = sn_held_bytes(test_device());
    expect_ok(sn_set_pool_limit(test_device(), 1 << 30));
    assert_true(compute(test_device()));
    expect_ok(sn_sync());
    assert_true(limited < MATRIX_BYTES);
    assert_true(sn_held_bytes(test_device()) >= MATRIX_BYTES);

    expect_error(sn_set_pool_limit(SN_CUDA_AT(sn_cuda_count()), 0), SN_ERR_DEVICE, "no GPU");
    expect_error(sn_set_pool_limit(-1, 0), SN_ERR_DEVICE);
    assert_int_equal(sn_held_bytes(SN_CUDA_AT(sn_cuda_count())), 0);
}

static void test_copies_that_do_not_wait(void) {
    sn_tensor in = case_tensor(sn_new_pinned(SN_I32, 2, 3)), out = case_tensor(sn_new_pinned(SN_I32, 2, 3));
    sn_tensor x = blank_tensor(SN_I32, SHAPE(2, 3));
    assert_int_equal(in.device, SN_CPU);
    expect_all(in, 0);
    must_run(sn_set(in, sn_index(in)));
    expect_ok(sn_copy_async(x, in));
    must_run(sn_set_mul(x, 2));
    expect_ok(sn_copy_async(out, x));
    expect_ok(sn_sync());
    assert_memory_equal(out.data, ((int32_t[]){0, 2, 4, 6, 8, 10}), 6 * sizeof(int32_t));

    expect_error(sn_copy_async(sn_wrap((const void *)out.data, SN_CPU, SN_I32, 2, 3), x), SN_ERR_ARGUMENT, "read-only");
    if (test_device() == SN_CPU) return;
    expect_error(sn_copy_async(x, sn_flip(in)), SN_ERR_ARGUMENT, "contiguous");
    expect_error(sn_copy_async(x, sn_select(in, 0, 0)), SN_ERR_ARGUMENT, "one shape");
}

TEST_MAIN(ON_DEVICES(test_cleanup_releases_memory_and_plans), ON_DEVICES(test_cleanup_unloads_every_kernel),
          ON_HOST(test_cleanup_ends_the_workers), ON_DEVICES(test_only_plain_expressions_expire),
          ON_DEVICES(test_cleanup_reaches_idle_threads), ON_HOST(test_a_forked_child_can_clean_up),
          ON_DEVICES(test_cleanup_reports_a_deferred_error), ON_DEVICES(test_pool_limit),
          ON_HOST(test_freed_host_memory_is_reused_zeroed_and_bounded), ON_DEVICES(test_copies_that_do_not_wait))
