// The step that finds the first position of each row's extreme, in one pass (whole_rows.h).
//
// Elements are compared as keys, of which the greatest is sought: a search for the least turns their order over first.
#include <sinter/runtime.h>

#include "cpu/simd/convert.h"
#include "cpu/simd/permute.h"
#include "cpu/whole_rows.h"

enum {
    GROUP = 4,                 // vectors that share one comparison with the best so far
    THREAD_ELEMENTS = 1 << 17, // of one row, that repay another thread
    MOST_PARTS = 64,
    LINES_AT_ONCE = 8,
    SPAN = GROUP * LANES,
    SHORT_ROW = 4 * SPAN, // that is sooner read twice than remembered
};

typedef struct keys {
    const char *first;
    int64_t count;
    vint flip; // the bits that turn the order over, or none
} keys;

INLINE keys moved(keys row, int64_t bytes) {
    row.first += bytes;
    return row;
}

INLINE vreal load_keys(keys row, sn_dtype dtype, int64_t at, int count) {
    const char *from = row.first + at * (int64_t)sn_element_size(dtype);
    vint value;
    switch (dtype) {
#if NARROW
    case SN_F16: value = (vint)from_f16(load_vhalves(from, count)); break;
    case SN_BF16: value = (vint)from_bf16(load_vhalves(from, count)); break;
    case SN_U8: value = widen_bytes(load_vbytes(from, count)); break;
    case SN_BOOL: value = minimum_int(widen_bytes(load_vbytes(from, count)), splat_int(1)); break;
#endif
    default: value = (vint)load_up_to(from, count);
    }
    return (vreal)(value ^ row.flip);
}

// A NaN is greater than any number, and equal to any other NaN.
INLINE vreal greater_of(sn_dtype dtype, vreal a, vreal b) {
    return sn_is_float(dtype) ? maximum(a, b) : (vreal)maximum_int((vint)a, (vint)b);
}

INLINE vint exceeds(sn_dtype dtype, vreal a, vreal b) {
    return sn_is_float(dtype) ? ~(a <= b) & ~is_nan(b) : (vint)a > (vint)b;
}

// The lanes of `a` that are as great as `greatest`, which none exceeds.
INLINE vint reaches(sn_dtype dtype, vreal a, vreal greatest) {
    return sn_is_float(dtype) ? (a == greatest) | is_nan(a) : (vint)a == (vint)greatest;
}

INLINE vreal spread_greatest(sn_dtype dtype, vreal a) {
    if (LANES > 8) a = greater_of(dtype, a, SHUFFLE(a, a, OPPOSITE_LANE, 8));
    if (LANES > 4) a = greater_of(dtype, a, SHUFFLE(a, a, OPPOSITE_LANE, 4));
    if (LANES > 2) a = greater_of(dtype, a, SHUFFLE(a, a, OPPOSITE_LANE, 2));
    return greater_of(dtype, a, SHUFFLE(a, a, OPPOSITE_LANE, 1));
}

// Where a group's vector starts. In a row that is shorter than a group, the later ones overlap.
INLINE int64_t start_of(int64_t which, int64_t span) {
    return sn_least(which * LANES, span - LANES);
}

INLINE vreal greatest_in_group(keys row, sn_dtype dtype, int64_t at, int64_t span) {
    vreal values[GROUP];
    UNROLLED for (int i = 0; i < GROUP; i++) values[i] = in_order(load_keys(row, dtype, at + start_of(i, span), LANES));
    return greater_of(dtype, greater_of(dtype, values[0], values[1]), greater_of(dtype, values[2], values[3]));
}

// Gives `otherwise` if no element of the group is so great.
INLINE int64_t find_in_group(keys row, sn_dtype dtype, int64_t at, int64_t span, vreal greatest, int64_t otherwise) {
    uint64_t bits = 0;
    UNROLLED for (int i = 0; i < GROUP; i++) bits |=
        lane_bits(reaches(dtype, load_keys(row, dtype, at + start_of(i, span), LANES), greatest)) << start_of(i, span);
    // Which group it is cannot be predicted, so this has no branch.
    const int64_t found = at + __builtin_ctzll(bits | UINT64_C(1) << 63);
    return otherwise + ((found - otherwise) & -(int64_t)(bits != 0));
}

// Each lane remembers the first group in which it saw its best. The last group overlaps the one before.
INLINE int64_t search_groups(keys row, sn_dtype dtype) {
    vreal best = greatest_in_group(row, dtype, 0, SPAN);
    vint groups = splat_int(0);
    for (int64_t next = SPAN; next < row.count; next += SPAN) {
        const int64_t at = sn_least(next, row.count - SPAN);
        const vreal value = greatest_in_group(row, dtype, at, SPAN);
        const vint is_better = exceeds(dtype, value, best);
        best = pick(is_better, value, best);
        groups = pick_int(is_better, splat_int((integer)at), groups);
    }
    const vreal greatest = spread_greatest(dtype, best);
    const int64_t first = smallest(pick_int(reaches(dtype, best, greatest), groups, splat_int(INTEGER_MAX)));
    return find_in_group(row, dtype, first, SPAN, greatest, first);
}

// A short row as one vector, which for a row of less than one is the row itself.
INLINE vreal load_short_row(keys row, sn_dtype dtype) {
    if (row.count >= LANES) {
        const int64_t span = sn_least(row.count, SPAN);
        vreal best = greatest_in_group(row, dtype, row.count - span, span);
        for (int64_t at = 0; at + SPAN < row.count; at += SPAN)
            best = greater_of(dtype, best, greatest_in_group(row, dtype, at, SPAN));
        return best;
    }
    const vreal lowest = sn_is_float(dtype) ? splat(-INFINITY) : (vreal)splat_int(INTEGER_MIN);
    return pick(lane_numbers() < (integer)row.count, load_keys(row, dtype, 0, (int)row.count), lowest);
}

INLINE int64_t find_in_short_row(keys row, sn_dtype dtype, vreal greatest) {
    const int64_t span = sn_least(row.count, SPAN);
    int64_t position = find_in_group(row, dtype, row.count - span, span, greatest, 0);
    for (int64_t at = (sn_pieces(row.count, SPAN) - 2) * SPAN; at >= 0; at -= SPAN)
        position = find_in_group(row, dtype, at, SPAN, greatest, position);
    return position;
}

// Up to LANES short rows, whose lanes are folded together.
INLINE void search_short_rows(int32_t *positions, keys row, sn_dtype dtype, int64_t row_step, int64_t rows) {
    vreal tree[2 * LANES - 1];
    for (int64_t i = 0; i < LANES; i++) {
        const keys own = moved(row, sn_least(i, rows - 1) * row_step);
        for (int64_t done = 0; done < row.count * (int64_t)sn_element_size(dtype); done += SN_CPU_LINE)
            prefetch_near((uintptr_t)own.first + row_step * LANES + done);
        tree[i] = load_short_row(own, dtype);
    }
    UNROLLED for (int64_t i = 0; i < LANES - 1; i++) tree[LANES + i] =
        greater_of(dtype, SHUFFLE(tree[2 * i], tree[2 * i + 1], EVERY_OTHER_LANE, 0),
                   SHUFFLE(tree[2 * i], tree[2 * i + 1], EVERY_OTHER_LANE, 1));
    for (int64_t i = 0; i < rows; i++) {
        const vreal greatest = load_number((const real *)&tree[2 * LANES - 2] + i);
        positions[i] = (int32_t)(row.count < LANES ? __builtin_ctzll(lane_bits(reaches(dtype, tree[i], greatest)))
                                                   : find_in_short_row(moved(row, i * row_step), dtype, greatest));
    }
}

INLINE void search_rows_of(sn_dtype dtype, int32_t *positions, keys row, int64_t row_step, int64_t rows) {
    if (row.count > SHORT_ROW) {
        for (int64_t i = 0; i < rows; i++) positions[i] = (int32_t)search_groups(moved(row, i * row_step), dtype);
        return;
    }
    for (int64_t i = 0; i < rows; i += LANES)
        search_short_rows(positions + i, moved(row, i * row_step), dtype, row_step, sn_least(rows - i, LANES));
}

static keys keys_of(const sn_cpu_whole_rows *whole, const char *first, int64_t count) {
    return (keys){first, count, splat_int(!whole->seeks_least ? 0 : sn_is_float(whole->dtype) ? INTEGER_MIN : -1)};
}

// Calls function(dtype, arguments...) with the dtype as a constant.
#if NARROW
#define WITH_DTYPE(dtype, function, ...) \
    ((dtype) == SN_F32    ? function(SN_F32, __VA_ARGS__) \
     : (dtype) == SN_F16  ? function(SN_F16, __VA_ARGS__) \
     : (dtype) == SN_BF16 ? function(SN_BF16, __VA_ARGS__) \
     : (dtype) == SN_U8   ? function(SN_U8, __VA_ARGS__) \
     : (dtype) == SN_BOOL ? function(SN_BOOL, __VA_ARGS__) \
                          : function(SN_I32, __VA_ARGS__))
#else
#define WITH_DTYPE(dtype, function, ...) \
    ((dtype) == SN_F64 ? function(SN_F64, __VA_ARGS__) : function(SN_I64, __VA_ARGS__))
#endif

static void search_rows(int32_t *positions, const sn_cpu_whole_rows *whole, const char *first, int64_t count,
                        int64_t row_step, int64_t rows) {
    WITH_DTYPE(whole->dtype, search_rows_of, positions, keys_of(whole, first, count), row_step, rows);
}

// Side by side. A line holds the element at one position of each row.

typedef struct leaders {
    vreal best;
    vint positions;
} leaders;

// Takes `count` rows from number `at` through the lines from `first` to below `end`.
INLINE void meet_lines(leaders *so_far, keys line, sn_dtype dtype, int64_t step, int64_t first, int64_t end, int64_t at,
                       int count) {
    leaders own = first ? *so_far : (leaders){load_keys(line, dtype, at, count), splat_int(0)};
    vint position = splat_int((integer)sn_most(first, 1));
    for (int64_t i = sn_most(first, 1); i < end; i++, position += 1) {
        const vreal value = load_keys(moved(line, i * step), dtype, at, count);
        const vint is_better = exceeds(dtype, value, own.best);
        own = (leaders){greater_of(dtype, value, own.best), pick_int(is_better, position, own.positions)};
    }
    *so_far = own;
}

// Writes whole vectors. A few lines are read at a time, which are as many streams as the hardware follows.
INLINE void search_lines_of(sn_dtype dtype, int32_t *positions, keys line, int64_t step, int64_t lines,
                            int64_t at_once) {
    leaders found[SN_CPU_SEARCH_BATCH / LANES];
    const int64_t whole = line.count / LANES;
    for (int64_t first = 0; first < lines; first += at_once) {
        const int64_t end = sn_least(first + at_once, lines);
        for (int64_t i = 0; i < whole; i++) meet_lines(&found[i], line, dtype, step, first, end, i * LANES, LANES);
        if (line.count % LANES)
            meet_lines(&found[whole], line, dtype, step, first, end, whole * LANES, (int)(line.count % LANES));
    }
    for (int64_t i = 0; i * LANES < line.count; i++) {
        const VECTOR_OF(int32_t) words = __builtin_convertvector(found[i].positions, VECTOR_OF(int32_t));
        memcpy(positions + i * LANES, &words, sizeof words);
    }
}

static void search_side_by_side(int32_t *positions, const sn_cpu_whole_rows *whole, const char *first, int64_t rows) {
    const int64_t *strides = whole->rows[0].access->strides + whole->epilogue.rank - 1;
    const int64_t size = (int64_t)sn_element_size(whole->dtype);
    const sn_cpu_step *turn = &whole->turn;
    _Alignas(SN_CPU_LINE) char turned[SN_CPU_TURNED_BYTES];
    char *places[] = {turned, NULL};
    sn_cpu_frame frame = {.places = places};
    for (int64_t row = 0; row < rows; row += whole->batch) {
        places[1] = (char *)first + row * strides[0] * size;
        const keys line = keys_of(whole, places[!turn->work], sn_least(whole->batch, rows - row));
        if (turn->work) turn->work(turn, &frame, whole->length, line.count);
        WITH_DTYPE(whole->dtype, search_lines_of, positions + row, line,
                   turn->work ? turn->out.row_step : strides[1] * size, whole->length,
                   turn->work ? whole->length : LINES_AT_ONCE);
    }
}

// A long row, shared among the threads.

typedef struct shared_row {
    const sn_cpu_whole_rows *whole;
    const char *first;
    int64_t parts;
    int32_t positions[MOST_PARTS];
} shared_row;

static void search_part(void *context, int64_t part, __attribute__((unused)) int thread) {
    shared_row *row = context;
    const int64_t start = row->whole->length * part / row->parts, end = row->whole->length * (part + 1) / row->parts;
    const char *first = row->first + start * (int64_t)sn_element_size(row->whole->dtype);
    search_rows(&row->positions[part], row->whole, first, end - start, 0, 1);
    row->positions[part] += (int32_t)start;
}

// Where the threads are busy with rows of their own, the caller does every part.
static int32_t search_in_parts(const sn_cpu_whole_rows *whole, const char *first, int64_t parts) {
    const size_t size = sn_element_size(whole->dtype);
    shared_row row = {whole, first, parts, {0}};
    sn_cpu_parallel((int)parts, parts, search_part, &row);
    char winners[MOST_PARTS * LANE_BYTES];
    for (int64_t part = 0; part < parts; part++)
        memcpy(winners + part * size, first + row.positions[part] * size, size);
    int32_t best = 0;
    search_rows(&best, whole, winners, parts, 0, 1);
    return row.positions[best];
}

void OF_LEVEL(sn_search)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    const sn_cpu_row_factors *factors = (const sn_cpu_row_factors *)frame->factors;
    const sn_cpu_whole_rows *whole = factors->whole;
    const sn_access *access = whole->rows[0].access;
    const int64_t size = (int64_t)sn_element_size(whole->dtype), row_step = access->strides[0] * size;
    const char *first = factors->buffers[access->buffer];
    first += sn_cpu_position(access, frame, whole->epilogue.rank) * size;
    int32_t *positions = (int32_t *)frame->places[step->out.place];
    if (whole->batch) {
        for (int64_t row = 0; row < rows; row++)
            search_side_by_side((int32_t *)sn_cpu_at(frame->places, &step->out, row, 0), whole, first + row * row_step,
                                columns);
        return;
    }

    const int64_t parts = sn_least(sn_least(whole->length / THREAD_ELEMENTS, MOST_PARTS), sn_threads());
    if (parts < 2) search_rows(positions, whole, first, whole->length, row_step, columns);
    for (int64_t i = 0; parts >= 2 && i < columns; i++)
        positions[i] = search_in_parts(whole, first + i * row_step, parts);
}
