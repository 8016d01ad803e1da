#include "engine/kernel.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/engine.h"

_Atomic unsigned sn_engine_epoch;

sn_kernel *sn_kernel_as_matrix(const sn_kernel *kernel, int dim) {
    sn_kernel *copy = malloc(sizeof *copy + (size_t)kernel->instr_count * sizeof(sn_instr) +
                             (size_t)kernel->access_count * sizeof(sn_access));
    if (!copy) return NULL;
    sn_instr *instrs = (sn_instr *)(copy + 1);
    sn_access *accesses = (sn_access *)(instrs + kernel->instr_count);
    *copy = (sn_kernel){2, 2, {1, 1}, kernel->instr_count, kernel->access_count, instrs, accesses};
    const int first = kernel->rank == 1 ? dim : 0;
    for (int d = 0; d < kernel->rank; d++) copy->sizes[first + d] = kernel->sizes[d];
    for (int i = 0; i < kernel->instr_count; i++) {
        instrs[i] = kernel->instrs[i];
        const bool is_everywhere = kernel->rank ? instrs[i].dims == (UINT32_C(1) << kernel->rank) - 1
                                                : instrs[i].kind == SN_I_PRODUCT || instrs[i].kind == SN_I_STORE;
        instrs[i].dims = is_everywhere ? 3 : instrs[i].dims << first;
    }
    for (int i = 0; i < kernel->access_count; i++) {
        accesses[i] = kernel->accesses[i];
        accesses[i].strides[0] = accesses[i].strides[1] = 0;
        for (int d = 0; d < kernel->rank; d++) accesses[i].strides[first + d] = kernel->accesses[i].strides[d];
    }
    return copy;
}

static const char *const kind_names[] = {
    [SN_I_CONST] = "const",     [SN_I_PARAM] = "param", [SN_I_LOAD] = "load",   [SN_I_INDEX] = "index",
    [SN_I_RANDOM] = "random",   [SN_I_MAP] = "",        [SN_I_FMA] = "fma",     [SN_I_FMS] = "fms",
    [SN_I_FNMA] = "fnma",       [SN_I_CAST] = "cast",   [SN_I_BOUND] = "bound", [SN_I_REDUCE] = "reduce ",
    [SN_I_PRODUCT] = "product", [SN_I_STORE] = "store",
};

static void print_access(const sn_kernel *kernel, const sn_access *access, FILE *out) {
    if (access->layout != SN_DENSE) fputs(access->layout == SN_PACKED ? " symmetric" : " lower", out);
    if (access->buffer != SN_NONE) fprintf(out, " b%d", access->buffer);
    fprintf(out, "%s[%" PRId64, access->buffer == SN_NONE ? " " : "", access->offset);
    for (int d = 0; d < kernel->rank; d++)
        if (access->strides[d]) fprintf(out, " + %" PRId64 "*i%d", access->strides[d], d);
    if (access->shift != SN_NONE) fprintf(out, " + v%d", access->shift);
    fputc(']', out);
    if (access->guard != SN_NONE) fprintf(out, " if v%d", access->guard);
}

// Floats are shown by their bits, which no locale changes.
static void print_constant(const sn_instr *instr, FILE *out) {
    switch (instr->type) {
    case SN_F32: fprintf(out, " 0x%08" PRIx32, (uint32_t)instr->constant.i32); break;
    case SN_F64: fprintf(out, " 0x%016" PRIx64, (uint64_t)instr->constant.i64); break;
    case SN_I64: fprintf(out, " %" PRId64, instr->constant.i64); break;
    default: fprintf(out, " %" PRId32, instr->constant.i32);
    }
}

void sn_kernel_print(const sn_kernel *kernel, FILE *out) {
    for (int d = 0; d < kernel->rank; d++)
        fprintf(out, "%s i%d < %" PRId64 "\n", d < kernel->row_rank ? "for" : "reducing", d, kernel->sizes[d]);
    for (int i = 0; i < kernel->instr_count; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        fprintf(out, "  v%d = %s%s.%s", i, kind_names[instr->kind], instr->op ? instr->op->name : "",
                sn_dtype_name(instr->type));
        if (instr->kind == SN_I_CONST) print_constant(instr, out);
        if (instr->kind == SN_I_PARAM || instr->kind == SN_I_RANDOM) fprintf(out, " %d", instr->param);
        if (instr->access != SN_NONE) print_access(kernel, &kernel->accesses[instr->access], out);
        for (int a = 0; a < 3; a++)
            if (instr->args[a] != SN_NONE) fprintf(out, " v%d", instr->args[a]);
        fputc('\n', out);
    }
}
