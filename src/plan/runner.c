#include "plan/runner.h"

#include <stdlib.h>

#include "base/holdings.h"
#include "plan/watch.h"

static _Thread_local sn_runner *thread_runner;
static _Thread_local sn_settings thread_settings;

static void close_runner(void *state) {
    sn_runner **place = state, *runner = *place;
    *place = NULL;
    sn_cache_clear(&runner->cache);
    sn_flattener_free(&runner->flattener);
    sn_binding_free(&runner->binding);
    free(runner->leaves);
    free(runner);
}

sn_runner *sn_runner_get(void) {
    if (!thread_runner) {
        thread_runner = calloc(1, sizeof(sn_runner));
        if (thread_runner) sn_hold(SN_HOLDING_PLANS, close_runner, &thread_runner);
    }
    return thread_runner;
}

void sn_set_fusion(bool on) {
    thread_settings.unfused = !on;
}

void sn_set_products(sn_products products) {
    thread_settings.products =
        products == SN_PRODUCTS_BLAS || products == SN_PRODUCTS_TF32 ? products : SN_PRODUCTS_AUTO;
}

static __attribute__((noinline)) sn_status plan_afresh(sn_runner *runner, const sn_call *call, const sn_plan_key *key,
                                                       sn_settings settings, sn_executable **executable) {
    sn_schedule schedule;
    SN_TRY(sn_schedule_make(&schedule, call->form, &runner->binding, settings, call->site));
    *executable = sn_cache_add(&runner->cache, key, &schedule);
    return *executable ? SN_OK : sn_fail_memory();
}

static inline __attribute__((always_inline)) sn_status find_plan(sn_runner *runner, const sn_call *call,
                                                                 sn_executable **executable) {
    SN_TRY(sn_bind_leaves(&runner->binding, call->form, call->leaves, call->site));
    sn_settings settings = thread_settings;
    uint64_t epoch = atomic_load_explicit(&sn_engine_epoch, memory_order_relaxed);
    for (;; settings.unfolded = true) {
        sn_plan_key key = {
            .settings =
                epoch << 32 | settings.products << 3 | settings.unfolded << 2 | settings.unfused << 1 | !call->identity,
            .form = call->identity ? &call->identity : call->form->words,
            .form_count = call->identity ? 1 : call->form->word_count,
            .binding = runner->binding.words,
            .binding_count = runner->binding.word_count,
        };
        *executable = sn_cache_find(&runner->cache, &key, (uintptr_t)call->site + call->identity);
        if (!*executable) SN_TRY(plan_afresh(runner, call, &key, settings, executable));

        bool holds;
        sn_status status = sn_executable_bind(*executable, &runner->binding, &holds);
        if (status != SN_OK) return sn_fail_at(status, call->site);
        if (holds || settings.unfolded) return SN_OK;
    }
}

sn_status sn_runner_plan(sn_runner *runner, const sn_call *call, sn_executable **executable) {
    return find_plan(runner, call, executable);
}

// `watch` may be NULL.
static inline __attribute__((always_inline)) sn_status run_call(sn_runner *runner, const sn_call *call, sn_watch *watch,
                                                                sn_executable **executable) {
    SN_TRY(find_plan(runner, call, executable));
    if (runner->binding.has_placeholder)
        return sn_fail(SN_ERR_ARGUMENT, call->site,
                       "a placeholder has no memory, so it can be planned with but not run on");
    sn_status status = watch ? sn_executable_make_ready(*executable) : SN_OK;
    if (watch && status == SN_OK) sn_watch_start(watch, (*executable)->schedule.device);
    if (status == SN_OK) status = sn_executable_run(*executable, &runner->binding);
    return status == SN_OK ? SN_OK : sn_fail_at(status, call->site);
}

static __attribute__((cold, noinline)) sn_status run_watched(sn_runner *runner, const sn_call *call) {
    sn_watch watch;
    sn_executable *executable;
    sn_watch_begin(&watch, call->site);
    sn_status status = run_call(runner, call, &watch, &executable);
    sn_watch_end(&watch, status, status == SN_OK ? &executable->schedule : NULL, runner->binding.buffers);
    return status;
}

sn_status sn_runner_run(sn_runner *runner, const sn_call *call) {
    if (atomic_load_explicit(&sn_watched, memory_order_relaxed)) return run_watched(runner, call);
    sn_executable *executable;
    return run_call(runner, call, NULL, &executable);
}
