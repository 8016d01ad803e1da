// What CUDA kernels are keyed on, and their cache on disk. These tests need NVRTC but no GPU.
#include "support/harness.h"

#include <ftw.h>
#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COMPILED = 10, FROM_DISK, PATH_BYTES = 256 };

static char folder[PATH_BYTES];

static sn_status compile(sn_stmt statement) {
    sn_plan *plan;
    sn_status status = sn_prepare(&plan, statement);
    if (status == SN_OK) status = sn_plan_compile(plan);
    sn_plan_free(plan);
    return status;
}

static void need_nvrtc(void) {
    sn_tensor x = sn_placeholder(SN_CUDA, SN_F32, 8);
    sn_status status = compile(sn_set(x, 1));
    if (status == SN_ERR_DEVICE || status == SN_ERR_BACKEND) skip();
    expect_ok(status);
}

// Says where a new process, which has an empty cache in memory, gets a kernel from.
static int source_of(const sn_op *op, const char *cache) {
    pid_t child = fork();
    if (child == 0) {
        setenv("SINTER_CACHE_DIR", cache, 1);
        sn_counters before = sn_read_counters();
        sn_tensor x = sn_placeholder(SN_CUDA, SN_F32, 64);
        if (compile(sn_set(x, sn_map(op, x))) != SN_OK) _exit(1);
        sn_counters after = sn_read_counters();
        _exit(after.compiles > before.compiles ? COMPILED : after.disk_hits > before.disk_hits ? FROM_DISK : 2);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static void make_folder(void) {
    need_nvrtc();
    snprintf(folder, sizeof folder, "/tmp/sinter-cache-XXXXXX");
    assert_non_null(mkdtemp(folder));
}

static int remove_one(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void) {
    assert_int_equal(nftw(folder, remove_one, 4, FTW_DEPTH | FTW_PHYS), 0);
}

// The path of an entry other than `other`, which may be NULL.
static const char *find_entry(const char *other) {
    char pattern[2 * PATH_BYTES], *path = case_memory(PATH_BYTES);
    snprintf(pattern, sizeof pattern, "%s/*/*.kernel", folder);
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, other ? 2 : 1);
    snprintf(path, PATH_BYTES, "%s", found.gl_pathv[other && strcmp(found.gl_pathv[0], other) == 0]);
    globfree(&found);
    return path;
}

static void expect_compiled_again(void) {
    assert_int_equal(source_of(sn_op_neg, folder), COMPILED);
    assert_int_equal(source_of(sn_op_neg, folder), FROM_DISK);
}

static void test_damaged_entries_are_compiled_again(void) {
    make_folder();
    expect_compiled_again();
    const char *entry = find_entry(NULL);
    struct stat facts;
    assert_int_equal(stat(entry, &facts), 0);
    assert_int_equal(facts.st_mode & (S_IRWXG | S_IRWXO), 0);

    assert_int_equal(truncate(entry, facts.st_size - 1), 0);
    expect_compiled_again();

    FILE *file = fopen(entry, "r+");
    assert_non_null(file);
    assert_int_equal(fseek(file, -100, SEEK_END), 0);
    fputs("damage", file);
    fclose(file);
    expect_compiled_again();

    assert_int_equal(chmod(entry, 0666), 0);
    expect_compiled_again();

    assert_int_equal(source_of(sn_op_abs, folder), COMPILED);
    assert_int_equal(rename(find_entry(entry), entry), 0);
    expect_compiled_again();
    remove_folder();
}

static void test_old_entries_make_room(void) {
    make_folder();
    expect_compiled_again();
    const char *entry = find_entry(NULL);
    char large[2 * PATH_BYTES], unrelated[2 * PATH_BYTES];
    int shard = (int)(strrchr(entry, '/') - entry);
    snprintf(large, sizeof large, "%.*s/0000000000000000.kernel", shard, entry);
    snprintf(unrelated, sizeof unrelated, "%.*s/notes.txt", shard, entry);
    assert_int_equal(link(entry, unrelated), 0);
    assert_int_equal(rename(entry, large), 0);
    assert_int_equal(truncate(large, 16 << 20), 0);
    expect_compiled_again();
    assert_int_not_equal(access(large, F_OK), 0);
    assert_int_equal(access(unrelated, F_OK), 0);
    remove_folder();
}

static void test_an_unusable_folder_is_no_error(void) {
    need_nvrtc();
    assert_int_equal(source_of(sn_op_neg, "/dev/null/cache"), COMPILED);
}

static void test_sizes_and_numbers_are_arguments(void) {
    need_nvrtc();
    sn_counters before = sn_read_counters();
    for (int64_t batch = 2; batch < 100000; batch += batch / 4 + 1) {
        sn_tensor x = sn_placeholder(SN_CUDA, SN_F32, batch, 256), bias = sn_placeholder(SN_CUDA, SN_F32, 256);
        expect_ok(compile(sn_set(x, sn_add(sn_mul(x, 0.3 / (double)batch), bias))));
        expect_ok(compile(sn_set(x, sn_softmax(x, 1))));
    }
    sn_counters after = sn_read_counters();
    assert_int_equal(after.compiles + after.disk_hits - before.compiles - before.disk_hits, 2);
}

SN_BINARY_OP(plain_c, isnan(x) || isinf(y) ? NAN
                      : signbit(x)         ? -INFINITY
                                           : fmax(pow(x, 2.0), 1) * M_PI + expf((float)y));

static float twice(float x) {
    return 2 * x;
}
SN_UNARY_OP(calls_the_host, twice((float)x));

static void test_user_ops_are_c(void) {
    need_nvrtc();
    sn_tensor x = sn_placeholder(SN_CUDA, SN_F32, 64);
    expect_ok(compile(sn_set(x, sn_binary(plain_c, x, x))));
    expect_error(compile(sn_set(x, sn_map(calls_the_host, x))), SN_ERR_COMPILE, "\"twice\" is undefined");
}

TEST_MAIN(ON_HOST(test_damaged_entries_are_compiled_again), ON_HOST(test_old_entries_make_room),
          ON_HOST(test_an_unusable_folder_is_no_error), ON_HOST(test_sizes_and_numbers_are_arguments),
          ON_HOST(test_user_ops_are_c))
