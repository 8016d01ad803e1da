// Strategies for kernels without a reduction.
#include "cuda/strategy/choose.h"

// Measured on an H100 with the benchmark's groups suite, lengths and dtypes. Where speeds tied, the fewer points a
// thread won, since they compile sooner.
enum {
    MAP_THREADS = 256,
    MAP_BYTES = 16, // that a thread loads at once
    NARROW_POINTS = 4,
    WINDOW_THREADS = 256,
    WINDOW_ROWS = 4,
    WINDOW_POINTS = 8,
    WINDOW_MIN_LENGTH = 512,
    TURNED_THREADS = 512,
    TURNED_ROWS = 64,
    TURNED_POINTS = 4,
    TURNED_MIN_LENGTH = 24, // the cache does as well for shorter rows
    LONG_ROW_PARTS = 32,    // for each tile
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
    // A gather waits for memory twice, so it needs twice as much in flight.
    s->items = items_for(s, &need, points_for(s, &need, MAP_BYTES, NARROW_POINTS) * (need.gathers ? 2 : 1));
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
    s->team = WINDOW_THREADS / power_above(s->rows, WINDOW_ROWS);
    s->items = items_for(s, &need, WINDOW_POINTS);
    divide_map(s, slots_of(s));
    return true;
}

// Keeps the turned path for as many operands as shared memory has room for, as sn_turned_tile lays it out.
static void fit_turned_operands(sn_strategy *s, const sn_kernel *kernel) {
    int shared_bytes = 0, dim = s->split - 1, points = s->items * s->width;
    for (int i = 0; i < kernel->instr_count; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        if (sn_turned_dim(kernel, instr) != dim) continue;
        int bytes = (int)sn_dtype_size(instr->type);
        shared_bytes += s->team * points * (slots_of(s) * bytes + (bytes < 4 ? 4 : bytes));
        if (shared_bytes > SN_STATIC_SHARED_BYTES) s->paths[instr->access] = SN_PATH_SCALAR;
        int width = (int)least(least(SN_VECTOR_BYTES / bytes, slots_of(s)), points);
        while (width > 1 && !(s->tile_rows % width == 0 && sn_fits_vectors(kernel, instr, dim, width))) width /= 2;
        s->turned_widths[instr->access] = width;
    }
}

// An operand is contiguous along another dimension than the last. That one ends the rows.
static bool choose_turned(sn_strategy *s, const sn_kernel *kernel) {
    int dim = SN_NONE, turned_bytes = 0;
    for (int i = 0; i < kernel->instr_count && dim == SN_NONE; i++) dim = sn_turned_dim(kernel, &kernel->instrs[i]);
    if (dim == SN_NONE) return false;
    sn_demands need = sn_strategy_begin(s, kernel, dim + 1);
    for (int i = 0; i < kernel->instr_count; i++) {
        if (sn_turned_dim(kernel, &kernel->instrs[i]) != dim) continue;
        s->paths[kernel->instrs[i].access] = SN_PATH_TURNED;
        turned_bytes += (int)sn_dtype_size(kernel->instrs[i].type);
    }
    if (turned_bytes == 0 || s->length < TURNED_MIN_LENGTH) return false;
    need.points = power_below(SN_STATIC_SHARED_BYTES * 3 / 4 / TURNED_THREADS / turned_bytes, need.points);
    sn_choose_vectors(s, kernel, need.points, false);

    int64_t size = kernel->sizes[dim];
    int slots = power_above(size, TURNED_ROWS);
    s->threads = TURNED_THREADS;
    s->items = items_for(s, &need, size < TURNED_ROWS || need.largest_bytes == 8 ? 2 * TURNED_POINTS : TURNED_POINTS);
    if (s->width == 1 && slots == TURNED_ROWS) {
        // Scalar lanes need at least a warp along the row.
        slots /= 2;
        if (size >= TURNED_ROWS && need.points >= 2 * s->items) s->threads *= 2;
    }
    s->team = s->threads / slots;
    // A dimension that is a little over one tile makes two equal ones.
    divide_map(s, size < 2 * (int64_t)slots ? ceil_div(size, ceil_div(size, slots)) : slots);
    fit_turned_operands(s, kernel);
    return true;
}

void sn_choose_for_map(sn_strategy *strategy, const sn_kernel *kernel) {
    if (!choose_turned(strategy, kernel) && !choose_windows(strategy, kernel)) choose_flat(strategy, kernel);
}
