// Printing tensors. The expected texts are NumPy's for the same arrays.
#include <locale.h>

#include "support/harness.h"

static void expect_printed(sn_tensor x, const char *expected) {
    assert_string_equal(printed(x), expected);
}

static void test_floats(void) {
    expect_printed(tensor_of(SN_F32, SHAPE(2, 2), VALUES(0.1, -20, NAN, 3.25)),
                   "[[  0.1  -20.  ]\n [   nan   3.25]]\n");
    expect_printed(tensor_of(SN_F64, SHAPE(2), VALUES(1.0 / 3, -INFINITY)), "[0.33333333       -inf]\n");
    expect_printed(tensor_of(SN_F32, SHAPE(3), VALUES(1.5e-7, -2, 0)), "[ 1.5e-07 -2.0e+00  0.0e+00]\n");
    expect_printed(tensor_of(SN_F16, SHAPE(2), VALUES(0.1, 3.14159)), "[0.1  3.14]\n");
    expect_printed(tensor_of(SN_BF16, SHAPE(2), VALUES(0.1, 3.14159)), "[0.1  3.14]\n");
    expect_printed(tensor_of(SN_F32, SCALAR, VALUES(2.5)), "2.5\n");
}

static void test_integers_and_bools(void) {
    expect_printed(tensor_of(SN_I64, SHAPE(2), VALUES(INT64_MIN, 7)), "[-9223372036854775808                    7]\n");
    expect_printed(tensor_of(SN_U8, SHAPE(2, 1, 2), VALUES(1, 2, 3, 40)), "[[[ 1  2]]\n\n [[ 3 40]]]\n");
    expect_printed(tensor_of(SN_BOOL, SHAPE(2), VALUES(1, 0)), "[ True False]\n");
    expect_printed(blank_tensor(SN_I32, SHAPE(3, 0)), "[]\n");
}

static void test_long_rows_wrap(void) {
    expect_printed(filled_tensor(SN_I32, SHAPE(9), 123456789),
                   "[123456789 123456789 123456789 123456789 123456789 123456789 123456789\n 123456789 123456789]\n");
}

static void test_large_tensors_are_elided(void) {
    sn_tensor x = blank_tensor(SN_I32, SHAPE(40, 30));
    must_run(sn_set(x, sn_index(x)));
    expect_printed(sn_transpose(x), "[[   0   30   60 ... 1110 1140 1170]\n"
                                    " [   1   31   61 ... 1111 1141 1171]\n"
                                    " [   2   32   62 ... 1112 1142 1172]\n"
                                    " ...\n"
                                    " [  27   57   87 ... 1137 1167 1197]\n"
                                    " [  28   58   88 ... 1138 1168 1198]\n"
                                    " [  29   59   89 ... 1139 1169 1199]]\n");
    expect_printed(sn_broadcast(filled_tensor(SN_F32, SCALAR, 1), INT64_C(1) << 50), "[1. 1. 1. ... 1. 1. 1.]\n");
}

static void test_the_locale_is_ignored(void) {
    if (!setlocale(LC_ALL, "de_DE.UTF-8")) skip_test();
    expect_printed(tensor_of(SN_F32, SHAPE(2), VALUES(1.5, 1000.25)), "[   1.5  1000.25]\n");
    assert_string_equal(localeconv()->decimal_point, ",");
    setlocale(LC_ALL, "C");
}

static void test_a_failed_write_is_reported(void) {
    char text[4] = "";
    FILE *read_only = fmemopen(text, sizeof text, "r");
    expect_error(sn_print(read_only, filled_tensor(SN_F32, SHAPE(2), 1)), SN_ERR_IO, "cannot write");
    fclose(read_only);
    expect_error(sn_print(NULL, filled_tensor(SN_F32, SHAPE(2), 1)), SN_ERR_ARGUMENT, "null");
}

TEST_MAIN(ON_DEVICES(test_floats), ON_DEVICES(test_integers_and_bools), ON_HOST(test_long_rows_wrap),
          ON_DEVICES(test_large_tensors_are_elided), ON_HOST(test_the_locale_is_ignored),
          ON_HOST(test_a_failed_write_is_reported))
