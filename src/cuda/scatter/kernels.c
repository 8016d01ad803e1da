#include "cuda/scatter/kernels.h"

#include <pthread.h>
#include <stdlib.h>

#include "cuda/emit.h"

extern const char sn_scatter_layout_cuh[], sn_scatter_points_cuh[];
extern const char sn_scatter_sort_cuh[], sn_scatter_apply_cuh[], sn_scatter_atomic_cuh[];

enum {
    RESIDENT_BLOCKS = 4, // on an H100, rows of 256 f32 take 1.3 times as long with 2
};

typedef struct compiled {
    sn_scatter_kind kind;
    sn_scatter_kernels kernels;
    struct compiled *next;
} compiled;

static compiled *known;
static pthread_mutex_t known_lock = PTHREAD_MUTEX_INITIALIZER;

// Compiles the file of the steps from `first` to `last`, after `code`, which it frees. Each step holds the module.
static sn_status compile_file(compiled *made, sn_text *code, const char *file, sn_scatter_step first,
                              sn_scatter_step last) {
    static const char *const names[SN_SCATTER_STEPS] = {
        "sinter_scatter_rank", "sinter_scatter_count", "sinter_scatter_move",  "sinter_scatter_apply",
        "sinter_scatter_join", "sinter_scatter_add",   "sinter_scatter_tally",
    };
    sn_text source = {0};
    sn_text_add(code, "\n%s\n%s\n%s", sn_scatter_layout_cuh, sn_scatter_points_cuh, file);
    sn_emit_link(&source, code);
    sn_scatter_kernels *kernels = &made->kernels;
    sn_status status = SN_OK;
    for (sn_scatter_step step = first; step <= last && status == SN_OK; step++) {
        status = sn_module_acquire(&source, made->kind.device, false, &kernels->modules[step]);
        if (status == SN_OK)
            status = sn_module_function(kernels->modules[step], names[step], 0, &kernels->functions[step]);
    }
    sn_text_free(code);
    sn_text_free(&source);
    return status;
}

static sn_status compile(compiled *made) {
    const sn_scatter_kind *kind = &made->kind;
    const char *element = sn_emit_type(kind->dtype);
    sn_text code = {0};
    if (sn_scatter_uses_atomics(kind)) {
        sn_text_add(&code, "typedef %s Element;\ntypedef %s Word;\n", element, kind->dtype == SN_I32 ? "u32" : "u64");
        return compile_file(made, &code, sn_scatter_atomic_cuh, SN_SCATTER_ADD, SN_SCATTER_TALLY);
    }
    SN_TRY(compile_file(made, &(sn_text){0}, sn_scatter_sort_cuh, SN_SCATTER_RANK, SN_SCATTER_MOVE));
    sn_text_add(&code, "typedef %s Element;\ntypedef %s Value;\ntypedef %s Sum;\n#define ADDS %d\n", element,
                sn_emit_type(kind->value_dtype), sn_is_float(kind->dtype) ? "double" : "i64", kind->add);
    sn_text_add(&code, "constexpr int TEAM_LOG = %d, POINTS = %d, BATCH = %d, RESIDENT = %d;\n", kind->team_log,
                kind->points, kind->batch, RESIDENT_BLOCKS);
    return compile_file(made, &code, sn_scatter_apply_cuh, SN_SCATTER_APPLY,
                        kind->add ? SN_SCATTER_JOIN : SN_SCATTER_APPLY);
}

static void forget(compiled *entry) {
    for (int step = 0; step < SN_SCATTER_STEPS; step++) sn_module_release(entry->kernels.modules[step]);
    free(entry);
}

static bool is_same(const sn_scatter_kind *a, const sn_scatter_kind *b) {
    return a->device == b->device && a->dtype == b->dtype && a->value_dtype == b->value_dtype && a->add == b->add &&
           a->team_log == b->team_log && a->points == b->points && a->batch == b->batch;
}

static sn_status find(const sn_scatter_kind *kind, const compiled **found) {
    for (*found = known; *found; *found = (*found)->next)
        if (is_same(&(*found)->kind, kind)) return SN_OK;
    compiled *made = malloc(sizeof *made);
    if (!made) return sn_fail_memory();
    *made = (compiled){.kind = *kind, .next = known};
    const sn_status status = compile(made);
    if (status == SN_OK)
        *found = known = made;
    else
        forget(made);
    return status;
}

sn_status sn_scatter_kernels_of(const sn_scatter_kind *kind, const sn_scatter_kernels **kernels) {
    const compiled *found;
    pthread_mutex_lock(&known_lock);
    const sn_status status = find(kind, &found);
    pthread_mutex_unlock(&known_lock);
    if (status == SN_OK) *kernels = &found->kernels;
    return status;
}

void sn_scatter_kernels_clean_up(void) {
    while (known) {
        compiled *forgotten = known;
        known = forgotten->next;
        forget(forgotten);
    }
}
