// Arithmetic among a run's numbers, done on the host before any step, in f64 and i64 as Python would.
//
// A run's params are its leaves' values, followed by the result of each of these steps.
#ifndef SN_PLAN_NUMBERS_H
#define SN_PLAN_NUMBERS_H

#include <sinter/op.h>

#include "base/dtype.h"

typedef enum sn_number_kind {
    SN_NUMBER_CONSTANT,
    SN_NUMBER_CONVERT,  // from f64 to f32, or from i64 to anything but a half; an integer must fit
    SN_NUMBER_APPLY,    // `op` on operands of the type `from`
    SN_NUMBER_EXPONENT, // no result: the i64 operand is an integer's exponent, and must not be negative
} sn_number_kind;

typedef struct sn_number_step {
    sn_number_kind kind;
    sn_dtype from, to;
    int operands[3];
    const sn_op *op;
    sn_value constant;
} sn_number_step;

// Writes each step's result to params[first], params[first + 1] and so on.
sn_status sn_numbers_compute(const sn_number_step *steps, int count, sn_value *params, int first);

#endif
