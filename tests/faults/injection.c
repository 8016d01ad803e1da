#include "faults/injection.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { LEDGER_LINES = 1 << 14 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// Until a test uses them, the wrappers take no lock, which would hide races from ThreadSanitizer.
static _Atomic bool in_use;

static struct faults {
    unsigned kinds;
    long to_go;
    bool onwards;
    const char *first;
} faults;

static const char *hidden;

static struct {
    bool open;
    int count;
    struct line {
        const void *given;
        const char *call;
    } lines[LEDGER_LINES];
} ledger;

static bool is_in_use(void) {
    return atomic_load_explicit(&in_use, memory_order_relaxed);
}

void faults_begin(unsigned kinds, long nth, bool onwards) {
    in_use = true;
    pthread_mutex_lock(&lock);
    faults = (struct faults){kinds, nth, onwards, NULL};
    pthread_mutex_unlock(&lock);
}

const char *faults_end(void) {
    pthread_mutex_lock(&lock);
    const char *first = faults.first;
    faults = (struct faults){0};
    pthread_mutex_unlock(&lock);
    return first;
}

bool should_fail(fault_kind kind, const char *call) {
    if (!is_in_use()) return false;
    pthread_mutex_lock(&lock);
    bool fails = (faults.kinds & kind) && (faults.first ? faults.onwards : faults.to_go-- == 0);
    if (fails && !faults.first) faults.first = call;
    pthread_mutex_unlock(&lock);
    return fails;
}

void faults_hide(const char *name) {
    hidden = name;
}

bool is_hidden(const char *name) {
    return hidden && strncmp(name, hidden, strlen(hidden)) == 0;
}

void ledger_open(void) {
    in_use = true;
    pthread_mutex_lock(&lock);
    ledger.open = true;
    ledger.count = 0;
    pthread_mutex_unlock(&lock);
}

const char *ledger_close(void) {
    pthread_mutex_lock(&lock);
    const char *call = ledger.count ? ledger.lines[0].call : NULL;
    ledger.open = false;
    ledger.count = 0;
    pthread_mutex_unlock(&lock);
    return call;
}

void ledger_add(const void *given, const char *call) {
    if (!is_in_use()) return;
    pthread_mutex_lock(&lock);
    if (ledger.count == LEDGER_LINES) abort();
    if (ledger.open && given) ledger.lines[ledger.count++] = (struct line){given, call};
    pthread_mutex_unlock(&lock);
}

void ledger_remove(const void *given) {
    if (!is_in_use()) return;
    pthread_mutex_lock(&lock);
    int at = ledger.count - 1;
    while (at >= 0 && ledger.lines[at].given != given) at--;
    if (at >= 0) ledger.lines[at] = ledger.lines[--ledger.count];
    pthread_mutex_unlock(&lock);
}
