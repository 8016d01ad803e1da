// A disk that fills up during a save, or under the kernel cache; and memory that runs out while a kernel is compiled.
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "faults/injection.h"
#include "support/files.h"
#include "support/harness.h"
#include "support/scenarios.h"

static const struct format {
    sn_status (*save)(const char *path, sn_tensor x);
    sn_layout layout;
} formats[] = {
    {sn_save_npy, SN_DENSE},       {sn_save_mtx, SN_DENSE},        {sn_save_mtx, SN_CSR},
    {save_kaldi_binary, SN_DENSE}, {save_kaldi_binary, SN_PACKED}, {save_kaldi_text, SN_DENSE},
    {save_kaldi_text, SN_PACKED},
};

// It takes several of a stream's buffers.
static sn_tensor matrix_of(number value) {
    sn_tensor x = filled_tensor(SN_F32, SHAPE(150, 150), value);
    sn_layout layout = formats[test_variant()].layout;
    return layout == SN_DENSE ? x : case_tensor(layout == SN_CSR ? sn_to_csr(x) : sn_to_packed(x, layout));
}

static void expect_only_file(const char *folder, const char *path, number value) {
    expect_all(case_tensor(sn_to_dense(case_tensor(sn_load(path, SN_CPU)))), value);
    assert_int_equal(count_files(folder), 1);
}

// The system takes this many bytes and refuses the rest.
static sn_status save_within(off_t bytes, const char *path, sn_tensor x) {
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){(rlim_t)bytes, usual.rlim_max}), 0);
    sn_status status = formats[test_variant()].save(path, x);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    return status;
}

static void test_a_failed_save_leaves_the_old_file(void) {
    const struct format *format = &formats[test_variant()];
    const char *folder = case_folder(), *path = case_text("%s/matrix", folder);
    sn_tensor newer = matrix_of(2);
    expect_ok(format->save(path, matrix_of(1)));
    struct stat facts;
    assert_int_equal(stat(path, &facts), 0);

    const off_t room[] = {0, 1, 4096, facts.st_size / 2, facts.st_size - 1};
    for (size_t i = 0; i < COUNT_OF(room); i++) {
        expect_error(save_within(room[i], path, newer), SN_ERR_IO, path, "cannot write");
        expect_error(save_within(room[i], case_text("%s/new", folder), newer), SN_ERR_IO, "cannot write");
        expect_only_file(folder, path, 1);
    }
    expect_error(format->save("/dev/full", newer), SN_ERR_IO, "No space left");

    // Some file systems find out only when the file is synced or renamed.
    for (long nth = 0;; nth++) {
        expect_ok(format->save("/dev/null", newer)); // makes the records that the library keeps for reuse
        ledger_open();
        faults_begin(FAULT_DISK, nth, true);
        sn_status status = format->save(path, newer);
        if (!faults_end()) {
            ledger_close();
            expect_ok(status);
            assert_true(nth >= 2);
            break;
        }
        assert_null(ledger_close());
        expect_error(status, SN_ERR_IO, path, "No space left");
        expect_only_file(folder, path, 1);
    }
    expect_only_file(folder, path, 2);
}

static sn_status compile_afresh(void) {
    sn_status status = compile_only(sn_set(sn_placeholder(SN_CUDA, SN_F32, 1), 1));
    expect_ok(sn_cleanup());
    return status;
}

// No part of an entry is left, and the cache works once there is room again.
static void test_a_full_cache_is_no_error(void) {
    need_nvrtc();
    expect_ok(sn_cleanup());
    const char *folder = case_folder();
    expect_ok(sn_set_cache_dir(folder));
    long nth = 0;
    for (bool failed = true; failed; nth++) {
        assert_int_equal(count_files(folder), 0);
        faults_begin(FAULT_DISK, nth, true);
        sn_status status = compile_afresh();
        failed = faults_end();
        expect_ok(status);
    }
    assert_true(nth > 4);
    uint64_t hits = sn_read_counters().disk_hits;
    expect_ok(compile_afresh());
    assert_int_equal(sn_read_counters().disk_hits, hits + 1);
}

// Once with an empty cache for each fault, and once with the kernel in it.
static void test_memory_runs_out_while_compiling(void) {
    need_nvrtc();
    expect_ok(sn_cleanup());
    expect_ok(sn_set_cache_dir(case_folder()));
    expect_error(sn_free(NULL), SN_ERR_ARGUMENT); // this thread's message lasts as long as it does
    expect_ok(compile_afresh());
    long nth = 0;
    for (bool failed = true; failed; nth++) {
        if (test_variant() == 0) expect_ok(sn_set_cache_dir(case_folder()));
        ledger_open();
        faults_begin(FAULT_HOST | FAULT_DEVICE, nth, false);
        sn_status status = compile_afresh();
        failed = faults_end();
        assert_null(ledger_close());
        if (status != SN_OK) expect_error(status, SN_ERR_MEMORY, "memory");
        assert_true(failed || status == SN_OK);
    }
    print_message("%ld faults injected\n", nth - 1);
}

TEST_MAIN(ON_DEVICES_TIMES(test_a_failed_save_leaves_the_old_file, COUNT_OF(formats)),
          ON_HOST(test_a_full_cache_is_no_error), ON_HOST_TIMES(test_memory_runs_out_while_compiling, 2))
