// A kernel's instructions as scalar CUDA C, and the device library that this code calls.
//
// A value has the type sn_emit_type(sn_register_type(instr->type)). Whoever generates a kernel names the values, and
// supplies PARAM, INDEX, REDUCE and PRODUCT, and these, where p points to sn_emit_type(instr->type):
//
//     LOAD     sn_widen(*p)
//     STORE    *p = sn_narrow<bf16>(value), or bf16::pair(first, second) for two halves in a u32
//     RANDOM   sn_random<type>(args[0], u64(args[1]) + position, param)
//
// Code with a BOUND needs a local `sn_fault fault;` and ends with `fault.report(address)`: see cuda/fault.h.
#ifndef SN_CUDA_EMIT_H
#define SN_CUDA_EMIT_H

#include "cuda/text.h"
#include "engine/kernel.h"

// The type that stands for a dtype in memory: "f16", "bf16", "float", "double", "i32", "i64", "u8" or "b8".
const char *sn_emit_type(sn_dtype dtype);

// Whether sn_emit_value takes it: CONST, MAP, FMA, FMS, FNMA, CAST and BOUND.
bool sn_emit_is_arithmetic(const sn_instr *instr);

// Adds an expression such as "sn_tanh(v[6])". `operands` has a name or an array element for each of instr->args.
void sn_emit_value(sn_text *out, const sn_instr *instr, const char *const operands[3]);

// Adds the functions for the user's ops in these kernels, of which any may be NULL. They go before the code that
// calls them.
void sn_emit_user_ops(sn_text *out, const sn_kernel *const *kernels, int count);

// Adds words that say what the kernel computes, such as "_max_sub_exp_sum_div", for the end of an identifier.
void sn_emit_summary(sn_text *out, const sn_kernel *kernel);

// Adds to `source` the parts of the device library (device/*.cuh) that `code` needs, and then `code`. A part runs from
// a line "// --- NAME..." to the next, and is needed if the code or a later needed part has one of those names.
void sn_emit_link(sn_text *source, const sn_text *code);

// Begins the source of a kernel that a .cuh file calls `written`, and gives it a name that tells its epilogue, if it
// has one: sn_tiled_product becomes sinter_tiled_product_add_tanh. Unless `name` is NULL, it gets that, to be freed.
void sn_emit_renaming(sn_text *source, sn_text *name, const char *written, const sn_kernel *epilogue);

#endif
