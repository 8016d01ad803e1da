// Making, resetting and reading a case's operands.
#ifndef BENCH_OPERANDS_H
#define BENCH_OPERANDS_H

#include "worker.h"

#ifdef __cplusplus
extern "C" {
#endif

// Adds the operand that `text` describes, "NAME SIZE...", and fills it by tiling the file of its name in `folder`.
sn_status bench_add_operand(bench_case *operands, const char *folder, const char *text);

// Gives the operands that the formula writes their first values again.
sn_status bench_reset_results(const bench_case *operands);

// Copies `count` elements in row-major order to the host.
sn_status bench_read_operand(const bench_case *operands, const char *name, int64_t start, int64_t count, void *to);

// A CSR matrix's arrays, on the case's device.
typedef struct bench_csr {
    int64_t rows, columns, count;
    int32_t *offsets, *indices;
    void *values;
} bench_csr;

// The sparse operand as a peer likes it best: with values, and transposed beforehand if the formula transposes it.
sn_status bench_peer_matrix(const bench_case *operands, bench_csr *matrix);

void bench_free_operands(bench_case *operands);

#ifdef __cplusplus
}
#endif
#endif
