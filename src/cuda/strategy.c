#include "cuda/strategy.h"

#include <inttypes.h>
#include <string.h>

#include "cuda/paths.h"

// Measured on an H100 with the benchmark's rows, at sizes past L2 and at n=1024.
enum {
    MAP_THREADS = 256,
    MAP_BYTES = 32, // that a thread loads at once
    SCALAR_POINTS = 8,
    TURNED_THREADS = 512,
    TURNED_ROWS = 64,
    TURNED_POINTS = 8,
    TURNED_MIN_LENGTH = 16,
    PACKED_THREADS = 128,
    PACKED_MAX_LENGTH = 64,
    PACKED_MAX_ITEMS = 20,
    PACKED_BYTES = 64,
    RAGGED_MIN_LENGTH = 256,
    ROW_THREADS = 128,
    TEAM_THREADS = 256,
    HOLD_THREADS = 512,
    GRID_THREADS = 256,
    ROW_BYTES = 64,
    HELD_BYTES = 128, // of registers, that a thread gives to its points
    COLUMN_BYTES = 512,
    HELD_COLUMN_BYTES = 128,
    SPLIT_BLOCKS = 8, // a multiprocessor
    SPLIT_MIN_CHUNKS = 3,
    CLUSTER_BLOCKS = 8,
};

enum {
    WARP = 32,
    MAX_POINTS = 32,         // that a thread takes at once
    MAX_WORK = 1024,         // instructions in a thread's unrolled code, which bounds compile time
    MAX_SERIAL_PARTS = 32,   // that one thread adds up in a row
    RESIDENT_THREADS = 1024, // a multiprocessor, on every GPU that CUDA supports
    SHARED_BYTES = 47 * 1024,
    RESIDENT_SHARED_BYTES = 60 * 1024,
};

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int64_t ceil_div(int64_t a, int64_t b) {
    return a / b + (a % b != 0);
}

static int clamp(int64_t value, int low, int high) {
    return value < low ? low : value > high ? high : (int)value;
}

// The power of two at or above `value`, up to `limit`, which is one too.
static int power_above(int64_t value, int limit) {
    int power = 1;
    while (power < value && power < limit) power *= 2;
    return power;
}

static int power_below(int64_t value, int limit) {
    return power_above(value / 2 + 1, limit);
}

// Item counts come in few classes, so that a new row length seldom compiles.
static int item_class(int64_t items) {
    static const int classes[] = {1, 2, 3, 4, 6, 8, 12, 16, 20, 24};
    for (size_t i = 0; i < sizeof classes / sizeof *classes; i++)
        if (items <= classes[i]) return classes[i];
    return MAX_POINTS;
}

// What one point costs.
typedef struct demands {
    int streamed_bytes; // loaded from memory that no other point reads
    int largest_bytes;  // of one streamed element
    int loaded_bytes;
    int total_bytes; // of one row's totals
    int points;      // the most that a thread can take at once
} demands;

static demands find_demands(const sn_strategy *s, const sn_kernel *kernel) {
    demands need = {.largest_bytes = 1};
    int work = 1, early_bytes = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        int bytes = (int)sn_dtype_size(instr->type);
        if (instr->kind == SN_I_REDUCE) need.total_bytes += bytes;
        if (!sn_is_point(&s->sweeps, instr)) continue;
        work += instr->kind == SN_I_RANDOM ? 16 : instr->kind == SN_I_MAP ? clamp(instr->op->cost, 1, 16) : 1;
        if (sn_is_streamed(kernel, instr) && bytes > need.largest_bytes) need.largest_bytes = bytes;
        if (instr->kind != SN_I_LOAD) continue;
        need.loaded_bytes += bytes;
        if (sn_is_streamed(kernel, instr)) need.streamed_bytes += bytes;
        if (s->sweeps.first[i] == 0) early_bytes += bytes;
    }
    if (need.streamed_bytes == 0) need.streamed_bytes = need.largest_bytes;
    int bytes = clamp(sn_sweeps_held_bytes(&s->sweeps, kernel), early_bytes, INT32_MAX);
    need.points = power_below(least(HELD_BYTES / clamp(bytes, 1, HELD_BYTES), MAX_WORK / work), 2 * MAX_POINTS);
    return need;
}

static demands begin(sn_strategy *s, const sn_kernel *kernel, int split) {
    *s = (sn_strategy){.split = split,
                       .width = 1,
                       .items = 1,
                       .rounds = 1,
                       .whole = true,
                       .anchor = SN_NONE,
                       .parts = 1,
                       .rows = 1,
                       .length = 1};
    for (int d = 0; d < kernel->rank; d++) *(d < split ? &s->rows : &s->length) *= kernel->sizes[d];
    sn_sweeps_find(&s->sweeps, kernel, split);
    return find_demands(s, kernel);
}

// The items with which a thread loads about `bytes` at once.
static int items_for(const sn_strategy *s, const demands *need, int bytes) {
    int points = s->width == 1 ? SCALAR_POINTS : bytes / need->streamed_bytes;
    return power_below(least(least(points, need->points), MAX_POINTS) / s->width, MAX_POINTS);
}

// A row's vectors, or at least 1.
static int64_t vectors_of(const sn_strategy *s) {
    return s->columns ? s->length : s->length < s->width ? 1 : s->length / s->width;
}

static int64_t chunks_of(const sn_strategy *s) {
    return ceil_div(vectors_of(s), (int64_t)s->team * s->items);
}

static int slots_of(const sn_strategy *s) {
    return s->threads / s->team;
}

static int row_width_of(const sn_strategy *s) {
    return s->columns ? s->width : 1;
}

static void count_tiles(sn_strategy *s) {
    if (s->tile_rows == 0) s->tile_rows = (int64_t)slots_of(s) * row_width_of(s) * s->rounds;
    s->tiles = ceil_div(s->rows, s->tile_rows);
    s->blocks = s->tiles * s->parts;
}

static void choose_map(sn_strategy *s, const sn_kernel *kernel) {
    demands need = begin(s, kernel, 0);
    s->threads = s->team = kernel->rank ? MAP_THREADS : WARP;
    if (kernel->rank) sn_choose_vectors(s, kernel, 2 * need.points, true);
    s->items = items_for(s, &need, MAP_BYTES);
    s->held = s->divided = true;
    s->parts = chunks_of(s);
    count_tiles(s);
}

// Gives the turned path to the operands that are contiguous across the rows, while shared memory lasts.
static void turn_operands(sn_strategy *s, const sn_kernel *kernel) {
    int shared_bytes = 0, dim = s->split - 1, chunk = s->team * s->items * s->width;
    for (int i = 0; i < kernel->instr_count; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        if (sn_turned_dim(kernel, instr) != dim) continue;
        int bytes = (int)sn_dtype_size(instr->type);
        shared_bytes += chunk * (slots_of(s) * bytes + (bytes < 4 ? 4 : bytes));
        s->paths[instr->access] = shared_bytes <= SHARED_BYTES ? SN_PATH_TURNED : SN_PATH_SCALAR;
        int width = (int)least(least(16 / bytes, slots_of(s)), (int64_t)s->items * s->width);
        while (width > 1 && !sn_fits_vectors(kernel, instr, dim, width)) width /= 2;
        s->turned_widths[instr->access] = width;
    }
}

// A map with an operand that is contiguous along another dimension than the last. That one ends the rows.
static bool choose_turned(sn_strategy *s, const sn_kernel *kernel) {
    int dim = SN_NONE, turned_bytes = 0;
    for (int i = 0; i < kernel->instr_count && dim == SN_NONE; i++) dim = sn_turned_dim(kernel, &kernel->instrs[i]);
    if (dim == SN_NONE) return false;
    demands need = begin(s, kernel, dim + 1);
    if (s->length < TURNED_MIN_LENGTH) return false;
    for (int i = 0; i < kernel->instr_count; i++) {
        if (sn_turned_dim(kernel, &kernel->instrs[i]) != dim) continue;
        s->paths[kernel->instrs[i].access] = SN_PATH_TURNED;
        turned_bytes += (int)sn_dtype_size(kernel->instrs[i].type);
    }
    int points = power_below(least(need.points, SHARED_BYTES * 3 / 4 / TURNED_THREADS / turned_bytes),
                             TURNED_POINTS * clamp(4 / need.largest_bytes, 1, 2));
    sn_choose_vectors(s, kernel, points, false);
    // Scalar lanes need a whole warp along the row.
    int slots = power_above(kernel->sizes[dim], s->width == 1 ? TURNED_ROWS / 2 : TURNED_ROWS);
    s->threads = TURNED_THREADS;
    s->team = TURNED_THREADS / slots;
    s->items = points / s->width;
    s->held = s->divided = true;
    s->parts = chunks_of(s);
    s->tile_rows = least(slots, kernel->sizes[dim]);
    turn_operands(s, kernel);
    count_tiles(s);
    return true;
}

static bool can_pack(const sn_strategy *s, const sn_kernel *kernel, const sn_instr *instr) {
    if (!sn_is_streamed(kernel, instr) || s->split == 0) return false;
    const sn_access *access = &kernel->accesses[instr->access];
    return sn_is_plain(access) && access->align >= 16 && access->strides[kernel->rank - 1] == 1 &&
           sn_is_flat(kernel, access, 0, kernel->rank);
}

// Short rows that vectors do not fit. The block moves many at once through shared memory.
static bool choose_packed(sn_strategy *s, const sn_kernel *kernel) {
    demands need = begin(s, kernel, kernel->row_rank);
    if (s->length > PACKED_MAX_LENGTH || s->length * need.largest_bytes % 16 == 0) return false;
    int packed_bytes = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        if (!can_pack(s, kernel, &kernel->instrs[i])) continue;
        s->paths[kernel->instrs[i].access] = SN_PATH_PACKED;
        packed_bytes += (int)sn_dtype_size(kernel->instrs[i].type);
    }
    if (packed_bytes == 0) return false;
    int most =
        (int)least(least(PACKED_MAX_ITEMS, 2 * (int64_t)need.points), SHARED_BYTES / 2 / PACKED_THREADS / packed_bytes);
    s->threads = PACKED_THREADS;
    s->team = power_above(ceil_div(s->length, clamp(most, 1, MAX_POINTS)), PACKED_THREADS);
    s->items = item_class(ceil_div(s->length, s->team));
    s->rounds = clamp(PACKED_BYTES / (s->items * need.streamed_bytes), 1, 16);
    s->held = true;
    count_tiles(s);
    // Every tile must start on a 16-byte boundary.
    return s->team <= WARP && s->tile_rows % 16 == 0 &&
           s->rounds * s->threads * s->items * packed_bytes <= SHARED_BYTES;
}

// A team of at most threads / slots, and only as large as gives each member `items`.
static void form_teams(sn_strategy *s, int threads, int slots, int items) {
    s->team = power_above(ceil_div(vectors_of(s), items), threads / slots);
    if (s->edges) s->team = clamp(s->team, 2 * s->width, threads);
    s->threads = clamp((int64_t)s->team * slots, ROW_THREADS, threads);
    s->items = item_class(least(ceil_div(vectors_of(s), s->team), items));
    s->tile_rows = 0;
    count_tiles(s);
}

static void divide_rows(sn_strategy *s, int64_t parts, sn_link link, sn_gpu_traits gpu) {
    s->parts = parts;
    s->divided = parts > 1;
    s->link = parts == 1                                                                        ? SN_LINK_NONE
              : parts <= CLUSTER_BLOCKS && gpu.capability >= 90 && s->tiles < INT32_MAX / parts ? SN_LINK_CLUSTER
                                                                                                : link;
    s->blocks = s->tiles * parts;
    if (s->link != SN_LINK_GRID) return;
    s->resident = RESIDENT_THREADS / s->threads;
    s->blocks = least(s->tiles, (int64_t)gpu.multiprocessors * s->resident / parts) * parts;
}

// Several sweeps over a row that stays in registers: those of a team, a cluster, or else as many blocks as it takes.
static bool hold_rows(sn_strategy *s, const demands *need, int slots, sn_gpu_traits gpu) {
    int most = clamp(least(need->points, MAX_POINTS) / s->width, 1, MAX_POINTS);
    form_teams(s, TEAM_THREADS, slots, items_for(s, need, ROW_BYTES));
    if (chunks_of(s) > 1) form_teams(s, TEAM_THREADS, slots, most);
    if (chunks_of(s) > 1) form_teams(s, HOLD_THREADS, slots, most);
    if (chunks_of(s) > CLUSTER_BLOCKS) form_teams(s, GRID_THREADS, slots, most);
    int64_t parts = chunks_of(s);
    if (parts >
        least((int64_t)gpu.multiprocessors * (RESIDENT_THREADS / s->threads), (int64_t)s->team * MAX_SERIAL_PARTS))
        return false;
    s->items = item_class(ceil_div(vectors_of(s), parts * s->team));
    s->held = true;
    s->resident = RESIDENT_THREADS / s->threads;
    divide_rows(s, parts, SN_LINK_GRID, gpu);
    return true;
}

// Each sweep loops over the row and reads it anew. Rows are divided until their blocks fill the GPU.
static void stream_rows(sn_strategy *s, const demands *need, int slots, sn_gpu_traits gpu) {
    form_teams(s, TEAM_THREADS, slots, items_for(s, need, ROW_BYTES));
    bool once = s->sweeps.count == 1;
    int64_t blocks = (int64_t)gpu.multiprocessors * (once ? SPLIT_BLOCKS : RESIDENT_THREADS / s->threads);
    int64_t chunks = chunks_of(s), parts = least(least(chunks, blocks / s->tiles), (int64_t)s->team * MAX_SERIAL_PARTS);
    // With equal shares, fewer parts may do.
    parts = parts < 2 || chunks < SPLIT_MIN_CHUNKS ? 1 : ceil_div(chunks, ceil_div(chunks, parts));
    divide_rows(s, parts, once ? SN_LINK_LAST : SN_LINK_GRID, gpu);
}

// As sn_total::board and sn_cluster::inbox declare it.
static bool totals_fit_shared_memory(const sn_strategy *s, const demands *need) {
    int slots = slots_of(s),
        groups = s->columns ? s->threads / clamp(slots, WARP, s->threads) : (s->team + WARP - 1) / WARP;
    int entries = groups + (s->link == SN_LINK_CLUSTER ? 8 : 0);
    int bytes = entries * slots * row_width_of(s) * need->total_bytes;
    return s->team == 1 ||
           (bytes <= SHARED_BYTES && (s->link != SN_LINK_GRID || bytes * s->resident <= RESIDENT_SHARED_BYTES));
}

// `narrowing` divides the vectors' width and the rows of a tile, for kernels with many totals.
static bool choose_reduction(sn_strategy *s, const sn_kernel *kernel, sn_gpu_traits gpu, int narrowing) {
    demands need = begin(s, kernel, kernel->row_rank);
    s->columns = sn_prefers_columns(kernel);
    sn_choose_vectors(s, kernel, (int)least(need.points, 16) / narrowing,
                      !s->columns && s->length >= RAGGED_MIN_LENGTH);
    int slots = 1;
    if (s->columns) {
        int bytes = s->sweeps.count > 1 ? HELD_COLUMN_BYTES : COLUMN_BYTES;
        int lanes = power_below(bytes / (s->width * need.largest_bytes), clamp(WARP / narrowing, 1, WARP));
        slots = power_above(s->rows / s->width, lanes);
    }
    if (s->sweeps.count == 1 || !hold_rows(s, &need, slots, gpu)) stream_rows(s, &need, slots, gpu);
    return totals_fit_shared_memory(s, &need);
}

void sn_strategy_choose(sn_strategy *strategy, const sn_kernel *kernel, sn_gpu_traits gpu) {
    if (kernel->row_rank == kernel->rank) {
        if (!choose_turned(strategy, kernel)) choose_map(strategy, kernel);
    } else if (!choose_packed(strategy, kernel)) {
        int narrowing = 1;
        while (!choose_reduction(strategy, kernel, gpu, narrowing) && narrowing < WARP) narrowing *= 2;
    }
    strategy->wide = sn_needs_wide_indices(strategy, kernel);
}

static bool meets_in_memory(const sn_strategy *s) {
    return s->link == SN_LINK_LAST || s->link == SN_LINK_GRID;
}

size_t sn_strategy_counter_bytes(const sn_strategy *strategy) {
    return meets_in_memory(strategy) ? (size_t)(strategy->blocks / strategy->parts) * sizeof(uint32_t) : 0;
}

// As sn_meeting::entries lays it out.
size_t sn_strategy_partial_bytes(const sn_strategy *strategy, const sn_kernel *kernel) {
    size_t regions = 0;
    for (int i = 0; i < kernel->instr_count && meets_in_memory(strategy); i++)
        if (kernel->instrs[i].kind == SN_I_REDUCE) regions += strategy->link == SN_LINK_GRID ? 2 : 1;
    return regions * (size_t)(strategy->blocks * strategy->tile_rows) * sizeof(uint64_t);
}

const char *sn_strategy_name(const sn_strategy *strategy, const sn_kernel *kernel) {
    if (kernel->row_rank == kernel->rank) return strategy->split ? "tiles" : "map";
    return strategy->split == 0 ? "total" : strategy->columns ? "columns" : "rows";
}

static void print_reduction(const sn_strategy *s, FILE *out) {
    static const char *const links[] = {
        [SN_LINK_CLUSTER] = "a cluster",
        [SN_LINK_LAST] = "the last adds up",
        [SN_LINK_GRID] = "resident together",
    };
    fprintf(out, "%d thread%s to a %s", s->team, s->team == 1 ? "" : "s", s->columns ? "column" : "row");
    if (s->divided) fprintf(out, " in each of %" PRId64 " blocks (%s)", s->parts, links[s->link]);
    if (s->sweeps.count > 1)
        fprintf(out, ", %d sweeps %s", s->sweeps.count, s->held ? "held in registers" : "each reading memory");
    fputs(", ", out);
}

void sn_strategy_print(const sn_strategy *strategy, const sn_kernel *kernel, FILE *out) {
    fprintf(out, "%s: ", sn_strategy_name(strategy, kernel));
    if (kernel->row_rank < kernel->rank) print_reduction(strategy, out);
    bool staged = false;
    for (int a = 0; a < kernel->access_count; a++) staged |= strategy->paths[a] > SN_PATH_VECTOR;
    if (staged) fputs("through shared memory, ", out);
    fprintf(out, "%" PRId64 " blocks of %d threads, each thread %d x %d elements at once, %d-bit indices",
            strategy->blocks, strategy->threads, strategy->items, strategy->width, strategy->wide ? 64 : 32);
}
