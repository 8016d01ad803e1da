// Bindings: all that a plan may know about a form's leaves, as words.
//
// A plan's key is its form, its binding and its settings, and the planner is given nothing else. Addresses and the
// values of numbers are not in it, so a plan cannot depend on anything that its key leaves out.
#ifndef SN_PLAN_BINDING_H
#define SN_PLAN_BINDING_H

#include "base/dtype.h"
#include "expr/form.h"
#include "tensor/geometry.h"

// The exponents that get code of their own. Other negative integers are told apart because integers refuse them.
typedef enum sn_exponent {
    SN_EXPONENT_OTHER,
    SN_EXPONENT_NEGATIVE,
    SN_EXPONENT_MINUS_2,
    SN_EXPONENT_MINUS_1,
    SN_EXPONENT_MINUS_HALF,
    SN_EXPONENT_HALF,
    SN_EXPONENT_1,
    SN_EXPONENT_2,
    SN_EXPONENT_3,
    SN_EXPONENT_4,
} sn_exponent;

// One run's leaves, in buffers that are reused from run to run. Start it zeroed.
typedef struct sn_binding {
    uint64_t *words;
    size_t word_count;
    // By leaf. Whoever runs the plan appends its temporaries and derived numbers.
    void **buffers;
    sn_value *params;
    bool has_placeholder;
    const sn_expr *leaves;

    size_t capacity;
    struct sn_span_of_leaf *spans;
    uint64_t *seen; // hash tables of the leaves so far, then of their patterns: `round` plus a leaf's position
    uint64_t round;
} sn_binding;

// Makes room for this many leaves, buffers or params, keeping the contents.
sn_status sn_binding_reserve(sn_binding *binding, size_t count);
void sn_binding_free(sn_binding *binding);

// Binds `leaves`, which stand in for the form's own, and checks that no storage has been freed.
sn_status sn_bind_leaves(sn_binding *binding, const sn_form *form, const sn_expr *leaves, const char *site);

// One leaf, as its binding tells it.
typedef struct sn_bound_leaf {
    bool is_number;
    sn_dtype dtype; // a number's is bool, i64 or f64
    int twin;       // the first leaf that is the same tensor, or an equal number
    sn_exponent exponent;

    sn_geometry geometry;
    sn_device device;
    sn_layout layout;
    bool read_only;
    int align;       // CUDA only: bytes, up to 16
    int group;       // tensors in different groups do not overlap, unless neither is written
    int64_t address; // in bytes, from that of the group's first
    int64_t entries; // sparse and packed: how many values
    int pattern;     // sparse: the first leaf with this pattern
    bool wide, repeats, has_values;
} sn_bound_leaf;

void sn_binding_decode(const sn_binding *binding, sn_bound_leaf *leaves, size_t count);

#endif
