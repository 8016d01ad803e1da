// A pool of workers that spin for a moment after each job and then sleep.
//
// The caller never waits for a worker to arrive. Each thread starts on a share of the parts that is the same in every
// job, so its data is still in its cache, and then takes what is left of the others' shares.
#include "cpu/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

#include <sinter/runtime.h>

#include "base/clock.h"
#include "cpu/code.h"
#include "engine/engine.h"

enum {
    MAX_THREADS = 256,
    // Several times what waking a sleeper costs, and enough to bridge the gap between one statement and the next.
    SPIN_NANOSECONDS = 200000,
    SPINS_BETWEEN_YIELDS = 256,
};

// The gate counts the workers inside the job in its low bits. Above them is whether they may enter, then the job's
// number.
#define GATE_OPEN (UINT64_C(1) << 16)
#define GATE_JOB (UINT64_C(1) << 17)

static struct {
    _Alignas(SN_CPU_LINE) _Atomic uint64_t gate;
    _Atomic int threads;
    int64_t parts;
    sn_cpu_task *task;
    void *context;

    struct {
        _Alignas(SN_CPU_LINE) _Atomic int64_t next;
    } shares[MAX_THREADS];

    _Alignas(SN_CPU_LINE) _Atomic bool taken;
    int workers;
    _Atomic int sleepers;
    _Atomic bool stopping;
    pthread_t handles[MAX_THREADS];
} pool;

static pthread_mutex_t sleep_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t wake = PTHREAD_COND_INITIALIZER;

// Returns whether it gave up the core, which lets a thread that shares it get on.
static bool pause_briefly(unsigned *spins) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
    if (++*spins % SPINS_BETWEEN_YIELDS) return false;
    sched_yield();
    return true;
}

static int64_t share_start(int threads, int share) {
    return pool.parts * share / threads;
}

static void run_parts(int thread, int threads) {
    for (int i = 0; i < threads; i++) {
        const int share = (thread + i) % threads;
        const int64_t end = share_start(threads, share + 1);
        _Atomic int64_t *next = &pool.shares[share].next;
        while (atomic_load_explicit(next, memory_order_relaxed) < end) {
            int64_t part = atomic_fetch_add_explicit(next, 1, memory_order_relaxed);
            if (part < end) pool.task(pool.context, part, thread);
        }
    }
}

static uint64_t current_job(void) {
    return atomic_load(&pool.gate) / GATE_JOB;
}

static void await_job_after(uint64_t job, bool spin) {
    const int64_t deadline = sn_nanoseconds() + SPIN_NANOSECONDS;
    for (unsigned spins = 0; spin;) {
        if (current_job() != job) return;
        if (pause_briefly(&spins)) spin = sn_nanoseconds() < deadline;
    }
    pthread_mutex_lock(&sleep_lock);
    atomic_fetch_add(&pool.sleepers, 1);
    while (current_job() == job) pthread_cond_wait(&wake, &sleep_lock);
    atomic_fetch_sub(&pool.sleepers, 1);
    pthread_mutex_unlock(&sleep_lock);
}

static void *work(void *number) {
    const int thread = (int)(intptr_t)number;
    for (;;) {
        const uint64_t gate = atomic_fetch_add(&pool.gate, 1);
        const int threads = atomic_load(&pool.threads);
        if ((gate & GATE_OPEN) && thread < threads) run_parts(thread, threads);
        atomic_fetch_sub(&pool.gate, 1);
        if (atomic_load(&pool.stopping)) return NULL;
        await_job_after(gate / GATE_JOB, thread < threads);
    }
}

// A forked child has none of the workers, and no other caller.
static void forget_workers(void) {
    pool.workers = 0;
    atomic_store(&pool.gate, 0);
    atomic_store(&pool.sleepers, 0);
    atomic_store(&pool.taken, false);
    pthread_mutex_init(&sleep_lock, NULL);
    pthread_cond_init(&wake, NULL);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_workers);
}

// The workers block every signal, so that the host program's handlers run on its own threads.
static void start_workers(int count) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (; pool.workers < count; pool.workers++) {
        pthread_t *handle = &pool.handles[pool.workers];
        if (pthread_create(handle, NULL, work, (void *)(intptr_t)(pool.workers + 1)) != 0) break;
        pthread_setname_np(*handle, "sinter-worker");
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void wake_sleepers(void) {
    if (!atomic_load(&pool.sleepers)) return;
    pthread_mutex_lock(&sleep_lock);
    pthread_mutex_unlock(&sleep_lock);
    pthread_cond_broadcast(&wake);
}

void sn_cpu_stop_workers(void) {
    atomic_store(&pool.stopping, true);
    atomic_fetch_add(&pool.gate, GATE_JOB);
    wake_sleepers();
    while (pool.workers) pthread_join(pool.handles[--pool.workers], NULL);
    atomic_store(&pool.stopping, false);
}

void sn_cpu_parallel(int threads, int64_t parts, sn_cpu_task *task, void *context) {
    if (threads == 1 || atomic_exchange(&pool.taken, true)) {
        for (int64_t part = 0; part < parts; part++) task(context, part, 0);
        return;
    }
    if (pool.workers < threads - 1) start_workers(threads - 1);
    pool.parts = parts;
    pool.task = task;
    pool.context = context;
    atomic_store_explicit(&pool.threads, threads, memory_order_relaxed);
    for (int share = 0; share < threads; share++)
        atomic_store_explicit(&pool.shares[share].next, share_start(threads, share), memory_order_relaxed);
    atomic_fetch_add(&pool.gate, GATE_JOB + GATE_OPEN);
    wake_sleepers();

    run_parts(0, threads);
    atomic_fetch_sub(&pool.gate, GATE_OPEN);
    for (unsigned spins = 0; atomic_load(&pool.gate) % GATE_OPEN;) pause_briefly(&spins);
    atomic_store_explicit(&pool.taken, false, memory_order_release);
}

// The thread count.

static _Atomic int thread_limit; // 0 until it is first needed

static int default_threads(void) {
    const char *text = getenv("SINTER_THREADS");
    long asked = text ? strtol(text, NULL, 10) : 0;
    if (asked > 0) return (int)sn_least(asked, MAX_THREADS);
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (int)sn_least(CPU_COUNT(&cores), MAX_THREADS) : 1;
}

void sn_set_threads(int count) {
    int limit = count > 0 ? (int)sn_least(count, MAX_THREADS) : default_threads();
    if (atomic_exchange(&thread_limit, limit) != limit) atomic_fetch_add(&sn_engine_epoch, 1);
}

int sn_threads(void) {
    int limit = atomic_load(&thread_limit);
    if (limit == 0) atomic_compare_exchange_strong(&thread_limit, &limit, default_threads());
    return atomic_load(&thread_limit);
}
