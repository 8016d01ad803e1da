// The inputs of a sweep, by their position in it.
#ifndef TESTS_ACCURACY_INPUTS_H
#define TESTS_ACCURACY_INPUTS_H

#include <stdint.h>

#define ALL_FLOATS (1ULL << 32)
#define ALL_PAIRS (1ULL << 27)

// The floats whose bits are first, first + 1 and so on.
void fill_floats(float *x, uint64_t first, int count);

// Each of a pair is any float, one from 2^-8 to 2^8, one near 1, a multiple of a half or a special value. In a quarter
// of the pairs, y is instead such that x^y is anywhere in the range of f32.
void fill_pairs(float *x, float *y, uint64_t first, int count);

#endif
