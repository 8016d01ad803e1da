// The bytes that a plan moves.
#ifndef SN_PLAN_TRAFFIC_H
#define SN_PLAN_TRAFFIC_H

#include "plan/schedule.h"

// What the steps read and write, temporaries included, if each step reads each of its operands once.
uint64_t sn_schedule_traffic(const sn_schedule *schedule, void *const *buffers);

#endif
