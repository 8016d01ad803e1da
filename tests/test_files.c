// Matrix Market and Kaldi files: made here, written by other programs, and damaged.
#include <dirent.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/matrices.h"

// Two arguments: a string literal's bytes and their number.
#define BYTES(literal) literal, sizeof(literal) - 1
#define COORDINATE "%%MatrixMarket matrix coordinate "
#define ARRAY "%%MatrixMarket matrix array "
#define SAMPLES "../shared/data/"

static char scratch[] = "/tmp/sinter-files-XXXXXX";

static const char *file_of(const char *bytes, size_t count) {
    FILE *file = fopen(scratch, "wb");
    assert_non_null(file);
    fwrite(bytes, 1, count, file);
    fclose(file);
    return scratch;
}

static const char *text_file(const char *text) {
    describe_case("%.2000s", text);
    return file_of(text, strlen(text));
}

// For small files.
static const char *contents(const char *path, size_t *count) {
    enum { MOST = 4096 };
    char *bytes = case_memory(MOST + 1);
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    *count = fread(bytes, 1, MOST, file);
    fclose(file);
    return bytes;
}

static void expect_saved(const char *bytes, size_t count) {
    size_t found;
    const char *saved = contents(scratch, &found);
    assert_int_equal(found, count);
    assert_memory_equal(saved, bytes, count);
}

static sn_tensor loaded(const char *path) {
    return case_tensor(sn_load(path, test_device()));
}

static void expect_holds(sn_tensor x, sn_layout layout, int64_t rows, const number *values, int64_t count) {
    assert_int_equal(x.layout, layout);
    assert_int_equal(x.device, test_device());
    expect_matrix(x, ((matrix){.rows = rows, .columns = rows ? count / rows : 0, .at = (number *)values}));
}

#define expect_text(text, ...) expect_holds(loaded(text_file(text)), __VA_ARGS__)
#define expect_refused(path, status, ...) expect_error(sn_check(sn_load(path, SN_CPU)), status, scratch, __VA_ARGS__)
#define expect_bad_text(text, ...) expect_refused(text_file(text), SN_ERR_IO, __VA_ARGS__)

static void test_mtx_kinds(void) {
    expect_text(COORDINATE "real general\n2 3 3\n2 1 .5\n1 3 -2e1\n2 1 1\n", SN_CSR, 2, VALUES(0, 0, -20, 1.5, 0, 0));
    expect_text(COORDINATE "integer symmetric\n2 2 2\n2 1 7\n2 2 -3\n", SN_CSR, 2, VALUES(0, 7, 7, -3));
    expect_text(COORDINATE "real skew-symmetric\n2 2 1\n1 2 inf\n", SN_CSR, 2, VALUES(0, INFINITY, -INFINITY, 0));
    expect_text(COORDINATE "pattern symmetric\n2 2 3\n1 1\n2 1\n2 1\n", SN_CSR, 2, VALUES(1, 2, 2, 0));
    assert_null(loaded(scratch).data);
    expect_text(COORDINATE "real general\n1 2 0\n", SN_CSR, 1, VALUES(0, 0));
    expect_text(ARRAY "real general\n2 3\n1\n2\n3\n4\n5\n6\n", SN_DENSE, 2, VALUES(1, 3, 5, 2, 4, 6));
    expect_text(ARRAY "real symmetric\n3 3\n1\n2\n3\n4\n5\n6", SN_DENSE, 3, VALUES(1, 2, 3, 2, 4, 5, 3, 5, 6));
    expect_text(ARRAY "integer skew-symmetric\n3 3\n1\n2\n3\n", SN_DENSE, 3, VALUES(0, -1, -2, 1, 0, -3, 2, 3, 0));
    expect_text(ARRAY "real skew-symmetric\n0 0\n", SN_DENSE, 0, NULL, 0);
    expect_text(ARRAY "integer general\n1 1\n9007199254740993\n", SN_DENSE, 1, VALUES(9007199254740993));
    assert_int_equal(case_tensor(sn_load_mtx(scratch, test_device(), SN_F32)).dtype, SN_F32);
    expect_error(sn_check(sn_load_mtx(scratch, SN_CPU, SN_U8)), SN_ERR_DTYPE, "SN_AS_STORED");
}

static void test_spacing_changes_nothing(void) {
    const char *const texts[] = {
        COORDINATE "real general\r\n% a note\r\n2 2 2\r\n1 2 1.5\r\n2 1 -4\r\n",
        COORDINATE "real general\r2 2 2\r1 2 1.5\r2 1 -4",
        "\xef\xbb\xbf\n %%MATRIXMARKET\tMatrix  COORDINATE Real General \n\n%\n\t2\t2  2\n\n 1 2\t+15E-1 % a note\n"
        "  % 2 2 9\n\n+2 01 -4.\n\n% the end",
        case_text("%s%%%40000s\n2 2 2%40000s\n1%40000s2 1.5\n2 1 -4\n", COORDINATE "real general\n", "x", "", ""),
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) expect_text(texts[i], SN_CSR, 2, VALUES(0, 1.5, -4, 0));
    expect_text("\r\n[\t\r\n\r\n  1\r\n% a note\r\n-INFINITY\tNaN]", SN_PACKED, 2,
                VALUES(1, -INFINITY, -INFINITY, NAN));
}

static void test_numbers_are_rounded_as_strtod_does(void) {
    enum { COUNT = 20000 };
    FILE *file = fopen(scratch, "w");
    number *wanted = case_numbers(COUNT);
    fprintf(file, "%s%d 1\n", ARRAY "real general\n", COUNT);
    for (int i = 0; i < COUNT; i++) {
        char word[128];
        double value = random_real(-10, 10) * pow(10, (double)random_int(-30, 30));
        snprintf(word, sizeof word, i % 2 ? "%.*e" : "%.*f", (int)random_int(0, 24), value);
        fprintf(file, "%s\n", word);
        wanted[i] = strtod(word, NULL);
    }
    fclose(file);
    expect_values(loaded(scratch), wanted, COUNT);
}

// Where rounding is hardest: at and beside the middle of two doubles, and at the ends of the range.
static void test_ties_are_rounded_as_strtod_does(void) {
    enum { COUNT = 20000 };
    FILE *file = fopen(scratch, "w");
    number *wanted = case_numbers(COUNT);
    fputs("[ ", file);
    for (int i = 0; i < COUNT; i++) {
        char word[128];
        double below = ldexp(random_real(1, 2), (int)(i % 2 ? random_int(-1076, 1023) : random_int(45, 65)));
        number middle = ((number)below + nextafter(below, INFINITY)) / 2;
        snprintf(word, sizeof word, i % 4 == 0 ? "%.*Lf" : "%.*Le", (int)random_int(i % 4 ? 15 : 0, 22), middle);
        fprintf(file, "%s ", word);
        wanted[i] = strtod(word, NULL);
    }
    fputs("]", file);
    fclose(file);
    expect_values(loaded(scratch), wanted, COUNT);
}

static void test_extreme_values_come_back(void) {
    // The shortest digits of the first would give another float if they were read as a double first.
    sn_tensor floats = tensor_of(SN_F32, SHAPE(4, 1), VALUES(7.038531e-26F, 0x1p-149, 0x1p-126, 0x1.fffffep127));
    sn_tensor doubles = tensor_of(SN_F64, SHAPE(4, 1), VALUES(1e23, 0x1p-1074, 0x1p-1022, 0x1.fffffffffffffp1023));
    sn_tensor integers = tensor_of(SN_I64, SHAPE(4, 1), VALUES(INT64_MIN, INT64_MAX, 100000000, -99999999));
    for (const sn_tensor *x = (sn_tensor[]){floats, doubles, integers}, *end = x + 3; x < end; x++) {
        expect_ok(sn_save_mtx(scratch, *x));
        expect_equal_tensors(case_tensor(sn_load_mtx(scratch, SN_CPU, x->dtype == SN_F32 ? SN_F32 : SN_AS_STORED)), *x);
    }
    expect_bad_text(ARRAY "integer skew-symmetric\n2 2\n-9223372036854775808\n", "line 3", "opposite");
    expect_ok(sn_save_kaldi(scratch, tensor_of(SN_F64, SHAPE(6), VALUES(1e-4, -1.5e-5, 1e14, 1e15, 120.5, 1e100)),
                            SN_KALDI_TEXT));
    expect_saved(BYTES(" [ 0.0001 -1.5e-05 100000000000000 1e+15 120.5 1e+100 ]\n"));
}

// Several windows of text, which one thread or three read and write.
static void test_long_files_come_back(void) {
    sn_set_threads(test_variant() ? 3 : 1);
    sn_tensor x = random_tensor(SN_F64, SHAPE(301, 301), -1, 1);
    sn_tensor s = case_tensor(sn_to_csc(case_tensor(sn_eval(sn_relu(x))))), p = case_tensor(sn_to_packed(x, SN_PACKED));
    for (const sn_tensor *each = (sn_tensor[]){x, s, p}, *end = each + 3; each < end; each++) {
        sn_tensor wanted = case_tensor(sn_to_dense(*each));
        expect_ok(sn_save_mtx(scratch, *each));
        expect_equal_tensors(case_tensor(sn_to_dense(loaded(scratch))), wanted);
        if (each->layout == SN_CSC) continue;
        expect_ok(sn_save_kaldi(scratch, *each, SN_KALDI_TEXT));
        expect_equal_tensors(case_tensor(sn_to_dense(loaded(scratch))), wanted);
    }
    sn_set_threads(0);
}

// 100,000 lines of entries, which are "2 1 0.5" but for line 70,000 of the file.
static const char *long_file(const char *symmetry, int claimed, const char *odd_line) {
    FILE *file = fopen(scratch, "w");
    fprintf(file, "%sreal %s\n2 2 %d\n", COORDINATE, symmetry, claimed);
    for (int line = 3; line < 100003; line++) fprintf(file, "%s\r\n", line == 70000 ? odd_line : "2 1 0.5");
    fclose(file);
    return scratch;
}

static void test_threads_find_the_same_mistakes(void) {
    sn_set_threads(test_variant() ? 3 : 1);
    expect_holds(loaded(long_file("symmetric", 99999, "% a note")), SN_CSR, 2, VALUES(0, 49999.5, 49999.5, 0));
    expect_refused(long_file("general", 100000, "2 3 1"), SN_ERR_IO, "line 70000", "column number");
    expect_refused(long_file("symmetric", 100000, "1 2 1"), SN_ERR_IO, "line 70000", "both sides");
    expect_refused(long_file("general", 60000, "mistake"), SN_ERR_IO, "line 60003", "goes on");
    expect_refused(long_file("general", 100000, ""), SN_ERR_IO, "line 100003", "after 99999 of");
    sn_set_threads(0);
}

static void test_bad_mtx_files(void) {
    expect_bad_text("", "line 1", "the file ends");
    expect_bad_text("2 2 1\n1 1 1\n", "%%MatrixMarket", "found '2'");
    expect_bad_text("%%MatrixMarket vector array real general\n", "'matrix'", "'vector'");
    expect_bad_text(ARRAY "pattern general\n", "'real' or 'integer'");
    expect_bad_text(COORDINATE "pattern skew-symmetric\n", "'general' or 'symmetric'");
    expect_refused(text_file(COORDINATE "complex hermitian\n1 1 0\n"), SN_ERR_DTYPE, "complex");
    expect_bad_text(COORDINATE "real general\n%\n2 2\n", "line 3", "number of entries");
    expect_bad_text(COORDINATE "real general\n2 -2 0\n", "line 2", "columns is negative");
    expect_bad_text(COORDINATE "real symmetric\n2 3 0\n", "2x3", "square");
    expect_bad_text(COORDINATE "real general\r\n2 2 1\r\n3 1 1\r\n", "line 3", "row number must be from 1 to 2, not 3");
    expect_bad_text(COORDINATE "real general\n2 2 1\n1 0 1\n", "column number", "not 0");
    expect_bad_text(COORDINATE "real general\n2 2 2\n1 1\n2 2 1\n", "line 3", "a real value", "the line ends");
    expect_bad_text(COORDINATE "real general\n2 2 1\n1 1 1,5\n", "'1,5'");
    expect_bad_text(COORDINATE "real general\n2 2 1\n1 1 1e\n", "'1e'");
    expect_bad_text(COORDINATE "integer general\n2 2 1\n1 1 1.5\n", "an integer value", "'1.5'");
    expect_bad_text(ARRAY "integer general\n1 1\n9223372036854775808\n", "64 bits");
    expect_bad_text(COORDINATE "pattern general\n2 2 1\n1 1 1\n", "the end of the line");
    expect_bad_text(COORDINATE "real general\n2 2 1\n1 1 1\n2 2 1\n", "line 4", "goes on after the 1 entries");
    expect_bad_text(COORDINATE "real symmetric\n2 2 2\n1 2 1\n2 1 1\n", "line 4", "both sides");
    expect_refused(file_of(BYTES(ARRAY "real general\n1 1\n1\0002\n")), SN_ERR_IO, "line 3", "'1\\x002'");
    expect_bad_text(case_text("%s1%020000d\n", ARRAY "real general\n1 1\n", 0), "line 3", "a real value");
    expect_error(sn_check(sn_load("/tmp", SN_CPU)), SN_ERR_IO, "/tmp", "cannot read");
}

static void test_sizes_are_not_trusted(void) {
    expect_bad_text(COORDINATE "real general\n2000000000 30000000 999999999999999\n1 1 1\n", "truncated", "after 1 of");
    expect_bad_text(ARRAY "real symmetric\n200000000 200000000\n1\n", "truncated");
    expect_refused(text_file(COORDINATE "real general\n2147483648 1 0\n"), SN_ERR_LIMIT, "line 2", "2^31");
    expect_refused(text_file(ARRAY "real general\n4294967296 4294967296\n"), SN_ERR_LIMIT, "line 2", "2^56");
    expect_refused(file_of(BYTES("\0BDP \4\0\0\0\x08")), SN_ERR_IO, "truncated", "only 0");
    expect_refused(file_of(BYTES("\0BDM \4\xff\xff\xff\x7f\4\xff\xff\xff\x7f")), SN_ERR_LIMIT, "byte 15", "2^56");
    expect_refused(text_file(COORDINATE "pattern general\n2000000000 1 1\n1 1\n"), SN_ERR_LIMIT, "2000000000 rows",
                   "2^24");
    expect_bad_text("FP 2000000000 1 2", "a number", "the file ends");
}

static void test_mtx_is_written(void) {
    sn_tensor x = tensor_of(SN_F32, SHAPE(2, 2), VALUES(0, 0.1, -INFINITY, 0)), s = case_tensor(sn_to_csr(x));
    expect_ok(sn_save_mtx(scratch, s));
    expect_saved(BYTES(COORDINATE "real general\n2 2 2\n1 2 0.1\n2 1 -inf\n"));
    expect_ok(sn_save_mtx(scratch, sn_sparse_pattern(s)));
    expect_saved(BYTES(COORDINATE "pattern general\n2 2 2\n1 2\n2 1\n"));
    expect_ok(sn_save_mtx(scratch, x));
    expect_saved(BYTES(ARRAY "real general\n2 2\n0\n-inf\n0.1\n0\n"));
    expect_ok(sn_save_mtx(scratch, case_tensor(sn_to_packed(x, SN_PACKED))));
    expect_saved(BYTES(ARRAY "real symmetric\n2 2\n0\n-inf\n0\n"));
    expect_ok(sn_save_mtx(scratch, tensor_of(SN_I32, SHAPE(2), VALUES(4, -5))));
    expect_saved(BYTES(ARRAY "integer general\n2 1\n4\n-5\n"));
    expect_error(sn_save_mtx(scratch, blank_tensor(SN_F32, SHAPE(1, 1, 1))), SN_ERR_SHAPE, scratch, "3 axes");
}

static void test_every_value_comes_back(void) {
    sn_dtype dtype = test_variant() ? SN_F64 : SN_F32;
    matrix s = random_sparse(dtype, 40, 50, BY_COLUMNS | UNSORTED), p = random_packed(dtype, SN_PACKED_LOWER, 30);
    write_tensor(sn_values(s.tensor), read_tensor(random_tensor(dtype, SHAPE(sn_stored_count(s.tensor)), -1e-3, 1e-3)));
    write_tensor(sn_values(p.tensor), read_tensor(random_tensor(dtype, SHAPE(465), -1e30, 1e30)));
    s.at = read_matrix(s.tensor);
    p.at = read_matrix(p.tensor);
    expect_ok(sn_save_mtx(scratch, s.tensor));
    expect_matrix(case_tensor(sn_load_mtx(scratch, test_device(), dtype)), s);
    expect_ok(sn_save_mtx(scratch, p.tensor));
    expect_matrix(case_tensor(sn_load_mtx(scratch, test_device(), dtype)), p);

    sn_tensor turned = sn_transpose(case_tensor(sn_to_dense(s.tensor)));
    for (sn_kaldi_mode mode = SN_KALDI_BINARY; mode <= SN_KALDI_TEXT; mode++) {
        expect_ok(sn_save_kaldi(scratch, p.tensor, mode));
        expect_matrix(case_tensor(sn_load_kaldi(scratch, test_device(), dtype, SN_KALDI_TRIANGULAR)), p);
        expect_ok(sn_save_kaldi(scratch, turned, mode));
        expect_matrix(case_tensor(sn_load_kaldi(scratch, test_device(), dtype, SN_KALDI_ANY)), transposed(s));
    }
}

// Powers of ten and of two, their neighbours, and values between them.
static void test_values_of_every_size_come_back(void) {
    enum { EXPONENTS = 60, EACH = 100 };
    sn_dtype dtype = test_variant() ? SN_F64 : SN_F32;
    number *values = read_tensor(random_tensor(dtype, SHAPE(EXPONENTS, EACH), -1, 1));
    number step = dtype == SN_F32 ? 0x1p-24 : 0x1p-53;
    for (int i = 0; i < EXPONENTS * EACH; i++) {
        int exponent = i / EACH - EXPONENTS / 2, place = i % EACH;
        number factor = place < 10 ? 1 + (place % 5 - 2) * step : values[i];
        values[i] = convert(dtype, factor * powl(place < 5 ? 2 : 10, exponent));
    }
    sn_tensor x = tensor_of(dtype, SHAPE(EXPONENTS, EACH), values, (int64_t)EXPONENTS * EACH);
    expect_ok(sn_save_mtx(scratch, x));
    expect_equal_tensors(case_tensor(sn_load_mtx(scratch, test_device(), dtype)), x);
}

static sn_tensor kaldi(const char *path, sn_kaldi_object object) {
    return sn_load_kaldi(path, test_device(), SN_AS_STORED, object);
}

static void test_kaldi_text(void) {
    expect_text("[\n4 \n12 37 ]\n", SN_PACKED, 2, VALUES(4, 12, 12, 37));
    expect_text("dp 2\n4 12 37\n", SN_PACKED, 2, VALUES(4, 12, 12, 37));
    expect_text(" [\n  1 2 3 ]\n", SN_DENSE, 1, VALUES(1, 2, 3));
    expect_text("[ 1 2\n3 4\n]", SN_DENSE, 2, VALUES(1, 2, 3, 4));
    assert_int_equal(loaded(text_file(" [ 1 2 3 ]\n")).rank, 1);
    expect_holds(case_tensor(kaldi(scratch, SN_KALDI_TRIANGULAR)), SN_PACKED_LOWER, 2, VALUES(1, 0, 2, 3));
    assert_int_equal(case_tensor(kaldi(text_file(" [ ]\n"), SN_KALDI_VECTOR)).rank, 1);

    expect_bad_text("[\n1 2\n3 ]\n", "line 3", "first row has 2 values");
    expect_error(sn_check(kaldi(scratch, SN_KALDI_VECTOR)), SN_ERR_IO, "not a vector");
    expect_error(sn_check(kaldi(text_file("[ 1 2 ]"), SN_KALDI_SYMMETRIC)), SN_ERR_IO, "2 values", "triangle");
    expect_error(sn_check(kaldi(text_file("key [ 1 ]"), SN_KALDI_ANY)), SN_ERR_IO, "archive", "'key'");
    expect_bad_text("[\n1\n2 3", "line 3", "']'", "the file ends");
    expect_bad_text("[ 1 two ]", "'two'");
    expect_bad_text("[ 1 ]\n[ 2 ]", "line 2", "the end of the file");
}

static void test_kaldi_binary(void) {
    static const char packed[] = "\0BFP \4\2\0\0\0\0\0\x80\x3f\0\0\0\x40\0\0\x40\xc0";
    sn_tensor p = loaded(file_of(BYTES(packed)));
    expect_holds(p, SN_PACKED, 2, VALUES(1, 2, 2, -3));
    sn_tensor wider = case_tensor(sn_load_kaldi(scratch, test_device(), SN_F64, SN_KALDI_SYMMETRIC));
    assert_int_equal(wider.dtype, SN_F64);
    expect_holds(wider, SN_PACKED, 2, VALUES(1, 2, 2, -3));
    expect_error(sn_check(kaldi(scratch, SN_KALDI_MATRIX)), SN_ERR_IO, "a packed matrix, not a dense matrix");
    expect_ok(sn_save_kaldi(scratch, p, SN_KALDI_BINARY));
    expect_saved(BYTES(packed));
    expect_ok(sn_save_kaldi(scratch, tensor_of(SN_I32, SHAPE(1), VALUES(2)), SN_KALDI_BINARY));
    expect_saved(BYTES("\0BDV \4\1\0\0\0\0\0\0\0\0\0\0\x40"));

    for (size_t length = 1; length < sizeof packed - 1; length++)
        expect_refused(file_of(packed, length), SN_ERR_IO, "truncated");
    expect_refused(file_of(packed, sizeof packed), SN_ERR_IO, "goes on after the 12 bytes");
    expect_refused(file_of(BYTES("\0BFX ")), SN_ERR_IO, "byte 2", "token");
    expect_refused(file_of(BYTES("\0BFV \x08")), SN_ERR_IO, "byte 5", "width is 8");
    expect_refused(file_of(BYTES("\0BFV \4\xff\xff\xff\xff")), SN_ERR_IO, "byte 6", "-1 is negative");

    expect_error(sn_save_kaldi(scratch, sn_packed_as(p, SN_PACKED_UPPER), SN_KALDI_TEXT), SN_ERR_ARGUMENT, "lower");
    expect_error(sn_save_kaldi(scratch, case_tensor(sn_to_csr(p)), SN_KALDI_TEXT), SN_ERR_ARGUMENT, "sn_to_dense");
    expect_error(sn_save_kaldi(scratch, blank_tensor(SN_F32, SHAPE(3, 0)), SN_KALDI_TEXT), SN_ERR_SHAPE, "0x0");
}

// The floats that start a compressed matrix. With these, each code of two bytes or of one is 2 more than its value.
#define FROM_MINUS_TWO "\0\0\0\xc0"
#define OVER_65535 "\0\xff\x7f\x47"
#define OVER_255 "\0\0\x7f\x43"

static void test_kaldi_compressed(void) {
    // The columns' knots are 0, 64, 320, 509 and -2, 126, 254, 317.
    static const char by_columns[] = "\0BCM " FROM_MINUS_TWO OVER_65535 "\4\0\0\0\2\0\0\0"
                                     "\2\0\x42\0\x42\1\xff\1\0\0\x80\0\0\1\x3f\1"
                                     "\0\x40\x41\xff\x3f\xc0\xc1\1";
    expect_holds(loaded(file_of(BYTES(by_columns))), SN_DENSE, 4, VALUES(0, 124, 64, 254, 66, 255, 509, 0));
    assert_true(loaded(scratch).dtype == SN_F32 && loaded(scratch).strides[1] == 1);
    expect_error(sn_check(kaldi(scratch, SN_KALDI_VECTOR)), SN_ERR_IO, "a dense matrix, not a vector");
    file_of(BYTES("\0BCM2 " FROM_MINUS_TWO OVER_65535 "\1\0\0\0\3\0\0\0\0\0\3\1\xff\xff"));
    expect_holds(loaded(scratch), SN_DENSE, 1, VALUES(-2, 257, 65533));
    file_of(BYTES("\0BCM3 " FROM_MINUS_TWO OVER_255 "\2\0\0\0\2\0\0\0\0\3\x80\xff"));
    expect_holds(loaded(scratch), SN_DENSE, 2, VALUES(-2, 1, 126, 253));

    // An empty matrix, with and without the four bytes that Kaldi adds.
    static const char empty[25] = "\0BCM ";
    expect_holds(loaded(file_of(empty, sizeof empty)), SN_DENSE, 0, NULL, 0);
    expect_holds(loaded(file_of(empty, sizeof empty - 4)), SN_DENSE, 0, NULL, 0);

    for (size_t length = 1; length < sizeof by_columns - 1; length++)
        expect_refused(file_of(by_columns, length), SN_ERR_IO, "truncated");
    expect_refused(file_of(by_columns, sizeof by_columns), SN_ERR_IO, "goes on after the 24 bytes");
    expect_refused(file_of(BYTES("\0BCM4 ")), SN_ERR_IO, "byte 2", "token");
    expect_refused(file_of(BYTES("\0BCM2x")), SN_ERR_IO, "byte 2", "token");
    expect_refused(file_of(BYTES("\0BCM " FROM_MINUS_TWO OVER_255 "\xff\xff\xff\xff")), SN_ERR_IO, "byte 13",
                   "negative");
    expect_refused(file_of(BYTES("\0BCM2 " FROM_MINUS_TWO OVER_255 "\0\0\0\1\0\0\0\1")), SN_ERR_IO, "truncated");
}

static void test_pipes(void) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    const char *path = case_text("/dev/fd/%d", ends[1]);
    sn_tensor x = tensor_of(SN_F64, SHAPE(2, 1), VALUES(1, 2));
    expect_ok(test_variant() ? sn_save_mtx(path, x) : sn_save_kaldi(path, x, SN_KALDI_BINARY));
    close(ends[1]);
    expect_holds(loaded(case_text("/dev/fd/%d", ends[0])), SN_DENSE, 2, VALUES(1, 2));
    close(ends[0]);
}

static void test_a_failed_save_leaves_the_old_file(void) {
    sn_tensor x = random_tensor(SN_F64, SHAPE(100, 100), 0, 1);
    file_of(BYTES("old"));
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){5000, limit.rlim_max}), 0);
    sn_status as_mtx = sn_save_mtx(scratch, x), as_kaldi = sn_save_kaldi(scratch, x, SN_KALDI_TEXT);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
    assert_int_equal(as_mtx, SN_ERR_IO);
    expect_error(as_kaldi, SN_ERR_IO, scratch, "cannot write");
    expect_saved(BYTES("old"));
}

static void test_a_save_keeps_the_owner(void) {
    enum { USER = 1234, GROUP = 5678 };
    if (chown(scratch, USER, GROUP) != 0) skip_test();
    expect_ok(sn_save_mtx(scratch, filled_tensor(SN_F32, SHAPE(1), 1)));
    struct stat saved;
    assert_int_equal(stat(scratch, &saved), 0);
    assert_int_equal(chown(scratch, geteuid(), getegid()), 0);
    assert_int_equal(saved.st_uid, USER);
    assert_int_equal(saved.st_gid, GROUP);
}

static void test_standard_output_keeps_what_was_printed(void) {
    sn_tensor x = filled_tensor(SN_F32, SHAPE(1), 1);
    fflush(stdout);
    int own = dup(STDOUT_FILENO), log = open(file_of(BYTES("old ")), O_WRONLY | O_APPEND);
    assert_true(own >= 0 && log >= 0);
    dup2(log, STDOUT_FILENO);
    fputs("x =", stdout);
    sn_status status = sn_save_kaldi("/dev/stdout", x, SN_KALDI_TEXT);
    fflush(stdout);
    dup2(own, STDOUT_FILENO);
    close(own);
    close(log);
    expect_ok(status);
    expect_saved(BYTES("old x = [ 1 ]\n"));
}

static void test_decimal_comma_locale(void) {
    static const char text[] = ARRAY "real general\n1 1\n1.5e-99\n";
    if (!setlocale(LC_ALL, "de_DE.UTF-8")) skip_test();
    sn_tensor x = sn_load(file_of(BYTES(text)), SN_CPU);
    sn_status saved = sn_save_mtx(scratch, x);
    setlocale(LC_ALL, "C");
    expect_values(case_tensor(x), VALUES(1.5e-99));
    expect_ok(saved);
    expect_saved(BYTES(text));
}

static void test_kaldis_own_files_are_written_again(void) {
    DIR *folder = opendir(SAMPLES "kaldi");
    if (!folder) skip_test();
    for (struct dirent *entry; (entry = readdir(folder));) {
        const char *path = case_text(SAMPLES "kaldi/%s", entry->d_name);
        if (*entry->d_name == '.') continue;
        describe_case("%s", path);
        expect_ok(sn_save_kaldi(scratch, loaded(path), strstr(path, ".txt") ? SN_KALDI_TEXT : SN_KALDI_BINARY));
        size_t count;
        const char *bytes = contents(path, &count);
        expect_saved(bytes, count);
    }
    closedir(folder);
    expect_holds(loaded(SAMPLES "kaldi/sp3_f32.bin"), SN_PACKED, 3, VALUES(4, 12, -16, 12, 37, -43, -16, -43, 98));
    expect_holds(loaded(SAMPLES "kaldi/mat2x3_f64.bin"), SN_DENSE, 2, VALUES(-1, -0.5, 0, 0.5, 1, 1.5));
    sn_tensor L = case_tensor(kaldi(SAMPLES "kaldi/tp3_cholesky_f64.bin", SN_KALDI_TRIANGULAR));
    expect_values(case_tensor(sn_eval(sn_dot(L, sn_transpose(L)))), VALUES(4, 12, -16, 12, 37, -43, -16, -43, 98));
}

static void test_mtx_files_of_other_programs(void) {
    // The entries and the sum of the elements' magnitudes, as SciPy gives them.
    static const struct {
        const char *name;
        int64_t stored;
        double total;
    } samples[] = {
        {"1138_bus", 4054, 1946340.7792},
        {"Ragusa16", 81, 113},
        {"ash219", 438, 438},
        {"karate", 156, 156},
        {"lp_afiro", 102, 102.47},
        {"zenios", 27191, 250.74511764},
        {"fmm_nist_ex1_freeformat", 8, 593.335},
        {"fmm_array_skew-symmetric", 9, 198},
        {"fmm_coordinate_symmetric_row_general_dup", 5, 120},
        {"lagraph_full_symmetric", 16, 282.20434022},
        {"lagraph_skew_int32", 20, 60000978},
    };
    if (access(SAMPLES "mtx", R_OK) != 0) skip_test();
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        describe_case("%s", samples[i].name);
        sn_tensor x = loaded(case_text(SAMPLES "mtx/%s.mtx", samples[i].name));
        double total;
        expect_ok(sn_item(sn_sum(sn_abs(x)), &total));
        assert_int_equal(sn_stored_count(x), samples[i].stored);
        assert_true(fabs(total - samples[i].total) <= 1e-9 * total);
    }
}

int main(void) {
    const test_spec specs[] = {
        ON_DEVICES(test_mtx_kinds),
        ON_HOST(test_spacing_changes_nothing),
        ON_HOST(test_numbers_are_rounded_as_strtod_does),
        ON_HOST(test_ties_are_rounded_as_strtod_does),
        ON_HOST(test_extreme_values_come_back),
        ON_HOST_TIMES(test_long_files_come_back, 2),
        ON_HOST_TIMES(test_threads_find_the_same_mistakes, 2),
        ON_HOST(test_bad_mtx_files),
        ON_HOST(test_sizes_are_not_trusted),
        ON_DEVICES(test_mtx_is_written),
        ON_DEVICES_TIMES(test_every_value_comes_back, 2),
        ON_HOST_TIMES(test_values_of_every_size_come_back, 2),
        ON_DEVICES(test_kaldi_text),
        ON_DEVICES(test_kaldi_binary),
        ON_DEVICES(test_kaldi_compressed),
        ON_HOST_TIMES(test_pipes, 2),
        ON_HOST(test_a_failed_save_leaves_the_old_file),
        ON_HOST(test_a_save_keeps_the_owner),
        ON_HOST(test_standard_output_keeps_what_was_printed),
        ON_HOST(test_decimal_comma_locale),
        ON_DEVICES(test_kaldis_own_files_are_written_again),
        ON_HOST(test_mtx_files_of_other_programs),
    };
    int descriptor = mkstemp(scratch);
    if (descriptor < 0) return EXIT_FAILURE;
    close(descriptor);
    int status = run_specs(specs, COUNT_OF(specs));
    unlink(scratch);
    return status;
}
