#include "base/locks.h"

#include <pthread.h>

// Each has a cache line to itself.
static struct { _Alignas(64) pthread_mutex_t mutex; } locks[SN_LOCK_COUNT];

void sn_lock(sn_lock_name name) {
    pthread_mutex_lock(&locks[name].mutex);
}

void sn_unlock(sn_lock_name name) {
    pthread_mutex_unlock(&locks[name].mutex);
}

static void lock_all(void) {
    for (int name = 0; name < SN_LOCK_COUNT; name++) sn_lock((sn_lock_name)name);
}

static void unlock_all(void) {
    for (int name = 0; name < SN_LOCK_COUNT; name++) sn_unlock((sn_lock_name)name);
}

// It runs before the constructors of a program that links the library statically, which may call it.
__attribute__((constructor(101))) static void set_up(void) {
    for (int name = 0; name < SN_LOCK_COUNT; name++) pthread_mutex_init(&locks[name].mutex, NULL);
    pthread_atfork(lock_all, unlock_all, unlock_all);
}
