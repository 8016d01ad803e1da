// Copies parts of a product's operands into the order in which multiply.c reads them.
//
// The instruction that multiplies pairs of bf16 takes subnormal numbers for 0, in its operands and in its sums. There
// are none unless an element is *tiny*: below 2^-56, and not 0. These functions return whether they met one.
#ifndef SN_CPU_PRODUCT_PACK_H
#define SN_CPU_PRODUCT_PACK_H

#include "cpu/product/operands.h"
#include "cpu/simd/vector.h"

#define HAS_PAIRS (AVX512 && NARROW)

// Packs the piece of one batch's b that starts at [row, column], in rows of whole vectors with zeros past the last
// column.
bool OF_LEVEL(sn_pack_piece)(const sn_cpu_dense_operands *operands, char *to, const char *b, int64_t row,
                             int64_t column, int64_t depth, int64_t columns);

// Copies rows of a bf16 a, `to_step` bytes apart, with a zero after an odd number of elements.
bool OF_LEVEL(sn_pack_rows)(const sn_cpu_dense_operands *operands, char *to, int64_t to_step, const char *from,
                            int64_t rows, int64_t depth);

sn_cpu_task OF_LEVEL(sn_pack_panels);
sn_cpu_packed_rows OF_LEVEL(sn_packed_rows);

#endif
