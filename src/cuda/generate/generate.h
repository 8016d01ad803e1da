// A kernel and its strategy as CUDA C. The source holds no size, stride, address or number: those are its arguments.
#ifndef SN_CUDA_GENERATE_GENERATE_H
#define SN_CUDA_GENERATE_GENERATE_H

#include "cuda/generate/arguments.h"
#include "cuda/strategy/strategy.h"

typedef struct sn_generated {
    sn_text name, source;
    sn_arguments arguments;
    bool checks_indices;
} sn_generated;

// *generated starts as {0}, and must be freed after a failure too.
sn_status sn_generate(sn_generated *generated, const sn_kernel *kernel, const sn_strategy *strategy);
void sn_generated_free(sn_generated *generated);

#endif
