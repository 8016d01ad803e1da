// Prepares a kernel as a program, and describes the result.
#include "cpu/program.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "cpu/bytes.h"
#include "cpu/shuffle.h"

enum {
    LARGEST_TILE = 1 << 17, // points
    SMALLEST_TILE = 512,
};

// Tiles are as large as their slots allow, which only compiling can tell.
static sn_status compile_to_fit(sn_program *program, int64_t depth) {
    program->tiling = sn_cpu_choose_tiling(program, depth, LARGEST_TILE);
    SN_TRY(sn_cpu_compile(program));
    if (program->tile_slot_bytes <= program->tiling.slot_bytes) return SN_OK;
    int64_t points =
        program->tiling.pitch * program->tiling.height * program->tiling.slot_bytes / program->tile_slot_bytes;
    program->tiling = sn_cpu_choose_tiling(program, depth, sn_most(points, SMALLEST_TILE));
    sn_cpu_free_steps(program);
    return sn_cpu_compile(program);
}

static sn_status plan_shuffles(sn_program *program) {
    const sn_cpu_tiling *tiling = &program->tiling;
    const int vector_bytes = program->level->narrow->count * (int)sizeof(float);
    for (sn_cpu_step *step = program->steps; step < program->steps + program->step_count; step++) {
        const sn_cpu_lanes *lanes = sn_cpu_lanes_for(program->level, step->size);
        if (step->work != lanes->copy || !lanes->shuffles) continue;
        const int64_t rows = step->shape == SN_SHAPE_XY ? tiling->height : 1;
        const int64_t columns = step->shape == SN_SHAPE_Y ? tiling->height : tiling->width;
        if (step->shape != SN_SHAPE_ONE) SN_TRY(sn_cpu_plan_shuffle(step, vector_bytes, rows, columns));
        sn_cpu_drop_needless_prefetches(tiling, step);
    }
    return SN_OK;
}

static sn_status prepare(const sn_kernel *kernel, int64_t depth, bool in_bytes, sn_program **prepared) {
    sn_program *program = calloc(1, sizeof *program);
    if (!program) return sn_fail_memory();
    program->level = sn_cpu_current_level();
    program->in_bytes = in_bytes;
    program->whole_rows = sn_cpu_find_whole_rows(kernel, program->level);
    program->kernel = program->whole_rows ? &program->whole_rows->epilogue : kernel;
    sn_status status = compile_to_fit(program, program->whole_rows ? program->whole_rows->length : depth);
    if (status == SN_OK) status = plan_shuffles(program);
    if (status == SN_OK)
        *prepared = program;
    else
        sn_cpu_discard(program);
    return status;
}

sn_status sn_cpu_prepare(const sn_kernel *kernel, int64_t depth, sn_program **prepared) {
    if (!sn_cpu_fits_bytes(kernel)) return prepare(kernel, depth, false, prepared);
    sn_program *in_words = NULL;
    SN_TRY(prepare(kernel, depth, false, &in_words));
    const sn_status status = prepare(kernel, depth, true, prepared);
    if (status == SN_OK)
        (*prepared)->in_words = in_words;
    else
        sn_cpu_discard(in_words);
    return status;
}

void sn_cpu_discard(sn_program *program) {
    if (!program) return;
    sn_cpu_discard(program->in_words);
    for (int i = 0; program->steps && i < program->step_count; i++) free(program->steps[i].shuffle);
    sn_cpu_free_steps(program);
    sn_cpu_free_whole_rows(program->whole_rows);
    free(program);
}

void sn_cpu_describe(const sn_program *program, FILE *out) {
    const sn_cpu_tiling *tiling = &program->tiling;
    fprintf(out, "%s on %d thread%s, tiles of %" PRId64 "x%" PRId64, program->level->name, tiling->threads,
            tiling->threads == 1 ? "" : "s", tiling->height, tiling->width);
    if (program->in_bytes) fputs(" bytes", out);
    if (program->whole_rows) fprintf(out, " %s, each read in place", program->whole_rows->phrase);
    if (tiling->flat) fputs(" with the rows end to end", out);
    if (program->reduction_count > 0)
        fprintf(out, ", reducing %s", tiling->x >= program->kernel->row_rank ? "along vectors" : "across vectors");
    if (program->sweep_count > 1)
        fprintf(out, " in %d sweeps that %s values", program->sweep_count, tiling->keeps_values ? "keep" : "recompute");
    if (tiling->splits_groups) fputs(", each reduction split among the threads", out);
}
