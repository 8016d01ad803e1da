// SINTER_LOG, NVTX ranges and the names of kernels.
#include "support/harness.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char path[] = "/tmp/sinter-log-XXXXXX";
static FILE *log_file;

static void remove_log(void) {
    remove(path);
}

// The library reads the variable at its first statement.
__attribute__((constructor)) static void start_log(void) {
    log_file = fdopen(mkstemp(path), "r");
    if (!log_file || setenv("SINTER_LOG", path, 1) != 0 || atexit(remove_log) != 0) abort();
}

// All that has been logged since the last call.
static const char *news(void) {
    enum { MOST = 4096 };
    char *text = case_memory(MOST + 1);
    clearerr(log_file);
    assert_true(fread(text, 1, MOST, log_file) < MOST);
    return text;
}

static void test_each_run_has_a_line(void) {
    sn_tensor x = filled_tensor(SN_F32, SHAPE(10, 20), 1), row = filled_tensor(SN_F64, SHAPE(20), 1);
    bool on_cpu = test_device() == SN_CPU;
    expect_ok(sn_set_cache_dir(""));
    news();
    for (int round = 0; round < 2; round++) {
        const char *site = (expect_ok(sn_add_assign(x, row)), SN_HERE), *line = news();
        expect_phrases(line,
                       case_text("sinter: %s: ran device=%s steps=fused run_us=", site, on_cpu ? "cpu" : "cuda:0"),
                       " bytes=1760 temp_bytes=0 setup_us=",
                       case_text(" planned=%d compiled=%d from_disk=0\n", !round, !round && !on_cpu));
        assert_string_equal(strchr(strstr(line, "sinter: "), '\n'), "\n");
    }
    expect_ok(sn_set_cache_dir(NULL));
    expect_all(x, 3);
}

static void test_bytes_of_each_kind_of_step(void) {
    sn_tensor a = filled_tensor(SN_F32, SHAPE(30, 20), 1), b = filled_tensor(SN_F32, SHAPE(20, 10), 1);
    sn_tensor c = blank_tensor(SN_F32, SHAPE(30, 10)), s = case_tensor(sn_to_csr(a));
    sn_tensor index = filled_tensor(SN_I32, SHAPE(20), 1);
    news();
    // A GPU fuses a product this small with its epilogue. Whether a CPU does depends on its vectors.
    expect_ok(sn_formula(test_device() == SN_CPU ? "c = a @ b" : "c = relu(a @ b)", c, a, b));
    expect_phrases(news(), "test_log.c", "steps=gemm ", " bytes=4400 ");
    sn_set_products(SN_PRODUCTS_BLAS);
    must_run(sn_set_add(c, sn_dot(a, b)));
    expect_phrases(news(), "steps=gemm ", " bytes=5600 ");
    must_run(sn_set(c, sn_dot(s, b)));
    expect_phrases(news(), "steps=sparse ", " bytes=6924 ");
    must_run(sn_set_add(sn_gather(c, index), b));
    expect_phrases(news(), "scatter ");
}

static void test_preparing_and_failing(void) {
    sn_tensor x = blank_tensor(SN_F32, SHAPE(3)), y = blank_tensor(SN_F32, SHAPE(4));
    sn_plan *plan;
    news();
    expect_ok(sn_prepare(&plan, sn_set(x, sn_exp(x))));
    sn_plan_free(plan);
    expect_phrases(news(), ": prepared device=", " planned=1 ");
    expect_error(sn_assign(x, y), SN_ERR_SHAPE);
    expect_phrases(news(), ": failed: ", sn_error());
}

// nvtx_tool.c writes the ranges to the log.
static void test_ranges(void) {
    const char *tool = getenv("NVTX_INJECTION64_PATH");
    if (!tool || !strstr(tool, "nvtx_tool")) skip_test();
    sn_tensor x = blank_tensor(SN_F32, SHAPE(3));
    news();
    const char *site = (expect_ok(sn_assign(x, 1)), SN_HERE);
    expect_phrases(news(), case_text("push sinter %s\npop sinter\n", site));
}

static const char *source_of(sn_stmt statement) {
    sn_plan *plan;
    expect_ok(sn_prepare(&plan, statement));
    const char *source = explanation(plan, SN_EXPLAIN_SOURCE);
    sn_plan_free(plan);
    return source;
}

static void test_kernel_names(void) {
    if (!test_built_with_cuda()) skip_test();
    sn_tensor x = sn_placeholder(SN_CUDA, SN_F32, 64, 64), y = sn_placeholder(SN_CUDA, SN_F32, 64, 64);
    sn_tensor s = sn_placeholder_like(case_tensor(sn_to_csr(filled_tensor(SN_F32, SHAPE(64, 64), 1))), SN_CUDA);
    expect_phrases(source_of(sn_set(y, sn_tanh(sn_add(x, 1)))), " sinter_map_add_tanh(");
    expect_phrases(source_of(sn_set(y, sn_softmax(x, 1))), " sinter_", "_max_sub_exp_sum");
    expect_phrases(source_of(sn_set(y, sn_tanh(sn_add(sn_dot(x, x), 1)))), " sinter_simple_product_add_tanh\n");
    expect_phrases(source_of(sn_set(y, sn_relu(sn_dot(s, x)))), " sinter_sparse_product_relu\n");
}

TEST_MAIN(ON_DEVICES(test_each_run_has_a_line), ON_DEVICES(test_bytes_of_each_kind_of_step),
          ON_HOST(test_preparing_and_failing), ON_HOST(test_ranges), ON_HOST(test_kernel_names))
