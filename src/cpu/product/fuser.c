// A run may pack b into panels, and then runs the epilogue as an ordinary program whose first step multiplies.
#include "cpu/product/fuser.h"

#include <stdlib.h>

#include "base/error.h"
#include "cpu/product/amx.h"
#include "cpu/product/operands.h"
#include "cpu/program.h"

#define UNUSED __attribute__((unused))

// Measured against OpenBLAS 0.3.21 and a pass, on two cores of Zen 4.
enum {
    TINY_VECTORS = 256,          // multiply-adds of a cache line, up to which a call to OpenBLAS is much of the time
    TINY_DEPTH = 32,             // and the k
    SMALL = 1000000,             // multiply-adds
    SMALL_TRANSPOSED = 1200,     // results of a @ b.T
    NARROW = 64,                 // of the shortest side, up to which packing is much of OpenBLAS's time
    UNPACKING_SIDE = 256,        // of the result's shorter one, up to which an unpacked copy is much of the time
    MOST_PACKED_BYTES = 1 << 20, // the panels are read again for each band of rows, so must stay in L2
    SHALLOW = 32,                // the k up to which the stores take longer than the arithmetic
    SHALLOW_WIDTH = 4096,        // columns, which are whole panels at every level
    FEW_ROWS = 12,               // up to which packing b costs more than it saves
    NEAR_BYTES = 32 << 10,       // of a b that stays in L1
    PARALLEL_PACKING = 1 << 14,  // elements of b
};

struct sn_fused_program {
    sn_product product;
    sn_cpu_panels panels;
    const sn_access *destination; // NULL, or where the product goes as it is, without the epilogue
    sn_program *epilogue;
};

// On Zen 4 the instruction for pairs of bf16 doubles the speed. On Intel's processors only AMX gains.
static bool multiplies_pairs(const sn_cpu_level *level) {
#ifdef __x86_64__
    return level->narrow->count == 16 && __builtin_cpu_supports("avx512bf16") &&
           (__builtin_cpu_is("amd") || sn_cpu_has_amx());
#else
    (void)level;
    return false;
#endif
}

static bool takes(sn_dtype dtype) {
    return dtype == SN_I32 || dtype == SN_I64 || (dtype == SN_BF16 && multiplies_pairs(sn_cpu_current_level()));
}

static sn_cpu_panels choose_panels(const sn_product *product) {
    const bool is_shared = product->b.batch_step == 0;
    const int64_t rows = is_shared ? product->m * product->batches : product->m;
    if (product->dtype != SN_BF16 && !product->b.by_columns && product->b.layout == SN_DENSE) {
        if (product->k * product->b.step <= NEAR_BYTES / (int64_t)sn_element_size(product->dtype))
            return SN_PANELS_NEAR;
        if (rows <= FEW_ROWS) return SN_PANELS_FAR;
    }
    const bool has_bands = product->m > SN_CPU_PRODUCT_BAND || product->batches > 1;
    return is_shared && has_bands ? SN_PANELS_PACKED : SN_PANELS_BY_PIECES;
}

// For small products OpenBLAS has quick kernels that pack nothing.
static bool blas_packs(const sn_product *product) {
    const double results = (double)product->m * (double)product->n;
    if (product->b.by_columns && !product->a.by_columns && results > SMALL_TRANSPOSED) return true;
    return results * (double)product->k > SMALL;
}

static bool unpacks(const sn_product *product) {
    return sn_cpu_current_level() != &sn_cpu_portable && sn_least(product->m, product->n) <= UNPACKING_SIDE;
}

static sn_fuser_choice choose(const sn_product *product, UNUSED sn_device device, UNUSED int align_a,
                              UNUSED int align_b, bool bare) {
    if (takes(product->dtype)) return (sn_fuser_choice){.fuses = true, .why = "OpenBLAS has no product of this type"};
    if (sn_cpu_current_level() == &sn_cpu_portable) return (sn_fuser_choice){0};
    const int64_t m = product->m, n = product->n, k = product->k, size = (int64_t)sn_element_size(product->dtype);
    const double vectors = (double)m * (double)k * (double)sn_pieces(n * size, SN_CPU_LINE);
    if (vectors <= TINY_VECTORS && k <= (product->b.by_columns ? TINY_DEPTH / 2 : TINY_DEPTH) &&
        (!bare || product->batches > 1))
        return (sn_fuser_choice){.fuses = true, .why = "the product is too small to repay a BLAS call"};
    if (!blas_packs(product))
        return (sn_fuser_choice){.why = bare ? NULL : "BLAS and a pass are as fast at these sizes"};
    if (k * n > MOST_PACKED_BYTES / size && m > SN_CPU_PRODUCT_BAND)
        return (sn_fuser_choice){.why = bare ? NULL : "a pass is little beside a product of this size"};
    if (!bare)
        return (sn_fuser_choice){.fuses = true, .why = "each tile of the product is finished while it is in the cache"};
    if (sn_least(sn_least(m, n), k) > NARROW) return (sn_fuser_choice){0};
    return (sn_fuser_choice){.fuses = true, .why = "so thin a product would spend much of its time in BLAS on copies"};
}

static size_t scratch_bytes(const sn_fused_product *fused, UNUSED sn_device device, UNUSED int align_a,
                            UNUSED int align_b) {
    const sn_product *product = &fused->product;
    if (choose_panels(product) != SN_PANELS_PACKED) return 0;
    const int64_t row_bytes = product->n * (int64_t)sn_element_size(product->result_dtype);
    return sn_cpu_words(product->dtype, product->k) * sn_padded(row_bytes, SN_CPU_LINE);
}

static void discard(sn_fused_program *program) {
    if (program) sn_cpu_discard(program->epilogue);
    free(program);
}

static const sn_access *bare_destination(const sn_kernel *epilogue) {
    const sn_instr *store = &epilogue->instrs[1];
    if (epilogue->instr_count != 2 || store->type != epilogue->instrs[0].type) return NULL;
    return epilogue->accesses[store->access].strides[1] == 1 ? &epilogue->accesses[store->access] : NULL;
}

static sn_status prepare(const sn_fused_product *fused, UNUSED sn_device device, UNUSED int align_a, UNUSED int align_b,
                         sn_fused_program **prepared) {
    sn_fused_program *program = calloc(1, sizeof *program);
    if (!program) return sn_fail_memory();
    program->product = fused->product;
    program->panels = choose_panels(&fused->product);
    program->destination = bare_destination(fused->epilogue);
    sn_status status = sn_cpu_prepare(fused->epilogue, fused->product.k, &program->epilogue);
    if (status == SN_OK && fused->product.dtype == SN_BF16 && !multiplies_pairs(program->epilogue->level))
        status = sn_fail(SN_ERR_ARGUMENT, NULL, "another thread called sn_set_simd while this statement was planned");
    if (status == SN_OK)
        *prepared = program;
    else
        discard(program);
    return status;
}

static sn_cpu_operand_view view_of(const sn_matrix *matrix, void *const *buffers, int64_t size) {
    const int64_t step = matrix->step * size;
    return (sn_cpu_operand_view){(const char *)buffers[matrix->buffer] + matrix->offset * size,
                                 matrix->by_columns ? size : step, matrix->by_columns ? step : size,
                                 matrix->batch_step * size, matrix->layout};
}

typedef struct bare_job {
    const sn_cpu_factors *factors;
    char *out;
    sn_cpu_step step;
    int64_t rows, columns, height, width, tiles, parts;
} bare_job;

static void multiply_tiles(void *context, int64_t part, UNUSED int thread) {
    const bare_job *job = context;
    const int64_t across = sn_pieces(job->columns, job->width);
    char *out;
    sn_cpu_frame frame = {.places = &out, .factors = job->factors};
    for (int64_t tile = job->tiles * part / job->parts; tile < job->tiles * (part + 1) / job->parts; tile++) {
        const int64_t row = frame.coordinates[0] = tile / across * job->height;
        const int64_t column = frame.coordinates[1] = tile % across * job->width;
        out = job->out + row * job->step.out.row_step + column * job->step.out.column_step;
        job->factors->multiply(&job->step, &frame, sn_least(job->height, job->rows - row),
                               sn_least(job->width, job->columns - column));
    }
}

// Writes the product to its destination, in the tiles that the epilogue would take.
static void run_bare(const sn_fused_program *program, void *const *buffers, const sn_cpu_factors *factors) {
    const sn_product *product = &program->product;
    const sn_access *to = program->destination;
    const sn_cpu_tiling *tiling = &program->epilogue->tiling;
    const int64_t size = (int64_t)sn_element_size(product->result_dtype);
    bare_job job = {
        .factors = factors,
        .out = (char *)buffers[to->buffer] + to->offset * size,
        .step.out = {0, to->strides[0] * size, size},
        .rows = product->batches * product->m,
        .columns = product->n,
        .height = tiling->height,
        .width = tiling->width,
    };
    // A shallow product waits for its stores, which are quickest along a few long rows.
    if (product->k <= SHALLOW && job.width < job.columns) {
        job.height = SN_CPU_PRODUCT_ROWS;
        job.width = SHALLOW_WIDTH;
    }
    job.tiles = sn_pieces(job.rows, job.height) * sn_pieces(job.columns, job.width);
    job.parts = tiling->threads == 1 ? 1 : sn_least(job.tiles, (int64_t)tiling->threads * SN_CPU_PARTS_PER_THREAD);
    sn_cpu_parallel(tiling->threads, job.parts, multiply_tiles, &job);
}

static sn_status run(sn_fused_program *program, void *const *buffers, const sn_value *params, void *scratch) {
    const sn_product *product = &program->product;
    const int64_t size = (int64_t)sn_element_size(product->dtype);
    const sn_cpu_lanes *lanes = sn_cpu_lanes_for(program->epilogue->level, (int)size);
    sn_cpu_dense_operands operands = {
        .factors = {lanes->multiply},
        .dtype = product->dtype,
        .a = view_of(&product->a, buffers, size),
        .b = view_of(&product->b, buffers, size),
        .m = product->m,
        .n = product->n,
        .k = product->k,
        .is_bare = program->destination != NULL,
        .panels = program->panels,
        .packed = scratch,
    };
    if (program->panels == SN_PANELS_PACKED)
        sn_cpu_parallel(product->k * product->n < PARALLEL_PACKING ? 1 : program->epilogue->tiling.threads,
                        sn_pieces(sn_cpu_words(product->dtype, product->k), SN_CPU_PACKED_WORDS), lanes->pack_panels,
                        &operands);
    if (!program->destination) return sn_cpu_run(program->epilogue, buffers, params, &operands.factors);
    run_bare(program, buffers, &operands.factors);
    return SN_OK;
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
    .takes = takes,
    .unpacks = unpacks,
    .choose = choose,
    .scratch_bytes = scratch_bytes,
    .prepare = prepare,
    .discard = discard,
    .run = run,
    .describe = describe,
};
