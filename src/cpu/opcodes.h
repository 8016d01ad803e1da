// Which code of a chain does what an op, a load or a store asks.
#ifndef SN_CPU_OPCODES_H
#define SN_CPU_OPCODES_H

#include "cpu/level.h"

// The code for a unary or binary op on a register type, or SN_C_END if a chain has none. `reversed` says that the
// running value is the second operand.
sn_cpu_opcode sn_cpu_opcode_of(sn_op_id op, sn_dtype type, bool reversed);

// The loop for a built-in op that has no code. One whose second operand is a single number may not exist.
sn_cpu_loop *sn_cpu_loop_of(const sn_cpu_level *level, sn_op_id op, sn_dtype type, bool by_number);

// The codes that load and store a dtype in lanes of this many bytes. In lanes of one byte, that stands for an i32.
sn_cpu_opcode sn_cpu_load_opcode(sn_dtype dtype, int lane_bytes);
sn_cpu_opcode sn_cpu_store_opcode(sn_dtype dtype, int lane_bytes);

// to[i] = op(first[i], second[i]) for contiguous values of a register type. `to` may be either operand, and a unary op
// ignores the second.
void sn_cpu_compute(const sn_cpu_level *level, sn_op_id op, sn_dtype type, void *to, const void *first,
                    const void *second, int64_t count);

// Converts contiguous values between f32 and f16 or bf16.
void sn_cpu_convert(const sn_cpu_level *level, void *to, sn_dtype to_type, const void *from, sn_dtype from_type,
                    int64_t count);

static inline int sn_cpu_lane_bytes(sn_dtype dtype) {
    return dtype == SN_F64 || dtype == SN_I64 ? 8 : 4;
}

#endif
