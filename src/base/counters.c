#include "base/counters.h"

_Thread_local sn_counters sn_counted;

sn_counters sn_read_counters(void) {
    return sn_counted;
}
