// Running a schedule on its device.
#ifndef SN_PLAN_EXECUTE_H
#define SN_PLAN_EXECUTE_H

#include "plan/schedule.h"

// A schedule with what the engines have made of it. It belongs to one thread.
typedef struct sn_executable {
    sn_schedule schedule;
    bool ready;
    union sn_step_program {
        sn_program *kernel;
        sn_fused_program *product;
        sn_sparse_program *sparse;
    } * programs; // by step; NULL until compiled
    sn_replay *replay;
    uint64_t *state; // what a replay depends on
} sn_executable;

// Compiles every kernel, which needs no device.
sn_status sn_executable_compile(sn_executable *executable);

// Opens the device and compiles, which the first run would otherwise do.
sn_status sn_executable_make_ready(sn_executable *executable);

// Computes the plan's numbers, and says whether its scale factors are ones that it was planned for.
sn_status sn_executable_bind(const sn_executable *executable, sn_binding *binding, bool *holds);

// All that can be refused is refused before the first step.
sn_status sn_executable_run(sn_executable *executable, sn_binding *binding);

void sn_executable_free(sn_executable *executable);

#endif
