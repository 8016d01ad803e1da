// The state of one attempt at lowering, shared by the files of this folder. A value is an instruction's position.
#ifndef SN_PLAN_LOWER_LOWERING_H
#define SN_PLAN_LOWER_LOWERING_H

#include "plan/graph/terms.h"
#include "plan/lower/lower.h"

// An index: constant + sum(steps[d] * coordinate[d]) + the value `shift`, if that is not SN_NONE.
typedef struct sn_affine {
    int64_t constant, shift, steps[SN_MAX_DIMS];
} sn_affine;
#define SN_AFFINE(value) ((sn_affine){.constant = (value), .shift = SN_NONE})

// A bit for each of SN_MAX_DIMS steps that is not 0.
static inline uint32_t sn_moving_dims(const int64_t *steps) {
    uint32_t dims = 0;
    for (int d = 0; d < SN_MAX_DIMS; d++) dims |= (uint32_t)(steps[d] != 0) << d;
    return dims;
}

// An element of a term, as a function of the space. Points are interned, and so compared by address.
typedef struct sn_point {
    int64_t guard; // SN_NONE, or the value that is 0 where the indices may be out of range
    // The row-major position, where that is simpler than the indices that were divided out of it.
    int64_t has_position;
    sn_affine position;
    sn_affine at[SN_MAX_RANK];
} sn_point;

// A load or store that has been emitted.
typedef struct sn_touch {
    int instr;
    int statement; // stores
    sn_term *term; // loads of the caller's memory
    sn_region region;
} sn_touch;

typedef struct sn_lowering {
    sn_graph *graph;
    sn_arena *arena;
    jmp_buf stop;
    sn_outcome outcome;
    sn_space *space;
    bool again; // it stopped because the space has changed
    sn_dtype index_type;

    const sn_task *task;
    int old_tasks; // how many have been lowered before
    bool is_new;
    const sn_point *origin; // the task's own point
    sn_table instrs, points, values, visits;
    SN_LIST(sn_touch) loads, stores;
    int reduce_count, largest;
    int unrolling; // how many unrolled reductions the current term is inside
} sn_lowering;

// emit.c: instructions, each made once.
_Noreturn void sn_lowering_stop(sn_lowering *l, sn_verdict verdict);
sn_instr sn_instr_of(sn_instr_kind kind, sn_dtype type, int a, int b, int c);
int sn_emit(sn_lowering *l, sn_instr instr, const sn_access *access);
int sn_emit_op(sn_lowering *l, const sn_op *op, int a, int b);
int sn_emit_select(sn_lowering *l, int condition, int a, int b);
// A constant that may be compiled in, of a register type.
int sn_emit_literal(sn_lowering *l, sn_dtype type, double value);
int sn_emit_lowest(sn_lowering *l, sn_dtype dtype);
int sn_emit_param(sn_lowering *l, sn_dtype type, int slot);
int sn_emit_size(sn_lowering *l, sn_dtype type, int64_t size);
// Converts a value of the dtype `from`. A half is rounded to only if `rounds`.
int sn_emit_cast(sn_lowering *l, int value, sn_dtype from, sn_dtype to, bool rounds);
bool sn_value_is_zero(const sn_lowering *l, int value);
sn_dtype sn_value_type(const sn_lowering *l, int value);
bool sn_value_depends(const sn_lowering *l, int value, int input);

// finish.c: marks in `live` all that the instructions marked there read.
void sn_draft_spread(const sn_draft *draft, bool *live);

// index_map.c: indices and points.
void sn_affine_add(sn_lowering *l, sn_affine *sum, const sn_affine *x, int64_t factor);
bool sn_affine_within(const sn_lowering *l, const sn_affine *x, int64_t size);
int sn_affine_value(sn_lowering *l, const sn_affine *x);
sn_access sn_affine_access(const sn_affine *x);
// Leaves the remainder in *x, and returns the quotient. The divisor may be compiled in.
sn_affine sn_affine_divide(sn_lowering *l, sn_affine *x, int64_t divisor);
// Conditions are values, or these two where the answer is known.
enum { SN_ALWAYS = SN_NONE, SN_NEVER = -2 };
int sn_affine_compare(sn_lowering *l, const sn_affine *x, int64_t bound, bool below);
int sn_both(sn_lowering *l, int a, int b);

sn_affine sn_space_coordinate(const sn_space *space, int axis);
void sn_space_add_axis(sn_space *space, int64_t size);
// The interned form of a point of `term`.
const sn_point *sn_point_intern(sn_lowering *l, const sn_point *point, const sn_term *term);
sn_affine sn_point_position(sn_lowering *l, const sn_point *point, const sn_term *term);
// The point of `operand` that broadcasts to axes `end` - rank to `end` - 1 of a point of `term`.
const sn_point *sn_point_broadcast(sn_lowering *l, const sn_point *point, const sn_term *term, int end,
                                   const sn_term *operand);
const sn_point *sn_point_through_view(sn_lowering *l, const sn_point *point, const sn_term *view);
const sn_point *sn_point_through_reshape(sn_lowering *l, const sn_point *point, const sn_term *reshape);
// The point of a reduction's operand, or NULL if the reduction does not fit this space.
const sn_point *sn_point_into_reduce(sn_lowering *l, const sn_point *point, const sn_term *reduce);
// The point of element number `which` among those that go into a point of an unrolled reduction.
const sn_point *sn_point_of_element(sn_lowering *l, const sn_point *point, const sn_term *reduce, int64_t which);

// seams.c. x runs from `least` to `greatest` and is compared with `bound`; or it is divided.
void sn_note_edge(sn_lowering *l, const sn_affine *x, int64_t least, int64_t greatest, int64_t bound);
void sn_note_period(sn_lowering *l, const sn_affine *x, int64_t divisor);

// memory.c: loads and stores, and the rules for their overlap. `term` gives the shape.
int sn_lower_load(sn_lowering *l, sn_term *term, const sn_place *place, int version, const sn_point *point);
// An element of a PACKED term, or SN_NONE if it has to be gathered from the values.
int sn_lower_packed_load(sn_lowering *l, const sn_term *matrix, const sn_point *point);
void sn_lower_store(sn_lowering *l, int value);

// values.c, and moves.c for the terms that move, pick or make up elements.
int sn_lower_as(sn_lowering *l, sn_term *term, const sn_point *point, sn_dtype type, bool rounds);
int sn_lower_move(sn_lowering *l, sn_term *term, const sn_point *point);

#endif
