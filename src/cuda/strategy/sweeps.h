// Which of a kernel's instructions run in which sweep over a row.
//
// An instruction that varies along the row is a point instruction; the others are computed once for the row. Sweep s
// feeds the reductions of stage s + 1, and the last sweep makes all the point stores, so that no load sees one.
#ifndef SN_CUDA_STRATEGY_SWEEPS_H
#define SN_CUDA_STRATEGY_SWEEPS_H

#include "engine/kernel.h"

typedef struct sn_sweeps {
    uint32_t row_dims; // a bit for each dimension along the row
    int count, last_stage;
    // For each point instruction, a bit for each sweep that needs it if nothing is held between sweeps.
    uint32_t needed[SN_MAX_INSTRS];
    // If values are held: the sweep that computes it, and the last that reads it.
    int first[SN_MAX_INSTRS], last[SN_MAX_INSTRS];
} sn_sweeps;

// The dimensions from `split` on run along the row.
void sn_sweeps_find(sn_sweeps *sweeps, const sn_kernel *kernel, int split);

static inline bool sn_is_point(const sn_sweeps *sweeps, const sn_instr *instr) {
    return instr->kind != SN_I_REDUCE && (instr->dims & sweeps->row_dims) != 0;
}

// Moves the loads that need no other value to the first sweep, from which they are held. Gives whether any moved.
bool sn_sweeps_load_early(sn_sweeps *sweeps, const sn_kernel *kernel);

// The most bytes that one point holds from a sweep to the next.
int sn_sweeps_held_bytes(const sn_sweeps *sweeps, const sn_kernel *kernel);

#endif
