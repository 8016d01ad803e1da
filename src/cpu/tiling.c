// Chooses the two dimensions that a tile spans, its size, and how the threads share the tiles.
//
// The constants were measured on two cores of Zen 4, with 32 KiB of L1 and 1 MiB of L2 each, and 32 MiB of L3.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <sinter/runtime.h>

#include "cpu/bytes.h"
#include "cpu/fold.h"
#include "cpu/product/operands.h"
#include "cpu/program.h"

// The shape of a tile.
enum {
    SHORT_ROW = 32,                // below this many columns, a chain's cost for each row outweighs its work
    LONG_ROW = 8192,               // from this many, a jump between rows hardly counts
    WORTHWHILE_TILE = 512,         // points that make a tile's fixed cost small
    WORTHWHILE_RUN = 2048,         // points in order that repay a result for each row of a tile
    WIDTH_UNIT = 128,              // a whole number of blocks at every level
    TRANSPOSED_HEIGHT = 32,        // rows of a tile that has a transposed operand
    LARGE_TRANSPOSED_HEIGHT = 128, // where the tile has room for as long rows
    DEEP_PRODUCT_TILE = 24 << 10,  // points
};

// The tiles of a reduction.
enum {
    ACROSS_HEIGHT = 2 * SN_CPU_SEQUENTIAL_TERMS,                  // rows that are added one after another
    FOLDED_HEIGHT = SN_CPU_FOLDED_ROWS * SN_CPU_SEQUENTIAL_TERMS, // the same in a fold step

    ALONG_HEIGHT = 1024,   // rows whose results a fold may then combine as one row
    ACROSS_WIDTH = 4096,   // running column sums stay in L1
    KEPT_POINTS = 1 << 19, // of a group, up to which reading a kept value back beats computing it again
};

// Threads.
enum {
    THREAD_WORK = 150000, // in the ops' costs, summed over points: what repays waking a thread
    ACCESS_COST = 2,      // in the same unit
    RANDOM_COST = 30,
    TILES_PER_THREAD = 6,
};

// Caches.
enum {
    L1_SLOT_BYTES = 16 << 10,   // half of L1, which leaves the rest for the operands
    BRIEF_SLOT_BYTES = 8 << 10, // see choose_caching
    FAR_SLOT_BYTES = 2 << 10,   // the same, where the operands come from memory
    L2_SLOT_BYTES = 256 << 10,
    STREAMED_ROW = 768,       // columns from which a chain aligns its stores, at every level
    PREFETCH_BYTES = 1 << 22, // of all operands, from which they are unlikely to be near
    STREAM_BYTES = 20 << 20,  // of all operands, from which they begin to push one another out of L3
    L3_BYTES = 32 << 20,
};

static bool is_reduced(const sn_kernel *kernel, int dim) {
    return dim >= kernel->row_rank;
}

static bool touches_memory(const sn_instr *instr) {
    return instr->kind == SN_I_LOAD || instr->kind == SN_I_STORE;
}

// Roughly the vector instructions that it takes.
static double cost_of(const sn_instr *instr) {
    if (touches_memory(instr)) return ACCESS_COST;
    return instr->kind == SN_I_MAP ? instr->op->cost : instr->kind == SN_I_RANDOM ? RANDOM_COST : 1;
}

static double points_in(const sn_kernel *kernel, uint32_t dims) {
    double points = 1;
    for (int d = 0; d < kernel->rank; d++)
        if (dims >> d & 1) points *= (double)kernel->sizes[d];
    return points;
}

// Whether consecutive points along `dim` are neighbours in memory, or the same element.
static bool runs_along(const sn_kernel *kernel, const sn_access *access, int dim) {
    if (access->shift != SN_NONE && (kernel->instrs[access->shift].dims >> dim & 1)) return false;
    return access->strides[dim] >= -1 && access->strides[dim] <= 1;
}

// The elements that must be moved one at a time, or transposed, if a tile's columns run along x and its rows along y.
static double scattered_elements(const sn_kernel *kernel, int x, int y) {
    double elements = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        if (instr->access == SN_NONE || instr->kind == SN_I_INDEX) continue;
        const sn_access *access = &kernel->accesses[instr->access];
        // Half of a symmetric matrix lies across its rows, whichever way they are read.
        if (access->layout == SN_PACKED) {
            if (y == SN_NONE || access->strides[x] + access->strides[y] != SN_PACKED_PITCH + 1)
                elements += points_in(kernel, instr->dims) / 2;
            continue;
        }
        if (runs_along(kernel, access, x) || (y != SN_NONE && access->strides[y] == 1)) continue;
        // Among accesses that are scattered either way, the shorter stride wastes less of each cache line.
        bool near = access->strides[x] > -16 && access->strides[x] < 16;
        elements += points_in(kernel, instr->dims) * (near ? 0.5 : 1) * (instr->kind == SN_I_STORE ? 1.25 : 1);
    }
    return elements;
}

// Among the dimensions below `end`, the one along which memory is most nearly contiguous.
static int natural_dim(const sn_kernel *kernel, int end) {
    int best = end - 1;
    for (int d = end - 2; d >= 0; d--)
        if (scattered_elements(kernel, d, SN_NONE) < scattered_elements(kernel, best, SN_NONE)) best = d;
    return best;
}

static bool reads_symmetric(const sn_kernel *kernel) {
    for (int i = 0; i < kernel->access_count; i++)
        if (kernel->accesses[i].layout == SN_PACKED) return true;
    return false;
}

// The dimension along which the operands that are scattered along x are contiguous, or SN_NONE.
static int transposed_dim(const sn_kernel *kernel, int x) {
    int best = SN_NONE;
    for (int d = kernel->rank - 1; d >= 0; d--)
        if (d != x && scattered_elements(kernel, x, d) < scattered_elements(kernel, x, best)) best = d;
    return best;
}

static int64_t column_count(const sn_kernel *kernel, const sn_cpu_tiling *tiling) {
    return (int64_t)points_in(kernel, tiling->x_dims);
}

// Whether a later sweep reads a reduction's result at every point.
static bool has_later_sweeps(const sn_kernel *kernel) {
    for (int i = 0; i < kernel->instr_count; i++)
        if (kernel->instrs[i].stage > 0 && kernel->instrs[i].dims >> kernel->row_rank) return true;
    return false;
}

// Whether a reduction's rows follow one another in memory along a kept dimension, as the channels of an image do.
// Finishing one result at a time would then jump from row to row, which only later sweeps over it would repay.
static bool continues_rows(const sn_kernel *kernel, const sn_cpu_tiling *tiling, int dim) {
    const int64_t columns = column_count(kernel, tiling);
    if (!is_reduced(kernel, tiling->x) || has_later_sweeps(kernel)) return false;
    if (columns < SHORT_ROW || columns >= LONG_ROW || columns * kernel->sizes[dim] < WORTHWHILE_RUN) return false;
    bool continues = false;
    for (const sn_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++) {
        if (!touches_memory(instr) || __builtin_popcount(instr->dims) < kernel->rank) continue;
        continues = kernel->accesses[instr->access].strides[dim] == columns;
        if (!continues) break;
    }
    return continues;
}

// The dimension that continues the rows, or the innermost other that makes a tile worthwhile, or else the longest.
static int partner_dim(const sn_kernel *kernel, const sn_cpu_tiling *tiling) {
    for (int d = kernel->row_rank - 1; d >= 0; d--)
        if (continues_rows(kernel, tiling, d)) return d;
    int best = SN_NONE;
    for (int d = kernel->rank - 1; d >= 0; d--) {
        if (tiling->x_dims >> d & 1) continue;
        // Across the rows of a tile is the quick way to reduce, and so repays a smaller one.
        const bool is_across = is_reduced(kernel, d) && !is_reduced(kernel, tiling->x);
        if (kernel->sizes[d] * column_count(kernel, tiling) >= WORTHWHILE_TILE / (is_across ? 4 : 1)) return d;
        if (best == SN_NONE || kernel->sizes[d] > kernel->sizes[best]) best = d;
    }
    return best;
}

static bool fits_column_table(const sn_kernel *kernel, int dim) {
    for (int i = 0; i < kernel->access_count; i++)
        if (llabs(kernel->accesses[i].strides[dim]) > INT32_MAX / 2 / WORTHWHILE_TILE) return false;
    return true;
}

// Starts the columns at x, and lets them run on through the dimensions before it while all are too short to be rows.
static void choose_columns(const sn_kernel *kernel, int x, sn_cpu_tiling *tiling) {
    tiling->x = x;
    tiling->x_dims = sn_cpu_dim_bit(x);
    for (int d = x - 1; d > 0 && is_reduced(kernel, d) == is_reduced(kernel, x); d--) {
        const int64_t columns = column_count(kernel, tiling);
        const int64_t enough = d == x - 1 ? SHORT_ROW : WIDTH_UNIT;
        if (columns >= enough || columns * kernel->sizes[d] >= WORTHWHILE_TILE) break;
        if (!fits_column_table(kernel, d) || !fits_column_table(kernel, x)) break;
        tiling->x_dims |= sn_cpu_dim_bit(d);
    }
    tiling->y = partner_dim(kernel, tiling);
}

bool sn_cpu_has_column_stride(const sn_kernel *kernel, const sn_cpu_tiling *tiling, const sn_access *access) {
    for (int d = tiling->x; d > 0 && (tiling->x_dims >> (d - 1) & 1); d--)
        if (access->strides[d - 1] != access->strides[d] * kernel->sizes[d]) return false;
    return true;
}

// Compares the cycles that a row takes. Alone, it costs a dispatch for each code and block, however empty the block.
// End to end with the others, it costs a copy for each operand that does not already lie so.
static bool is_better_flat(const sn_kernel *kernel, const sn_cpu_level *level, const sn_cpu_tiling *tiling) {
    const int64_t columns = column_count(kernel, tiling),
                  lanes = (int64_t)level->narrow->count * (sn_cpu_fits_bytes(kernel) ? 4 : 1);
    const uint32_t y_bit = sn_cpu_dim_bit(tiling->y);
    const bool folds_along = is_reduced(kernel, tiling->x) && !is_reduced(kernel, tiling->y);
    if (!y_bit || columns > (folds_along ? (int64_t)SN_CPU_SEQUENTIAL_TERMS * level->wide->count : WORTHWHILE_TILE))
        return false;
    const int64_t rest = columns % (SN_CPU_BLOCK_VECTORS * lanes);
    const int64_t last = rest % (4 * lanes), short_blocks = rest / (4 * lanes) + (last >= lanes);
    const int64_t small_blocks = short_blocks + (last > 0 && last < lanes);
    const double vectors = (double)columns / (double)lanes;
    const double idle_vectors = last == 0 ? 0 : (last >= lanes ? 4 : 1) - (double)last / (double)lanes;
    const double copy = (level->narrow->shuffles ? 0 : 4) + 6 * vectors;
    double alone = 0, flat = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        const bool along_x = instr->dims & tiling->x_dims, along_y = instr->dims & y_bit;
        if (instr->kind == SN_I_REDUCE) {
            alone += 6 * (double)small_blocks;
            flat += 2 * vectors + (folds_along && has_later_sweeps(kernel) ? copy : 0);
        }
        if (along_x && along_y) alone += 3 * (double)small_blocks + idle_vectors * cost_of(instr) / 2;
        if (!along_y || !touches_memory(instr)) continue;
        const sn_access *access = &kernel->accesses[instr->access];
        const bool direct = access->layout == SN_DENSE && access->strides[tiling->x] == 1 &&
                            sn_cpu_has_column_stride(kernel, tiling, access);
        if (along_x ? direct && access->strides[tiling->y] != columns : !folds_along) flat += copy;
    }
    return flat < alone;
}

// Whether to reduce short rows side by side, a row in each lane. One transposition then serves every sweep.
static bool is_better_side_by_side(const sn_kernel *kernel, const sn_cpu_level *level, const sn_cpu_tiling *tiling) {
    if (!is_reduced(kernel, tiling->x) || tiling->y == SN_NONE || is_reduced(kernel, tiling->y)) return false;
    const int64_t columns = column_count(kernel, tiling), lanes = level->narrow->count;
    if (points_in(kernel, (UINT32_C(1) << kernel->row_rank) - 1) < (double)sn_least(columns, lanes)) return false;
    // Overlapping windows are contiguous that way too.
    const bool is_free = scattered_elements(kernel, natural_dim(kernel, kernel->row_rank), SN_NONE) == 0;
    if (is_free || kernel->rank > kernel->row_rank + 1) return columns < SHORT_ROW;
    return columns < (has_later_sweeps(kernel) ? 3 * lanes / 4 : lanes / 3);
}

static void choose_dims(const sn_kernel *kernel, const sn_cpu_level *level, sn_cpu_tiling *tiling) {
    tiling->x = tiling->y = SN_NONE;
    if (kernel->rank == 0) return;
    const int x = natural_dim(kernel, kernel->rank), transposed = transposed_dim(kernel, x);
    choose_columns(kernel, x, tiling);
    if (transposed != SN_NONE && !(tiling->x_dims >> transposed & 1) && column_count(kernel, tiling) >= SHORT_ROW) {
        tiling->y = transposed;
        tiling->transposes = true;
        tiling->flat = kernel->row_rank == kernel->rank && column_count(kernel, tiling) <= INT64_C(2) * WIDTH_UNIT &&
                       is_better_flat(kernel, level, tiling);
        return;
    }
    if (is_better_side_by_side(kernel, level, tiling)) {
        choose_columns(kernel, natural_dim(kernel, kernel->row_rank), tiling);
        if (tiling->y == x) return;
    }
    tiling->flat = is_better_flat(kernel, level, tiling);
}

// The smallest multiple of `unit` that cuts `size` into no more pieces than `limit` does, or else the whole size.
static int64_t even_extent(int64_t size, int64_t limit, int64_t unit) {
    limit = sn_most(limit / unit, 1) * unit;
    return sn_least(size, sn_padded(sn_pieces(size, sn_pieces(size, limit)), unit));
}

// The shuffles that copy short rows take several at once.
static int64_t enough_for_shuffles(int64_t points, int64_t columns) {
    return sn_most(points, columns * (columns <= WIDTH_UNIT ? 16 : 8));
}

static void choose_extents(const sn_kernel *kernel, const sn_cpu_level *level, int64_t points, sn_cpu_tiling *tiling) {
    const int x = tiling->x, y = tiling->y;
    const bool transposed = tiling->transposes;
    const int64_t columns = column_count(kernel, tiling), rows = y == SN_NONE ? 1 : kernel->sizes[y];
    const bool along = is_reduced(kernel, x), across = !along && is_reduced(kernel, y);
    const int64_t along_width =
        (int64_t)SN_CPU_SEQUENTIAL_TERMS * SN_CPU_SEQUENTIAL_TERMS * SN_CPU_BLOCK_VECTORS * level->narrow->count;
    const bool spans_several = tiling->x_dims != sn_cpu_dim_bit(x);
    if (tiling->flat || spans_several) points = enough_for_shuffles(points, columns);
    if (tiling->flat) {
        tiling->width = tiling->pitch = columns;
        // Sixteen rows make whole vectors, whatever their length.
        int64_t height = (along && is_reduced(kernel, y) ? sn_least(points, along_width) : points) / columns;
        if (across)
            height =
                sn_least(height, (int64_t)FOLDED_HEIGHT * (columns < SN_CPU_JOINED_BELOW ? SN_CPU_JOINED_ROWS : 1));
        tiling->height = even_extent(rows, height, height >= 16 ? 16 : 4);
        return;
    }
    if (spans_several) {
        tiling->width = columns;
        tiling->height = even_extent(rows, across ? ACROSS_HEIGHT : points / columns, transposed ? 16 : 4);
    } else if (across) {
        tiling->height = even_extent(rows, ACROSS_HEIGHT, transposed ? 16 : 1);
        tiling->width = even_extent(columns, sn_least(points / tiling->height, ACROSS_WIDTH), WIDTH_UNIT);
    } else {
        // Half of a symmetric matrix is not transposed, and gains from long rows.
        const bool is_tall = points > (int64_t)LARGE_TRANSPOSED_HEIGHT * WIDTH_UNIT && !reads_symmetric(kernel);
        const int64_t height = is_tall ? LARGE_TRANSPOSED_HEIGHT : TRANSPOSED_HEIGHT;
        const int64_t width = transposed ? points / sn_least(rows, height) : points;
        tiling->width = even_extent(columns, along ? sn_least(width, along_width) : width, WIDTH_UNIT);
        bool row_at_a_time = along && !transposed && tiling->width < columns;
        tiling->height = even_extent(rows, row_at_a_time ? 1 : points / tiling->width, transposed ? 16 : 1);
    }
    if (along) tiling->height = sn_least(tiling->height, ALONG_HEIGHT);
    tiling->pitch = sn_padded(tiling->width, 16);
    // Rows that are written in turn should not compete for cache sets.
    if (transposed && tiling->pitch % (INT64_C(2) * WIDTH_UNIT) == 0) tiling->pitch += 16;
}

static void span_matrix(sn_cpu_tiling *tiling) {
    tiling->x = 1;
    tiling->x_dims = sn_cpu_dim_bit(1);
    tiling->y = 0;
}

// A sparse product reads whole rows of b, the longer the better. So does a search that goes side by side.
static void choose_long_rows(const sn_kernel *kernel, const sn_cpu_level *level, int64_t points,
                             sn_cpu_tiling *tiling) {
    span_matrix(tiling);
    tiling->flat = kernel->sizes[0] > 1 && is_better_flat(kernel, level, tiling);
    tiling->width = even_extent(kernel->sizes[1], points, WIDTH_UNIT);
    tiling->height = even_extent(kernel->sizes[0], points / tiling->width, 1);
    tiling->pitch = tiling->flat ? tiling->width : sn_padded(tiling->width, 16);
}

// The product's steps are quickest writing whole vectors, so only a shallow one's rows lie end to end.
static void choose_product_tile(const sn_kernel *kernel, const sn_cpu_level *level, int64_t depth, int64_t points,
                                sn_cpu_tiling *tiling) {
    span_matrix(tiling);
    tiling->flat = kernel->sizes[1] <= level->wide->panel_width && depth <= SN_CPU_PRODUCT_DEPTH &&
                   is_better_flat(kernel, level, tiling);
    // A deep product gains more from rows that share a piece of b than from a tile that stays in L1.
    const bool is_deep = depth >= SN_CPU_PRODUCT_DEPTH;
    const int64_t rows = sn_least(kernel->sizes[0], is_deep ? SN_CPU_PRODUCT_BAND : SN_CPU_PRODUCT_BAND / 2);
    const int64_t share = sn_pieces(kernel->sizes[0] * kernel->sizes[1], tiling->threads);
    if (is_deep) points = sn_least(share, DEEP_PRODUCT_TILE);
    tiling->width = even_extent(kernel->sizes[1], points / rows, WIDTH_UNIT);
    tiling->height = even_extent(kernel->sizes[0], sn_most(points / tiling->width, rows), SN_CPU_PRODUCT_ROWS);
    tiling->pitch = tiling->flat ? tiling->width : sn_padded(tiling->width, 16);
}

static int count_threads(const sn_kernel *kernel, int64_t depth) {
    double work = points_in(kernel, UINT32_MAX) * (double)depth / 2;
    for (int i = 0; i < kernel->instr_count; i++)
        work += points_in(kernel, kernel->instrs[i].dims) * cost_of(&kernel->instrs[i]);
    int most = sn_threads();
    return work >= (double)most * THREAD_WORK ? most : (int)sn_most((int64_t)(work / THREAD_WORK), 1);
}

bool sn_cpu_has_neighbour(const sn_kernel *kernel, const sn_access *access, int size) {
    for (const sn_access *other = kernel->accesses; other < access; other++)
        if (other->buffer == access->buffer && llabs(other->offset - access->offset) * size < SN_CPU_LINE &&
            memcmp(other->strides, access->strides, sizeof other->strides) == 0)
            return true;
    return false;
}

// The memory that an access brings into the caches. Short gaps come with the elements.
static double touched_bytes(const sn_kernel *kernel, const sn_instr *instr) {
    const int64_t size = (int64_t)sn_element_size(instr->type);
    int64_t step = SN_CPU_LINE;
    for (int d = 0; d < kernel->rank; d++) {
        const int64_t stride = llabs(kernel->accesses[instr->access].strides[d]);
        if (stride) step = sn_least(step, sn_least(stride, SN_CPU_LINE) * size);
    }
    return points_in(kernel, instr->dims) * (double)(step < SN_CPU_LINE ? step : size);
}

static double operand_bytes(const sn_kernel *kernel) {
    double bytes = 0;
    for (const sn_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (touches_memory(instr) &&
            !sn_cpu_has_neighbour(kernel, &kernel->accesses[instr->access], (int)sn_element_size(instr->type)))
            bytes += touched_bytes(kernel, instr);
    return bytes;
}

static void share_tiles(const sn_kernel *kernel, sn_cpu_tiling *tiling) {
    tiling->groups = tiling->tiles_per_group = 1;
    for (int d = 0; d < kernel->rank; d++) {
        tiling->extents[d] = d == tiling->y            ? tiling->height
                             : tiling->x_dims >> d & 1 ? sn_least(tiling->width, kernel->sizes[d])
                                                       : 1;
        int64_t *count = is_reduced(kernel, d) ? &tiling->tiles_per_group : &tiling->groups;
        *count *= sn_pieces(kernel->sizes[d], tiling->extents[d]);
    }
    // Either way, the time is that of the thread with the most tiles. Splitting must save a tenth to repay its waits.
    int64_t by_groups = sn_pieces(tiling->groups, tiling->threads) * tiling->tiles_per_group;
    int64_t by_tiles = tiling->groups * sn_pieces(tiling->tiles_per_group, tiling->threads);
    tiling->splits_groups = by_tiles < by_groups - by_groups / 10;
    tiling->threads = (int)sn_least(tiling->threads, tiling->splits_groups ? tiling->tiles_per_group : tiling->groups);
    int64_t own_tiles = sn_pieces(tiling->tiles_per_group, tiling->splits_groups ? tiling->threads : 1);
    tiling->keeps_values = own_tiles <= sn_most(1, KEPT_POINTS / (tiling->pitch * tiling->height));
}

// Whether every row of the tiles starts a cache line of the output, if the first does.
static bool has_aligned_rows(const sn_kernel *kernel, const sn_cpu_tiling *tiling) {
    for (const sn_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++) {
        if (instr->kind != SN_I_STORE || tiling->y == SN_NONE) continue;
        const int64_t stride = kernel->accesses[instr->access].strides[tiling->y];
        if (stride * (int64_t)sn_element_size(instr->type) % SN_CPU_LINE != 0) return false;
    }
    return true;
}

// The bytes from the start of an output to its end. Those in its gaps are likely to be written as well, as the other
// parts of a concatenation are.
static double widest_output(const sn_kernel *kernel) {
    double widest = 0;
    for (const sn_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++) {
        double span = 0;
        for (int d = 0; instr->kind == SN_I_STORE && d < kernel->rank; d++)
            span += (double)llabs(kernel->accesses[instr->access].strides[d]) * (double)(kernel->sizes[d] - 1);
        widest = fmax(widest, span * (double)sn_element_size(instr->type));
    }
    return widest;
}

// An output that is most of what a kernel touches is quicker to write into L3, as long as it fits.
static bool outgrows_caches(const sn_kernel *kernel, double bytes) {
    const double output = widest_output(kernel);
    if (bytes >= L3_BYTES || (bytes >= PREFETCH_BYTES && output >= L3_BYTES)) return true;
    return bytes >= STREAM_BYTES && 3 * output <= 2 * bytes;
}

// Whether a chain writes some output where it lies, and in more than short runs.
static bool stores_whole_lines(const sn_kernel *kernel, const sn_cpu_tiling *tiling) {
    for (const sn_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++) {
        if (instr->kind != SN_I_STORE || tiling->x == SN_NONE) continue;
        const sn_access *access = &kernel->accesses[instr->access];
        if (access->strides[tiling->x] == 1 && sn_cpu_has_column_stride(kernel, tiling, access) &&
            (!tiling->flat || access->strides[tiling->y] == tiling->width))
            return true;
    }
    return false;
}

// Only whole cache lines can be streamed. A transposition that stays in the caches gains from long rows. Where a
// transposition's rows are not aligned, the lines at a tile's edges come from memory twice, so it takes large tiles,
// which stay in L2. Other large passes take tiles so small that one step is still waiting for its loads when the next
// starts its stores.
static void choose_caching(const sn_program *program, bool is_product, sn_cpu_tiling *tiling) {
    const sn_kernel *kernel = program->kernel;
    const sn_cpu_whole_rows *search = program->whole_rows && program->whole_rows->batch ? program->whole_rows : NULL;
    const bool is_aligned = has_aligned_rows(kernel, tiling);
    const bool has_long_rows = tiling->flat || tiling->width >= STREAMED_ROW;
    double bytes = operand_bytes(kernel);
    if (search)
        bytes += points_in(kernel, UINT32_MAX) * (double)(search->length * (int64_t)sn_element_size(search->dtype));
    tiling->prefetches = bytes >= PREFETCH_BYTES;
    tiling->streams =
        outgrows_caches(kernel, bytes) && (is_aligned || has_long_rows) && stores_whole_lines(kernel, tiling);
    tiling->slot_bytes = L1_SLOT_BYTES;
    const bool stays_near = !tiling->streams && !tiling->flat && kernel->row_rank == kernel->rank;
    if (tiling->transposes && (stays_near || (tiling->prefetches && !is_aligned))) tiling->slot_bytes = L2_SLOT_BYTES;
    if (tiling->transposes && !tiling->flat && reads_symmetric(kernel)) tiling->slot_bytes = L2_SLOT_BYTES;
    if (tiling->prefetches && !tiling->transposes && kernel->row_rank == kernel->rank && !is_product)
        tiling->slot_bytes =
            tiling->flat && kernel->rank == 2 && bytes >= STREAM_BYTES ? FAR_SLOT_BYTES : BRIEF_SLOT_BYTES;
    if (tiling->prefetches && search) tiling->slot_bytes = FAR_SLOT_BYTES;
}

sn_cpu_tiling sn_cpu_choose_tiling(const sn_program *program, int64_t depth, int64_t points) {
    const sn_kernel *kernel = program->kernel;
    const sn_cpu_level *level = program->level;
    sn_cpu_tiling tiling = {.threads = depth == SN_CPU_SPARSE ? 1 : count_threads(kernel, depth)};
    const bool is_product = depth && kernel->rank == 2;
    // With several tiles each, the threads end nearly together however the tiles divide among them.
    const double share = points_in(kernel, UINT32_MAX) / tiling.threads / (is_product ? 1 : TILES_PER_THREAD);
    if (tiling.threads > 1 && share < (double)points) points = sn_most((int64_t)share, 1);
    if (is_product && (depth == SN_CPU_SPARSE || (program->whole_rows && program->whole_rows->batch))) {
        choose_long_rows(kernel, level, points, &tiling);
    } else if (is_product) {
        choose_product_tile(kernel, level, depth, points, &tiling);
    } else {
        choose_dims(kernel, level, &tiling);
        choose_extents(kernel, level, points, &tiling);
    }
    share_tiles(kernel, &tiling);
    choose_caching(program, depth != 0, &tiling);
    return tiling;
}
