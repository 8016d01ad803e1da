#include "plan/packing.h"

// Few plans have more gaps than this at once.
enum { GAPS_SEARCHED = 64 };

static size_t gap_above(const sn_block *block) {
    return block->removed || !block->above ? 0 : block->above->offset - block->end;
}

static void list_if_gapped(sn_packing *packing, sn_arena *arena, sn_block *block) {
    if (block->listed || !gap_above(block)) return;
    block->listed = true;
    SN_PUSH(arena, packing->gapped, block);
}

// The block below the gap, or NULL.
static sn_block *find_gap(sn_packing *packing, size_t bytes) {
    sn_block *lowest = NULL;
    for (int i = packing->gapped.count - 1, searched = 0; i >= 0 && searched < GAPS_SEARCHED; i--) {
        sn_block *block = packing->gapped.at[i];
        if (!gap_above(block)) {
            block->listed = false;
            packing->gapped.at[i] = packing->gapped.at[--packing->gapped.count];
            continue;
        }
        searched++;
        if (gap_above(block) >= bytes && (!lowest || block->end < lowest->end)) lowest = block;
    }
    return lowest;
}

sn_block *sn_packing_add(sn_packing *packing, sn_arena *arena, size_t bytes) {
    sn_block *below = find_gap(packing, bytes), *added = SN_TAKE(arena, sn_block, 1);
    if (!below) below = packing->top ? packing->top : &packing->bottom;
    *added = (sn_block){.offset = below->end, .end = below->end + bytes, .below = below, .above = below->above};
    *(added->above ? &added->above->below : &packing->top) = added;
    below->above = added;
    list_if_gapped(packing, arena, added);
    return added;
}

void sn_packing_remove(sn_packing *packing, sn_arena *arena, sn_block *block) {
    block->removed = true;
    block->below->above = block->above;
    *(block->above ? &block->above->below : &packing->top) = block->below;
    list_if_gapped(packing, arena, block->below);
}
