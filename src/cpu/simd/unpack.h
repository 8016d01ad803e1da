// Reading blocks of a packed matrix.
#ifndef SN_CPU_SIMD_UNPACK_H
#define SN_CPU_SIMD_UNPACK_H

#include "cpu/simd/vector.h"

// The part of a packed matrix that starts at [row, column].
typedef struct sn_cpu_packed_block {
    const void *values;
    sn_layout layout;
    int64_t row, column;
} sn_cpu_packed_block;

// Writes it as contiguous rows, `to_step` bytes apart.
void OF_LEVEL(sn_unpack_block)(char *to, int64_t to_step, sn_cpu_packed_block from, int64_t rows, int64_t columns);

sn_cpu_work OF_LEVEL(sn_unpack);

#endif
