// Finds functions, ops and dtypes by their names in formulas.
#include "expr/formula/function.h"

#include "expr/formula/lexer.h"

// NumPy's names for ops, where they are not the ops' own.
static const struct {
    const char *name;
    const sn_op *op;
} aliases[] = {
    {"subtract", sn_op_sub},
    {"multiply", sn_op_mul},
    {"divide", sn_op_div},
    {"true_divide", sn_op_div},
    {"floor_divide", sn_op_floordiv},
    {"remainder", sn_op_mod},
    {"power", sn_op_pow},
    {"negative", sn_op_neg},
    {"absolute", sn_op_abs},
    {"rint", sn_op_round},
    {"atan", sn_op_arctan},
    {"atan2", sn_op_arctan2},
    {"less", sn_op_lt},
    {"less_equal", sn_op_le},
    {"greater", sn_op_gt},
    {"greater_equal", sn_op_ge},
    {"equal", sn_op_eq},
    {"not_equal", sn_op_ne},
    {"bitwise_and", sn_op_bit_and},
    {"bitwise_or", sn_op_bit_or},
    {"bitwise_xor", sn_op_bit_xor},
    {"invert", sn_op_bit_not},
};

static const char *const numpy_dtypes[SN_DTYPE_COUNT] = {
    [SN_F16] = "float16", [SN_BF16] = "bfloat16", [SN_F32] = "float32", [SN_F64] = "float64",
    [SN_I32] = "int32",   [SN_I64] = "int64",     [SN_U8] = "uint8",    [SN_BOOL] = "bool_",
};

static const sn_function *find_in(const sn_function *list, sn_span name) {
    for (; list->name; list++)
        if (sn_span_is(name, list->name)) return list;
    return NULL;
}

const sn_function *sn_function_find(sn_span name, const sn_function *library) {
    const sn_function *found = find_in(sn_formula_reductions, name);
    if (!found) found = find_in(sn_formula_arrays, name);
    return found ? found : find_in(library, name);
}

const sn_function *sn_function_attribute(sn_span name) {
    return find_in(sn_formula_attributes, name);
}

const sn_op *sn_function_op(sn_span name) {
    for (size_t i = 0; i < sizeof aliases / sizeof *aliases; i++)
        if (sn_span_is(name, aliases[i].name)) return aliases[i].op;
    for (sn_op_id id = 0; id < SN_OP_USER; id++)
        if (sn_span_is(name, sn_op_by_id(id)->name)) return sn_op_by_id(id);
    return NULL;
}

bool sn_function_dtype(sn_span name, sn_dtype *dtype) {
    for (sn_dtype candidate = 0; candidate < SN_DTYPE_COUNT; candidate++) {
        if (sn_span_is(name, numpy_dtypes[candidate]) || sn_span_is(name, sn_dtype_name(candidate))) {
            *dtype = candidate;
            return true;
        }
    }
    return false;
}
