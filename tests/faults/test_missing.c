// Machines without the driver, NVRTC or cuBLAS, or with one that is too old. A library is looked for once, so each test
// runs in a process of its own.
#include "faults/injection.h"
#include "support/files.h"
#include "support/harness.h"

static void hide(const char *library, const char *function) {
    if (!test_built_with_cuda()) skip_test();
    faults_hide(test_variant() ? function : library);
}

static const char *cause(void) {
    return test_variant() ? "is too old" : "No such file";
}

static void expect_device_works(sn_device device) {
    sn_tensor x = case_tensor(sn_ones(device, SN_F32, 30, 30));
    must_run(sn_set(x, sn_sum(x, 0)));
    expect_all(x, 30);
}

static void test_without_the_driver(void) {
    if (!in_own_process()) return;
    hide("libcuda.so", "cuLaunchKernelEx");
    assert_int_equal(sn_cuda_count(), 0);
    for (int i = 0; i < 2; i++) expect_error(sn_check(sn_new(SN_CUDA, SN_F32, 4)), SN_ERR_DEVICE, "no GPU", "lib");
    expect_phrases(printed_info(), "cuda: no GPU");
    expect_all(case_tensor(sn_new_pinned(SN_F32, 4)), 0);
    expect_device_works(SN_CPU);
    expect_ok(sn_cleanup());
}

static void test_without_nvrtc(void) {
    if (!in_own_process()) return;
    hide("libnvrtc.so", "nvrtcGetCUBIN");
    expect_ok(sn_set_cache_dir(""));
    sn_tensor x = test_device() == SN_CPU ? sn_placeholder(SN_CUDA, SN_F32, 4) : filled_tensor(SN_F32, SHAPE(4), 2);
    for (int i = 0; i < 2; i++) expect_error(compile_only(sn_set(x, sn_exp(x))), SN_ERR_BACKEND, "NVRTC", cause());
    if (test_device() != SN_CPU) {
        expect_error(sn_assign(x, sn_exp(x)), SN_ERR_BACKEND, "NVRTC");
        expect_all(x, 2);
    }
    expect_phrases(printed_info(), "nvrtc: not available");
    expect_device_works(SN_CPU);
}

static void test_cached_kernels_need_no_nvrtc(void) {
    if (is_rerun()) {
        faults_hide("libnvrtc.so");
    } else {
        need_nvrtc();
        expect_ok(sn_cleanup());
    }
    const char *folder = is_rerun() ? rerun_argument() : case_folder();
    expect_ok(sn_set_cache_dir(folder));
    expect_ok(compile_only(sn_set(sn_placeholder(SN_CUDA, SN_F32, 4), 1)));
    if (!is_rerun()) assert_true(rerun_alone(folder));
}

// The statement before the product has not run either.
static void expect_product_refused(const char *library) {
    sn_tensor A = filled_tensor(SN_F32, SHAPE(64, 64), 1), d = filled_tensor(SN_F32, SHAPE(64, 64), 2);
    sn_tensor bias = filled_tensor(SN_F32, SHAPE(64), 3);
    sn_set_products(SN_PRODUCTS_BLAS);
    for (int i = 0; i < 2; i++)
        expect_error(sn_formula("A += 1; d = relu(A @ A + bias)", A, d, bias), SN_ERR_BACKEND, library, cause());
    expect_all(A, 1);
    expect_all(d, 2);
    expect_device_works(test_device());
    expect_ok(sn_cleanup());
}

static void test_without_cublas(void) {
    if (!in_own_process()) return;
    hide("libcublas.so", "cublasGemmEx");
    expect_phrases(printed_info(), "cublas: not available");
    if (test_device() != SN_CPU) expect_product_refused("cuBLAS");
}

static void test_without_cublaslt(void) {
    if (test_device() == SN_CPU) skip_test();
    if (!in_own_process()) return;
    hide("libcublasLt.so", "cublasLtMatmul");
    expect_product_refused("cuBLASLt");
}

TEST_MAIN(ON_HOST_TIMES(test_without_the_driver, 2), ON_DEVICES_TIMES(test_without_nvrtc, 2),
          ON_HOST(test_cached_kernels_need_no_nvrtc), ON_DEVICES_TIMES(test_without_cublas, 2),
          ON_DEVICES_TIMES(test_without_cublaslt, 2))
