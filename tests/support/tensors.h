// Guarded tensors on the running test's device, and comparisons of their values. Values go in and out as plain bytes,
// through no kernel, and are listed in row-major order.
//
// Everything here lasts until end_case(), which the runner calls after each test.
#ifndef TESTS_SUPPORT_TENSORS_H
#define TESTS_SUPPORT_TENSORS_H

#include "support/numbers.h"

#define SHAPE(...) SN_INTS(__VA_ARGS__)
#define SCALAR ((sn_ints){NULL, 0})

// Two arguments: an array of numbers, and its length.
#define VALUES(...) (const number[]){__VA_ARGS__}, (int64_t)(sizeof((const number[]){__VA_ARGS__}) / sizeof(number))

// Fails if anything was written beside a tensor, then frees the tensors and memory. Call it between large cases.
void end_case(void);
void abandon_case(void); // only frees

// Zeroed memory, and formatted text.
void *case_memory(size_t bytes);
number *case_numbers(int64_t count);
const char *case_text(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Takes a tensor that needs sn_free.
sn_tensor case_tensor(sn_tensor owned);

int64_t count_of_shape(int rank, const int64_t *shape);
int64_t element_count(sn_tensor x);

// Contiguous tensors. A blank one has every bit set: NaN, -1 or 255. On the CPU, one end touches a page that cannot be
// read.
sn_tensor blank_tensor(sn_dtype dtype, sn_ints shape);
sn_tensor tensor_of(sn_dtype dtype, sn_ints shape, const number *values, int64_t count);
sn_tensor filled_tensor(sn_dtype dtype, sn_ints shape, number value);
sn_tensor counting_tensor(sn_dtype dtype, sn_ints shape, number first); // first, first + 1 and so on
sn_tensor random_tensor(sn_dtype dtype, sn_ints shape, double low, double high);
sn_tensor random_integers(sn_dtype dtype, sn_ints shape, int64_t low, int64_t high); // both included

// Any layout over the memory of `base`. The offset and strides count elements.
sn_tensor strided_view(sn_tensor base, int64_t offset, sn_ints shape, const int64_t *strides);

// These take any strides. In a dry run, every value reads as 0.
number *read_tensor(sn_tensor x);
void write_tensor(sn_tensor x, const number *values);

// An element passes if it is within absolute + relative * |expected|, or if both are NaN. 0 equals -0.
#define expect_values(x, ...) expect_close_at(SN_HERE, x, __VA_ARGS__, 0, 0)
#define expect_close(x, ...) expect_close_at(SN_HERE, x, __VA_ARGS__)
void expect_close_at(const char *site, sn_tensor x, const number *expected, int64_t count, double absolute,
                     double relative);

#define expect_all(x, value) expect_all_at(SN_HERE, x, value)
void expect_all_at(const char *site, sn_tensor x, number value);

#define expect_equal_tensors(x, y) expect_close_at(SN_HERE, x, read_tensor(y), element_count(y), 0, 0)

#endif
