// The CPU engine's threads.
#ifndef SN_CPU_POOL_H
#define SN_CPU_POOL_H

#include <stdint.h>

// `thread` is below the count that was asked for, and no two calls that run at once share it.
typedef void sn_cpu_task(void *context, int64_t part, int thread);

// Calls the task once for each part, on up to `threads` threads with the caller among them, and returns when all are
// done. If another caller has the pool, or no thread can be started, the caller runs every part itself.
void sn_cpu_parallel(int threads, int64_t parts, sn_cpu_task *task, void *context);

// Ends the workers, while no job runs. The next job starts them again.
void sn_cpu_stop_workers(void);

#endif
