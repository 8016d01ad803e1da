#include "plan/arena.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

enum { FIRST_BLOCK_BYTES = 2048, GROWTH_LIMIT = 1 << 20 };

typedef struct sn_arena_block {
    struct sn_arena_block *older;
    size_t used, size;
    _Alignas(16) char memory[];
} block;

void sn_arena_escape(const sn_arena *arena, sn_status status) {
    arena->escape->status = status;
    longjmp(arena->escape->to, 1);
}

static void *take_unwritten(sn_arena *arena, size_t count, size_t size) {
    size_t bytes = (count * size + 15) / 16 * 16;
    block *newest = arena->newest;
    if (!newest || newest->size - newest->used < bytes) {
        size_t room = bytes + FIRST_BLOCK_BYTES + (arena->bytes < GROWTH_LIMIT ? arena->bytes : GROWTH_LIMIT);
        newest = malloc(sizeof(block) + room);
        if (!newest) sn_arena_escape(arena, sn_fail_memory());
        *newest = (block){arena->newest, 0, room};
        arena->newest = newest;
        arena->bytes += room;
    }
    newest->used += bytes;
    return newest->memory + newest->used - bytes;
}

void *sn_arena_take(sn_arena *arena, size_t count, size_t size) {
    return memset(take_unwritten(arena, count, size), 0, count * size);
}

void *sn_arena_copy(sn_arena *arena, const void *from, size_t count, size_t size) {
    void *to = take_unwritten(arena, count, size);
    return count ? memcpy(to, from, count * size) : to;
}

void sn_arena_free(sn_arena *arena) {
    while (arena->newest) {
        block *newest = arena->newest;
        arena->newest = newest->older;
        free(newest);
    }
    arena->bytes = 0;
}

void *sn_arena_grow(sn_arena *arena, void *items, int *capacity, size_t size) {
    size_t old = (size_t)*capacity;
    *capacity = old ? 2 * *capacity : 4;
    void *grown = take_unwritten(arena, (size_t)*capacity, size);
    return old ? memcpy(grown, items, old * size) : grown;
}

static sn_entry **find_slot(const sn_table *table, uint64_t hash, const void *key, size_t bytes) {
    for (size_t i = hash;; i++) {
        sn_entry **slot = &table->slots[i & (table->capacity - 1)];
        if (!*slot || ((*slot)->hash == hash && (*slot)->bytes == bytes && memcmp((*slot)->key, key, bytes) == 0))
            return slot;
    }
}

sn_entry *sn_table_entry(sn_table *table, sn_arena *arena, const void *key, size_t bytes) {
    if (2 * table->count >= table->capacity) {
        sn_table old = *table;
        table->capacity = old.capacity ? 4 * old.capacity : 32;
        table->slots = SN_TAKE(arena, sn_entry *, table->capacity);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.slots[i])
                *find_slot(table, old.slots[i]->hash, old.slots[i]->key, old.slots[i]->bytes) = old.slots[i];
    }
    uint64_t hash = sn_hash_bytes(0, key, bytes);
    sn_entry **slot = find_slot(table, hash, key, bytes);
    if (!*slot) {
        *slot = sn_arena_take(arena, 1, sizeof(sn_entry) + bytes);
        (*slot)->hash = hash;
        (*slot)->bytes = bytes;
        memcpy((*slot)->key, key, bytes);
        table->count++;
    }
    return *slot;
}
