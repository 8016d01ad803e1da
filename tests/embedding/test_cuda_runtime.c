// The library inside a program that is written for the CUDA runtime: its allocations, streams and graphs.
#include "support/harness.h"

#include <cuda_runtime_api.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

#define expect_cuda(call) assert_string_equal(cudaGetErrorName(call), "cudaSuccess")

enum { LENGTH = 1 << 16 };

static cudaStream_t begin_with_stream(void) {
    if (test_device() == SN_CPU) skip_test();
    cudaStream_t stream;
    sn_set_stream(NULL);
    expect_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static void end_with_stream(cudaStream_t stream) {
    expect_ok(sn_sync());
    sn_set_stream(NULL);
    expect_cuda(cudaStreamDestroy(stream));
}

static void test_the_runtimes_memory(void) {
    cudaStream_t stream = begin_with_stream();
    size_t bytes = LENGTH * sizeof(int32_t);
    void *plain, *managed, *pooled;
    expect_cuda(cudaMalloc(&plain, bytes));
    expect_cuda(cudaMallocManaged(&managed, bytes, cudaMemAttachGlobal));
    cudaStream_t streams[] = {stream, cudaStreamPerThread, cudaStreamLegacy};
    for (int i = 0; i < 3; i++) {
        sn_set_stream(streams[i]);
        expect_cuda(cudaMallocAsync(&pooled, bytes, streams[i]));
        expect_cuda(cudaMemsetAsync(plain, i + 1, bytes, streams[i]));
        sn_tensor x = sn_wrap(plain, SN_CUDA, SN_I32, LENGTH), y = sn_wrap(pooled, SN_CUDA, SN_I32, LENGTH);
        sn_tensor z = sn_wrap(managed, SN_CUDA, SN_I32, LENGTH);
        expect_ok(sn_formula("y = x & 255; z = y + sum(y)", x, y, z));
        expect_cuda(cudaFreeAsync(pooled, streams[i]));
        expect_cuda(cudaStreamSynchronize(streams[i]));
        assert_int_equal(((int32_t *)managed)[LENGTH - 1], (i + 1) * (LENGTH + 1));
    }
    expect_cuda(cudaFree(plain));
    expect_cuda(cudaFree(managed));
    end_with_stream(stream);
}

static void wait_until_open(void *gate) {
    while (!atomic_load((_Atomic bool *)gate)) sched_yield();
}

// The stream is held up while the second round is queued, so that a call which waited would never return.
static void test_pinned_copies_do_not_wait(void) {
    cudaStream_t stream = begin_with_stream();
    sn_tensor in = case_tensor(sn_new_pinned(SN_F32, LENGTH)), out = case_tensor(sn_new_pinned(SN_F32, LENGTH));
    sn_tensor x = blank_tensor(SN_F32, SHAPE(LENGTH));
    struct cudaPointerAttributes attributes;
    expect_cuda(cudaPointerGetAttributes(&attributes, in.data));
    assert_int_equal(attributes.type, cudaMemoryTypeHost);
    sn_set_stream(stream);
    for (int round = 0; round < 2; round++) {
        static _Atomic bool open;
        open = round == 0;
        expect_cuda(cudaLaunchHostFunc(stream, wait_until_open, (void *)&open));
        expect_ok(sn_copy_async(x, in));
        expect_ok(sn_add_assign(x, 1));
        expect_ok(sn_copy_async(out, x));
        if (round) *(float *)in.data = 6;
        open = true;
        expect_ok(sn_sync());
    }
    assert_true(*(float *)out.data == 7);
    end_with_stream(stream);
}

typedef struct errand {
    cudaStream_t stream;
    sn_tensor x;
    sn_status status;
} errand;

// It needs a temporary and a cuBLAS handle.
static void *run_errand(void *argument) {
    errand *own = argument;
    sn_set_stream(own->stream);
    sn_set_products(SN_PRODUCTS_BLAS);
    own->status = sn_formula("x = x.T @ x / 64 + 1", own->x);
    return NULL;
}

// From the second round on the stream is held up, so a thread that waited as it ended could never be joined.
static void test_threads_end_without_waiting(void) {
    errand work = {begin_with_stream(), filled_tensor(SN_F32, SHAPE(64, 64), 0), SN_OK};
    static _Atomic bool open;
    open = false;
    alarm(60);
    for (int round = 0; round < 4; round++) {
        if (round == 1) expect_cuda(cudaLaunchHostFunc(work.stream, wait_until_open, (void *)&open));
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, run_errand, &work), 0);
        assert_int_equal(pthread_join(thread, NULL), 0);
        assert_int_equal(work.status, SN_OK);
    }
    open = true;
    alarm(0);
    expect_cuda(cudaStreamSynchronize(work.stream));
    end_with_stream(work.stream);
    expect_all(work.x, 26);
    end_case();
    expect_ok(sn_cleanup());
    assert_int_equal(sn_held_bytes(SN_CUDA), 0);
}

static const struct {
    const char *formula;
    sn_products products;
    bool sparse;
    int64_t side;
} captures[] = {
    {"y = tanh(x) + y", SN_PRODUCTS_AUTO, false, 100},
    {"y = y.T + x / sum(x); y -= mean(y, axis=0)", SN_PRODUCTS_AUTO, false, 1500},
    {"y += softmax(x) + argmax(x)", SN_PRODUCTS_AUTO, false, 1024},
    {"y += tanh(x @ x)", SN_PRODUCTS_AUTO, false, 64},
    {"y += tanh(x @ x)", SN_PRODUCTS_AUTO, false, 1536},
    {"y += x @ x; y[0] += x @ x[1]", SN_PRODUCTS_BLAS, false, 256},
    {"y[argmax(x, axis=1)] += x", SN_PRODUCTS_AUTO, false, 32},
    {"y[argmax(x, axis=1)] += x", SN_PRODUCTS_AUTO, false, 2048},
    {"y[argmax(x, axis=1), argmin(x, axis=1)] += x[0]", SN_PRODUCTS_AUTO, false, 600},
    {"y[argmax(x, axis=1), argmin(x, axis=1)] = x[0]", SN_PRODUCTS_AUTO, false, 600},
    {"y[argmax(x, axis=1) % 3, argmin(x, axis=1) % 2] += x[0]", SN_PRODUCTS_AUTO, false, 600},
    {"y += x @ tanh(y + 1)", SN_PRODUCTS_AUTO, true, 300},
    {"y += x.T @ tanh(y + 1)", SN_PRODUCTS_AUTO, true, 300},
};

// Nothing has been planned, compiled or loaded before the capture. The graph then outlives sn_cleanup, runs on another
// stream, and gives the same bits as plain calls.
static void test_a_first_call_can_be_captured(void) {
    cudaStream_t stream = begin_with_stream();
    const char *formula = captures[test_variant()].formula;
    int64_t side = captures[test_variant()].side;
    describe_case("%s, with a side of %d", formula, (int)side);
    sn_tensor x = case_tensor(sn_new(SN_CUDA, SN_F32, side, side));
    sn_tensor y = case_tensor(sn_new_like(x)), direct = case_tensor(sn_new_like(x));
    must_run(sn_set(x, sn_uniform(x, 1, 0)));
    if (captures[test_variant()].sparse) {
        // Lines of uneven length need the most to be worked out about them.
        expect_ok(sn_formula("x[1:, 1:] *= x[1:, 1:] > 0.98", x));
        x = case_tensor(sn_to_csr(x));
    }
    sn_set_products(captures[test_variant()].products);
    expect_ok(sn_cleanup());

    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    sn_set_stream(stream);
    expect_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    sn_status status = sn_formula(formula, x, y);
    cudaError_t ended = cudaStreamEndCapture(stream, &graph);
    expect_ok(status);
    expect_cuda(ended);
    expect_cuda(cudaGraphInstantiate(&runnable, graph, 0));
    expect_ok(sn_cleanup());

    for (int i = 0; i < 3; i++) {
        expect_cuda(cudaGraphLaunch(runnable, cudaStreamPerThread));
        expect_ok(sn_formula(formula, x, sn_as("y", direct)));
    }
    expect_cuda(cudaStreamSynchronize(cudaStreamPerThread));
    bool same = false;
    expect_ok(sn_item(sn_and(sn_all(sn_eq(y, direct)), sn_any(y)), &same));
    assert_true(same);
    expect_cuda(cudaGraphExecDestroy(runnable));
    expect_cuda(cudaGraphDestroy(graph));
    end_with_stream(stream);
}

static void test_calls_that_wait_spoil_no_capture(void) {
    cudaStream_t stream = begin_with_stream();
    sn_tensor host = sn_new_pinned(SN_F32, 4), x = filled_tensor(SN_F32, SHAPE(4), 0);
    sn_tensor older = sn_ones(SN_CUDA, SN_F32, 2, 2),
              sparse = case_tensor(sn_to_csr(case_tensor(sn_identity(SN_CPU, SN_F32, 3))));
    float value;
    expect_ok(sn_sync());
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    sn_set_stream(stream);
    expect_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    expect_ok(sn_copy_async(x, host));
    sn_tensor inner = sn_eval(sn_add(x, 2));
    expect_error(sn_item(sn_sum(x), &value), SN_ERR_ARGUMENT, "captured");
    expect_error(sn_copy(host, x), SN_ERR_ARGUMENT, "captured");
    expect_error(sn_free(&host), SN_ERR_ARGUMENT, "captured");
    expect_error(sn_cleanup(), SN_ERR_ARGUMENT, "captured");
    expect_error(sn_free(&older), SN_ERR_ARGUMENT, "before the capture");
    expect_error(sn_check(sn_clone_to(sparse, SN_CUDA)), SN_ERR_ARGUMENT, "captured");
    expect_ok(sn_copy_async(host, inner));
    expect_ok(sn_free(&inner));
    expect_cuda(cudaStreamEndCapture(stream, &graph));

    expect_cuda(cudaGraphInstantiate(&runnable, graph, 0));
    for (int i = 0; i < 3; i++) expect_cuda(cudaGraphLaunch(runnable, stream));
    expect_ok(sn_sync());
    expect_all(host, 6);
    expect_ok(sn_free(&host));
    expect_all(older, 1);
    expect_ok(sn_free(&older));
    expect_cuda(cudaGraphExecDestroy(runnable));
    expect_cuda(cudaGraphDestroy(graph));
    end_with_stream(stream);
}

static void test_every_gpu_by_its_ordinal(void) {
    if (test_device() == SN_CPU) skip_test();
    int count, current;
    sn_set_stream(NULL);
    expect_cuda(cudaGetDeviceCount(&count));
    assert_int_equal(sn_cuda_count(), count);
    sn_tensor x = case_tensor(sn_new(SN_CPU, SN_F32, 100));
    for (int i = 0; i < count; i++) {
        x = case_tensor(sn_clone_to(x, SN_CUDA_AT(i)));
        must_run(sn_set_add(x, 1));
        struct cudaPointerAttributes attributes;
        expect_cuda(cudaPointerGetAttributes(&attributes, x.data));
        assert_int_equal(attributes.device, i);
    }
    expect_all(x, count);
    expect_cuda(cudaGetDevice(&current));
    assert_int_equal(current, 0);
    expect_error(sn_check(sn_new(SN_CUDA_AT(count), SN_F32, 1)), SN_ERR_DEVICE, "ordinal");
}

TEST_MAIN(ON_DEVICES(test_the_runtimes_memory), ON_DEVICES(test_pinned_copies_do_not_wait),
          ON_DEVICES(test_threads_end_without_waiting),
          ON_DEVICES_TIMES(test_a_first_call_can_be_captured, COUNT_OF(captures)),
          ON_DEVICES(test_calls_that_wait_spoil_no_capture), ON_DEVICES(test_every_gpu_by_its_ordinal))
