// Loading and saving .npy files: made here byte by byte, written by other programs, and damaged.
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/harness.h"

// Two arguments: a string literal's bytes and their number.
#define BYTES(literal) literal, sizeof(literal) - 1
#define HEADER(descr, shape) "{'descr': '" descr "', 'fortran_order': False, 'shape': " shape ", }"
#define SAMPLES "../shared/data/npy/"

static char folder[] = "/tmp/sinter-npy-XXXXXX";

static const char *path_of(const char *name) {
    return case_text("%s/%s", folder, name);
}

// Removes the files in the folder, and returns how many there were.
static int clear_folder(void) {
    int count = 0;
    DIR *directory = opendir(folder);
    for (struct dirent *entry; directory && (entry = readdir(directory));)
        count += unlinkat(dirfd(directory), entry->d_name, 0) == 0;
    if (directory) closedir(directory);
    return count;
}

static const char *file_of(const void *bytes, size_t count) {
    const char *path = path_of("made.npy");
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    fwrite(bytes, 1, count, file);
    fclose(file);
    return path;
}

static const char *npy_of(int version, const char *header, const char *data, size_t bytes) {
    size_t length = strlen(header), start = version == 1 ? 10 : 12;
    char *content = case_memory(start + length + bytes + 1);
    snprintf(content, start, "\x93NUMPY%c", version);
    content[8] = (char)length;
    snprintf(content + start, length + 1, "%s", header);
    memcpy(content + start + length, data, bytes);
    return file_of(content, start + length + bytes);
}

static void expect_loaded(const char *path, sn_dtype dtype, sn_ints shape, const number *values, int64_t count) {
    describe_case("%s", path);
    sn_tensor x = sn_load_npy(path, test_device());
    expect_ok(sn_check(x));
    assert_int_equal(x.dtype, dtype);
    assert_int_equal(x.device, test_device());
    assert_true(sn_same_shape(x, blank_tensor(dtype, shape)));
    // Flattening works only for row-major strides.
    expect_values(sn_flatten(x), values, count);
    expect_ok(sn_free(&x));
}

#define expect_refused(path, ...) expect_error(sn_check(sn_load_npy(path, SN_CPU)), __VA_ARGS__)

static void test_element_types(void) {
    sn_ints two = SHAPE(2);
    expect_loaded(npy_of(1, HEADER("|i1", "(2,)"), BYTES("\x80\x7f")), SN_I32, two, VALUES(-128, 127));
    expect_loaded(npy_of(1, HEADER("<i2", "(2,)"), BYTES("\xfe\xff\x01\x02")), SN_I32, two, VALUES(-2, 513));
    expect_loaded(npy_of(2, HEADER(">u2", "(2,)"), BYTES("\xff\xfe\x01\x02")), SN_I32, two, VALUES(65534, 258));
    expect_loaded(npy_of(3, HEADER(">u4", "(2,)"), BYTES("\xff\xff\xff\xfe\0\0\0\x01")), SN_I64, two,
                  VALUES(4294967294, 1));
    expect_loaded(npy_of(1, HEADER(">u8", "()"), BYTES("\x7f\xff\xff\xff\xff\xff\xff\xff")), SN_I64, SCALAR,
                  VALUES(INT64_MAX));
    expect_loaded(npy_of(1, HEADER(">f2", "(2,)"), BYTES("\x3c\0\xc1\0")), SN_F16, two, VALUES(1, -2.5));
    expect_loaded(npy_of(1, HEADER("|b1", "(2,)"), BYTES("\0\x07")), SN_BOOL, two, VALUES(0, 1));
}

// Big-endian elements whose last byte counts up, over several of the blocks that are decoded at a time.
static void test_long_arrays_are_decoded(void) {
    enum { COUNT = 300007 };
    const char *type = (const char *[]){"b1", "i1", "i2", "u2", "u4", "i8"}[test_variant()];
    size_t size = (size_t)(type[1] - '0');
    char *data = case_memory(COUNT * size);
    number *wanted = case_numbers(COUNT);
    for (size_t i = 0; i < COUNT; i++) {
        data[(i + 1) * size - 1] = (char)(i % 127);
        wanted[i] = *type == 'b' ? i % 127 != 0 : i % 127;
    }
    const char *path = npy_of(1, case_text(HEADER(">%s", "(%d,)"), type, COUNT), data, COUNT * size);
    expect_values(case_tensor(sn_load_npy(path, SN_CPU)), wanted, COUNT);
}

static void test_header_spellings(void) {
    const char *header = "{\"shape\":(2L, 3L),\n \"fortran_order\": True, \"descr\": \"u1\"}   \n";
    expect_loaded(npy_of(1, header, BYTES("\0\1\2\3\4\5")), SN_U8, SHAPE(2, 3), VALUES(0, 2, 4, 1, 3, 5));
    expect_loaded(npy_of(1, HEADER("<f8", "(3, 0)"), BYTES("")), SN_F64, SHAPE(3, 0), NULL, 0);
}

static void test_unusable_contents_are_refused(void) {
    expect_refused(npy_of(1, HEADER("<u8", "()"), BYTES("\0\0\0\0\0\0\0\x80")), SN_ERR_DTYPE, "9223372036854775808");
    expect_refused(npy_of(1, HEADER("<c8", "(0,)"), BYTES("")), SN_ERR_DTYPE, "made.npy", "complex");
    expect_refused(npy_of(1, HEADER("|O", "(0,)"), BYTES("")), SN_ERR_DTYPE, "objects");
    expect_refused(npy_of(1, HEADER("<f16", "(0,)"), BYTES("")), SN_ERR_DTYPE, "extended");
    expect_refused(npy_of(1, HEADER("", "(0,)"), BYTES("")), SN_ERR_DTYPE, "unknown");
    expect_refused(npy_of(1, "{'descr': [('a', '<f4')]}", BYTES("")), SN_ERR_DTYPE, "records");
    expect_refused(npy_of(1, HEADER("|u1", "(1,1,1,1,1,1,1,1,1)"), BYTES("a")), SN_ERR_LIMIT, "8 axes");
}

static void test_damaged_files_are_refused(void) {
    expect_refused(npy_of(1, HEADER("<f4", "(2,)"), BYTES("1234567")), SN_ERR_IO, "made.npy", "truncated", "only 7");
    expect_refused(npy_of(1, HEADER("<f4", "(2,)"), BYTES("123456789")), SN_ERR_IO, "goes on after the 8 bytes");
    expect_refused(npy_of(1, HEADER("<f8", "(1000000000000000,)"), BYTES("")), SN_ERR_IO, "truncated");
    expect_refused(npy_of(1, HEADER("<f8", "(99999999999999999999,)"), BYTES("")), SN_ERR_LIMIT, "2^56");
    expect_refused(npy_of(1, HEADER("<f8", "(-1,)"), BYTES("")), SN_ERR_IO, "expected a size");
    expect_refused(npy_of(1, HEADER("<f8", "(0 1)"), BYTES("")), SN_ERR_IO, "expected ','");
    expect_refused(npy_of(1, HEADER("<f8", "(0,)") " x", BYTES("")), SN_ERR_IO, "only spaces");
    expect_refused(npy_of(1, "{'descr': '<f4', 'shape': (0,)}", BYTES("")), SN_ERR_IO, "lacks", "fortran_order");
    expect_refused(npy_of(1, "{'shape': (0,), 'shape': (0,)}", BYTES("")), SN_ERR_IO, "second key");
    expect_refused(npy_of(4, HEADER("<f8", "(0,)"), BYTES("")), SN_ERR_IO, "version is 4.0");
    expect_refused(file_of(BYTES("\x93NUMPY\2\0\xff\xff\xff\xff")), SN_ERR_LIMIT, "header");
    expect_refused(file_of(BYTES("PK\3\4 and so on")), SN_ERR_IO, ".npz");
    expect_refused(file_of(BYTES("1,2,3\n")), SN_ERR_IO, "not a .npy file");
    expect_refused(path_of("absent.npy"), SN_ERR_IO, "absent.npy", "cannot open");
    expect_refused(folder, SN_ERR_IO, "cannot read");
    expect_refused("/dev/zero", SN_ERR_IO, "not a .npy file");
    expect_refused(NULL, SN_ERR_ARGUMENT, "path");

    const char *path = npy_of(2, HEADER("<i2", "(2,)"), BYTES("1234"));
    struct stat about;
    assert_int_equal(stat(path, &about), 0);
    for (off_t length = about.st_size - 1; length >= 0; length--) {
        assert_int_equal(truncate(path, length), 0);
        expect_refused(path, SN_ERR_IO, "made.npy");
    }
}

static void test_round_trips(void) {
    const char *path = path_of("saved.npy");
    for (sn_dtype dtype = 0; dtype < SN_DTYPE_COUNT; dtype++) {
        sn_tensor x = random_tensor(dtype, SHAPE(3, 4), 0, 100);
        sn_tensor views[] = {x, sn_transpose(x), sn_select(x, 1, 2), sn_narrow(x, 0, 0, 0),
                             sn_select(sn_flatten(x), 0, 5)};
        for (size_t i = 0; i < COUNT_OF(views); i++) {
            expect_ok(sn_save_npy(path, views[i]));
            expect_loaded(path, dtype == SN_BF16 ? SN_F32 : dtype, (sn_ints){views[i].shape, views[i].rank},
                          read_tensor(views[i]), sn_count(views[i]));
        }
    }
}

static void test_saved_bytes_are_numpys(void) {
    const char *path = path_of("saved.npy");
    expect_ok(sn_save_npy(path, tensor_of(SN_U8, SHAPE(2), VALUES('h', 'i'))));
    char found[256] = "", wanted[256];
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    size_t count = fread(found, 1, sizeof found, file);
    fclose(file);
    assert_int_equal(count, snprintf(wanted, sizeof wanted, "\x93NUMPY\1%cv%c%-117s\nhi", 0, 0, HEADER("|u1", "(2,)")));
    assert_memory_equal(found, wanted, count);
}

// Saves into a pipe, lets `lost` bytes go missing from the end, and gives the path of what is left to read.
static const char *piped(sn_tensor x, size_t lost, int *descriptor) {
    enum { CAPACITY = 32768 }; // which a pipe holds without a reader
    char *path = case_memory(32), *bytes = case_memory(CAPACITY);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    snprintf(path, 32, "/dev/fd/%d", ends[1]);
    expect_ok(sn_save_npy(path, x));
    size_t count = (size_t)read(ends[0], bytes, CAPACITY) - lost;
    assert_int_equal(write(ends[1], bytes, count), count);
    close(ends[1]);
    *descriptor = ends[0];
    snprintf(path, 32, "/dev/fd/%d", ends[0]);
    return path;
}

static void test_pipes(void) {
    sn_tensor x = random_tensor(SN_F32, SHAPE(5000), -1, 1);
    int descriptor;
    expect_loaded(piped(x, 0, &descriptor), SN_F32, SHAPE(5000), read_tensor(x), 5000);
    close(descriptor);
    expect_refused(piped(x, 1, &descriptor), SN_ERR_IO, "truncated", "19999");
    close(descriptor);
}

static void test_a_failed_save_keeps_the_old_file(void) {
    clear_folder();
    const char *path = path_of("kept.npy");
    expect_ok(sn_save_npy(path, tensor_of(SN_I32, SHAPE(2), VALUES(4, 5))));
    sn_tensor large = filled_tensor(SN_F64, SHAPE(10000), 1);

    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, limit.rlim_max});
    sn_status status = sn_save_npy(path, large);
    setrlimit(RLIMIT_FSIZE, &limit);
    expect_error(status, SN_ERR_IO, "kept.npy", "cannot write");

    expect_error(sn_save_npy(path, sn_placeholder(SN_CPU, SN_F32, 2)), SN_ERR_ARGUMENT, "placeholder");
    expect_error(sn_save_npy(path_of("absent/x.npy"), large), SN_ERR_IO, "absent/x.npy");
    expect_error(sn_save_npy(folder, large), SN_ERR_IO, "cannot write");
    expect_loaded(path, SN_I32, SHAPE(2), VALUES(4, 5));
    assert_int_equal(clear_folder(), 1);
}

static void test_saving_keeps_links_and_permissions(void) {
    const char *target = file_of(BYTES("old")), *link = path_of("link.npy");
    assert_int_equal(chmod(target, 0640), 0);
    assert_int_equal(symlink(target, link), 0);
    expect_ok(sn_save_npy(link, filled_tensor(SN_F32, SCALAR, 3)));
    expect_loaded(target, SN_F32, SCALAR, VALUES(3));
    struct stat about;
    assert_int_equal(stat(target, &about), 0);
    assert_int_equal(about.st_mode & 0777, 0640);
}

static void test_files_from_other_programs(void) {
    if (access(SAMPLES, R_OK) != 0) skip_test();
    number *counted = case_numbers(120);
    for (int i = 0; i < 120; i++) counted[i] = i;
    expect_loaded(SAMPLES "made_f4_2x3x4x5.npy", SN_F32, SHAPE(2, 3, 4, 5), counted, 120);
    expect_loaded(SAMPLES "made_fortran_be_f4_2x3x4.npy", SN_F32, SHAPE(2, 3, 4), counted, 24);
    expect_loaded(SAMPLES "made_v3_f8_2x3.npy", SN_F64, SHAPE(2, 3), counted, 6);
    expect_loaded(SAMPLES "npyio_int8_2x3_corder.npy", SN_I32, SHAPE(2, 3), counted, 6);
    expect_loaded(SAMPLES "npyio_int32_2x3_forder.npy", SN_I32, SHAPE(2, 3), VALUES(0, 2, 4, 1, 3, 5));
    expect_loaded(SAMPLES "numpy_win64python2.npy", SN_F64, SHAPE(2), VALUES(1, 1));
    expect_refused(SAMPLES "made_c8_2x3.npy", SN_ERR_DTYPE, "complex");
}

int main(void) {
    const test_spec specs[] = {
        ON_DEVICES(test_element_types),
        ON_DEVICES(test_header_spellings),
        ON_HOST_TIMES(test_long_arrays_are_decoded, 6),
        ON_HOST(test_unusable_contents_are_refused),
        ON_HOST(test_damaged_files_are_refused),
        ON_DEVICES(test_round_trips),
        ON_HOST(test_saved_bytes_are_numpys),
        ON_HOST(test_pipes),
        ON_HOST(test_a_failed_save_keeps_the_old_file),
        ON_HOST(test_saving_keeps_links_and_permissions),
        ON_HOST(test_files_from_other_programs),
    };
    if (!mkdtemp(folder)) return EXIT_FAILURE;
    int status = run_specs(specs, COUNT_OF(specs));
    clear_folder();
    rmdir(folder);
    return status;
}
