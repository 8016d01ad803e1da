// The CPU engine's table.
#include <string.h>

#include <sinter/runtime.h>

#include "base/error.h"
#include "cpu/bytes.h"
#include "cpu/memory.h"
#include "cpu/pool.h"
#include "cpu/program.h"
#include "cpu/scatter.h"

#define UNUSED __attribute__((unused))

static sn_status open_host(UNUSED sn_device device) {
    return SN_OK;
}

static void print_info(FILE *out) {
    fprintf(out, "CPU: SIMD level %s, %d thread%s\n", sn_simd(), sn_threads(), sn_threads() == 1 ? "" : "s");
}

static sn_status prepare(const sn_kernel *kernel, UNUSED sn_device device, sn_program **program) {
    return sn_cpu_prepare(kernel, 0, program);
}

static sn_status run(sn_program *program, void *const *buffers, const sn_value *params) {
    if (program->in_bytes && !sn_cpu_params_are_bytes(program->kernel, params)) program = program->in_words;
    if (!program->whole_rows) return sn_cpu_run(program, buffers, params, NULL);
    const sn_cpu_row_factors rows = {{.multiply = program->whole_rows->work}, program->whole_rows, buffers};
    return sn_cpu_run(program, buffers, params, &rows.factors);
}

static sn_status describe(const sn_kernel *kernel, UNUSED sn_device device, FILE *strategy, UNUSED FILE *source) {
    sn_program *program = NULL;
    SN_TRY(sn_cpu_prepare(kernel, 0, &program));
    sn_cpu_describe(program, strategy);
    sn_cpu_discard(program);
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

static sn_status limit_pool(UNUSED sn_device device, size_t bytes) {
    sn_cpu_limit_scratch(bytes);
    return SN_OK;
}

static size_t held_bytes(UNUSED sn_device device) {
    return sn_cpu_held_bytes();
}

static void clean_up(void) {
    sn_cpu_stop_workers();
    sn_cpu_release_spares();
}

const sn_engine sn_cpu_engine = {
    .open = open_host,
    .print_info = print_info,
    .prepare = prepare,
    .discard = sn_cpu_discard,
    .run = run,
    .describe = describe,
    .scatter = sn_cpu_scatter,
    .allocate = allocate,
    .release = release,
    .borrow_scratch = borrow_scratch,
    .return_scratch = return_scratch,
    .copy = copy,
    .limit_pool = limit_pool,
    .held_bytes = held_bytes,
    .clean_up = clean_up,
};
