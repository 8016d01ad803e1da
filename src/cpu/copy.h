// Copying a block of elements outside any program, with the SIMD level's copy step.
#ifndef SN_CPU_COPY_H
#define SN_CPU_COPY_H

#include <stdint.h>

// Element [row, column] is at first + row * row_step + column * column_step bytes.
typedef struct sn_cpu_strided {
    const char *first;
    int64_t row_step, column_step;
    const int32_t *columns; // NULL, or in place of a column step each column's offset in elements
} sn_cpu_strided;

// Copies elements of `size` bytes to contiguous rows that are `to_step` bytes apart. The two must not overlap.
void sn_cpu_copy_block(char *to, int64_t to_step, sn_cpu_strided from, int size, int64_t rows, int64_t columns);

#endif
