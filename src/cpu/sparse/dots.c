#include "cpu/sparse/dots.h"

#include <stdlib.h>

// Shorter rows are better reduced side by side. Longer ones need pairwise summation, and repay the copy.
enum { SHORTEST = 7, LONGEST_VECTORS = 128, ALONG_ROW = 2 };

static bool is_row(const sn_kernel *kernel, const sn_instr *instr, sn_dtype type) {
    if (instr->kind != SN_I_LOAD || instr->type != type) return false;
    const sn_access *access = &kernel->accesses[instr->access];
    return access->strides[1] == 1 && access->guard == SN_NONE;
}

// The kernel's one REDUCE, if it sums the product of two rows and nothing else varies along them. Else SN_NONE.
static int find_sum(const sn_kernel *kernel) {
    int sum = SN_NONE, sums = 0, varying = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        varying += (kernel->instrs[i].dims & ALONG_ROW) != 0;
        if (kernel->instrs[i].kind != SN_I_REDUCE) continue;
        sum = i;
        sums++;
    }
    if (sums != 1 || varying != 3) return SN_NONE;
    const sn_instr *reduce = &kernel->instrs[sum], *product = &kernel->instrs[reduce->args[0]];
    if (reduce->op != sn_op_add || (reduce->type != SN_F32 && reduce->type != SN_F64)) return SN_NONE;
    if (product->kind != SN_I_MAP || product->op != sn_op_mul || product->args[0] == product->args[1]) return SN_NONE;
    bool gathers = false;
    for (int side = 0; side < 2; side++) {
        const sn_instr *load = &kernel->instrs[product->args[side]];
        if (!is_row(kernel, load, reduce->type) || load->stage > 0) return SN_NONE;
        gathers = gathers || kernel->accesses[load->access].shift != SN_NONE;
    }
    return gathers ? sum : SN_NONE;
}

sn_cpu_dots *sn_cpu_find_dots(const sn_kernel *kernel, const sn_cpu_level *level) {
    const int sum = kernel->rank == 2 && kernel->row_rank == 1 ? find_sum(kernel) : SN_NONE;
    if (sum == SN_NONE) return NULL;
    const sn_instr *reduce = &kernel->instrs[sum];
    const sn_cpu_lanes *lanes = sn_cpu_lanes_for(level, (int)sn_element_size(reduce->type));
    if (kernel->sizes[1] < SHORTEST || kernel->sizes[1] > (int64_t)LONGEST_VECTORS * lanes->count) return NULL;
    sn_cpu_dots *dots = malloc(sizeof *dots + (size_t)kernel->instr_count * sizeof(sn_instr));
    if (!dots) return NULL;
    *dots = (sn_cpu_dots){.epilogue = *kernel, .length = kernel->sizes[1], .multiply = lanes->dots};
    dots->epilogue.rank = 1;
    dots->epilogue.instrs = dots->instrs;

    // What varied along the row becomes a constant that nothing uses.
    const sn_instr blank = {SN_I_CONST, reduce->type, .args = {SN_NONE, SN_NONE, SN_NONE}, .access = SN_NONE};
    for (int i = 0; i < kernel->instr_count; i++) {
        dots->instrs[i] = i == sum || (kernel->instrs[i].dims & ALONG_ROW) ? blank : kernel->instrs[i];
        dots->instrs[i].stage = 0;
    }
    dots->instrs[sum].kind = SN_I_PRODUCT;
    dots->instrs[sum].dims = 1;
    for (int side = 0; side < 2; side++) {
        const sn_access *access = &kernel->accesses[kernel->instrs[kernel->instrs[reduce->args[0]].args[side]].access];
        dots->rows[side].access = access;
        dots->rows[side].wide_shift = access->shift != SN_NONE && kernel->instrs[access->shift].type == SN_I64;
        dots->instrs[sum].args[side] = access->shift;
    }
    return dots;
}
