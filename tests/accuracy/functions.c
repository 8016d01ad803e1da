// Calling libm for each of 2^32 inputs would take a minute a function, so a run's values come from a few calls.
#include "accuracy/functions.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define UNUSED __attribute__((unused))

// The parabola through three points of the run, if it meets a fourth to within a thousandth of an f32 ULP.
static void fill_smooth(const function *f, double *right, const float *x, UNUSED const float *y) {
    enum { MIDDLE = RUN / 2, LAST = RUN - 1, CHECKED = RUN / 5 };
    double first = f->at(x[0]), last = f->at(x[LAST]);
    if (first == last || (isnan(first) && isnan(last))) {
        for (int i = 0; i < RUN; i++) right[i] = first;
        return;
    }
    double slope = (f->at(x[MIDDLE]) - first) / MIDDLE;
    double bend = ((last - first) / LAST - slope) / (LAST - MIDDLE);
    for (int i = 0; i < RUN; i++) right[i] = first + i * (slope + (i - MIDDLE) * bend);
    double tolerance = 0x1p-34 * fmin(fabs(first), fabs(last));
    if (fabs(right[CHECKED] - f->at(x[CHECKED])) < tolerance) return;
    for (int i = 0; i < RUN; i++) right[i] = f->at(x[i]);
}

// The sum formulas, from the run's first angle and a table of the multiples of its step.
static void fill_circular(const function *f, double *right, const float *x, UNUSED const float *y) {
    static double step, sines[RUN], cosines[RUN];
    if (!isfinite(x[0]) || fabsf(x[0]) < 1) {
        fill_smooth(f, right, x, y);
        return;
    }
    if (step != (double)x[1] - x[0]) {
        step = (double)x[1] - x[0];
        for (int i = 0; i < RUN; i++) {
            sines[i] = sin(i * step);
            cosines[i] = cos(i * step);
        }
    }
    double first_sine = sin((double)x[0]), first_cosine = cos((double)x[0]);
    bool is_sine = f->at == sin, is_cosine = f->at == cos;
    for (int i = 0; i < RUN; i++) {
        double sine = first_sine * cosines[i] + first_cosine * sines[i];
        double cosine = first_cosine * cosines[i] - first_sine * sines[i];
        right[i] = is_sine ? sine : is_cosine ? cosine : sine / cosine;
    }
    // The formulas cancel near a zero or a pole.
    for (int i = 0; i < RUN; i++)
        if (fabs(right[i]) < 1e-5 || fabs(right[i]) > 1e5) right[i] = f->at(x[i]);
}

static double reciprocal_root(double x) {
    return 1 / sqrt(x);
}

static double sigmoid(double x) {
    return x < 0 ? exp(x) / (1 + exp(x)) : 1 / (1 + exp(-x));
}

static double softplus(double x) {
    return (x > 0 ? x : 0) + log1p(exp(-fabs(x)));
}

static double gelu(double x) {
    return x < -20 ? -0.0 : 0.5 * x * erfc(-M_SQRT1_2 * x);
}

static double gelu_tanh(double x) {
    return x < -15 ? -0.0 : x * sigmoid(M_2_SQRTPI * M_SQRT2 * (x + 0.044715 * x * x * x));
}

static double power_half(double x) {
    return pow(x, 0.5);
}

// x rounded to a format with this many bits after the point, and these least and greatest normal exponents.
static double rounded_to(double x, int bits, double least, double greatest) {
    uint64_t word;
    double binade;
    memcpy(&word, &x, sizeof word);
    word &= 0x7FFULL << 52;
    memcpy(&binade, &word, sizeof binade);
    binade = binade < least ? least : binade > greatest ? greatest : binade;
    double shifter = binade * (double)(1ULL << (52 - bits));
    double size = (fabs(x) + shifter) - shifter;
    return copysign(size >= 2 * greatest ? INFINITY : size, x);
}

// These two are NumPy's, which rounds each step to f32.
static float floored_remainder(float x, float y) {
    float rest = fmodf(x, y);
    if (rest == 0) return copysignf(0, y);
    return (rest < 0) != (y < 0) ? rest + y : rest;
}

static float floored_quotient(float x, float y) {
    if (y == 0) return x / y;
    float rest = fmodf(x, y), quotient = (x - rest) / y;
    if (rest != 0 && (rest < 0) != (y < 0)) quotient -= 1;
    if (quotient == 0) return copysignf(0, x / y);
    return quotient - floorf(quotient) > 0.5F ? floorf(quotient) + 1 : floorf(quotient);
}

// X(name, formula, operands, allowed ULP, value), for those whose every value is worked out.
#define DIRECT(X) \
    X(cube, "x**3", 1, 4, x *x *x) \
    X(fourth_power, "x**4", 1, 4, x *x *x *x) \
    X(inverse_square, "x**-2", 1, 4, 1 / (x * x)) \
    X(power, "x**y", 2, 4, pow(x, y)) \
    X(angle, "arctan2(x, y)", 2, 4, atan2(x, y)) \
    X(root, "sqrt(x)", 1, 0, sqrtf((float)x)) \
    X(seventh, "x/7", 1, 0, (float)x / 7) \
    X(quotient, "x/y", 2, 0, (float)x / (float)y) \
    X(floored, "x//y", 2, 0, floored_quotient((float)x, (float)y)) \
    X(rest, "x%y", 2, 0, floored_remainder((float)x, (float)y)) \
    X(floor, "floor(x)", 1, 0, floor(x)) \
    X(ceil, "ceil(x)", 1, 0, ceil(x)) \
    X(round, "round(x)", 1, 0, rint(x)) \
    X(sign, "sign(x)", 1, 0, x > 0 ? 1 : x < 0 ? -1 : fabs(x)) \
    X(half, "astype(x, f16)", 1, 0, rounded_to(x, 10, 0x1p-14, 0x1p15)) \
    X(brain, "astype(x, bf16)", 1, 0, rounded_to(x, 7, 0x1p-126, 0x1p127))

#define DEFINE_FILL(name, formula, operands, ulps, value) \
    static void fill_##name(UNUSED const function *f, double *right, const float *xs, const float *ys) { \
        for (int i = 0; i < RUN; i++) { \
            UNUSED double x = xs[i], y = ys[i]; \
            right[i] = (value); \
        } \
    }
DIRECT(DEFINE_FILL)

#define LIST(name, formula, operands, ulps, value) {formula, operands, ulps, 0, fill_##name, NULL},
#define GELU_ULP (1e-7 / 4)

const function functions[] = {{"exp(x)", 1, 4, 0, fill_smooth, exp},
                              {"expm1(x)", 1, 4, 0, fill_smooth, expm1},
                              {"log(x)", 1, 4, 0, fill_smooth, log},
                              {"log1p(x)", 1, 4, 0, fill_smooth, log1p},
                              {"log2(x)", 1, 4, 0, fill_smooth, log2},
                              {"sin(x)", 1, 4, 0, fill_circular, sin},
                              {"cos(x)", 1, 4, 0, fill_circular, cos},
                              {"tan(x)", 1, 4, 0, fill_circular, tan},
                              {"arctan(x)", 1, 4, 0, fill_smooth, atan},
                              {"sinh(x)", 1, 4, 0, fill_smooth, sinh},
                              {"cosh(x)", 1, 4, 0, fill_smooth, cosh},
                              {"tanh(x)", 1, 4, 0, fill_smooth, tanh},
                              {"erf(x)", 1, 4, 0, fill_smooth, erf},
                              {"sigmoid(x)", 1, 4, 0, fill_smooth, sigmoid},
                              {"softplus(x)", 1, 4, 0, fill_smooth, softplus},
                              {"gelu(x)", 1, 4, GELU_ULP, fill_smooth, gelu},
                              {"gelu_tanh(x)", 1, 4, GELU_ULP, fill_smooth, gelu_tanh},
                              {"rsqrt(x)", 1, 4, 0, fill_smooth, reciprocal_root},
                              {"x**0.5", 1, 4, 0, fill_smooth, power_half},
                              DIRECT(LIST)};

const int function_count = sizeof functions / sizeof *functions;
