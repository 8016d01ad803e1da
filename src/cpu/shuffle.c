// Plans a shuffle for each way of seeing the tile, and keeps the quickest. The cycles were measured on Zen 4.
#include "cpu/shuffle.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

enum {
    MOST_ELEMENTS = 512, // in a period
    MOST_MOVES = 128,    // their tables stay in L1
    LONG_PERIOD = 256,   // elements among which one partly filled vector hardly counts
    SHORT_PERIOD = 64,   // elements that do not repay finding a period's addresses
    MOVE_CYCLES = 2,
    STORE_CYCLES = 2,
    PERIOD_CYCLES = 2,
    TRANSPOSE_CYCLES = 6, // for each vector that it writes
    ELEMENT_CYCLES = 1,
};

// Where one element comes from and goes, in elements.
typedef struct route {
    int64_t from, to;
} route;

static int by_destination(const void *a, const void *b) {
    const int64_t first = ((const route *)a)->to, second = ((const route *)b)->to;
    return (first > second) - (first < second);
}

static int64_t offset_of(const sn_cpu_view *view, const int32_t *table, int size, int64_t row, int64_t column) {
    return (row * view->row_step + sn_cpu_column_offset(table, size, view->column_step, column)) / size;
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

// Adds the moves that fill one vector, whose loads start no later than `last_load`. Returns false if there is no room.
static bool add_moves(sn_cpu_shuffle *shuffle, const route *routes, int count, int64_t last_load, int size) {
    uint32_t filled = 0;
    for (int left = count; left > 0;) {
        if (shuffle->move_count == MOST_MOVES) return false;
        int64_t from = last_load;
        for (int i = 0; i < count; i++)
            if (!(filled >> (routes[i].to - routes->to) & 1)) from = sn_cpu_min(from, routes[i].from);

        sn_cpu_move *move = &shuffle->moves[shuffle->move_count++];
        *move = (sn_cpu_move){.from = from * size, .to = routes->to * size};
        memset(move->lanes, -1, sizeof move->lanes);
        for (int i = 0; i < count; i++) {
            const int64_t lane = routes[i].to - routes->to;
            if ((filled >> lane & 1) || routes[i].from >= from + shuffle->loaded) continue;
            move->lanes[lane] = (int32_t)(routes[i].from - from);
            filled |= UINT32_C(1) << lane;
            left--;
        }
    }
    shuffle->moves[shuffle->move_count - 1].stored = filled;
    return true;
}

// Finds the moves of a period, and returns its cycles, or 0 if it has too many. No load strays beyond its source.
static int64_t plan_period(const sn_cpu_step *step, int lanes, sn_cpu_shuffle *shuffle) {
    const int64_t count = shuffle->period * shuffle->item_length;
    if (count > MOST_ELEMENTS) return 0;
    route routes[MOST_ELEMENTS];
    list_routes(step, shuffle, routes);
    int64_t lowest = INT64_MAX, highest = INT64_MIN;
    for (int64_t i = 0; i < count; i++) {
        lowest = sn_cpu_min(lowest, routes[i].from);
        highest = sn_cpu_max(highest, routes[i].from);
    }
    shuffle->loaded = (int)sn_cpu_min(highest - lowest + 1, lanes);
    shuffle->move_count = 0;
    int64_t stores = 0;
    for (int first = 0, end = 0; first < count; first = end, stores++) {
        while (end < count && routes[end].to < routes[first].to + lanes) end++;
        if (!add_moves(shuffle, routes + first, end - first, highest + 1 - shuffle->loaded, step->size)) return 0;
    }
    return PERIOD_CYCLES + (int64_t)shuffle->move_count * MOVE_CYCLES + stores * STORE_CYCLES;
}

// A period fills whole vectors if it can: of one item after another, or of each element's own row.
static int64_t choose_period(const sn_cpu_step *step, const sn_cpu_shuffle *shuffle, int lanes, int64_t items) {
    const int64_t to_step = shuffle->items == SN_ITEMS_ROWS ? step->out.row_step : step->out.column_step;
    const int64_t length = shuffle->item_length;
    int64_t period = llabs(to_step) == step->size ? lanes : 1;
    while (period * length % lanes != 0 && period * length < LONG_PERIOD) period *= 2;
    while (period * length < SHORT_PERIOD && items >= 8 * period * SN_CPU_PERIODS_AT_ONCE) period *= 2;
    return sn_cpu_min(period, items);
}

// The cycles that sn_copy takes without a shuffle.
static int64_t plain_cycles(const sn_cpu_step *step, int lanes, int64_t rows, int64_t columns) {
    const int size = step->size;
    const int64_t vector_bytes = lanes * sn_cpu_max(size, sizeof(float));
    if (sn_cpu_copies_rows(step))
        return rows * (1 + sn_cpu_pieces(columns * size, vector_bytes) * (MOVE_CYCLES + STORE_CYCLES));
    if (!sn_cpu_transposes(step, rows, columns)) return rows * columns * ELEMENT_CYCLES;
    const bool to_rows = step->out.column_step == size;
    return sn_cpu_round_up((to_rows ? rows : columns) * size, SN_CPU_PIECE) / size *
           sn_cpu_pieces((to_rows ? columns : rows) * size, vector_bytes) * TRANSPOSE_CYCLES;
}

static size_t shuffle_bytes(int moves) {
    return sizeof(sn_cpu_shuffle) + moves * sizeof(sn_cpu_move);
}

sn_status sn_cpu_plan_shuffle(sn_cpu_step *step, int lanes, int64_t rows, int64_t columns) {
    sn_cpu_shuffle *trial = malloc(shuffle_bytes(MOST_MOVES));
    if (!trial) return sn_fail_memory();
    int64_t least = plain_cycles(step, lanes, rows, columns);
    const sn_cpu_items last = step->from_columns || step->to_columns ? SN_ITEMS_ROWS : SN_ITEMS_ELEMENTS;
    sn_status status = SN_OK;
    for (sn_cpu_items items = SN_ITEMS_ROWS; items <= last && status == SN_OK; items++) {
        const int64_t count = items == SN_ITEMS_ROWS ? rows : columns, runs = items == SN_ITEMS_ELEMENTS ? rows : 1;
        trial->items = items;
        trial->item_length = rows * columns / count / runs;
        trial->period = choose_period(step, trial, lanes, count);
        const int64_t periods = sn_cpu_round_up(sn_cpu_pieces(count, trial->period), SN_CPU_PERIODS_AT_ONCE);
        const int64_t cycles = plan_period(step, lanes, trial) * periods * runs;
        if (cycles == 0 || cycles >= least) continue;
        least = cycles;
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
