// The graph: a run's statements with every shape and type worked out, and equal subexpressions made one term.
#ifndef SN_PLAN_GRAPH_GRAPH_H
#define SN_PLAN_GRAPH_GRAPH_H

#include <sinter/runtime.h>

#include "plan/arena.h"
#include "plan/binding.h"
#include "plan/numbers.h"
#include "plan/overlap.h"

// What the caller has set, or a run has found, that changes the plan.
typedef struct sn_settings {
    bool unfused;
    bool unfolded; // a scale factor is one that BLAS must not be given
    sn_products products;
} sn_settings;

// Each kind with its operands; its params.
typedef enum sn_term_kind {
    SN_T_LOAD,       // ; buffer, version (the last statement that may have written there, or -1), offset, strides
    SN_T_NUMBER,     // ; what tells it from other numbers. Its value is in the run's params[slot]
    SN_T_LITERAL,    // ; the bits of an f64 or i64 that may be compiled in
    SN_T_LET,        // x; the statement that made it a temporary's value
    SN_T_MAP,        // operands, each converted to operand_type (but for where's condition)
    SN_T_CAST,       // x
    SN_T_VIEW,       // x; for each axis of x, its index at the origin and then its step along each axis of the result
    SN_T_RESHAPE,    // x
    SN_T_PAD,        // x, and the fill unless it is the lowest value; axis, before
    SN_T_CONCAT,     // x, y; axis, whether they are only some parts of a list
    SN_T_UNWINDOW,   // x; axis, size, step
    SN_T_BOUND,      // index; size. The index, checked and not negative
    SN_T_GATHER,     // x, indices in range; where the indices' axes start in the result, their number, x's axes
    SN_T_INDEX,      // ; a step for each axis
    SN_T_RANDOM,     // seed, offset; whether normal
    SN_T_REDUCE,     // x; the set of axes, which the result keeps with size 1
    SN_T_DOT,        // a, b, as matrices with any batch axes; whether the result drops a's rows, and b's columns
    SN_T_SPARSE,     // the values, unless it is only a pattern; layout, pattern, the values' id or -1
    SN_T_PACKED,     // the same matrix as a gather; as SPARSE
    SN_T_SPARSE_DOT, // b unless it is ones, the values unless they are; pattern, across it, k, whether b is there
} sn_term_kind;

// Elements in memory.
typedef struct sn_place {
    int buffer;
    sn_dtype dtype;
    sn_geometry geometry;
} sn_place;

// Whether a reduction is written out term by term, and why.
typedef enum sn_unrolling { SN_ROLLED, SN_UNROLLED_FEW, SN_UNROLLED_WINDOW } sn_unrolling;

typedef struct sn_term sn_term;
struct sn_term {
    sn_term_kind kind;
    int id; // above those of its operands
    int rank, operand_count, param_count;
    int64_t shape[SN_MAX_RANK];
    sn_term **operands;
    const int64_t *params;
    const sn_op *op;

    sn_dtype dtype, operand_type;
    // A float that takes the type it meets. Until sn_graph_analyse settles it, the type in question reads f64.
    bool weak, weak_operands;
    bool rounded; // its values are those of its dtype exactly, even if that is a half
    bool has_dot; // it is or holds a product
    int slot;     // NUMBER
    sn_exponent exponent;
    sn_term *expansion; // DOT: the same value from elementwise work and a sum, if that may be better
    bool bare;          // DOT: it is all of a statement, but for scale factors
    bool is_triangle;   // GATHER: it packs the lower triangle of a DOT, which the CPU's BLAS can do itself
    sn_term *triangle;  // DOT: NULL, or the GATHER that packs its lower triangle

    // What it is, as a matrix. Work on a sparse one has that layout whatever it does, and must be sampled.
    sn_layout layout;
    int pattern;      // sparse: the first leaf that has it
    bool has_layout;  // it is or holds a sparse or packed matrix
    bool keeps_zeros; // what its layout does not store is zero
    bool linear;      // and it is linear in what is stored

    // From sn_graph_analyse.
    int uses;
    int last_use;     // the last statement that needs it
    int clobbered_at; // the first statement to overwrite memory that it reads
    int work;         // the cost of one element, from operands in memory
    bool reduces;     // that work includes a reduction
    bool swept;       // it leads to a reduction that keeps values between its sweeps
    bool is_reduced;  // it leads to a reduction
    bool apart;       // it is stored, and no larger task joins its kernel
    sn_unrolling unrolling;
    bool is_factor; // of a product of matrices that has become a reduction

    // For scheduling.
    bool stored; // it goes through memory

    const sn_place *home; // where it is, once it has been scheduled
    int home_task;        // the task that put it there
    bool repeated;        // it was found in two steps
    int step;             // one more than the first step that computed it
};

typedef struct sn_statement {
    const char *site;
    sn_term *value;
    sn_term *destination; // a LOAD. NULL where the statement only makes `value` a temporary's
    // A scatter: the GATHER of `destination` that receives `value`, and whether it adds.
    sn_term *scatter;
    bool adds;
    // A number: then the statement adds that times outer(value, value) to the packed matrix with these values.
    sn_term *outer_scale;
    // The temporaries set here that go to memory at once, before what they read is overwritten.
    SN_LIST(sn_term *) early;
} sn_statement;

// What a buffer holds of a sparse operand's pattern. The last two are its sn_compressed, and no array.
typedef enum sn_pattern_part {
    SN_PATTERN_NONE,
    SN_PATTERN_INDICES,
    SN_PATTERN_LINES,
    SN_PATTERN_ALONG,
    SN_PATTERN_ACROSS
} sn_pattern_part;

typedef struct sn_buffer {
    int group;
    int64_t address; // in bytes, within the group
    int align;
    bool read_only;
    int64_t bytes;       // temporaries only
    SN_LIST(int) writes; // in a group's first buffer: the statements that write to the group
    sn_pattern_part part;
    int pattern;
} sn_buffer;

typedef struct sn_graph {
    sn_arena *arena;
    sn_settings settings;
    sn_device device;
    int now; // the statement that new terms belong to
    bool analysed;
    bool wide; // some index may not fit 31 bits
    // What a refusal is blamed on.
    const char *site, *doing;

    SN_LIST(sn_term *) terms;
    SN_LIST(sn_statement) statements;
    SN_LIST(sn_buffer) buffers; // one for each leaf, then the temporaries
    int leaf_count;
    const sn_bound_leaf *leaves;
    SN_LIST(sn_number_step) numbers;
    SN_LIST(int) scales;        // f64 params that this plan is right for only if they are of ordinary size
    SN_LIST(sn_term *) queries; // the values that the form asks about
    sn_table known_terms, known_numbers;
} sn_graph;

// Builds the graph of a form, or escapes with the reason that it is refused. `arena`, `settings` and `site` are set.
void sn_graph_build(sn_graph *graph, const sn_form *form, const sn_binding *binding);

// Settles weak types, counts uses, and marks the terms that must or had better go through memory.
void sn_graph_analyse(sn_graph *graph);

// Whether computing a value beforehand beats doing this much work for it so many times.
bool sn_worth_storing(const sn_graph *graph, int work, int64_t repeats);

// Makes a term, or the smaller one that it broadcasts, go through memory. Returns false if that would change nothing.
bool sn_cut(sn_term *term);

_Noreturn void sn_refuse(const sn_graph *graph, sn_status status, const char *format, ...) SN_PRINTF(3);

// A new buffer, with a contiguous place that fills it.
sn_place sn_graph_temporary(sn_graph *graph, sn_dtype dtype, int rank, const int64_t *shape);
sn_region sn_place_region(const sn_graph *graph, const sn_place *place);
bool sn_places_overlap(const sn_graph *graph, const sn_place *a, const sn_place *b);
// The alignment in bytes, up to 16, of the element at `offset`.
int sn_graph_align(const sn_graph *graph, int buffer, int64_t offset, sn_dtype dtype);

// The param that holds a number, or a constant of the plan, as `type`.
int sn_number_slot(sn_graph *graph, const sn_term *number, sn_dtype type);
int sn_constant_slot(sn_graph *graph, int64_t value, sn_dtype type);

// Whether products go to the BLAS library itself, even where Sinter's own code is quicker.
static inline bool sn_wants_plain_blas(const sn_graph *graph) {
    return graph->settings.unfused || graph->settings.products != SN_PRODUCTS_AUTO;
}

static inline int64_t sn_term_count(const sn_term *term) {
    return sn_shape_count(term->rank, term->shape);
}

static inline bool sn_term_is_number(const sn_term *term) {
    return term->kind == SN_T_NUMBER || term->kind == SN_T_LITERAL;
}

static inline bool sn_term_is_op(const sn_term *term, sn_op_id op) {
    return term->kind == SN_T_MAP && term->op->id == op;
}

static inline bool sn_term_is_product(const sn_term *term) {
    return term->kind == SN_T_DOT || term->kind == SN_T_SPARSE_DOT;
}

// The dtype in which a term goes through memory without loss.
static inline sn_dtype sn_term_stored_type(const sn_term *term) {
    return sn_is_half(term->dtype) && !term->rounded ? SN_F32 : term->dtype;
}

// The first operand of a term that only rearranges it, or NULL.
static inline sn_term *sn_term_viewed(const sn_term *term) {
    return term->kind == SN_T_VIEW || term->kind == SN_T_RESHAPE || term->kind == SN_T_LET ? term->operands[0] : NULL;
}

static inline int sn_load_version(const sn_term *load) {
    return (int)load->params[1];
}

#endif
