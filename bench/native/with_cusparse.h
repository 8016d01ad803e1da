// cuSPARSE as a contender, for the sparse rows.
#ifndef BENCH_WITH_CUSPARSE_H
#define BENCH_WITH_CUSPARSE_H

#include "worker.h"

extern const bench_contender bench_cusparse;

#endif
