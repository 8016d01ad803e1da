// One type that holds every value of every dtype, conversions that share no code with the library, and the tests' own
// random numbers.
#ifndef TESTS_SUPPORT_NUMBERS_H
#define TESTS_SUPPORT_NUMBERS_H

#include <math.h>

#include <sinter/tensor.h>

typedef long double number;

bool is_float(sn_dtype dtype);

// The finite range of a dtype.
number lowest_of(sn_dtype dtype);
number highest_of(sn_dtype dtype);

// The distance between a float dtype's values near `value`.
number ulp_of(sn_dtype dtype, number value);

// `value` as the dtype holds it: rounded to the nearest float, or truncated and saturated, or compared with 0.
number convert(sn_dtype dtype, number value);

// An integer modulo 2^64, wrapped into an integer dtype or compared with 0.
number wrap(sn_dtype dtype, uint64_t bits);

number decode(sn_dtype dtype, const void *element);
void encode(sn_dtype dtype, number value, void *element); // converts first

// Every test starts from a seed made of its name and SINTER_TEST_SEED.
void seed_random(uint64_t seed);
uint64_t random_bits(void);
int64_t random_int(int64_t low, int64_t high); // both included
double random_real(double low, double high);
bool one_in(int chances);

#endif
