// Memory for planning, with the lists and tables that live in it.
//
// All that the planner makes is in arenas, so it can give up from any depth with one jump and leak nothing.
#ifndef SN_PLAN_ARENA_H
#define SN_PLAN_ARENA_H

#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

// Where a failure goes.
typedef struct sn_escape {
    jmp_buf to;
    sn_status status;
} sn_escape;

typedef struct sn_arena {
    struct sn_arena_block *newest;
    size_t bytes;
    sn_escape *escape;
} sn_arena;

_Noreturn void sn_arena_escape(const sn_arena *arena, sn_status status);

// Zeroed memory. If there is none, it escapes.
__attribute__((returns_nonnull)) void *sn_arena_take(sn_arena *arena, size_t count, size_t size);
__attribute__((returns_nonnull)) void *sn_arena_copy(sn_arena *arena, const void *from, size_t count, size_t size);
void sn_arena_free(sn_arena *arena);

#define SN_TAKE(arena, type, count) ((type *)sn_arena_take(arena, (size_t)(count), sizeof(type)))
#define SN_COPY(arena, type, from, count) ((type *)sn_arena_copy(arena, from, (size_t)(count), sizeof(type)))

// A growing array. Start it zeroed.
#define SN_LIST(type) \
    struct { \
        __typeof__(type) *at; \
        int count, capacity; \
    }
void *sn_arena_grow(sn_arena *arena, void *items, int *capacity, size_t size);
#define SN_PUSH(arena, list, ...) \
    do { \
        if ((list).count == (list).capacity) \
            (list).at = sn_arena_grow(arena, (list).at, &(list).capacity, sizeof(__typeof__(*(list).at))); \
        (list).at[(list).count++] = (__VA_ARGS__); \
    } while (0)

// A hash table whose keys are bytes. Start it zeroed.
typedef struct sn_table {
    struct sn_entry **slots;
    size_t count, capacity;
} sn_table;

typedef struct sn_entry {
    uint64_t hash;
    size_t bytes;
    // Both are zero in a new entry.
    void *pointer;
    int64_t number;
    int64_t key[];
} sn_entry;

// The entry for a key, added if it is new. Keys hold no padding, or only padding that has been zeroed.
sn_entry *sn_table_entry(sn_table *table, sn_arena *arena, const void *key, size_t bytes);

#endif
