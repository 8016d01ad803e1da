#include "cuda/generate/arguments.h"

#include <stdio.h>
#include <string.h>

#include "cuda/sizes.h"

static void pad(sn_text *image, size_t alignment) {
    static const char zeros[8];
    sn_text_add_bytes(image, zeros, -image->length % alignment);
}

void sn_arguments_add(sn_arguments *arguments, const char *type, const char *name, sn_field field) {
    char ending[64];
    snprintf(ending, sizeof ending, " %s;", name);
    if (arguments->declarations.chars && strstr(arguments->declarations.chars, ending)) return;
    sn_text_add(&arguments->declarations, "    %s%s\n", type, ending);

    pad(&arguments->image, field.bytes);
    field.position = arguments->image.length;
    int32_t narrow = (int32_t)field.value;
    sn_text_add_bytes(&arguments->image, field.bytes == 4 ? (const char *)&narrow : (const char *)&field.value,
                      field.bytes);
    if (field.origin != SN_FROM_STRATEGY) sn_text_add_bytes(&arguments->fields, (const char *)&field, sizeof field);
}

sn_status sn_arguments_finish(sn_arguments *arguments) {
    pad(&arguments->image, 8);
    SN_TRY(sn_text_status(&arguments->image));
    return sn_text_status(&arguments->fields);
}

static uint64_t multiplier_for(sn_value number, size_t bytes) {
    int64_t divisor = bytes == 4 ? number.i32 : number.i64;
    return divisor < 2 ? 0 : sn_multiplier_for(divisor, bytes);
}

static uint64_t word_for(const sn_field *field, void *const *buffers, const sn_value *params,
                         const uint64_t *addresses) {
    switch (field->origin) {
    case SN_FROM_BUFFER: return (uintptr_t)buffers[field->index] + (uint64_t)field->value;
    case SN_FROM_PARAM: return (uint64_t)params[field->index].i64;
    case SN_FROM_DIVISOR: return multiplier_for(params[field->index], field->bytes);
    default: return addresses[field->origin - SN_FROM_FAULT];
    }
}

// A host with a GPU is little-endian, so a narrow field is the start of its word.
void sn_arguments_fill(sn_arguments *arguments, void *const *buffers, const sn_value *params,
                       const uint64_t *addresses) {
    for (size_t at = 0; at < arguments->fields.length; at += sizeof(sn_field)) {
        sn_field field;
        memcpy(&field, arguments->fields.chars + at, sizeof field);
        char *target = arguments->image.chars + field.position;
        uint64_t word = word_for(&field, buffers, params, addresses);
        if (field.bytes == 4)
            memcpy(target, &word, 4);
        else
            memcpy(target, &word, 8);
    }
}

void sn_arguments_free(sn_arguments *arguments) {
    sn_text_free(&arguments->declarations);
    sn_text_free(&arguments->image);
    sn_text_free(&arguments->fields);
}
