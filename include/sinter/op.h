// Elementwise ops. Each built-in one is a row of SN_OP_TABLE, and sn_op_NAME is its `const sn_op *`.
#ifndef SINTER_OP_H
#define SINTER_OP_H

#include <stddef.h>

#include <sinter/status.h>

// How an op's operand and result types follow from its operands' common type.
typedef enum sn_rule {
    SN_RULE_SAME,    // any type, and the result has it
    SN_RULE_SIGNED,  // the same, but bool is refused
    SN_RULE_NUMERIC, // the same, but bool counts as u8
    SN_RULE_ROUND,   // floats; integers and bools pass through unchanged
    SN_RULE_FLOAT,   // integers and bools become floats first
    SN_RULE_BITS,    // integers and bools only
    SN_RULE_TEST,    // any type, and the result is bool
    SN_RULE_SELECT,  // a condition, then two values of the result's type
} sn_rule;

// X(ID, name, operands, rule, cost). The cost is roughly the vector instructions that one result takes.
#define SN_OP_TABLE(X) \
    X(ADD, add, 2, SAME, 1) \
    X(SUB, sub, 2, SIGNED, 1) \
    X(MUL, mul, 2, SAME, 1) \
    X(DIV, div, 2, FLOAT, 6) \
    X(FLOORDIV, floordiv, 2, NUMERIC, 40) \
    X(MOD, mod, 2, NUMERIC, 40) \
    X(POW, pow, 2, NUMERIC, 60) \
    X(NEG, neg, 1, SIGNED, 1) \
    X(ABS, abs, 1, SAME, 1) \
    X(SIGN, sign, 1, SIGNED, 3) \
    X(SQUARE, square, 1, NUMERIC, 1) \
    X(MAXIMUM, maximum, 2, SAME, 2) \
    X(MINIMUM, minimum, 2, SAME, 2) \
    X(CLIP, clip, 3, SAME, 4) \
    X(RELU, relu, 1, SAME, 1) \
    X(FLOOR, floor, 1, ROUND, 1) \
    X(CEIL, ceil, 1, ROUND, 1) \
    X(ROUND, round, 1, ROUND, 1) \
    X(SQRT, sqrt, 1, FLOAT, 8) \
    X(RSQRT, rsqrt, 1, FLOAT, 8) \
    X(EXP, exp, 1, FLOAT, 12) \
    X(EXPM1, expm1, 1, FLOAT, 25) \
    X(LOG, log, 1, FLOAT, 18) \
    X(LOG1P, log1p, 1, FLOAT, 25) \
    X(LOG2, log2, 1, FLOAT, 20) \
    X(SIN, sin, 1, FLOAT, 25) \
    X(COS, cos, 1, FLOAT, 25) \
    X(TAN, tan, 1, FLOAT, 35) \
    X(ARCTAN, arctan, 1, FLOAT, 25) \
    X(ARCTAN2, arctan2, 2, FLOAT, 40) \
    X(SINH, sinh, 1, FLOAT, 30) \
    X(COSH, cosh, 1, FLOAT, 30) \
    X(TANH, tanh, 1, FLOAT, 18) \
    X(ERF, erf, 1, FLOAT, 20) \
    X(SIGMOID, sigmoid, 1, FLOAT, 20) \
    X(SOFTPLUS, softplus, 1, FLOAT, 35) \
    X(GELU, gelu, 1, FLOAT, 25) \
    X(GELU_TANH, gelu_tanh, 1, FLOAT, 24) \
    X(LT, lt, 2, TEST, 1) \
    X(LE, le, 2, TEST, 1) \
    X(GT, gt, 2, TEST, 1) \
    X(GE, ge, 2, TEST, 1) \
    X(EQ, eq, 2, TEST, 1) \
    X(NE, ne, 2, TEST, 1) \
    X(ISNAN, isnan, 1, TEST, 1) \
    X(ISFINITE, isfinite, 1, TEST, 2) \
    X(BIT_AND, bit_and, 2, BITS, 1) \
    X(BIT_OR, bit_or, 2, BITS, 1) \
    X(BIT_XOR, bit_xor, 2, BITS, 1) \
    X(BIT_NOT, bit_not, 1, BITS, 1) \
    X(WHERE, where, 3, SELECT, 1)

#define SN_OP_ID_(ID, name, arity, rule, cost) SN_OP_##ID,
typedef enum sn_op_id { SN_OP_TABLE(SN_OP_ID_) SN_OP_USER } sn_op_id;

// Computes out[i] from x[i], y[i] and z[i] for i below count. Operands past the op's arity repeat x. The result may
// stand where an operand does, and overlaps none otherwise.
typedef void sn_loop_f32(float *out, const float *x, const float *y, const float *z, size_t count);
typedef void sn_loop_f64(double *out, const double *x, const double *y, const double *z, size_t count);

// Plans remember an op by its address, so it must last as long as the program.
typedef struct sn_op {
    sn_op_id id;
    const char *name;
    int arity;
    sn_rule rule;
    int cost;
    // The user's ops only: a C expression in x, y and z of the type T, and its loops for the CPU.
    const char *body;
    sn_loop_f32 *loop_f32;
    sn_loop_f64 *loop_f64;
} sn_op;

#define SN_OP_DECLARE_(ID, name, arity, rule, cost) SN_API const sn_op sn_op_##name[1];
SN_OP_TABLE(SN_OP_DECLARE_)

// The built-in op with this id or name, or NULL.
SN_API const sn_op *sn_op_by_id(sn_op_id id);
SN_API const sn_op *sn_op_by_name(const char *name);

#endif
