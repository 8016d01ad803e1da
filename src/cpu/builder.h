// The state of a compilation, and the calls that append to a program.
//
// compile.c decides which instructions each sweep computes, emit.c turns one instruction into codes or a step, and
// reduce.c does so for a reduction. builder.c tracks where each value is, prefetch.c looks ahead in large operands, and
// slots.c lays out the workspace.
#ifndef SN_CPU_BUILDER_H
#define SN_CPU_BUILDER_H

#include "cpu/opcodes.h"
#include "cpu/program.h"

// A tile's worth of elements in a place, with the bytes between them along the tile's two dimensions.
typedef struct sn_cpu_home {
    int place; // or SN_NONE
    int size;
    int64_t y_step, x_step;
    const int32_t *columns; // as a step's from_columns, or NULL
} sn_cpu_home;

typedef struct sn_cpu_value {
    uint32_t dims;
    int uses;       // that this sweep has yet to emit
    int last_sweep; // that reads it without computing it
    sn_cpu_home home;
    sn_cpu_home spread; // a copy that repeats it over `spread_shape`
    sn_cpu_shape spread_shape;
    bool is_bf16;                   // it is known to need no rounding to that type
    bool is_stored;                 // its home is the destination of its one reader
    bool is_deferred;               // a scaled vector that its one reader may compute in passing
    bool is_in_window, ends_window; // a pooling's step computes it: on the way, or as its result
} sn_cpu_value;

// What slots.c needs to know of a place.
typedef struct sn_cpu_slot {
    int64_t bytes;
    bool lasts; // its contents are needed after the tile's steps have run
} sn_cpu_slot;

typedef struct sn_cpu_builder {
    sn_program *program;
    const sn_kernel *kernel;
    const sn_cpu_tiling *tiling;
    uint32_t all_dims, row_dims;
    int sweep;
    sn_cpu_value *values; // by instruction
    sn_cpu_slot *slots;   // by place

    // The chain that is being written. Other steps that are added meanwhile run before it.
    bool chain_is_open;
    uint32_t chain_dims;
    int lane_bytes, first_code;
    int running; // the instruction whose value the registers hold, or SN_NONE
} sn_cpu_builder;

static const sn_cpu_view no_view = {0}; // for an operand that a code lacks

// One instruction adds no more than this many codes, steps or places.
enum { SN_CPU_GROWTH = 16 };

// The bytes of the lane that holds a value of this type.
static inline int sn_cpu_lane_of(const sn_cpu_builder *builder, sn_dtype type) {
    return builder->program->in_bytes ? 1 : sn_cpu_lane_bytes(type);
}

sn_cpu_shape sn_cpu_shape_of(const sn_cpu_builder *builder, uint32_t dims);

// Homes. A slot has an element for each point of a tile along `dims`.
int sn_cpu_add_place(sn_cpu_builder *builder, sn_cpu_place place);
int sn_cpu_add_bytes(sn_cpu_builder *builder, int64_t bytes, bool lasts);
sn_cpu_home sn_cpu_add_slot(sn_cpu_builder *builder, uint32_t dims, int size);
sn_cpu_home sn_cpu_add_home(sn_cpu_builder *builder, int value, int size);
sn_cpu_home sn_cpu_map_home(const sn_cpu_builder *builder, const sn_access *access, int place, int size);
// How a step of this shape sees a home, and whether its columns are then contiguous.
sn_cpu_view sn_cpu_view_of(sn_cpu_home home, sn_cpu_shape shape);
bool sn_cpu_is_contiguous(const sn_cpu_builder *builder, sn_cpu_home home, sn_cpu_shape shape);

// Steps that see a tile as rows and columns even where chains see it flat. The step has no inputs yet.
sn_cpu_step *sn_cpu_add_step(sn_cpu_builder *builder, sn_cpu_work *work, uint32_t dims, sn_cpu_home out);
void sn_cpu_add_copy(sn_cpu_builder *builder, uint32_t dims, sn_cpu_home to, sn_cpu_home from);

// Chains. Opening one that is already open does nothing.
void sn_cpu_open_chain(sn_cpu_builder *builder, uint32_t dims, int lane_bytes);
void sn_cpu_close_chain(sn_cpu_builder *builder);
void sn_cpu_add_code(sn_cpu_builder *builder, sn_cpu_opcode opcode, sn_cpu_view x, sn_cpu_view y);
sn_cpu_code *sn_cpu_last_code(const sn_cpu_builder *builder);
sn_cpu_view sn_cpu_chain_view(const sn_cpu_builder *builder, sn_cpu_home home);
// How the open chain, or a loop over `dims`, reads a value that has a home. A column step of 0 makes it a number.
sn_cpu_view sn_cpu_operand(sn_cpu_builder *builder, int value, uint32_t dims, bool needs_vector);
// Gives the running value a home, or does so only if anything has yet to read it.
void sn_cpu_spill(sn_cpu_builder *builder);
void sn_cpu_save_running(sn_cpu_builder *builder);
// Makes `value` the running value.
void sn_cpu_bring(sn_cpu_builder *builder, int value);

// Notes that the instruction has read its inputs, so that only values with other readers are saved.
void sn_cpu_consume_inputs(sn_cpu_builder *builder, int index);
// The instruction that reads this value, if it is read just once in the kernel, or else SN_NONE.
int sn_cpu_sole_reader(const sn_cpu_builder *builder, int value);

// emit.c
void sn_cpu_emit(sn_cpu_builder *builder, int instruction);
// The memory that a load or a store reaches.
sn_cpu_home sn_cpu_memory_home(sn_cpu_builder *builder, int index);
// Gives a value that must go to memory a home: its destination if that will do, and otherwise a slot.
sn_cpu_home sn_cpu_result_home(sn_cpu_builder *builder, int value, int size);
// Whether a load's elements are a few apart, so that its chain picks them out itself. Its memory is then read together
// with the other operands', which is quicker than a tile of each in turn.
bool sn_cpu_is_stepped(const sn_cpu_builder *builder, int load);

// windows.c: marks the values of poolings, and emits one that ends a window.
void sn_cpu_find_windows(sn_cpu_builder *builder);
void sn_cpu_emit_window(sn_cpu_builder *builder, int index);

// reduce.c. What is left of a reduction follows the last chain of its sweep.
void sn_cpu_emit_reduce(sn_cpu_builder *builder, int index);
// Whether a load's one reader is a reduction that takes its elements as they lie.
bool sn_cpu_is_only_folded(const sn_cpu_builder *builder, int load);
// If the value is a load times a number for each row, and is only summed across the rows, that load. Else SN_NONE.
// The sum then multiplies as it goes.
int sn_cpu_weighted_load(const sn_cpu_builder *builder, int value);
void sn_cpu_finish_reduction(sn_cpu_builder *builder, const sn_cpu_reduction *reduction);

// prefetch.c: adds prefetches to the finished chains, which move to a new array of codes.
sn_status sn_cpu_add_prefetches(sn_cpu_builder *builder);

// slots.c
sn_status sn_cpu_place_slots(sn_cpu_builder *builder);

#endif
