// Sparse products on the CPU. The epilogue is an ordinary program whose first step sums a tile of rows, and the threads
// share the rows by their entries.
#include <stdlib.h>
#include <string.h>

#include <sinter/runtime.h>

#include "base/error.h"
#include "cpu/memory.h"
#include "cpu/pool.h"
#include "cpu/program.h"
#include "cpu/sparse/lines.h"
#include "cpu/sparse/spread.h"
#include "engine/patterns.h"

#define UNUSED __attribute__((unused))

// Measured on two cores of Zen 4.
enum {
    ROW_COST = 4,           // in entries
    THREAD_WORK = 16384,    // entries times cache lines in a row of b: what repays waking a thread
    NEAR_BYTES = 512 << 10, // of b, up to which it stays in L2 and needs no prefetching
    FAR_BYTES = 7 << 20,    // and up to which it stays in L3
    SLAB_UNIT = 2 * SN_CPU_LINE,
    SLAB_READS = 8, // of each row of b, that repay copying it
};

struct sn_sparse_program {
    sn_sparse_product product;
    sn_kernel *kernel; // the epilogue as a matrix. A vector result is its one row, for the chains to run along
    sn_program *epilogue;
};

typedef struct job {
    sn_cpu_factors factors; // first, so that the epilogue's steps find the job
    sn_cpu_sparse_operands operands;
    sn_cpu_sparse_rows *add_rows;
    sn_cpu_spread spread; // has no parts, unless it replaces add_rows
    int64_t size;         // of an element
    sn_cpu_lines rows;    // those to compute
    int threads;
    int64_t parts;
    int64_t columns; // of the current slab, which starts at operands.first_column
    char *chunk_sums, *slab;
    const sn_sparse_product *product;
    const char *b; // the caller's
} job;

static void discard(sn_sparse_program *program) {
    if (!program) return;
    sn_cpu_discard(program->epilogue);
    free(program->kernel);
    free(program);
}

static sn_status prepare(const sn_sparse_product *product, UNUSED sn_device device, sn_sparse_program **prepared) {
    sn_sparse_program *program = calloc(1, sizeof *program);
    if (!program) return sn_fail_memory();
    program->product = *product;
    program->kernel = sn_kernel_as_matrix(product->epilogue, 1);
    const sn_status status =
        program->kernel ? sn_cpu_prepare(program->kernel, SN_CPU_SPARSE, &program->epilogue) : sn_fail_memory();
    if (status == SN_OK)
        *prepared = program;
    else
        discard(program);
    return status;
}

static const void *offsets_from(const sn_compressed *s, int64_t row) {
    return (const char *)s->offsets + row * sn_offset_size(s->wide);
}

static void multiply(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    const job *run = (const job *)frame->factors;
    char *out = frame->places[step->out.place];
    const int64_t *at = frame->coordinates;
    if (run->spread.parts)
        sn_cpu_spread_total(&run->spread, out, at[1], columns);
    else if (run->operands.n == 1)
        run->add_rows(&run->operands, offsets_from(run->operands.s, at[1]), columns,
                      (sn_cpu_sparse_target){out, run->size, 0, 1});
    else
        run->add_rows(&run->operands, offsets_from(run->operands.s, at[0]), rows,
                      (sn_cpu_sparse_target){out, step->out.row_step, at[1], columns});
}

static int64_t cost_of(const job *run) {
    return run->operands.s->count + run->rows.count * ROW_COST;
}

static int64_t part_start(const job *run, int64_t part) {
    if (part == 0 || part == run->parts) return part ? run->rows.count : 0;
    return sn_cpu_place_after(run->rows, cost_of(run) / run->parts * part, ROW_COST);
}

static void walk(const sn_cpu_walker *walker, const sn_cpu_factors *factors, int64_t part, int thread) {
    const job *run = (const job *)factors;
    const int64_t n = run->operands.n, column = run->operands.first_column, end = part_start(run, part + 1);
    for (int64_t place = part_start(run, part), next; place < end; place = next) {
        const int64_t first = sn_cpu_line_at(run->rows, place);
        next = run->rows.list ? place + 1 : end;
        while (next < end && run->rows.list[next] == first + (next - place)) next++;
        const int64_t last = first + (next - place);
        sn_cpu_run_window(walker, thread,
                          n == 1 ? (sn_cpu_window){0, 1, first, last}
                                 : (sn_cpu_window){first, last, column, column + run->columns});
    }
}

static void sum_chunk(void *context, int64_t chunk, UNUSED int thread) {
    const job *run = context;
    const sn_compressed *s = run->operands.s;
    const int64_t first = chunk * run->operands.chunk, end = first + run->operands.chunk, n = run->operands.n;
    const int64_t row = sn_line_of(s, first);
    if (sn_offset_at(s->offsets, s->wide, row + 1) < end) return;
    const int64_t wide[] = {first, end};
    const int32_t narrow[] = {(int32_t)first, (int32_t)end};
    const int64_t column = run->operands.first_column;
    run->add_rows(&run->operands, s->wide ? (const void *)wide : narrow, 1,
                  (sn_cpu_sparse_target){run->chunk_sums + (chunk * n + column) * run->size, 0, column, run->columns});
}

// A row with much of a thread's share would keep the others waiting, so they all sum its chunks beforehand. Gives the
// entries of a chunk, or 0.
static int64_t choose_chunk(const job *run) {
    const sn_compressed *s = run->operands.s;
    int64_t chunk = INT64_C(2) * SN_CPU_SPARSE_BLOCK;
    while (chunk * 2 * run->parts < s->count) chunk *= 2;
    return run->threads > 1 && s->longest >= 4 * chunk ? chunk : 0;
}

// Where the rows of b are read many times but do not stay in L3, it is copied and used a slab of columns at a
// time. Gives the bytes in a row of a slab, or 0.
static int64_t choose_slab(const sn_sparse_program *program, const job *run) {
    const int64_t k = program->product.k, row_bytes = program->product.n * run->size;
    if (run->operands.s->count < SLAB_READS * k || k == 0 || program->epilogue->tiling.flat) return 0;
    if (row_bytes < INT64_C(3) * FAR_BYTES / k || k * SLAB_UNIT > INT64_C(2) * FAR_BYTES) return 0;
    const int64_t slab_bytes = sn_most(FAR_BYTES / k / SLAB_UNIT, 1) * SLAB_UNIT;
    return row_bytes >= 2 * slab_bytes ? slab_bytes : 0;
}

static void copy_slab(void *context, int64_t part, UNUSED int thread) {
    const job *run = context;
    const int64_t k = run->product->k, from_step = run->product->b_step * run->size, to_step = run->operands.b_step;
    const char *from = run->b + run->operands.first_column * run->size;
    for (int64_t row = k * part / run->parts; row < k * (part + 1) / run->parts; row++)
        memcpy(run->slab + row * to_step, from + row * from_step, (size_t)(run->columns * run->size));
}

static sn_status run_slabs(const sn_sparse_program *program, job *run, void *const *buffers, const sn_value *params) {
    sn_cpu_sparse_operands *operands = &run->operands;
    const int64_t n = operands->n, slab_bytes = choose_slab(program, run),
                  chunk = run->spread.parts ? 0 : choose_chunk(run);
    const int64_t width = slab_bytes ? slab_bytes / run->size : n, chunks = chunk ? operands->s->count / chunk : 0;
    // The epilogue's frames take the start of the workspace.
    const int64_t slab_at = sn_padded(program->epilogue->workspace_bytes * run->threads, SLAB_UNIT);
    const int64_t chunks_at = slab_at + program->product.k * slab_bytes;
    const int64_t sum_bytes = chunks * n * run->size + run->spread.parts * operands->s->lines * (int64_t)sizeof(double);
    char *workspace = sn_cpu_workspace((size_t)(chunks_at + sum_bytes));
    if (!workspace) return sn_fail_memory();
    run->slab = workspace + slab_at;
    run->chunk_sums = workspace + chunks_at;
    run->spread.sums = (double *)(workspace + chunks_at);
    operands->chunk = chunk;
    // The processor overlaps enough short rows by itself for as long as they come from L3.
    const int64_t row_bytes = width * run->size, near_bytes = row_bytes <= SLAB_UNIT ? FAR_BYTES / 2 : NEAR_BYTES;
    operands->prefetches = program->product.k > near_bytes / row_bytes;
    operands->b = slab_bytes ? run->slab : run->b;
    operands->b_step = slab_bytes ? slab_bytes : program->product.b_step * run->size;

    if (run->spread.parts)
        sn_cpu_parallel((int)sn_least(run->threads, run->spread.parts), run->spread.parts, sn_cpu_spread_part,
                        &run->spread);
    for (operands->first_column = 0; operands->first_column < n; operands->first_column += width) {
        run->columns = sn_least(width, n - operands->first_column);
        if (slab_bytes) sn_cpu_parallel(run->threads, run->parts, copy_slab, run);
        operands->chunk_sums = NULL;
        if (chunks) sn_cpu_parallel(run->threads, chunks, sum_chunk, run);
        operands->chunk_sums = chunks ? run->chunk_sums : NULL;
        SN_TRY(sn_cpu_run_parts(program->epilogue, buffers, params, &run->factors, run->threads, run->parts, walk));
    }
    return SN_OK;
}

static sn_status run_product(sn_sparse_program *program, const sn_compressed *s, void *const *buffers,
                             const sn_value *params) {
    const sn_sparse_product *product = &program->product;
    const int64_t size = (int64_t)sn_element_size(product->dtype);
    job run = {
        .factors = {.multiply = multiply},
        .operands = {.s = s,
                     .values = sn_sparse_operand(product, buffers, product->values, product->values_offset),
                     .n = product->n},
        .product = product,
        .b = sn_sparse_operand(product, buffers, product->b, product->b_offset),
        .add_rows = sn_cpu_lanes_for(program->epilogue->level, (int)size)->sparse_rows,
        .size = size,
        .rows = product->occupied_only ? (sn_cpu_lines){s, s->occupied, s->occupied_count}
                                       : (sn_cpu_lines){s, NULL, s->lines},
    };
    run.spread =
        (sn_cpu_spread){.operands = &run.operands, .dtype = product->dtype, .parts = sn_cpu_spread_parts(product, s)};
    const double shares = (double)cost_of(&run) * (double)sn_pieces(product->n * size, SN_CPU_LINE) / THREAD_WORK;
    run.threads = shares < 2 ? 1 : shares < sn_threads() ? (int)shares : sn_threads();
    run.parts = run.threads > 1 ? run.threads * SN_CPU_PARTS_PER_THREAD : 1;
    return run_slabs(program, &run, buffers, params);
}

static sn_status learn(UNUSED sn_compressed *s, UNUSED sn_device device) {
    return SN_OK;
}

static void forget(UNUSED void *learned, UNUSED sn_device device) {}

static sn_status describe(const sn_sparse_product *product, sn_device device, FILE *strategy, UNUSED FILE *source) {
    sn_sparse_program *program = NULL;
    SN_TRY(prepare(product, device, &program));
    fprintf(strategy, "%s, rows shared among the threads by their entries", program->epilogue->level->name);
    discard(program);
    return SN_OK;
}

const sn_sparse_engine sn_cpu_sparse = {
    .prepare = prepare,
    .discard = discard,
    .learn = learn,
    .forget = forget,
    .run = run_product,
    .describe = describe,
};
