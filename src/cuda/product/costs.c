// The constants are least-squares fits to timings of tanh(A @ B + c) on an H100 SXM with CUDA 13.0, over several
// hundred random shapes and each tiling. Four estimates in five are within 20%.
#include "cuda/product/costs.h"

#include <math.h>

// What the host takes to launch a kernel, and to call cuBLAS where no graph replays the call.
static const double launch_time = 2.9, cluster_time = 0.7, blas_call_time = 6;

typedef struct tiled_costs {
    double start;
    double step, step_per_box; // one step of one tile
    double epilogue, epilogue_per_box;
    double parts, parts_per_box; // the kernel that adds parts, and each box of sums that a multiprocessor leaves it
    double pass, pass_per_million;
} tiled_costs;

static const tiled_costs of_halves = {0.73, 0.063, 0.122, 0.99, 1.29, 3.44, 1.34, 1.51, 1.36};
static const tiled_costs of_split = {1.2, 0.227, 0.419, 0.5, 2.1, 4.11, 1.95, 3.28, 3.72};

static double millions(int64_t rows, int64_t columns) {
    return (double)rows * (double)columns * 1e-6;
}

static double simple_cost(const sn_tiling *tiling, const sn_problem *problem, const sn_panel *panel) {
    bool doubles = sn_dtype_size(problem->dtype) == 8, tall = tiling->tile_rows > SN_SIMPLE_THREAD_ROWS;
    double step = doubles ? (tall ? 1.2 : 2.05) : (tall ? 0.77 : 0.98);
    double epilogue = doubles ? (tall ? 5.0 : 2.15) : (tall ? 0.48 : 0.88);
    if (sn_is_half(problem->dtype)) step *= 1.3;
    if (!sn_is_float(problem->dtype) && doubles) step *= 2;
    double waves = ceil((double)panel->tiles_down * panel->tiles_across / tiling->multiprocessors);
    if (!tall) return 0.4 + waves * (step * (double)sn_pieces(problem->k, 64) + epilogue);

    // A tall tile takes its depth in half steps. A lone one of integers mostly waits for its own multiplications.
    if (!sn_is_float(problem->dtype)) waves = fmax(waves, 2);
    double tile = step * 0.5 * (double)sn_pieces(problem->k, 8) + epilogue;
    bool is_one_step = problem->k <= sn_simple_depth(tiling) && !doubles;
    return 1 + (is_one_step ? fmax(1, 0.75 * waves) : waves) * tile;
}

// With a third of the split kernel's arithmetic for each byte, halves can be held up by the cache or by memory.
static double traffic_cost(const sn_problem *problem, const sn_panel *panel) {
    double from_cache = 0;
    for (int s = 0; s < 2; s++) {
        double reads = millions(problem->lines[s], problem->k) * (s ? panel->tiles_down : panel->tiles_across);
        from_cache += reads * (problem->straddles[s] ? 0.347 : 0.185);
    }
    return hypot(from_cache, 0.635 * millions(problem->lines[0] + problem->lines[1], problem->k));
}

static double tiled_cost(const sn_tiling *tiling, const sn_problem *problem, const sn_panel *panel) {
    bool split = tiling->method == SN_METHOD_SPLIT;
    const tiled_costs *of = split ? &of_split : &of_halves;
    double boxes = (double)tiling->tile_columns / SN_BOX, step = of->step + of->step_per_box * boxes;
    if (split && tiling->f16_slices < 4) step *= 1 + 0.33 / tiling->f16_slices;
    // A second team speeds the epilogue, but narrows the wgmma.
    if (tiling->teams > 1) step *= 1.4;
    double products = step * (double)sn_pieces(problem->k, SN_BOX),
           epilogue = (of->epilogue + of->epilogue_per_box * boxes) * (tiling->teams > 1 ? 0.75 : 1);

    int64_t whole_tiles = (int64_t)panel->tiles_down * panel->tiles_across - panel->cut_tiles;
    double busy = (double)sn_pieces(whole_tiles, tiling->multiprocessors / tiling->cluster) * fmax(products, epilogue);
    double last = fmin(products, epilogue);
    int launches = 1;
    if (panel->cut_tiles) {
        double pieces = (double)panel->cut_tiles * panel->parts * tiling->cluster;
        busy += step * panel->part_steps;
        last = of->parts + of->parts_per_box * boxes * pieces / tiling->multiprocessors;
        launches++;
    }

    double copied = 0;
    for (int s = 0; s < 2; s++)
        if (problem->planes[s])
            copied += millions(sn_padded(problem->lines[s], SN_BOX), sn_padded(problem->k, SN_BLOCK_DEPTH));
    if (copied > 0) launches += split ? 2 : 1;
    double passes = copied > 0 ? of->pass + of->pass_per_million * copied : 0;
    double start = of->start + (tiling->cluster > 1 ? cluster_time : 0);
    // Planes that the cache cannot hold come back from memory, which a thin product has to wait for.
    busy = hypot(busy, split ? 2 * copied : traffic_cost(problem, panel));
    return fmax(start + passes + busy + last, launches * launch_time);
}

double sn_cost_of_tiling(const sn_tiling *tiling, const sn_problem *problem) {
    sn_problem piece = *problem;
    double panels = 1;
    for (int s = 0; s < 2; s++) {
        piece.lines[s] = tiling->panel_lines[s];
        panels *= (double)sn_pieces(problem->lines[s], piece.lines[s]);
    }
    sn_panel panel = {.a.end = tiling->panel_lines[0], .b.end = tiling->panel_lines[1], .k = (int)problem->k};
    sn_cut_panel(tiling, &panel);
    return panels * (tiling->method == SN_METHOD_SIMPLE ? simple_cost : tiled_cost)(tiling, &piece, &panel);
}

typedef struct blas_costs {
    double start, first_steps;
    double per_billion_products, per_million_operands;
    double per_million_results, pass_per_million;
} blas_costs;

static const blas_costs of_half_blas = {2.6, 1.15, 2.5, 0.62, 0.7, 2.3};
static const blas_costs of_unaligned_half_blas = {4.3, 2.4, 16, 1.55, 1.3, 2.15};
static const blas_costs of_sgemm = {4.2, 3.0, 46, 2.7, 1.13, 1.95};
static const blas_costs of_dgemm = {2.8, 3.2, 27.6, 2.24, 2.5, 5.0};

double sn_cost_of_blas(const sn_problem *problem, bool bare) {
    const blas_costs *of = problem->dtype == SN_F64 ? &of_dgemm : &of_sgemm;
    if (sn_is_half(problem->dtype)) of = sn_is_unaligned(problem, bare) ? &of_unaligned_half_blas : &of_half_blas;
    double results = millions(problem->lines[0], problem->lines[1]), k = (double)problem->k;
    double operands = millions(problem->lines[0] + problem->lines[1], problem->k);
    // SGEMM pays for whole tiles, of which the narrowest have 32 lines.
    double tiled = of == &of_sgemm ? millions(sn_most(problem->lines[0], 32), sn_most(problem->lines[1], 32)) : results;
    double product = of->start + of->first_steps * fmin(k / 512, 1) + of->per_million_results * tiled +
                     hypot(of->per_billion_products * results * k * 1e-3, of->per_million_operands * operands);
    return bare ? fmax(product, blas_call_time) : product + 1 + of->pass_per_million * results;
}
