// Compiled kernels on disk, shared by the user's processes. It is only ever a shortcut, so nothing here is an error.
#ifndef SN_CUDA_DISK_CACHE_H
#define SN_CUDA_DISK_CACHE_H

#include <stdio.h>

#include "cuda/text.h"

// Adds to `value` what was stored under exactly this key, if it is there and whole.
bool sn_disk_cache_read(const sn_text *key, sn_text *value);
void sn_disk_cache_write(const sn_text *key, const sn_text *value);

void sn_disk_cache_print_info(FILE *out);

#endif
