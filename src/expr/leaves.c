// The ends of a tree: tensors, numbers, temporaries, names and errors.
#include <inttypes.h>
#include <string.h>

#include <sinter/run.h>

#include "base/dtype.h"
#include "base/error.h"
#include "expr/node.h"

sn_expr sn_expr_failed(sn_status status) {
    return (sn_expr){SN_TAG_ERROR_, sn_error_save(status)};
}

sn_expr sn_expr_bool(bool value) {
    return SN_BOOL_(value);
}

sn_expr sn_expr_integer(int64_t value) {
    return SN_INTEGER_(value);
}

sn_expr sn_expr_unsigned(uint64_t value) {
    if (value <= INT64_MAX) return SN_INTEGER_(value);
    return sn_expr_failed(sn_fail(SN_ERR_DTYPE, NULL, "the integer %" PRIu64 " is out of range for i64", value));
}

sn_expr sn_expr_real(double value) {
    return SN_REAL_(value);
}

// The statement that uses it says where.
static sn_expr not_a_tensor(void) {
    return (sn_expr){SN_TAG_NONE_, SN_NOT_A_TENSOR};
}

static uint64_t trait(int value, int which) {
    return (uint64_t)value << 8 * which;
}

// A sparse or packed matrix spans its values. In place of strides it has their count and its pattern's flags.
static bool describe_values(const sn_tensor *tensor, sn_leaf *leaf) {
    if (tensor->rank != 2 || !sn_is_float(tensor->dtype)) return false;
    leaf->dims[2] = leaf->dims[3] = 0;
    if (sn_is_packed(tensor->layout)) {
        if (tensor->shape[0] != tensor->shape[1] || (uint64_t)tensor->shape[0] > INT32_MAX) return false;
        leaf->dims[2] = sn_packed_count(tensor->shape[0]);
        if (leaf->dims[2] && !tensor->data) return false;
    } else if (!tensor->storage_) {
        return false;
    } else if (sn_storage_is_live(tensor->storage_, tensor->generation_)) {
        const sn_pattern *pattern = tensor->storage_->pattern;
        if (!pattern) return false;
        leaf->dims[2] = pattern->count;
        leaf->dims[3] =
            pattern->wide * SN_LEAF_WIDE | pattern->repeats * SN_LEAF_REPEATS | !tensor->data * SN_LEAF_NO_VALUES;
    }
    leaf->low = leaf->dims[2] ? (uintptr_t)tensor->data : 0;
    leaf->high = leaf->low ? leaf->low + (size_t)leaf->dims[2] * sn_element_size(tensor->dtype) : 0;
    return true;
}

sn_expr sn_expr_tensor(const sn_tensor *tensor) {
    if (tensor && tensor->error_) return (sn_expr){SN_TAG_ERROR_, tensor->error_};
    if (!tensor || (unsigned)tensor->rank > SN_MAX_RANK || (unsigned)tensor->dtype >= SN_DTYPE_COUNT ||
        (unsigned)tensor->device > UINT16_MAX || (unsigned)tensor->layout > SN_PACKED_UPPER)
        return not_a_tensor();

    int rank = tensor->rank;
    sn_node *node = sn_pool_take(sn_head(SN_N_LEAF, 0, (int)(sizeof(sn_leaf) / sizeof(int64_t)) + 2 * rank, 0), NULL);
    if (!node) return sn_expr_failed(sn_fail_memory());
    sn_leaf *leaf = (sn_leaf *)node->operands;

    uint64_t below = 0;
    uint64_t above = 1;
    bool empty = false;
    for (int axis = 0; axis < rank; axis++) {
        int64_t size = leaf->dims[axis] = tensor->shape[axis];
        int64_t stride = leaf->dims[rank + axis] = tensor->strides[axis];
        uint64_t reach = ((uint64_t)size - 1) * (uint64_t)stride;
        if (stride < 0)
            below -= reach;
        else
            above += reach;
        empty |= size <= 0;
    }

    size_t element = sn_element_size(tensor->dtype);
    leaf->data = tensor->data;
    leaf->low = empty ? 0 : (uintptr_t)tensor->data - below * element;
    leaf->high = empty ? 0 : (uintptr_t)tensor->data + above * element;
    if (tensor->layout == SN_DENSE ? !tensor->data && !empty : !describe_values(tensor, leaf)) return not_a_tensor();
    leaf->storage = tensor->storage_;
    leaf->generation = tensor->generation_;
    leaf->traits = trait(rank, SN_TRAIT_RANK) | trait((int)tensor->dtype, SN_TRAIT_DTYPE) |
                   trait((int)tensor->layout, SN_TRAIT_LAYOUT) | trait(tensor->read_only, SN_TRAIT_READ_ONLY) |
                   trait(tensor->placeholder_, SN_TRAIT_PLACEHOLDER) | trait(tensor->device, SN_TRAIT_DEVICE);
    return sn_pool_handle(node);
}

// e's node if it is of this kind. A kept expression is copied to this thread to find out.
static sn_node *node_of_kind(sn_expr *e, sn_node_kind kind) {
    *e = sn_pool_use(*e, NULL);
    return e->tag_ >= SN_TAG_NODE_ && SN_HEAD_KIND(sn_node_at(*e)->head) == kind ? sn_node_at(*e) : NULL;
}

bool sn_expr_is_tensor(sn_expr e, sn_tensor *tensor) {
    if (!node_of_kind(&e, SN_N_LEAF)) return false;
    if (!tensor) return true;
    const sn_leaf *leaf = sn_leaf_at(e);
    *tensor = (sn_tensor){
        .data = leaf->data,
        .rank = SN_TRAIT(leaf->traits, SN_TRAIT_RANK),
        .dtype = (sn_dtype)SN_TRAIT(leaf->traits, SN_TRAIT_DTYPE),
        .device = SN_TRAIT(leaf->traits, SN_TRAIT_DEVICE),
        .layout = (sn_layout)SN_TRAIT(leaf->traits, SN_TRAIT_LAYOUT),
        .read_only = SN_TRAIT(leaf->traits, SN_TRAIT_READ_ONLY),
        .placeholder_ = SN_TRAIT(leaf->traits, SN_TRAIT_PLACEHOLDER),
        .storage_ = (sn_storage *)leaf->storage,
        .generation_ = leaf->generation,
    };
    for (int axis = 0; axis < tensor->rank; axis++) {
        tensor->shape[axis] = leaf->dims[axis];
        tensor->strides[axis] = tensor->layout == SN_DENSE ? leaf->dims[tensor->rank + axis] : 0;
    }
    return true;
}

sn_expr sn_temp(void) {
    return sn_node_build(sn_head(SN_N_TEMP, 0, 0, 0), NULL, NULL, NULL);
}

sn_expr sn_expr_named(const char *name, sn_expr x, const char *site) {
    size_t length = name ? strnlen(name, SN_MAX_NAME + 1) : 0;
    if (length == 0) return sn_expr_failed(sn_fail(SN_ERR_ARGUMENT, site, "as: the name is empty"));
    if (length > SN_MAX_NAME)
        return sn_expr_failed(sn_fail(SN_ERR_LIMIT, site, "as: a name is longer than %d bytes", SN_MAX_NAME));
    int64_t text[SN_MAX_PARAMS] = {0};
    memcpy(text, name, length);
    sn_expr_unname(&x);
    // Each name gets a leaf of its own, since a prepared plan may replace one and not the other.
    sn_node *leaf = node_of_kind(&x, SN_N_LEAF);
    if (leaf) x = sn_node_build(leaf->head, NULL, sn_node_params(leaf), NULL);
    return sn_node_build(sn_head(SN_N_NAMED, 1, (int)(length / sizeof(int64_t)) + 1, 0), &x, text, site);
}

const char *sn_expr_unname(sn_expr *e) {
    sn_node *node = node_of_kind(e, SN_N_NAMED);
    if (!node) return NULL;
    *e = node->operands[0];
    return (const char *)sn_node_params(node);
}
