// The built-in ops: sn_NAME for each row of SN_OP_TABLE that reaches an engine, on float, double, i32 and i64.

// --- SN_LONG
// Long functions are not inlined, since a thread calls each for up to 32 elements and compile time would follow. A
// kernel that makes few calls defines this as nothing.
#ifndef SN_LONG
#define SN_LONG __noinline__
#endif

// --- sn_wrapping
// The type in which T's arithmetic wraps.
inline float sn_wrapping(float x) {
    return x;
}
inline double sn_wrapping(double x) {
    return x;
}
inline u32 sn_wrapping(i32 x) {
    return x;
}
inline u64 sn_wrapping(i64 x) {
    return x;
}

// --- sn_add
template <class T> T sn_add(T x, T y) {
    return sn_wrapping(x) + sn_wrapping(y);
}

// --- sn_sub
template <class T> T sn_sub(T x, T y) {
    return sn_wrapping(x) - sn_wrapping(y);
}

// --- sn_mul
template <class T> T sn_mul(T x, T y) {
    return sn_wrapping(x) * sn_wrapping(y);
}

// --- sn_div
template <class T> T sn_div(T x, T y) {
    return x / y;
}

// --- sn_neg
template <class T> T sn_neg(T x) {
    return -sn_wrapping(x);
}

// --- sn_lt
template <class T> i32 sn_lt(T x, T y) {
    return x < y;
}

// --- sn_le
template <class T> i32 sn_le(T x, T y) {
    return x <= y;
}

// --- sn_eq
template <class T> i32 sn_eq(T x, T y) {
    return x == y;
}

// --- sn_ne
template <class T> i32 sn_ne(T x, T y) {
    return x != y;
}

// --- sn_bit_and
template <class T> T sn_bit_and(T x, T y) {
    return x & y;
}

// --- sn_bit_or
template <class T> T sn_bit_or(T x, T y) {
    return x | y;
}

// --- sn_bit_xor
template <class T> T sn_bit_xor(T x, T y) {
    return x ^ y;
}

// --- sn_bit_not
template <class T> T sn_bit_not(T x) {
    return ~x;
}

// --- sn_where
template <class T> T sn_where(i32 condition, T x, T y) {
    return condition ? x : y;
}

// --- sn_sign
template <class T> T sn_sign(T x) {
    return x > 0 ? T(1) : x < 0 ? T(-1) : x == 0 ? T(0) : x;
}

// --- sn_floor
template <class T> T sn_floor(T x) {
    return floor(x);
}

// --- sn_ceil
template <class T> T sn_ceil(T x) {
    return ceil(x);
}

// --- sn_round
template <class T> T sn_round(T x) {
    return rint(x);
}

// --- sn_sqrt
template <class T> T sn_sqrt(T x) {
    return sqrt(x);
}

// --- sn_rsqrt
template <class T> T sn_rsqrt(T x) {
    return rsqrt(x);
}

// --- sn_exp
template <class T> T sn_exp(T x) {
    return exp(x);
}

// --- sn_expm1
template <class T> T sn_expm1(T x) {
    return expm1(x);
}

// --- sn_log
template <class T> T sn_log(T x) {
    return log(x);
}

// --- sn_log1p
template <class T> T sn_log1p(T x) {
    return log1p(x);
}

// --- sn_log2
template <class T> T sn_log2(T x) {
    return log2(x);
}

// --- sn_erf
template <class T> T sn_erf(T x) {
    return erf(x);
}

// --- sn_sin
template <class T> SN_LONG T sn_sin(T x) {
    return sin(x);
}

// --- sn_cos
template <class T> SN_LONG T sn_cos(T x) {
    return cos(x);
}

// --- sn_arctan
template <class T> SN_LONG T sn_arctan(T x) {
    return atan(x);
}

// --- sn_sinh
template <class T> SN_LONG T sn_sinh(T x) {
    return sinh(x);
}

// --- sn_cosh
template <class T> SN_LONG T sn_cosh(T x) {
    return cosh(x);
}

// --- sn_arctan2
template <class T> SN_LONG T sn_arctan2(T y, T x) {
    return atan2(y, x);
}

// --- sn_tan
template <class T> SN_LONG T sn_tan(T x) {
    return tan(x);
}

// --- sn_abs
template <class T> T sn_abs(T x) {
    if constexpr (sn_is_float<T>)
        return fabs(x);
    else
        return x < 0 ? sn_neg(x) : x;
}

// --- sn_maximum sn_minimum
// These pass NaN on, and give the same bits with their operands swapped, so that all lanes of a reduction agree.
template <class T> T sn_maximum(T x, T y) {
    return x != x || y != y ? x + y : max(x, y);
}
template <class T> T sn_minimum(T x, T y) {
    return x != x || y != y ? x + y : min(x, y);
}
#if __CUDA_ARCH__ >= 800
inline float sn_maximum(float x, float y) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
    return x;
}
inline float sn_minimum(float x, float y) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
    return x;
}
#endif

// --- sn_relu
template <class T> T sn_relu(T x) {
    return sn_maximum(x, T(0));
}

// --- sn_floored
// Python's quotient and remainder of integers, and 0 for both if y is.
template <class T> struct sn_floored {
    T quotient, rest;

    sn_floored() = default;
    sn_floored(T x, T y) {
        const bool is_trivial = y == 0 || y == -1; // where the hardware's division overflows or means nothing
        const T divided = x / (is_trivial ? 1 : y);
        quotient = is_trivial ? sn_mul(x, y) : divided;
        rest = is_trivial ? 0 : x - quotient * y;
        if (rest != 0 && (rest ^ y) < 0) quotient--, rest += y;
    }
};

// --- sn_quotient
// n / d for n >= 0 without dividing, given the multiplier and shift that the host made from d.
inline i32 sn_quotient(i32 n, i32 multiplier, i32 shift) {
    return __umulhi(n, multiplier) >> shift;
}
inline i64 sn_quotient(i64 n, i64 multiplier, i64 shift) {
    return __umul64hi(n, multiplier) >> shift;
}

// --- sn_divided
// As sn_floored, given a multiplier that is right if y is 2 or more. For a negative x, the floor of x / y is ~(~x / y).
template <class T> __noinline__ sn_floored<T> sn_divided_slowly(T x, T y) {
    return {x, y};
}
template <class T> sn_floored<T> sn_divided(T x, T y, T multiplier) {
    if (y < 2) return sn_divided_slowly(x, y);
    const T sign = x >> (8 * sizeof(T) - 1), shift = 63 - __clzll(y - 1);
    sn_floored<T> result;
    result.quotient = sn_quotient(x ^ sign, multiplier, shift) ^ sign;
    result.rest = sn_sub(x, sn_mul(result.quotient, y));
    return result;
}

// --- sn_mod
// The remainder has the divisor's sign.
template <class T> SN_LONG T sn_mod(T x, T y) {
    if constexpr (sn_is_float<T>) {
        T rest = fmod(x, y);
        return rest == 0 ? copysign(T(0), y) : (rest < 0) != (y < 0) ? rest + y : rest;
    } else {
        return sn_floored<T>(x, y).rest;
    }
}
inline i32 sn_mod(i32 x, i32 y) {
    return sn_floored<i32>(x, y).rest;
}

// --- sn_floordiv
template <class T> SN_LONG T sn_floordiv(T x, T y) {
    if constexpr (sn_is_float<T>) {
        if (y == 0) return x / y;
        // x - rest is a multiple of y, so the quotient is within rounding of an integer.
        T rest = fmod(x, y), quotient = (x - rest) / y;
        if (rest != 0 && (rest < 0) != (y < 0)) quotient -= 1;
        if (quotient == 0) return copysign(T(0), x / y);
        T whole = floor(quotient);
        return quotient - whole > T(0.5) ? whole + 1 : whole;
    } else {
        return sn_floored<T>(x, y).quotient;
    }
}
inline i32 sn_floordiv(i32 x, i32 y) {
    return sn_floored<i32>(x, y).quotient;
}

// --- sn_pow
template <class T> SN_LONG T sn_pow(T x, T y) {
    if constexpr (sn_is_float<T>) {
        return pow(x, y);
    } else {
        if (y < 0) return x == 1 || x == -1 ? (y & 1 ? x : 1) : 0;
        T power = 1;
        for (; y; y >>= 1, x = sn_mul(x, x))
            if (y & 1) power = sn_mul(power, x);
        return power;
    }
}

// --- sn_quick_exp2 sn_quick_inverse
// One instruction each, good to 2 and 1 ULP. They flush subnormals.
inline float sn_quick_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
inline float sn_quick_inverse(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// --- sn_tanh
// Without branches. Near 0, where 1 - 2/(e^2x + 1) would cancel, it is a minimax polynomial.
inline float sn_tanh(float x) {
    float far = fmaf(-2.0f, sn_quick_inverse(sn_quick_exp2(fabsf(x) * 2.88539008f) + 1.0f), 1.0f);
    float s = x * x;
    float p = fmaf(fmaf(fmaf(0.0156403165f, s, -0.05223101f), s, 0.133135185f), s, -0.333326221f);
    return copysignf(fabsf(x) >= 0.6f ? far : fmaf(p * s, x, x), x);
}
template <class T> T sn_tanh(T x) {
    return tanh(x);
}

// --- sn_sigmoid
// Through e^-|x|, which cannot overflow. The divisor lies in [1, 2], so one correction makes the quotient right.
template <class T> T sn_sigmoid(T x) {
    T small = exp(-fabs(x)), top = x < 0 ? small : T(1), bottom = 1 + small;
    if constexpr (sizeof(T) == 8) {
        return top / bottom;
    } else {
        float inverse = sn_quick_inverse(bottom), quotient = top * inverse;
        return fmaf(fmaf(-bottom, quotient, top), inverse, quotient);
    }
}

// --- sn_softplus
template <class T> T sn_softplus(T x) {
    return sn_relu(x) + log1p(exp(-fabs(x)));
}

// --- sn_gated
// x·F(x) for a symmetric distribution function F, given tail(a) = F(-a). As relu(x) - |x|·F(-|x|), nothing cancels.
template <class T, class Tail> T sn_gated(T x, Tail tail) {
    T size = fmin(fabs(x), T(40)); // the tail is 0 by then, and infinity times 0 would be NaN
    return copysign(fma(-size, tail(size), sn_relu(x)), x);
}

// --- sn_normal_tail
// These have no branches, so that a thread's elements share the instructions that load each 64-bit constant.

// For a normal x, far from the ends of the range.
inline double sn_plain_inverse(double x) {
    double near;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(near) : "d"(x));
    const double error = fma(-x, near, 1.0);
    return fma(fma(error, error, error), near, near);
}

// For an x from -1000 to 0. It is 2^n e^r, and a second factor takes it among the subnormals.
inline double sn_plain_exp(double x) {
    const double rounded = fma(x, 1.4426950408889634, 0x1.8p52), n = rounded - 0x1.8p52;
    const double r = fma(n, -2.3190468138462996e-17, fma(n, -0.6931471805599453, x));
    double factorial = 6227020800, sum = 1 / factorial;
#pragma unroll
    for (int power = 13; power > 0; power--) {
        factorial /= power;
        sum = fma(sum, r, 1 / factorial);
    }
    return sum * __longlong_as_double((__double_as_longlong(rounded) + 1023 + 512) << 52) * 0x1p-512;
}

// F(-a) is e^(-a^2/2) / (a + 4) times a polynomial in (a - 4) / (a + 4), which errs by less than rounding a^2 does.
inline double sn_normal_tail(double a) {
    constexpr double factors[] = {
        -8.43669422188341e-09,  -6.023607752774897e-08,  -9.61129557855667e-08,   2.7467821445411856e-07,
        9.618300361723944e-07,  -6.561524084696521e-07,  -5.89045130695177e-06,   7.383862831782333e-07,
        3.5137560140311304e-05, -1.9166413944175292e-06, -0.00023109447343800193, 0.00013334603566038996,
        0.0016308185814742908,  -0.0034796925522231747,  -0.007540188991052888,   0.06039657490011965,
        -0.18652185795830975,   0.3871374007420566,      -0.6078966419719104,     0.7552851304157518};
    const double inverse = sn_plain_inverse(a + 4), u = (a - 4) * inverse;
    double sum = factors[0];
#pragma unroll
    for (int i = 1; i < 20; i++) sum = fma(sum, u, factors[i]);
    return sum * inverse * sn_plain_exp(-0.5 * a * a);
}

// --- sn_gelu
// The polynomial is a minimax fit of log2 F(-a), weighted by its effect on the result. It keeps falling past its range.
template <class T> T sn_gelu(T x) {
    return sn_gated(x, [](T a) {
        if constexpr (sizeof(T) == 8) {
            return sn_normal_tail(a);
        } else {
            float p = fmaf(fmaf(fmaf(-1.652008e-06f, a, 2.50729845e-05f), a, -0.000117248455f), a, -0.000306865142f);
            p = fmaf(fmaf(fmaf(fmaf(p, a, 0.0072920043f), a, -0.0526612252f), a, -0.459150314f), a, -1.15111256f);
            return sn_quick_exp2(fmaf(p, a, -1.0f));
        }
    });
}

// --- sn_gelu_tanh
// (1 - tanh u)/2 is 1/(1 + e^2u).
template <class T> T sn_gelu_tanh(T x) {
    return sn_gated(x, [](T a) {
        if constexpr (sizeof(T) == 8)
            return 1 / (1 + exp(a * fma(a * a, 0.07135481627260025, 1.5957691216057308)));
        else
            return sn_quick_inverse(1.0f + sn_quick_exp2(a * fmaf(a * a, 0.10294324f, 2.3022082f)));
    });
}

// --- sn_fault
// Checks indices, and remembers a bad one until the kernel's end. A store on the spot would keep loads from moving.
struct alignas(16) sn_fault {
    i64 index = 0, size = -1;

    template <class T, class Flag> T bound(T wanted, T limit, Flag matters) {
        T wrapped = wanted < 0 ? wanted + limit : wanted;
        if (sn_wrapping(wrapped) < sn_wrapping(limit)) return wrapped;
        if (matters) index = wanted, size = limit;
        return 0;
    }
    void report(void *record) const {
        if (size >= 0) *(sn_fault *)record = *this;
    }
};
