// The table through which the rest of the engine reaches this build.
#include "cpu/product/pack.h"
#include "cpu/simd/unpack.h"
#include "cpu/simd/vector.h"

const sn_cpu_lanes OF_LEVEL(sn_lanes) = {
    .count = LANES,
    .shuffles = !PORTABLE,
    .panel_width = PANEL_VECTORS * LANES,
    .chain = OF_LEVEL(sn_chain),
    .copy = OF_LEVEL(sn_copy),
    .gather = OF_LEVEL(sn_gather),
    .unpack = OF_LEVEL(sn_unpack),
    .pool = OF_LEVEL(sn_pool),
    .find_fold = OF_LEVEL(sn_find_fold),
    .bound = OF_LEVEL(sn_bound),
    .multiply = OF_LEVEL(sn_multiply),
    .pack_panels = OF_LEVEL(sn_pack_panels),
    .dots = OF_LEVEL(sn_dots),
    .bags = OF_LEVEL(sn_bags),
    .search = OF_LEVEL(sn_search),
    .sparse_rows = OF_LEVEL(sn_sparse_rows),
    .packed_rows = OF_LEVEL(sn_packed_rows),
    .index = OF_LEVEL(sn_index),
    .random = OF_LEVEL(sn_random),
#if NARROW
    .fill = OF_LEVEL(sn_fill),
    .byte_chain = OF_LEVEL(sn_byte_chain),
    .byte_library = OF_LEVEL(sn_byte_library),
#endif
    .library = OF_LEVEL(sn_library),
};
