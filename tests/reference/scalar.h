// The reference for one element: what each op means, which types it works in, and how far an engine may stray.
#ifndef TESTS_REFERENCE_SCALAR_H
#define TESTS_REFERENCE_SCALAR_H

#include <sinter/op.h>

#include "support/numbers.h"

// A weak type belongs to a C number, or to a float made only of integers, bools and numbers. Its dtype is bool, i64 or
// f64, and yields to any other of its kind.
typedef struct ref_type {
    sn_dtype dtype;
    bool weak;
} ref_type;

ref_type promote(ref_type a, ref_type b);

// The type to which an op's operands are converted, from their promoted type; and whether the op takes that.
ref_type operand_type(const sn_op *op, ref_type promoted);
bool op_accepts(const sn_op *op, ref_type promoted);

// The narrowest dtype in which an engine may compute a type.
sn_dtype working_dtype(ref_type type);

// The op on operands of this dtype. Integers wrap; a float result is not rounded.
number exact_result(const sn_op *op, sn_dtype dtype, const number *x);

// The error allowed in a float result: this many ULP, or this much absolutely.
double allowed_ulps(const sn_op *op);
double allowed_absolute(const sn_op *op);

// Every right answer is within `error` of `value`. Where rounding could tip a comparison, an overflow or the sign of a
// zero, nothing is known, and the error is infinite.
typedef struct estimate {
    number value;
    double error;
} estimate;

#define UNKNOWN ((estimate){0, INFINITY})

// x after `roundings` roundings, each of a number up to `size`, in a float dtype.
estimate rounded(estimate x, sn_dtype dtype, double roundings, number size);

// An explicit conversion, which rounds exactly once.
estimate estimate_cast(estimate x, sn_dtype from, sn_dtype to);

// The op on operands of any types, which it converts to `type`.
estimate estimate_op(const sn_op *op, ref_type type, const estimate *operands);

// Word `position` of a Philox4x32-10 stream, and the block function behind it.
uint32_t philox_word(uint64_t seed, uint32_t stream, uint64_t position);
void philox_block(uint32_t counter[4], uint32_t key0, uint32_t key1);

#endif
