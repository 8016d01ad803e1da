// C's <math.h> for the user's ops, which are compiled inside this namespace.

// --- sn_c
#define __builtin_inff() __uint_as_float(0x7f800000)
#define __builtin_nanf(tag) __uint_as_float(0x7fc00000)
#define __builtin_inf() ((double)__builtin_inff())
#define __builtin_nan(tag) ((double)__builtin_nanf(tag))
#define __builtin_huge_valf() __builtin_inff()
#define __builtin_huge_val() __builtin_inf()
#define __builtin_signbit(x) signbit(x)
#define __builtin_isinf_sign(x) (isinf(x) ? (signbit(x) ? -1 : 1) : 0)
#define __builtin_isnormal(x) isnormal(x)
#define __builtin_fpclassify(nan, infinite, normal, subnormal, zero, x) \
    (isnan(x) ? (nan) : isinf(x) ? (infinite) : isnormal(x) ? (normal) : (x) != 0 ? (subnormal) : (zero))
#define __builtin_isgreater(x, y) ((x) > (y))
#define __builtin_isgreaterequal(x, y) ((x) >= (y))
#define __builtin_isless(x, y) ((x) < (y))
#define __builtin_islessequal(x, y) ((x) <= (y))
#define __builtin_islessgreater(x, y) ((x) < (y) || (x) > (y))
#define __builtin_isunordered(x, y) ((x) != (x) || (y) != (y))

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VALF __builtin_inff()
#define HUGE_VAL __builtin_inf()
#define isnormal(x) (isfinite(x) && fabs(x) >= (sizeof(x) == 4 ? 0x1p-126 : 0x1p-1022))
#define isgreater __builtin_isgreater
#define isgreaterequal __builtin_isgreaterequal
#define isless __builtin_isless
#define islessequal __builtin_islessequal
#define islessgreater __builtin_islessgreater
#define isunordered __builtin_isunordered
#define _Bool bool

#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476

// In C, exp takes a double whatever it is given. These hide CUDA's overloads, so that a body means the same on both
// devices.
namespace sn_c {
#define SN_AS_IN_C(name) \
    template <class... Operands> double name(Operands... operands) { \
        return ::name(double(operands)...); \
    }
// clang-format off
SN_AS_IN_C(acos) SN_AS_IN_C(acosh) SN_AS_IN_C(asin) SN_AS_IN_C(asinh) SN_AS_IN_C(atan) SN_AS_IN_C(atan2)
SN_AS_IN_C(atanh) SN_AS_IN_C(cbrt) SN_AS_IN_C(ceil) SN_AS_IN_C(copysign) SN_AS_IN_C(cos) SN_AS_IN_C(cosh)
SN_AS_IN_C(erf) SN_AS_IN_C(erfc) SN_AS_IN_C(exp) SN_AS_IN_C(exp2) SN_AS_IN_C(expm1) SN_AS_IN_C(fabs)
SN_AS_IN_C(fdim) SN_AS_IN_C(floor) SN_AS_IN_C(fma) SN_AS_IN_C(fmax) SN_AS_IN_C(fmin) SN_AS_IN_C(fmod)
SN_AS_IN_C(hypot) SN_AS_IN_C(lgamma) SN_AS_IN_C(log) SN_AS_IN_C(log10) SN_AS_IN_C(log1p) SN_AS_IN_C(log2)
SN_AS_IN_C(logb) SN_AS_IN_C(nearbyint) SN_AS_IN_C(nextafter) SN_AS_IN_C(pow) SN_AS_IN_C(remainder) SN_AS_IN_C(rint)
SN_AS_IN_C(round) SN_AS_IN_C(sin) SN_AS_IN_C(sinh) SN_AS_IN_C(sqrt) SN_AS_IN_C(tan) SN_AS_IN_C(tanh)
SN_AS_IN_C(tgamma) SN_AS_IN_C(trunc)
// clang-format on
} // namespace sn_c
