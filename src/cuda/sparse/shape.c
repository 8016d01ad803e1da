#include "cuda/sparse/shape.h"

#include "cuda/driver.h"
#include "cuda/sizes.h"

// Measured on an H100, with the benchmark's sparse rows at widths from 1 to 1024.
enum {
    ACCESS_BYTES = 16,
    LINE_TEAM = 8,         // threads whose runs fill a cache line
    SLAB_BYTES = 13 << 20, // of b. Each half of L2 keeps its own copy, and the other operands pass through
    BUSY_THREADS = 2048,   // for each multiprocessor, that keep it busy
    PIECE_DEPTH = 32,      // entries of a way that make it worth cutting a row
    PIECES_EACH = 64,      // no block has more than one part in this many of a multiprocessor's entries
};

// The widest team whose slab stays in L2 and that wastes few threads on the last slab. Where not even the narrowest
// slab stays, wide ones make better use of memory.
static int choose_team(const sn_sparse_product *product, int64_t thread_columns) {
    const int64_t threads = sn_pieces(product->n, thread_columns);
    const int64_t most_cached = SLAB_BYTES / ACCESS_BYTES / (product->k + 1);
    if (threads <= LINE_TEAM) return 1 << sn_covering_log(threads);
    int team = SN_WARP;
    for (; team > LINE_TEAM; team /= 2) {
        const bool wastes = sn_pieces(threads, team) * team > threads + threads / 4;
        if (!wastes && (team <= most_cached || most_cached < LINE_TEAM / 2)) break;
    }
    return team;
}

sn_sparse_shape sn_sparse_shape_of(const sn_sparse_product *product, sn_device device) {
    const int size = (int)sn_element_size(product->dtype), widest = ACCESS_BYTES / size;
    sn_sparse_shape shape = {.run = product->b == SN_NONE ? 1 : widest};
    while (shape.run > 1 && (product->b_align < shape.run * size || (product->n | product->b_step) % shape.run))
        shape.run /= 2;
    // Short runs are spread over the threads first, so that neighbours read neighbours.
    shape.runs = sn_clamp(sn_pieces(product->n / shape.run, LINE_TEAM), 1, widest / shape.run);
    shape.team = choose_team(product, (int64_t)shape.run * shape.runs);
    // Narrow loads need longer batches to keep as many bytes on their way.
    shape.batch = shape.runs > 1 ? 8 : 4;
    shape.slabs = sn_pieces(product->n, sn_slab_columns(&shape));
    shape.multiprocessors = sn_gpu_traits_of(device).multiprocessors;
    return shape;
}

sn_status sn_sparse_share(const sn_sparse_shape *shape, const sn_row_classes *classes, int64_t entries,
                          sn_sparse_work *work) {
    const int teams = SN_SPARSE_THREADS / shape->team;
    const int64_t load = entries / shape->multiprocessors * shape->slabs;
    // The entries of a way. Narrow teams need many ways, for a warp to read whole cache lines of entries.
    const int64_t depth = sn_clamp(load * shape->team / BUSY_THREADS, shape->batch, shape->batch * shape->team);
    const int64_t piece = sn_most(load / PIECES_EACH, sn_most(2 * depth, PIECE_DEPTH) * teams);
    int64_t blocks = 0, cut_blocks = 0;
    for (int i = 0; i < classes->count; i++) {
        const sn_row_class *own = &classes->at[i];
        const int64_t pieces = own->longest > piece ? sn_pieces(own->longest, piece) : 1;
        const int64_t ways = pieces > 1 ? teams : sn_clamp(sn_pieces(own->entries / own->rows, depth), 1, teams);
        const int ways_log = sn_covering_log(ways);
        work->sections[i] =
            (sn_sparse_section){own->list, own->longest, (int)own->rows, (int)blocks, ways_log, (int)pieces};
        blocks += sn_pieces(own->rows, teams >> ways_log) * pieces;
        if (pieces > 1) cut_blocks = blocks;
    }
    if (blocks > INT32_MAX / shape->slabs)
        return sn_fail(SN_ERR_LIMIT, NULL, "the sparse product needs 2^31 or more blocks of GPU threads");
    work->section_count = classes->count;
    work->slab_blocks = (int)blocks;
    work->cut_blocks = (int)cut_blocks;
    return SN_OK;
}
