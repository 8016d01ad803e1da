#include "cuda/strategy/sweeps.h"

static void count_sweeps(sn_sweeps *sweeps, const sn_kernel *kernel) {
    sweeps->count = sweeps->last_stage = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        int count = sn_is_point(sweeps, instr) ? instr->stage + 1 : instr->stage;
        if (count > sweeps->count) sweeps->count = count;
        if (instr->stage > sweeps->last_stage) sweeps->last_stage = instr->stage;
        sweeps->needed[i] = 0;
        sweeps->first[i] = SN_MAX_REDUCES + 1;
        sweeps->last[i] = 0;
    }
}

void sn_sweeps_find(sn_sweeps *sweeps, const sn_kernel *kernel, int split) {
    sweeps->row_dims = (1U << kernel->rank) - (1U << split);
    count_sweeps(sweeps, kernel);
    for (int i = kernel->instr_count - 1; i >= 0; i--) {
        const sn_instr *instr = &kernel->instrs[i];
        if (instr->kind != SN_I_REDUCE && !sn_is_point(sweeps, instr)) continue;
        if (instr->kind == SN_I_REDUCE || instr->kind == SN_I_STORE) {
            int ended = instr->kind == SN_I_REDUCE ? instr->stage : sweeps->count; // the sweeps, once it is done
            sweeps->first[i] = ended - 1;
            sweeps->needed[i] = (1U << ended) / 2;
        }
        int inputs[SN_MAX_INPUTS], sweep = sweeps->first[i];
        for (int n = sn_instr_inputs(kernel, instr, inputs) - 1; n >= 0; n--) {
            int input = inputs[n];
            sweeps->needed[input] |= sweeps->needed[i];
            if (sweep < sweeps->first[input]) sweeps->first[input] = sweep;
            if (sweep > sweeps->last[input]) sweeps->last[input] = sweep;
        }
    }
}

bool sn_sweeps_load_early(sn_sweeps *sweeps, const sn_kernel *kernel) {
    bool moved = false;
    for (int i = 0; i < kernel->instr_count; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        int inputs[SN_MAX_INPUTS];
        if (instr->kind != SN_I_LOAD || !sn_is_point(sweeps, instr) || sn_instr_inputs(kernel, instr, inputs)) continue;
        moved |= sweeps->first[i] > 0;
        sweeps->first[i] = 0;
    }
    return moved;
}

int sn_sweeps_held_bytes(const sn_sweeps *sweeps, const sn_kernel *kernel) {
    int most = 0;
    for (int sweep = 0; sweep + 1 < sweeps->count; sweep++) {
        int bytes = 0;
        for (int i = 0; i < kernel->instr_count; i++) {
            const sn_instr *instr = &kernel->instrs[i];
            if (sn_is_point(sweeps, instr) && sweeps->first[i] <= sweep && sweep < sweeps->last[i])
                bytes += (int)sn_dtype_size(sn_register_type(instr->type));
        }
        if (bytes > most) most = bytes;
    }
    return most;
}
