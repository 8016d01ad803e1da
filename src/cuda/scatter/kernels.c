#include "cuda/scatter/kernels.h"

#include "base/dtype.h"
#include "cuda/emit.h"
#include "cuda/scatter/scatter_layout.h"
#include "cuda/sort/sort.h"

extern const char sn_scatter_layout_cuh[], sn_scatter_points_cuh[], sn_scatter_share_cuh[], sn_scatter_apply_cuh[];
extern const char sn_scatter_atomic_cuh[], sn_scatter_search_cuh[], sn_scatter_sorted_cuh[];
extern const char sn_scatter_cells_cuh[], sn_scatter_lasts_cuh[], sn_scatter_slots_cuh[];

// The place of each of a kind's fields among the settings.
enum { WAY, DTYPE, VALUE_DTYPE, ADDS, NESTS, TEAM_LOG, POINTS, BATCH, ONE_SLAB, RANKS, CARRIES };

// By slots, the blocks may have to sort.
int sn_scatter_threads(sn_scatter_way way) {
    return way == SN_BY_SLOTS || way == SN_BY_SEARCH ? SN_SORT_THREADS : SN_SCATTER_THREADS;
}

static void write_source(sn_text *code, const sn_kernel_settings *settings) {
    const int *at = settings->at;
    const sn_scatter_way way = (sn_scatter_way)at[WAY];
    const sn_dtype dtype = (sn_dtype)at[DTYPE];
    const int threads = sn_scatter_threads(way);
    sn_text_add(code, "typedef %s Element;\nconstexpr bool NESTS = %d;\n", sn_emit_type(dtype), at[NESTS]);
    sn_sort_write(code, way == SN_BY_SLOTS);
    sn_text_add(code, "\n%s\n%s\n", sn_scatter_layout_cuh, sn_scatter_points_cuh);
    if (way == SN_BY_ATOMICS) {
        sn_text_add(code, "typedef %s Word;\n\n%s", dtype == SN_I32 ? "u32" : "u64", sn_scatter_atomic_cuh);
        return;
    }
    sn_text_add(code, "typedef %s Value;\ntypedef %s Sum;\n#define ADDS %d\n", sn_emit_type((sn_dtype)at[VALUE_DTYPE]),
                sn_is_float(dtype) ? "double" : "i64", at[ADDS]);
    sn_text_add(code, "constexpr int THREADS = %d, RESIDENT = %d, TEAM_LOG = %d, POINTS = %d, BATCH = %d;\n", threads,
                SN_SCATTER_RESIDENT_THREADS / threads, at[TEAM_LOG], at[POINTS], at[BATCH]);
    sn_text_add(code, "constexpr bool ONE_SLAB = %d, RANKS = %d, CARRIES = %d;\n\n%s\n", at[ONE_SLAB], at[RANKS],
                at[CARRIES], sn_scatter_share_cuh);
    if (way == SN_BY_SEARCH) sn_text_add(code, "%s", sn_scatter_search_cuh);
    if (way == SN_BY_LASTS) sn_text_add(code, "%s\n%s", sn_scatter_cells_cuh, sn_scatter_lasts_cuh);
    if (way == SN_BY_SLOTS)
        sn_text_add(code, "%s\n%s\n%s", sn_scatter_apply_cuh, sn_scatter_cells_cuh, sn_scatter_slots_cuh);
    if (way == SN_BY_SORTING) sn_text_add(code, "%s\n%s", sn_scatter_apply_cuh, sn_scatter_sorted_cuh);
}

static const sn_kernel_file files[] = {
    [SN_BY_ATOMICS] = {{"sinter_scatter_add", "sinter_scatter_tally"}, write_source},
    [SN_BY_SEARCH] = {{"sinter_scatter_search"}, write_source},
    [SN_BY_LASTS] = {{"sinter_scatter_fill", "sinter_scatter_empty"}, write_source},
    [SN_BY_SLOTS] = {{"sinter_scatter_fill", "sinter_scatter_empty"}, write_source},
    [SN_BY_SORTING] = {{"sinter_scatter_apply", "sinter_scatter_join"}, write_source},
};
static const sn_kernel_file without_join = {{"sinter_scatter_apply"}, write_source};

sn_status sn_scatter_kernels_of(const sn_scatter_kind *kind, sn_device device, const sn_kernel_set **kernels) {
    const sn_kernel_settings settings = {{
        [WAY] = (int)kind->way,
        [DTYPE] = (int)kind->dtype,
        [VALUE_DTYPE] = (int)kind->value_dtype,
        [ADDS] = kind->add,
        [NESTS] = kind->nests,
        [TEAM_LOG] = kind->team_log,
        [POINTS] = kind->points,
        [BATCH] = kind->batch,
        [ONE_SLAB] = kind->one_slab,
        [RANKS] = kind->ranks,
        [CARRIES] = kind->carries,
    }};
    const sn_kernel_file *file = kind->way == SN_BY_SORTING && !kind->add ? &without_join : &files[kind->way];
    return sn_kernel_set_of(file, settings, device, kernels);
}
