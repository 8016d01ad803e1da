// These loops run for every input of every function, so they are written to be vectorised.
#include "accuracy/errors.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#define OVERFLOWED 0x1p128 // the float after the greatest
#define VAST 0x1p200

static uint64_t bits_of(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

// A finite stand-in, so that every difference is a number.
static double comparable(double x) {
    double clamped = x > OVERFLOWED ? OVERFLOWED : x < -OVERFLOWED ? -OVERFLOWED : x;
    return x != x ? VAST : clamped;
}

// 1 / ULP, for a size in the range of normal floats.
static double per_ulp_at(double size) {
    uint64_t bits = (2 * 1023ULL + 23 - (bits_of(size) >> 52)) << 52;
    double result;
    memcpy(&result, &bits, sizeof result);
    return result;
}

void yardstick_make(yardstick *stick, const function *f, const float *x, const float *y) {
    f->fill_run(f, stick->right, x, y);
    double finest = f->least_ulp ? 1 / f->least_ulp : VAST;
    for (int i = 0; i < RUN; i++) {
        double size = fabs(stick->right[i]);
        double per_ulp = per_ulp_at(size < 0x1p-126 ? 0x1p-126 : size > 0x1p127 ? 0x1p127 : size);
        per_ulp = size > 0 && size < 2 * OVERFLOWED ? per_ulp : VAST;
        stick->per_ulp[i] = per_ulp < finest ? per_ulp : finest;
        stick->right[i] = comparable(stick->right[i]);
    }
}

static double error_at(const yardstick *stick, const float *results, int i) {
    double result = comparable(results[i]), right = stick->right[i];
    double error = fabs(result - right) * stick->per_ulp[i];
    return (int64_t)(bits_of(result) ^ bits_of(right)) < 0 ? VAST : error;
}

void yardstick_measure(const yardstick *stick, const float *results, const float *x, const float *y, worst *so_far) {
    int64_t worse = 0;
    for (int i = 0; i < RUN; i++) worse += error_at(stick, results, i) > so_far->ulps;
    for (int i = 0; worse && i < RUN; i++)
        if (error_at(stick, results, i) > so_far->ulps)
            *so_far = (worst){error_at(stick, results, i), x[i], y[i], results[i]};
}
