// The words, for each leaf in turn:
//   a number:        its tag | exponent << 8 | twin << 32
//   a repeat:        REPEATED | twin << 32
//   another tensor:  its traits | log2(alignment) << ALIGN_SHIFT, its sizes, its strides
// Then, only if a destination overlaps another tensor, each leaf's group and address.
#include "plan/binding.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/resize.h"

enum {
    KIND_MASK = 7,
    TENSOR = 0,
    REPEATED = 4,
    ALIGN_SHIFT = 3,
    WORDS_A_LEAF = 3 + 2 * SN_MAX_RANK,
    // Up to this many pairs, comparing them all is quicker than sorting.
    FEW_PAIRS = 4096,
};

typedef struct sn_span_of_leaf {
    uintptr_t low, high;
    size_t leaf;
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
        !sn_resize(&binding->seen, 4 * capacity, sizeof(uint64_t)))
        return sn_fail_memory();
    memset(binding->seen, 0, 4 * capacity * sizeof(uint64_t));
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

static bool same_leaf(sn_expr a, sn_expr b) {
    if (sn_expr_is_number(a) || sn_expr_is_number(b)) return a.tag_ == b.tag_ && a.bits_ == b.bits_;
    const sn_leaf *x = sn_leaf_at(a);
    const sn_leaf *y = sn_leaf_at(b);
    return x->data == y->data && x->traits == y->traits &&
           memcmp(x->dims, y->dims, 2 * sizeof(int64_t) * (size_t)SN_TRAIT(x->traits, SN_TRAIT_RANK)) == 0;
}

static inline size_t find_twin(sn_binding *binding, const sn_expr *leaves, size_t leaf, uint64_t identity) {
    size_t mask = 4 * binding->capacity - 1;
    for (size_t i = identity * 0x9e3779b97f4a7c15U >> 40;; i++) {
        uint64_t *entry = &binding->seen[i & mask];
        if (*entry < binding->round) {
            *entry = binding->round + leaf;
            return leaf;
        }
        if (same_leaf(leaves[*entry - binding->round], leaves[leaf])) return *entry - binding->round;
    }
}

static int compare_spans(const void *a, const void *b) {
    const span *x = a;
    const span *y = b;
    if (x->low != y->low) return x->low < y->low ? -1 : 1;
    return x->leaf < y->leaf ? -1 : 1;
}

// Sweeps the spans in address order, and groups each run of touching ones that holds a destination.
static bool write_groups(sn_binding *binding, size_t leaf_count, size_t span_count) {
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
            groups[2 * spans[i].leaf] = spans[first].leaf;
            groups[2 * spans[i].leaf + 1] =
                (uintptr_t)binding->buffers[spans[i].leaf] - (uintptr_t)binding->buffers[spans[first].leaf];
        }
    }
    return any;
}

// On entry there is a span for each leaf: a repeat's is empty and names its twin.
static void bind_overlaps(sn_binding *binding, const sn_form *form) {
    span *spans = binding->spans;
    bool few = form->written_count * form->leaf_count <= FEW_PAIRS;
    size_t touching = 0;
    for (size_t w = 0; w < form->written_count; w++) {
        span *written = &spans[spans[form->written[w]].leaf];
        written->written = true;
        for (size_t i = 0; few && i < form->leaf_count; i++)
            touching += spans[i].low < written->high && written->low < spans[i].high && &spans[i] != written;
    }
    if (few && !touching) return;

    size_t count = 0;
    for (size_t i = 0; i < form->leaf_count; i++)
        if (spans[i].low != spans[i].high) spans[count++] = spans[i];
    if (write_groups(binding, form->leaf_count, count)) binding->word_count += 2 * form->leaf_count;
}

sn_status sn_bind_leaves(sn_binding *binding, const sn_form *form, const sn_expr *leaves, const char *site) {
    size_t count = form->leaf_count;
    if (count >= binding->capacity) SN_TRY(sn_binding_reserve(binding, count + 1));
    binding->round += SN_MAX_NODES;
    uint64_t *words = binding->words;
    uint64_t all_traits = 0;

    for (size_t i = 0; i < count; i++) {
        sn_expr e = leaves[i];
        if (sn_expr_is_number(e)) {
            uint64_t exponent = form->has_power ? classify_exponent(e) : SN_EXPONENT_OTHER;
            *words++ = e.tag_ | exponent << 8 | find_twin(binding, leaves, i, e.bits_ ^ e.bits_ >> 32) << 32;
            binding->params[i].i64 = (int64_t)e.bits_;
            binding->buffers[i] = NULL;
            binding->spans[i] = (span){.leaf = i};
            continue;
        }
        const sn_leaf *leaf = sn_leaf_at(e);
        if (!sn_storage_is_live(leaf->storage, leaf->generation))
            return sn_fail(SN_ERR_EXPIRED, site, "a %s tensor's storage has been freed",
                           sn_shape_phrase(SN_TRAIT(leaf->traits, SN_TRAIT_RANK), leaf->dims).text);
        binding->params[i].i64 = 0;
        binding->buffers[i] = leaf->data;
        size_t twin = find_twin(binding, leaves, i, leaf->low + 3 * leaf->high);
        if (twin != i) {
            *words++ = REPEATED | twin << 32;
            binding->spans[i] = (span){.leaf = twin};
            continue;
        }
        binding->spans[i] = (span){leaf->low, leaf->high, i, false};
        all_traits |= leaf->traits;
        bool on_gpu = SN_TRAIT(leaf->traits, SN_TRAIT_DEVICE) != SN_CPU;
        *words++ = leaf->traits | (uint64_t)(on_gpu ? __builtin_ctzll((uintptr_t)leaf->data | 16) : 0) << ALIGN_SHIFT;
        for (int d = 0; d < SN_TRAIT(leaf->traits, SN_TRAIT_RANK); d++, words += 2)
            memcpy(words, leaf->dims + 2 * (size_t)d, 16);
    }
    binding->word_count = (size_t)(words - binding->words);
    binding->has_placeholder = SN_TRAIT(all_traits, SN_TRAIT_PLACEHOLDER);
    bind_overlaps(binding, form);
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
