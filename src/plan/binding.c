// The words, for each leaf in turn:
//   a number:        its tag | exponent << 8 | twin << 32
//   a repeat:        REPEATED | twin << 32
//   another tensor:  its traits | log2(alignment) << ALIGN_SHIFT, its sizes, its strides, and if it is sparse
//                    the first leaf with its pattern
// Then, only if a destination overlaps another tensor, each leaf's group and address.
#include "plan/binding.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/resize.h"

enum {
    KIND_MASK = 7,
    TENSOR = 0,
    REPEATED = 4,
    ALIGN_SHIFT = 3,
    WORDS_A_LEAF = 3 + 2 * SN_MAX_RANK,
    SLOTS_A_LEAF = 4,
    // Up to this many pairs, comparing them all is quicker than sorting.
    FEW_PAIRS = 4096,
};

typedef struct sn_span_of_leaf {
    uintptr_t low, high;
    uint32_t leaf;
    bool written;
} span;

sn_status sn_binding_reserve(sn_binding *binding, size_t count) {
    if (count <= binding->capacity && binding->capacity) return SN_OK;
    size_t capacity = 32;
    while (capacity < count) capacity *= 2;
    if (!sn_resize(&binding->words, capacity * WORDS_A_LEAF, sizeof(uint64_t)) ||
        !sn_resize(&binding->buffers, capacity, sizeof(void *)) ||
        !sn_resize(&binding->params, capacity, sizeof(sn_value)) ||
        !sn_resize(&binding->spans, capacity, sizeof(span)) ||
        !sn_resize(&binding->seen, 2 * capacity * SLOTS_A_LEAF, sizeof(uint64_t)))
        return sn_fail_memory();
    memset(binding->seen, 0, 2 * capacity * SLOTS_A_LEAF * sizeof(uint64_t));
    binding->capacity = capacity;
    return SN_OK;
}

void sn_binding_free(sn_binding *binding) {
    free(binding->words);
    free(binding->buffers);
    free(binding->params);
    free(binding->spans);
    free(binding->seen);
}

static sn_exponent classify_exponent(sn_expr number) {
    static const double special[] = {-2, -1, -0.5, 0.5, 1, 2, 3, 4};
    sn_value value = {.i64 = (int64_t)number.bits_};
    double real = number.tag_ == SN_TAG_REAL_ ? value.f64 : (double)value.i64;
    for (size_t i = 0; i < sizeof special / sizeof *special; i++)
        if (real == special[i]) return (sn_exponent)(SN_EXPONENT_MINUS_2 + i);
    return number.tag_ != SN_TAG_REAL_ && real < 0 ? SN_EXPONENT_NEGATIVE : SN_EXPONENT_OTHER;
}

static inline bool is_sparse(const sn_leaf *leaf) {
    return sn_is_sparse((sn_layout)SN_TRAIT(leaf->traits, SN_TRAIT_LAYOUT));
}

static inline bool same_leaf(sn_expr a, sn_expr b) {
    if (a.tag_ < SN_TAG_NODE_ || b.tag_ < SN_TAG_NODE_) return a.tag_ == b.tag_ && a.bits_ == b.bits_;
    const sn_leaf *x = sn_leaf_at(a);
    const sn_leaf *y = sn_leaf_at(b);
    if (x->data != y->data || x->traits != y->traits) return false;
    if (is_sparse(x) && x->storage->pattern != y->storage->pattern) return false;
    for (int d = 0; d < 2 * SN_TRAIT(x->traits, SN_TRAIT_RANK); d++)
        if (x->dims[d] != y->dims[d]) return false;
    return true;
}

// Equal for the same tensor, and seldom otherwise. Sparse matrices without values span no memory.
static inline uint64_t identity_of(const sn_leaf *leaf) {
    return leaf->low || !is_sparse(leaf) ? leaf->low + 3 * leaf->high : leaf->storage->pattern->identity;
}

static inline uint64_t find_twin(const sn_binding *binding, const sn_expr *leaves, size_t leaf, uint64_t identity) {
    for (size_t i = identity * 0x9e3779b97f4a7c15U >> 40;; i++) {
        uint64_t *entry = &binding->seen[i & (SLOTS_A_LEAF * binding->capacity - 1)];
        if (__builtin_expect(*entry < binding->round, 1)) {
            *entry = binding->round + leaf;
            return leaf;
        }
        if (same_leaf(leaves[*entry - binding->round], leaves[leaf])) return *entry - binding->round;
    }
}

static uint64_t origin_of(sn_expr sparse) {
    return sn_leaf_at(sparse)->storage->pattern->origin;
}

// As find_twin, in the table's other half.
static __attribute__((noinline)) uint64_t first_with_pattern(const sn_binding *binding, const sn_expr *leaves,
                                                             size_t leaf) {
    const size_t slots = SLOTS_A_LEAF * binding->capacity;
    for (size_t i = sn_hash_word(0, origin_of(leaves[leaf]));; i++) {
        uint64_t *entry = &binding->seen[slots + (i & (slots - 1))];
        if (*entry < binding->round) *entry = binding->round + leaf;
        if (origin_of(leaves[*entry - binding->round]) == origin_of(leaves[leaf])) return *entry - binding->round;
    }
}

static int compare_spans(const void *a, const void *b) {
    const span *x = a;
    const span *y = b;
    if (x->low != y->low) return x->low < y->low ? -1 : 1;
    return x->leaf < y->leaf ? -1 : 1;
}

// Sweeps the spans in address order, and groups each run of touching ones that holds a destination.
static __attribute__((noinline)) bool write_groups(sn_binding *binding, size_t leaf_count, size_t span_count) {
    uint64_t *groups = binding->words + binding->word_count;
    for (size_t leaf = 0; leaf < leaf_count; leaf++) {
        groups[2 * leaf] = leaf;
        groups[2 * leaf + 1] = 0;
    }
    span *spans = binding->spans;
    qsort(spans, span_count, sizeof(span), compare_spans);

    bool any = false;
    for (size_t first = 0, end = 0; first < span_count; first = end) {
        uintptr_t high = spans[first].high;
        bool written = spans[first].written;
        for (end = first + 1; end < span_count && spans[end].low < high; end++) {
            if (spans[end].high > high) high = spans[end].high;
            written |= spans[end].written;
        }
        for (size_t i = first + 1; written && i < end; i++) {
            any = true;
            groups[2 * (size_t)spans[i].leaf] = spans[first].leaf;
            groups[2 * (size_t)spans[i].leaf + 1] =
                (uintptr_t)binding->buffers[spans[i].leaf] - (uintptr_t)binding->buffers[spans[first].leaf];
        }
    }
    return any;
}

// Whether any of the distinct tensors' spans touches a destination's, which it marks. With many, it only marks.
static inline bool may_overlap(span *spans, size_t span_count, const sn_form *form, const sn_value *params,
                               const sn_expr *leaves) {
    bool found = form->written_count * span_count > FEW_PAIRS;
    for (size_t w = 0; w < form->written_count; w++) {
        if (leaves[form->written[w]].tag_ < SN_TAG_NODE_) continue;
        span *written = &spans[params[form->written[w]].i64];
        written->written = true;
        for (const span *other = spans; !found && other < spans + span_count; other++)
            found = other->low < written->high && written->low < other->high && other != written;
    }
    return found;
}

static __attribute__((cold)) sn_status fail_freed(const sn_leaf *leaf, const char *site) {
    return sn_fail(SN_ERR_EXPIRED, site, "the storage of a tensor (%s) has been freed",
                   sn_shape_phrase(SN_TRAIT(leaf->traits, SN_TRAIT_RANK), leaf->dims).text);
}

static inline uint64_t *write_tensor(uint64_t *words, const sn_leaf *leaf) {
    uint64_t traits = leaf->traits;
    bool on_gpu = SN_TRAIT(traits, SN_TRAIT_DEVICE) != SN_CPU;
    *words++ = on_gpu ? traits | (uint64_t)__builtin_ctzll((uintptr_t)leaf->data | 16) << ALIGN_SHIFT : traits;
    const int64_t *dims = leaf->dims;
    for (int axis = SN_TRAIT(traits, SN_TRAIT_RANK); axis > 0; axis--) {
        *words++ = (uint64_t)*dims++;
        *words++ = (uint64_t)*dims++;
    }
    return words;
}

sn_status sn_bind_leaves(sn_binding *binding, const sn_form *form, const sn_expr *leaves, const char *site) {
    size_t count = form->leaf_count;
    if (count >= binding->capacity) SN_TRY(sn_binding_reserve(binding, count + 1));
    binding->round += SN_MAX_NODES;
    // A copy stays in registers, where the original would be read again after every store.
    const sn_binding b = *binding;
    uint64_t *words = b.words;
    size_t span_count = 0;
    uint64_t all_traits = 0;
    bool has_power = form->has_power;

    for (size_t i = 0; i < count; i++) {
        sn_expr e = leaves[i];
        if (e.tag_ < SN_TAG_NODE_) {
            uint64_t exponent = has_power ? classify_exponent(e) : SN_EXPONENT_OTHER;
            *words++ = e.tag_ | exponent << 8 | find_twin(&b, leaves, i, e.bits_ ^ e.bits_ >> 32) << 32;
            b.params[i].i64 = (int64_t)e.bits_;
            b.buffers[i] = NULL;
            continue;
        }
        // A tensor has no use for its param, which holds the position of its span instead.
        const sn_leaf *leaf = sn_leaf_at(e);
        if (!sn_storage_is_live(leaf->storage, leaf->generation)) return fail_freed(leaf, site);
        b.buffers[i] = leaf->data;
        uint64_t twin = find_twin(&b, leaves, i, identity_of(leaf));
        if (twin != i) {
            *words++ = REPEATED | twin << 32;
            b.params[i] = b.params[twin];
            continue;
        }
        b.params[i].i64 = (int64_t)span_count;
        b.spans[span_count++] = (span){leaf->low, leaf->high, (uint32_t)i, false};
        all_traits |= leaf->traits;
        words = write_tensor(words, leaf);
        if (is_sparse(leaf)) *words++ = first_with_pattern(binding, leaves, i);
    }
    binding->word_count = (size_t)(words - b.words);
    binding->leaves = leaves;
    binding->has_placeholder = SN_TRAIT(all_traits, SN_TRAIT_PLACEHOLDER);
    if (may_overlap(b.spans, span_count, form, b.params, leaves) && write_groups(binding, count, span_count))
        binding->word_count += 2 * count;
    return SN_OK;
}

static const uint64_t *decode_tensor(const uint64_t *words, sn_bound_leaf *leaf) {
    uint64_t traits = *words++;
    leaf->dtype = (sn_dtype)SN_TRAIT(traits, SN_TRAIT_DTYPE);
    leaf->device = SN_TRAIT(traits, SN_TRAIT_DEVICE);
    leaf->layout = (sn_layout)SN_TRAIT(traits, SN_TRAIT_LAYOUT);
    leaf->read_only = SN_TRAIT(traits, SN_TRAIT_READ_ONLY);
    leaf->align = 1 << (traits >> ALIGN_SHIFT & 7);
    int rank = leaf->geometry.rank = SN_TRAIT(traits, SN_TRAIT_RANK);
    for (int axis = 0; axis < rank; axis++) leaf->geometry.shape[axis] = (int64_t)*words++;
    for (int axis = 0; axis < rank; axis++) leaf->geometry.strides[axis] = (int64_t)*words++;
    if (leaf->layout == SN_DENSE) return words;
    leaf->entries = leaf->geometry.strides[0];
    leaf->wide = leaf->geometry.strides[1] & SN_LEAF_WIDE;
    leaf->repeats = leaf->geometry.strides[1] & SN_LEAF_REPEATS;
    leaf->has_values = !(leaf->geometry.strides[1] & SN_LEAF_NO_VALUES);
    if (sn_is_sparse(leaf->layout)) leaf->pattern = (int)*words++;
    return words;
}

void sn_binding_decode(const sn_binding *binding, sn_bound_leaf *leaves, size_t count) {
    static const sn_dtype number_types[] = {
        [SN_TAG_BOOL_] = SN_BOOL, [SN_TAG_INTEGER_] = SN_I64, [SN_TAG_REAL_] = SN_F64};
    const uint64_t *words = binding->words;
    for (size_t i = 0; i < count; i++) {
        uint64_t kind = *words & KIND_MASK;
        leaves[i] = (sn_bound_leaf){.twin = kind == TENSOR ? (int)i : (int)(*words >> 32), .group = (int)i};
        if (kind == TENSOR) {
            words = decode_tensor(words, &leaves[i]);
            continue;
        }
        if (kind != REPEATED) {
            leaves[i].is_number = true;
            leaves[i].dtype = number_types[kind];
            leaves[i].exponent = (sn_exponent)(*words >> 8 & 255);
        }
        words++;
    }
    for (size_t i = 0; words < binding->words + binding->word_count; i++) {
        leaves[i].group = (int)*words++;
        leaves[i].address = (int64_t)*words++;
    }
}
