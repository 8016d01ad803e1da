// Strategies for kernels with a reduction.
#include <stdlib.h>

#include "cuda/strategy/choose.h"

// Measured on an H100 with the benchmark's groups suite, lengths and dtypes.
enum {
    MIN_THREADS = 128,  // of a block
    BLOCK_BYTES = 8192, // that a block must load, or the GPU cannot start blocks as fast as they end
    TEAM_THREADS = 256,
    LARGE_TEAM_THREADS = 512,
    RAGGED_MIN_LENGTH = 192, // for vectors in rows that they do not divide

    PACKED_MAX_LENGTH = 64,
    PACKED_MAX_ITEMS = 20,
    PACKED_BYTES = 64, // that a thread loads in all its rounds

    HELD_BYTES = 32, // that a thread loads, while teams can grow
    HELD_NARROW_POINTS = 8,
    HELD_COLUMN_POINTS = 16,
    HELD_WARP_ITEMS = 4,
    ROOMY_THREADS = 768, // a multiprocessor, where each needs more registers
    FEW_THREADS = 512,   // a multiprocessor, up to which only latency counts
    EARLY_BYTES = 256,   // that a thread may then hold
    PREFETCH_MIN_PARTS = 5,
    PREFETCH_BYTES = 4 << 20,

    STREAM_POINTS = 16,
    SMALL_COLUMN_POINTS = 32, // of elements smaller than a word
    STREAM_SCALARS = 8,
    SHALLOW_LENGTH = 16,
    STREAM_SCALAR_BYTES = 32, // that a thread loads, if that is from STREAM_SCALARS to STREAM_POINTS
    CLAMPED_BYTES = 4,        // of a point, at most
    SPLIT_POINTS = 16384,     // a block
    SPLIT_MIN_BLOCKS = 2,     // a multiprocessor
    SPLIT_MAX_BLOCKS = 16,
    SPLIT_MIN_CHUNKS = 3,

    // With sampled products whose factors are from 16 to 1024 wide.
    GATHER_BLOCK_BYTES = 32768,
    GATHER_TEAM = 4,
    GATHER_POINTS = 16,
    GATHER_MIN_LENGTH = 16,
    GATHER_SHORT_LENGTH = 64, // up to which a thread takes half the points, and up to half that, half a team

    COLUMN_BYTES = 256, // side by side in a tile
    HELD_COLUMN_BYTES = 128,
    COLUMN_WIDTH = 4, // wider vectors leave a thread too many totals
    MIN_COLUMN_BYTES = 32,
    MIN_COLUMNS = 8, // the same, where there is so little work that only latency counts
    TWICE_MIN_LENGTH = 2048,
    TWICE_MAX_COLUMNS = 8192, // more have too few blocks each
    TWICE_MIN_ROW = 6144,
    TWICE_MAX_ROW = 8192,

    SQUARE_ROWS = 32,       // of a tile that reads memory both ways
    TURNED_ROW_BYTES = 128, // side by side in a tile
    TURNED_MIN_BYTES = 16,
    TURNED_TILE_BYTES = 32768,
};

enum {
    MAX_SERIAL_PARTS = 32, // that one thread adds up, which bounds the error
    CLUSTER_BLOCKS = 8,
    // What a multiprocessor holds on every GPU that CUDA supports.
    RESIDENT_THREADS = 1024,
    RESIDENT_SHARED_BYTES = 60 * 1024,
};

static bool can_pack(const sn_kernel *kernel, const sn_instr *instr) {
    if (!sn_is_streamed(kernel, instr) || kernel->row_rank == 0) return false;
    const sn_access *access = &kernel->accesses[instr->access];
    return sn_is_plain(access) && access->align >= SN_VECTOR_BYTES && access->strides[kernel->rank - 1] == 1 &&
           sn_is_flat(kernel, access, 0, kernel->rank);
}

// Short rows that vectors do not fit. The block moves many at once through shared memory.
static bool choose_packed(sn_strategy *s, const sn_kernel *kernel) {
    sn_demands need = sn_strategy_begin(s, kernel, kernel->row_rank);
    if (s->length > PACKED_MAX_LENGTH || s->length * need.largest_bytes % SN_VECTOR_BYTES == 0) return false;
    int packed_bytes = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        if (!can_pack(kernel, &kernel->instrs[i])) continue;
        s->paths[kernel->instrs[i].access] = SN_PATH_PACKED;
        packed_bytes += (int)sn_dtype_size(kernel->instrs[i].type);
    }
    if (packed_bytes == 0) return false;
    int room = SN_STATIC_SHARED_BYTES / MIN_THREADS / packed_bytes; // points a thread
    int most = sn_clamp(sn_least(2 * (int64_t)need.points, room / 2), 1, PACKED_MAX_ITEMS);
    s->threads = MIN_THREADS;
    s->team = sn_power_above(sn_pieces(s->length, most), MIN_THREADS);
    s->items = item_class(sn_pieces(s->length, s->team));
    s->rounds = sn_clamp(PACKED_BYTES / (s->items * need.streamed_bytes), 1, 16);
    s->held = true;
    set_tile_rows(s, (int64_t)slots_of(s) * s->rounds);
    // Rounds have no barrier between them, and every tile must start on a vector boundary.
    return s->team <= SN_WARP && s->tile_rows % SN_VECTOR_BYTES == 0 && s->rounds * s->items <= room;
}

// A kernel, and the rows of a tile that it needs side by side.
typedef struct task {
    const sn_kernel *kernel;
    sn_gpu_traits gpu;
    sn_demands need;
    int slots;
    int turned_bytes; // of a point
} task;

// Whether every sweep feeds a reduction, so that nothing is stored for each point.
static bool only_reduces(const sn_strategy *s) {
    return s->sweeps.count == s->sweeps.last_stage;
}

// Very many short rows that are only read call for larger blocks. Gathered ones mostly come from the cache, and end
// sooner still.
static int threads_for_short_rows(const sn_strategy *s, const task *t) {
    int64_t row_width = s->columns ? s->width : 1, teams = s->rows / row_width;
    if (!only_reduces(s) || t->turned_bytes) return 0;
    if (teams < (int64_t)t->gpu.multiprocessors * 4 * RESIDENT_THREADS / s->team) return 0;
    int64_t team_bytes = sn_least(s->length, BLOCK_BYTES) * row_width * t->need.streamed_bytes;
    return sn_power_below((int64_t)(t->need.gathers ? GATHER_BLOCK_BYTES : BLOCK_BYTES) * s->team / team_bytes,
                          LARGE_TEAM_THREADS);
}

// Teams that fit a block of `threads`, and are only as large as gives each member `points`. Gives a row's chunks.
static int64_t form_teams(sn_strategy *s, const task *t, int threads, int points) {
    int items = sn_clamp(points / s->width, 1, SN_MAX_POINTS);
    s->team = sn_power_above(sn_pieces(vectors_of(s), items), threads / t->slots);
    if (s->edges) s->team = sn_clamp(s->team, 2 * s->width, threads); // a member for each element of both edges
    s->threads = sn_clamp((int64_t)s->team * t->slots, MIN_THREADS, INT32_MAX);
    s->threads = (int)sn_most(s->threads, threads_for_short_rows(s, t));
    s->items = item_class(sn_least(sn_pieces(vectors_of(s), s->team), items));
    set_tile_rows(s, (int64_t)slots_of(s) * (s->columns ? s->width : 1));
    return chunks_of(s);
}

static int resident_blocks(const sn_strategy *s, const task *t, int threads) {
    int most = t->turned_bytes ? t->gpu.shared_bytes / (SN_STATIC_SHARED_BYTES + 1024) : threads;
    return (int)sn_least(threads / s->threads, most);
}

// The most parts that can wait for each other.
static int64_t resident_parts(const sn_strategy *s, const task *t) {
    return sn_least((int64_t)t->gpu.multiprocessors * s->resident, (int64_t)s->team * MAX_SERIAL_PARTS);
}

static void divide_rows(sn_strategy *s, const task *t, int64_t parts, sn_link link) {
    s->parts = parts;
    s->divided = parts > 1;
    s->link = s->divided ? link : SN_LINK_NONE;
    int64_t resident_tiles = (int64_t)t->gpu.multiprocessors * s->resident / parts;
    s->blocks = parts * (s->link == SN_LINK_GRID ? sn_least(s->tiles, resident_tiles) : s->tiles);
    s->tiles_first = s->columns;
}

static bool hold_in_block(sn_strategy *s, const task *t) {
    int few = s->width * items_for(s, &t->need, points_for(s, &t->need, HELD_BYTES, HELD_NARROW_POINTS));
    if (s->columns && s->width > 1) few = (int)sn_most(few, sn_least(HELD_COLUMN_POINTS, t->need.points));
    // One warp needs no barriers, which is worth some more items.
    int warp_points = (int)sn_least(t->need.points, (int64_t)HELD_WARP_ITEMS * s->width);
    if (t->slots == 1 && s->length > (int64_t)SN_WARP * few && form_teams(s, t, SN_WARP, warp_points) == 1) return true;
    if (form_teams(s, t, TEAM_THREADS, few) == 1 || form_teams(s, t, TEAM_THREADS, t->need.points) == 1) return true;
    // f64 computes for so long that memory idles unless there are more, smaller blocks, or this one has little to do.
    int points = t->need.points;
    if (t->need.largest_bytes == 8 && t->gpu.capability >= 90) points = only_reduces(s) ? points * 3 / 4 : 0;
    return points > 0 && form_teams(s, t, LARGE_TEAM_THREADS, points) == 1;
}

static bool hold_in_cluster(sn_strategy *s, const task *t) {
    if (t->gpu.capability < 90 || s->rows > INT32_MAX / CLUSTER_BLOCKS) return false;
    return form_teams(s, t, TEAM_THREADS, t->need.points) <= CLUSTER_BLOCKS ||
           form_teams(s, t, TEAM_THREADS, t->need.tight_points) <= CLUSTER_BLOCKS ||
           form_teams(s, t, LARGE_TEAM_THREADS, t->need.points) <= CLUSTER_BLOCKS;
}

// Memory would idle while large clusters compute, so each has the cache fetch the tile of a later one. Less than two
// sectors side by side is not worth it.
static void plan_prefetch(sn_strategy *s, const task *t) {
    bool narrow = s->columns && s->tile_rows * t->need.largest_bytes <= MIN_COLUMN_BYTES;
    bool addressable = s->whole || t->kernel->rank == s->split + 1;
    s->prefetches = !t->turned_bytes && s->split > 0 && s->parts >= PREFETCH_MIN_PARTS && !narrow && addressable;
    int64_t tiles = sn_pieces(PREFETCH_BYTES, s->tile_rows * s->length * t->need.streamed_bytes);
    s->ahead = sn_least(tiles * s->tile_rows, s->rows);
}

// With few threads, registers are plenty. So all loads start together, and not sweep by sweep.
static void load_early(sn_strategy *s, const task *t) {
    if (s->link != SN_LINK_NONE || s->blocks > (int64_t)t->gpu.multiprocessors * FEW_THREADS / s->threads) return;
    sn_sweeps early = s->sweeps;
    if (!sn_sweeps_load_early(&early, t->kernel)) return;
    if (sn_sweeps_held_bytes(&early, t->kernel) * (s->items + s->edges) * s->width > EARLY_BYTES) return;
    s->sweeps = early;
    s->resident = 0;
}

// Several sweeps over a row that stays in registers: those of a team, a cluster, or else as many blocks as it takes.
static bool hold_rows(sn_strategy *s, const task *t) {
    sn_link link = hold_in_block(s, t) || hold_in_cluster(s, t) ? SN_LINK_CLUSTER : SN_LINK_GRID;
    bool tight = t->need.tight_points > t->need.points;
    if (link == SN_LINK_GRID) form_teams(s, t, tight ? TEAM_THREADS : LARGE_TEAM_THREADS, t->need.tight_points);
    int64_t parts = chunks_of(s);
    s->items = item_class(sn_pieces(vectors_of(s), parts * s->team));
    s->resident = resident_blocks(s, t, s->items * s->width > t->need.points ? ROOMY_THREADS : RESIDENT_THREADS);
    if (link == SN_LINK_GRID && parts > resident_parts(s, t)) return false;
    s->held = true;
    divide_rows(s, t, parts, link);
    if (s->link == SN_LINK_CLUSTER) plan_prefetch(s, t);
    load_early(s, t);
    return true;
}

// Many short blocks finish more evenly than one wave of long ones. Wider tiles have more totals to pass on.
static int64_t blocks_wanted(const sn_strategy *s, const task *t) {
    int share = SPLIT_POINTS * (s->columns && s->width > 1 ? 2 : 1), units = t->gpu.multiprocessors;
    int64_t points;
    if (__builtin_mul_overflow(s->rows, s->length, &points)) points = INT64_MAX;
    return sn_clamp(points / share, SPLIT_MIN_BLOCKS * units, SPLIT_MAX_BLOCKS * units);
}

// Columns that one tile covers, whose spare lanes load nothing.
static bool is_narrow(const sn_strategy *s, const task *t) {
    return s->columns && s->rows <= t->slots;
}

static int streamed_points(const sn_strategy *s, const task *t) {
    // Operands that come from the cache, as those of a small product do, leave little to wait for but the team's total.
    if (s->columns && !t->need.streams && s->length <= SHALLOW_LENGTH && s->width == COLUMN_WIDTH)
        return STREAM_SCALARS * s->width;
    // A few elements of a column are not worth a team.
    if (s->columns && s->length <= sn_least(STREAM_SCALARS, t->need.points / s->width))
        return (int)s->length * s->width;
    int points = s->columns && t->need.largest_bytes < 4 ? SMALL_COLUMN_POINTS : STREAM_POINTS;
    if (s->width == 1) {
        int bytes = is_narrow(s, t) ? 2 * STREAM_SCALAR_BYTES : STREAM_SCALAR_BYTES;
        points = sn_clamp(sn_power_below(bytes / t->need.streamed_bytes, STREAM_POINTS), STREAM_SCALARS, STREAM_POINTS);
    }
    return (int)sn_least(points, t->need.points);
}

// Each sweep loops over the row and reads it anew. Rows are divided until their blocks fill the GPU.
static void stream_rows(sn_strategy *s, const task *t) {
    int points = streamed_points(s, t);
    int64_t chunks = form_teams(s, t, TEAM_THREADS, points), blocks = blocks_wanted(s, t);
    // Larger teams can add up more parts.
    if (s->tiles * s->team * MAX_SERIAL_PARTS < blocks / 2) chunks = form_teams(s, t, LARGE_TEAM_THREADS, points);

    // Left to itself, the compiler saves registers by issuing scalar loads a few at a time.
    bool once = s->sweeps.count == 1, loops_over_scalars = s->width == 1 && chunks > 1;
    s->resident = !once || loops_over_scalars ? resident_blocks(s, t, RESIDENT_THREADS) : 0;
    int64_t parts =
        once ? (blocks + s->tiles / 2) / s->tiles : (int64_t)t->gpu.multiprocessors * s->resident / s->tiles;
    parts = sn_least(sn_least(parts, chunks), (int64_t)s->team * MAX_SERIAL_PARTS);
    // With equal shares, fewer parts may do.
    parts = parts < 2 || chunks < SPLIT_MIN_CHUNKS ? 1 : sn_pieces(chunks, sn_pieces(chunks, parts));
    s->held = once && parts == chunks;
    divide_rows(s, t, parts, once ? SN_LINK_LAST : SN_LINK_GRID);
}

// A gathered row cannot be loaded until its position has been. Small teams give a warp several rows for that wait.
static bool gather_rows(sn_strategy *s, const task *t) {
    if (s->sweeps.count > 1 || !t->need.gathers || s->columns || s->edges || s->length < GATHER_MIN_LENGTH)
        return false;
    for (int i = 0; i < t->kernel->access_count; i++) {
        const int shift = t->kernel->accesses[i].shift;
        if (shift != SN_NONE && sn_is_point(&s->sweeps, &t->kernel->instrs[shift])) return false;
    }
    const int team = s->width == 1                         ? 2 * GATHER_TEAM
                     : s->length > GATHER_SHORT_LENGTH / 2 ? GATHER_TEAM
                                                           : GATHER_TEAM / 2;
    if (s->rows < (int64_t)t->gpu.multiprocessors * RESIDENT_THREADS / team) return false;
    form_teams(s, t, team,
               (int)sn_least(s->length > GATHER_SHORT_LENGTH ? GATHER_POINTS : GATHER_POINTS / 2, t->need.points));
    return true;
}

static int column_slots(const sn_strategy *s, const task *t, bool holds, int most) {
    int vector_bytes = s->width * t->need.largest_bytes;
    bool once = s->sweeps.count == 1;
    int slots = sn_power_above(s->rows / s->width,
                               sn_power_below((holds ? HELD_COLUMN_BYTES : COLUMN_BYTES) / vector_bytes, most));
    // Where tiles are few, narrower ones that a block finishes in one chunk are faster than adding up parts.
    int64_t in_one_chunk = TEAM_THREADS * (sn_least(STREAM_POINTS, t->need.points) / s->width) / s->length;
    if (once && s->rows / s->width / slots < t->gpu.multiprocessors && in_one_chunk * s->width >= MIN_COLUMNS)
        return sn_power_below(in_one_chunk, slots);
    // Narrower tiles, if that lets a cluster hold them.
    int64_t room = (int64_t)CLUSTER_BLOCKS * LARGE_TEAM_THREADS * t->need.points / s->width / s->length;
    return holds && room >= sn_clamp(MIN_COLUMN_BYTES / vector_bytes, 1, slots) ? sn_power_below(room, slots) : slots;
}

// As sn_total::board and sn_cluster::inbox declare it, with room for a fence's total.
static int64_t totals_shared_bytes(const sn_strategy *s, const task *t) {
    int64_t groups = s->columns ? s->threads / sn_clamp(slots_of(s), SN_WARP, s->threads) : sn_pieces(s->team, SN_WARP);
    int64_t entries = (s->team > 1 ? groups : 0) + (s->link == SN_LINK_CLUSTER ? CLUSTER_BLOCKS : 0);
    return entries * s->tile_rows * (t->need.total_bytes + 4);
}

// The dimension that should end the rows, if one operand is contiguous along it and another along the last.
static int crossed_dim(const sn_kernel *kernel) {
    int dim = SN_NONE;
    bool runs_along = false;
    for (int i = 0; i < kernel->instr_count; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        if (!sn_is_streamed(kernel, instr)) continue;
        runs_along |= llabs(kernel->accesses[instr->access].strides[kernel->rank - 1]) == 1;
        int turned = sn_turned_dim(kernel, instr);
        if (turned != SN_NONE && (turned == kernel->row_rank - 1 || kernel->row_rank == 0)) dim = turned;
    }
    return runs_along ? dim : SN_NONE;
}

// Several sweeps want few enough rows side by side that a cluster holds them.
static int turned_slots(const sn_strategy *s, const task *t) {
    int bytes = t->need.largest_bytes;
    int slots = sn_power_above(s->rows, (int)sn_least(TURNED_ROW_BYTES / bytes, TEAM_THREADS / 4));
    if (s->sweeps.count == 1) return slots;
    int64_t room = (int64_t)CLUSTER_BLOCKS * LARGE_TEAM_THREADS * t->need.points / s->length;
    return room < sn_least(TURNED_MIN_BYTES / bytes, slots) ? slots : sn_power_below(room, slots);
}

// Operands that lie across each other. Those that are contiguous from row to row are turned, as in a map.
static bool choose_turned(sn_strategy *s, const sn_kernel *kernel, sn_gpu_traits gpu) {
    int dim = crossed_dim(kernel);
    if (dim == SN_NONE) return false;
    task t = {.kernel = kernel, .gpu = gpu, .need = sn_strategy_begin(s, kernel, dim + 1)};
    if (s->length < SN_TURNED_MIN_LENGTH || (s->pooled && s->sweeps.count > 1)) return false;
    t.turned_bytes = sn_turn_operands(s, kernel);
    t.need.points = sn_power_below(TURNED_TILE_BYTES / LARGE_TEAM_THREADS / t.turned_bytes, t.need.points);
    t.need.tight_points = t.need.points;
    sn_choose_vectors(s, kernel, t.need.points, false);
    t.slots = turned_slots(s, &t);
    // Resident blocks that hold such tiles are slower than reading the rows again.
    bool holds = s->sweeps.count > 1 && (hold_in_block(s, &t) || hold_in_cluster(s, &t));
    if (!holds || !hold_rows(s, &t)) stream_rows(s, &t);
    if (s->pooled) s->link = SN_LINK_LAST;
    if (s->pooled && s->blocks > (int64_t)s->threads * MAX_SERIAL_PARTS) return false;
    return sn_fit_turned_operands(s, kernel, SN_STATIC_SHARED_BYTES - (int)totals_shared_bytes(s, &t)) > 0;
}

// Clamping costs registers, so it pays only where loads are small, or wait for others.
static bool should_clamp(const sn_strategy *s, const task *t) {
    if (s->items == 1 || s->edges) return false;
    if (s->columns && t->need.gathers) return true;
    if (s->held && s->sweeps.count > 1) return s->columns && t->need.largest_bytes < 4;
    if (s->columns && s->items > STREAM_SCALARS && s->width * t->need.streamed_bytes < CLAMPED_BYTES) return true;
    return s->width == 1 && s->items > 4 && (t->need.streamed_bytes <= CLAMPED_BYTES || is_narrow(s, t));
}

// A tile that is held is narrow. If its rows do not fill their sectors, a wide one that is read twice is faster.
static bool is_better_read_twice(const sn_strategy *s, const task *t) {
    if (s->sweeps.count != 2) return false;
    // So is a ragged f64 row that would take a cluster, while the cache keeps it.
    if (!s->columns)
        return only_reduces(s) && s->edges && t->need.largest_bytes == 8 && s->length > TWICE_MIN_ROW &&
               s->length <= TWICE_MAX_ROW;
    if (s->length <= TWICE_MIN_LENGTH || s->rows > TWICE_MAX_COLUMNS) return false;
    return s->rows * t->need.largest_bytes % SN_VECTOR_BYTES != 0;
}

void sn_choose_for_reduction(sn_strategy *strategy, const sn_kernel *kernel, sn_gpu_traits gpu) {
    if (choose_packed(strategy, kernel) || choose_turned(strategy, kernel, gpu)) return;
    // A kernel with many totals needs narrower vectors and tiles. One scalar column always fits.
    for (int most = SN_WARP; most >= 1; most /= 2) {
        task t = {kernel, gpu, sn_strategy_begin(strategy, kernel, kernel->row_rank), .slots = 1};
        strategy->columns = sn_prefers_columns(kernel);
        bool ragged = !strategy->columns && strategy->length >= RAGGED_MIN_LENGTH;
        int widest = (int)sn_least(most / 2, strategy->columns ? COLUMN_WIDTH : SN_MAX_POINTS);
        sn_choose_vectors(strategy, kernel, (int)sn_least(t.need.points, widest), ragged);
        bool holds = strategy->sweeps.count > 1 && !is_better_read_twice(strategy, &t);
        if (strategy->columns)
            t.slots = column_slots(strategy, &t, holds, most);
        else if (strategy->sweeps.count == 1 && !strategy->edges && sn_reads_both_ways(kernel))
            t.slots = sn_power_below(strategy->rows, (int)sn_least(SQUARE_ROWS, most));
        if (holds ? !hold_rows(strategy, &t) : !gather_rows(strategy, &t)) stream_rows(strategy, &t);
        int room = strategy->link == SN_LINK_GRID ? RESIDENT_SHARED_BYTES / strategy->resident : SN_STATIC_SHARED_BYTES;
        strategy->clamps = should_clamp(strategy, &t);
        if (totals_shared_bytes(strategy, &t) <= room) return;
    }
}
