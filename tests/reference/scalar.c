#include "reference/scalar.h"

#include <float.h>
#include <string.h>

static const ref_type weak_float = {SN_F64, true};

// Bools, then integers, then floats.
static int kind_of(sn_dtype dtype) {
    return is_float(dtype) ? 2 : dtype != SN_BOOL;
}

ref_type promote(ref_type a, ref_type b) {
    if (kind_of(a.dtype) < kind_of(b.dtype)) return promote(b, a);
    if (kind_of(a.dtype) > kind_of(b.dtype)) return (ref_type){a.dtype, a.weak && (b.weak || is_float(a.dtype))};
    if (a.weak != b.weak) return a.weak ? b : a;
    if (a.dtype == b.dtype) return a;
    if (sn_dtype_size(a.dtype) == sn_dtype_size(b.dtype)) return (ref_type){SN_F32, false}; // f16 with bf16
    return sn_dtype_size(a.dtype) > sn_dtype_size(b.dtype) ? a : b;
}

ref_type operand_type(const sn_op *op, ref_type promoted) {
    if (op->rule == SN_RULE_FLOAT && !is_float(promoted.dtype)) return weak_float;
    if (op->rule == SN_RULE_NUMERIC && promoted.dtype == SN_BOOL) return (ref_type){SN_U8, false};
    return promoted;
}

bool op_accepts(const sn_op *op, ref_type promoted) {
    if (op->rule == SN_RULE_SIGNED) return promoted.dtype != SN_BOOL;
    return op->rule != SN_RULE_BITS || !is_float(promoted.dtype);
}

sn_dtype working_dtype(ref_type type) {
    if (!is_float(type.dtype)) return type.dtype;
    return type.dtype == SN_F64 && !type.weak ? SN_F64 : SN_F32;
}

static uint64_t integer_power(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    uint64_t result = 1, factor = (uint64_t)base;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, factor *= factor)
        if (bits & 1) result *= factor;
    return result;
}

static int64_t integer_mod(int64_t a, int64_t b) {
    if (b == 0 || b == -1) return 0;
    return a % b != 0 && (a < 0) != (b < 0) ? a % b + b : a % b;
}

static uint64_t integer_floordiv(int64_t a, int64_t b) {
    if (b == 0 || b == -1) return (uint64_t)a * (uint64_t)b;
    return (uint64_t)(a / b - (a % b != 0 && (a < 0) != (b < 0)));
}

static number float_mod(number a, number b) {
    number rest = fmodl(a, b);
    if (rest == 0) return copysignl(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

static number float_floordiv(number a, number b) {
    if (b == 0) return a / b;
    number rest = fmodl(a, b), quotient = rintl((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
    return quotient == 0 ? copysignl(0, a / b) : quotient;
}

static number maximum(number a, number b) {
    return a > b || isnan(a) ? a : b;
}

static number minimum(number a, number b) {
    return a < b || isnan(a) ? a : b;
}

static number sigmoid(number x) {
    return 1 / (1 + expl(-x));
}

static number real_result(sn_op_id id, number x, number y, number z) {
    switch (id) {
    case SN_OP_ADD: return x + y;
    case SN_OP_SUB: return x - y;
    case SN_OP_MUL: return x * y;
    case SN_OP_DIV: return x / y;
    case SN_OP_FLOORDIV: return float_floordiv(x, y);
    case SN_OP_MOD: return float_mod(x, y);
    case SN_OP_POW: return isinf(x) ? pow((double)x, (double)y) : powl(x, y); // glibc's powl(-inf, -2^63) is inf
    case SN_OP_NEG: return -x;
    case SN_OP_ABS: return fabsl(x);
    case SN_OP_SIGN: return isnan(x) ? x : (number)((x > 0) - (x < 0));
    case SN_OP_SQUARE: return x * x;
    case SN_OP_MAXIMUM: return maximum(x, y);
    case SN_OP_MINIMUM: return minimum(x, y);
    case SN_OP_CLIP: return minimum(maximum(x, y), z);
    case SN_OP_RELU: return maximum(x, 0);
    case SN_OP_FLOOR: return floorl(x);
    case SN_OP_CEIL: return ceill(x);
    case SN_OP_ROUND: return rintl(x);
    case SN_OP_SQRT: return sqrtl(x);
    case SN_OP_RSQRT: return 1 / sqrtl(x);
    case SN_OP_EXP: return expl(x);
    case SN_OP_EXPM1: return expm1l(x);
    case SN_OP_LOG: return logl(x);
    case SN_OP_LOG1P: return log1pl(x);
    case SN_OP_LOG2: return log2l(x);
    case SN_OP_SIN: return sinl(x);
    case SN_OP_COS: return cosl(x);
    case SN_OP_TAN: return tanl(x);
    case SN_OP_ARCTAN: return atanl(x);
    case SN_OP_ARCTAN2: return atan2l(x, y);
    case SN_OP_SINH: return sinhl(x);
    case SN_OP_COSH: return coshl(x);
    case SN_OP_TANH: return tanhl(x);
    case SN_OP_ERF: return erfl(x);
    case SN_OP_SIGMOID: return sigmoid(x);
    case SN_OP_SOFTPLUS: return maximum(x, 0) + log1pl(expl(-fabsl(x)));
    case SN_OP_GELU: return x == -INFINITY ? 0 : x * erfcl(-x * sqrtl(0.5L)) / 2;
    case SN_OP_GELU_TANH: return x == -INFINITY ? 0 : x * sigmoid(sqrtl(8 / M_PIl) * (x + 0.044715L * x * x * x));
    case SN_OP_LT: return x < y;
    case SN_OP_LE: return x <= y;
    case SN_OP_GT: return x > y;
    case SN_OP_GE: return x >= y;
    case SN_OP_EQ: return x == y;
    case SN_OP_NE: return x != y;
    case SN_OP_ISNAN: return isnan(x) != 0;
    case SN_OP_ISFINITE: return isfinite(x) != 0;
    case SN_OP_WHERE: return x != 0 ? y : z;
    default: return NAN;
    }
}

number exact_result(const sn_op *op, sn_dtype dtype, const number *x) {
    number y = x[op->arity > 1], z = x[op->arity - 1];
    if (is_float(dtype) || op->id == SN_OP_WHERE) return real_result(op->id, x[0], y, z);
    int64_t a = (int64_t)x[0], b = (int64_t)y;
    uint64_t u = (uint64_t)a, v = (uint64_t)b;
    switch (op->id) {
    case SN_OP_ADD: return wrap(dtype, u + v);
    case SN_OP_SUB: return wrap(dtype, u - v);
    case SN_OP_MUL: return wrap(dtype, u * v);
    case SN_OP_FLOORDIV: return wrap(dtype, integer_floordiv(a, b));
    case SN_OP_MOD: return integer_mod(a, b);
    case SN_OP_POW: return wrap(dtype, integer_power(a, b));
    case SN_OP_NEG: return wrap(dtype, -u);
    case SN_OP_ABS: return wrap(dtype, a < 0 ? -u : u);
    case SN_OP_SQUARE: return wrap(dtype, u * u);
    case SN_OP_BIT_AND: return wrap(dtype, u & v);
    case SN_OP_BIT_OR: return wrap(dtype, u | v);
    case SN_OP_BIT_XOR: return wrap(dtype, u ^ v);
    case SN_OP_BIT_NOT: return dtype == SN_BOOL ? !u : wrap(dtype, ~u);
    default: return real_result(op->id, x[0], y, z);
    }
}

double allowed_ulps(const sn_op *op) {
    switch (op->id) {
    case SN_OP_ADD:
    case SN_OP_SUB:
    case SN_OP_MUL:
    case SN_OP_DIV:
    case SN_OP_MOD:
    case SN_OP_SQUARE:
    case SN_OP_SQRT: return 0.5;
    case SN_OP_FLOORDIV: return 2; // NumPy's own steps round a large quotient twice
    case SN_OP_POW: return 4;
    default: return op->rule == SN_RULE_FLOAT ? 4 : 0;
    }
}

double allowed_absolute(const sn_op *op) {
    return op->id == SN_OP_GELU || op->id == SN_OP_GELU_TANH ? 1e-7 : 0;
}

estimate rounded(estimate x, sn_dtype dtype, double roundings, number size) {
    if (!isfinite(x.value)) return x;
    double unit = dtype == SN_F64 ? 0x1p-53 : dtype == SN_F32 ? 0x1p-24 : dtype == SN_F16 ? 0x1p-11 : 0x1p-8;
    double tiny = dtype == SN_F64 ? DBL_MIN : dtype == SN_F16 ? 0x1p-24 : 0x1p-133;
    size = fabsl(size) + x.error;
    x.error += 1.01 * roundings * (unit * (double)size + tiny);
    return size + x.error < highest_of(dtype) ? x : UNKNOWN;
}

estimate estimate_cast(estimate x, sn_dtype from, sn_dtype to) {
    if (isinf(x.error)) return x;
    if (!is_float(from) && !is_float(to)) return (estimate){wrap(to, (uint64_t)(int64_t)x.value), 0};
    if (x.error == 0) return (estimate){convert(to, x.value), 0};
    if (to == SN_BOOL && fabsl(x.value) <= x.error) return UNKNOWN;
    number low = convert(to, x.value - x.error), high = convert(to, x.value + x.error);
    if (low == high) return (estimate){low, 0};
    if (!is_float(to) || !isfinite(high - low)) return UNKNOWN;
    return (estimate){(low + high) / 2, 1.001 * (double)((high - low) / 2)};
}

static bool may_be_zero(estimate x) {
    return fabsl(x.value) <= x.error;
}

// Whether the op has a pole, a jump or a turn that the corners of its operands' ranges could miss. The sign of a zero
// counts as one: max(0, -0) and sums leave it open.
static bool is_near_a_break(const sn_op *op, const estimate *x, double total_error) {
    switch (op->id) {
    case SN_OP_DIV: return may_be_zero(x[1]);
    case SN_OP_RSQRT:
    case SN_OP_ARCTAN2: return may_be_zero(x[0]);
    case SN_OP_POW: return may_be_zero(x[0]) && (x[1].value <= x[1].error || x[0].error > 0);
    case SN_OP_FLOORDIV:
    case SN_OP_MOD: return total_error > 0 || may_be_zero(x[1]);
    case SN_OP_EQ:
    case SN_OP_NE: return total_error > 0 && fabsl(x[0].value - x[1].value) <= total_error;
    case SN_OP_SIN:
    case SN_OP_COS:
    case SN_OP_GELU:
    case SN_OP_GELU_TANH: return total_error > 0.01;
    case SN_OP_TAN: return total_error > 0.01 * fabsl(cosl(x[0].value));
    default: return false;
    }
}

// How far the result moves when each operand goes to either end of its range.
static double spread(const sn_op *op, const estimate *x, number middle) {
    number widest = 0;
    for (int corner = 0; corner < 1 << op->arity; corner++) {
        number moved[3] = {0};
        for (int i = 0; i < op->arity; i++) moved[i] = x[i].value + (corner >> i & 1 ? x[i].error : -x[i].error);
        number result = exact_result(op, SN_F64, moved);
        if (result == middle || (isnan(result) && isnan(middle))) continue;
        if (!isfinite(result - middle) || op->rule == SN_RULE_TEST) return INFINITY;
        widest = maximum(widest, fabsl(result - middle));
    }
    return widest > 0 ? 1.001 * (double)widest + DBL_MIN : 0;
}

static bool holds(sn_dtype dtype, number value) {
    return convert(dtype, value) == value;
}

// Whether every way of computing the op, contracted or not, gives exactly this result from exact operands.
static bool is_exact(const sn_op *op, sn_dtype dtype, const number *x, number result) {
    if (op->id == SN_OP_FLOORDIV) return fabsl(result) < 0x1p20;
    // A `number` would hide the last bits of a longer product.
    bool multiplies = op->id == SN_OP_MUL || op->id == SN_OP_SQUARE;
    if (multiplies && !(holds(SN_F32, x[0]) && holds(SN_F32, x[op->arity - 1]))) return false;
    return allowed_ulps(op) <= 0.5 && holds(dtype, result);
}

static estimate converted(estimate x, sn_dtype dtype) {
    return !is_float(dtype) || (x.error == 0 && holds(dtype, x.value)) ? x : rounded(x, dtype, 1, x.value);
}

estimate estimate_op(const sn_op *op, ref_type type, const estimate *operands) {
    sn_dtype dtype = working_dtype(type);
    if (op->id == SN_OP_WHERE) {
        if (operands[0].error > 0 && may_be_zero(operands[0])) return UNKNOWN;
        return converted(operands[operands[0].value != 0 ? 1 : 2], dtype);
    }
    estimate x[3] = {0};
    number values[3] = {0};
    double total_error = 0;
    for (int i = 0; i < op->arity; i++) {
        x[i] = converted(operands[i], dtype);
        values[i] = x[i].value;
        total_error += x[i].error;
    }
    if (isinf(total_error) || (is_float(dtype) && is_near_a_break(op, x, total_error))) return UNKNOWN;

    estimate result = {exact_result(op, dtype, values), 0};
    if (total_error > 0) result.error = spread(op, x, result.value);
    if (isinf(result.error)) return UNKNOWN;
    if (!is_float(dtype) || allowed_ulps(op) == 0) return result;
    if (total_error == 0 && is_exact(op, dtype, values, result.value)) return result;
    if (isfinite(result.value)) result.error += allowed_absolute(op);
    return rounded(result, dtype, 2 * allowed_ulps(op), result.value);
}

void philox_block(uint32_t counter[4], uint32_t key0, uint32_t key1) {
    for (int round = 0; round < 10; round++, key0 += 0x9e3779b9, key1 += 0xbb67ae85) {
        uint64_t first = UINT64_C(0xd2511f53) * counter[0], second = UINT64_C(0xcd9e8d57) * counter[2];
        uint32_t next[4] = {(uint32_t)(second >> 32) ^ counter[1] ^ key0, (uint32_t)second,
                            (uint32_t)(first >> 32) ^ counter[3] ^ key1, (uint32_t)first};
        memcpy(counter, next, sizeof next);
    }
}

uint32_t philox_word(uint64_t seed, uint32_t stream, uint64_t position) {
    uint32_t block[4] = {(uint32_t)(position / 4), (uint32_t)(position / 4 >> 32), stream, 0};
    philox_block(block, (uint32_t)seed, (uint32_t)(seed >> 32));
    return block[position % 4];
}
