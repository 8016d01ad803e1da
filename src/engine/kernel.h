// The kernel description: what the planner hands to the CPU engine and the CUDA generator alike.
//
// A kernel is a list of instructions, evaluated at every point of an iteration space. The first `row_rank` dimensions
// number the rows, and the others are reduced over. Without a REDUCE instruction, row_rank equals rank.
//
// The planner guarantees:
// - Every size is at least 2, so the rank may be 0. Within each of the two groups, dimensions are collapsed as far as
//   all accesses allow, and ordered slowest first in memory.
// - Instructions come after their operands, are all needed, and are all different.
// - A store covers either every dimension or exactly the row dimensions, and never writes one address twice.
// - A store overlaps no other store, and no load unless the two have the same address at every point. That load must
//   see the old value; this holds for row values too, which many threads may read.
//
// An engine guarantees:
// - The bits of a value do not depend on the point's position in a vector, block or tail, nor on the kernel around it.
//   It contracts nothing (the planner does, with FMA), except that SUM may absorb a product that nothing else uses.
// - Reductions are as accurate as pairwise summation, and give the same bits on every run.
#ifndef SN_ENGINE_KERNEL_H
#define SN_ENGINE_KERNEL_H

#include <stdio.h>

#include <sinter/op.h>

#include "base/dtype.h"

enum {
    SN_MAX_DIMS = 16,
    // Larger work is split into several kernels.
    SN_MAX_INSTRS = 512,
    SN_MAX_ACCESSES = 64,
    SN_MAX_REDUCES = 16,
    SN_NONE = -1,
};

// An index map. At a point it gives: offset + sum(strides[d] * coordinate[d]) + the value of `shift`.
typedef struct sn_access {
    int buffer; // which of the run's pointers; SN_NONE for INDEX and RANDOM
    int align;  // CUDA only: a power of two up to 16 that divides the byte address of `offset` + any shift
    int64_t offset;
    int64_t strides[SN_MAX_DIMS]; // in elements
    int shift;                    // an i32 or i64 instruction, or SN_NONE. Never on a store or an INDEX
    int guard;   // loads only: an instruction, or SN_NONE. Where it is 0 the load gives 0 and must touch no memory
    int overlap; // 0, or a number that a store shares with the loads that it overwrites
    // A load on the CPU that has no shift or guard may be from a matrix that fills its buffer as SN_PACKED or
    // SN_PACKED_LOWER. The map then gives row * SN_PACKED_PITCH + column. Any other access is SN_DENSE.
    sn_layout layout;
} sn_access;

// Such a matrix has at most half as many rows, so that a step of the map tells its rows from its columns.
enum { SN_PACKED_PITCH = 1 << 23 };

// `type` is an instruction's result. A value is held in sn_register_type(type), and is an operand wherever that
// register type is wanted. Only LOAD, STORE, CAST and comparisons have a type that is not a register type.
typedef enum sn_instr_kind {
    // `constant`, which may be compiled in: it depends on no size and on none of the caller's numbers.
    SN_I_CONST,
    // The run's params[param]: a caller's number or a size. Never compiled in.
    SN_I_PARAM,
    // The element of `type` that `access` maps to. Any byte but 0 loads as the bool 1.
    SN_I_LOAD,
    // The value of `access` itself, as i32 or i64. It fits.
    SN_I_INDEX,
    // One i32 word of Philox4x32-10. With e = args[1] + the value of `access`, as unsigned 64 bits, it is word e % 4 of
    // the block with the counter {low(e / 4), high(e / 4), `param`, 0} and the key {low(args[0]), high(args[0])}.
    // Both operands are i64 PARAMs, and `param` is a small constant that picks an independent stream.
    // With the type f32 or f64 it is a standard normal number. Words 2p and 2p + 1 give fractions u and v: their low 24
    // bits, which in f64 the low 29 bits of stream `param` + 1 follow. Elements 2p and 2p + 1 are then r cos(2 pi v)
    // and r sin(2 pi v), for r = sqrt(-2 log(1 - u)).
    SN_I_RANDOM,
    // `op` on operands of one register type, but for WHERE's first, an i32 that is 0 or 1. Comparisons give SN_BOOL.
    // The planner has rewritten SQUARE, CLIP, GT, GE, ISNAN and ISFINITE, and applies FLOAT and ROUND ops only to
    // floats and BITS ops only to integers. Integers wrap; // and % follow NumPy, and give 0 for a zero divisor; an
    // integer to a negative power is 0, unless it is 1 or -1; ROUND takes halves to even; MAXIMUM, MINIMUM, RELU and
    // SIGN pass NaN on.
    SN_I_MAP,
    // Floats only, rounded once where the hardware can: a*b + c, a*b - c and c - a*b, for args a, b, c.
    SN_I_FMA,
    SN_I_FMS,
    SN_I_FNMA,
    // args[0] converted to `type`, which may be any dtype. To a float it rounds once, to nearest. From a float to an
    // integer it truncates and saturates, and NaN gives 0. Between integers it wraps. To bool it is args[0] != 0.
    SN_I_CAST,
    // The index args[0] into an axis of size args[1], which is a PARAM of the same integer type. A negative index has
    // the size added. One that is then out of range gives 0 and makes the run fail with SN_ERR_INDEX, unless args[2] is
    // an instruction whose value is 0.
    SN_I_BOUND,
    // args[0] combined by `op` (ADD, MUL, MAXIMUM or MINIMUM) over all the reduced dimensions, whether or not it varies
    // along them.
    SN_I_REDUCE,
    // In the epilogue of a fused product only: element [i, j] of a @ b, in a register type.
    SN_I_PRODUCT,
    // Writes args[0], which has the register type of `type`, to `access`. f16 and bf16 are rounded here; a u8 or bool
    // is already in range. It has no value.
    SN_I_STORE,
} sn_instr_kind;

typedef struct sn_instr {
    sn_instr_kind kind;
    sn_dtype type;
    const sn_op *op;
    int args[3]; // earlier instructions, then SN_NONE
    int access;  // an index into the kernel's accesses, or SN_NONE
    int param;
    sn_value constant;
    // Bit d is set if the value may vary along dimension d. For a store, the dimensions that it covers.
    uint32_t dims;
    // How many sweeps over the row must end before this can be computed. A REDUCE of stage s adds up, during sweep
    // s - 1, an operand of a lower stage.
    int stage;
} sn_instr;

typedef struct sn_kernel {
    int rank, row_rank;
    int64_t sizes[SN_MAX_DIMS];
    int instr_count, access_count;
    const sn_instr *instrs;
    const sn_access *accesses; // one for each instruction that has one
} sn_kernel;

static inline int64_t sn_kernel_points(const sn_kernel *kernel) {
    int64_t points = 1;
    for (int d = 0; d < kernel->rank; d++) points *= kernel->sizes[d];
    return points;
}

static inline bool sn_kernel_has(const sn_kernel *kernel, sn_instr_kind kind) {
    for (int i = 0; i < kernel->instr_count; i++)
        if (kernel->instrs[i].kind == kind) return true;
    return false;
}

// Writes the instructions that `instr` reads, its access's shift and guard among them, and returns how many.
enum { SN_MAX_INPUTS = 5 };
static inline int sn_instr_inputs(const sn_kernel *kernel, const sn_instr *instr, int inputs[SN_MAX_INPUTS]) {
    int count = 0;
    for (int i = 0; i < 3; i++)
        if (instr->args[i] != SN_NONE) inputs[count++] = instr->args[i];
    if (instr->access == SN_NONE) return count;
    const sn_access *access = &kernel->accesses[instr->access];
    if (access->shift != SN_NONE) inputs[count++] = access->shift;
    if (access->guard != SN_NONE) inputs[count++] = access->guard;
    return count;
}

// Copies a kernel of rank 2 or less, without reductions, into one block for `free`, or gives NULL. The copy has rank 2,
// with sizes of 1 where needed; the one dimension of a kernel of rank 1 becomes `dim`.
sn_kernel *sn_kernel_as_matrix(const sn_kernel *kernel, int dim);

// Writes the kernel, an instruction a line.
void sn_kernel_print(const sn_kernel *kernel, FILE *out);

#endif
