// The interpreter for kernels whose values all fit a byte, which takes four times the elements in a vector.
//
// It has the integer codes of chain.c, and its operands are all bytes. A number that is stored wider gives its lowest.
#include "cpu/simd/bytes.h"

#include "cpu/simd/shuffle.h"

#if NARROW
typedef uint16_t vbyte_pairs __attribute__((vector_size(SN_VECTOR_BYTES)));

enum { WIDTH = SN_VECTOR_BYTES, FULL = SN_CPU_BLOCK_VECTORS, SHORT = 4, SHORT_BLOCK = SHORT * WIDTH };

INLINE vbyte repeated(uint8_t value) {
    return (vbyte){0} + value;
}

INLINE vbyte truth(vbyte a) {
    return least(a, repeated(1));
}

// X(code, result), in terms of the running value `a` and the operand `x`.
#define UNARY_CODES(X) \
    X(INEG, -a) \
    X(INOT, ~a) \
    X(ISIGN, truth(a))

#define BINARY_CODES(X) \
    X(LOAD, x) \
    X(IADD, a + x) \
    X(ISUB, a - x) \
    X(IRSUB, x - a) \
    X(IMUL, a *x) \
    X(IMAX, greatest(a, x)) \
    X(IMIN, least(a, x)) \
    X(ILT, truth(greatest(a, x) ^ a)) \
    X(ILE, truth(least(a, x) ^ a) ^ 1) \
    X(IGT, truth(least(a, x) ^ a)) \
    X(IGE, truth(greatest(a, x) ^ a) ^ 1) \
    X(IEQ, truth(a ^ x) ^ 1) \
    X(INE, truth(a ^ x)) \
    X(IAND, a &x) \
    X(IOR, a | x) \
    X(IXOR, a ^ x)

// Where vector k starts. As in chain.c, the vectors of a short block overlap as far as needed to end with it.
INLINE int64_t start_of(int64_t k, int length) {
    return sn_least(k * WIDTH, length - WIDTH);
}

INLINE vbyte fetch(const char *at, int64_t k, int length) {
    return (vbyte)(length < WIDTH ? load_part(at, length) : load(at + start_of(k, length)));
}

INLINE void put(char *at, int64_t k, int length, vbyte value) {
    if (length < WIDTH)
        store_part(at, (vreal)value, length);
    else
        store(at + start_of(k, length), (vreal)value);
}

#define EACH_VECTOR UNROLLED for (int64_t k = 0; k < vectors; k++)
#define CASE(name, operand, result) \
    case SN_C_##name: \
        EACH_VECTOR { \
            __attribute__((unused)) const vbyte a = value[k], x = operand; \
            value[k] = result; \
        } \
        break;
#define VECTOR(at) fetch(at, k, length)
#define NUMBER(at) repeated(*(const uint8_t *)(at))
#define UNARY_CASE(name, result) CASE(name, a, result)
#define BINARY_CASES(name, result) CASE(name, VECTOR(at), result) CASE(name##_S, NUMBER(at), result)
#define WHERE_CASE(name, yes, no) CASE(name, no, x ^ ((x ^ (yes)) & -a))

// Takes the `length` columns from `column` through all the codes. `vectors` is a constant.
INLINE void run_block(const sn_cpu_code *code, char *const *places, int64_t row, int64_t column, int vectors,
                      int length) {
    vbyte value[FULL] = {0};
    for (; code->opcode != SN_C_END; code++) {
        char *at = sn_cpu_at(places, &code->x, row, column);
        switch (code->opcode) {
            UNARY_CODES(UNARY_CASE)
            BINARY_CODES(BINARY_CASES)
            CASE(LOAD_BOOL, VECTOR(at), truth(x))
            WHERE_CASE(WHERE, VECTOR(at), VECTOR(sn_cpu_at(places, &code->y, row, column)))
            WHERE_CASE(WHERE_S, NUMBER(at), VECTOR(sn_cpu_at(places, &code->y, row, column)))
            WHERE_CASE(WHERE_VS, VECTOR(at), NUMBER(sn_cpu_at(places, &code->y, row, column)))
            WHERE_CASE(WHERE_SS, NUMBER(at), NUMBER(sn_cpu_at(places, &code->y, row, column)))
        case SN_C_LOAD_STEPPED: {
            vreal loaded[FULL];
            load_stepped(loaded, vectors, at, length, code->x.column_step, 1);
            EACH_VECTOR value[k] = (vbyte)loaded[k];
            break;
        }
        case SN_C_PREFETCH: EACH_VECTOR prefetch_far((uintptr_t)at + code->y.column_step + k * WIDTH); break;
        case SN_C_STREAM:
            if (length == vectors * WIDTH && (uintptr_t)at % WIDTH == 0) {
                EACH_VECTOR stream(at + k * WIDTH, (vreal)value[k]);
                break;
            }
            __attribute__((fallthrough));
        case SN_C_STORE: EACH_VECTOR put(at, k, length, value[k]); break;
        default: break; // IABS, IRELU and WRAP_U8 leave a byte as it is
        }
    }
}

static __attribute__((noinline)) void run_vector(const sn_cpu_code *codes, char *const *places, int64_t row,
                                                 int64_t column, int64_t end) {
    run_block(codes, places, row, column, 1, (int)sn_least(end - column, WIDTH));
}

// For more than one vector's columns.
static __attribute__((noinline)) void run_short(const sn_cpu_code *codes, char *const *places, int64_t row,
                                                int64_t column, int64_t end) {
    run_block(codes, places, row, column, SHORT, (int)sn_most(sn_least(end - column, SHORT_BLOCK), WIDTH));
}

void OF_LEVEL(sn_byte_chain)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    enum { BLOCK = FULL * WIDTH, ALIGNED_ROW = 8 * BLOCK };
    char *const *places = frame->places;
    for (int64_t row = 0; row < rows; row++) {
        int64_t column = 0;
        if (columns >= ALIGNED_ROW && step->out.place != SN_NONE)
            column = (int64_t)(-(uintptr_t)sn_cpu_at(places, &step->out, row, 0) % WIDTH);
        if (column) run_vector(step->codes, places, row, 0, column);
        for (; columns - column >= BLOCK; column += BLOCK) run_block(step->codes, places, row, column, FULL, BLOCK);
        for (; columns - column > WIDTH; column += SHORT_BLOCK) run_short(step->codes, places, row, column, columns);
        if (column < columns) run_vector(step->codes, places, row, column, columns);
    }
}

// The upper half of each product.
INLINE vbyte_pairs multiply_high(vbyte_pairs a, uint16_t factor) {
#if PORTABLE
    UNROLLED for (int i = 0; i < WIDTH / 2; i++) a[i] = (uint32_t)a[i] * factor >> 16;
    return a;
#else
    return (vbyte_pairs)X86_BYTES(mulhi_epu16, a, (vbyte_pairs){0} + factor);
#endif
}

// For a byte n and a divisor d, the whole part of (n + 1) (65535 / d) / 65536 is that of n / d. So is that of
// (256 n + 255) (65535 / d) / 2^24.
INLINE vbyte divide(bool gives_remainder, vbyte bytes, uint8_t divisor, uint16_t factor) {
    const vbyte_pairs a = (vbyte_pairs)bytes;
    const vbyte_pairs quotients = multiply_high((a & 0xff) + 1, factor) | (multiply_high(a | 0xff, factor) & 0xff00);
    return (vbyte)(gives_remainder ? a - quotients * divisor : quotients);
}

INLINE void divide_by_number(bool gives_remainder, char *out, const char *x, uint8_t divisor, int64_t count) {
    if (divisor == 0) {
        memset(out, 0, count);
        return;
    }
    const uint16_t factor = UINT16_MAX / divisor;
    int64_t done = 0;
    for (; done + WIDTH <= count; done += WIDTH)
        put(out + done, 0, WIDTH, divide(gives_remainder, fetch(x + done, 0, WIDTH), divisor, factor));
    const int rest = (int)(count - done);
    if (rest) put(out + done, 0, rest, divide(gives_remainder, fetch(x + done, 0, rest), divisor, factor));
}

static void floordiv_by_number(void *out, const void *x, const void *y, __attribute__((unused)) const void *z,
                               size_t count) {
    divide_by_number(false, out, x, *(const uint8_t *)y, (int64_t)count);
}

static void mod_by_number(void *out, const void *x, const void *y, __attribute__((unused)) const void *z,
                          size_t count) {
    divide_by_number(true, out, x, *(const uint8_t *)y, (int64_t)count);
}

sn_cpu_loop *const OF_LEVEL(sn_byte_library)[SN_OP_USER] = {
    [SN_OP_FLOORDIV] = floordiv_by_number, [SN_OP_MOD] = mod_by_number};
#endif
