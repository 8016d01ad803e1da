#include "base/holdings.h"

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/locks.h"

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
static pthread_key_t exit_key;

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
    sn_lock(SN_LOCK_HOLDERS);
    *owner->link = owner->next;
    if (owner->next) owner->next->link = owner->link;
    owner->listed = false;
    sn_unlock(SN_LOCK_HOLDERS);
    release_holdings(owner);
}

// A forked child has only the one thread.
static void forget_other_threads(void) {
    holders = NULL;
    if (mine.listed) add_to_list(&mine);
}

__attribute__((constructor(101))) static void set_up(void) {
    pthread_key_create(&exit_key, end_thread);
    pthread_atfork(NULL, NULL, forget_other_threads);
}

void sn_hold(sn_holding which, void (*release)(void *state), void *state) {
    mine.holdings[which].release = release;
    mine.holdings[which].state = state;
    // Without the key's destructor, the list would point into a thread that has ended.
    if (mine.listed || pthread_setspecific(exit_key, &mine) != 0) return;
    mine.listed = true;
    sn_lock(SN_LOCK_HOLDERS);
    add_to_list(&mine);
    sn_unlock(SN_LOCK_HOLDERS);
}

void sn_holdings_release_all(void) {
    sn_lock(SN_LOCK_HOLDERS);
    for (holder *owner = holders; owner; owner = owner->next) release_holdings(owner);
    sn_unlock(SN_LOCK_HOLDERS);
}
