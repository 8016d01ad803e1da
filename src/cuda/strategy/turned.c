// Operands that are contiguous from row to row, and so pass through a tile in shared memory: see sn_turned_tile.
#include <stdlib.h>

#include "cuda/strategy/choose.h"

int sn_turned_dim(const sn_kernel *kernel, const sn_instr *instr) {
    if (!sn_touches_memory(instr) || kernel->rank < 2) return SN_NONE;
    const sn_access *access = &kernel->accesses[instr->access];
    if (!sn_is_plain(access) || llabs(access->strides[kernel->rank - 1]) <= 1) return SN_NONE;
    for (int d = kernel->rank - 2; d >= 0; d--)
        if (llabs(access->strides[d]) == 1) return d;
    return SN_NONE;
}

int sn_turn_operands(sn_strategy *strategy, const sn_kernel *kernel) {
    int bytes = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        if (sn_turned_dim(kernel, &kernel->instrs[i]) != strategy->split - 1) continue;
        strategy->paths[kernel->instrs[i].access] = SN_PATH_TURNED;
        bytes += (int)sn_dtype_size(kernel->instrs[i].type);
    }
    return bytes;
}

// As sn_turned_tile lays it out.
static int tile_bytes(const sn_strategy *s, int element_bytes) {
    int padding = sn_clamp(SN_WARP * sn_most(element_bytes, 4) / sn_least(s->team, SN_WARP), 4, SN_VECTOR_BYTES);
    return s->team * s->items * (int)sn_padded(s->width * slots_of(s) * element_bytes + padding, padding);
}

int sn_fit_turned_operands(sn_strategy *s, const sn_kernel *kernel, int room) {
    int used = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        if (instr->access == SN_NONE || s->paths[instr->access] != SN_PATH_TURNED) continue;
        int bytes = (int)sn_dtype_size(instr->type);
        if (used + tile_bytes(s, bytes) > room)
            s->paths[instr->access] = SN_PATH_SCALAR;
        else
            used += tile_bytes(s, bytes);
        int width = (int)sn_least(SN_VECTOR_BYTES / bytes, slots_of(s));
        while (width > 1 && (s->items * s->width % width != 0 || s->tile_rows % width != 0 ||
                             !sn_fits_vectors(kernel, instr, s->split - 1, width)))
            width /= 2;
        s->turned_widths[instr->access] = width;
    }
    return used;
}
