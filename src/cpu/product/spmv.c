// Each thread takes a band of rows, and adds its share of the result into a vector of its own.
#include "cpu/product/spmv.h"

#include <math.h>
#include <string.h>

#include <sinter/runtime.h>

#include "base/error.h"
#include "base/reals.h"
#include "cpu/fold.h"
#include "cpu/level.h"
#include "cpu/memory.h"

#define UNUSED __attribute__((unused))

enum {
    THREAD_ELEMENTS = 1 << 16, // that repay another thread, on Zen 4
    LEAF_ROWS = 128,           // which give each column SN_CPU_SEQUENTIAL_TERMS twice over, at four rows a term
};

typedef struct job {
    const sn_cpu_lanes *lanes;
    const sn_cpu_fold *sum;
    const char *matrix;
    char *x, *sums; // x contiguous, and after it `levels` vectors for each part
    int64_t n, parts, levels, vector_bytes;
} job;

static int64_t first_row(const job *run, int64_t part) {
    return part == run->parts ? run->n : (int64_t)((double)run->n * sqrt((double)part / (double)run->parts));
}

static char *sums_of(const job *run, int64_t part) {
    return run->sums + part * run->levels * run->vector_bytes;
}

// Sets the first `end` sums to what these rows give. The vectors after `sums` hold those of the halves.
static void sum_rows(const job *run, char *sums, int64_t first, int64_t end) {
    if (end - first <= LEAF_ROWS) {
        memset(sums, 0, (size_t)sn_padded(end * run->sum->element_size, SN_CPU_LINE));
        run->lanes->packed_rows(sums, run->matrix, run->x, first, end);
        return;
    }
    const int64_t middle = first + sn_padded((end - first) / 2, LEAF_ROWS / 2);
    sum_rows(run, sums, middle, end);
    sum_rows(run, sums + run->vector_bytes, first, middle);
    const int64_t whole_vectors = sn_padded(middle, run->sum->lanes);
    run->sum->across(sums, false, &(sn_cpu_rows){sums, run->vector_bytes, 2, whole_vectors, 0});
}

static void run_part(void *context, int64_t part, UNUSED int thread) {
    const job *run = context;
    sum_rows(run, sums_of(run, part), first_row(run, part), first_row(run, part + 1));
}

static sn_status multiply(const sn_product *product, UNUSED sn_device device, void *const *buffers, double alpha,
                          double beta) {
    const int size = (int)sn_element_size(product->dtype);
    const bool single = product->dtype == SN_F32;
    const int64_t n = product->m;
    job run = {
        .lanes = sn_cpu_lanes_for(sn_cpu_current_level(), size),
        .matrix = (const char *)buffers[product->a.buffer] + product->a.offset * size,
        .n = n,
        .parts = sn_most(sn_least(n * n / 2 / THREAD_ELEMENTS, sn_threads()), 1),
        .levels = 1,
        .vector_bytes = sn_padded(n * size, SN_CPU_LINE),
    };
    run.sum = run.lanes->find_fold(SN_OP_ADD, product->dtype, size);
    for (int64_t rows = LEAF_ROWS; rows < n; rows *= 2) run.levels++;
    run.x = sn_cpu_workspace((size_t)((1 + run.parts * run.levels) * run.vector_bytes));
    if (!run.x) return sn_fail_memory();
    run.sums = run.x + run.vector_bytes;

    const char *x = (const char *)buffers[product->b.buffer] + product->b.offset * size;
    for (int64_t i = 0; i < n; i++) sn_put_real(run.x, i, single, sn_get_real(x, i * product->b.step, single));
    sn_cpu_parallel((int)run.parts, run.parts, run_part, &run);

    char *y = (char *)buffers[product->c.buffer] + product->c.offset * size;
    // A part has sums only as far as its last row.
    for (int64_t i = 0, first_part = 0, end = first_row(&run, 1); i < n; i++) {
        double sum = 0;
        while (end <= i) end = first_row(&run, ++first_part + 1);
        for (int64_t part = first_part; part < run.parts; part++) sum += sn_get_real(sums_of(&run, part), i, single);
        const int64_t at = i * product->c.step;
        sn_put_real(y, at, single, beta == 0 ? alpha * sum : alpha * sum + beta * sn_get_real(y, at, single));
    }
    return SN_OK;
}

static sn_status open_engine(UNUSED sn_device device) {
    return SN_OK;
}

const sn_blas sn_cpu_spmv = {.open = open_engine, .run = multiply};
