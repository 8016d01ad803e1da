// Steps for loads that have a shift or a guard, and the check of their indices.
//
// Where a guard is 0 the source's address may be anything, so addresses are integers until they are known to be good.
#include "cpu/copy.h"
#include "cpu/scalar.h"
#include "cpu/shuffle.h"
#include "cpu/simd/convert.h"
#include "cpu/simd/permute.h"

// Measured on Zen 4.
enum {
    MOST_RUNS = 4,        // vector loads that fill one vector sooner than its elements do one by one
    FEWEST_SHARERS = 2,   // rows that repay looking for runs among shifts
    STORES_AHEAD = 1024,  // bytes, without which short stores would wait for each line in turn
    NEAR_BYTES = 1 << 21, // between rows, up to which they are likely to be in a cache
    LINES_AHEAD = 32,     // that cover the latency of memory
    LINES_OF_A_ROW = 16   // after which the hardware follows it
};

enum { TABLE_COLUMNS = 256 };

// The shifts or the guards of a tile. Steps are in bytes.
typedef struct grid {
    const char *first;
    int64_t row_step, column_step;
} grid;

typedef struct gather {
    char *to;
    int64_t to_step;
    uintptr_t from;
    int64_t row_step, column_step; // of the source, in bytes
    const int32_t *table;          // or each column's offset, in elements
    grid shifts, guards;
    bool wide; // the shifts are i64
    int size;
} gather;

static grid grid_of(const sn_cpu_view *view, char *const *places, const void *absent) {
    return view->place == SN_NONE ? (grid){absent, 0, 0}
                                  : (grid){places[view->place], view->row_step, view->column_step};
}

INLINE const char *grid_at(grid values, int64_t row, int64_t column) {
    return values.first + row * values.row_step + column * values.column_step;
}

INLINE bool is_wanted(const gather *g, int64_t row, int64_t column) {
    return *(const int32_t *)grid_at(g->guards, row, column);
}

// Where a row starts. That includes its shift, if all its columns have the same.
INLINE uintptr_t row_origin(const gather *g, int64_t row) {
    const uintptr_t shift = g->shifts.column_step ? 0 : sn_cpu_read_index(grid_at(g->shifts, row, 0), g->wide);
    return g->from + row * g->row_step + shift * g->size;
}

static gather from_row(gather g, int64_t row) {
    g.to += row * g.to_step;
    g.from += row * g.row_step;
    g.shifts.first += row * g.shifts.row_step;
    g.guards.first += row * g.guards.row_step;
    return g;
}

// An element at a time.

INLINE void pick_some(char *to, uintptr_t from, const char *shifts, int64_t count, bool wide, int size) {
    const int64_t shift_bytes = wide ? sizeof(int64_t) : sizeof(int32_t);
    UNROLLED for (int64_t i = 0; i < count; i++)
        memcpy(to + i * size, (const void *)(from + sn_cpu_read_index(shifts + i * shift_bytes, wide) * size), size);
}

INLINE void pick_elements(char *to, uintptr_t from, const char *shifts, int64_t count, bool wide, int size) {
    enum { AT_ONCE = 16 };
    const int64_t shift_bytes = wide ? sizeof(int64_t) : sizeof(int32_t);
    int64_t i = 0;
    for (; i + AT_ONCE <= count; i += AT_ONCE) {
        prefetch_near((uintptr_t)to + i * size + STORES_AHEAD);
        pick_some(to + i * size, from, shifts + i * shift_bytes, AT_ONCE, wide, size);
    }
    for (; i < count; i++) pick_some(to + i * size, from, shifts + i * shift_bytes, 1, wide, size);
}

INLINE void gather_sized(gather g, int64_t row, int64_t first, int64_t end, int size) {
    static const int64_t zero = 0;
    char *to = g.to + row * g.to_step;
    const uintptr_t from = g.from + row * g.row_step;
    const bool is_all_wanted = !g.guards.column_step && is_wanted(&g, row, 0);
    const bool only_shifts = is_all_wanted && !g.table && !g.column_step;
    if (only_shifts && g.wide && g.shifts.column_step == sizeof(int64_t)) {
        pick_elements(to + first * size, from, grid_at(g.shifts, row, first), end - first, true, size);
    } else if (only_shifts && !g.wide && g.shifts.column_step == sizeof(int32_t)) {
        pick_elements(to + first * size, from, grid_at(g.shifts, row, first), end - first, false, size);
    } else {
        for (int64_t i = first; i < end; i++) {
            const uintptr_t shift = sn_cpu_read_index(grid_at(g.shifts, row, i), g.wide);
            const uintptr_t at = from + sn_cpu_column_offset(g.table, size, g.column_step, i) + shift * size;
            memcpy(to + i * size, is_all_wanted || is_wanted(&g, row, i) ? (const void *)at : &zero, size);
        }
    }
}

// The columns from `first` to below `end`. Each size has its own code, in which a memcpy is one move.
static void gather_elements(const gather *g, int64_t rows, int64_t first, int64_t end) {
    for (int64_t row = 0; row < rows; row++)
        SN_CPU_WITH_SIZE(g->size, ELEMENT_SIZES, gather_sized, *g, row, first, end);
}

// Contiguous rows.

// Copies in pieces of a constant size, of which the last overlaps the one before. Only vectors are more than two.
INLINE void copy_pieces(char *to, const char *from, int64_t bytes, int piece) {
    memcpy(to, from, piece);
    for (int64_t done = piece; piece == SN_VECTOR_BYTES && done < bytes - piece; done += piece)
        memcpy(to + done, from + done, piece);
    if (bytes > piece) memcpy(to + bytes - piece, from + bytes - piece, piece);
}

INLINE void prefetch_row(uintptr_t origin, int64_t bytes, int piece) {
    prefetch_near(origin);
    if (piece < SN_VECTOR_BYTES && piece < SN_CPU_LINE / 2) return;
    for (int64_t done = SN_CPU_LINE; done < bytes; done += SN_CPU_LINE) prefetch_near(origin + done);
    prefetch_near(origin + bytes - 1);
}

// Judges by a few rows whether they come from more memory than stays near, where prefetching would only cost time.
static bool are_far_apart(const gather *g, int64_t rows) {
    enum { SAMPLES = 8 };
    for (int64_t row = 1; row < sn_least(rows, SAMPLES); row++)
        if (llabs((int64_t)(row_origin(g, row) - row_origin(g, 0))) > NEAR_BYTES) return g->shifts.row_step != 0;
    return false;
}

// The hardware cannot foresee where the next rows are.
INLINE void pick_rows(gather g, int64_t rows, int64_t bytes, bool is_far, int piece) {
    const int64_t fetched = sn_least(bytes, (int64_t)LINES_OF_A_ROW * SN_CPU_LINE);
    const int64_t ahead = is_far ? sn_least(LINES_AHEAD / sn_pieces(fetched, SN_CPU_LINE), rows) : 0;
    g.shifts.column_step = 0;
    for (int64_t row = 1; row < ahead; row++) prefetch_row(row_origin(&g, row), fetched, piece);
    for (int64_t row = 0; row < rows; row++) {
        if (ahead && row + ahead < rows) prefetch_row(row_origin(&g, row + ahead), fetched, piece);
        if (piece < SN_VECTOR_BYTES) prefetch_near((uintptr_t)g.to + row * g.to_step + STORES_AHEAD);
        copy_pieces(g.to + row * g.to_step, (const char *)row_origin(&g, row), bytes, piece);
    }
}

static void gather_rows(const gather *g, int64_t rows, int64_t bytes) {
    const bool is_far = are_far_apart(g, rows);
    switch (sn_least(INT64_C(1) << (63 - __builtin_clzll(bytes)), SN_VECTOR_BYTES)) {
    case 1: pick_rows(*g, rows, bytes, is_far, 1); break;
    case 2: pick_rows(*g, rows, bytes, is_far, 2); break;
    case 4: pick_rows(*g, rows, bytes, is_far, 4); break;
    case 8: pick_rows(*g, rows, bytes, is_far, 8); break;
    case 16: pick_rows(*g, rows, bytes, is_far, 16); break;
    case 32: pick_rows(*g, rows, bytes, is_far, 32); break;
    default: pick_rows(*g, rows, bytes, is_far, SN_VECTOR_BYTES);
    }
}

// Each run of rows that are wanted is gathered, and the others are cleared.
static void gather_wanted_rows(const gather *g, int64_t rows, int64_t bytes) {
    for (int64_t first = 0; first < rows; first++) {
        int64_t end = !g->guards.row_step && is_wanted(g, 0, 0) ? rows : first;
        while (end < rows && is_wanted(g, end, 0)) end++;
        const gather wanted = from_row(*g, first);
        if (end > first) gather_rows(&wanted, end - first, bytes);
        if (end < rows) memset(g->to + end * g->to_step, 0, bytes);
        first = end;
    }
}

static void gather_guarded_rows(gather g, int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; row++) {
        const uintptr_t from = row_origin(&g, row);
        for (int64_t column = 0; column < columns; column += LANES) {
            const int count = (int)sn_least(columns - column, LANES);
            const vint wanted = load_words((const int32_t *)grid_at(g.guards, row, column), count) != 0;
            store_up_to(g.to + row * g.to_step + column * LANE_BYTES,
                        load_where((const void *)(from + column * LANE_BYTES), wanted), count);
        }
    }
}

// Runs: elements that lie within one vector's length are loaded together, gaps and all, and then put in their lanes.

typedef struct run {
    vint sources; // for each lane that it fills, the element
    vint fills, loads;
    int64_t first; // in bytes
} run;

// Returns how many runs the wanted lanes need. Above MOST_RUNS, that is only a lower bound.
INLINE int find_runs(vint offsets, vint wanted, run *runs) {
    int count = 0;
    for (; any(wanted); count++) {
        if (count == MOST_RUNS) return count + 1;
        const integer first = smallest(pick_int(wanted, offsets, splat_int(INTEGER_MAX)));
        const vnat sources = (vnat)offsets - (natural)first;
        const vint fills = wanted & (sources < LANES);
        const integer last = -smallest(-((vint)sources & fills));
        runs[count] = (run){(vint)sources, fills, lane_numbers() <= last, (int64_t)first * LANE_BYTES};
        wanted &= ~fills;
    }
    return count;
}

// Fills one vector of each row.
INLINE void load_runs(gather g, const run *runs, int run_count, int64_t rows, int64_t column, int count) {
    run own[MOST_RUNS];
    UNROLLED for (int i = 0; i < run_count; i++) own[i] = runs[i];
    for (int64_t row = 0; row < rows; row++) {
        const uintptr_t from = g.from + row * g.row_step + column * g.column_step;
        vreal value = splat(0);
        UNROLLED for (int i = 0; i < run_count; i++) value =
            pick(own[i].fills, permute(load_where((const void *)(from + own[i].first), own[i].loads), own[i].sources),
                 value);
        store_up_to(g.to + row * g.to_step + column * LANE_BYTES, value, count);
    }
}

INLINE vint words_at(grid words, int64_t column, int count) {
    const int32_t *first = (const int32_t *)grid_at(words, 0, column);
    return words.column_step ? load_words(first, count) : splat_int(*first);
}

// For rows that all have the same shifts and guards.
static void gather_alike_rows(const gather *g, int64_t rows, int64_t columns) {
    gather moved = *g;
    moved.from = row_origin(g, 0);
    for (int64_t column = 0; column < columns; column += LANES) {
        const int count = (int)sn_least(columns - column, LANES);
        vnat offsets = (vnat)lane_numbers() * (natural)(g->column_step / LANE_BYTES);
        if (g->table) offsets = (vnat)load_words(g->table + column, LANES);
        if (g->shifts.column_step) offsets += (vnat)words_at(g->shifts, column, count);
        run runs[MOST_RUNS];
        switch (find_runs((vint)offsets, (words_at(g->guards, column, count) != 0) & (lane_numbers() < count), runs)) {
        case 0: load_runs(moved, runs, 0, rows, column, count); break;
        case 1: load_runs(moved, runs, 1, rows, column, count); break;
        case 2: load_runs(moved, runs, 2, rows, column, count); break;
        case 3: load_runs(moved, runs, 3, rows, column, count); break;
        case MOST_RUNS: load_runs(moved, runs, MOST_RUNS, rows, column, count); break;
        default: gather_elements(g, rows, column, columns); return;
        }
    }
}

static bool is_words(grid values) {
    return values.column_step == 0 || values.column_step == sizeof(int32_t);
}

static bool suits_vectors(const gather *g) {
    if (PORTABLE) return false;
    const bool fits_lanes = llabs(g->column_step) < INT32_MAX / LANES && !(g->wide && g->shifts.column_step);
    return g->size == LANE_BYTES && fits_lanes && is_words(g->shifts) && is_words(g->guards);
}

// A transposed gather of rows is a transposing copy, with the shifts as the table of its columns. Returns false if it
// is something else, or a shift does not fit the table.
static bool copy_transposed(const sn_cpu_step *step, const gather *g, int64_t rows, int64_t columns) {
    if (g->shifts.row_step || !g->shifts.column_step || step->in[SN_IN_GUARD].place != SN_NONE) return false;
    if (g->table || g->column_step || !sn_cpu_repays_transposing(columns, rows, g->size)) return false;
    int32_t table[TABLE_COLUMNS];
    const sn_cpu_strided from = {(const char *)g->from, g->row_step, 0, table};
    for (int64_t first = 0; first < columns; first += TABLE_COLUMNS) {
        const int64_t count = sn_least(columns - first, TABLE_COLUMNS);
        for (int64_t i = 0; i < count; i++) {
            const int64_t shift = (int64_t)sn_cpu_read_index(grid_at(g->shifts, 0, first + i), g->wide);
            if (shift < INT32_MIN || shift > INT32_MAX) return false;
            table[i] = (int32_t)shift;
        }
        sn_cpu_copy_block(g->to + first * g->size, g->to_step, from, g->size, rows, count);
    }
    return true;
}

void OF_LEVEL(sn_gather)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    static const int64_t no_shift = 0;
    static const int32_t no_guard = 1;
    const sn_cpu_view *source = &step->in[SN_IN_SOURCE];
    const gather g = {
        .to = frame->places[step->out.place],
        .to_step = step->out.row_step,
        .from = (uintptr_t)frame->places[source->place],
        .row_step = source->row_step,
        .column_step = source->column_step,
        .table = step->from_columns,
        .shifts = grid_of(&step->in[SN_IN_SHIFT], frame->places, &no_shift),
        .guards = grid_of(&step->in[SN_IN_GUARD], frame->places, &no_guard),
        .wide = step->wide_index,
        .size = step->size,
    };
    if (g.row_step == g.size && copy_transposed(step, &g, rows, columns)) return;
    const bool is_contiguous = g.column_step == g.size && !g.shifts.column_step;
    const bool are_alike = !g.shifts.row_step && !g.guards.row_step && rows >= FEWEST_SHARERS;
    if (is_contiguous && !g.guards.column_step) {
        gather_wanted_rows(&g, rows, columns * g.size);
    } else if (!suits_vectors(&g) || (g.shifts.column_step && !are_alike)) {
        gather_elements(&g, rows, 0, columns);
    } else if (is_contiguous) {
        gather_guarded_rows(g, rows, columns);
    } else if (are_alike) {
        gather_alike_rows(&g, rows, columns);
    } else {
        for (int64_t row = 0; row < rows; row++) {
            const gather one = from_row(g, row);
            gather_alike_rows(&one, 1, columns);
        }
    }
}

// Checking indices.

// Returns the lanes in which an index is out of range.
INLINE vint bound_vector(char *to, const char *from, vnat size, int64_t count) {
    vnat index = (vnat)load_up_to(from, count);
    index += size & (vnat)((vint)index < 0);
    store_up_to(to, (vreal)index, count);
    return index >= size;
}

// The scalar code takes over if any index is out of range, to find whether that counts.
void OF_LEVEL(sn_bound)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    const vnat size = (vnat)load_number(frame->places[step->in[1].place]);
    const int64_t whole = columns / LANES * SN_VECTOR_BYTES;
    vint outside = splat_int(-(step->in[0].column_step != LANE_BYTES));
    for (int64_t row = 0; row < rows && !any(outside); row++) {
        const char *from = sn_cpu_at(frame->places, &step->in[0], row, 0);
        char *to = sn_cpu_at(frame->places, &step->out, row, 0);
        for (int64_t at = 0; at < whole; at += SN_VECTOR_BYTES) {
            // The next tile's indices arrive while this one's elements are picked.
            prefetch_far((uintptr_t)from + whole + at);
            outside |= bound_vector(to + at, from + at, size, LANES);
        }
        if (columns % LANES) outside |= bound_vector(to + whole, from + whole, size, columns % LANES);
    }
    if (any(outside)) sn_cpu_check_bounds(step, frame, rows, columns);
}
