#include "plan/traffic.h"

static uint64_t bytes_of(int64_t count, sn_dtype dtype) {
    return (uint64_t)count * sn_element_size(dtype);
}

static uint64_t kernel_traffic(const sn_kernel *kernel) {
    uint64_t total = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        if (instr->kind != SN_I_LOAD && instr->kind != SN_I_STORE) continue;
        uint64_t bytes = sn_element_size(instr->type);
        for (int d = 0; d < kernel->rank; d++)
            if (instr->dims >> d & 1) bytes *= (uint64_t)kernel->sizes[d];
        total += bytes;
    }
    return total;
}

static int64_t elements(const sn_product *product, const sn_matrix *matrix, int64_t rows, int64_t columns) {
    if (matrix->layout != SN_DENSE) return sn_packed_count(rows);
    return rows * columns * (matrix->batch_step ? product->batches : 1);
}

static uint64_t blas_traffic(const sn_step *step) {
    const sn_product *p = &step->fused.product;
    int64_t a = elements(p, &p->a, p->m, p->k), b = elements(p, &p->b, p->k, p->n), c = elements(p, &p->c, p->m, p->n);
    int64_t bias = !p->has_bias ? 0 : p->c.by_columns ? p->m : p->n;
    return bytes_of(a + b + bias, p->dtype) + bytes_of(step->beta == SN_NONE ? c : 2 * c, p->result_dtype);
}

// A feed's one store is not carried out.
static uint64_t operand_traffic(const sn_kernel *feed, int64_t count, sn_dtype dtype) {
    return feed ? kernel_traffic(feed) - bytes_of(count, SN_F32) : bytes_of(count, dtype);
}

static uint64_t fused_traffic(const sn_step *step) {
    const sn_product *p = &step->fused.product;
    return operand_traffic(step->fused.feed_a, elements(p, &p->a, p->m, p->k), p->dtype) +
           operand_traffic(step->fused.feed_b, elements(p, &p->b, p->k, p->n), p->dtype) +
           kernel_traffic(&step->kernel);
}

static uint64_t sparse_traffic(const sn_step *step, const sn_compressed *s) {
    const sn_sparse_product *p = &step->sparse;
    uint64_t total = bytes_of(s->lines + 1 + (s->order ? s->count : 0), s->wide ? SN_I64 : SN_I32);
    total += bytes_of(s->count, SN_I32) + (p->values == SN_NONE ? 0 : bytes_of(s->count, p->dtype));
    if (p->b != SN_NONE) total += bytes_of((s->count < p->k ? s->count : p->k) * p->n, p->dtype);
    uint64_t epilogue = kernel_traffic(p->epilogue);
    return total + (p->occupied_only ? epilogue / (uint64_t)p->m * (uint64_t)s->occupied_count : epilogue);
}

static uint64_t scatter_traffic(const sn_scatter *scatter) {
    int64_t count = scatter->count * sn_shape_count(scatter->rank, scatter->sizes);
    return bytes_of(scatter->count, scatter->position_dtype) + bytes_of(count, scatter->value_dtype) +
           bytes_of(scatter->add ? 2 * count : count, scatter->dtype);
}

static uint64_t step_traffic(const sn_step *step, void *const *buffers) {
    switch (step->kind) {
    case SN_STEP_KERNEL: return kernel_traffic(&step->kernel);
    case SN_STEP_BLAS: return blas_traffic(step);
    case SN_STEP_FUSED_PRODUCT: return fused_traffic(step);
    case SN_STEP_SPARSE_PRODUCT: return sparse_traffic(step, buffers[step->pattern]);
    default: return scatter_traffic(&step->scatter);
    }
}

uint64_t sn_schedule_traffic(const sn_schedule *schedule, void *const *buffers) {
    uint64_t total = 0;
    for (int i = 0; i < schedule->steps.count; i++) total += step_traffic(&schedule->steps.at[i], buffers);
    return total;
}
