#include "cpu/scalar.h"

#include <math.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

// Calls function(arguments..., size) with the size as a constant, so that its memcpy is one move.
#define WITH_CONSTANT_SIZE(size, function, ...) \
    switch (size) { \
    case 1: function(__VA_ARGS__, 1); break; \
    case 2: function(__VA_ARGS__, 2); break; \
    case 4: function(__VA_ARGS__, 4); break; \
    default: function(__VA_ARGS__, 8); break; \
    }

INLINE void copy_strided(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count, int size) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) memmove(to + i * to_step, from + i * from_step, size);
}

static void copy_line(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count, int size) {
    if (to_step == size && from_step == size)
        memmove(to, from, count * size);
    else
        WITH_CONSTANT_SIZE(size, copy_strided, to, to_step, from, from_step, count)
}

INLINE void copy_by_table(const sn_cpu_step *step, char *const *places, int64_t row, int64_t columns, int size) {
    const int32_t *to_columns = step->to_columns, *from_columns = step->from_columns;
    const int64_t to_step = step->out.column_step, from_step = step->in[0].column_step;
    char *to = sn_cpu_at(places, &step->out, row, 0);
    const char *from = sn_cpu_at(places, &step->in[0], row, 0);
    if (to_columns)
        for (int64_t i = 0; i < columns; i++) memmove(to + (int64_t)to_columns[i] * size, from + i * from_step, size);
    else
        for (int64_t i = 0; i < columns; i++) memmove(to + i * to_step, from + (int64_t)from_columns[i] * size, size);
}

void sn_cpu_copy_elements(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    enum { SHORT_LINE = 8 };
    const sn_cpu_view *out = &step->out, *in = &step->in[0];
    if (step->to_columns || step->from_columns) {
        for (int64_t row = 0; row < rows; row++)
            WITH_CONSTANT_SIZE(step->size, copy_by_table, step, frame->places, row, columns)
        return;
    }
    bool by_columns = columns < SHORT_LINE && columns < rows;
    for (int64_t i = 0; i < (by_columns ? columns : rows); i++) {
        if (by_columns)
            copy_line(sn_cpu_at(frame->places, out, 0, i), out->row_step, sn_cpu_at(frame->places, in, 0, i),
                      in->row_step, rows, step->size);
        else
            copy_line(sn_cpu_at(frame->places, out, i, 0), out->column_step, sn_cpu_at(frame->places, in, i, 0),
                      in->column_step, columns, step->size);
    }
}

INLINE void check_row(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t row, int64_t columns, bool wide) {
    const sn_cpu_view in = step->in[0], *guard = &step->in[2];
    const char *indices = sn_cpu_at(frame->places, &in, row, 0);
    const int64_t size = sn_cpu_read_index(frame->places[step->in[1].place], wide);
    char *to = sn_cpu_at(frame->places, &step->out, row, 0);
    for (int64_t i = 0; i < columns; i++) {
        int64_t given = sn_cpu_read_index(indices + i * in.column_step, wide);
        int64_t index = given < 0 ? given + size : given;
        if (__builtin_expect((uint64_t)index >= (uint64_t)size, 0)) {
            index = 0;
            bool counts = guard->place == SN_NONE || *(const int32_t *)sn_cpu_at(frame->places, guard, row, i);
            if (counts && !frame->failed) {
                frame->failed = true;
                frame->bad_index = given;
                frame->bad_size = size;
            }
        }
        if (wide)
            ((int64_t *)to)[i] = index;
        else
            ((int32_t *)to)[i] = (int32_t)index;
    }
}

void sn_cpu_check_bounds(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; row++) {
        if (step->wide_index)
            check_row(step, frame, row, columns, true);
        else
            check_row(step, frame, row, columns, false);
    }
}

#define CALL_ON_ROWS(loop) \
    for (int64_t row = 0; row < rows; row++) \
    loop((void *)sn_cpu_at(frame->places, &step->out, row, 0), (void *)sn_cpu_at(frame->places, &step->in[0], row, 0), \
         (void *)sn_cpu_at(frame->places, &step->in[1], row, 0), \
         (void *)sn_cpu_at(frame->places, &step->in[2], row, 0), columns)

void sn_cpu_call_loop(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    CALL_ON_ROWS(step->loop);
}

void sn_cpu_call_user(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    if (step->size == sizeof(float))
        CALL_ON_ROWS(step->instr->op->loop_f32);
    else
        CALL_ON_ROWS(step->instr->op->loop_f64);
}

// Dividing by -1 is set apart because the most negative integer would trap.
static int64_t floordiv_integer(int64_t a, int64_t b) {
    if (b == 0 || b == -1) return (int64_t)((uint64_t)a * (uint64_t)b);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static int64_t mod_integer(int64_t a, int64_t b) {
    if (b == 0 || b == -1) return 0;
    int64_t rest = a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static int64_t pow_integer(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    uint64_t power = 1, square = base;
    for (uint64_t bits = exponent; bits; bits /= 2, square *= square)
        if (bits % 2) power *= square;
    return (int64_t)power;
}

// The remainder has the divisor's sign, and the quotient is the whole number that goes with it.
#define DEFINE_FLOAT_DIVISION(T, f) \
    static T mod_##T(T a, T b) { \
        T rest = fmod##f(a, b); \
        if (rest == 0) return copysign##f(0, b); \
        return (rest < 0) != (b < 0) ? rest + b : rest; \
    } \
    static T floordiv_##T(T a, T b) { \
        if (b == 0) return a / b; \
        T rest = fmod##f(a, b); \
        T nearly = (a - rest) / b - (T)(rest != 0 && (rest < 0) != (b < 0)); \
        if (nearly == 0) return copysign##f(0, a / b); \
        T whole = floor##f(nearly); \
        return nearly - whole > (T)0.5 ? whole + 1 : whole; \
    }
DEFINE_FLOAT_DIVISION(float, f)
DEFINE_FLOAT_DIVISION(double, )

// An inexact result gets an odd last bit, so that it cannot be mistaken for a tie when it is rounded again.
static float odd_from_double(double a, __attribute__((unused)) double b) {
    float nearest = (float)a;
    if (nearest == a || isnan(a)) return nearest;
    uint32_t bits;
    memcpy(&bits, &nearest, sizeof bits);
    bits = (bits - (fabsf(nearest) > fabs(a))) | 1;
    memcpy(&nearest, &bits, sizeof bits);
    return nearest;
}

static float odd_from_integer(int64_t a, __attribute__((unused)) int64_t b) {
    const int64_t exact = INT64_C(1) << 53, dropped = 0x7ff;
    if ((a > exact || a < -exact) && (a & dropped)) a = (a & ~dropped) | (dropped + 1);
    return odd_from_double((double)a, 0);
}

#define DEFINE_LOOP(name, Result, Operand, function) \
    static void name(void *out, const void *x, const void *y, __attribute__((unused)) const void *z, size_t count) { \
        for (size_t i = 0; i < count; i++) \
            ((Result *)out)[i] = (Result)function(((const Operand *)x)[i], ((const Operand *)y)[i]); \
    }
DEFINE_LOOP(floordiv_f32, float, float, floordiv_float)
DEFINE_LOOP(floordiv_f64, double, double, floordiv_double)
DEFINE_LOOP(floordiv_i64, int64_t, int64_t, floordiv_integer)
DEFINE_LOOP(mod_f32, float, float, mod_float)
DEFINE_LOOP(mod_f64, double, double, mod_double)
DEFINE_LOOP(mod_i64, int64_t, int64_t, mod_integer)
DEFINE_LOOP(pow_i32, int32_t, int32_t, pow_integer)
DEFINE_LOOP(pow_i64, int64_t, int64_t, pow_integer)
DEFINE_LOOP(odd_f64, float, double, odd_from_double)
DEFINE_LOOP(odd_i32, float, int32_t, odd_from_integer)
DEFINE_LOOP(odd_i64, float, int64_t, odd_from_integer)

sn_cpu_loop *sn_cpu_scalar_loop(sn_op_id op, sn_dtype type) {
    static sn_cpu_loop *const loops[SN_OP_POW + 1][SN_I64 + 1] = {
        [SN_OP_FLOORDIV] = {[SN_F32] = floordiv_f32, floordiv_f64, [SN_I64] = floordiv_i64},
        [SN_OP_MOD] = {[SN_F32] = mod_f32, mod_f64, [SN_I64] = mod_i64},
        [SN_OP_POW] = {[SN_I32] = pow_i32, pow_i64},
    };
    return op <= SN_OP_POW ? loops[op][type] : NULL;
}

sn_cpu_loop *sn_cpu_round_to_odd(sn_dtype type) {
    return type == SN_F64 ? odd_f64 : type == SN_I32 ? odd_i32 : odd_i64;
}
