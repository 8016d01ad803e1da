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
    SHALLOW = 256,              // the k up to which the pass is a noticeable part of the time
    NARROW = 32,                // the n up to which OpenBLAS spends much of its time packing a
    FEWEST_ROWS = 24,           // that repay packing b, unless it is small
    SMALL = 1 << 12,            // elements of b
    MOST_PACKED = 1 << 19,      // the same: the panels are read again for each row of tiles, so must stay near
    PARALLEL_PACKING = 1 << 14, // elements of b
};

struct sn_fused_program {
    sn_product product;
    sn_program *epilogue;
};

static sn_fuser_choice choose(const sn_product *product, UNUSED sn_device device, UNUSED int align_a,
                              UNUSED int align_b, bool bare) {
    const int64_t packed = product->k * product->n;
    if (bare || sn_cpu_current_level() == &sn_cpu_portable) return (sn_fuser_choice){0};
    if ((product->k > SHALLOW && product->n > NARROW) || packed > MOST_PACKED ||
        (product->m < FEWEST_ROWS && packed > SMALL))
        return (sn_fuser_choice){.why = "BLAS and a pass are as fast at these sizes"};
    return (sn_fuser_choice){.fuses = true, .why = "each tile of the product is finished while it is in the cache"};
}

static size_t scratch_bytes(const sn_fused_product *fused, UNUSED sn_device device, UNUSED int align_a,
                            UNUSED int align_b) {
    const sn_product *product = &fused->product;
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
    sn_cpu_parallel(threads, sn_cpu_pieces(product->n, job.lanes->panel_width), pack_panel, &job);

    const sn_cpu_view a = view_of(&product->a, 0, size);
    const sn_cpu_factors factors = {job.lanes->multiply,
                                    (const char *)buffers[product->a.buffer] + product->a.offset * size,
                                    a.row_step,
                                    a.column_step,
                                    scratch,
                                    product->k};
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
