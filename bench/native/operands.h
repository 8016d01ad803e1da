// Making, resetting and reading a case's operands.
#ifndef BENCH_OPERANDS_H
#define BENCH_OPERANDS_H

#include "worker.h"

// Adds the operand that `text` describes, "NAME SIZE...", and fills it by tiling the file of its name in `folder`.
sn_status bench_add_operand(bench_case *operands, const char *folder, const char *text);

// Gives the operands that the formula writes their first values again.
sn_status bench_reset_results(const bench_case *operands);

// Copies `count` elements in row-major order to the host.
sn_status bench_read_operand(const bench_case *operands, const char *name, int64_t start, int64_t count, void *to);

void bench_free_operands(bench_case *operands);

#endif
