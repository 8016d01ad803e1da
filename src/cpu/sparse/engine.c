// Sparse products on the CPU. The epilogue is an ordinary program whose first step sums a tile of rows, and the threads
// share the rows by their entries.
#include <stdlib.h>

#include <sinter/runtime.h>

#include "base/error.h"
#include "cpu/memory.h"
#include "cpu/pool.h"
#include "cpu/program.h"

#define UNUSED __attribute__((unused))

// Measured on two cores of Zen 4.
enum {
    ROW_COST = 4,        // in entries
    THREAD_WORK = 16384, // entries times cache lines in a row of b: what repays waking a thread
    PARTS_PER_THREAD = 8,
    NEAR_BYTES = 512 << 10, // of b, up to which it stays in L2 and needs no prefetching
};

struct sn_sparse_program {
    sn_sparse_product product;
    sn_kernel *kernel; // the epilogue as a matrix. A vector result is its one row, for the chains to run along
    sn_program *epilogue;
    char *chunk_sums;
    size_t chunk_bytes;
};

typedef struct job {
    sn_cpu_factors factors; // first, so that the epilogue's steps find the job
    sn_cpu_sparse_operands operands;
    sn_cpu_sparse_rows *add_rows;
    int64_t size; // of an element
    // The rows to compute. The list is NULL if that is all of them.
    const int32_t *list;
    int64_t row_count;
    int threads;
    int64_t parts;
    char *chunk_sums;
} job;

static void discard(sn_sparse_program *program) {
    if (!program) return;
    sn_cpu_discard(program->epilogue);
    free(program->kernel);
    free(program->chunk_sums);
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
    return (const char *)s->offsets + row * (s->wide ? 8 : 4);
}

static void multiply(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    const job *run = (const job *)frame->factors;
    char *out = frame->places[step->out.place];
    const int64_t *at = frame->coordinates;
    if (run->operands.n == 1)
        run->add_rows(&run->operands, offsets_from(run->operands.s, at[1]), columns,
                      (sn_cpu_sparse_target){out, run->size, 0, 1});
    else
        run->add_rows(&run->operands, offsets_from(run->operands.s, at[0]), rows,
                      (sn_cpu_sparse_target){out, step->out.row_step, at[1], columns});
}

static int64_t row_at(const job *run, int64_t place) {
    return run->list ? run->list[place] : place;
}

// The first place in the list before which the entries, and the rows at `row_cost` each, come to `total` or more.
static int64_t search(const job *run, int64_t total, int64_t row_cost) {
    const sn_compressed *s = run->operands.s;
    int64_t low = 0, high = run->row_count;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (sn_offset_at(s->offsets, s->wide, row_at(run, middle)) + middle * row_cost < total)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int64_t cost_of(const job *run) {
    return run->operands.s->count + run->row_count * ROW_COST;
}

static int64_t part_start(const job *run, int64_t part) {
    if (part == 0 || part == run->parts) return part ? run->row_count : 0;
    return search(run, cost_of(run) / run->parts * part, ROW_COST);
}

static void walk(const sn_cpu_walker *walker, const sn_cpu_factors *factors, int64_t part, int thread) {
    const job *run = (const job *)factors;
    const int64_t n = run->operands.n, end = part_start(run, part + 1);
    for (int64_t place = part_start(run, part), next; place < end; place = next) {
        const int64_t first = row_at(run, place);
        next = run->list ? place + 1 : end;
        while (next < end && run->list[next] == first + (next - place)) next++;
        const int64_t last = first + (next - place);
        sn_cpu_run_window(walker, thread,
                          n == 1 ? (sn_cpu_window){0, 1, first, last} : (sn_cpu_window){first, last, 0, n});
    }
}

static void sum_chunk(void *context, int64_t chunk, UNUSED int thread) {
    const job *run = context;
    const sn_compressed *s = run->operands.s;
    const int64_t first = chunk * run->operands.chunk, end = first + run->operands.chunk, n = run->operands.n;
    const int64_t row = row_at(run, search(run, first + 1, 0) - 1);
    if (sn_offset_at(s->offsets, s->wide, row + 1) < end) return;
    const int64_t wide[] = {first, end};
    const int32_t narrow[] = {(int32_t)first, (int32_t)end};
    run->add_rows(&run->operands, s->wide ? (const void *)wide : narrow, 1,
                  (sn_cpu_sparse_target){run->chunk_sums + chunk * n * run->size, 0, 0, n});
}

// A row with much of a thread's share would keep the others waiting, so they all sum its chunks beforehand.
static sn_status sum_long_rows(sn_sparse_program *program, job *run) {
    const sn_compressed *s = run->operands.s;
    int64_t chunk = 2 * SN_CPU_SPARSE_BLOCK;
    while (chunk * 2 * run->parts < s->count) chunk *= 2;
    if (s->longest < 4 * chunk) return SN_OK;
    const size_t bytes = (size_t)(s->count / chunk * run->operands.n * run->size);
    if (bytes > program->chunk_bytes) {
        free(program->chunk_sums);
        program->chunk_sums = malloc(bytes);
        program->chunk_bytes = program->chunk_sums ? bytes : 0;
        if (!program->chunk_sums) return sn_fail_memory();
    }
    run->operands.chunk = chunk;
    run->chunk_sums = program->chunk_sums;
    sn_cpu_parallel(run->threads, s->count / chunk, sum_chunk, run);
    run->operands.chunk_sums = program->chunk_sums;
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
                     .b = sn_sparse_operand(product, buffers, product->b, product->b_offset),
                     .b_step = product->b_step * size,
                     .n = product->n,
                     .prefetches = product->k > NEAR_BYTES / size / product->n},
        .add_rows = sn_cpu_lanes_for(program->epilogue->level, (int)size)->sparse_rows,
        .size = size,
        .list = product->occupied_only ? s->occupied : NULL,
        .row_count = product->occupied_only ? s->occupied_count : s->lines,
    };
    const double shares = (double)cost_of(&run) * (double)sn_cpu_pieces(product->n * size, SN_CPU_LINE) / THREAD_WORK;
    run.threads = shares < 2 ? 1 : shares < sn_threads() ? (int)shares : sn_threads();
    run.parts = run.threads > 1 ? run.threads * PARTS_PER_THREAD : 1;
    if (run.threads > 1) SN_TRY(sum_long_rows(program, &run));
    return sn_cpu_run_parts(program->epilogue, buffers, params, &run.factors, run.threads, run.parts, walk);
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
