// Runs statements on Sinter and on the reference side by side. A term is one expression in three forms: Sinter's, the
// reference's value, and C text to show on failure.
//
//     model_begin();
//     term *x = t_input(random_tensor(SN_F32, SHAPE(3, 4), -1, 1));
//     model_assign(x, SN_SET_SUB, t_reduce(SN_MEAN, x, SN_INTS(0)));
//     model_check();
#ifndef TESTS_REFERENCE_MODEL_H
#define TESTS_REFERENCE_MODEL_H

#include <sinter/run.h>

#include "reference/array.h"

enum { MAX_TERM_OPERANDS = 4 };

typedef enum term_kind {
    TERM_TENSOR,
    TERM_CONSTANT,
    TERM_TEMPORARY,
    TERM_MAP,
    TERM_CAST,
    TERM_VIEW,
    TERM_REDUCE,
    TERM_DOT,
    TERM_OUTER,
    TERM_CONCATENATE,
    TERM_PAD,
    TERM_GATHER,
    TERM_STRUCTURED,
} term_kind;

typedef struct position {
    int64_t row, column;
} position;

typedef struct term {
    term_kind kind;
    sn_expr expr;
    const char *text;
    array value; // as of `statements_seen` statements
    int statements_seen;

    struct term *operands[MAX_TERM_OPERANDS];
    int operand_count;
    const sn_op *op;
    int code; // a dtype, a kind of view or reduction, or an axis
    int64_t ints[SN_MAX_RANK + 1];
    int int_count;
    sn_tensor tensor;
    const position *entries; // where each value of a sparse or packed matrix stands
} term;

// Ends the case before, and with it its tensors and terms.
void model_begin(void);

// A contiguous tensor, all of which model_check compares; and any layout over its memory.
term *t_input(sn_tensor x);
term *t_strided(const term *input, int64_t offset, sn_ints shape, const int64_t *strides);

// Matrices over a contiguous vector of values. A sparse one gets a random pattern. Not for dry runs.
term *t_packed(term *values, sn_layout layout, int64_t n);
term *t_sparse(term *values, sn_layout layout, int64_t rows, int64_t columns);

term *t_bool(bool value);
term *t_integer(int64_t value);
term *t_real(double value);
term *t_index(sn_ints shape, sn_ints axes);
term *t_far_positions(sn_ints shape);                         // 0, 1, 2..., worked out from positions past 2^32
term *t_uniform(sn_ints shape, int64_t seed, int64_t offset); // as f32

term *t_map(const sn_op *op, term *const *operands);
#define T(name, ...) t_map(sn_op_##name, (term *[]){__VA_ARGS__})
term *t_cast(term *x, sn_dtype dtype);
term *t_view(term *x, sn_view_kind kind, sn_ints arguments);
term *t_reduce(sn_reduction kind, term *x, sn_ints axes);
term *t_dot(term *a, term *b);
term *t_outer(term *a, term *b);
term *t_concatenate(int axis, term *const *parts, int count);
term *t_pad(term *x, int axis, int64_t before, int64_t after, term *fill);
term *t_gather(term *x, int first_axis, term *const *indices, int count);

// These add a statement. model_let gives a new temporary, and model_result a new tensor of the value's shape.
void model_assign(term *destination, sn_assignment assignment, term *value);
term *model_let(term *value);
term *model_result(term *value, sn_dtype dtype);

// Runs the statements together and compares every input with the reference. Returns the share of elements that the
// reference could bound. Each call starts from the inputs' first values, and must give the bits of the call before,
// unless it is the first with fusion on or off.
double model_check(void);
double model_check_unfused(void);

// For running the same work in another way: restore the inputs, run it, then compare as model_check does.
void model_rewind(void);
double model_compare(void);

// The statements so far, to hand to Sinter.
const sn_stmt *model_statements(size_t *count);

// For the files of the reference: brings the term's value up to date with the statements so far.
array term_value(term *t);
int model_statement_count(void);
array structured_to_dense(const term *matrix, array values);
void structured_store(const term *matrix, array dense);
const char *list_text(sn_ints list);

#endif
