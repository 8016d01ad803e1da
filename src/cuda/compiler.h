// NVRTC, loaded on first use. It needs no GPU.
#ifndef SN_CUDA_COMPILER_H
#define SN_CUDA_COMPILER_H

#include <stdio.h>

#include "cuda/text.h"

// Adds to `key` everything but the source that decides what sn_compile gives. It does not load NVRTC.
void sn_compiler_identify(sn_text *key, const char *architecture);

// Adds to `cubin` the machine code for an architecture such as "sm_90". A rejected source gives SN_ERR_COMPILE and the
// log.
sn_status sn_compile(const char *source, const char *architecture, sn_text *cubin);

void sn_compiler_print_info(FILE *out);

#endif
