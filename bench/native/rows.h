// The rows of bench/suite.py as a user writes them in C.
#ifndef BENCH_ROWS_H
#define BENCH_ROWS_H

#include "worker.h"

typedef struct bench_row {
    const char *name;
    bench_call macros, formula;
} bench_row;

// Fails if the row has no spelling here.
sn_status bench_find_row(const char *name, const bench_row **row);

#endif
