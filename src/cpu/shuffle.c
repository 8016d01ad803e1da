// Plans a shuffle for each way of seeing the tile, and keeps the quickest. The cycles were measured on Zen 4.
#include "cpu/shuffle.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

enum {
    MOST_ELEMENTS = 1024, // in a period
    MOST_MOVES = 128,     // their tables stay in L1
    LONG_PERIOD = 8,      // vectors among which one that is partly filled hardly counts
    SHORT_PERIOD = 4,     // vectors that do not repay finding a period's addresses
    HELD_VECTORS = 4,     // the most that simd/shuffle.c has loops for
    HELD_SOURCES = 3,
    MOVE_CYCLES = 2,
    BYTE_MOVE_CYCLES = 4,
    STORE_CYCLES = 2,
    PERIOD_CYCLES = 2,
    TRANSPOSE_CYCLES = 6, // for each vector that it writes
    BYTE_TRANSPOSE_CYCLES = 10,
};

// Where one element comes from and goes, in bytes.
typedef struct route {
    int64_t from, to;
} route;

static int by_destination(const void *a, const void *b) {
    const int64_t first = ((const route *)a)->to, second = ((const route *)b)->to;
    return (first > second) - (first < second);
}

static int64_t offset_of(const sn_cpu_view *view, const int32_t *table, int size, int64_t row, int64_t column) {
    return row * view->row_step + sn_cpu_column_offset(table, size, view->column_step, column);
}

// Lists the routes of a period's elements in the order of their destinations.
static void list_routes(const sn_cpu_step *step, const sn_cpu_shuffle *shuffle, route *routes) {
    const int64_t rows = shuffle->items == SN_ITEMS_ROWS ? shuffle->period : shuffle->item_length;
    const int64_t columns = shuffle->items == SN_ITEMS_ROWS ? shuffle->item_length : shuffle->period;
    bool is_sorted = true;
    route *next = routes;
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t column = 0; column < columns; column++, next++) {
            next->from = offset_of(&step->in[0], step->from_columns, step->size, row, column);
            next->to = offset_of(&step->out, step->to_columns, step->size, row, column);
            is_sorted = is_sorted && (next == routes || next[-1].to < next->to);
        }
    }
    if (!is_sorted) qsort(routes, rows * columns, sizeof *routes, by_destination);
}

// Where a period's loads may start.
typedef struct starts {
    int64_t first, last, step;
} starts;

// Adds the moves that fill one vector. Returns false if there is no room.
static bool add_moves(sn_cpu_shuffle *shuffle, const route *routes, int count, starts loads, int size) {
    uint64_t filled = 0;
    for (int left = count; left > 0;) {
        if (shuffle->move_count == MOST_MOVES) return false;
        int64_t from = INT64_MAX;
        for (int i = 0; i < count; i++)
            if (!(filled >> (routes[i].to - routes->to) & 1)) from = sn_least(from, routes[i].from);
        from = sn_least(from - (from - loads.first) % loads.step, loads.last);

        sn_cpu_move *move = &shuffle->moves[shuffle->move_count++];
        *move = (sn_cpu_move){.from = from, .to = routes->to};
        memset(move->picks, -1, sizeof move->picks);
        for (int i = 0; i < count; i++) {
            const int64_t at = routes[i].to - routes->to;
            if ((filled >> at & 1) || routes[i].from >= from + shuffle->loaded) continue;
            for (int byte = 0; byte < size; byte++) move->picks[at + byte] = (int8_t)(routes[i].from - from + byte);
            filled |= ((UINT64_C(1) << size) - 1) << at;
            left--;
        }
    }
    shuffle->moves[shuffle->move_count - 1].stored = filled;
    return true;
}

// Loads that are whole vectors from the first are likely to be aligned, and are better unless it takes more of them.
static bool add_best_moves(sn_cpu_shuffle *shuffle, const route *routes, int count, starts loads, int size) {
    const starts anywhere = {loads.first, loads.last, 1};
    const int before = shuffle->move_count;
    if (!add_moves(shuffle, routes, count, anywhere, size)) return false;
    const int fewest = shuffle->move_count;
    shuffle->move_count = before;
    if (add_moves(shuffle, routes, count, loads, size) && shuffle->move_count == fewest) return true;
    shuffle->move_count = before;
    return add_moves(shuffle, routes, count, anywhere, size);
}

static int64_t item_step(const sn_cpu_shuffle *shuffle, const sn_cpu_view *view) {
    return shuffle->items == SN_ITEMS_ROWS ? view->row_step : view->column_step;
}

static int count_held_sources(const sn_cpu_shuffle *shuffle, int vectors, int vector_bytes) {
    const int sources = (int)(shuffle->move_count / sn_most(vectors, 1));
    if (vectors > HELD_VECTORS || sources > HELD_SOURCES || shuffle->move_count > SN_CPU_HELD_MOVES) return 0;
    if (shuffle->loaded < vector_bytes) return 0;
    for (int i = 0; i < shuffle->move_count; i++)
        if ((shuffle->moves[i].stored != 0) != ((i + 1) % sources == 0)) return 0;
    return sources;
}

// Where a few vectors only trade their elements, as planes and pixels do, the first one's loads serve them all.
static bool share_loads(sn_cpu_shuffle *shuffle, int size) {
    const int sources = shuffle->held_sources;
    if (sources < 2 || shuffle->move_count != sources * sources) return false;
    sn_cpu_move shared[SN_CPU_HELD_MOVES];
    for (int i = 0; i < shuffle->move_count; i++) {
        const sn_cpu_move *move = &shuffle->moves[i];
        shared[i] = *move;
        shared[i].from = shuffle->moves[i % sources].from;
        for (int at = 0; at < SN_CPU_LINE; at += size) {
            const int64_t pick = move->picks[at] + move->from - shared[i].from;
            if (move->picks[at] < 0) continue;
            if (pick < 0 || pick >= shuffle->loaded) return false;
            for (int byte = 0; byte < size; byte++) shared[i].picks[at + byte] = (int8_t)(pick + byte);
        }
    }
    memcpy(shuffle->moves, shared, shuffle->move_count * sizeof *shared);
    return true;
}

// Finds the moves of a period, and returns its cycles, or 0 if it has too many. No load strays beyond its source.
static int64_t plan_period(const sn_cpu_step *step, int vector_bytes, sn_cpu_shuffle *shuffle) {
    const int64_t count = shuffle->period * shuffle->item_length;
    if (count > MOST_ELEMENTS) return 0;
    route routes[MOST_ELEMENTS] = {{0}};
    list_routes(step, shuffle, routes);
    int64_t lowest = INT64_MAX, end_of_source = INT64_MIN;
    for (int64_t i = 0; i < count; i++) {
        lowest = sn_least(lowest, routes[i].from);
        end_of_source = sn_most(end_of_source, routes[i].from + step->size);
    }
    shuffle->loaded = (int)sn_least(end_of_source - lowest, vector_bytes);
    shuffle->move_count = 0;
    const starts loads = {lowest, end_of_source - shuffle->loaded, shuffle->loaded};
    int stores = 0;
    for (int first = 0, end = 0; first < count; first = end, stores++) {
        while (end < count && routes[end].to < routes[first].to + vector_bytes) end++;
        if (!add_best_moves(shuffle, routes + first, end - first, loads, step->size)) return 0;
    }
    const int64_t stride = shuffle->period * llabs(item_step(shuffle, &step->in[0]));
    shuffle->reads_densely = end_of_source - lowest <= stride && stride <= (int64_t)shuffle->move_count * vector_bytes;
    shuffle->held_sources = count_held_sources(shuffle, stores, vector_bytes);
    shuffle->shares_loads = share_loads(shuffle, step->size);
    if (shuffle->held_sources) return shuffle->move_count + (int64_t)stores * STORE_CYCLES;
    const int64_t move_cycles = step->size == 1 ? BYTE_MOVE_CYCLES : MOVE_CYCLES;
    return PERIOD_CYCLES + shuffle->move_count * move_cycles + (int64_t)stores * STORE_CYCLES;
}

// A period fills whole vectors if it can: of one item after another, or of each element's own row.
static int64_t shortest_period(const sn_cpu_step *step, const sn_cpu_shuffle *shuffle, int64_t lanes) {
    const int64_t length = shuffle->item_length;
    int64_t period = llabs(item_step(shuffle, &step->out)) == step->size ? lanes : 1;
    while (period * length % lanes != 0 && period * length < LONG_PERIOD * lanes) period *= 2;
    return period;
}

// Chooses the period and plans it. Returns the cycles of a run of so many items, or 0 if there are too many moves.
static int64_t plan_run(const sn_cpu_step *step, int vector_bytes, sn_cpu_shuffle *shuffle, int64_t items) {
    const int64_t length = shuffle->item_length, lanes = vector_bytes / step->size;
    int64_t period = shortest_period(step, shuffle, lanes);
    // Elements that are repeated need a longer period for their source to fill a load.
    for (shuffle->period = period; shuffle->period <= items && shuffle->period * length <= HELD_VECTORS * lanes;
         shuffle->period *= 2) {
        const int64_t cycles = plan_period(step, vector_bytes, shuffle);
        if (cycles && shuffle->held_sources) return PERIOD_CYCLES + cycles * sn_pieces(items, shuffle->period);
    }
    while (period * length < SHORT_PERIOD * lanes && items >= 8 * period * SN_CPU_PERIODS_AT_ONCE) period *= 2;
    // A short run is shared among the periods that go at once.
    if (llabs(item_step(shuffle, &step->out)) != step->size)
        period = sn_least(period, sn_pieces(items, SN_CPU_PERIODS_AT_ONCE));
    shuffle->period = sn_least(period, items);
    return plan_period(step, vector_bytes, shuffle) *
           sn_padded(sn_pieces(items, shuffle->period), SN_CPU_PERIODS_AT_ONCE);
}

// The cycles that a copy takes without a shuffle.
static int64_t plain_cycles(const sn_cpu_step *step, int vector_bytes, int64_t rows, int64_t columns) {
    const int size = step->size;
    if (sn_cpu_copies_rows(step)) return rows * (1 + sn_pieces(columns * size, vector_bytes) * (1 + STORE_CYCLES));
    if (!sn_cpu_transposes(step, rows, columns)) return rows * columns;
    const bool to_rows = step->out.column_step == size;
    const int64_t vectors = sn_padded((to_rows ? rows : columns) * size, SN_CPU_PIECE) / size *
                            sn_pieces((to_rows ? columns : rows) * size, vector_bytes);
    return vectors * (size == 1 ? BYTE_TRANSPOSE_CYCLES : TRANSPOSE_CYCLES);
}

static size_t shuffle_bytes(int moves) {
    return sizeof(sn_cpu_shuffle) + moves * sizeof(sn_cpu_move);
}

sn_status sn_cpu_plan_shuffle(sn_cpu_step *step, int vector_bytes, int64_t rows, int64_t columns) {
    sn_cpu_shuffle *trial = malloc(shuffle_bytes(MOST_MOVES));
    if (!trial) return sn_fail_memory();
    const int64_t plain = plain_cycles(step, vector_bytes, rows, columns);
    int64_t least = INT64_MAX;
    const sn_cpu_items last = step->from_columns || step->to_columns ? SN_ITEMS_ROWS : SN_ITEMS_ELEMENTS;
    sn_status status = SN_OK;
    for (sn_cpu_items items = SN_ITEMS_ROWS; items <= last && status == SN_OK; items++) {
        const int64_t count = items == SN_ITEMS_ROWS ? rows : columns, runs = items == SN_ITEMS_ELEMENTS ? rows : 1;
        trial->items = items;
        trial->item_length = rows * columns / count / runs;
        const int64_t cycles = plan_run(step, vector_bytes, trial, count) * runs;
        if (cycles == 0 || cycles >= plain) continue;
        // A source that is far away comes more slowly when it is not read in order.
        const int64_t with_waits = step->ahead && !trial->reads_densely ? cycles + cycles / 4 : cycles;
        if (with_waits >= least) continue;
        least = with_waits;
        free(step->shuffle);
        step->shuffle = malloc(shuffle_bytes(trial->move_count));
        if (step->shuffle)
            memcpy(step->shuffle, trial, shuffle_bytes(trial->move_count));
        else
            status = sn_fail_memory();
    }
    free(trial);
    return status;
}
