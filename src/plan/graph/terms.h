// Making terms. Each function checks its operands, refuses with a message, and returns the one term of that value.
#ifndef SN_PLAN_GRAPH_TERMS_H
#define SN_PLAN_GRAPH_TERMS_H

#include "plan/graph/graph.h"

// An operand, with the name that the caller gave it or NULL.
typedef struct sn_operand {
    sn_term *term;
    const char *name;
} sn_operand;

// "A", or else "the second operand".
const char *sn_operand_label(const sn_operand *operands, int which, int count);

#define SN_SHAPE_OF(term) (sn_shape_phrase((term)->rank, (term)->shape).text)

// terms.c: the graph's one copy of `draft`.
sn_term *sn_term_intern(sn_graph *graph, const sn_term *draft);
// Notes whether the indices into a term that will be computed need 64 bits.
void sn_note_size(sn_graph *graph, const sn_term *term);
// x as the value of a temporary that the current statement sets.
sn_term *sn_term_let(sn_graph *graph, sn_term *x);
// A draft with the shape and type of x.
sn_term sn_draft_like(sn_term_kind kind, const sn_term *x);
// The elements as they are after the statements so far.
sn_term *sn_term_load(sn_graph *graph, const sn_place *place);
sn_place sn_load_place(const sn_term *load);
// A search through a group's writes takes the distant ones to overlap, which is safe and keeps planning linear. From a
// statement back to the version of a load in it, there are fewer than twice this many.
enum { SN_NEAR_WRITES = 32 };
// How many of a group's writes come before this statement.
int sn_writes_before(const sn_buffer *group, int statement);
// The axis from 0, or a refusal.
int sn_checked_axis(const sn_graph *graph, int64_t axis, const sn_term *x);
// A bit for each listed axis, or for all if there are none.
unsigned sn_checked_axes(const sn_graph *graph, sn_ints axes, const sn_term *x);
// Grows *rank and `shape` to take `other` in as NumPy would, and says whether it can.
bool sn_broadcast_shape(int *rank, int64_t *shape, int other_rank, const int64_t *other);

// scalars.c
sn_term *sn_term_leaf_number(sn_graph *graph, int leaf, const sn_bound_leaf *bound);
sn_term *sn_term_size(sn_graph *graph, int64_t size);
sn_term *sn_term_integer(sn_graph *graph, int64_t literal);
sn_term *sn_term_real(sn_graph *graph, double literal);
// Makes each run check the sign of an integer's exponent, if that is worked out on the host and so not in the binding.
void sn_guard_exponent(sn_graph *graph, const sn_term *exponent);
// `op` on numbers alone, or NULL where that is a kernel's work.
sn_term *sn_term_arithmetic(sn_graph *graph, const sn_op *op, sn_term *const *operands);

// elementwise.c
sn_term *sn_term_map(sn_graph *graph, const sn_op *op, const sn_operand *operands);
sn_term *sn_term_unary(sn_graph *graph, const sn_op *op, sn_term *x);
sn_term *sn_term_binary(sn_graph *graph, const sn_op *op, sn_term *x, sn_term *y);
// The first of two operands, in the shape that both broadcast to.
sn_term *sn_term_stretch(sn_graph *graph, const sn_operand *operands);
sn_term *sn_term_cast(sn_graph *graph, sn_term *x, sn_dtype dtype);
sn_term *sn_term_floating(sn_graph *graph, sn_term *x);
// A cast that is a term of its own even if it changes nothing, and so can be given a place of its own.
sn_term *sn_term_copy(sn_graph *graph, sn_term *x, sn_dtype dtype);
// Sets the draft's dtype, operand_type and both weak flags to the common type of some terms.
void sn_draft_promote(sn_term *draft, sn_term *const *terms, int count);

// views.c
sn_term *sn_term_view(sn_graph *graph, sn_term *x, sn_view_kind kind, sn_ints arguments);
// What a geometry over a VIEW term's operand becomes over the view.
sn_geometry sn_geometry_through(const sn_geometry *geometry, const sn_term *view);
// x seen through the VIEW term `view`, in place of that term's own operand.
sn_term *sn_term_review(sn_graph *graph, sn_term *x, const sn_term *view);
sn_term *sn_term_reshape(sn_graph *graph, sn_term *x, int rank, const int64_t *shape);
// x as the right side of an assignment to this shape, or NULL if it does not fit.
sn_term *sn_term_fitted(sn_graph *graph, sn_term *x, int rank, const int64_t *shape);
bool sn_term_is_transpose(const sn_term *term);
// A number in the shape and type of `like`.
sn_term *sn_term_filled(sn_graph *graph, sn_term *number, const sn_term *like);
// Whether the term's elements lie in memory already, and where.
bool sn_term_place(const sn_term *term, sn_place *place);

// indexing.c
sn_term *sn_term_pad(sn_graph *graph, sn_term *x, sn_term *fill, int64_t axis, int64_t before, int64_t after);
sn_term *sn_term_concat(sn_graph *graph, const sn_operand *parts, int count, int64_t axis, bool of_longer_list);
sn_term *sn_term_unwindow(sn_graph *graph, sn_term *x, int axis, int64_t size, int64_t step, int64_t length);
sn_term *sn_term_gather(sn_graph *graph, const sn_operand *operands, sn_ints axes, bool in_front);
// A gather from the first `count` axes, by indices of one shape that are known to be in range.
sn_term *sn_term_pick(sn_graph *graph, sn_term *x, sn_term *const *indices, int count);
sn_term *sn_term_index(sn_graph *graph, const sn_term *like, unsigned axes);
sn_term *sn_term_random(sn_graph *graph, const sn_term *like, sn_term *seed, sn_term *offset, bool normal);

// reductions.c. `flags` are those of SN_REDUCE_CODE.
int64_t sn_count_along(const sn_term *x, unsigned axes);
// How many elements go into each one of a REDUCE term.
static inline int64_t sn_reduced_count(const sn_term *reduce) {
    return sn_count_along(reduce->operands[0], (unsigned)reduce->params[0]);
}
// Combines a dense x in its own dtype. For a sum or a product that is a float, i32 or i64.
sn_term *sn_term_fold(sn_graph *graph, const sn_op *op, sn_term *x, unsigned axes, unsigned flags);
// The same as NumPy has it, with i64 for a sum or product of integers.
sn_term *sn_term_reduce(sn_graph *graph, const sn_op *op, sn_term *x, unsigned axes, unsigned flags);
// `result` in the shape that reducing x gives.
sn_term *sn_term_as_reduced(sn_graph *graph, sn_term *result, const sn_term *x, unsigned axes, unsigned flags);

// statistics.c: the variance of floats, and the position of the maximum or the minimum.
sn_term *sn_term_variance(sn_graph *graph, sn_term *x, unsigned axes, unsigned flags);
sn_term *sn_term_position(sn_graph *graph, const sn_op *op, sn_term *x, unsigned axes, unsigned flags);

// products.c
sn_term *sn_term_dot(sn_graph *graph, const sn_operand *operands);

// A CPU combines so few elements sooner than it would transpose them.
enum { SN_FEW_TERMS = 4 };

// windows.c: sets `swept`, once uses are counted.
void sn_mark_sweeps(const sn_graph *graph);
// What is best for a REDUCE term, if the kernel has room.
sn_unrolling sn_choose_unrolling(const sn_graph *graph, const sn_term *reduce);
// What lies under x's elementwise work, and says most about how its elements lie. It has x's shape.
const sn_term *sn_term_source(const sn_term *x);

// layouts.c. `like` has the shape, dtype, layout and pattern; `values` is NULL for a pattern.
sn_term *sn_term_structured(sn_graph *graph, sn_term *values, const sn_term *like);
sn_term *sn_structured_values(const sn_graph *graph, const sn_term *matrix);
sn_term *sn_structured_transposed(sn_graph *graph, const sn_term *matrix);
// The `length` elements of a sparse matrix whose column is `offset` more than their row, as a dense vector.
sn_term *sn_sparse_diagonal(sn_graph *graph, sn_term *matrix, int64_t offset, int64_t length);
// Gives a new term the layout that its operands lead to, or refuses it.
void sn_inherit_layout(const sn_graph *graph, sn_term *term);
_Noreturn void sn_refuse_dense(const sn_graph *graph, const char *why);

// sample.c: x at the stored positions of `matrix`, as a vector or a single value.
sn_term *sn_term_sample(sn_graph *graph, sn_term *x, const sn_term *matrix);
// Refuses work on a sparse matrix whose result is not sparse.
void sn_check_sparse(const sn_graph *graph, const sn_term *x);
// Sparse x times a vector or matrix, or times ones if b is NULL.
sn_term *sn_term_sparse_product(sn_graph *graph, sn_term *x, sn_term *b);
// The axes that are summed over go away.
sn_term *sn_term_sparse_sum(sn_graph *graph, sn_term *x, unsigned axes);

// A statement of the form destination = alpha * dot + beta * destination.
typedef struct sn_bare_product {
    sn_term *dot;
    sn_term *alpha, *beta; // numbers. beta is NULL where the destination is not read
    bool transposed;       // the statement has the product's transpose
    bool is_triangle;      // the statement has its lower triangle, and the destination is the values of a packed matrix
    bool shared;           // something else needs the product too
    sn_term *bias;         // only in a layer, and then perhaps NULL
    bool rectifies;        // only in a layer
} sn_bare_product;
bool sn_match_bare_product(sn_graph *graph, const sn_statement *statement, sn_bare_product *match);
// A layer is destination = dot + bias, relu(dot) or relu(dot + bias), all of one dtype, with no part needed elsewhere.
bool sn_match_layer(sn_graph *graph, const sn_statement *statement, sn_bare_product *match);
// The packed operand of a matrix-vector product that BLAS can take as it is, or NULL.
const sn_term *sn_packed_operand(const sn_graph *graph, const sn_term *dot);
// Rewrites a statement on a whole symmetric matrix as BLAS's rank-one update, if it is one.
bool sn_match_packed_update(sn_graph *graph, sn_statement *statement);
// Makes the plan hold only while this number is of ordinary size. Returns its f64 param.
int sn_guard_scale(sn_graph *graph, const sn_term *factor);

#endif
