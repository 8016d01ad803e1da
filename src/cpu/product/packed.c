// Each thread takes a band of rows, and adds its share of the result into a vector of its own.
#include "cpu/product/packed.h"

#include <math.h>
#include <string.h>

#include <sinter/runtime.h>

#include "base/error.h"
#include "base/reals.h"
#include "cpu/level.h"
#include "cpu/memory.h"

enum { THREAD_ELEMENTS = 1 << 16 }; // that repay another thread, on Zen 4

typedef struct job {
    const sn_cpu_lanes *lanes;
    const char *matrix;
    char *x, *sums; // x contiguous, and after it a vector for each part
    int64_t n, parts, vector_bytes;
} job;

static int64_t first_row(const job *run, int64_t part) {
    return part == run->parts ? run->n : (int64_t)((double)run->n * sqrt((double)part / (double)run->parts));
}

static void run_part(void *context, int64_t part, __attribute__((unused)) int thread) {
    const job *run = context;
    char *sums = memset(run->sums + part * run->vector_bytes, 0, (size_t)run->vector_bytes);
    run->lanes->packed_rows(sums, run->matrix, run->x, first_row(run, part), first_row(run, part + 1));
}

sn_status sn_cpu_packed_product(const sn_product *product, void *const *buffers, double alpha, double beta) {
    const int size = (int)sn_element_size(product->dtype);
    const bool single = product->dtype == SN_F32;
    const int64_t n = product->m;
    job run = {
        .lanes = sn_cpu_lanes_for(sn_cpu_current_level(), size),
        .matrix = (const char *)buffers[product->a.buffer] + product->a.offset * size,
        .n = n,
        .parts = sn_most(sn_least(n * n / 2 / THREAD_ELEMENTS, sn_threads()), 1),
        .vector_bytes = sn_padded(n * size, SN_CPU_LINE),
    };
    run.x = sn_cpu_workspace((size_t)((1 + run.parts) * run.vector_bytes));
    if (!run.x) return sn_fail_memory();
    run.sums = run.x + run.vector_bytes;

    const char *x = (const char *)buffers[product->b.buffer] + product->b.offset * size;
    for (int64_t i = 0; i < n; i++) sn_put_real(run.x, i, single, sn_get_real(x, i * product->b.step, single));
    sn_cpu_parallel((int)run.parts, run.parts, run_part, &run);

    char *y = (char *)buffers[product->c.buffer] + product->c.offset * size;
    for (int64_t i = 0; i < n; i++) {
        double sum = 0;
        for (int64_t part = 0; part < run.parts; part++)
            sum += sn_get_real(run.sums + part * run.vector_bytes, i, single);
        const int64_t at = i * product->c.step;
        sn_put_real(y, at, single, beta == 0 ? alpha * sum : alpha * sum + beta * sn_get_real(y, at, single));
    }
    return SN_OK;
}
