// Steps that reduce a tile where it lies, along its rows or across them, with the partial results in registers.
#include "cpu/simd/arithmetic.h"

typedef vreal combiner(vreal a, vreal x, vreal unused);

#define EVERY_OTHER_LANE(lane, first) (2 * (lane) + (first))

// Halves the lanes that each row has in a and in b.
INLINE vreal fold_pairs(combiner *combine, vreal a, vreal b) {
    return combine(SHUFFLE(a, b, EVERY_OTHER_LANE, 0), SHUFFLE(a, b, EVERY_OTHER_LANE, 1), NONE);
}

// Reduces a row of at least one vector to one. The last vector overlaps the one before.
INLINE vreal fold_to_vector(combiner *combine, vreal identity, const char *from, int64_t length) {
    enum { RUN = SN_CPU_SEQUENTIAL_TERMS * LANES };
    const int64_t whole = (length - 1) / LANES * LANES;
    const vint is_new = lane_numbers() >= (integer)(whole + LANES - length);
    vreal all = pick(is_new, load(from + (length - LANES) * LANE_BYTES), identity);
    for (int64_t at = 0; at < whole;) {
        const int64_t end = sn_cpu_min(at + RUN, whole);
        vreal run = identity;
        for (; at < end; at += LANES) run = combine(run, load(from + at * LANE_BYTES), NONE);
        all = combine(all, run, NONE);
    }
    return all;
}

// The same for up to LANES rows at once, of a few vectors each. Rows past the last repeat it.
INLINE void fold_to_vectors(combiner *combine, vreal identity, vreal *vectors, const char *from, int64_t row_step,
                            int64_t rows, int64_t length, int64_t ahead) {
    const char *starts[LANES];
    UNROLLED for (int i = 0; i < LANES; i++) starts[i] = from + sn_cpu_min(i, rows - 1) * row_step;
    const int64_t whole = (length - 1) / LANES * LANES;
    const vint is_inside = lane_numbers() < (integer)(length - whole);
    UNROLLED for (int i = 0; i < LANES; i++) vectors[i] =
        pick(is_inside, load_where(starts[i] + whole * LANE_BYTES, is_inside), identity);
    if (ahead) UNROLLED for (int i = 0; i < LANES; i++) prefetch_far((uintptr_t)starts[i] + whole * LANE_BYTES + ahead);
    for (int64_t at = 0; at < whole * LANE_BYTES; at += SN_VECTOR_BYTES) {
        if (ahead) UNROLLED for (int i = 0; i < LANES; i++) prefetch_far((uintptr_t)starts[i] + at + ahead);
        UNROLLED for (int i = 0; i < LANES; i++) vectors[i] = combine(vectors[i], load(starts[i] + at), NONE);
    }
}

// Each round halves both the vectors and the lanes that a row has in them.
INLINE void fold_along(combiner *combine, vreal identity, char *to, const char *from, int64_t row_step, int64_t rows,
                       int64_t length, int64_t ahead) {
    for (int64_t first = 0; first < rows; first += LANES) {
        vreal tree[2 * LANES - 1];
        fold_to_vectors(combine, identity, tree, from + first * row_step, row_step, rows - first, length, ahead);
        UNROLLED for (int64_t i = 0; i < LANES - 1; i++) tree[LANES + i] =
            fold_pairs(combine, tree[2 * i], tree[2 * i + 1]);
        store(to + first * LANE_BYTES, tree[2 * LANES - 2]);
    }
}

// The one row of a step that has no others, of any length.
INLINE void fold_row(combiner *combine, vreal identity, char *to, const char *from, int64_t length) {
    vreal all = length >= LANES ? fold_to_vector(combine, identity, from, length)
                                : pick(lane_numbers() < (integer)length, load_up_to(from, length), identity);
    UNROLLED for (int lanes = LANES; lanes > 1; lanes /= 2) all = fold_pairs(combine, all, all);
    store(to, all);
}

// Combines several rows into `to`, or with it. It writes whole vectors.
INLINE void fold_some_rows(combiner *combine, char *to, bool keeps, const char *from, int64_t row_step, int rows,
                           int64_t length, int64_t ahead) {
    for (int64_t column = 0; column < length; column += LANES) {
        const char *top = from + column * LANE_BYTES;
        vreal tree[2 * SN_CPU_FOLDED_ROWS - 1];
        if (ahead) UNROLLED for (int i = 0; i < rows; i++) prefetch_far((uintptr_t)top + i * row_step + ahead);
        UNROLLED for (int i = 0; i < rows; i++) tree[i] = load_up_to(top + i * row_step, length - column);
        UNROLLED for (int64_t i = 0; i < rows - 1; i++) tree[rows + i] = combine(tree[2 * i], tree[2 * i + 1], NONE);
        const vreal all = tree[2 * rows - 2];
        store(to + column * LANE_BYTES, keeps ? combine(load(to + column * LANE_BYTES), all, NONE) : all);
    }
}

INLINE void fold_across(combiner *combine, char *to, bool keeps, const char *from, int64_t row_step, int64_t rows,
                        int64_t length, int64_t ahead) {
    enum { MANY = SN_CPU_FOLDED_ROWS, FEW = 3 };
    int64_t row = 0;
    for (; row + MANY <= rows; row += MANY)
        fold_some_rows(combine, to, keeps || row, from + row * row_step, row_step, MANY, length, ahead);
    for (; row + FEW <= rows; row += FEW)
        fold_some_rows(combine, to, keeps || row, from + row * row_step, row_step, FEW, length, ahead);
    for (; row < rows; row++)
        fold_some_rows(combine, to, keeps || row, from + row * row_step, row_step, 1, length, ahead);
}

// The functions for each kind of reduction, in the order of their codes.

#define DEFINE_FOLDS(I, name, identity) \
    static void along_##I##name(char *to, const char *from, int64_t row_step, int64_t rows, int64_t length, \
                                int64_t ahead) { \
        if (row_step == 0) \
            fold_row(apply_##I##name, (vreal)(identity), to, from, length); \
        else \
            fold_along(apply_##I##name, (vreal)(identity), to, from, row_step, rows, length, ahead); \
    } \
    static void across_##I##name(char *to, bool keeps, const char *from, int64_t row_step, int64_t rows, \
                                 int64_t length, int64_t ahead) { \
        fold_across(apply_##I##name, to, keeps, from, row_step, rows, length, ahead); \
    }
REDUCTIONS(DEFINE_FOLDS)

#define FOLDS(I, name, identity) [SN_C_##I##ALONG_##name - SN_C_ALONG_ADD] = {along_##I##name, across_##I##name},
static const struct folds {
    __typeof__(along_ADD) *along;
    __typeof__(across_ADD) *across;
} folds[] = {REDUCTIONS(FOLDS)};

void OF_LEVEL(sn_fold_along)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    const sn_cpu_view *in = &step->in[0];
    folds[step->along - SN_C_ALONG_ADD].along(frame->places[step->out.place], frame->places[in->place], in->row_step,
                                              rows, in->column_step ? columns : LANES, step->ahead);
}

// Short rows that lie end to end are first taken many at a time as one, so that they fill the vectors.
void OF_LEVEL(sn_fold_across)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    enum { JOINED = SN_CPU_JOINED_ROWS };
    const struct folds *fold = &folds[step->along - SN_C_ALONG_ADD];
    const int64_t row_step = step->in[0].row_step;
    const bool joins = row_step == columns * LANE_BYTES && columns < SN_CPU_JOINED_BELOW && rows >= (int64_t)4 * JOINED;
    const int64_t joined = joins ? rows / JOINED * JOINED : 0;
    char *to = frame->places[step->out.place];
    const char *from = frame->places[step->in[0].place];
    if (joins) {
        vreal partial[JOINED * SN_CPU_JOINED_BELOW / LANES];
        fold->across((char *)partial, false, from, JOINED * row_step, rows / JOINED, JOINED * columns, step->ahead);
        fold->across(to, false, (char *)partial, row_step, JOINED, columns, 0);
    }
    fold->across(to, joins, from + joined * row_step, row_step, rows - joined, columns, step->ahead);
}
