// Expressions: values that describe a computation and read no memory until a statement runs.
//
// An operand is a tensor, an expression or a real C number. Every macro evaluates each argument once. A mistake is
// carried by the result to the statement that uses it.
//
// An expression belongs to the thread that built it, and needs no freeing. It stays valid until at least 65,536 more
// nodes have been built after its last use; using it later, or on another thread, is an error. sn_keep lifts both
// limits.
#ifndef SINTER_EXPR_H
#define SINTER_EXPR_H

#include <sinter/op.h>
#include <sinter/tensor.h>

// Opaque. A number or an error lives in the handle itself; anything else is a node and its generation.
typedef struct sn_expr {
    uint64_t tag_, bits_;
} sn_expr;
enum { SN_TAG_NONE_, SN_TAG_BOOL_, SN_TAG_INTEGER_, SN_TAG_REAL_, SN_TAG_ERROR_, SN_TAG_NODE_ };

// The plain functions behind the macros.
SN_API sn_expr sn_expr_tensor(const sn_tensor *tensor);
SN_API sn_expr sn_expr_bool(bool value);
SN_API sn_expr sn_expr_integer(int64_t value);
SN_API sn_expr sn_expr_unsigned(uint64_t value); // an error above INT64_MAX
SN_API sn_expr sn_expr_real(double value);
SN_API sn_expr sn_expr_map(const sn_op *op, sn_expr x, const char *site);
SN_API sn_expr sn_expr_binary(sn_expr x, sn_expr y, const sn_op *op, const char *site);
SN_API sn_expr sn_expr_ternary(const sn_op *op, sn_expr x, sn_expr y, sn_expr z, const char *site);
SN_API sn_expr sn_expr_astype(sn_expr x, sn_dtype dtype, const char *site);
SN_API sn_expr sn_expr_dot(sn_expr x, sn_expr y, const char *site);
SN_API sn_expr sn_expr_outer(sn_expr x, sn_expr y, const char *site);
SN_API sn_expr sn_expr_named(const char *name, sn_expr x, const char *site);

// Makes e valid on every thread until as many sn_release calls, and returns it (or an expression that carries an
// error). Tensors inside it are still only borrowed.
SN_API sn_expr sn_keep(sn_expr e);
SN_API sn_status sn_release(sn_expr e);

static inline sn_expr sn_immediate_(uint64_t tag, uint64_t bits) {
    sn_expr e = {tag, bits};
    return e;
}
static inline sn_expr sn_real_(double value) {
    uint64_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    return sn_immediate_(SN_TAG_REAL_, bits);
}
#define SN_BOOL_(value) sn_immediate_(SN_TAG_BOOL_, (uint64_t)(value))
#define SN_INTEGER_(value) sn_immediate_(SN_TAG_INTEGER_, (uint64_t)(int64_t)(value))
#define SN_REAL_(value) sn_real_((double)(value))
#define SN_TENSOR_(value) sn_expr_tensor(&(value))

// X(C type, suffix, conversion) for everything that may be an operand.
#define SN_OPERAND_TABLE_(X) \
    X(sn_tensor, tensor, SN_TENSOR_) \
    X(sn_expr, expr, ) \
    X(bool, truth, SN_BOOL_) \
    X(char, char, SN_INTEGER_) \
    X(signed char, schar, SN_INTEGER_) \
    X(unsigned char, uchar, SN_INTEGER_) \
    X(short, short, SN_INTEGER_) \
    X(unsigned short, ushort, SN_INTEGER_) \
    X(int, int, SN_INTEGER_) \
    X(unsigned, uint, SN_INTEGER_) \
    X(long, long, SN_INTEGER_) \
    X(unsigned long, ulong, sn_expr_unsigned) \
    X(long long, llong, SN_INTEGER_) \
    X(unsigned long long, ullong, sn_expr_unsigned) \
    X(float, float, SN_REAL_) \
    X(double, double, SN_REAL_) \
    X(long double, ldouble, SN_REAL_)

// sn_lazy(x) is any operand as an expression.
#ifdef __cplusplus
#define SN_CONVERTER_(type, suffix, convert) \
    inline sn_expr sn_operand_(const type &value) { \
        return convert(value); \
    }
SN_OPERAND_TABLE_(SN_CONVERTER_)
template <class T> sn_expr sn_operand_(T *) = delete; // would convert to bool
#define sn_lazy(x) sn_operand_(x)
#else
#define SN_CONVERTER_(type, suffix, convert) \
    static inline sn_expr sn_from_##suffix##_(const type *value) { \
        return convert(*value); \
    }
SN_OPERAND_TABLE_(SN_CONVERTER_)
#define SN_CHOICE_(type, suffix, convert) , type : sn_from_##suffix##_
#define SN_CONVERT_(local) _Generic(local SN_OPERAND_TABLE_(SN_CHOICE_))(&local)

// _Generic names its operand twice. Binding it to a local first keeps nested macros linear in size.
#define SN_PASTE2_(a, b) a##b
#define SN_PASTE_(a, b) SN_PASTE2_(a, b)
#define SN_LOCAL_ SN_PASTE_(sn_local_, __COUNTER__)
#define SN_LAZY_(x, local) \
    __extension__({ \
        __auto_type local = (x); \
        SN_CONVERT_(local); \
    })
#define sn_lazy(x) SN_LAZY_(x, SN_LOCAL_)
#endif

// Elementwise ops, built in or the user's, with NumPy's broadcasting.
#define sn_map(op, x) sn_expr_map(op, sn_lazy(x), SN_HERE)
#define sn_binary(op, x, y) sn_expr_binary(sn_lazy(x), sn_lazy(y), op, SN_HERE)
#define sn_ternary(op, x, y, z) sn_expr_ternary(op, sn_lazy(x), sn_lazy(y), sn_lazy(z), SN_HERE)

// NumPy's x @ y, and its outer product of two flattened operands.
#define sn_dot(x, y) sn_expr_dot(sn_lazy(x), sn_lazy(y), SN_HERE)
#define sn_outer(x, y) sn_expr_outer(sn_lazy(x), sn_lazy(y), SN_HERE)

#define sn_astype(x, dtype) sn_expr_astype(sn_lazy(x), dtype, SN_HERE)

// x under a name of at most SN_MAX_NAME bytes, which is copied. Formulas bind it, prepared plans replace it, and
// messages use it.
#define SN_MAX_NAME 63
#define sn_as(name, x) sn_expr_named(name, sn_lazy(x), SN_HERE)

#define sn_add(x, y) sn_binary(sn_op_add, x, y)
#define sn_sub(x, y) sn_binary(sn_op_sub, x, y)
#define sn_mul(x, y) sn_binary(sn_op_mul, x, y)
#define sn_div(x, y) sn_binary(sn_op_div, x, y)
#define sn_floordiv(x, y) sn_binary(sn_op_floordiv, x, y)
#define sn_mod(x, y) sn_binary(sn_op_mod, x, y)
#define sn_pow(x, y) sn_binary(sn_op_pow, x, y)
#define sn_neg(x) sn_map(sn_op_neg, x)
#define sn_abs(x) sn_map(sn_op_abs, x)
#define sn_sign(x) sn_map(sn_op_sign, x)
#define sn_square(x) sn_map(sn_op_square, x)
#define sn_maximum(x, y) sn_binary(sn_op_maximum, x, y)
#define sn_minimum(x, y) sn_binary(sn_op_minimum, x, y)
#define sn_clip(x, low, high) sn_ternary(sn_op_clip, x, low, high)
#define sn_relu(x) sn_map(sn_op_relu, x)
#define sn_floor(x) sn_map(sn_op_floor, x)
#define sn_ceil(x) sn_map(sn_op_ceil, x)
#define sn_round(x) sn_map(sn_op_round, x)
#define sn_sqrt(x) sn_map(sn_op_sqrt, x)
#define sn_rsqrt(x) sn_map(sn_op_rsqrt, x)
#define sn_exp(x) sn_map(sn_op_exp, x)
#define sn_expm1(x) sn_map(sn_op_expm1, x)
#define sn_log(x) sn_map(sn_op_log, x)
#define sn_log1p(x) sn_map(sn_op_log1p, x)
#define sn_log2(x) sn_map(sn_op_log2, x)
#define sn_sin(x) sn_map(sn_op_sin, x)
#define sn_cos(x) sn_map(sn_op_cos, x)
#define sn_tan(x) sn_map(sn_op_tan, x)
#define sn_arctan(x) sn_map(sn_op_arctan, x)
#define sn_arctan2(y, x) sn_binary(sn_op_arctan2, y, x)
#define sn_sinh(x) sn_map(sn_op_sinh, x)
#define sn_cosh(x) sn_map(sn_op_cosh, x)
#define sn_tanh(x) sn_map(sn_op_tanh, x)
#define sn_erf(x) sn_map(sn_op_erf, x)
#define sn_sigmoid(x) sn_map(sn_op_sigmoid, x)
#define sn_softplus(x) sn_map(sn_op_softplus, x)
#define sn_gelu(x) sn_map(sn_op_gelu, x)
#define sn_gelu_tanh(x) sn_map(sn_op_gelu_tanh, x)
#define sn_lt(x, y) sn_binary(sn_op_lt, x, y)
#define sn_le(x, y) sn_binary(sn_op_le, x, y)
#define sn_gt(x, y) sn_binary(sn_op_gt, x, y)
#define sn_ge(x, y) sn_binary(sn_op_ge, x, y)
#define sn_eq(x, y) sn_binary(sn_op_eq, x, y)
#define sn_ne(x, y) sn_binary(sn_op_ne, x, y)
#define sn_isnan(x) sn_map(sn_op_isnan, x)
#define sn_isfinite(x) sn_map(sn_op_isfinite, x)
#define sn_and(x, y) sn_binary(sn_op_bit_and, x, y)
#define sn_or(x, y) sn_binary(sn_op_bit_or, x, y)
#define sn_xor(x, y) sn_binary(sn_op_bit_xor, x, y)
#define sn_not(x) sn_map(sn_op_bit_not, x)
#define sn_where(condition, x, y) sn_ternary(sn_op_where, condition, x, y)

#endif
