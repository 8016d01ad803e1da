#include "plan/cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

static uint64_t hash_key(const sn_plan_key *key) {
    uint64_t hash = sn_hash_bytes(key->settings, key->form, key->form_count * sizeof(uint64_t));
    return sn_hash_bytes(hash, key->binding, key->binding_count * sizeof(uint64_t));
}

// The key's words have just been written one by one, and reading them back any wider would stall.
static inline bool same_words(const uint64_t *a, const uint64_t *b, size_t count) {
    uint64_t difference = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) difference |= a[i] ^ b[i];
    return !difference;
}

static inline bool has_key(const sn_cached *entry, const sn_plan_key *key) {
    return entry->settings == key->settings && entry->form_count == key->form_count &&
           entry->binding_count == key->binding_count && same_words(entry->words, key->form, key->form_count) &&
           same_words(entry->words + key->form_count, key->binding, key->binding_count);
}

sn_executable *sn_cache_find(sn_plan_cache *cache, const sn_plan_key *key, uint64_t hint) {
    sn_cached **last = &cache->hints[sn_hash_word(0, hint) % SN_CACHE_HINTS];
    sn_cached *entry = *last;
    if (!entry || !has_key(entry, key)) {
        uint64_t hash = hash_key(key);
        entry = cache->buckets[hash % SN_CACHE_BUCKETS];
        while (entry && (entry->hash != hash || !has_key(entry, key))) entry = entry->next;
        if (!entry) return NULL;
        *last = entry;
    }
    entry->used = true;
    return &entry->executable;
}

// Visits one bucket, and evicts the plans that have not been used since the last visit.
static void sweep(sn_plan_cache *cache) {
    sn_cached **link = &cache->buckets[cache->hand++ % SN_CACHE_BUCKETS];
    while (*link) {
        sn_cached *entry = *link;
        if (entry->used) {
            entry->used = false;
            link = &entry->next;
            continue;
        }
        *link = entry->next;
        for (int i = 0; i < SN_CACHE_HINTS; i++)
            if (cache->hints[i] == entry) cache->hints[i] = NULL;
        cache->count--;
        cache->bytes -= entry->bytes;
        sn_executable_free(&entry->executable);
        free(entry);
    }
}

sn_executable *sn_cache_add(sn_plan_cache *cache, const sn_plan_key *key, sn_schedule *schedule) {
    size_t size = sizeof(sn_cached) + (key->form_count + key->binding_count) * sizeof(uint64_t);
    size_t bytes = size + schedule->arena.bytes;
    while (cache->count && (cache->count >= SN_CACHE_PLANS || cache->bytes + bytes > SN_CACHE_BYTES)) sweep(cache);
    sn_cached *entry = malloc(size);
    if (!entry) {
        sn_arena_free(&schedule->arena);
        return NULL;
    }
    uint64_t hash = hash_key(key);
    sn_cached **bucket = &cache->buckets[hash % SN_CACHE_BUCKETS];
    *entry = (sn_cached){{.schedule = *schedule}, *bucket,           hash, true, bytes, key->settings,
                         key->form_count,         key->binding_count};
    memcpy(entry->words, key->form, key->form_count * sizeof(uint64_t));
    memcpy(entry->words + key->form_count, key->binding, key->binding_count * sizeof(uint64_t));
    *bucket = entry;
    cache->count++;
    cache->bytes += bytes;
    return &entry->executable;
}

void sn_cache_clear(sn_plan_cache *cache) {
    while (cache->count) sweep(cache);
}
