// The folds of fold.h.
#include "cpu/fold.h"

#include "cpu/simd/arithmetic.h"
#include "cpu/simd/bytes.h"
#include "cpu/simd/permute.h"

enum { WIDTH = SN_VECTOR_BYTES };
enum { IN_ORDER_VECTORS = 3 }; // from which a row that is far away is better read alone, on Zen 4

// What a fold does. It is a constant wherever it is used.
typedef struct kind {
    vreal identity;
    operation *combine;
    vreal (*widen)(const char *from, int count); // NULL for elements that are as wide as the results
    int element_size, size;                      // a result is a lane or a byte
} kind;

#if NARROW
INLINE vreal widen_f16(const char *from, int count) {
    return from_f16(load_vhalves(from, count));
}

INLINE vreal widen_bf16(const char *from, int count) {
    return from_bf16(load_vhalves(from, count));
}

INLINE vreal widen_u8(const char *from, int count) {
    return (vreal)widen_bytes(load_vbytes(from, count));
}
#endif

INLINE int64_t lanes_of(kind k) {
    return WIDTH / k.size;
}

INLINE vreal load_vector(kind k, const char *row, int64_t column) {
    const char *from = row + column * k.element_size;
    return k.widen ? k.widen(from, LANES) : load(from);
}

// Up to a vector of elements, and the identity after them.
INLINE vreal load_some(kind k, const char *row, int64_t column, int64_t count) {
    const char *from = row + column * k.element_size;
    if (k.size == 1) return pick((vint)(byte_numbers() < (uint8_t)count), load_part(from, (int)count), k.identity);
    const vint is_inside = lane_numbers() < (integer)count;
    return pick(is_inside, k.widen ? k.widen(from, (int)count) : load_where(from, is_inside), k.identity);
}

// Along rows.

// Halves the lanes that each row has in a and in b.
INLINE vreal fold_pairs(kind k, vreal a, vreal b) {
    return k.combine(SHUFFLE(a, b, EVERY_OTHER_LANE, 0), SHUFFLE(a, b, EVERY_OTHER_LANE, 1), NONE);
}

// Stores a result from each lane, which for bytes still holds four partial ones.
INLINE void store_results(__attribute__((unused)) kind k, char *to, vreal results) {
#if NARROW
    if (k.size == 1) {
        results = k.combine(results, (vreal)((vnat)results >> 16), NONE);
        results = k.combine(results, (vreal)((vnat)results >> 8), NONE);
        store_vbytes(to, narrow_to_bytes((vint)results & UINT8_MAX), LANES);
        return;
    }
#endif
    store(to, results);
}

// Two vectors of a row's elements, in any order. Pairs of bf16 come apart without leaving their lanes.
INLINE void load_two(kind k, vreal *two, const char *row, int64_t column) {
#if NARROW
    if (k.widen == widen_bf16) {
        const vnat pairs = (vnat)load(row + column * k.element_size);
        two[0] = (vreal)(pairs << 16);
        two[1] = (vreal)(pairs >> 16 << 16);
        return;
    }
#endif
    two[0] = load_vector(k, row, column);
    two[1] = load_vector(k, row, column + lanes_of(k));
}

// Reduces a row to a vector: by blocks as trees, then runs of those, then the runs.
INLINE vreal fold_long_row(kind k, const char *row, int64_t length) {
    enum { BLOCK = SN_CPU_BLOCK_VECTORS };
    const int64_t lanes = lanes_of(k), whole = (length - 1) / lanes * lanes, blocks = whole / lanes / BLOCK;
    vreal all = k.identity, rest = k.identity;
    for (int64_t block = 0; block < blocks;) {
        vreal run = k.identity;
        for (const int64_t end = sn_least(block + SN_CPU_SEQUENTIAL_TERMS, blocks); block < end; block++) {
            vreal terms[BLOCK];
            UNROLLED for (int i = 0; i < BLOCK; i += 2) load_two(k, terms + i, row, (block * BLOCK + i) * lanes);
            run = k.combine(run, combine_tree(terms, BLOCK, k.combine), NONE);
        }
        all = k.combine(all, run, NONE);
    }
    for (int64_t column = blocks * BLOCK * lanes; column < whole; column += lanes)
        rest = k.combine(rest, load_vector(k, row, column), NONE);
    return k.combine(all, k.combine(rest, load_some(k, row, whole, length - whole), NONE), NONE);
}

// Gives what fold_short_rows would, but reads the row from end to end, which lets the hardware's prefetcher join in.
INLINE vreal fold_far_row(kind k, const char *row, int64_t whole, const sn_cpu_rows *from) {
    vreal all = load_some(k, row, whole, from->length - whole);
    for (int64_t column = 0; column < whole; column += lanes_of(k)) {
        prefetch_far((uintptr_t)row + column * k.element_size + from->ahead);
        all = k.combine(all, load_vector(k, row, column), NONE);
    }
    prefetch_far((uintptr_t)row + whole * k.element_size + from->ahead);
    return all;
}

// Reduces LANES short rows from number `first` to a vector each. Rows past the last repeat it.
INLINE void fold_short_rows(kind k, vreal *vectors, const sn_cpu_rows *from, int64_t first) {
    const int64_t whole = (from->length - 1) / lanes_of(k) * lanes_of(k);
    const char *rows[LANES];
    if (first + LANES <= from->count)
        UNROLLED for (int i = 0; i < LANES; i++) rows[i] = from->first + (first + i) * from->step;
    else
        UNROLLED for (int i = 0; i < LANES; i++) rows[i] =
            from->first + sn_least(first + i, from->count - 1) * from->step;
    if (from->ahead && whole >= IN_ORDER_VECTORS * lanes_of(k)) {
        for (int i = 0; i < LANES; i++) vectors[i] = fold_far_row(k, rows[i], whole, from);
        return;
    }
    for (int64_t at = 0; from->ahead && at < from->length * k.element_size; at += SN_CPU_LINE)
        UNROLLED for (int i = 0; i < LANES; i++) prefetch_far((uintptr_t)rows[i] + at + from->ahead);
    UNROLLED for (int i = 0; i < LANES; i++) vectors[i] = load_some(k, rows[i], whole, from->length - whole);
    for (int64_t column = 0; column < whole; column += lanes_of(k))
        UNROLLED for (int i = 0; i < LANES; i++) vectors[i] =
            k.combine(vectors[i], load_vector(k, rows[i], column), NONE);
}

// Each round halves both the vectors and the lanes that a row has in them.
INLINE vreal fold_lanes(kind k, vreal *tree) {
    UNROLLED for (int64_t i = 0; i < LANES - 1; i++) tree[LANES + i] = fold_pairs(k, tree[2 * i], tree[2 * i + 1]);
    return tree[2 * LANES - 2];
}

// Read as integers, a row of halves has its extremes and any NaN among three elements: the greatest as a signed number,
// and the least and the greatest as unsigned ones. Finding those for each lane needs no widening.
INLINE vreal fold_extreme_halves(kind k, const char *row, int64_t length) {
#if NARROW && !PORTABLE
    enum { HALVES = 2 * LANES };
    typedef int16_t vshorts __attribute__((vector_size(WIDTH)));
    vshorts greatest_signed = (vshorts)load(row + (length - HALVES) * 2);
    vshorts least_bits = greatest_signed, greatest_bits = greatest_signed;
#pragma GCC unroll 4
    for (int64_t column = 0; column < length - HALVES; column += HALVES) {
        const vreal halves = in_order(load(row + column * 2));
        greatest_signed = (vshorts)X86_BYTES(max_epi16, greatest_signed, halves);
        least_bits = (vshorts)X86_BYTES(min_epu16, least_bits, halves);
        greatest_bits = (vshorts)X86_BYTES(max_epu16, greatest_bits, halves);
    }
    const vreal candidates[] = {in_order((vreal)greatest_signed), in_order((vreal)least_bits),
                                in_order((vreal)greatest_bits)};
    return fold_long_row(k, (const char *)candidates, INT64_C(3) * HALVES);
#else
    return fold_long_row(k, row, length);
#endif
}

// A row's result has the same bits whichever rows go with it.
INLINE void fold_along(kind k, char *to, const sn_cpu_rows *from) {
    if (from->length > SN_CPU_SEQUENTIAL_TERMS * lanes_of(k) || from->step == 0) {
        for (int64_t row = 0; row < from->count; row++) {
            const char *first = from->first + row * from->step;
            const bool condenses = k.element_size == 2 && k.combine != apply_ADD && from->length >= WIDTH;
            vreal all = condenses ? fold_extreme_halves(k, first, from->length) : fold_long_row(k, first, from->length);
            UNROLLED for (int lanes = LANES; lanes > 1; lanes /= 2) all = fold_pairs(k, all, all);
            char results[WIDTH];
            store_results(k, results, all);
            memcpy(to + row * k.size, results, k.size);
        }
        return;
    }
    for (int64_t first = 0; first < from->count; first += LANES) {
        vreal tree[2 * LANES - 1];
        fold_short_rows(k, tree, from, first);
        store_results(k, to + first * k.size, fold_lanes(k, tree));
    }
}

// Across rows.

INLINE vreal sum_of_products(const vreal *a, const vreal *b, int count) {
    if (count == 1) return a[0] * b[0];
    vreal pairs[SN_CPU_FOLDED_ROWS / 2];
    UNROLLED for (int64_t i = 0; i < count / 2; i++) pairs[i] = fused(a[2 * i], b[2 * i], a[2 * i + 1] * b[2 * i + 1]);
    return combine_tree(pairs, count / 2, apply_ADD);
}

// A factor for each row. `first` is NULL, as a constant, in a fold that has none.
typedef struct weights {
    const char *first;
    int64_t step;
} weights;

// Combines `count` rows from number `first` into `to`, or with it.
INLINE void fold_some_rows(kind k, char *to, bool keeps, const sn_cpu_rows *from, weights w, int64_t first, int count) {
    const int64_t step = from->step, length = from->length, ahead = from->ahead;
    const char *top = from->first + first * step;
    vreal factors[SN_CPU_FOLDED_ROWS] = {0};
    if (w.first) UNROLLED for (int i = 0; i < count; i++) factors[i] = load_number(w.first + (first + i) * w.step);
    for (int64_t column = 0; column < length; column += lanes_of(k), to += WIDTH) {
        if (ahead)
            UNROLLED for (int i = 0; i < count; i++)
                prefetch_far((uintptr_t)top + i * step + column * k.element_size + ahead);
        vreal terms[SN_CPU_FOLDED_ROWS];
        if (length - column >= lanes_of(k))
            UNROLLED for (int i = 0; i < count; i++) terms[i] = load_vector(k, top + i * step, column);
        else
            UNROLLED for (int i = 0; i < count; i++) terms[i] = load_some(k, top + i * step, column, length - column);
        const vreal all = w.first ? sum_of_products(terms, factors, count) : combine_tree(terms, count, k.combine);
        store(to, keeps || first ? k.combine(load(to), all, NONE) : all);
    }
}

INLINE void fold_across(kind k, char *to, bool keeps, const sn_cpu_rows *from, weights w) {
    enum { MANY = SN_CPU_FOLDED_ROWS };
    int64_t row = 0;
    for (; row + MANY <= from->count; row += MANY) fold_some_rows(k, to, keeps, from, w, row, MANY);
    for (; row + 2 <= from->count; row += 2) fold_some_rows(k, to, keeps, from, w, row, 2);
    if (row < from->count) fold_some_rows(k, to, keeps, from, w, row, 1);
}

INLINE void sum_weighted(vreal (*widen)(const char *, int), char *to, const sn_cpu_rows *from, weights w) {
    if (!w.first) __builtin_unreachable(); // which spares the loops a test
    fold_across((kind){splat(-0.0F), apply_ADD, widen, widen ? 2 : LANE_BYTES, LANE_BYTES}, to, false, from, w);
}

static void fold_weighted(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    const sn_cpu_rows from = sn_cpu_rows_of(step, frame, rows, columns);
    const weights w = {frame->places[step->in[1].place], step->in[1].row_step};
    char *to = frame->places[step->out.place];
    switch (step->instr->type) {
#if NARROW
    case SN_F16: sum_weighted(widen_f16, to, &from, w); break;
    case SN_BF16: sum_weighted(widen_bf16, to, &from, w); break;
#endif
    default: sum_weighted(NULL, to, &from, w);
    }
}

// The folds.

#define DEFINE_FOLD(name, results, combine, identity, widen, element_size, size) \
    static void along_##name(char *to, const sn_cpu_rows *from) { \
        fold_along((kind){(vreal)(identity), combine, widen, element_size, size}, to, from); \
    } \
    static void across_##name(char *to, bool keeps, const sn_cpu_rows *from) { \
        fold_across((kind){(vreal)(identity), combine, widen, element_size, size}, to, keeps, from, \
                    (weights){NULL, 0}); \
    } \
    static const sn_cpu_fold fold_##name = {along_##name, across_##name,  fold_weighted, \
                                            element_size, WIDTH / (size), &fold_##results};

#define DEFINE_LANE_FOLD(I, name, identity) \
    DEFINE_FOLD(I##name, I##name, apply_##I##name, identity, NULL, LANE_BYTES, LANE_BYTES)
REDUCTIONS(DEFINE_LANE_FOLD)

#if NARROW
#define DEFINE_HALF_FOLDS(type) \
    DEFINE_FOLD(sum_##type, ADD, apply_ADD, splat(-0.0F), widen_##type, 2, LANE_BYTES) \
    DEFINE_FOLD(max_##type, MAX, apply_MAX, splat(-INFINITY), widen_##type, 2, LANE_BYTES) \
    DEFINE_FOLD(min_##type, MIN, apply_MIN, splat(INFINITY), widen_##type, 2, LANE_BYTES)
DEFINE_HALF_FOLDS(f16)
DEFINE_HALF_FOLDS(bf16)
DEFINE_FOLD(sum_u8, IADD, apply_IADD, splat_int(0), widen_u8, 1, LANE_BYTES)

// A bool in memory may be any byte. Every reduction has two terms or more, and combining them makes it 0 or 1.
#define DEFINE_BYTE_FOLD(name, extreme, identity, most) \
    INLINE vreal combine_##name(vreal a, vreal x, __attribute__((unused)) vreal unused) { \
        const vbyte result = extreme((vbyte)a, (vbyte)x); \
        return (vreal)((most) == UINT8_MAX ? result : least(result, (vbyte){0} + (most))); \
    } \
    DEFINE_FOLD(name, name, combine_##name, splat_int(identity), NULL, 1, 1)
DEFINE_BYTE_FOLD(max_bytes, greatest, 0, UINT8_MAX)
DEFINE_BYTE_FOLD(min_bytes, least, -1, UINT8_MAX)
DEFINE_BYTE_FOLD(any, greatest, 0, 1)
DEFINE_BYTE_FOLD(all, least, -1, 1)
#endif

const sn_cpu_fold *OF_LEVEL(sn_find_fold)(sn_op_id op, sn_dtype elements, int size) {
    static const sn_cpu_fold *const in_lanes[SN_DTYPE_COUNT][4] = {
        [NARROW ? SN_F32 : SN_F64] = {&fold_ADD, &fold_MUL, &fold_MAX, &fold_MIN},
        [NARROW ? SN_I32 : SN_I64] = {&fold_IADD, &fold_IMUL, &fold_IMAX, &fold_IMIN},
#if NARROW
        [SN_F16] = {&fold_sum_f16, NULL, &fold_max_f16, &fold_min_f16},
        [SN_BF16] = {&fold_sum_bf16, NULL, &fold_max_bf16, &fold_min_bf16},
        [SN_U8] = {&fold_sum_u8},
#endif
    };
#if NARROW
    if (size == 1 && elements == SN_BOOL) return op == SN_OP_MAXIMUM ? &fold_any : &fold_all;
    if (size == 1) return op == SN_OP_MAXIMUM ? &fold_max_bytes : &fold_min_bytes;
#endif
    return size == LANE_BYTES ? in_lanes[elements][sn_cpu_fold_number(op)] : NULL;
}
