// Whether a product is worth fusing, and how it is cut up. Both follow from sizes and layouts alone.
#ifndef SN_CUDA_PRODUCT_TILING_H
#define SN_CUDA_PRODUCT_TILING_H

#include "cuda/driver.h"
#include "cuda/product/layout.h"
#include "cuda/sizes.h"
#include "engine/fuser.h"

typedef enum sn_method {
    SN_METHOD_SIMPLE, // simple.cuh
    SN_METHOD_HALVES, // tiled.cuh on f16 or bf16
    SN_METHOD_SPLIT,  // tiled.cuh on planes of float32
} sn_method;

// A product as the tensor cores would meet it. Index 0 is the side that gives the result's rows.
typedef struct sn_problem {
    sn_dtype dtype;
    int64_t lines[2], k;
    int planes[2];             // that a pass must write; none if the copy engine can read the operand where it is
    bool straddles[2];         // it is read where it is, and its rows do not start on cache lines
    bool has_unaligned_result; // BLAS would write the destination, whose rows are not multiples of 16 bytes of halves
} sn_problem;

// Whether cuBLAS would take a product of halves with its slow kernels.
static inline bool sn_is_unaligned(const sn_problem *problem, bool bare) {
    return problem->planes[0] || problem->planes[1] || (bare && problem->has_unaligned_result);
}

typedef struct sn_tiling {
    sn_method method;
    int multiprocessors;
    int tile_rows, tile_columns;
    int cluster;       // thread blocks that share B
    int slots, chunks; // see ring.cuh
    int teams;         // of epilogue warps
    int most_parts;    // see sn_cut_panel
    int f16_slices;    // the 16-deep slices that tensor cores add up at a time
    // The result is computed in panels of at most this many rows and columns, to bound the scratch.
    int panel_lines[2];
    double cost; // in microseconds
} sn_tiling;

// The two functions of sn_fuser that have these names.
bool sn_tiling_takes(sn_dtype dtype);
sn_fuser_choice sn_tiling_choose(const sn_product *product, sn_device device, int align_a, int align_b, bool bare);

// With `transposed`, the sides change places.
sn_problem sn_problem_of(const sn_product *product, int align_a, int align_b, bool transposed);

// The fastest way to compute a product that sn_tiling_choose accepts.
sn_tiling sn_tiling_of(const sn_problem *problem, sn_device device);

// Fills in a panel's tiles and parts, from its lines and k. The tiles that would leave most of the GPU idle at the end
// are cut along k.
void sn_cut_panel(const sn_tiling *tiling, sn_panel *panel);

// One step of SN_METHOD_SIMPLE is so deep that each thread reads a run of the tile's shorter side.
static inline int sn_simple_depth(const sn_tiling *tiling) {
    return SN_PASS_THREADS * 4 / (int)sn_least(tiling->tile_rows, tiling->tile_columns);
}

static inline int sn_slot_bytes(const sn_tiling *tiling) {
    return (SN_TILE_ROWS + tiling->tile_columns) / SN_BOX * SN_BOX_BYTES;
}

#endif
