#include "accuracy/inputs.h"

#include <float.h>
#include <math.h>
#include <string.h>

static float from_bits(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

void fill_floats(float *x, uint64_t first, int count) {
    for (int i = 0; i < count; i++) x[i] = from_bits((uint32_t)first + (uint32_t)i);
}

// SplitMix64.
static uint64_t random_word(uint64_t position) {
    uint64_t z = (position + 1) * 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
}

static float random_size(uint32_t kind, uint32_t bits) {
    static const float special[] = {0, 1, 2, 0.5F, FLT_TRUE_MIN, FLT_MIN, FLT_MAX, 0x1p24F - 1, INFINITY, NAN};
    const uint32_t one = 0x3F800000;
    float any = from_bits(bits);
    switch (kind % 8) {
    case 0: return special[bits % (sizeof special / sizeof *special)];
    case 1: return (float)(bits % 128) / 2;
    case 2: return from_bits(one + (uint32_t)((int32_t)bits >> (8 + kind / 8 % 24)));
    case 3:
    case 4:
    case 5: return from_bits(one + (uint32_t)((int32_t)bits >> 5));
    default: return isnan(any) ? NAN : any; // libm's pow treats signalling NaNs apart
    }
}

static float random_float(uint64_t word) {
    return copysignf(random_size((uint32_t)(word >> 33), (uint32_t)word), word >> 32 & 1 ? -1 : 1);
}

void fill_pairs(float *x, float *y, uint64_t first, int count) {
    for (int i = 0; i < count; i++) {
        uint64_t word = random_word(2 * (first + (uint64_t)i) + 1);
        x[i] = random_float(random_word(2 * (first + (uint64_t)i)));
        y[i] = i % 4 ? random_float(word) : (float)(int32_t)word * (150 * 0x1p-31F) / log2f(fabsf(x[i]));
    }
}
