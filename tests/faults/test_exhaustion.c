// Fails each request of every scenario in turn. The scenario must report a lack of memory or give the right results,
// then give the right results when it is run again, and leave nothing behind.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "faults/injection.h"
#include "support/files.h"
#include "support/harness.h"
#include "support/scenarios.h"

typedef struct attempt {
    int scenario;
    sn_device device;
    unsigned kinds;
    long nth;
    bool onwards;

    const char *failed_call; // NULL if the scenario makes fewer requests than `nth`
    outcome disturbed, next;
} attempt;

static void *run_twice(void *argument) {
    attempt *a = argument;
    scene place = {.device = a->device};
    faults_begin(a->kinds, a->nth, a->onwards);
    a->disturbed = scenario_run(&place, a->scenario);
    a->failed_call = faults_end();
    a->next = scenario_run(&place, a->scenario);
    scene_free(&place);
    return NULL;
}

// A new thread has yet to allocate all that threads keep.
static void make_attempt(attempt *a) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run_twice, a), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    expect_ok(sn_cleanup());
}

static void judge(const attempt *a, uint64_t right_digest) {
    describe_case("%s: request %ld%s failed, a %s. The run said: %s", scenario_name(a->scenario), a->nth,
                  a->onwards ? " and all after it" : "", a->failed_call ? a->failed_call : "(none)",
                  a->disturbed.message);
    if (a->disturbed.status == SN_OK) {
        assert_int_equal(a->disturbed.digest, right_digest);
    } else {
        assert_non_null(a->failed_call);
        assert_true(a->disturbed.status == SN_ERR_MEMORY || a->disturbed.status == SN_ERR_IO);
        assert_true(strstr(a->disturbed.message, "memory") || strstr(a->disturbed.message, "cannot allocate"));
    }
    assert_string_equal(a->next.message, "");
    assert_int_equal(a->next.digest, right_digest);
    assert_int_equal(sn_held_bytes(SN_CPU), 0);
    assert_int_equal(sn_held_bytes(a->device), 0);
}

// An undisturbed attempt, which also makes what the process keeps for good.
static uint64_t right_digest_of(int scenario) {
    attempt calm = {.scenario = scenario, .device = test_device()};
    make_attempt(&calm);
    judge(&calm, calm.next.digest);
    return calm.next.digest;
}

static void fail_each_request(unsigned kinds, bool onwards) {
    sn_set_threads(3);
    uint64_t right_digest = right_digest_of(test_variant());
    size_t open_files = count_matches("/proc/self/fd/*");
    attempt a = {test_variant(), test_device(), kinds, .onwards = onwards};
    long survived = 0;
    for (;; a.nth++) {
        ledger_open();
        make_attempt(&a);
        const char *leaked = ledger_close();
        judge(&a, right_digest);
        if (leaked) fail_at(SN_HERE, "what a call of %s gave was never given back", leaked);
        if (!a.failed_call) break;
        survived += a.disturbed.status == SN_OK;
    }
    assert_int_equal(count_matches("/proc/self/fd/*"), open_files);
    if (kinds & FAULT_HOST) assert_true(a.nth > 0);
    print_message("%ld faults injected, %ld of them survived\n", a.nth, survived);
}

static void test_one_host_request_fails(void) {
    fail_each_request(FAULT_HOST, false);
}

static void test_one_device_request_fails(void) {
    if (test_device() == SN_CPU) skip_test();
    fail_each_request(FAULT_DEVICE, false);
}

static void test_memory_runs_out_for_good(void) {
    fail_each_request(test_device() == SN_CPU ? FAULT_HOST : FAULT_DEVICE, true);
}

// Some requests are made once in a process: for the context, the log, and records and pages that are reused ever after.
static void test_a_new_process(void) {
    if (!is_rerun()) {
        long nth = 0;
        while (rerun_alone(case_text("%ld", nth))) nth++;
        assert_true(nth > 0);
        print_message("%ld faults injected\n", nth);
        return;
    }
    setenv("SINTER_LOG", "/dev/null", 1);
    attempt a = {0, test_device(), test_device() == SN_CPU ? FAULT_HOST : FAULT_DEVICE,
                 .nth = strtol(rerun_argument(), NULL, 10)};
    make_attempt(&a);
    judge(&a, right_digest_of(0));
    if (!a.failed_call) skip_test();
}

static void test_freed_tensors_make_room(void) {
    enum { LARGE = 8 << 20 };
    static const int64_t sizes[] = {100, LARGE / 2};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        long rescues = 0;
        for (long nth = 0;; nth++) {
            sn_tensor freed = sn_new(SN_CPU, SN_U8, LARGE);
            expect_ok(sn_free(&freed));
            assert_true(sn_held_bytes(SN_CPU) >= LARGE);
            faults_begin(FAULT_HOST, nth, false);
            sn_tensor made = sn_new(SN_CPU, SN_U8, sizes[i]);
            const bool has_failed = faults_end() != NULL;
            rescues += has_failed && made.data && sn_held_bytes(SN_CPU) < LARGE;
            if (made.data) expect_ok(sn_free(&made));
            expect_ok(sn_cleanup());
            if (!has_failed) break;
        }
        assert_int_equal(rescues, 1);
    }
}

TEST_MAIN(ON_HOST(test_freed_tensors_make_room), ON_DEVICES(test_a_new_process),
          ON_DEVICES_TIMES(test_one_host_request_fails, scenario_count()),
          ON_DEVICES_TIMES(test_one_device_request_fails, scenario_count()),
          ON_DEVICES_TIMES(test_memory_runs_out_for_good, scenario_count()))
