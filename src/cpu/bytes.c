#include "cpu/bytes.h"

static bool is_byte(int32_t value) {
    return value >= 0 && value <= UINT8_MAX;
}

// Such an op needs only the lowest bytes of its operands, and gives only the lowest byte of its result.
static bool wraps(const sn_instr *instr) {
    if (instr->kind != SN_I_MAP) return false;
    const sn_op_id op = instr->op->id;
    return op == SN_OP_ADD || op == SN_OP_SUB || op == SN_OP_MUL || op == SN_OP_NEG || op == SN_OP_BIT_NOT;
}

static bool has_byte_form(const sn_kernel *kernel, const sn_instr *instr) {
    if (sn_register_type(instr->type) != SN_I32) return false;
    switch (instr->kind) {
    case SN_I_CONST: return is_byte(instr->constant.i32);
    case SN_I_PARAM: return true;
    case SN_I_LOAD:
    case SN_I_STORE: {
        const sn_access *access = &kernel->accesses[instr->access];
        return instr->type != SN_I32 && access->shift == SN_NONE && access->guard == SN_NONE;
    }
    case SN_I_CAST: return instr->type != SN_I32;
    case SN_I_REDUCE: return instr->op->id == SN_OP_MAXIMUM || instr->op->id == SN_OP_MINIMUM;
    case SN_I_MAP:
        if (instr->op->id == SN_OP_FLOORDIV || instr->op->id == SN_OP_MOD)
            return kernel->instrs[instr->args[1]].kind == SN_I_PARAM;
        return instr->op->id != SN_OP_POW;
    default: return false;
    }
}

bool sn_cpu_fits_bytes(const sn_kernel *kernel) {
    for (const sn_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++) {
        if (!has_byte_form(kernel, instr)) return false;
        if (wraps(instr) || instr->kind == SN_I_STORE || (instr->kind == SN_I_CAST && instr->type == SN_U8)) continue;
        for (int i = 0; i < 3; i++)
            if (instr->args[i] != SN_NONE && wraps(&kernel->instrs[instr->args[i]])) return false;
    }
    return true;
}

bool sn_cpu_params_are_bytes(const sn_kernel *kernel, const sn_value *params) {
    for (const sn_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (instr->kind == SN_I_PARAM && !is_byte(params[instr->param].i32)) return false;
    return true;
}
