// Steps that reduce a tile where it lies, along its rows or across them, with the partial results in registers.
#include "cpu/simd/arithmetic.h"
#include "cpu/simd/bytes.h"

enum { WIDTH = SN_VECTOR_BYTES };

// One kind of reduction. It is a constant wherever it is used.
typedef struct kind {
    vreal (*combine)(vreal a, vreal x, vreal unused);
    vreal identity;
    int size; // of an element: a lane's, or 1
} kind;

// Rows of contiguous elements. Everything is in bytes.
typedef struct source {
    const char *first;
    int64_t row_step, rows, length;
    int64_t ahead; // how far to prefetch, or 0
} source;

// A mask of a vector's first bytes.
INLINE vint first_bytes(kind k, int64_t count) {
    if (k.size == LANE_BYTES) return lane_numbers() < (integer)(count / LANE_BYTES);
    vbyte numbers;
    for (int i = 0; i < WIDTH; i++) numbers[i] = (uint8_t)i;
    return (vint)(numbers < (uint8_t)count);
}

// Up to a vector of bytes, and the identity after them.
INLINE vreal load_first(kind k, const char *from, int64_t count) {
    const vint mask = first_bytes(k, count);
    return pick(mask, k.size == LANE_BYTES ? load_where(from, mask) : load_part(from, (int)count), k.identity);
}

// Along rows.

#define EVERY_OTHER_LANE(lane, first) (2 * (lane) + (first))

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

// Reduces LANES rows from number `first` to a vector each. Rows past the last repeat it.
INLINE void fold_to_vectors(kind k, vreal *vectors, const source *from, int64_t first) {
    const int64_t whole = (from->length - 1) / WIDTH * WIDTH, ahead = from->ahead;
    const char *starts[LANES];
    if (first + LANES <= from->rows)
        UNROLLED for (int i = 0; i < LANES; i++) starts[i] = from->first + (first + i) * from->row_step;
    else
        UNROLLED for (int i = 0; i < LANES; i++) starts[i] =
            from->first + sn_cpu_min(first + i, from->rows - 1) * from->row_step;
    UNROLLED for (int i = 0; i < LANES; i++) vectors[i] = load_first(k, starts[i] + whole, from->length - whole);
    if (ahead) UNROLLED for (int i = 0; i < LANES; i++) prefetch_far((uintptr_t)starts[i] + whole + ahead);
    for (int64_t at = 0; at < whole; at += WIDTH) {
        if (ahead) UNROLLED for (int i = 0; i < LANES; i++) prefetch_far((uintptr_t)starts[i] + at + ahead);
        UNROLLED for (int i = 0; i < LANES; i++) vectors[i] = k.combine(vectors[i], load(starts[i] + at), NONE);
    }
}

// Each round halves both the vectors and the lanes that a row has in them.
INLINE void fold_rows(kind k, char *to, const source *from) {
    for (int64_t first = 0; first < from->rows; first += LANES) {
        vreal tree[2 * LANES - 1];
        fold_to_vectors(k, tree, from, first);
        UNROLLED for (int64_t i = 0; i < LANES - 1; i++) tree[LANES + i] = fold_pairs(k, tree[2 * i], tree[2 * i + 1]);
        store_results(k, to + first * k.size, tree[2 * LANES - 2]);
    }
}

// A row on its own may be longer, and so is combined in runs.
INLINE void fold_row(kind k, char *to, const source *from) {
    enum { RUN = SN_CPU_SEQUENTIAL_TERMS * WIDTH };
    const int64_t whole = (from->length - 1) / WIDTH * WIDTH;
    vreal all = load_first(k, from->first + whole, from->length - whole);
    for (int64_t at = 0; at < whole;) {
        vreal run = k.identity;
        for (const int64_t end = sn_cpu_min(at + RUN, whole); at < end; at += WIDTH)
            run = k.combine(run, load(from->first + at), NONE);
        all = k.combine(all, run, NONE);
    }
    UNROLLED for (int lanes = LANES; lanes > 1; lanes /= 2) all = fold_pairs(k, all, all);
    store_results(k, to, all);
}

// Across rows.

// Combines one vector's worth, or less, of `count` rows as a tree.
INLINE vreal fold_column(kind k, const char *top, int64_t row_step, int count, int64_t bytes) {
    vreal tree[2 * SN_CPU_FOLDED_ROWS - 1];
    UNROLLED for (int i = 0; i < count; i++) tree[i] =
        bytes == WIDTH ? load(top + i * row_step) : load_first(k, top + i * row_step, bytes);
    UNROLLED for (int64_t i = 0; i < count - 1; i++) tree[count + i] = k.combine(tree[2 * i], tree[2 * i + 1], NONE);
    return tree[2 * count - 2];
}

// Combines `count` rows from number `first` into `to`, or with it.
INLINE void fold_some_rows(kind k, char *to, bool keeps, const source *from, int64_t first, int count) {
    const int64_t row_step = from->row_step, length = from->length, ahead = from->ahead;
    const char *row = from->first + first * row_step;
    for (int64_t at = 0; at < length; at += WIDTH) {
        if (ahead) UNROLLED for (int i = 0; i < count; i++) prefetch_far((uintptr_t)row + at + i * row_step + ahead);
        const vreal all = length - at >= WIDTH ? fold_column(k, row + at, row_step, count, WIDTH)
                                               : fold_column(k, row + at, row_step, count, length - at);
        store(to + at, keeps || first ? k.combine(load(to + at), all, NONE) : all);
    }
}

INLINE void fold_columns(kind k, char *to, bool keeps, const source *from) {
    enum { MANY = SN_CPU_FOLDED_ROWS };
    int64_t row = 0;
    for (; row + MANY <= from->rows; row += MANY) fold_some_rows(k, to, keeps, from, row, MANY);
    for (; row + 2 <= from->rows; row += 2) fold_some_rows(k, to, keeps, from, row, 2);
    if (row < from->rows) fold_some_rows(k, to, keeps, from, row, 1);
}

// The functions for each kind.

typedef struct folds {
    void (*along)(char *to, const source *from);
    void (*across)(char *to, bool keeps, const source *from);
} folds;

#define DEFINE_FOLDS(name, combine, identity, size) \
    static void along_##name(char *to, const source *from) { \
        if (from->row_step == 0) \
            fold_row((kind){combine, (vreal)(identity), size}, to, from); \
        else \
            fold_rows((kind){combine, (vreal)(identity), size}, to, from); \
    } \
    static void across_##name(char *to, bool keeps, const source *from) { \
        fold_columns((kind){combine, (vreal)(identity), size}, to, keeps, from); \
    }
#define DEFINE_LANE_FOLDS(I, name, identity) DEFINE_FOLDS(I##name, apply_##I##name, identity, LANE_BYTES)
REDUCTIONS(DEFINE_LANE_FOLDS)

#if NARROW
INLINE vreal greatest_bytes(vreal a, vreal x, __attribute__((unused)) vreal unused) {
    return (vreal)greatest((vbyte)a, (vbyte)x);
}

INLINE vreal least_bytes(vreal a, vreal x, __attribute__((unused)) vreal unused) {
    return (vreal)least((vbyte)a, (vbyte)x);
}

DEFINE_FOLDS(greatest, greatest_bytes, splat_int(0), 1)
DEFINE_FOLDS(least, least_bytes, splat_int(-1), 1)
#endif

#define LANE_FOLDS(I, name, identity) [SN_C_##I##ALONG_##name - SN_C_ALONG_ADD] = {along_##I##name, across_##I##name},

static const folds *folds_of(sn_cpu_opcode along, __attribute__((unused)) int size) {
    static const folds of_lanes[] = {REDUCTIONS(LANE_FOLDS)};
#if NARROW
    static const folds of_bytes[] = {{along_greatest, across_greatest}, {along_least, across_least}};
    if (size == 1) return &of_bytes[along == SN_C_IALONG_MIN];
#endif
    return &of_lanes[along - SN_C_ALONG_ADD];
}

void OF_LEVEL(sn_fold_along)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    const sn_cpu_view *in = &step->in[0];
    const source from = {frame->places[in->place], in->row_step, rows, in->column_step ? columns * step->size : WIDTH,
                         step->ahead};
    folds_of(step->along, step->size)->along(frame->places[step->out.place], &from);
}

// Short rows that lie end to end are first taken many at a time as one, so that they fill the vectors.
void OF_LEVEL(sn_fold_across)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    enum { JOINED = SN_CPU_JOINED_ROWS };
    const folds *fold = folds_of(step->along, step->size);
    char *to = frame->places[step->out.place];
    source from = {frame->places[step->in[0].place], step->in[0].row_step, rows, columns * step->size, step->ahead};
    const bool joins = from.row_step == from.length && columns < SN_CPU_JOINED_BELOW && rows >= (int64_t)4 * JOINED;
    if (joins) {
        vreal partial[JOINED * SN_CPU_JOINED_BELOW / LANES];
        const int64_t length = JOINED * from.length;
        fold->across((char *)partial, false, &(source){from.first, length, rows / JOINED, length, from.ahead});
        fold->across(to, false, &(source){(char *)partial, from.length, JOINED, from.length, 0});
        from.first += rows / JOINED * length;
        from.rows %= JOINED;
    }
    fold->across(to, joins, &from);
}

void OF_LEVEL(sn_fold_two)(sn_cpu_opcode along, int size, char *to, const char *first, const char *second,
                           int64_t columns) {
    folds_of(along, size)->across(to, false, &(source){first, second - first, 2, columns * size, 0});
}
