// The interpreter. It takes a block of one row through all of a chain's codes, with the running value in registers.
//
// Its body is inlined once for each of three kinds of block, and all three compute a lane with the same instructions:
// - A full block is eight vectors.
// - A short block is four vectors that overlap as far as needed to end with the row. A code loads or stores all four
//   before the next code starts, so repeated lanes are harmless even in place.
// - A partial block is less than one vector.
#include "cpu/simd/arithmetic.h"

enum { FULL = SN_CPU_BLOCK_VECTORS, SHORT = 4, PARTIAL = 1 };

// The shortest row that repays a partial block at each end.
enum { ALIGNED_ROW = 6 * FULL * LANES };

typedef struct block {
    int vectors; // FULL, SHORT or PARTIAL: a constant
    int length;  // in columns
    char *const *places;
    int64_t row, column;
    bool ends_row;
} block;

#define EACH_VECTOR UNROLLED for (int k = 0; k < b.vectors; k++)

// The column of the block at which vector k starts.
INLINE int64_t start_of(block b, int k) {
    return b.vectors == SHORT && k > 0 ? sn_cpu_min((int64_t)k * LANES, b.length - LANES) : (int64_t)k * LANES;
}

INLINE int lanes_of(block b) {
    if (b.vectors != PARTIAL) return LANES;
    if (b.length >= LANES) __builtin_unreachable();
    return b.length;
}

INLINE char *address_of(block b, const sn_cpu_view *view) {
    return sn_cpu_at(b.places, view, b.row, b.column);
}

INLINE vreal fetch_vector(block b, const char *at, int k) {
    return b.vectors == PARTIAL ? load_up_to(at, lanes_of(b)) : load(at + start_of(b, k) * LANE_BYTES);
}

INLINE vreal fetch_number(__attribute__((unused)) block b, const char *at, __attribute__((unused)) int k) {
    return load_number(at);
}

INLINE void store_block(block b, char *at, const vreal *value) {
    if (b.vectors == PARTIAL)
        store_up_to(at, value[0], lanes_of(b));
    else
        EACH_VECTOR store(at + start_of(b, k) * LANE_BYTES, value[k]);
}

INLINE void stream_block(block b, char *at, const vreal *value) {
    if (b.length == b.vectors * LANES && (uintptr_t)at % SN_VECTOR_BYTES == 0)
        EACH_VECTOR stream(at + start_of(b, k) * LANE_BYTES, value[k]);
    else
        store_block(b, at, value);
}

INLINE void prefetch_block(block b, uintptr_t at, int64_t element_bytes) {
    const int bytes = b.vectors * SN_VECTOR_BYTES;
    UNROLLED for (int done = 0; done < bytes; done += SN_CPU_LINE) {
        if (done > 0 && done * LANE_BYTES >= bytes * element_bytes) break;
        prefetch_far(at + done);
    }
}

// Vector k, with `identity` in the lanes that are past the row's end or that an earlier vector has too.
INLINE vreal own_lanes(block b, vreal value, int k, vreal identity) {
    if (b.vectors == FULL || (b.vectors == SHORT && k == 0)) return value;
    if (b.vectors == PARTIAL) return pick(lane_numbers() < b.length, value, identity);
    return pick(lane_numbers() >= (integer)((int64_t)k * LANES - start_of(b, k)), value, identity);
}

// Defines reduce_CODE, which combines as a tree: the block's vectors, then the row's earlier blocks, then the lanes.
#define DEFINE_REDUCE(name, binary, identity) \
    INLINE void reduce_##name(block b, const vreal *value, char *result, char *running) { \
        const vreal none = {0}; \
        vreal tree[2 * FULL - 1]; \
        EACH_VECTOR tree[k] = own_lanes(b, value[k], k, (vreal)(identity)); \
        UNROLLED for (int64_t k = 0; k < b.vectors - 1; k++) tree[b.vectors + k] = \
            apply_##binary(tree[2 * k], tree[2 * k + 1], none); \
        vreal all = tree[2 * b.vectors - 2]; \
        if (b.column) all = apply_##binary(load(running), all, none); \
        if (!b.ends_row) { \
            store(running, all); \
            return; \
        } \
        if (LANES > 8) all = apply_##binary(all, SHUFFLE(all, all, OPPOSITE_LANE, 8), none); \
        if (LANES > 4) all = apply_##binary(all, SHUFFLE(all, all, OPPOSITE_LANE, 4), none); \
        if (LANES > 2) all = apply_##binary(all, SHUFFLE(all, all, OPPOSITE_LANE, 2), none); \
        real number = apply_##binary(all, SHUFFLE(all, all, OPPOSITE_LANE, 1), none)[0]; \
        memcpy(result, &number, sizeof number); \
    }
ALONG_CODES(DEFINE_REDUCE)

// The cases of the interpreter's switch, for each table in arithmetic.h.
#define LOAD_CASE(name, bytes, result) \
    case SN_C_##name: \
        EACH_VECTOR { \
            const char *at = x + start_of(b, k) * (bytes); \
            value[k] = (vreal)(result); \
        } \
        break;
#define STORE_CASE(name, bytes, statement) \
    case SN_C_##name: \
        EACH_VECTOR { \
            char *at = x + start_of(b, k) * (bytes); \
            vreal a = value[k]; \
            statement; \
        } \
        break;
#define UNARY_CASE(name, result) \
    case SN_C_##name: \
        EACH_VECTOR value[k] = apply_##name(value[k], none, none); \
        break;
#define BINARY_FORM(opcode, name, fetch_x) \
    case opcode: \
        EACH_VECTOR value[k] = apply_##name(value[k], fetch_x(b, x, k), none); \
        break;
#define BINARY_CASES(name, result) \
    BINARY_FORM(SN_C_##name, name, fetch_vector) \
    BINARY_FORM(SN_C_##name##_S, name, fetch_number)
#define TERNARY_FORM(opcode, name, fetch_x, fetch_y) \
    case opcode: { \
        const char *y = address_of(b, &code->y); \
        EACH_VECTOR value[k] = apply_##name(value[k], fetch_x(b, x, k), fetch_y(b, y, k)); \
        break; \
    }
#define ACCUMULATING_CASES(name, result) \
    TERNARY_FORM(SN_C_##name, name, fetch_vector, fetch_vector) \
    TERNARY_FORM(SN_C_##name##_S, name, fetch_number, fetch_vector)
#define TERNARY_CASES(name, result) \
    ACCUMULATING_CASES(name, result) \
    TERNARY_FORM(SN_C_##name##_VS, name, fetch_vector, fetch_number) \
    TERNARY_FORM(SN_C_##name##_SS, name, fetch_number, fetch_number)
#define ALONG_CASE(name, binary, identity) \
    case SN_C_##name: reduce_##name(b, value, x, b.places[code->y.place]); break;

INLINE void run_block(const sn_cpu_code *code, block b) {
    const vreal none = {0};
    const int count = lanes_of(b);
    vreal value[FULL];
    EACH_VECTOR value[k] = none;
    for (; code->opcode != SN_C_END; code++) {
        char *x = address_of(b, &code->x);
        switch (code->opcode) {
        case SN_C_SKIP_IN_FIRST_ROW: code += b.row == 0; break;
        case SN_C_PREFETCH: prefetch_block(b, (uintptr_t)x + code->y.column_step, code->x.column_step); break;
        case SN_C_LOAD: EACH_VECTOR value[k] = fetch_vector(b, x, k); break;
        case SN_C_LOAD_S: EACH_VECTOR value[k] = fetch_number(b, x, k); break;
        case SN_C_STORE: store_block(b, x, value); break;
        case SN_C_STREAM:
            stream_block(b, x, value);
            break;
            CONVERTING_LOADS(LOAD_CASE)
            CONVERTING_STORES(STORE_CASE)
            UNARY_CODES(UNARY_CASE)
            BINARY_CODES(BINARY_CASES)
            TERNARY_CODES(TERNARY_CASES)
            ACCUMULATING_CODES(ACCUMULATING_CASES)
            ALONG_CODES(ALONG_CASE)
        default: __builtin_unreachable();
        }
    }
}

// Runs the columns from `first` to `end` of one row, which are too few for a full block.
static __attribute__((noinline)) void run_rest(const sn_cpu_code *codes, char *const *places, int64_t row,
                                               int64_t first, int64_t end) {
    while (end - first >= LANES) {
        int length = (int)sn_cpu_min(end - first, (int64_t)SHORT * LANES);
        run_block(codes, (block){SHORT, length, places, row, first, first + length == end});
        first += length;
    }
    if (first < end) run_block(codes, (block){PARTIAL, (int)(end - first), places, row, first, true});
}

// The columns before the chain's output reaches a vector boundary, if it pays to take them first.
static int64_t columns_to_align(const sn_cpu_step *step, char *const *places, int64_t row) {
    const uintptr_t past = (uintptr_t)sn_cpu_at(places, &step->out, row, 0) % SN_VECTOR_BYTES;
    const sn_cpu_view *in = &step->in[0];
    if (in->place != SN_NONE && (uintptr_t)sn_cpu_at(places, in, row, 0) % SN_VECTOR_BYTES != past) return 0;
    return (int64_t)((SN_VECTOR_BYTES - past) % SN_VECTOR_BYTES / LANE_BYTES);
}

void OF_LEVEL(sn_chain)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    const int length = FULL * LANES;
    const sn_cpu_code *codes = step->codes;
    char *const *places = frame->places;
    for (int64_t row = 0; row < rows; row++) {
        int64_t column = 0;
        if (columns >= ALIGNED_ROW && step->out.place != SN_NONE) column = columns_to_align(step, places, row);
        if (column) run_rest(codes, places, row, 0, column);
        for (; column + length <= columns; column += length)
            run_block(codes, (block){FULL, length, places, row, column, column + length == columns});
        if (column < columns) run_rest(codes, places, row, column, columns);
    }
}
