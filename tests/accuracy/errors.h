// The error of f32 results, in units of the last place of the right value.
#ifndef TESTS_ACCURACY_ERRORS_H
#define TESTS_ACCURACY_ERRORS_H

#include "accuracy/functions.h"

// A run's right values, ready to be compared with.
typedef struct yardstick {
    double right[RUN], per_ulp[RUN];
} yardstick;

typedef struct worst {
    double ulps;
    float x, y, result;
} worst;

void yardstick_make(yardstick *stick, const function *f, const float *x, const float *y);

// Raises *so_far to the run's worst error. A wrong sign counts as a vast one, even that of a zero, and so does anything
// else in place of a NaN, a zero or an infinity that is not a near thing.
void yardstick_measure(const yardstick *stick, const float *results, const float *x, const float *y, worst *so_far);

#endif
