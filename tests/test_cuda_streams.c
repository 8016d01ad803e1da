// The CUDA engine beside a caller that uses the driver too: its streams, graphs and contexts, and fork.
#include "support/harness.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NON_BLOCKING = 1, CAPTURE_GLOBAL = 0, LENGTH = 1 << 22 };

// The driver's handles are all pointers, so the tests need none of its headers.
static struct {
    int (*create_stream)(void **stream, unsigned flags);
    int (*destroy_stream)(void *stream);
    int (*query_stream)(void *stream);
    int (*begin_capture)(void *stream, int mode);
    int (*end_capture)(void *stream, void **graph);
    int (*instantiate)(void **runnable, void *graph, unsigned long long flags);
    int (*launch)(void *runnable, void *stream);
    int (*destroy_runnable)(void *runnable);
    int (*destroy_graph)(void *graph);
    int (*create_context)(void **context, unsigned flags, int device);
    int (*current_context)(void **context);
    int (*destroy_context)(void *context);
} cu;

static void need_gpu(void) {
    static const char *const names[] = {
        "cuStreamCreate",          "cuStreamDestroy_v2", "cuStreamQuery",
        "cuStreamBeginCapture_v2", "cuStreamEndCapture", "cuGraphInstantiateWithFlags",
        "cuGraphLaunch",           "cuGraphExecDestroy", "cuGraphDestroy",
        "cuCtxCreate_v2",          "cuCtxGetCurrent",    "cuCtxDestroy_v2",
    };
    if (test_device() == SN_CPU) skip_test();
    sn_set_stream(NULL);
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY), *functions[COUNT_OF(names)];
    for (size_t i = 0; i < COUNT_OF(names); i++) assert_non_null(functions[i] = dlsym(driver, names[i]));
    memcpy(&cu, (const void *)functions, sizeof cu);
}

static void *new_stream(void) {
    void *stream = NULL;
    expect_ok(sn_sync());
    assert_int_equal(cu.create_stream(&stream, NON_BLOCKING), 0);
    return stream;
}

// Adds sum(x) to each element of `total`. It needs a temporary, and blocks that meet in global memory.
static sn_status accumulate(sn_tensor total, sn_tensor x) {
    return sn_add_assign(total, sn_sum(x));
}

static void test_streams_share_no_workspace(void) {
    need_gpu();
    enum { STREAMS = 70, ROUNDS = 3 }; // more than a thread keeps workspaces for
    sn_tensor x = filled_tensor(SN_I32, SHAPE(LENGTH), 1), totals = filled_tensor(SN_I64, SHAPE(STREAMS, 3), 0);
    void *streams[STREAMS];
    for (int i = 0; i < STREAMS; i++) streams[i] = new_stream();
    for (int i = 0; i < STREAMS * ROUNDS; i++) {
        sn_set_stream(streams[i % STREAMS]);
        expect_ok(accumulate(sn_slice(totals, 0, i % STREAMS, i % STREAMS + 1, 1), x));
    }
    // Their work is still running, and sn_sync must wait for it.
    for (int i = 0; i < STREAMS; i++) cu.destroy_stream(streams[i]);
    sn_set_stream(NULL);
    expect_ok(sn_sync());
    expect_all(totals, (number)LENGTH * ROUNDS);
}

static void test_sync_waits_for_a_stream_left_long_ago(void) {
    need_gpu();
    enum { LATER_STREAMS = 70, SIDE = 2048, ROUNDS = 100 };
    sn_tensor x = filled_tensor(SN_F64, SHAPE(SIDE, SIDE), 1), total = filled_tensor(SN_F64, SHAPE(SIDE, SIDE), 0);
    sn_tensor small = filled_tensor(SN_F64, SHAPE(1), 1);
    void *first = new_stream(), *later[LATER_STREAMS];
    for (int i = 0; i < LATER_STREAMS; i++) later[i] = new_stream();
    sn_set_stream(first);
    for (int i = 0; i < ROUNDS; i++) must_run(sn_set_add(total, sn_dot(x, x)));
    // Each copy waits for its own stream, so only the first is left with work.
    double value;
    for (int i = 0; i < LATER_STREAMS; i++) {
        sn_set_stream(later[i]);
        expect_ok(sn_get(small, &value, 0));
    }
    expect_ok(sn_sync());
    assert_int_equal(cu.query_stream(first), 0); // it has finished
    sn_set_stream(NULL);
    cu.destroy_stream(first);
    for (int i = 0; i < LATER_STREAMS; i++) cu.destroy_stream(later[i]);
}

static void test_a_pattern_outlasts_the_work_on_its_clones(void) {
    need_gpu();
    enum { SIDE = 2048, ROUNDS = 20 };
    sn_tensor x = filled_tensor(SN_F32, SHAPE(SIDE, SIDE), 1), total = filled_tensor(SN_F32, SHAPE(SIDE, SIDE), 0);
    sn_tensor original = sn_to_csr(x), clone = sn_clone(original);
    void *stream = new_stream();
    sn_set_stream(stream);
    for (int i = 0; i < ROUNDS; i++) must_run(sn_set_add(total, sn_dot(clone, x)));
    expect_ok(sn_free(&clone));
    sn_set_stream(NULL);
    expect_ok(sn_free(&original));
    assert_int_equal(cu.query_stream(stream), 0); // it has finished
    cu.destroy_stream(stream);
    expect_all(total, SIDE * ROUNDS);
}

static void test_the_caller_may_capture(void) {
    need_gpu();
    sn_tensor x = filled_tensor(SN_I32, SHAPE(LENGTH), 2), total = filled_tensor(SN_I64, SHAPE(3), 0);
    sn_tensor a = filled_tensor(SN_F64, SHAPE(96, 96), 1), c = filled_tensor(SN_F64, SHAPE(96, 96), 0);
    sn_tensor row = filled_tensor(SN_F32, SHAPE(1 << 18), 5), index = tensor_of(SN_I32, SHAPE(2), VALUES(1, 1));
    void *stream = new_stream(), *graph, *runnable;
    sn_set_stream(stream);
    assert_int_equal(cu.begin_capture(stream, CAPTURE_GLOBAL), 0);
    expect_ok(accumulate(total, x));
    expect_ok(sn_add_assign(sn_gather(total, index), 1));
    expect_ok(sn_add_assign(c, sn_dot(a, a)));
    expect_ok(sn_assign(row, sn_softmax(row)));
    expect_error(sn_sync(), SN_ERR_ARGUMENT, "captured");
    assert_int_equal(cu.end_capture(stream, &graph), 0);

    assert_int_equal(cu.instantiate(&runnable, graph, 0), 0);
    for (int i = 0; i < 2; i++) assert_int_equal(cu.launch(runnable, stream), 0);
    expect_ok(accumulate(total, x));
    expect_values(total, VALUES(6 * LENGTH, 6 * LENGTH + 4, 6 * LENGTH));
    expect_all(c, 2 * 96);
    expect_all(row, 0x1p-18);
    cu.destroy_runnable(runnable);
    cu.destroy_graph(graph);
    sn_set_stream(NULL);
    cu.destroy_stream(stream);
}

static void test_replay_follows_numbers_and_streams(void) {
    need_gpu();
    sn_tensor x = filled_tensor(SN_F64, SHAPE(128, 128), 1), y = filled_tensor(SN_F64, SHAPE(128, 128), 0);
    sn_tensor total = filled_tensor(SN_F64, SHAPE(3), 0);
    void *stream = new_stream();
    double expected = 0;
    for (int phase = 1; phase <= 3; phase++) {
        if (phase == 3) sn_set_stream(stream);
        uint64_t before = sn_read_counters().replays;
        double scale = phase == 1 ? 3 : 5;
        for (int i = 0; i < 100; i++) {
            must_run(sn_set(y, sn_dot(x, sn_add(x, scale))), sn_set_add(total, sn_sum(y)));
            expected += (scale + 1) * 128 * 128 * 128;
        }
        assert_true(sn_read_counters().replays > before);
        expect_all(total, expected);
    }
    sn_set_stream(NULL);
    cu.destroy_stream(stream);
}

static void test_a_small_kernel_replays_on_the_right_tensor(void) {
    need_gpu();
    sn_tensor pair[] = {filled_tensor(SN_F32, SHAPE(500), 0), filled_tensor(SN_F32, SHAPE(500), 0)};
    uint64_t before = sn_read_counters().replays;
    for (int i = 0; i < 300; i++) must_run(sn_set_add(pair[i / 100 % 2], i < 250 ? 1 : 3));
    assert_true(sn_read_counters().replays > before);
    expect_all(pair[0], 100 + 50 + 150);
    expect_all(pair[1], 100);
}

// One graph serves indices that are spread out, and those that crowd a position and so have to be sorted.
static void test_a_scatter_replays_with_other_indices(void) {
    need_gpu();
    enum { COUNT = 6000, ROUNDS = 20 };
    sn_tensor at = blank_tensor(SN_I32, SHAPE(COUNT)), ones = filled_tensor(SN_F32, SHAPE(COUNT), 1);
    sn_tensor totals = filled_tensor(SN_F32, SHAPE(COUNT), 0);
    uint64_t replays = 0;
    for (int i = 0; i < 2 * ROUNDS; i++) {
        must_run(sn_set(at, sn_mod(sn_index(at), i % 2 ? 3 : COUNT)));
        uint64_t before = sn_read_counters().replays;
        must_run(sn_set_add(sn_gather(totals, at), ones));
        replays += sn_read_counters().replays - before;
    }
    expect_all(sn_slice(totals, 0, 0, 3, 1), ROUNDS + ROUNDS * COUNT / 3.0);
    expect_all(sn_slice(totals, 0, 3, COUNT, 1), ROUNDS);
    assert_true(replays > 0);
}

static void test_the_callers_context_stays_current(void) {
    need_gpu();
    sn_tensor x = filled_tensor(SN_F32, SHAPE(100), 1);
    void *own, *current;
    assert_int_equal(cu.create_context(&own, 0, 0), 0);
    must_run(sn_set_mul(x, 3));
    expect_all(x, 3);
    cu.current_context(&current);
    cu.destroy_context(own);
    assert_ptr_equal(current, own);
}

static void test_a_forked_child_is_told(void) {
    need_gpu();
    sn_tensor x = filled_tensor(SN_F32, SHAPE(100), 1);
    must_run(sn_set_mul(x, 3));
    pid_t child = fork();
    if (child == 0)
        _exit(!(sn_mul_assign(x, 3) == SN_ERR_DEVICE && strstr(sn_error(), "forked") && sn_sync() == SN_OK));
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    expect_all(x, 3);
}

TEST_MAIN(ON_DEVICES(test_streams_share_no_workspace), ON_DEVICES(test_sync_waits_for_a_stream_left_long_ago),
          ON_DEVICES(test_a_pattern_outlasts_the_work_on_its_clones), ON_DEVICES(test_the_caller_may_capture),
          ON_DEVICES(test_replay_follows_numbers_and_streams),
          ON_DEVICES(test_a_small_kernel_replays_on_the_right_tensor),
          ON_DEVICES(test_a_scatter_replays_with_other_indices), ON_DEVICES(test_the_callers_context_stays_current),
          ON_DEVICES(test_a_forked_child_is_told))
