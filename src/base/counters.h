// The calling thread's counters, for whoever does the counted thing to raise.
#ifndef SN_BASE_COUNTERS_H
#define SN_BASE_COUNTERS_H

#include <sinter/runtime.h>

extern _Thread_local sn_counters sn_counted;

#endif
