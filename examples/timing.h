// Times a piece of work with fusion on and off. The demo and `sinter bench` share it.
#ifndef SINTER_EXAMPLES_TIMING_H
#define SINTER_EXAMPLES_TIMING_H

#include <stdlib.h>
#include <time.h>

#include <sinter/sinter.h>

typedef struct timed_work {
    sn_status (*run)(void *context);
    sn_status (*reset)(void *context); // if not NULL, called untimed before each round
    void *context;
} timed_work;

// Microseconds a call.
typedef struct timings {
    double fused, unfused;
} timings;

static inline double seconds_since(struct timespec start) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)(now.tv_sec - start.tv_sec) + 1e-9 * (double)(now.tv_nsec - start.tv_nsec);
}

// The seconds that some calls take, up to the end of the work that they queue on a GPU.
static inline sn_status time_round(const timed_work *work, bool fused, long calls, double *seconds) {
    sn_status status = work->reset ? work->reset(work->context) : SN_OK;
    if (status == SN_OK) status = sn_sync();
    sn_set_fusion(fused);
    struct timespec start;
    timespec_get(&start, TIME_UTC);
    for (long i = 0; i < calls && status == SN_OK; i++) status = work->run(work->context);
    if (status == SN_OK) status = sn_sync();
    *seconds = seconds_since(start);
    sn_set_fusion(true);
    return status;
}

// Warms up, and finds how many calls make a round long enough to hide the clock and the final wait.
static inline sn_status size_round(const timed_work *work, bool fused, long *calls) {
    const double shortest_round = 0.002;
    sn_status status = SN_OK;
    *calls = 1;
    // One long round may only have been cold or interrupted, so it takes two.
    for (int long_rounds = 0; long_rounds < 2 && status == SN_OK;) {
        double seconds;
        status = time_round(work, fused, *calls, &seconds);
        long_rounds = seconds >= shortest_round ? long_rounds + 1 : 0;
        if (long_rounds == 0) *calls *= 2;
    }
    return status;
}

static inline int compare_doubles(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static inline double median(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
    return values[count / 2];
}

// The medians of rounds that take turns, so that other load on the machine falls on both alike.
static inline sn_status time_fused_and_unfused(const timed_work *work, timings *result) {
    enum { FEWEST_ROUNDS = 3, MOST_ROUNDS = 51, SECONDS_TO_SPEND = 2 };
    long calls[2];
    double each[2][MOST_ROUNDS], spent = 0;
    sn_status status = size_round(work, false, &calls[false]);
    if (status == SN_OK) status = size_round(work, true, &calls[true]);

    int rounds = 0;
    for (; rounds < FEWEST_ROUNDS || (rounds < MOST_ROUNDS && spent < SECONDS_TO_SPEND); rounds++) {
        for (int fused = 0; fused < 2; fused++) {
            double seconds = 0;
            if (status == SN_OK) status = time_round(work, fused, calls[fused], &seconds);
            if (status != SN_OK) return status;
            each[fused][rounds] = 1e6 * seconds / (double)calls[fused];
            spent += seconds;
        }
    }
    *result = (timings){.fused = median(each[true], rounds), .unfused = median(each[false], rounds)};
    return SN_OK;
}

#endif
