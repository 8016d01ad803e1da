#include "cuda/kernel_set.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/emit.h"

struct sn_kernel_set {
    const sn_kernel_file *file;
    sn_kernel_settings settings;
    sn_device device;
    sn_module *module;
    CUfunction functions[SN_SET_KERNELS];
    sn_kernel_set *next;
};

// It only grows at its head, so a thread that finds its set never waits for another's compilation. Two that race to add
// the same set leave it there twice, with one module.
static sn_kernel_set *_Atomic known;

static sn_status compile(sn_kernel_set *set) {
    sn_text code = {0}, source = {0};
    set->file->write(&code, &set->settings);
    sn_emit_link(&source, &code);
    sn_status status = sn_module_acquire(&source, set->device, false, &set->module);
    for (int i = 0; i < SN_SET_KERNELS && set->file->names[i] && status == SN_OK; i++)
        status = sn_module_function(set->module, set->file->names[i], 0, &set->functions[i]);
    sn_text_free(&code);
    sn_text_free(&source);
    return status;
}

static void forget(sn_kernel_set *set) {
    sn_module_release(set->module);
    free(set);
}

static bool is_same(const sn_kernel_set *a, const sn_kernel_set *b) {
    return a->file == b->file && a->device == b->device && memcmp(&a->settings, &b->settings, sizeof a->settings) == 0;
}

sn_status sn_kernel_set_of(const sn_kernel_file *file, sn_kernel_settings settings, sn_device device,
                           const sn_kernel_set **set) {
    const sn_kernel_set wanted = {.file = file, .settings = settings, .device = device, .next = known};
    for (*set = wanted.next; *set; *set = (*set)->next)
        if (is_same(*set, &wanted)) return SN_OK;
    sn_kernel_set *made = malloc(sizeof *made);
    if (!made) return sn_fail_memory();
    *made = wanted;
    const sn_status status = compile(made);
    if (status != SN_OK) {
        forget(made);
        return status;
    }
    while (!atomic_compare_exchange_weak(&known, &made->next, made)) continue;
    *set = made;
    return SN_OK;
}

sn_status sn_kernel_set_launch(const sn_kernel_set *set, int kernel, const sn_queue *queue, int64_t blocks, int threads,
                               void *work) {
    const sn_launch launch = {
        .module = set->module,
        .function = set->functions[kernel],
        .blocks = {(unsigned)blocks},
        .threads = (unsigned)threads,
        .overlaps = true,
    };
    return sn_queue_launch(queue, &launch, (void *[]){work});
}

void sn_kernel_sets_clean_up(void) {
    while (known) {
        sn_kernel_set *forgotten = known;
        known = forgotten->next;
        forget(forgotten);
    }
}
