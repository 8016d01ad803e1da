// Telling what ran: the log that SINTER_LOG asks for, and NVTX ranges for a profiler.
#ifndef SN_PLAN_WATCH_H
#define SN_PLAN_WATCH_H

#include <stdatomic.h>

#include "plan/schedule.h"

// False once sn_watch_begin has found that nobody is watching, so that a call then pays for one branch.
extern _Atomic bool sn_watched;

typedef struct sn_watch {
    const char *site;
    sn_counters before;
    int64_t begun, ready, started; // in nanoseconds; 0 until reached
} sn_watch;

// Before a call is planned.
void sn_watch_begin(sn_watch *watch, const char *site);

// Between compiling its plan and running it, if it gets that far.
void sn_watch_start(sn_watch *watch, sn_device device);

// `schedule` and the run's `buffers` are read only if the status is SN_OK. The buffers are NULL if nothing was run.
void sn_watch_end(const sn_watch *watch, sn_status status, const sn_schedule *schedule, void *const *buffers);

#endif
