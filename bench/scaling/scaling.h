// How the library behaves as programs grow large and run long. Each part prints Markdown.
#ifndef BENCH_SCALING_H
#define BENCH_SCALING_H

#include <sinter/sinter.h>

void report_planning(sn_device device);
void report_refusals(sn_device device);
void report_memory_over_calls(sn_device device);
void report_memory_over_shapes(sn_device device);

// The processor time that this thread has used.
double milliseconds(void);

// These end the program if there is an error.
void must(sn_status status);
void *must_allocate(size_t count, size_t size);

#endif
