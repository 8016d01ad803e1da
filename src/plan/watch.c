#include "plan/watch.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/counters.h"
#include "base/ranges.h"
#include "plan/traffic.h"

_Atomic bool sn_watched = true;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static FILE *log_stream;

static FILE *open_log(const char *setting) {
    if (!setting || !*setting || strcmp(setting, "0") == 0) return NULL;
    if (strcmp(setting, "1") == 0) return stderr;
    FILE *file = fopen(setting, "ae");
    if (!file) fprintf(stderr, "sinter: SINTER_LOG names %s, which cannot be written; logging here\n", setting);
    return file ? file : stderr;
}

static void find_watchers(void) {
    log_stream = open_log(secure_getenv("SINTER_LOG"));
    sn_watched = sn_ranges_open() || log_stream;
}

// Whether all the thread's work on the device is now finished.
static bool settle(sn_device device) {
    return device == SN_CPU || sn_cuda_engine.try_to_wait(device);
}

void sn_watch_begin(sn_watch *watch, const char *site) {
    pthread_once(&once, find_watchers);
    *watch = (sn_watch){.site = site ? site : "(no site)", .before = sn_counted, .begun = sn_nanoseconds()};
    sn_range_push(watch->site);
}

void sn_watch_start(sn_watch *watch, sn_device device) {
    watch->ready = sn_nanoseconds();
    if (log_stream && settle(device)) watch->started = sn_nanoseconds();
}

// Printing a float would follow the locale.
static void write_microseconds(FILE *out, const char *name, int64_t time) {
    fprintf(out, " %s=%" PRId64 ".%03d", name, time / 1000, (int)(time % 1000));
}

static void write_plan(FILE *out, const sn_watch *watch, const sn_schedule *schedule, void *const *buffers) {
    bool timed = watch->started && settle(schedule->device);
    int64_t ended = sn_nanoseconds();
    fprintf(out, "%s device=", !watch->ready ? "prepared" : timed ? "ran" : "captured");
    if (schedule->device == SN_CPU)
        fputs("cpu", out);
    else
        fprintf(out, "cuda:%d", schedule->device - SN_CUDA);
    fputs(schedule->steps.count ? " steps=" : " steps=none", out);
    for (int i = 0; i < schedule->steps.count; i++)
        fprintf(out, "%s%s", i ? "," : "", sn_step_engine(&schedule->steps.at[i]));
    if (timed) write_microseconds(out, "run_us", ended - watch->started);
    if (watch->ready) fprintf(out, " bytes=%" PRIu64, sn_schedule_traffic(schedule, buffers));
    fprintf(out, " temp_bytes=%zu", schedule->temp_bytes);
    write_microseconds(out, "setup_us", (watch->ready ? watch->ready : ended) - watch->begun);
    fprintf(out, " planned=%" PRIu64 " compiled=%" PRIu64 " from_disk=%" PRIu64, sn_counted.plans - watch->before.plans,
            sn_counted.compiles - watch->before.compiles, sn_counted.disk_hits - watch->before.disk_hits);
}

void sn_watch_end(const sn_watch *watch, sn_status status, const sn_schedule *schedule, void *const *buffers) {
    sn_range_pop();
    if (!log_stream) return;
    // A line is written in one piece, so that other threads and processes cannot split it.
    char *line = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&line, &length);
    if (!out) return;
    fprintf(out, "sinter: %s: ", watch->site);
    if (status == SN_OK)
        write_plan(out, watch, schedule, buffers);
    else
        fprintf(out, "failed: %.*s", (int)strcspn(sn_error(), "\n"), sn_error());
    fputc('\n', out);
    if (fclose(out) == 0) fwrite(line, 1, length, log_stream);
    fflush(log_stream);
    free(line);
}
