// Strategies for kernels without a reduction.
#include "cuda/strategy/choose.h"

// Measured on an H100 with the benchmark's groups suite, lengths and dtypes. Where speeds tied, the fewer points a
// thread won, since they compile sooner.
enum {
    MAP_THREADS = 256,
    MAP_BYTES = 16, // that a thread loads at once
    NARROW_POINTS = 4,
    SMALL_POINTS = 8, // the same, of elements smaller than a word
    WINDOW_THREADS = 256,
    WINDOW_ROWS = 4,
    WINDOW_POINTS = 8,
    WINDOW_MIN_LENGTH = 512,
    SMALL_WINDOWS = 1 << 20, // points, up to which half as many at once are as fast
    SQUARE_POINTS = 4,
    TURNED_THREADS = 512,
    TURNED_ROWS = 64,
    TURNED_POINTS = 4,
    TURNED_BYTES = 16,
    SCALAR_ROWS = 16,
    SCALAR_POINTS = 8,
    LONG_ROW_PARTS = 32, // for each tile
};

// Blocks go along the rows, unless those are so long that the next tile would find the cache lines it shares gone.
static void divide_map(sn_strategy *s, int64_t tile_rows) {
    s->held = s->divided = true;
    s->parts = chunks_of(s);
    set_tile_rows(s, tile_rows);
    s->tiles_first = s->tiles * LONG_ROW_PARTS < s->parts;
}

static void choose_flat(sn_strategy *s, const sn_kernel *kernel) {
    sn_demands need = sn_strategy_begin(s, kernel, 0);
    s->threads = s->team = kernel->rank ? MAP_THREADS : SN_WARP;
    if (kernel->rank) sn_choose_vectors(s, kernel, 2 * need.points, true);
    int narrow_points = need.largest_bytes < 4 ? SMALL_POINTS : NARROW_POINTS;
    // A gather waits for memory twice, so it needs twice as much in flight. So does a thread that is seldom loading.
    int factor = need.gathers || (need.has_power && need.largest_bytes == 4) ? 2 : 1;
    s->items = items_for(s, &need, points_for(s, &need, MAP_BYTES, narrow_points) * factor);
    divide_map(s, 1);
}

// A block that takes a piece of several rows finds a stencil's neighbours in its own cache.
static bool choose_windows(sn_strategy *s, const sn_kernel *kernel) {
    if (!sn_rereads_rows(kernel) || kernel->sizes[kernel->rank - 1] < WINDOW_MIN_LENGTH) return false;
    sn_demands need = sn_strategy_begin(s, kernel, kernel->rank - 1);
    sn_choose_vectors(s, kernel, need.points, true);
    // Scalar words gain no more than they lose by stores that no longer start on a cache line.
    if (s->width == 1 && need.largest_bytes >= 4) return false;
    s->threads = WINDOW_THREADS;
    s->team = WINDOW_THREADS / sn_power_above(s->rows, WINDOW_ROWS);
    s->items = items_for(s, &need, s->rows > SMALL_WINDOWS / s->length ? WINDOW_POINTS : WINDOW_POINTS / 2);
    divide_map(s, slots_of(s));
    return true;
}

// Positions that may be contiguous either way are cached best by square tiles.
static bool choose_squares(sn_strategy *s, const sn_kernel *kernel) {
    if (kernel->rank < 2 || !sn_reads_both_ways(kernel)) return false;
    sn_demands need = sn_strategy_begin(s, kernel, kernel->rank - 1);
    if (s->length < WINDOW_MIN_LENGTH) return false;
    sn_choose_vectors(s, kernel, need.points, false);
    s->threads = WINDOW_THREADS;
    s->team = SN_WARP / (int)sn_least(s->width, SQUARE_POINTS);
    s->items = items_for(s, &need, SQUARE_POINTS);
    divide_map(s, slots_of(s));
    return true;
}

// `size` is that of the dimension along which the turned operands are contiguous. If they leave the tile partly empty
// or move in narrow pieces, a thread needs more to keep memory busy.
static void shape_vector_tile(sn_strategy *s, const sn_demands *need, int64_t size) {
    s->threads = TURNED_THREADS;
    s->team = s->threads / sn_power_above(size, TURNED_ROWS);
    bool is_even = size >= 2 * (int64_t)TURNED_ROWS && size % s->width == 0 && need->largest_bytes < 8;
    int points = is_even ? TURNED_POINTS : 2 * TURNED_POINTS;
    s->items = items_for(s, need, (int)sn_most(points, TURNED_BYTES / need->largest_bytes));
}

// Scalars need many lanes along the row, so the tile has few rows. Its length divides the row about evenly.
static void shape_scalar_tile(sn_strategy *s, const sn_demands *need, int64_t size) {
    int most = items_for(s, need, need->largest_bytes == 1 ? 2 * SCALAR_POINTS : SCALAR_POINTS);
    // A block of very short rows needs more of them, and words in a large matrix gain from whole cache lines.
    bool is_short = s->length <= SN_WARP && need->largest_bytes < 8;
    bool is_large = need->largest_bytes == 4 && size >= 2 * (int64_t)TURNED_ROWS &&
                    s->length >= SN_WARP * (int64_t)SCALAR_POINTS && need->points >= 2 * most;
    int slots = sn_power_above(size, is_short || is_large ? 2 * SCALAR_ROWS : SCALAR_ROWS);
    s->threads = s->length > (int64_t)most * TURNED_THREADS / 2 / slots ? TURNED_THREADS : TURNED_THREADS / 2;
    if (is_large) s->threads *= 2;
    s->team = s->threads / slots;
    int64_t parts = sn_pieces(s->length, (int64_t)s->team * most);
    s->items = item_class(sn_pieces(s->length, parts * s->team));
}

// An operand is contiguous along another dimension than the last. That one ends the rows.
static bool choose_turned(sn_strategy *s, const sn_kernel *kernel) {
    int dim = SN_NONE;
    for (int i = 0; i < kernel->instr_count && dim == SN_NONE; i++) dim = sn_turned_dim(kernel, &kernel->instrs[i]);
    if (dim == SN_NONE) return false;
    sn_demands need = sn_strategy_begin(s, kernel, dim + 1);
    if (s->length < SN_TURNED_MIN_LENGTH) return false;
    int turned_bytes = sn_turn_operands(s, kernel);
    need.points = sn_power_below(SN_STATIC_SHARED_BYTES * 3 / 4 / TURNED_THREADS / turned_bytes, need.points);
    sn_choose_vectors(s, kernel, need.points, false);

    int64_t size = kernel->sizes[dim];
    if (s->width == 1)
        shape_scalar_tile(s, &need, size);
    else
        shape_vector_tile(s, &need, size);
    int slots = slots_of(s);
    // A dimension that is a little over one tile makes two equal ones.
    divide_map(s, size < 2 * (int64_t)slots ? sn_pieces(size, sn_pieces(size, slots)) : slots);
    sn_fit_turned_operands(s, kernel, SN_STATIC_SHARED_BYTES);
    return true;
}

void sn_choose_for_map(sn_strategy *strategy, const sn_kernel *kernel) {
    if (choose_turned(strategy, kernel) || choose_windows(strategy, kernel) || choose_squares(strategy, kernel)) return;
    choose_flat(strategy, kernel);
}
