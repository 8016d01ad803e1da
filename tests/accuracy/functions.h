// The float32 functions that are swept, and their values in double precision.
#ifndef TESTS_ACCURACY_FUNCTIONS_H
#define TESTS_ACCURACY_FUNCTIONS_H

// Inputs come in runs of this many. For one operand, they are consecutive floats of one sign and exponent.
enum { RUN = 256 };

typedef struct function function;
struct function {
    const char *formula; // in x, and y if it has two operands
    int operands;
    double allowed_ulps;
    double least_ulp; // for a promise of so many ULP or an absolute error, whichever is more
    void (*fill_run)(const function *f, double *right, const float *x, const float *y);
    double (*at)(double x); // for those that fill_run works out from a few points
};

extern const function functions[];
extern const int function_count;

#endif
