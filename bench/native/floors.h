// The floors: a copy, and a bare BLAS call with the one pass that finishes its row.
#ifndef BENCH_FLOORS_H
#define BENCH_FLOORS_H

#include "worker.h"

extern const bench_contender bench_floors;

// The pass alone. Sinter's worker times it, so that OpenBLAS's spinning threads cannot slow it.
sn_status bench_open_pass(const bench_case *operands, bench_call *call);

#endif
