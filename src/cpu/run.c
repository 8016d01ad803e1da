// Runs a program: walks its tiles, combines the partial results of reductions, and shares the work among threads.
#include <string.h>

#include "base/error.h"
#include "cpu/bad_index.h"
#include "cpu/fold.h"
#include "cpu/memory.h"
#include "cpu/pool.h"
#include "cpu/program.h"

typedef struct job {
    const sn_program *program;
    void *const *buffers;
    const sn_value *params;
    const sn_cpu_factors *factors;
    char *workspaces;
    int64_t parts;
    const sn_cpu_sweep *sweep; // the current one, where threads share a group
} job;

static sn_cpu_frame *frame_of(const job *run, int64_t thread) {
    return (sn_cpu_frame *)(run->workspaces + thread * run->program->workspace_bytes);
}

// A guarded load may start outside its buffer, so addresses are formed as integers.
static char *origin_of(const job *run, sn_cpu_frame *frame, const sn_cpu_place *place) {
    const void *base = place->access                   ? run->buffers[place->access->buffer]
                       : place->kind == SN_PLACE_PARAM ? (const void *)run->params
                       : place->kind == SN_PLACE_SLOT  ? (const void *)frame
                                                       : place->constant;
    return (char *)((uintptr_t)base + place->offset);
}

// Points the frame at the first tile.
static inline void open_frame(const job *run, sn_cpu_frame *frame) {
    const sn_program *program = run->program;
    // As one memset, GCC makes this a string instruction, whose start-up is a tenth of a small run.
    enum { HALF = SN_MAX_DIMS / 2 };
    memset(frame->coordinates, 0, HALF * sizeof *frame->coordinates);
    if (program->kernel->rank > HALF) memset(frame->coordinates + HALF, 0, HALF * sizeof *frame->coordinates);
    frame->places = (char **)(frame + 1);
    frame->factors = run->factors;
    frame->failed = false;
    for (int i = 0; i < program->place_count; i++) frame->places[i] = origin_of(run, frame, &program->places[i]);
}

// Points the frame at its coordinates, which are those of the thread's tile number `own_tile` in the group.
static void move_places(const job *run, sn_cpu_frame *frame, int64_t own_tile) {
    const sn_program *program = run->program;
    for (int i = 0; i < program->place_count; i++) {
        const sn_cpu_place *place = &program->places[i];
        if (!place->access && !place->tile_step) continue;
        int64_t distance = place->tile_step * own_tile;
        for (int d = 0; place->access && d < program->kernel->rank; d++)
            distance += place->access->strides[d] * frame->coordinates[d] * place->size;
        frame->places[i] = (char *)((uintptr_t)origin_of(run, frame, place) + distance);
    }
}

// Moves to tile number `tile` among the dimensions from `first` to below `end`.
static void seek(const sn_program *program, sn_cpu_frame *frame, int first, int end, int64_t tile) {
    for (int d = end - 1; d >= first; d--) {
        frame->coordinates[d] = 0;
        if (tile == 0) continue;
        const int64_t extent = program->tiling.extents[d], count = sn_pieces(program->kernel->sizes[d], extent);
        frame->coordinates[d] = tile % count * extent;
        tile /= count;
    }
}

// Moves to the next tile among those dimensions, and returns the ones that changed.
static uint32_t advance(const sn_program *program, sn_cpu_frame *frame, int first, int end) {
    uint32_t moved = 0;
    for (int d = end - 1; d >= first; d--) {
        const int64_t extent = program->tiling.extents[d], size = program->kernel->sizes[d];
        const int64_t from = frame->coordinates[d];
        if (extent == size) continue;
        moved |= UINT32_C(1) << d;
        frame->coordinates[d] = from + extent < size ? from + extent : 0;
        if (frame->coordinates[d]) break;
        // What was hoisted in a cropped tile does not cover a whole one.
        if (from + extent > size) moved |= SN_CPU_FRESH;
    }
    return moved;
}

static int64_t extent_at(const sn_program *program, const sn_cpu_frame *frame, int dim) {
    if (dim == SN_NONE) return 1;
    return sn_least(program->tiling.extents[dim], program->kernel->sizes[dim] - frame->coordinates[dim]);
}

static inline void run_tile(const sn_program *program, sn_cpu_frame *frame, const sn_cpu_sweep *sweep, uint32_t moved,
                            int64_t height, int64_t width) {
    const int64_t columns[SN_SHAPE_COUNT] = {1, width, height, width, width * height};
    for (int i = sweep->first_step; i < sweep->end_step; i++) {
        const sn_cpu_step *step = &program->steps[i];
        if (step->dims & moved) step->work(step, frame, step->shape == SN_SHAPE_XY ? height : 1, columns[step->shape]);
    }
}

static inline void run_steps(const sn_program *program, sn_cpu_frame *frame, const sn_cpu_sweep *sweep,
                             uint32_t moved) {
    const sn_cpu_tiling *tiling = &program->tiling;
    const int64_t width =
        tiling->x_dims == sn_cpu_dim_bit(tiling->x) ? extent_at(program, frame, tiling->x) : tiling->width;
    run_tile(program, frame, sweep, moved, extent_at(program, frame, tiling->y), width);
}

// Reductions.

static int64_t result_bytes(const sn_cpu_reduction *reduction) {
    return reduction->length * reduction->size;
}

// `to` may be either operand.
static void combine(const sn_cpu_reduction *reduction, char *to, const char *earlier, const char *later) {
    reduction->fold->across(to, false, &(sn_cpu_rows){earlier, later - earlier, 2, reduction->length, 0});
}

// The answer is 0 or 1, and so lies in the first byte.
static bool is_settled(const sn_cpu_frame *frame, const sn_cpu_reduction *reduction) {
    return reduction->may_stop && *frame->places[reduction->slot] == (reduction->instr->op->id == SN_OP_MAXIMUM);
}

// The cascade counts in binary: level n holds the result of 2^n tiles while bit n of the count is set. After the last
// tile, every level is combined into the slot.
static void add_tile(const sn_cpu_frame *frame, const sn_cpu_reduction *reduction, int64_t earlier_tiles,
                     bool is_last) {
    char *slot = frame->places[reduction->slot], *level = frame->places[reduction->cascade];
    for (int64_t bits = earlier_tiles; is_last ? bits != 0 : bits % 2; bits /= 2) {
        if (bits % 2) combine(reduction, slot, level, slot);
        level += sn_padded(result_bytes(reduction), SN_CPU_LINE);
    }
    if (!is_last) memcpy(level, slot, result_bytes(reduction));
}

// Runs `count` tiles of the frame's group, from number `first`.
static void run_sweep(const job *run, sn_cpu_frame *frame, const sn_cpu_sweep *sweep, int64_t first, int64_t count) {
    const sn_program *program = run->program;
    const int first_dim = program->kernel->row_rank, end_dim = program->kernel->rank;
    seek(program, frame, first_dim, end_dim, first);
    uint32_t moved = SN_CPU_FRESH;
    for (int64_t tile = 0; tile < count; tile++) {
        // A group of one tile has only to be found once.
        if (sweep == program->sweeps || program->tiling.tiles_per_group > 1) move_places(run, frame, tile);
        run_steps(program, frame, sweep, moved);
        if (count == 1) return;
        for (int i = sweep->first_reduction; i < sweep->end_reduction; i++) {
            if (is_settled(frame, &program->reductions[i])) return;
            add_tile(frame, &program->reductions[i], tile, tile == count - 1);
        }
        moved = advance(program, frame, first_dim, end_dim);
    }
}

// Sharing the work.

static int64_t share_start(int64_t total, int64_t parts, int64_t part) {
    return total / parts * part + sn_least(part, total % parts);
}

static void run_groups(void *context, int64_t part, int thread) {
    const job *run = context;
    const sn_program *program = run->program;
    const int row_rank = program->kernel->row_rank;
    sn_cpu_frame *frame = frame_of(run, thread);
    const int64_t first = part ? share_start(program->tiling.groups, run->parts, part) : 0;
    const int64_t end =
        part + 1 < run->parts ? share_start(program->tiling.groups, run->parts, part + 1) : program->tiling.groups;
    seek(program, frame, 0, row_rank, first);
    uint32_t moved = SN_CPU_FRESH;
    for (int64_t group = first; group < end; group++) {
        if (program->reduction_count == 0) {
            move_places(run, frame, 0);
            run_steps(program, frame, program->sweeps, moved);
        } else {
            for (int i = 0; i < program->sweep_count; i++)
                run_sweep(run, frame, &program->sweeps[i], 0, program->tiling.tiles_per_group);
            run_steps(program, frame, &program->row_stores, SN_CPU_FRESH);
        }
        moved = advance(program, frame, 0, row_rank);
    }
    if (program->tiling.streams) sn_cpu_finish_streams();
}

// A part has its own frame, whichever thread runs it, so that it finds its kept values in the next sweep.
static void run_share_of_sweep(void *context, int64_t part, __attribute__((unused)) int thread) {
    const job *run = context;
    const int64_t tiles = run->program->tiling.tiles_per_group, first = share_start(tiles, run->parts, part);
    // Earlier sweeps left their results with the first part.
    for (int i = 0; part > 0 && i < run->sweep->first_reduction; i++) {
        const sn_cpu_reduction *reduction = &run->program->reductions[i];
        memcpy(frame_of(run, part)->places[reduction->slot], frame_of(run, 0)->places[reduction->slot],
               result_bytes(reduction));
    }
    run_sweep(run, frame_of(run, part), run->sweep, first, share_start(tiles, run->parts, part + 1) - first);
    if (run->program->tiling.streams) sn_cpu_finish_streams();
}

// Combines the parts' results as a tree, in the first part's slot.
static void join_parts(const job *run, const sn_cpu_reduction *reduction) {
    for (int64_t distance = 1; distance < run->parts; distance *= 2) {
        for (int64_t part = 0; part + distance < run->parts; part += 2 * distance) {
            char *slot = frame_of(run, part)->places[reduction->slot];
            combine(reduction, slot, slot, frame_of(run, part + distance)->places[reduction->slot]);
        }
    }
}

static void run_split_groups(job *run) {
    const sn_program *program = run->program;
    run->parts = program->tiling.threads;
    for (int64_t group = 0; group < program->tiling.groups; group++) {
        for (int64_t part = 0; part < run->parts; part++)
            seek(program, frame_of(run, part), 0, program->kernel->row_rank, group);
        for (run->sweep = program->sweeps; run->sweep < program->sweeps + program->sweep_count; run->sweep++) {
            sn_cpu_parallel(program->tiling.threads, run->parts, run_share_of_sweep, run);
            for (int i = run->sweep->first_reduction; i < run->sweep->end_reduction; i++)
                join_parts(run, &program->reductions[i]);
        }
        run_steps(program, frame_of(run, 0), &program->row_stores, SN_CPU_FRESH);
    }
}

static inline sn_status open_frames(job *run, int threads) {
    run->workspaces = sn_cpu_workspace(run->program->workspace_bytes * threads);
    if (!run->workspaces) return sn_fail_memory();
    for (int thread = 0; thread < threads; thread++) open_frame(run, frame_of(run, thread));
    return SN_OK;
}

static inline sn_status check_frames(const job *run, int threads) {
    for (int thread = 0; thread < threads; thread++) {
        const sn_cpu_frame *frame = frame_of(run, thread);
        if (frame->failed) return sn_cpu_fail_index(frame->bad_index, frame->bad_size);
    }
    return SN_OK;
}

sn_status sn_cpu_run(const sn_program *program, void *const *buffers, const sn_value *params,
                     const sn_cpu_factors *factors) {
    const sn_cpu_tiling *tiling = &program->tiling;
    job run = {program, buffers, params, factors, NULL, 1, NULL};
    SN_TRY(open_frames(&run, tiling->threads));

    if (tiling->groups == 1 && program->reduction_count == 0) {
        run_steps(program, frame_of(&run, 0), program->sweeps, SN_CPU_FRESH);
    } else if (tiling->threads == 1) {
        run_groups(&run, 0, 0);
    } else if (tiling->splits_groups) {
        run_split_groups(&run);
    } else {
        run.parts = sn_least(tiling->groups, (int64_t)tiling->threads * SN_CPU_PARTS_PER_THREAD);
        sn_cpu_parallel(tiling->threads, run.parts, run_groups, &run);
    }
    return check_frames(&run, tiling->threads);
}

// Epilogues whose caller says which parts to compute.

struct sn_cpu_walker {
    job run;
    sn_cpu_walk *walk;
};

void sn_cpu_run_window(const sn_cpu_walker *walker, int thread, sn_cpu_window window) {
    const sn_program *program = walker->run.program;
    const sn_cpu_tiling *tiling = &program->tiling;
    sn_cpu_frame *frame = frame_of(&walker->run, thread);
    int64_t *row = &frame->coordinates[0], *column = &frame->coordinates[1];
    uint32_t moved = SN_CPU_FRESH;
    for (*row = window.row; *row < window.row_end; *row += tiling->height) {
        for (*column = window.column; *column < window.column_end; *column += tiling->width) {
            move_places(&walker->run, frame, 0);
            run_tile(program, frame, program->sweeps, moved, sn_least(tiling->height, window.row_end - *row),
                     sn_least(tiling->width, window.column_end - *column));
            if (window.column_end - window.column <= tiling->width) moved = sn_cpu_dim_bit(0);
        }
    }
}

static void walk_part(void *context, int64_t part, int thread) {
    const sn_cpu_walker *walker = context;
    walker->walk(walker, walker->run.factors, part, thread);
    if (walker->run.program->tiling.streams) sn_cpu_finish_streams();
}

sn_status sn_cpu_run_parts(const sn_program *program, void *const *buffers, const sn_value *params,
                           const sn_cpu_factors *factors, int threads, int64_t parts, sn_cpu_walk *walk) {
    sn_cpu_walker walker = {{program, buffers, params, factors, NULL, parts, NULL}, walk};
    SN_TRY(open_frames(&walker.run, threads));
    sn_cpu_parallel(threads, parts, walk_part, &walker);
    return check_frames(&walker.run, threads);
}
