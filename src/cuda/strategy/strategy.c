#include "cuda/strategy/strategy.h"

#include <inttypes.h>

#include "cuda/strategy/choose.h"

enum {
    POINT_BYTES = 128, // of registers, that a thread gives to its points: half of what it has at most
    MAX_WORK = 1024,   // instructions in a thread's unrolled code, which bounds compile time
    CALL_WORK = 16,    // anything longer is a call
    INLINED_CALLS = 8, // in a thread. On an H100 that makes pow a fifth faster
};

static int work_of(const sn_instr *instr) {
    if (instr->kind == SN_I_RANDOM) return CALL_WORK;
    return instr->kind == SN_I_MAP ? sn_clamp(instr->op->cost, 1, CALL_WORK) : 1;
}

static int long_calls(const sn_kernel *kernel) {
    int count = 0;
    for (int i = 0; i < kernel->instr_count; i++)
        count += kernel->instrs[i].kind == SN_I_MAP && kernel->instrs[i].op->cost > CALL_WORK;
    return count;
}

static int how_many(int room, int each) {
    return each > 0 ? room / each : room;
}

static sn_demands find_demands(const sn_sweeps *sweeps, const sn_kernel *kernel) {
    sn_demands need = {.largest_bytes = 1};
    int work = 0, early_bytes = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        int bytes = (int)sn_dtype_size(instr->type);
        if (instr->kind == SN_I_REDUCE) need.total_bytes += bytes;
        if (!sn_is_point(sweeps, instr)) continue;
        work += work_of(instr);
        if (sn_is_streamed(kernel, instr) && bytes > need.largest_bytes) need.largest_bytes = bytes;
        need.has_power |= instr->kind == SN_I_MAP && instr->op->id == SN_OP_POW;
        if (instr->kind != SN_I_LOAD) continue;
        need.gathers |= kernel->accesses[instr->access].shift != SN_NONE;
        if (sn_is_streamed(kernel, instr)) need.streamed_bytes += bytes;
        if (sweeps->first[i] == 0) early_bytes += bytes;
    }
    need.streams = need.streamed_bytes > 0;
    // Blocks that only write would end faster than the GPU starts them, so their threads take twice as much.
    if (!need.streams) need.streamed_bytes = (need.largest_bytes + 1) / 2;
    int held_bytes = sn_clamp(sn_sweeps_held_bytes(sweeps, kernel), early_bytes / 2, INT32_MAX);
    need.tight_points =
        sn_power_below(sn_least(how_many(POINT_BYTES, held_bytes), how_many(MAX_WORK, work)), SN_MAX_POINTS);
    need.points = sn_power_below(how_many(POINT_BYTES, early_bytes), need.tight_points);
    return need;
}

sn_demands sn_strategy_begin(sn_strategy *strategy, const sn_kernel *kernel, int split) {
    *strategy = (sn_strategy){.split = split, .width = 1, .items = 1, .rounds = 1, .whole = true, .anchor = SN_NONE};
    strategy->parts = strategy->rows = strategy->length = 1;
    for (int d = 0; d < split; d++) strategy->rows *= kernel->sizes[d];
    for (int d = split; d < kernel->rank; d++) strategy->length *= kernel->sizes[d];
    strategy->pooled = split > kernel->row_rank;
    sn_sweeps_find(&strategy->sweeps, kernel, strategy->pooled ? kernel->row_rank : split);
    return find_demands(&strategy->sweeps, kernel);
}

void sn_strategy_choose(sn_strategy *strategy, const sn_kernel *kernel, sn_gpu_traits gpu) {
    if (kernel->row_rank == kernel->rank)
        sn_choose_for_map(strategy, kernel);
    else
        sn_choose_for_reduction(strategy, kernel, gpu);
    strategy->inlines = long_calls(kernel) * strategy->items * strategy->width <= INLINED_CALLS;
    strategy->fenced = sn_needs_fence(strategy, kernel);
    strategy->wide = sn_needs_wide_indices(strategy, kernel);
}

// As sn_last and sn_grid lay it out.
sn_link_bytes sn_strategy_link_bytes(const sn_strategy *strategy, const sn_kernel *kernel) {
    size_t totals = strategy->fenced;
    for (int i = 0; i < kernel->instr_count; i++) totals += kernel->instrs[i].kind == SN_I_REDUCE;
    size_t cells = totals * (size_t)strategy->blocks * (size_t)strategy->tile_rows;
    if (strategy->link == SN_LINK_LAST)
        return (sn_link_bytes){.counters = (size_t)strategy->tiles * 4, .partials = cells * 8};
    return (sn_link_bytes){.letters = strategy->link == SN_LINK_GRID ? (1 + 2 * cells) * 16 : 0};
}

const char *sn_strategy_name(const sn_strategy *strategy, const sn_kernel *kernel) {
    if (kernel->row_rank == kernel->rank) return strategy->split ? "tiles" : "map";
    return kernel->row_rank == 0 ? "total" : strategy->columns ? "columns" : "rows";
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
    if (sn_has_path(strategy, kernel, SN_PATH_TURNED) || sn_has_path(strategy, kernel, SN_PATH_PACKED))
        fputs("through shared memory, ", out);
    fprintf(out, "%" PRId64 " block%s of %d threads, each thread %d x %d elements at once, %d-bit indices",
            strategy->blocks, strategy->blocks == 1 ? "" : "s", strategy->threads, strategy->items, strategy->width,
            strategy->wide ? 64 : 32);
}
