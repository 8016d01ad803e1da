// Tries the few tilings that there are against the estimates of costs.c, and the best of them against cuBLAS.
#include "cuda/product/tiling.h"

#include "cuda/product/costs.h"

enum {
    HOPPER = 90,
    HOPPER_SHARED_BYTES = 227 * 1024,
    COPY_ALIGN = 16, // in bytes, of the rows that the copy engine can read
    PANEL_ALIGN = 2 * SN_TILE_ROWS,
    MOST_PLANE_BYTES = 1 << 30,
    // Two panels of the least size fit in the scratch.
    MOST_DEPTH = MOST_PLANE_BYTES / (2 * PANEL_ALIGN * SN_PLANES * 2) / SN_BOX * SN_BOX,
    // Coordinates past the edge, and counts of tiles, then fit in 31 bits.
    MOST_LINES = 1 << 30,
    MOST_RESULT_BITS = 36,
};

// The estimates are rough, so cuBLAS keeps a product unless it loses by this share and these microseconds more.
// Halves with a pass need no share, since declining sends their result through a float32 temporary.
static const double needed_share = 0.1, needed_time = 1;

sn_problem sn_problem_of(const sn_product *product, int align_a, int align_b, bool transposed) {
    sn_problem problem = {
        .dtype = product->dtype, .k = product->k, .has_unaligned_result = product->c.step % (COPY_ALIGN / 2) != 0};
    for (int operand = 0; operand < 2; operand++) {
        int side = transposed ? 1 - operand : operand;
        int64_t step = operand ? product->b.step : product->a.step;
        bool aligned = (operand ? align_b : align_a) >= COPY_ALIGN && step % (COPY_ALIGN / 2) == 0;
        problem.lines[side] = operand ? product->n : product->m;
        problem.planes[side] = sn_is_half(product->dtype) ? !aligned : SN_PLANES;
        problem.straddles[side] = !problem.planes[side] && step % SN_BOX != 0;
    }
    return problem;
}

// Panels of equal size, as large as the bound on scratch allows.
static void size_panels(sn_tiling *tiling, const sn_problem *problem) {
    int64_t line_bytes[2], all_bytes[2];
    for (int s = 0; s < 2; s++) {
        line_bytes[s] = problem->planes[s] * sn_padded(problem->k, SN_BOX) * (int64_t)sizeof(uint16_t);
        all_bytes[s] = sn_padded(problem->lines[s], SN_BOX) * line_bytes[s];
    }
    for (int s = 0; s < 2; s++) {
        int64_t room = MOST_PLANE_BYTES - sn_least(all_bytes[1 - s], MOST_PLANE_BYTES / 2);
        if (!line_bytes[s] || all_bytes[s] <= room) continue;
        int64_t panels = sn_pieces(problem->lines[s], room / line_bytes[s] / PANEL_ALIGN * PANEL_ALIGN);
        tiling->panel_lines[s] = (int)sn_padded(sn_pieces(problem->lines[s], panels), PANEL_ALIGN);
    }
}

void sn_cut_panel(const sn_tiling *tiling, sn_panel *panel) {
    panel->tiles_down = (int)sn_pieces(panel->a.end - panel->a.first, (int64_t)tiling->cluster * tiling->tile_rows);
    panel->tiles_across = (int)sn_pieces(panel->b.end - panel->b.first, tiling->tile_columns);
    int64_t clusters = tiling->multiprocessors / tiling->cluster, steps = sn_pieces(panel->k, SN_BOX);
    int64_t left_over = (int64_t)panel->tiles_down * panel->tiles_across % clusters;
    panel->part_steps = (int)sn_pieces(steps, left_over ? sn_least(tiling->most_parts, clusters / left_over) : 1);
    panel->parts = (int)sn_pieces(steps, panel->part_steps);
    panel->cut_tiles = panel->parts > 1 ? (int)left_over : 0;
}

// Deeper sums are faster, but their truncation is biased. They are used where SGEMM is no better, because each of its
// elements is one long sum. With fewer results, cuBLAS cuts k into short ones.
static int f16_slices_of(const sn_problem *problem) {
    if (problem->k < 256 || problem->lines[0] * problem->lines[1] < 1 << 20) return 1;
    return problem->k < 1024 ? 2 : 4;
}

static void fill_shared_memory(sn_tiling *tiling, int64_t k) {
    // The widest tiles need four slots to keep a long product fed, more than they need a second chunk.
    tiling->chunks = tiling->tile_columns > 2 * SN_BOX && k > 512 ? 1 : 2;
    tiling->slots = (HOPPER_SHARED_BYTES - SN_BARRIER_BYTES - tiling->chunks * SN_CHUNK_BYTES) / sn_slot_bytes(tiling);
}

static void keep_if_faster(sn_tiling *best, sn_tiling tiling, const sn_problem *problem) {
    tiling.cost = sn_cost_of_tiling(&tiling, problem);
    if (tiling.cost < best->cost) *best = tiling;
}

static void try_tensor_cores(sn_tiling *best, const sn_problem *problem) {
    // Split float32 needs registers for two sets of sums, which leaves none for the widest tiles, and gains nothing
    // from clusters.
    static const struct {
        int columns, cluster, teams;
    } shapes[] = {{64, 1, 1}, {128, 1, 1}, {128, 2, 1}, {256, 1, 1}, {256, 2, 1}, {128, 1, 2}};
    bool split = problem->dtype == SN_F32;
    sn_tiling tiling = *best;
    tiling.method = split ? SN_METHOD_SPLIT : SN_METHOD_HALVES;
    tiling.tile_rows = SN_TILE_ROWS;
    tiling.f16_slices = split ? f16_slices_of(problem) : 0;
    size_panels(&tiling, problem);
    for (int i = 0; i < (split ? 2 : 6) && shapes[i].cluster <= tiling.multiprocessors; i++) {
        tiling.tile_columns = shapes[i].columns;
        tiling.cluster = shapes[i].cluster;
        tiling.teams = shapes[i].teams;
        fill_shared_memory(&tiling, problem->k);
        tiling.most_parts = 1;
        keep_if_faster(best, tiling, problem);

        // As many parts as fill the GPU, while each is worth the writing of its sums.
        sn_panel panel = {.a.end = tiling.panel_lines[0], .b.end = tiling.panel_lines[1], .k = (int)problem->k};
        tiling.most_parts = (int)sn_pieces(problem->k, split ? 2 * SN_BOX : 4 * SN_BOX);
        sn_cut_panel(&tiling, &panel);
        tiling.most_parts = panel.parts;
        if (panel.parts > 1) keep_if_faster(best, tiling, problem);
    }
}

// They are square, or else half as long on a side that is no longer.
static void try_tall_tiles(sn_tiling *best, const sn_problem *problem) {
    enum { SIDE = SN_SIMPLE_COLUMNS };
    sn_tiling tiling = *best;
    tiling.tile_rows = tiling.tile_columns = SIDE;
    keep_if_faster(best, tiling, problem);
    if (sn_least(problem->lines[0], problem->lines[1]) > SIDE / 2) return;
    tiling.tile_rows = problem->lines[1] <= SIDE / 2 ? 2 * SIDE : SIDE / 2;
    tiling.tile_columns = SIDE * SIDE / tiling.tile_rows;
    keep_if_faster(best, tiling, problem);
}

sn_tiling sn_tiling_of(const sn_problem *problem, sn_device device) {
    sn_gpu_traits gpu = sn_gpu_traits_of(device);
    sn_tiling best = {.method = SN_METHOD_SIMPLE,
                      .multiprocessors = gpu.multiprocessors,
                      .tile_rows = SN_SIMPLE_THREAD_ROWS,
                      .tile_columns = SN_SIMPLE_COLUMNS,
                      .cluster = 1,
                      .most_parts = 1,
                      .panel_lines = {(int)problem->lines[0], (int)problem->lines[1]}};
    best.cost = sn_cost_of_tiling(&best, problem);
    try_tall_tiles(&best, problem);
    // A shallower float32 sum leaves its error bound no room for the error of splitting.
    bool suits = sn_is_half(problem->dtype) || (problem->dtype == SN_F32 && problem->k >= SN_BOX);
    if (gpu.capability == HOPPER && suits) try_tensor_cores(&best, problem);
    return best;
}

static sn_fuser_choice decline(const char *why) {
    return (sn_fuser_choice){.why = why};
}

bool sn_tiling_takes(sn_dtype dtype) {
    return !sn_is_float(dtype);
}

sn_fuser_choice sn_tiling_choose(const sn_product *product, sn_device device, int align_a, int align_b, bool bare) {
    if (sn_tiling_takes(product->dtype))
        return (sn_fuser_choice){.fuses = true, .why = "cuBLAS has no product of this type"};
    if (product->batches > 1) return decline("the fused kernels take no batches");
    if (product->m > MOST_LINES || product->n > MOST_LINES || product->k > MOST_DEPTH ||
        (product->m * product->n) >> MOST_RESULT_BITS)
        return decline("it is too large for the fused kernels");
    sn_problem problem = sn_problem_of(product, align_a, align_b, false);
    sn_gpu_traits gpu = sn_gpu_traits_of(device);
    int64_t small_tiles = sn_pieces(product->m, SN_SIMPLE_THREAD_ROWS) * sn_pieces(product->n, SN_SIMPLE_COLUMNS);
    bool one_wave = small_tiles <= gpu.multiprocessors;
    if (one_wave && product->k <= (product->dtype == SN_F64 ? 64 : 256) && (!bare || sn_is_layer(product)))
        return (sn_fuser_choice){true, true, "it is so small that a second launch would cost more"};
    if (gpu.capability != HOPPER) return decline("on this GPU only small products are fused");

    sn_tiling tiling = sn_tiling_of(&problem, device);
    double share = sn_is_half(product->dtype) && !bare ? 0 : needed_share;
    if (tiling.cost + needed_time > (1 - share) * sn_cost_of_blas(&problem, bare))
        return decline(sn_is_layer(product) ? "its own epilogue is as fast as a fused one at this size"
                       : bare               ? "cuBLAS is as fast at this size"
                                            : "cuBLAS and a pass are as fast at this size");
    if (tiling.method == SN_METHOD_SPLIT)
        return (sn_fuser_choice){true, true, "at this size, tensor cores repay the splitting"};
    if (tiling.method == SN_METHOD_HALVES && sn_is_unaligned(&problem, bare))
        return (sn_fuser_choice){true, false, "cuBLAS is slow on rows that are not aligned"};
    return (sn_fuser_choice){true, one_wave,
                             bare ? "a call to cuBLAS would take longer" : "a pass over the result would take longer"};
}
