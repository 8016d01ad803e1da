// The CPU engine's table.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <sinter/runtime.h>

#include "base/error.h"
#include "cpu/memory.h"
#include "cpu/program.h"
#include "cpu/scatter.h"

#define UNUSED __attribute__((unused))

enum {
    LARGEST_TILE = 1 << 16, // points
    SMALLEST_TILE = 512,
    TILE_SLOT_BYTES = 16 << 10, // half of L1, which leaves the rest for the operands
};

static sn_status open_host(UNUSED sn_device device) {
    return SN_OK;
}

static void print_info(FILE *out) {
    fprintf(out, "CPU: SIMD level %s, %d thread%s\n", sn_simd(), sn_threads(), sn_threads() == 1 ? "" : "s");
}

static void discard(sn_program *program) {
    if (program) sn_cpu_free_steps(program);
    free(program);
}

// Tiles are as large as their slots allow, which only compiling can tell.
static sn_status compile_to_fit(sn_program *program) {
    program->tiling = sn_cpu_choose_tiling(program->kernel, program->level, LARGEST_TILE);
    SN_TRY(sn_cpu_compile(program));
    if (program->tile_slot_bytes <= TILE_SLOT_BYTES) return SN_OK;
    int64_t points = program->tiling.pitch * program->tiling.height * TILE_SLOT_BYTES / program->tile_slot_bytes;
    program->tiling = sn_cpu_choose_tiling(program->kernel, program->level, sn_cpu_max(points, SMALLEST_TILE));
    sn_cpu_free_steps(program);
    return sn_cpu_compile(program);
}

static sn_status prepare(const sn_kernel *kernel, UNUSED sn_device device, sn_program **prepared) {
    sn_program *program = calloc(1, sizeof *program);
    if (!program) return sn_fail_memory();
    program->kernel = kernel;
    program->level = sn_cpu_current_level();
    sn_status status = compile_to_fit(program);
    if (status == SN_OK)
        *prepared = program;
    else
        discard(program);
    return status;
}

static sn_status describe(const sn_kernel *kernel, sn_device device, FILE *strategy, UNUSED FILE *source) {
    sn_program *program = NULL;
    SN_TRY(prepare(kernel, device, &program));
    const sn_cpu_tiling *tiling = &program->tiling;
    fprintf(strategy, "%s on %d thread%s, tiles of %" PRId64 "x%" PRId64, program->level->name, tiling->threads,
            tiling->threads == 1 ? "" : "s", tiling->height, tiling->width);
    if (program->reduction_count > 0)
        fprintf(strategy, ", reducing %s", tiling->x >= kernel->row_rank ? "along vectors" : "across vectors");
    if (program->sweep_count > 1)
        fprintf(strategy, " in %d sweeps that %s values", program->sweep_count,
                tiling->keeps_values ? "keep" : "recompute");
    if (tiling->splits_groups) fputs(", each reduction split among the threads", strategy);
    discard(program);
    return SN_OK;
}

static sn_status allocate(UNUSED sn_device device, size_t bytes, bool zeroed, void **memory) {
    *memory = sn_cpu_allocate(bytes, zeroed);
    return *memory ? SN_OK : sn_fail(SN_ERR_MEMORY, NULL, "cannot allocate %zu bytes of host memory", bytes);
}

static sn_status release(UNUSED sn_device device, void *memory, size_t bytes) {
    sn_cpu_release(memory, bytes);
    return SN_OK;
}

static sn_status borrow_scratch(UNUSED sn_device device, size_t bytes, void **memory) {
    *memory = sn_cpu_scratch(bytes);
    return *memory ? SN_OK : sn_fail(SN_ERR_MEMORY, NULL, "cannot allocate %zu bytes for temporaries", bytes);
}

static void return_scratch(UNUSED sn_device device, UNUSED void *memory) {
    sn_cpu_return_scratch();
}

static sn_status copy(UNUSED sn_device to_device, void *to, UNUSED sn_device from_device, const void *from,
                      size_t bytes) {
    if (bytes) memmove(to, from, bytes);
    return SN_OK;
}

const sn_engine sn_cpu_engine = {
    .open = open_host,
    .print_info = print_info,
    .prepare = prepare,
    .discard = discard,
    .run = sn_cpu_run,
    .describe = describe,
    .scatter = sn_cpu_scatter,
    .allocate = allocate,
    .release = release,
    .borrow_scratch = borrow_scratch,
    .return_scratch = return_scratch,
    .copy = copy,
};
