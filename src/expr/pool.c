// The pool's slow paths: new chunks, and deciding which old ones are still needed.
//
// A chunk is reused once it is SN_LIFETIME + SN_YOUTH nodes old. A tree that is used when it is no longer young has its
// root listed, and while any root is listed, chunks are reused only after a collection has pinned those that roots
// reach.
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/holdings.h"
#include "base/locks.h"
#include "base/resize.h"
#include "expr/node.h"

enum { CHUNKS_A_MAPPING = 16, NODES_BETWEEN_COLLECTIONS = 16384, KNOWN_COPIES = 64 };

typedef struct node_list {
    sn_node **at;
    size_t count, capacity;
} node_list;

// Uses of a kept expression share one copy. With a copy each, one that is grown and kept in a loop would double.
typedef struct known_copy {
    sn_expr kept, copy;
} known_copy;

typedef struct sn_pool_history {
    sn_chunk *oldest, *newest; // in use, in the order that they were filled
    sn_chunk *spare;
    node_list roots, pending;
    uint64_t collections, next_collection;
    known_copy copies[KNOWN_COPIES];
} history;

_Thread_local sn_pool sn_thread_pool;

static _Atomic uint64_t generations = SN_TAG_NODE_;

// Chunks that no thread owns. They are listed apart so that their pages can go, with room for every chunk there is.
static struct {
    sn_chunk **at;
    size_t count, capacity;
} unowned;

static void expire(sn_chunk *chunk) {
    atomic_store_explicit(&chunk->generation, 0, memory_order_relaxed);
}

static void push_chunk(sn_chunk **list, sn_chunk *chunk) {
    expire(chunk);
    chunk->next = *list;
    *list = chunk;
}

static void disown(sn_chunk *list) {
    for (sn_chunk *chunk = list; chunk; chunk = chunk->next) {
        expire(chunk);
        unowned.at[unowned.count++] = chunk;
    }
}

static void close_pool(void *state) {
    sn_pool *pool = state;
    history *past = pool->history;
    sn_lock(SN_LOCK_CHUNKS);
    disown(past->oldest);
    disown(past->spare);
    sn_unlock(SN_LOCK_CHUNKS);
    free(past->roots.at);
    free(past->pending.at);
    free(past);
    *pool = (sn_pool){0};
}

static void map_chunks(void) {
    if (!sn_resize(&unowned.at, unowned.capacity + CHUNKS_A_MAPPING, sizeof(sn_chunk *))) return;
    size_t bytes = (size_t)(CHUNKS_A_MAPPING + 1) * SN_CHUNK_BYTES;
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return;
    unowned.capacity += CHUNKS_A_MAPPING;
    for (size_t i = CHUNKS_A_MAPPING; i > 0; i--)
        unowned.at[unowned.count++] = sn_chunk_of(memory + i * SN_CHUNK_BYTES);
}

static sn_chunk *take_unowned(void) {
    sn_lock(SN_LOCK_CHUNKS);
    if (!unowned.count) map_chunks();
    sn_chunk *chunk = unowned.count ? unowned.at[--unowned.count] : NULL;
    sn_unlock(SN_LOCK_CHUNKS);
    return chunk;
}

// The addresses stay mapped and read as zeros, which is no handle's generation.
void sn_pool_return_pages(void) {
    if (sysconf(_SC_PAGESIZE) > SN_CHUNK_BYTES) return;
    sn_lock(SN_LOCK_CHUNKS);
    for (size_t i = 0; i < unowned.count; i++) madvise(unowned.at[i], SN_CHUNK_BYTES, MADV_DONTNEED);
    sn_unlock(SN_LOCK_CHUNKS);
}

static bool append(node_list *list, sn_node *node) {
    if (list->count == list->capacity) {
        size_t capacity = list->capacity ? 2 * list->capacity : 64;
        if (!sn_resize(&list->at, capacity, sizeof(sn_node *))) return false;
        list->capacity = capacity;
    }
    list->at[list->count++] = node;
    return true;
}

// Pins the chunks that `root` reaches, and adds the nodes that it finds to *live.
static bool pin_tree(history *past, sn_node *root, uint64_t mark, uint64_t *live) {
    past->pending.count = 0;
    if (!append(&past->pending, root)) return false;
    while (past->pending.count) {
        sn_node *node = past->pending.at[--past->pending.count];
        if (node->mark == mark) continue;
        node->mark = mark;
        sn_chunk_of(node)->pinned = past->collections;
        ++*live;
        for (int i = 0; i < SN_HEAD_OPERANDS(node->head); i++) {
            sn_expr operand = node->operands[i];
            if (operand.tag_ < SN_TAG_NODE_ || !sn_node_is_live(operand)) continue;
            if (!append(&past->pending, sn_node_at(operand))) return false;
        }
    }
    return true;
}

// Drops the roots whose time is up and pins what the others reach. Waiting as long as that took keeps it linear.
static bool pin_live_chunks(sn_pool *pool) {
    history *past = pool->history;
    size_t kept = 0;
    for (size_t i = 0; i < past->roots.count; i++) {
        sn_node *root = past->roots.at[i];
        if (pool->clock - root->used > SN_LIFETIME)
            root->used = 0;
        else
            past->roots.at[kept++] = root;
    }
    past->roots.count = kept;

    uint64_t mark = ++pool->marks;
    uint64_t live = 0;
    for (size_t i = 0; i < kept; i++)
        if (!pin_tree(past, past->roots.at[i], mark, &live)) return false;
    past->next_collection = pool->clock + live + NODES_BETWEEN_COLLECTIONS;
    return true;
}

static void reclaim_chunks(sn_pool *pool) {
    history *past = pool->history;
    past->collections++;
    if (past->roots.count && (pool->clock < past->next_collection || !pin_live_chunks(pool))) return;

    // The newest chunk has only just closed, so this stops before it.
    sn_chunk **link = &past->oldest;
    while (pool->clock - (*link)->closed > SN_LIFETIME + SN_YOUTH) {
        sn_chunk *chunk = *link;
        if (chunk->pinned == past->collections) {
            link = &chunk->next;
        } else {
            *link = chunk->next;
            push_chunk(&past->spare, chunk);
        }
    }
}

bool sn_pool_grow(void) {
    sn_pool *pool = &sn_thread_pool;
    if (!pool->history) {
        pool->history = calloc(1, sizeof(history));
        if (!pool->history) return false;
        sn_hold(SN_HOLDING_NODES, close_pool, pool);
    }
    history *past = pool->history;
    if (past->newest) {
        past->newest->closed = pool->clock;
        if (!pool->holds) reclaim_chunks(pool);
    }

    sn_chunk *chunk = past->spare ? past->spare : take_unowned();
    if (!chunk) return false;
    if (chunk == past->spare) past->spare = chunk->next;
    chunk->next = NULL;
    chunk->pinned = 0;
    *(past->newest ? &past->newest->next : &past->oldest) = chunk;
    past->newest = chunk;

    pool->generation = atomic_fetch_add_explicit(&generations, 1, memory_order_relaxed);
    atomic_store_explicit(&chunk->generation, pool->generation, memory_order_relaxed);
    atomic_store_explicit(&chunk->owner, pool, memory_order_relaxed);
    pool->next = (char *)(chunk + 1);
    pool->end = (char *)chunk + SN_CHUNK_BYTES;
    return true;
}

sn_status sn_fail_expired(const char *site) {
    return sn_fail(SN_ERR_EXPIRED, site,
                   "an expression has expired: it went unused for over %d nodes, belongs to another thread, or "
                   "is from before sn_cleanup; sn_keep makes one last",
                   SN_LIFETIME);
}

static sn_expr list_as_root(sn_expr e) {
    sn_node *node = sn_node_at(e);
    if (!node->used && !append(&sn_thread_pool.history->roots, node)) return sn_expr_failed(sn_fail_memory());
    node->used = sn_thread_pool.clock;
    return e;
}

static known_copy *known_copy_for(sn_expr kept) {
    return &sn_thread_pool.history->copies[sn_hash_word(kept.tag_, kept.bits_) % KNOWN_COPIES];
}

static bool is_young(sn_expr e) {
    return sn_thread_pool.clock - sn_node_at(e)->oldest < SN_YOUTH;
}

// The last copy of a kept expression if all of it is sure to be here still, else a handle with the tag SN_TAG_NONE_.
static sn_expr earlier_copy(sn_expr kept) {
    const known_copy *known = sn_thread_pool.history ? known_copy_for(kept) : NULL;
    if (!known || known->kept.tag_ != kept.tag_ || known->kept.bits_ != kept.bits_) return (sn_expr){0};
    bool whole = sn_node_is_live(known->copy) && (is_young(known->copy) || sn_node_at(known->copy)->used);
    return whole ? known->copy : (sn_expr){0};
}

sn_expr sn_pool_use_old(sn_expr e, const char *site) {
    // The kept copy comes first, because a node that is still here may have outlived its operands.
    sn_expr copy = sn_kept_copy(e, earlier_copy(e));
    if (copy.tag_ == SN_TAG_NONE_) return sn_node_is_live(e) ? list_as_root(e) : sn_expr_failed(sn_fail_expired(site));
    if (copy.tag_ < SN_TAG_NODE_) return copy;
    *known_copy_for(e) = (known_copy){e, copy};
    return is_young(copy) ? copy : list_as_root(copy);
}

sn_expr sn_node_build(uint64_t head, const sn_expr *operands, const int64_t *params, const char *site) {
    sn_expr used[SN_MAX_OPERANDS];
    uint64_t oldest = UINT64_MAX;
    for (int i = 0; i < SN_HEAD_OPERANDS(head); i++) {
        used[i] = sn_pool_use(operands[i], site);
        if (used[i].tag_ == SN_TAG_ERROR_) return used[i];
        if (used[i].tag_ >= SN_TAG_NODE_ && sn_node_at(used[i])->oldest < oldest) oldest = sn_node_at(used[i])->oldest;
    }

    sn_node *node = sn_pool_take(head, site);
    if (!node) return sn_expr_failed(sn_fail_memory());
    if (oldest < node->oldest) node->oldest = oldest;
    for (int i = 0; i < SN_HEAD_OPERANDS(head); i++) node->operands[i] = used[i];
    for (int i = 0; i < SN_HEAD_PARAMS(head); i++) sn_node_params(node)[i] = params[i];
    sn_expr e = sn_pool_handle(node);
    return is_young(e) ? e : list_as_root(e);
}
