// The sinter tool and the examples, run as a user runs them. SINTER_BUILD names the build directory.
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <poll.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/harness.h"

enum { OUTPUT_BYTES = 1 << 18 };

static char build[PATH_MAX];

typedef struct outcome {
    int status;
    const char *out, *err;
} outcome;

static pid_t start(const char *const *arguments, const char *out, const char *err) {
    char program[2 * PATH_MAX];
    snprintf(program, sizeof program, "%s/%s", build, arguments[0]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY, 0600);
    pid_t child;
    assert_int_equal(posix_spawn(&child, program, &actions, NULL, (char *const *)arguments, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    return child;
}

static int finish(pid_t child) {
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static const char *contents(const char *path) {
    char *text = case_memory(OUTPUT_BYTES);
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    assert_true(fread(text, 1, OUTPUT_BYTES, file) < OUTPUT_BYTES);
    fclose(file);
    return text;
}

static outcome run_program(const char *const *arguments) {
    int status = finish(start(arguments, "stdout", "stderr"));
    outcome result = {status, contents("stdout"), contents("stderr")};
    describe_case("%s %s: status %d\n%s%s", arguments[0], arguments[1] ? arguments[1] : "", status, result.out,
                  result.err);
    return result;
}
#define RUN(...) run_program((const char *[]){__VA_ARGS__, NULL})
#define TOOL(...) RUN("sinter", __VA_ARGS__)

static const char *device(void) {
    return test_device() == SN_CPU ? "cpu" : "cuda";
}

static const char *succeeded(outcome result) {
    assert_int_equal(result.status, 0);
    assert_string_equal(result.err, "");
    return result.out;
}

static void expect_refusal(outcome result, int status, const char *phrase) {
    assert_int_equal(result.status, status);
    assert_string_equal(result.out, "");
    assert_non_null(strstr(result.err, phrase));
}

static double json_number(const char *json, const char *key) {
    const char *found = strstr(json, key);
    assert_non_null(found);
    return strtod(found + strlen(key) + strlen("\":"), NULL);
}

static void expect_file(const char *path, sn_dtype dtype, const number *values, int64_t count) {
    sn_tensor loaded = sn_load_npy(path, test_device());
    expect_ok(sn_check(loaded));
    assert_int_equal(loaded.dtype, dtype);
    expect_values(loaded, values, count);
    sn_free(&loaded);
}

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void test_sparse_and_packed_files(void) {
    write_file("S.mtx", "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 2 3\n2 1 -1\n");
    write_file("P.txt", "[\n1 \n2 4 ]\n");
    const char *formula = "T = 2*S.T; Q = P + 1; y = S @ (P @ arange(2))";
    assert_string_equal(succeeded(TOOL("eval", formula, "S=S.mtx", "P=P.txt", "--device", device())),
                        case_text("T: f64[2,2] sparse with 2 stored on %s\n(1, 0)  6.\n(0, 1) -2.\n"
                                  "Q: f64[2,2] symmetric packed on %s\n[[2. 3.]\n [3. 5.]]\n"
                                  "y: f64[2] on %s\n[12. -2.]\n",
                                  device(), device(), device()));
    succeeded(TOOL("eval", formula, "S=S.mtx", "P=P.txt", "--device", device(), "--out", "layouts"));
    assert_string_equal(contents("layouts/T.mtx"),
                        "%%MatrixMarket matrix coordinate real general\n2 2 2\n2 1 6\n1 2 -2\n");
    expect_values(sn_values(case_tensor(sn_load("layouts/Q.kaldi", test_device()))), VALUES(2, 3, 5));
    expect_file("layouts/y.npy", SN_F64, VALUES(12, -2));

    succeeded(TOOL("bench", "S += Q", "S=S.mtx", "Q=layouts/Q.kaldi", "--device", device()));
    if (test_built_with_cuda()) succeeded(TOOL("explain", formula, "S=S.mtx", "P=P.txt", "--device", "cuda"));
    expect_refusal(TOOL("eval", "S *= 2", "S=S.mtx", "--out", "."), 1, "never rewritten");
    expect_refusal(TOOL("eval", "D = exp(S)", "S=S.mtx"), 1, "NAME=dense:FILE");
    assert_non_null(strstr(succeeded(TOOL("eval", "D = S + 1", "S=dense:S.mtx")), "[[1. 4.]\n [0. 1.]]"));
}

static void test_help_and_info(void) {
    assert_non_null(strstr(succeeded(TOOL("--help")), "explain"));
    assert_memory_equal(succeeded(TOOL("--version")), "sinter ", 7);
    const char *commands[] = {"eval", "explain", "bench", "info"};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        assert_non_null(strstr(succeeded(TOOL(commands[i], "--help")), commands[i]));
    assert_non_null(strstr(succeeded(TOOL("info")), sn_simd()));
}

static void test_eval_prints_results(void) {
    const char *out = succeeded(TOOL("eval", "t = arange(n); d = t*a; s = sum(t)", "n=3", "--device", device(), "a=2"));
    char expected[128];
    snprintf(expected, sizeof expected, "d: i64[3] on %s\n[0 2 4]\ns: i64[] on %s\n3\n", device(), device());
    assert_string_equal(out, expected);
}

static void test_random_operands(void) {
    for (sn_dtype dtype = 0; dtype < SN_DTYPE_COUNT; dtype++) {
        char operand[32], heading[32];
        snprintf(operand, sizeof operand, "x=%s[3, 40]", sn_dtype_name(dtype));
        snprintf(heading, sizeof heading, "d: %s[40,3]", sn_dtype_name(dtype));
        const char *out = succeeded(TOOL("eval", "d = x.T; varies = min(x) < max(x)", operand));
        assert_non_null(strstr(out, heading));
        assert_non_null(strstr(out, "\nTrue\n"));
    }
    const char *text = "d = x[i] + s - y";
    assert_string_equal(succeeded(TOOL("eval", text, "x=f32[7]", "i=i32[50]", "s=f32[]", "y=f32[1]")),
                        succeeded(TOOL("eval", text, "y=f32[1]", "s=f32[]", "i=i32[50]", "x=f32[7]")));
    text = "ok = (abs(mean(x)) < 0.05) & (abs(std(x) - 1) < 0.05) & (abs(mean(x*y)) < 0.05)";
    assert_non_null(strstr(succeeded(TOOL("eval", text, "x=f32[10000]", "y=f32[10000]")), "\nTrue\n"));
}

static void test_files(void) {
    expect_ok(sn_save_npy("w.npy", tensor_of(SN_F64, SHAPE(2), VALUES(1, 2))));
    succeeded(TOOL("eval", "w -= lr; big = w > 1", "w=w.npy", "lr=0.5", "--out", "new/deeper", "--device", device()));
    expect_file("new/deeper/w.npy", SN_F64, VALUES(0.5, 1.5));
    expect_file("new/deeper/big.npy", SN_BOOL, VALUES(0, 1));

    expect_refusal(TOOL("eval", "w += 1", "w=w.npy", "--out", "new/.."), 1, "never rewritten");
    expect_refusal(TOOL("eval", "w = 2*x", "x=w.npy", "--out", "."), 1, "never rewritten");
    expect_refusal(TOOL("eval", "d = 1", "--out", "w.npy"), 1, "w.npy");
    expect_file("w.npy", SN_F64, VALUES(1, 2));
}

static void test_explain_needs_no_device(void) {
    const char *text = "d = tanh(x + b)", *x = "x=f32[1000000,1000000]", *b = "b=f32[1000000]";
    assert_non_null(strstr(succeeded(TOOL("explain", text, x, b, "--device", "cpu")), "fused"));
    if (TOOL("explain", "d = 1", "--device=cuda").status != 0) skip_test(); // built without CUDA
    const char *json = succeeded(TOOL("explain", text, x, b, "--device", "cuda", "--json"));
    assert_true(json[0] == '{' && strstr(json, "\"steps\"") && json_number(json, "temp_bytes") == 0);
    assert_non_null(strstr(succeeded(TOOL("explain", text, x, b, "--device", "cuda", "--source")), "__global__"));
}

// The formula changes its own inputs, so the results agree only if both runs start from the same values.
static void test_bench(void) {
    const char *text = "m = 0.9*m + g; w -= m/(abs(m) + 1)", *m = "m=f32[300]", *w = "w=f32[300]", *g = "g=f32[300]";
    const char *json = succeeded(TOOL("bench", text, m, w, g, "--json", "--device", device()));
    assert_true(json_number(json, "\"fused_us") > 0 && json_number(json, "unfused_us") > 0);
    assert_true(json_number(json, "first_call_ms") > 0 && json_number(json, "outliers") == 0);
    assert_true(json_number(json, "\"fused_steps") == 1 && json_number(json, "unfused_steps") > 1);
    assert_non_null(strstr(succeeded(TOOL("bench", "d = log(x)", "x=f32[9]", "--device", device())), "agree"));
}

static void test_mistakes(void) {
    expect_refusal(RUN("sinter"), 2, "Usage");
    expect_refusal(TOOL("evaluate"), 2, "unknown command");
    expect_refusal(TOOL("eval"), 2, "needs a formula");
    expect_refusal(TOOL("info", "x"), 2, "no arguments");
    expect_refusal(TOOL("eval", "d = 1", "--fast"), 2, "'--fast'");
    expect_refusal(TOOL("eval", "d = 1", "--json"), 2, "no --json");
    expect_refusal(TOOL("eval", "d = 1", "--out"), 2, "needs a value");
    expect_refusal(TOOL("eval", "d = 1", "--device", "tpu"), 2, "'tpu'");
    expect_refusal(TOOL("eval", "d", "=", "1"), 2, "in quotes");
    expect_refusal(TOOL("eval", "d = x +", "x=1"), 2, "^");
    expect_refusal(TOOL("eval", "d = x", "x=1", "x=2"), 2, "bound twice");
    expect_refusal(TOOL("eval", "d = x", "x=99999999999999999999"), 2, "64 bits");
    expect_refusal(TOOL("eval", "d = x", "x=1,5"), 2, "a number such as 0.01");
    assert_non_null(strstr(succeeded(TOOL("eval", "d = a + b", "a=0x10", "b=2\r")), "\n18\n"));
    expect_refusal(TOOL("eval", "d = x", "x=f8[2]"), 2, "dtype");
    expect_refusal(TOOL("eval", "d = x", "x=f32[-2]"), 2, "sizes");
    expect_refusal(TOOL("eval", "d = x", "x=f32[2"), 2, "sizes");
    expect_refusal(TOOL("eval", "d = x", "x=f32[1,1,1,1,1,1,1,1,1]"), 2, "8 axes");
    expect_refusal(TOOL("eval", "d = x", "x=f32[4000000000,4000000000]"), 1, "x=f32[");
    expect_refusal(TOOL("eval", "d = x", "x=missing.npy"), 1, "missing.npy");
    expect_refusal(TOOL("eval", "d = A @ A", "A=f32[2,3]"), 1, "2x3");
    expect_refusal(TOOL("eval", "d = x[arange(9)]", "x=f32[2]"), 1, "out of range");
    if (sn_cuda_count() == 0) expect_refusal(TOOL("eval", "d = 1", "--device", "cuda"), 1, "no usable GPU");

    assert_int_equal(finish(start((const char *[]){"sinter", "eval", "d = 1", NULL}, "/dev/full", "stderr")), 1);
    assert_non_null(strstr(contents("stderr"), "write"));
}

// The input is a pipe that stays empty until the line has been seen.
static void test_progress_on_a_terminal(void) {
    int terminal = posix_openpt(O_RDWR | O_NOCTTY);
    if (terminal < 0 || grantpt(terminal) != 0 || unlockpt(terminal) != 0) skip_test();
    assert_int_equal(mkfifo("slow.npy", 0600), 0);
    pid_t child = start((const char *[]){"sinter", "eval", "d = x", "x=slow.npy", NULL}, "stdout", ptsname(terminal));
    char line[256] = "";
    bool seen = poll(&(struct pollfd){.fd = terminal, .events = POLLIN}, 1, 60000) == 1 &&
                read(terminal, line, sizeof line - 1) > 0;
    expect_ok(sn_save_npy("slow.npy", filled_tensor(SN_F32, SHAPE(1), 1)));
    assert_int_equal(finish(child), 0);
    close(terminal);
    assert_true(seen && strstr(line, "reading"));
}

static void test_examples(void) {
    const char *out = succeeded(RUN("examples/dense"));
    size_t half = strlen(out) / 2;
    assert_non_null(strstr(out, "0.291312")); // tanh(0.3)
    assert_memory_equal(out, out + half, half);
    out = succeeded(RUN("examples/demo"));
    assert_true(strstr(out, "\ncorrect:") && strstr(out, "\nunfused:"));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int main(void) {
    const test_spec specs[] = {
        ON_HOST(test_help_and_info),
        ON_DEVICES(test_sparse_and_packed_files),
        ON_DEVICES(test_eval_prints_results),
        ON_HOST(test_random_operands),
        ON_DEVICES(test_files),
        ON_HOST(test_explain_needs_no_device),
        ON_DEVICES(test_bench),
        ON_HOST(test_mistakes),
        ON_HOST(test_progress_on_a_terminal),
        ON_HOST(test_examples),
    };
    const char *named = getenv("SINTER_BUILD");
    char folder[] = P_tmpdir "/sinter-tool-XXXXXX";
    if (!realpath(named ? named : "build", build) || !mkdtemp(folder) || chdir(folder) != 0) {
        perror("test_tool");
        return EXIT_FAILURE;
    }
    int status = run_specs(specs, COUNT_OF(specs));
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return status;
}
