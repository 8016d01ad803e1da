// Packing blocks that come and go into one range of memory, in constant time each.
#ifndef SN_PLAN_PACKING_H
#define SN_PLAN_PACKING_H

#include <stdbool.h>

#include "plan/arena.h"

typedef struct sn_block {
    size_t offset, end;
    struct sn_block *below, *above; // its neighbours in the range
    bool removed, listed;
} sn_block;

// Start it zeroed, and do not move it.
typedef struct sn_packing {
    sn_block bottom;            // empty, at the offset 0
    sn_block *top;              // NULL for `bottom`
    SN_LIST(sn_block *) gapped; // all blocks with a gap above them, and some that no longer have one
} sn_packing;

// Puts a block in the lowest of the latest gaps that is large enough, or else on top.
sn_block *sn_packing_add(sn_packing *packing, sn_arena *arena, size_t bytes);
void sn_packing_remove(sn_packing *packing, sn_arena *arena, sn_block *block);

#endif
