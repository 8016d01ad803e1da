// What a test program includes: cmocka, a runner that repeats each test on every target, and checks of statuses and
// plans. docs/testing.md lists the environment variables that steer it.
//
//     static void test_doubling(void) {
//         sn_tensor x = tensor_of(SN_F32, SHAPE(2), VALUES(1, 2));
//         must_run(sn_set(x, sn_mul(x, 2)));
//         expect_values(x, VALUES(2, 4));
//     }
//     TEST_MAIN(ON_TARGETS(test_doubling))
#ifndef TESTS_SUPPORT_HARNESS_H
#define TESTS_SUPPORT_HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <sinter/sinter.h>

#include "support/numbers.h"
#include "support/tensors.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// GCC defines a macro for each sanitizer, and Clang a feature.
#ifdef __has_feature
#define HAS_FEATURE(name) __has_feature(name)
#else
#define HAS_FEATURE(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || HAS_FEATURE(address_sanitizer)
#define UNDER_ADDRESS_SANITIZER 1
#else
#define UNDER_ADDRESS_SANITIZER 0
#endif
#if defined(__SANITIZE_THREAD__) || HAS_FEATURE(thread_sanitizer)
#define UNDER_THREAD_SANITIZER 1
#else
#define UNDER_THREAD_SANITIZER 0
#endif

typedef enum test_reach {
    REACH_HOST,    // the CPU, at its default SIMD level
    REACH_DEVICES, // that, and the GPU
    REACH_TARGETS, // every SIMD level that the processor has, and the GPU
} test_reach;

typedef struct test_spec {
    const char *name;
    void (*body)(void);
    test_reach reach;
    // Without a GPU, a test is skipped. One with this flag first takes a dry run: its tensors are placeholders,
    // must_run() only compiles, and the expect_ functions compare nothing.
    bool dry_run;
    int variants; // the body runs once for each test_variant() below this; shards share the variants out
} test_spec;

// clang-format off
#define ON_HOST(body) {#body, body, REACH_HOST, false, 1}
#define ON_DEVICES(body) {#body, body, REACH_DEVICES, false, 1}
#define ON_TARGETS(body) {#body, body, REACH_TARGETS, false, 1}
#define ON_HOST_TIMES(body, variants) {#body, body, REACH_HOST, false, (int)(variants)}
#define ON_DEVICES_TIMES(body, variants) {#body, body, REACH_DEVICES, false, (int)(variants)}
#define ON_TARGETS_TIMES(body, variants) {#body, body, REACH_TARGETS, false, (int)(variants)}
#define ON_DEVICES_OR_DRY(body, variants) {#body, body, REACH_DEVICES, true, (int)(variants)}
#define ON_TARGETS_OR_DRY(body, variants) {#body, body, REACH_TARGETS, true, (int)(variants)}
// clang-format on

// Returns the exit status: 0, 1 after a failure, or Meson's 77 if every test was skipped.
int run_specs(const test_spec *specs, size_t count);
#define TEST_MAIN(...) \
    int main(void) { \
        const test_spec specs[] = {__VA_ARGS__}; \
        return run_specs(specs, COUNT_OF(specs)); \
    }

// About the running test.
sn_device test_device(void);
int test_variant(void);
bool test_is_dry(void);
bool test_built_with_cuda(void);

// A size or a count of rounds, times SINTER_TEST_SCALE, and at least 1.
int64_t scaled(int64_t count);

// Ends the test as skipped.
_Noreturn void skip_test(void);

// Runs this test again in a new process, where is_rerun() holds and the argument can be read. A failure there is one
// here. Returns false if it was skipped.
bool rerun_alone(const char *argument);
bool is_rerun(void);
const char *rerun_argument(void);

// For a test that starts with `if (!in_own_process()) return;`, and runs wholly in a new process.
bool in_own_process(void);

// Sets the text that is shown, with the seed, if the test fails or crashes.
void describe_case(const char *format, ...) __attribute__((format(printf, 1, 2)));

_Noreturn void fail_at(const char *site, const char *format, ...) __attribute__((format(printf, 2, 3)));

// expect_ok shows sn_error() on failure. expect_error wants this status, and each string somewhere in the message.
#define expect_ok(status) expect_ok_at(SN_HERE, status)
#define expect_error(status, ...) EXPECT_ERROR_(status, __VA_ARGS__, NULL)
#define EXPECT_ERROR_(status, wanted, ...) expect_error_at(SN_HERE, status, wanted, (const char *[]){__VA_ARGS__})
void expect_ok_at(const char *site, sn_status status);
void expect_error_at(const char *site, sn_status status, sn_status wanted, const char *const *phrases);

// sn_run, which must succeed. In a dry run the statements are planned, and compiled while the budget lasts.
#define must_run(...) run_at(SN_HERE, SN_ARRAY_(sn_stmt, __VA_ARGS__), SN_COUNT_(__VA_ARGS__))
void run_at(const char *site, const sn_stmt *statements, size_t count);

// Plans a statement and compiles its kernels, which needs no GPU.
sn_status compile_only(sn_stmt statement);

// Skips the test if the build has no CUDA, or the machine no NVRTC.
void need_nvrtc(void);

// What `explain` says of a plan. Needs no GPU.
typedef struct plan_summary {
    int steps;
    int64_t temp_bytes;
    char engines[256]; // such as "gemm fused"
} plan_summary;
plan_summary summarize_plan(const sn_plan *plan);
#define summarize(...) summarize_at(SN_HERE, SN_ARRAY_(sn_stmt, __VA_ARGS__), SN_COUNT_(__VA_ARGS__))
plan_summary summarize_at(const char *site, const sn_stmt *statements, size_t count);

// What sn_plan_explain, sn_print and sn_print_info write. It lasts until end_case().
const char *explanation(const sn_plan *plan, unsigned flags);
const char *printed(sn_tensor x);
const char *printed_info(void);

// Each string must be somewhere in the text.
#define expect_phrases(text, ...) expect_phrases_at(SN_HERE, text, (const char *[]){__VA_ARGS__, NULL})
void expect_phrases_at(const char *site, const char *text, const char *const *phrases);

#endif
