// A run packs b into panels, and then runs the epilogue as an ordinary program whose first step multiplies.
#include "cpu/fuser.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "cpu/pool.h"
#include "cpu/program.h"

#define UNUSED __attribute__((unused))

// Measured against OpenBLAS 0.3.21 and a pass, on two cores of Zen 4.
enum {
    TINY = 1 << 12,                 // multiply-adds up to which a call to OpenBLAS is a large part of the time
    TINY_DEPTH = 16,                // and the k
    SMALL = 1000000,                // those up to which OpenBLAS has quick kernels that pack nothing
    SHALLOW = 256,                  // the k up to which the pass is a noticeable part of the time
    NARROW = 32,                    // the n up to which OpenBLAS spends much of its time packing a
    WIDE = 192,                     // the n from which the epilogue runs mostly in full blocks
    FEWEST_ROWS = 96,               // that repay packing b
    MOST_PACKED_BYTES = 1 << 20,    // the panels are read again for each row of tiles, so must stay in L2
    MOST_UNPACKED_BYTES = 16 << 10, // of a b that is read where it is, from L1
    PARALLEL_PACKING = 1 << 14,     // elements of b
};

struct sn_fused_program {
    sn_product product;
    bool packs;
    sn_program *epilogue;
};

// A small b is read where it is, if its rows are whole vectors or less than one.
static bool needs_packing(const sn_product *product, const sn_cpu_level *level) {
    const int size = (int)sn_element_size(product->dtype), lanes = sn_cpu_lanes_for(level, size)->count;
    return product->b.by_columns || (product->n > lanes && product->n % lanes != 0) ||
           product->k * product->b.step > MOST_UNPACKED_BYTES / size;
}

static sn_fuser_choice choose(const sn_product *product, UNUSED sn_device device, UNUSED int align_a,
                              UNUSED int align_b, bool bare) {
    const sn_cpu_level *level = sn_cpu_current_level();
    const int64_t m = product->m, n = product->n, k = product->k;
    const double work = (double)m * (double)n * (double)k;
    if (bare || level == &sn_cpu_portable) return (sn_fuser_choice){0};
    if (work <= TINY && k <= TINY_DEPTH && !needs_packing(product, level))
        return (sn_fuser_choice){.fuses = true, .why = "the product is too small to repay a BLAS call"};
    if (work > SMALL && m >= FEWEST_ROWS && k * n <= MOST_PACKED_BYTES / (int64_t)sn_element_size(product->dtype) &&
        (n <= NARROW || (n >= WIDE && k <= SHALLOW)))
        return (sn_fuser_choice){.fuses = true, .why = "each tile of the product is finished while it is in the cache"};
    return (sn_fuser_choice){.why = "BLAS and a pass are as fast at these sizes"};
}

static size_t scratch_bytes(const sn_fused_product *fused, UNUSED sn_device device, UNUSED int align_a,
                            UNUSED int align_b) {
    const sn_product *product = &fused->product;
    if (!needs_packing(product, sn_cpu_current_level())) return 0;
    return product->k * sn_cpu_round_up(product->n * (int64_t)sn_element_size(product->dtype), SN_CPU_LINE);
}

static void discard(sn_fused_program *program) {
    if (program) sn_cpu_discard(program->epilogue);
    free(program);
}

static sn_status prepare(const sn_fused_product *fused, UNUSED sn_device device, UNUSED int align_a, UNUSED int align_b,
                         sn_fused_program **prepared) {
    sn_fused_program *program = calloc(1, sizeof *program);
    if (!program) return sn_fail_memory();
    program->product = fused->product;
    program->packs = needs_packing(&fused->product, sn_cpu_current_level());
    sn_status status = sn_cpu_prepare(fused->epilogue, fused->product.k, &program->epilogue);
    if (status == SN_OK)
        *prepared = program;
    else
        discard(program);
    return status;
}

static sn_cpu_view view_of(const sn_matrix *matrix, int place, int64_t size) {
    const int64_t step = matrix->step * size;
    return (sn_cpu_view){place, matrix->by_columns ? size : step, matrix->by_columns ? step : size};
}

typedef struct packing {
    const sn_product *product;
    const sn_cpu_lanes *lanes;
    char *b, *panels;
    int size;
} packing;

static void pack_panel(void *context, int64_t panel, UNUSED int thread) {
    const packing *job = context;
    const int64_t k = job->product->k, first = panel * job->lanes->panel_width;
    const int64_t columns = sn_cpu_min(job->lanes->panel_width, job->product->n - first);
    const int64_t row_bytes = sn_cpu_round_up(columns, job->lanes->count) * job->size;
    const sn_cpu_view from = view_of(&job->product->b, 1, job->size);
    char *places[] = {job->panels + first * k * job->size, job->b + first * from.column_step};
    // The padding is never stored, but leftover subnormals in it would be slow to multiply.
    if (columns * job->size < row_bytes) memset(places[0], 0, k * row_bytes);
    sn_cpu_frame frame;
    frame.places = places;
    const sn_cpu_step copy = {.out = {0, row_bytes, job->size}, .in = {from}, .size = job->size};
    job->lanes->copy(&copy, &frame, k, columns);
}

static sn_status run(sn_fused_program *program, void *const *buffers, const sn_value *params, void *scratch) {
    const sn_product *product = &program->product;
    const int size = (int)sn_element_size(product->dtype);
    packing job = {product, sn_cpu_lanes_for(program->epilogue->level, size),
                   (char *)buffers[product->b.buffer] + product->b.offset * size, scratch, size};
    const int threads = product->k * product->n < PARALLEL_PACKING ? 1 : program->epilogue->tiling.threads;
    if (program->packs) sn_cpu_parallel(threads, sn_cpu_pieces(product->n, job.lanes->panel_width), pack_panel, &job);

    const sn_cpu_view a = view_of(&product->a, 0, size);
    const sn_cpu_factors factors = {
        .multiply = job.lanes->multiply,
        .a = (const char *)buffers[product->a.buffer] + product->a.offset * size,
        .a_row_step = a.row_step,
        .a_column_step = a.column_step,
        .b = program->packs ? scratch : job.b,
        .b_row_step = program->packs ? 0 : product->b.step * size,
        .k = product->k,
    };
    return sn_cpu_run(program->epilogue, buffers, params, &factors);
}

static sn_status describe(const sn_fused_product *fused, UNUSED sn_device device, UNUSED int align_a,
                          UNUSED int align_b, FILE *strategy, UNUSED FILE *source, int *launches) {
    sn_program *epilogue = NULL;
    SN_TRY(sn_cpu_prepare(fused->epilogue, fused->product.k, &epilogue));
    sn_cpu_describe(epilogue, strategy);
    sn_cpu_discard(epilogue);
    *launches = 1;
    return SN_OK;
}

const sn_fuser sn_cpu_fuser = {
    .choose = choose,
    .scratch_bytes = scratch_bytes,
    .prepare = prepare,
    .discard = discard,
    .run = run,
    .describe = describe,
};
