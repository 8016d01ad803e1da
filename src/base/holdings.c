#include "base/holdings.h"

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct holder {
    struct {
        void (*release)(void *state);
        void *state;
    } holdings[SN_HOLDING_COUNT];
    struct holder *next, **link; // `link` is what points to it
    bool listed;
} holder;

static _Thread_local holder mine;
static holder *holders;
static pthread_mutex_t holders_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t exit_key;
static pthread_once_t once = PTHREAD_ONCE_INIT;

static void add_to_list(holder *added) {
    added->next = holders;
    added->link = &holders;
    if (holders) holders->link = &added->next;
    holders = added;
}

static void release_holdings(holder *owner) {
    for (int i = 0; i < SN_HOLDING_COUNT; i++) {
        void (*release)(void *) = owner->holdings[i].release;
        owner->holdings[i].release = NULL;
        if (release) release(owner->holdings[i].state);
    }
}

// Releasing may wait for a GPU, so it is done without the lock.
static void end_thread(void *argument) {
    holder *owner = argument;
    pthread_mutex_lock(&holders_lock);
    *owner->link = owner->next;
    if (owner->next) owner->next->link = owner->link;
    owner->listed = false;
    pthread_mutex_unlock(&holders_lock);
    release_holdings(owner);
}

// A forked child has only the one thread.
static void forget_other_threads(void) {
    pthread_mutex_init(&holders_lock, NULL);
    holders = NULL;
    if (mine.listed) add_to_list(&mine);
}

static void set_up(void) {
    pthread_key_create(&exit_key, end_thread);
    pthread_atfork(NULL, NULL, forget_other_threads);
}

void sn_hold(sn_holding which, void (*release)(void *state), void *state) {
    mine.holdings[which].release = release;
    mine.holdings[which].state = state;
    if (mine.listed) return;
    mine.listed = true;
    pthread_once(&once, set_up);
    pthread_setspecific(exit_key, &mine);
    pthread_mutex_lock(&holders_lock);
    add_to_list(&mine);
    pthread_mutex_unlock(&holders_lock);
}

void sn_holdings_release_all(void) {
    pthread_mutex_lock(&holders_lock);
    for (holder *owner = holders; owner; owner = owner->next) release_holdings(owner);
    pthread_mutex_unlock(&holders_lock);
}
