// A growing string. It starts as {0}. Running out of memory is remembered, to be checked once at the end.
#ifndef SN_CUDA_TEXT_H
#define SN_CUDA_TEXT_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

typedef struct sn_text {
    char *chars; // NULL until something is added
    size_t length, capacity;
    bool failed;
} sn_text;

// Never format a float with this: the result would depend on the locale.
void sn_text_add(sn_text *text, const char *format, ...) SN_PRINTF(2);
void sn_text_add_list(sn_text *text, const char *format, va_list arguments);
void sn_text_add_bytes(sn_text *text, const char *bytes, size_t count);

// Adds `part`, or its failure.
void sn_text_add_text(sn_text *text, const sn_text *part);

// SN_ERR_MEMORY if anything was lost.
sn_status sn_text_status(const sn_text *text);
void sn_text_free(sn_text *text);

#endif
