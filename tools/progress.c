#include "progress.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { TICKS_A_SECOND = 2, NANOSECONDS = 1000000000 };

// Most of the time passes inside single library calls, so a thread draws the line.
static pthread_t drawer;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t stopped = PTHREAD_COND_INITIALIZER;
static const char *current; // NULL when there is no thread

static struct timespec next_tick(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_nsec += NANOSECONDS / TICKS_A_SECOND;
    time.tv_sec += time.tv_nsec / NANOSECONDS;
    time.tv_nsec %= NANOSECONDS;
    return time;
}

static void *draw(void *unused) {
    int ticks = 0;
    pthread_mutex_lock(&lock);
    while (current) {
        struct timespec deadline = next_tick();
        bool timed_out = pthread_cond_timedwait(&stopped, &lock, &deadline) != 0;
        if (timed_out && current) fprintf(stderr, "\r%s... %.1f s\033[K", current, (double)++ticks / TICKS_A_SECOND);
    }
    pthread_mutex_unlock(&lock);
    if (ticks > 0) fputs("\r\033[K", stderr);
    return unused;
}

void progress_show(const char *activity) {
    if (!isatty(STDERR_FILENO)) return;
    pthread_mutex_lock(&lock);
    bool drawing = current || pthread_create(&drawer, NULL, draw, NULL) == 0;
    current = drawing ? activity : NULL;
    pthread_mutex_unlock(&lock);
}

void progress_stop(void) {
    pthread_mutex_lock(&lock);
    bool drawing = current != NULL;
    current = NULL;
    pthread_cond_signal(&stopped);
    pthread_mutex_unlock(&lock);
    if (drawing) pthread_join(drawer, NULL);
}
