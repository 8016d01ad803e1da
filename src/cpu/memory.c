#include "cpu/memory.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/holdings.h"

enum {
    ALIGNMENT = 256,
    HUGE_PAGE = 2 << 20,
    // Large blocks start at different distances into their first page, or equal indices would compete for cache sets.
    STAGGERS = 16,
    STAGGER_BYTES = 4096 + ALIGNMENT,
    SMALLEST_BLOCK = 1 << 14,
};

static _Atomic size_t held_bytes, largest_kept_scratch = 1 << 30;

static size_t round_up(size_t bytes, size_t unit) {
    return (bytes + unit - 1) / unit * unit;
}

// Maps whole huge pages, which arrive zeroed.
static void *map_large(size_t bytes) {
    static _Atomic unsigned count;
    const size_t stagger = (size_t)(atomic_fetch_add(&count, 1) % STAGGERS) * STAGGER_BYTES;
    const size_t length = round_up(stagger + bytes, HUGE_PAGE);
    char *mapped = mmap(NULL, length + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return NULL;
    const size_t before = round_up((uintptr_t)mapped, HUGE_PAGE) - (uintptr_t)mapped;
    if (before) munmap(mapped, before);
    munmap(mapped + before + length, HUGE_PAGE - before);
    // The last page, which is mostly unused, stays small.
    madvise(mapped + before, (stagger + bytes) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return mapped + before + stagger;
}

static void *allocate_small(size_t bytes, bool zeroed) {
    void *memory = NULL;
    if (posix_memalign(&memory, ALIGNMENT, bytes ? bytes : 1) != 0) return NULL;
    return zeroed ? memset(memory, 0, bytes) : memory;
}

void *sn_cpu_allocate(size_t bytes, bool zeroed) {
    if (bytes > SIZE_MAX / 2) return NULL;
    void *memory = bytes >= HUGE_PAGE ? map_large(bytes) : allocate_small(bytes, zeroed);
    if (memory) held_bytes += bytes;
    return memory;
}

void sn_cpu_release(void *memory, size_t bytes) {
    if (!memory) return;
    held_bytes -= bytes;
    if (bytes < HUGE_PAGE) {
        free(memory);
        return;
    }
    const size_t stagger = (uintptr_t)memory % HUGE_PAGE;
    munmap((char *)memory - stagger, round_up(stagger + bytes, HUGE_PAGE));
}

typedef struct block {
    void *memory;
    size_t bytes;
} block;

static _Thread_local struct blocks { block workspace, scratch; } thread;

static void free_block(block *own) {
    sn_cpu_release(own->memory, own->bytes);
    *own = (block){0};
}

static void free_blocks(void *state) {
    struct blocks *own = state;
    free_block(&own->workspace);
    free_block(&own->scratch);
}

static __attribute__((cold)) void *grow(block *own, size_t bytes) {
    sn_hold(SN_HOLDING_HOST_BLOCKS, free_blocks, &thread);
    free_block(own);
    if (bytes < SMALLEST_BLOCK) bytes = SMALLEST_BLOCK;
    own->memory = sn_cpu_allocate(bytes, false);
    if (own->memory) own->bytes = bytes;
    return own->memory;
}

void *sn_cpu_workspace(size_t bytes) {
    return bytes <= thread.workspace.bytes ? thread.workspace.memory : grow(&thread.workspace, bytes);
}

void *sn_cpu_scratch(size_t bytes) {
    block *own = &thread.scratch;
    return own->memory && bytes <= own->bytes ? own->memory : grow(own, bytes);
}

void sn_cpu_return_scratch(void) {
    if (thread.scratch.bytes > largest_kept_scratch) free_block(&thread.scratch);
}

void sn_cpu_limit_scratch(size_t bytes) {
    largest_kept_scratch = bytes;
    sn_cpu_return_scratch();
}

size_t sn_cpu_held_bytes(void) {
    return held_bytes;
}
