// A transposed sparse matrix times a vector, computed from the matrix as it is stored: each entry is added to the sum
// of its column. Summing the transpose's rows instead would read the values out of order.
#ifndef SN_CPU_SPARSE_SPREAD_H
#define SN_CPU_SPARSE_SPREAD_H

#include "cpu/pool.h"
#include "cpu/sparse/rows.h"

// Each part takes a share of the entries into sums of its own. The parts do not depend on the thread count.
typedef struct sn_cpu_spread {
    const sn_cpu_sparse_operands *operands;
    sn_dtype dtype;
    int64_t parts;
    double *sums; // a vector for each part
} sn_cpu_spread;

// How many parts the product should take, or 0 if it is better done by rows.
int64_t sn_cpu_spread_parts(const sn_sparse_product *product, const sn_compressed *s);

// Fills in one part's sums, given an sn_cpu_spread.
sn_cpu_task sn_cpu_spread_part;

// Adds up the parts, for `count` elements of the result.
void sn_cpu_spread_total(const sn_cpu_spread *spread, void *out, int64_t first, int64_t count);

#endif
