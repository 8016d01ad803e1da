// One thread's plans, found by their whole key. Being per thread, it needs no lock; kernels are shared below it.
#ifndef SN_PLAN_CACHE_H
#define SN_PLAN_CACHE_H

#include "plan/execute.h"

enum { SN_CACHE_PLANS = 1024, SN_CACHE_BYTES = 64 << 20, SN_CACHE_BUCKETS = 1024, SN_CACHE_HINTS = 64 };

typedef struct sn_plan_key {
    uint64_t settings;
    const uint64_t *form, *binding;
    size_t form_count, binding_count;
} sn_plan_key;

typedef struct sn_cached {
    sn_executable executable;
    struct sn_cached *next; // in its bucket
    uint64_t hash;
    bool used; // since eviction last passed it
    size_t bytes;
    uint64_t settings;
    size_t form_count, binding_count;
    uint64_t words[];
} sn_cached;

// Start it zeroed.
typedef struct sn_plan_cache {
    sn_cached *buckets[SN_CACHE_BUCKETS];
    sn_cached *hints[SN_CACHE_HINTS]; // the plan that each call site used last
    size_t count, bytes, hand;
} sn_plan_cache;

// The key's plan, or NULL. `hint` is any number that tends to come with this key.
sn_executable *sn_cache_find(sn_plan_cache *cache, const sn_plan_key *key, uint64_t hint);

// Takes the schedule over, even if it fails and returns NULL. It may evict any other plan.
sn_executable *sn_cache_add(sn_plan_cache *cache, const sn_plan_key *key, sn_schedule *schedule);

void sn_cache_clear(sn_plan_cache *cache);

#endif
