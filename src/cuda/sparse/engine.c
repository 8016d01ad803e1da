// Sparse products on the GPU: one generated kernel, sparse_product.cuh, with the epilogue inside it.
#include <inttypes.h>
#include <stdlib.h>

#include "base/sizes.h"
#include "cuda/emit.h"
#include "cuda/product/pointwise.h"
#include "cuda/queue.h"
#include "cuda/sparse/shape.h"
#include "cuda/sparse/terms.h"

extern const char sn_patch_cuh[], sn_sparse_layout_cuh[], sn_sparse_product_cuh[];

// The CPU engine has its own struct sn_sparse_program, so this one goes by another name.
typedef struct cuda_program {
    sn_sparse_product product;
    sn_device device;
    sn_sparse_shape shape;
    sn_kernel *matrix_epilogue;
    sn_pointwise epilogue;
    sn_launch launch;
    // The kernel's one parameter is these two.
    sn_sparse_work work;
    int64_t words[];
} cuda_program;

static void discard(sn_sparse_program *program) {
    cuda_program *ours = (cuda_program *)program;
    if (!ours) return;
    sn_module_release(ours->launch.module);
    free(ours->matrix_epilogue);
    free(ours);
}

// Makes a program that is not yet compiled.
static sn_status lay_out(const sn_sparse_product *product, sn_device device, cuda_program **program) {
    if (product->n > INT32_MAX / 2)
        return sn_fail(SN_ERR_LIMIT, NULL, "a sparse product on the GPU cannot have 2^30 or more columns");
    sn_kernel *kernel = sn_kernel_as_matrix(product->epilogue, product->m > 1 ? 0 : 1);
    if (!kernel) return sn_fail_memory();
    const sn_sparse_shape shape = sn_sparse_shape_of(product, device);
    sn_pointwise epilogue = sn_pointwise_of(kernel, false, 1);
    epilogue.whole_runs = epilogue.whole_runs && shape.run > 1;
    *program = malloc(sizeof **program + (size_t)sn_pointwise_words(&epilogue) * sizeof(int64_t));
    if (!*program) {
        free(kernel);
        return sn_fail_memory();
    }
    **program = (cuda_program){
        .product = *product,
        .device = device,
        .shape = shape,
        .matrix_epilogue = kernel,
        .epilogue = epilogue,
        .launch = {.threads = SN_SPARSE_THREADS, .overlaps = true},
        .work = {.b_step = product->b_step * (int64_t)sn_element_size(product->dtype), .n = (int)product->n},
    };
    return SN_OK;
}

// Six blocks to a multiprocessor leave a thread 40 registers, which is enough for aligned runs and a light epilogue.
static int resident_blocks(const cuda_program *program) {
    const bool is_light = !program->product.wide && sn_pointwise_rows(&program->epilogue) > 1;
    return program->shape.run > 1 && program->shape.runs == 1 && is_light ? 6 : 4;
}

static void write_source(const cuda_program *program, sn_text *source, sn_text *name) {
    const sn_sparse_product *product = &program->product;
    const sn_sparse_shape *shape = &program->shape;
    sn_text code = {0};
    sn_text_add(&code, "using sn_real = %s;\nusing sn_offset = %s;\nusing sn_step = %s;\n",
                sn_emit_type(product->dtype), product->wide ? "u64" : "u32",
                llabs(program->work.b_step) <= INT32_MAX ? "i32" : "i64");
    sn_text_add(&code, "constexpr int SN_RUN = %d, SN_RUNS = %d, SN_TEAM = %d, SN_BATCH = %d, SN_RESIDENT = %d;\n",
                shape->run, shape->runs, shape->team, shape->batch, resident_blocks(program));
    sn_text_add(&code, "constexpr bool SN_VALUES = %d, SN_ORDERED = %d, SN_DENSE = %d, SN_ONE_SLAB = %d;\n",
                product->values != SN_NONE, product->ordered, product->b != SN_NONE, shape->slabs == 1);
    sn_text_add(&code, "constexpr bool SN_MAY_TAKE_TERMS = %d;\n", sn_may_take_terms(product));
    sn_text_add(&code, "struct sn_arguments {\n    i64 words[%d];\n};\n", sn_pointwise_words(&program->epilogue));
    sn_text_add(&code, "\n%s\n%s\n", sn_sparse_layout_cuh, sn_patch_cuh);
    sn_emit_user_ops(&code, &program->epilogue.kernel, 1);
    sn_pointwise_emit(&code, &program->epilogue, "sn_epilogue", 0);
    sn_text_add(&code, "\n%s", sn_sparse_product_cuh);
    sn_emit_renaming(source, name, "sn_sparse_product", program->epilogue.kernel);
    sn_emit_link(source, &code);
    sn_text_free(&code);
}

static sn_status prepare(const sn_sparse_product *product, sn_device device, sn_sparse_program **prepared) {
    cuda_program *program;
    SN_TRY(lay_out(product, device, &program));
    sn_text source = {0}, name = {0};
    write_source(program, &source, &name);
    sn_status status = sn_module_acquire(&source, device, false, &program->launch.module);
    if (status == SN_OK) status = sn_module_function(program->launch.module, name.chars, 0, &program->launch.function);
    sn_text_free(&name);
    sn_text_free(&source);
    if (status == SN_OK)
        *prepared = (sn_sparse_program *)program;
    else
        discard((sn_sparse_program *)program);
    return status;
}

// For where the blocks of a row meet, and after that for any terms.
static sn_status borrow_workspaces(cuda_program *program, sn_queue *queue, int64_t term_count, void **terms) {
    const size_t blocks = (size_t)(program->work.cut_blocks * program->shape.slabs);
    const size_t size = sn_element_size(program->product.dtype);
    const size_t partial_bytes = (size_t)sn_padded((int64_t)(blocks * size) * sn_slab_columns(&program->shape), 256);
    CUdeviceptr counters, partials;
    SN_TRY(sn_queue_borrow(queue, SN_WORKSPACE_COUNTERS, blocks * sizeof *program->work.counters, &counters));
    SN_TRY(sn_queue_borrow(queue, SN_WORKSPACE_KERNEL, partial_bytes + (size_t)term_count * size, &partials));
    program->work.counters = (unsigned *)(uintptr_t)counters;
    program->work.partials = (void *)(uintptr_t)partials;
    *terms = (char *)program->work.partials + partial_bytes;
    return SN_OK;
}

static sn_status launch(cuda_program *program, sn_queue *queue, const sn_compressed *s, void *const *buffers,
                        const sn_value *params) {
    const int64_t term_count = sn_takes_terms(&program->product, s) ? s->count : 0;
    void *terms;
    if (program->work.cut_blocks || term_count) SN_TRY(borrow_workspaces(program, queue, term_count, &terms));
    if (term_count) SN_TRY(sn_write_terms(queue, program->product.dtype, s, terms, &program->work));
    SN_TRY(sn_pointwise_bind(&program->epilogue, buffers, params, program->words));
    program->launch.blocks[0] = (unsigned)(program->work.slab_blocks * program->shape.slabs);
    return sn_queue_launch(queue, &program->launch, (void *[]){&program->work});
}

static sn_status run(sn_sparse_program *prepared, const sn_compressed *s, void *const *buffers,
                     const sn_value *params) {
    cuda_program *program = (cuda_program *)prepared;
    const sn_sparse_product *product = &program->product;
    sn_sparse_work *work = &program->work;
    sn_row_classes classes;
    sn_row_classes_of(s, product->occupied_only, &classes);
    if (classes.count == 0) return SN_OK;
    SN_TRY(sn_sparse_share(&program->shape, &classes, s->count, work));
    work->offsets = s->offsets;
    work->order = s->order;
    work->indices = s->indices;
    work->values = sn_sparse_operand(product, buffers, product->values, product->values_offset);
    work->b = sn_sparse_operand(product, buffers, product->b, product->b_offset);

    sn_scope scope;
    SN_TRY(sn_queue_enter(program->device, &scope));
    const sn_status status = launch(program, scope.queue, s, buffers, params);
    if (work->cut_blocks || sn_takes_terms(product, s)) {
        sn_queue_return(scope.queue, SN_WORKSPACE_KERNEL);
        sn_queue_return(scope.queue, SN_WORKSPACE_COUNTERS);
    }
    sn_queue_leave(&scope);
    return status;
}

static sn_status describe(const sn_sparse_product *product, sn_device device, FILE *strategy, FILE *source) {
    cuda_program *program;
    SN_TRY(lay_out(product, device, &program));
    const sn_sparse_shape *shape = &program->shape;
    fprintf(strategy, "%" PRId64 " slab%s of %d column%s, rows shared out by length", shape->slabs,
            shape->slabs == 1 ? "" : "s", sn_slab_columns(shape), sn_slab_columns(shape) == 1 ? "" : "s");
    sn_text text = {0};
    if (source) write_source(program, &text, NULL);
    const sn_status status = sn_text_status(&text);
    if (source && status == SN_OK) fputs(text.chars, source);
    sn_text_free(&text);
    discard((sn_sparse_program *)program);
    return status;
}

const sn_sparse_engine sn_cuda_sparse = {
    .prepare = prepare,
    .discard = discard,
    .learn = sn_row_classes_learn,
    .forget = sn_row_classes_forget,
    .run = run,
    .describe = describe,
};
