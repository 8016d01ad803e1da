#include "cpu/memory.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/holdings.h"
#include "base/sizes.h"

enum {
    ALIGNMENT = 256,
    HUGE_PAGE = 2 << 20,
    // Large blocks start at different distances into their first page, or equal indices would compete for cache sets.
    STAGGERS = 16,
    STAGGER_BYTES = 4096 + ALIGNMENT,
    SMALLEST_BLOCK = 1 << 14,
    // Copying 18 MB into fresh pages takes 27 ms, and into used ones 1 ms, on a Zen 4 virtual machine. So a few freed
    // mappings are kept for tensors that are made again and again.
    SPARES = 4,
    LARGEST_SPARE = 64 << 20,
};

static _Atomic size_t held_bytes, pool_limit = 1 << 30;
// Each is NULL, or a mapping that starts with its own length. A thread owns one that it has exchanged out.
static size_t *_Atomic spares[SPARES];

static size_t in_huge_pages(size_t bytes) {
    return (size_t)sn_padded((int64_t)bytes, HUGE_PAGE);
}

static void unmap_spare(size_t *spare) {
    if (!spare) return;
    held_bytes -= *spare;
    munmap(spare, *spare);
}

void sn_cpu_release_spares(void) {
    for (int i = 0; i < SPARES; i++) unmap_spare(atomic_exchange(&spares[i], NULL));
}

// It takes an empty place, or else that of each of the others in turn.
static void keep_spare(size_t *spare, size_t length) {
    static _Atomic unsigned turn;
    *spare = length;
    held_bytes += length;
    for (int i = 0; i < SPARES; i++)
        if (atomic_compare_exchange_strong(&spares[i], &(size_t *){NULL}, spare)) return;
    unmap_spare(atomic_exchange(&spares[turn++ % SPARES], spare));
}

static char *take_spare(size_t length) {
    for (int i = 0; i < SPARES; i++) {
        size_t *spare = atomic_exchange(&spares[i], NULL);
        if (spare && *spare == length) {
            held_bytes -= length;
            return (char *)spare;
        }
        if (spare) unmap_spare(atomic_exchange(&spares[i], spare));
    }
    return NULL;
}

// Whole huge pages, which arrive zeroed. The last, which is mostly unused, stays small.
static char *map_pages(size_t used) {
    const size_t length = in_huge_pages(used);
    char *mapped = mmap(NULL, length + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return NULL;
    const size_t before = in_huge_pages((uintptr_t)mapped) - (uintptr_t)mapped;
    if (before) munmap(mapped, before);
    munmap(mapped + before + length, HUGE_PAGE - before);
    madvise(mapped + before, used / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return mapped + before;
}

static void *allocate_large(size_t bytes, bool zeroed) {
    static _Atomic unsigned count;
    const size_t stagger = (size_t)(count++ % STAGGERS) * STAGGER_BYTES;
    char *pages = take_spare(in_huge_pages(stagger + bytes));
    if (pages) return zeroed ? memset(pages + stagger, 0, bytes) : pages + stagger;
    pages = map_pages(stagger + bytes);
    return pages ? pages + stagger : NULL;
}

// posix_memalign frees the slivers around each block, which fragments the heap when sizes keep changing. Here they stay
// with the block, whose address is kept just before the aligned one.
static void *allocate_small(size_t bytes, bool zeroed) {
    char *whole = malloc(bytes + ALIGNMENT);
    if (!whole) return NULL;
    char **memory = (char **)(whole + ALIGNMENT - (uintptr_t)whole % ALIGNMENT);
    memory[-1] = whole;
    return zeroed ? memset(memory, 0, bytes) : memory;
}

static void *try_to_allocate(size_t bytes, bool zeroed) {
    return bytes >= HUGE_PAGE ? allocate_large(bytes, zeroed) : allocate_small(bytes, zeroed);
}

void *sn_cpu_allocate(size_t bytes, bool zeroed) {
    if (bytes > INT64_MAX / 2) return NULL;
    void *memory = try_to_allocate(bytes, zeroed);
    if (!memory) {
        sn_cpu_release_spares();
        memory = try_to_allocate(bytes, zeroed);
    }
    if (memory) held_bytes += bytes;
    return memory;
}

static void release(void *memory, size_t bytes, bool may_keep) {
    if (!memory) return;
    held_bytes -= bytes;
    if (bytes < HUGE_PAGE) {
        free(((char **)memory)[-1]);
        return;
    }
    const size_t stagger = (uintptr_t)memory % HUGE_PAGE, length = in_huge_pages(stagger + bytes);
    void *pages = (char *)memory - stagger;
    if (may_keep && length <= LARGEST_SPARE && length <= pool_limit / SPARES)
        keep_spare(pages, length);
    else
        munmap(pages, length);
}

void sn_cpu_release(void *memory, size_t bytes) {
    release(memory, bytes, true);
}

typedef struct block {
    void *memory;
    size_t bytes;
} block;

static _Thread_local struct blocks { block workspace, scratch; } thread;

static void free_block(block *own) {
    release(own->memory, own->bytes, false);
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
    if (thread.scratch.bytes > pool_limit) free_block(&thread.scratch);
}

void sn_cpu_limit_scratch(size_t bytes) {
    pool_limit = bytes;
    sn_cpu_release_spares();
    sn_cpu_return_scratch();
}

size_t sn_cpu_held_bytes(void) {
    return held_bytes;
}
