// What CUDA kernels are keyed on, and their cache on disk. These tests need NVRTC but no GPU.
#include "support/harness.h"

#include <glob.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/files.h"

enum { COMPILED = 10, FROM_DISK, PATH_BYTES = 256, OTHER_USER = 65534 };

static const char *folder;

// Starts a process, which has no such kernel in memory, to compile one. It begins when the pipe `start` closes, if
// there is one.
static pid_t start_compiling(const sn_op *op, const char *cache, uid_t user, const int *start) {
    pid_t child = fork();
    if (child != 0) return child;
    char byte;
    if (start && (close(start[1]) != 0 || read(start[0], &byte, 1) != 0)) _exit(1);
    if (user != geteuid() && (setgid(user) != 0 || setuid(user) != 0)) _exit(1);
    umask(0);
    setenv("SINTER_CACHE_DIR", cache, 1);
    sn_counters before = sn_read_counters();
    sn_tensor x = sn_placeholder(SN_CUDA, SN_F32, 64);
    if (compile_only(sn_set(x, sn_map(op, x))) != SN_OK) _exit(1);
    sn_counters after = sn_read_counters();
    _exit(after.compiles > before.compiles ? COMPILED : after.disk_hits > before.disk_hits ? FROM_DISK : 2);
}

// Where the process got its kernel from.
static int await_source(pid_t child) {
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static int source_for(uid_t user, const sn_op *op, const char *cache) {
    return await_source(start_compiling(op, cache, user, NULL));
}

static int source_of(const sn_op *op, const char *cache) {
    return source_for(geteuid(), op, cache);
}

static void make_folder(void) {
    need_nvrtc();
    folder = case_folder();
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
}

static void test_an_unusable_folder_is_no_error(void) {
    make_folder();
    assert_int_equal(source_of(sn_op_neg, "/dev/null/cache"), COMPILED);
}

static const char *shard_of(const char *entry) {
    return case_text("%.*s", (int)(strrchr(entry, '/') - entry), entry);
}

// Root may write anywhere, so it tests as someone else.
static void test_a_read_only_cache_still_serves(void) {
    make_folder();
    uid_t user = geteuid() == 0 ? OTHER_USER : geteuid();
    if (chown(folder, user, (gid_t)-1) != 0) skip_test();
    assert_int_equal(source_for(user, sn_op_neg, folder), COMPILED);
    const char *shard = shard_of(find_entry(NULL));
    assert_int_equal(chmod(shard, 0500), 0);
    assert_int_equal(chmod(folder, 0500), 0);
    assert_int_equal(source_for(user, sn_op_neg, folder), FROM_DISK);
    for (int i = 0; i < 2; i++) assert_int_equal(source_for(user, sn_op_abs, folder), COMPILED);
    assert_int_equal(chmod(shard, 0700), 0);
    assert_int_equal(chmod(folder, 0700), 0);
    assert_int_equal(count_files(folder), 1);
}

static void expect_mode(const char *path, mode_t mode) {
    struct stat facts;
    assert_int_equal(stat(path, &facts), 0);
    assert_int_equal(facts.st_mode & ACCESSPERMS, mode);
}

// Whatever the umask. A subfolder that others can write, or a link in an entry's place, is not read.
static void test_the_cache_is_private(void) {
    make_folder();
    folder = case_text("%s/made/here", folder);
    expect_compiled_again();
    const char *entry = find_entry(NULL), *shard = shard_of(entry), *moved = case_text("%s/moved", folder);
    expect_mode(folder, 0700);
    expect_mode(shard, 0700);
    expect_mode(entry, 0600);

    assert_int_equal(chmod(shard, 0770), 0);
    assert_int_equal(source_of(sn_op_neg, folder), COMPILED);
    assert_int_equal(chmod(shard, 0700), 0);
    assert_int_equal(rename(entry, moved), 0);
    assert_int_equal(symlink(moved, entry), 0);
    expect_compiled_again();
}

// Neither runs the other's code, or harms the other's entries.
static void test_two_users_share_a_folder(void) {
    make_folder();
    if (geteuid() != 0 || chown(folder, OTHER_USER, (gid_t)-1) != 0) skip_test();
    assert_int_equal(chmod(folder, 01777), 0);
    assert_int_equal(source_for(OTHER_USER, sn_op_neg, folder), COMPILED);
    assert_int_equal(source_of(sn_op_neg, folder), COMPILED);
    assert_int_equal(source_for(OTHER_USER, sn_op_neg, folder), FROM_DISK);

    assert_int_equal(chown(shard_of(find_entry(NULL)), 0, 0), 0);
    expect_compiled_again();
}

static void test_many_processes_compile_one_kernel(void) {
    enum { PROCESSES = 16 };
    make_folder();
    int start[2];
    assert_int_equal(pipe(start), 0);
    pid_t children[PROCESSES];
    for (int i = 0; i < PROCESSES; i++) children[i] = start_compiling(sn_op_neg, folder, geteuid(), start);
    close(start[1]);
    close(start[0]);
    for (int i = 0; i < PROCESSES; i++) assert_in_range(await_source(children[i]), COMPILED, FROM_DISK);
    assert_int_equal(count_files(folder), 1);
    assert_int_equal(source_of(sn_op_neg, folder), FROM_DISK);
}

// Compiles a kernel that is not in memory, and says whether it came from the disk.
static bool comes_from_disk(const char *chosen) {
    expect_ok(sn_cleanup());
    expect_ok(sn_set_cache_dir(chosen));
    uint64_t hits = sn_read_counters().disk_hits;
    expect_ok(compile_only(sn_set(sn_placeholder(SN_CUDA, SN_F32, 64), 1)));
    return sn_read_counters().disk_hits > hits;
}

static void test_choosing_the_folder(void) {
    make_folder();
    assert_false(comes_from_disk(folder));
    assert_true(comes_from_disk(folder));
    assert_false(comes_from_disk(""));
    assert_false(comes_from_disk(""));
    expect_error(sn_set_cache_dir(case_text("%5000s", "")), SN_ERR_LIMIT);
}

static void test_sizes_and_numbers_are_arguments(void) {
    need_nvrtc();
    sn_counters before = sn_read_counters();
    for (int64_t batch = 2; batch < 100000; batch += batch / 4 + 1) {
        sn_tensor x = sn_placeholder(SN_CUDA, SN_F32, batch, 256), bias = sn_placeholder(SN_CUDA, SN_F32, 256);
        expect_ok(compile_only(sn_set(x, sn_add(sn_mul(x, 0.3 / (double)batch), bias))));
        expect_ok(compile_only(sn_set(x, sn_softmax(x, 1))));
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
    expect_ok(compile_only(sn_set(x, sn_binary(plain_c, x, x))));
    expect_error(compile_only(sn_set(x, sn_map(calls_the_host, x))), SN_ERR_COMPILE, "\"twice\" is undefined");
}

TEST_MAIN(ON_HOST(test_damaged_entries_are_compiled_again), ON_HOST(test_old_entries_make_room),
          ON_HOST(test_an_unusable_folder_is_no_error), ON_HOST(test_sizes_and_numbers_are_arguments),
          ON_HOST(test_a_read_only_cache_still_serves), ON_HOST(test_the_cache_is_private),
          ON_HOST(test_two_users_share_a_folder), ON_HOST(test_many_processes_compile_one_kernel),
          ON_HOST(test_choosing_the_folder), ON_HOST(test_user_ops_are_c))
