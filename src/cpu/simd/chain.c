// The interpreter. It takes a block of one row through all of a chain's codes, with the running value in registers.
//
// Each code is a function that ends by jumping to the next one's. The running value is their eight vector arguments,
// which x86-64 and Arm both pass in registers. There is a set of these functions for each of three kinds of block, and
// all three give a lane the same bits:
// - A full block is eight vectors.
// - A short block is four vectors that overlap as far as needed to end with the row. A code loads or stores all four
//   before the next code starts, so repeated lanes are harmless even in place.
// - A partial block is one vector or less.
#include "cpu/simd/arithmetic.h"
#include "cpu/simd/shuffle.h"

enum { FULL = SN_CPU_BLOCK_VECTORS, SHORT = 4, PARTIAL = 1 };

// The shortest row that repays a partial block at each end.
enum { ALIGNED_ROW = 6 * FULL * LANES };

// The columns whose blocks a reduction adds one after another.
enum { RUN = SN_CPU_SEQUENTIAL_TERMS * FULL * LANES };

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
    return b.vectors == SHORT && k > 0 ? sn_least((int64_t)k * LANES, b.length - LANES) : (int64_t)k * LANES;
}

// The block that starts at `column`, in a stretch of the row that stops at `end`.
INLINE block block_at(int vectors, char *const *places, int64_t row, int64_t column, int64_t end) {
    const int64_t most = (int64_t)vectors * LANES, length = vectors == FULL ? most : sn_least(end - column, most);
    return (block){vectors, (int)length, places, row, column, column + length == end};
}

INLINE int lanes_of(block b) {
    return b.vectors == PARTIAL ? b.length : LANES;
}

INLINE char *address_of(block b, const sn_cpu_view *view) {
    return sn_cpu_at(b.places, view, b.row, b.column);
}

INLINE vreal fetch_number(block b, const sn_cpu_view *view) {
    return load_number(sn_cpu_at(b.places, view, b.row, 0));
}

INLINE vreal fetch_vector(block b, const char *at, int k) {
    return b.vectors == PARTIAL ? load_up_to(at, lanes_of(b)) : load(at + start_of(b, k) * LANE_BYTES);
}

INLINE vreal fetch_scaled(block b, const sn_cpu_code *code, const char *at, int k) {
    return fetch_vector(b, at, k) * load_number(b.places[code->z]);
}

INLINE void store_block(block b, char *at, const vreal *value) {
    if (b.vectors == PARTIAL)
        store_up_to(at, value[0], lanes_of(b));
    else
        EACH_VECTOR store(at + start_of(b, k) * LANE_BYTES, value[k]);
}

// AVX2 narrows several vectors at once for the price of one.
INLINE void store_bytes(block b, char *at, const vreal *value) {
#if AVX2
    if (b.vectors == FULL) {
        UNROLLED for (int64_t k = 0; k < FULL; k += LANE_BYTES) store(at + k * LANES, packed_bytes(value + k));
        return;
    }
#endif
    EACH_VECTOR store_vbytes(at + start_of(b, k), narrow_to_bytes((vint)value[k]), lanes_of(b));
}

#if NARROW
INLINE void store_bf16(block b, char *at, const vreal *value, bool rounds) {
    vnat bits[FULL];
    EACH_VECTOR {
        bits[k] = rounds ? nearest_bf16(in_order(value[k])) : (vnat)value[k];
#if AVX2
        if (b.vectors == FULL) {
            if (k % 2)
                store(at + start_of(b, k - 1) * 2, packed_pair((vreal)(bits[k - 1] >> 16), (vreal)(bits[k] >> 16)));
            continue;
        }
#endif
        store_vhalves(at + start_of(b, k) * 2, upper_halves(bits[k]), lanes_of(b));
    }
}
#define BF16_HANDLERS \
    WRITING_HANDLER(STORE_BF16, store_bf16(b, x, value, true)) \
    WRITING_HANDLER(STORE_EXACT_BF16, store_bf16(b, x, value, false))
#else
#define BF16_HANDLERS
#endif

INLINE void prefetch_block(block b, uintptr_t at, int64_t element_bytes) {
    const int bytes = b.vectors * SN_VECTOR_BYTES;
    UNROLLED for (int done = 0; done < bytes; done += SN_CPU_LINE) {
        if (done > 0 && (int64_t)done * LANE_BYTES >= bytes * element_bytes) break;
        prefetch_far(at + done);
    }
}

// Vector k, with `identity` in the lanes that are past the row's end or that an earlier vector has too.
INLINE vreal own_lanes(block b, vreal value, int k, vreal identity) {
    if (b.vectors == FULL || (b.vectors == SHORT && k == 0)) return value;
    if (b.vectors == PARTIAL) return pick(lane_numbers() < b.length, value, identity);
    return pick(lane_numbers() >= (integer)((int64_t)k * LANES - start_of(b, k)), value, identity);
}

INLINE vreal combine_block(block b, const vreal *value, operation *combine, vreal identity) {
    vreal own[FULL];
    EACH_VECTOR own[k] = own_lanes(b, value[k], k, identity);
    return combine_tree(own, b.vectors, combine);
}

// The other factors are at x, unless these are squares.
INLINE vreal sum_products(block b, const vreal *value, bool squares, const char *x) {
    vreal factors[FULL], products[FULL];
    EACH_VECTOR factors[k] = squares ? value[k] : fetch_vector(b, x, k);
    EACH_VECTOR products[k] = value[k] * factors[k];
    if (b.vectors != FULL) return combine_block(b, products, apply_ADD, splat(-0.0F));
    UNROLLED for (int k = 0; k < FULL / 2; k++) products[k] =
        fused(value[FULL / 2 + k], factors[FULL / 2 + k], products[k]);
    return combine_tree(products, FULL / 2, apply_ADD);
}

// Combines a block's result with its run of blocks at y, and at the run's end with the row's earlier runs at z.
INLINE void reduce_along(block b, const sn_cpu_code *code, operation *combine, vreal all) {
    vreal *result = (vreal *)sn_cpu_at(b.places, &code->y, b.row, 0), *earlier_runs = (vreal *)b.places[code->z];
    if (b.column & (RUN - 1)) all = combine(*result, all, NONE);
    if (b.column + b.length >= RUN) {
        const bool ends_run = ((b.column + b.length) & (RUN - 1)) == 0;
        if ((ends_run || b.ends_row) && b.column >= RUN) all = combine(*earlier_runs, all, NONE);
        if (ends_run) *earlier_runs = all;
    }
    *result = all;
}

// Vector k of a block, as it would be if it overlapped no other. The lanes past the row's end hold anything.
INLINE vreal without_overlap(block b, vreal value, int k) {
    if (b.vectors != SHORT || k == 0) return value;
    return rotate_down(value, (integer)((int64_t)k * LANES - start_of(b, k)));
}

// A line that has been streamed is slow to store to again, so the vectors must not overlap.
INLINE void stream_block(block b, char *at, const vreal *value) {
    if ((uintptr_t)at % SN_VECTOR_BYTES) {
        store_block(b, at, value);
        return;
    }
    EACH_VECTOR {
        const int64_t left = b.length - (int64_t)k * LANES;
        if (left >= LANES)
            stream(at + (int64_t)k * SN_VECTOR_BYTES, value[k]);
        else if (left > 0)
            store_up_to(at + (int64_t)k * SN_VECTOR_BYTES, without_overlap(b, value[k], k), left);
    }
}

// The results are whole vectors, for the next row could not soon load stores that were masked or overlapped.
INLINE void reduce_across(block b, const vreal *value, operation *combine, vreal *results, bool is_first_row) {
    vreal terms[FULL];
    EACH_VECTOR terms[k] = without_overlap(b, value[k], k);
    if (!is_first_row) EACH_VECTOR if (k * LANES < b.length) terms[k] = combine(load(results + k), terms[k], NONE);
    EACH_VECTOR if (k * LANES < b.length) store(results + k, terms[k]);
}

// One test for the whole block lets the work on its vectors overlap.
INLINE void apply_guarded(block b, vreal *value, operation *usual, operation *is_unusual, operation *otherwise) {
    vint unusual = {0};
    EACH_VECTOR unusual |= (vint)is_unusual(value[k], NONE, NONE);
    if (__builtin_expect(any(unusual), 0))
        EACH_VECTOR value[k] = otherwise(value[k], NONE, NONE);
    else
        EACH_VECTOR value[k] = usual(value[k], NONE, NONE);
}

// Multiplying by the reciprocal and correcting once by the exact remainder rounds as dividing does (Brisebarre, Muller
// and Raina, 2004), and on Zen 4 is faster, except for f32 with AVX2. Nothing may underflow or overflow, so the
// dividends must lie in the middle half of the exponent range and the divisor in the middle quarter.
INLINE void divide_by_number(block b, vreal *value, vreal divisor) {
    const natural half_of_range = (natural)1 << (SN_LANE_BITS - 2);
    vnat exponents = (vnat)(divisor * divisor) - half_of_range / 2;
    EACH_VECTOR exponents |= (vnat)value[k] - half_of_range / 2;
    // NOLINTNEXTLINE(misc-redundant-expression)
    if (PORTABLE || (AVX2 && NARROW) || b.vectors != FULL || any((vint)(exponents << 1) < 0)) {
        EACH_VECTOR value[k] /= divisor;
        return;
    }
    const vreal reciprocal = splat(1 / divisor[0]);
    EACH_VECTOR {
        const vreal quotient = value[k] * reciprocal;
        value[k] = fused(fused(-quotient, divisor, value[k]), reciprocal, quotient);
    }
}

// The functions for the codes.

#define PARAMETERS \
    const sn_cpu_code *code, char *const *places, int64_t column, int64_t end, int64_t row, vreal v0, vreal v1, \
        vreal v2, vreal v3, vreal v4, vreal v5, vreal v6, vreal v7
typedef void handler(PARAMETERS);
static handler *const FULL_handlers[SN_C_COUNT], *const SHORT_handlers[SN_C_COUNT], *const PARTIAL_handlers[SN_C_COUNT];

// The statement works on value[], and finds the code's vector operands at x and y.
#define DEFINE_FOR_KIND(kind, name, statement) \
    static void kind##_##name(PARAMETERS) { \
        const block b = block_at(kind, places, row, column, end); \
        __attribute__((unused)) char *x = address_of(b, &code->x), *y = address_of(b, &code->y); \
        vreal value[FULL] = {v0, v1, v2, v3, v4, v5, v6, v7}; \
        statement; \
        code++; \
        kind##_handlers[code->opcode](code, places, column, end, row, value[0], value[1], value[2], value[3], \
                                      value[4], value[5], value[6], value[7]); \
    }

// A chain ends with a code that writes. Such a code looks ahead, which saves a jump.
#define WRITING_HANDLER(name, statement) HANDLER(name, statement; if (code[1].opcode == SN_C_END) return )

#define SET_EACH(result) EACH_VECTOR value[k] = in_order(result)

// Each of these is HANDLER(name, statement) for every code that a row of a table in arithmetic.h stands for.

#define LOAD_HANDLER(name, bytes, result) \
    HANDLER( \
        name, EACH_VECTOR { \
            const char *at = x + start_of(b, k) * (bytes); \
            const int count = lanes_of(b); \
            value[k] = in_order((vreal)(result)); \
        })
#define STORE_HANDLER(name, bytes, statement) \
    WRITING_HANDLER( \
        name, EACH_VECTOR { \
            char *at = x + start_of(b, k) * (bytes); \
            const int count = lanes_of(b); \
            const vreal a = value[k]; \
            statement; \
        })
#define FORM(name, suffix, first, second) HANDLER(name##suffix, SET_EACH(apply_##name(value[k], first, second)))
#define UNARY_HANDLER(name, result) HANDLER(name, EACH_VECTOR value[k] = apply_##name(value[k], NONE, NONE))
#define GUARDED_HANDLER(name, ...) \
    HANDLER(name, apply_guarded(b, value, apply_USUAL_##name, apply_IS_UNUSUAL_##name, apply_##name))
#define BINARY_HANDLERS(name, result) \
    FORM(name, , fetch_vector(b, x, k), NONE) \
    FORM(name, _S, fetch_number(b, &code->x), NONE)
#define ACCUMULATING_HANDLERS(name, result) \
    FORM(name, , fetch_vector(b, x, k), fetch_vector(b, y, k)) \
    FORM(name, _S, fetch_number(b, &code->x), fetch_vector(b, y, k))
#define TERNARY_HANDLERS(name, result) \
    ACCUMULATING_HANDLERS(name, result) \
    FORM(name, _VS, fetch_vector(b, x, k), fetch_number(b, &code->y)) \
    FORM(name, _SS, fetch_number(b, &code->x), fetch_number(b, &code->y))
#define LOADING_HANDLERS(name) \
    HANDLER(LOAD_##name, SET_EACH(apply_##name(fetch_vector(b, x, k), fetch_vector(b, y, k), NONE))) \
    HANDLER(LOAD_##name##_S, SET_EACH(apply_##name(fetch_vector(b, x, k), fetch_number(b, &code->y), NONE)))
#define REDUCTION_HANDLERS(I, name, identity) \
    WRITING_HANDLER(I##ACROSS_##name, reduce_across(b, value, apply_##I##name, (vreal *)x, row == 0)) \
    WRITING_HANDLER(I##ALONG_##name, reduce_along(b, code, apply_##I##name, \
                                                  combine_block(b, value, apply_##I##name, (vreal)(identity))))

#define ALL_HANDLERS \
    HANDLER(END, return ) \
    HANDLER(PREFETCH, prefetch_block(b, (uintptr_t)x + code->y.column_step, code->x.column_step)) \
    HANDLER(LOAD, SET_EACH(fetch_vector(b, x, k))) \
    HANDLER(LOAD_S, SET_EACH(fetch_number(b, &code->x))) \
    HANDLER(LOAD_STEPPED, load_stepped(value, b.vectors, x, b.length, code->x.column_step, LANE_BYTES)) \
    WRITING_HANDLER(STORE, store_block(b, x, value)) \
    WRITING_HANDLER(STREAM, stream_block(b, x, value)) \
    HANDLER(DIV, SET_EACH(value[k] / fetch_vector(b, x, k))) \
    HANDLER(DIV_S, divide_by_number(b, value, fetch_number(b, &code->x))) \
    HANDLER(FMA_SCALED, SET_EACH(fused(value[k], fetch_vector(b, x, k), fetch_scaled(b, code, y, k)))) \
    HANDLER(FMA_SCALED_S, SET_EACH(fused(value[k], fetch_number(b, &code->x), fetch_scaled(b, code, y, k)))) \
    HANDLER(RDIV_SCALED, SET_EACH(fetch_scaled(b, code, x, k) / value[k])) \
    WRITING_HANDLER(ALONG_SQUARES, reduce_along(b, code, apply_ADD, sum_products(b, value, true, x))) \
    WRITING_HANDLER(ALONG_PRODUCTS, reduce_along(b, code, apply_ADD, sum_products(b, value, false, x))) \
    LOADING_HANDLERS(ADD) \
    LOADING_HANDLERS(SUB) \
    LOADING_HANDLERS(MUL) \
    CONVERTING_LOADS(LOAD_HANDLER) \
    CONVERTING_STORES(STORE_HANDLER) \
    WRITING_HANDLER(STORE_U8, store_bytes(b, x, value)) \
    BF16_HANDLERS \
    UNARY_CODES(UNARY_HANDLER) \
    GUARDED_CODES(GUARDED_HANDLER) \
    BINARY_CODES(BINARY_HANDLERS) \
    TERNARY_CODES(TERNARY_HANDLERS) \
    ACCUMULATING_CODES(ACCUMULATING_HANDLERS) \
    REDUCTIONS(REDUCTION_HANDLERS)

#define HANDLER(name, statement) \
    DEFINE_FOR_KIND(FULL, name, statement) \
    DEFINE_FOR_KIND(SHORT, name, statement) \
    DEFINE_FOR_KIND(PARTIAL, name, statement)
ALL_HANDLERS
#undef HANDLER

#define HANDLER(name, statement) [SN_C_##name] = FULL_##name,
static handler *const FULL_handlers[SN_C_COUNT] = {ALL_HANDLERS};
#undef HANDLER
#define HANDLER(name, statement) [SN_C_##name] = SHORT_##name,
static handler *const SHORT_handlers[SN_C_COUNT] = {ALL_HANDLERS};
#undef HANDLER
#define HANDLER(name, statement) [SN_C_##name] = PARTIAL_##name,
static handler *const PARTIAL_handlers[SN_C_COUNT] = {ALL_HANDLERS};

INLINE void run_block(handler *const *table, const sn_cpu_code *code, char *const *places, int64_t column, int64_t end,
                      int64_t row) {
    table[code->opcode](code, places, column, end, row, NONE, NONE, NONE, NONE, NONE, NONE, NONE, NONE);
}

// Runs the columns from `column` to `end` of one row.
INLINE void run_stretch(const sn_cpu_code *codes, char *const *places, int64_t column, int64_t end, int64_t row) {
    const int64_t full = (int64_t)FULL * LANES, some = (int64_t)SHORT * LANES;
    for (; end - column >= full; column += full) run_block(FULL_handlers, codes, places, column, end, row);
    for (; end - column > LANES; column += some) run_block(SHORT_handlers, codes, places, column, end, row);
    if (column < end) run_block(PARTIAL_handlers, codes, places, column, end, row);
}

// The columns before the chain's output reaches a vector boundary, if it pays to take them first.
static int64_t columns_to_align(const sn_cpu_step *step, char *const *places, int64_t row) {
    const uintptr_t past = (uintptr_t)sn_cpu_at(places, &step->out, row, 0) % SN_VECTOR_BYTES;
    const sn_cpu_view *in = &step->in[0];
    if (in->place != SN_NONE && (uintptr_t)sn_cpu_at(places, in, row, 0) % SN_VECTOR_BYTES != past) return 0;
    return (int64_t)((SN_VECTOR_BYTES - past) % SN_VECTOR_BYTES / LANE_BYTES);
}

// A line that a row only partly fills cannot be streamed, and all the stores after it would wait while it is fetched.
INLINE void prefetch_if_shared(const char *edge) {
    if ((uintptr_t)edge % SN_CPU_LINE) prefetch_near((uintptr_t)edge);
}

// Rows of a few full blocks would spend much of their time on the general loop's branches. The last
// block ends with the row.
INLINE void run_full_blocks(const sn_cpu_code *codes, char *const *places, int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column += (int64_t)FULL * LANES)
            run_block(FULL_handlers, codes, places, sn_least(column, columns - (int64_t)FULL * LANES), columns, row);
}

// One full block that overlaps the one before is quicker than two short ones.
INLINE bool ends_with_full_block(const sn_cpu_step *step, int64_t columns) {
    const int64_t full = (int64_t)FULL * LANES;
    return columns > full && columns % full > (int64_t)(SHORT + PARTIAL) * LANES && step->may_repeat;
}

static void run_aligned_rows(const sn_cpu_step *step, char *const *places, int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; row++) {
        prefetch_if_shared(sn_cpu_at(places, &step->out, row, columns));
        if (row + 1 < rows) prefetch_if_shared(sn_cpu_at(places, &step->out, row + 1, 0));
        const int64_t first = columns_to_align(step, places, row);
        if (first) run_stretch(step->codes, places, 0, first, row);
        run_stretch(step->codes, places, first, columns, row);
    }
}

void OF_LEVEL(sn_chain)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    const sn_cpu_code *codes = step->codes;
    char *const *places = frame->places;
    if (columns >= ALIGNED_ROW && step->out.place != SN_NONE)
        run_aligned_rows(step, places, rows, columns);
    else if (columns % ((int64_t)FULL * LANES) == 0 || ends_with_full_block(step, columns))
        run_full_blocks(codes, places, rows, columns);
    else
        for (int64_t row = 0; row < rows; row++) run_stretch(codes, places, 0, columns, row);
}
