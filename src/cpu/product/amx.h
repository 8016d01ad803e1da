// Products of bf16 in the tile registers of Intel's AMX. Like the instruction for pairs, they take subnormals for 0.
#ifndef SN_CPU_PRODUCT_AMX_H
#define SN_CPU_PRODUCT_AMX_H

#include "cpu/product/operands.h"

enum { SN_CPU_AMX_COLUMNS = 64 };

// Whether the processor has them and the system lets this process use them, which the first call asks for.
bool sn_cpu_has_amx(void);

// A band of a and a piece of b, as pack.h lays them out. Steps are in bytes.
typedef struct sn_cpu_amx_operands {
    const char *a, *b;
    int64_t a_step, b_step;
    int64_t rows, words, columns;
} sn_cpu_amx_operands;

// It reads a, and writes the sums, in whole tiles of 16 rows by 16 words.
void sn_cpu_amx_multiply(float sums[SN_CPU_PRODUCT_BAND][SN_CPU_AMX_COLUMNS], const sn_cpu_amx_operands *operands);

#endif
