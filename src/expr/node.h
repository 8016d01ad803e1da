// Nodes, and the per-thread pool that they live in.
//
// Nodes are laid end to end in chunks and never move. A handle holds a node's address and its chunk's generation, which
// changes when the chunk is reused. Chunks are never unmapped, so checking a stale handle is always safe.
#ifndef SN_EXPR_NODE_H
#define SN_EXPR_NODE_H

#include <stdatomic.h>

#include <sinter/reduce.h>

#include "expr/build.h"
#include "tensor/geometry.h"
#include "tensor/pattern.h"
#include "tensor/storage.h"

// Each kind with its operands; its code; its parameters.
typedef enum sn_node_kind {
    SN_N_LEAF,      // a tensor, whose parameters are an sn_leaf. In a form, also a number
    SN_N_REPEAT,    // in a form only: the earlier node that the code numbers
    SN_N_TEMP,      //
    SN_N_NAMED,     // x; ; the name, terminated
    SN_N_MAP,       // operands; op id; the address of a user's op
    SN_N_CAST,      // x; dtype or SN_ANY_FLOAT
    SN_N_DOT,       // x, y
    SN_N_VIEW,      // x; view kind; arguments
    SN_N_PAD,       // x, and the fill unless it is the lowest value; whether along every axis; axis, before, after
    SN_N_CONCAT,    // x, y; whether they are only some parts of a list; axis
    SN_N_UNWINDOW,  // x, like; ; axis, size, step, like axis
    SN_N_GATHER,    // x, indices; in front; axes
    SN_N_INDEX,     // like; ; axes
    SN_N_COUNT,     // x; the sn_reduction that asks; axes
    SN_N_ZERO,      // any number, which is ignored
    SN_N_RANDOM,    // like, seed, offset; normal
    SN_N_REDUCE,    // x; SN_REDUCE_CODE; axes
    SN_N_STRETCH,   // x, like
    SN_N_SAME_SIZE, // x, other; ; axis, other axis, the address of the message
    SN_N_RANK,      // x; ; least rank, greatest rank, the address of the message
} sn_node_kind;

// Leaves floats alone, and makes anything else a float that takes the type it meets.
enum { SN_ANY_FLOAT = SN_DTYPE_COUNT };

// `named` is the sn_reduction that messages blame. SN_ARGMAX and SN_ARGMIN also ask for the position of the extreme,
// and SN_VAR and SN_STD for the variance.
// With SN_ALLOW_EMPTY, the maximum of nothing is the lowest value. With SN_OTHER_AXES, the listed axes are those that
// are not reduced.
enum { SN_KEEP_AXES = 1 << 16, SN_ALLOW_EMPTY = 1 << 17, SN_OTHER_AXES = 1 << 18 };
#define SN_REDUCE_CODE(op, named, flags) ((uint32_t)(op) | (uint32_t)(named) << 8 | (uint32_t)(flags))
const char *sn_reduction_name(sn_reduction kind);

enum { SN_MAX_OPERANDS = SN_MAX_RANK + 1, SN_MAX_PARAMS = SN_MAX_RANK };

// A node's first word, which is also its first word in a form.
static inline uint64_t sn_head(sn_node_kind kind, int operands, int params, uint32_t code) {
    return (uint64_t)kind | (uint64_t)operands << 8 | (uint64_t)params << 16 | (uint64_t)code << 32;
}
#define SN_HEAD_KIND(head) ((sn_node_kind)((head)&255))
#define SN_HEAD_OPERANDS(head) ((int)((head) >> 8 & 255))
#define SN_HEAD_PARAMS(head) ((int)((head) >> 16 & 255))
#define SN_HEAD_CODE(head) ((uint32_t)((head) >> 32))

typedef struct sn_node {
    uint64_t head;
    const char *site;
    uint64_t oldest; // the pool's clock when the oldest node that this one reaches was built
    uint64_t used;   // the clock at its last use while the pool lists it as a root, else 0
    uint64_t mark;   // scratch for walks
    sn_expr operands[];
} sn_node;

static inline int64_t *sn_node_params(sn_node *node) {
    return (int64_t *)(node->operands + SN_HEAD_OPERANDS(node->head));
}

// A tensor's descriptor, as short as its rank allows.
typedef struct sn_leaf {
    char *data;
    uintptr_t low, high; // the bytes that it spans; equal if it is empty
    const sn_storage *storage;
    uint64_t generation;
    uint64_t traits; // see SN_TRAIT
    int64_t dims[];  // sizes, then strides
} sn_leaf;

// The last of `dims` for a sparse matrix.
enum { SN_LEAF_WIDE = 1, SN_LEAF_REPEATS = 2, SN_LEAF_NO_VALUES = 4 };

// The bits of an SN_TAG_NONE_ handle that came from a broken descriptor.
enum { SN_NOT_A_TENSOR = 1 };

// The byte of `traits` that holds each. The first is left for the plan's key, and the device has the last two.
enum { SN_TRAIT_RANK = 1, SN_TRAIT_DTYPE, SN_TRAIT_LAYOUT, SN_TRAIT_READ_ONLY, SN_TRAIT_PLACEHOLDER, SN_TRAIT_DEVICE };
#define SN_TRAIT(traits, which) ((int)((traits) >> 8 * (which) & ((which) == SN_TRAIT_DEVICE ? 65535 : 255)))

static inline sn_node *sn_node_at(sn_expr e) {
    return (sn_node *)(uintptr_t)e.bits_; // NOLINT(performance-no-int-to-ptr): a handle is an address
}

static inline const sn_leaf *sn_leaf_at(sn_expr e) {
    return (const sn_leaf *)sn_node_at(e)->operands;
}

static inline size_t sn_node_bytes(uint64_t head) {
    return sizeof(sn_node) + (size_t)SN_HEAD_OPERANDS(head) * sizeof(sn_expr) +
           (size_t)SN_HEAD_PARAMS(head) * sizeof(int64_t);
}

enum {
    SN_CHUNK_BYTES = 16384,
    SN_LIFETIME = 65536,
    // Chunks outlast the promised lifetime by this much, so using a tree that is younger needs no bookkeeping.
    SN_YOUTH = 2048,
};

typedef struct sn_chunk {
    _Atomic uint64_t generation; // unique in the process
    _Atomic(struct sn_pool *) owner;
    struct sn_chunk *next;
    uint64_t closed; // the clock when it filled up
    uint64_t pinned; // the latest collection that found a live node in it
} sn_chunk;

typedef struct sn_pool {
    char *next, *end;    // the free part of the newest chunk
    uint64_t generation; // that chunk's
    uint64_t clock;      // nodes built
    uint64_t marks;      // no node's mark is above this
    int holds;           // while above 0, no chunk is reused
    struct sn_pool_history *history;
} sn_pool;

extern _Thread_local sn_pool sn_thread_pool;

static inline sn_chunk *sn_chunk_of(const void *node) {
    return (sn_chunk *)((const char *)node - (uintptr_t)node % SN_CHUNK_BYTES);
}

// Whether a node's handle may be followed on this thread.
static inline bool sn_node_is_live(sn_expr e) {
    sn_chunk *chunk = sn_chunk_of(sn_node_at(e));
    return atomic_load_explicit(&chunk->generation, memory_order_relaxed) == e.tag_ &&
           atomic_load_explicit(&chunk->owner, memory_order_relaxed) == &sn_thread_pool;
}

sn_status sn_fail_expired(const char *site);
bool sn_pool_grow(void);
// Gives the system the memory of the chunks that no thread owns.
void sn_pool_return_pages(void);
sn_expr sn_pool_use_old(sn_expr e, const char *site);

// Counts as a use of e, and returns what to use in its place: e itself, this thread's copy of a kept expression, or an
// error.
static inline sn_expr sn_pool_use(sn_expr e, const char *site) {
    if (e.tag_ < SN_TAG_NODE_) return e;
    if (__builtin_expect(sn_node_is_live(e) && sn_thread_pool.clock - sn_node_at(e)->oldest < SN_YOUTH, 1)) return e;
    return sn_pool_use_old(e, site);
}

// Room for a node with no operands yet, or NULL.
static inline sn_node *sn_pool_take(uint64_t head, const char *site) {
    sn_pool *pool = &sn_thread_pool;
    size_t bytes = sn_node_bytes(head);
    if (__builtin_expect((uintptr_t)pool->end - (uintptr_t)pool->next < bytes, 0) && !sn_pool_grow()) return NULL;
    sn_node *node = (sn_node *)pool->next;
    pool->next += bytes;
    // The pool is larger than the nearer caches.
    __builtin_prefetch(pool->next + 512, 1);
    *node = (sn_node){.head = head, .site = site, .oldest = ++pool->clock};
    return node;
}

// The handle of the node just taken.
static inline sn_expr sn_pool_handle(sn_node *node) {
    return (sn_expr){sn_thread_pool.generation, (uintptr_t)node};
}

// Builds a node from as many operands and parameters as `head` says.
sn_expr sn_node_build(uint64_t head, const sn_expr *operands, const int64_t *params, const char *site);

// A node of one operand whose parameters are a list of axes, which may end in SN_END.
sn_expr sn_node_over_axes(sn_node_kind kind, uint32_t code, sn_expr x, sn_ints axes, const char *site);

// If e is kept, this thread's copy of it: `earlier` if that is a node, else a new one. If not, a handle with the tag
// SN_TAG_NONE_.
sn_expr sn_kept_copy(sn_expr e, sn_expr earlier);

#endif
