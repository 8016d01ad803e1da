#include "cuda/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool reserve(sn_text *text, size_t count) {
    if (text->failed) return false;
    if (text->length + count < text->capacity) return true;
    size_t capacity = 2 * (text->length + count) + 256;
    char *chars = realloc(text->chars, capacity);
    text->failed = !chars;
    if (!chars) return false;
    text->chars = chars;
    text->capacity = capacity;
    return true;
}

// Formatting is most of the cost of planning for a new shape, so it is done twice only when the text must grow.
void sn_text_add_list(sn_text *text, const char *format, va_list arguments) {
    if (!strchr(format, '%')) {
        sn_text_add_bytes(text, format, strlen(format));
        return;
    }
    if (!reserve(text, 0)) return;
    va_list again;
    va_copy(again, arguments);
    size_t room = text->capacity - text->length;
    size_t count = (size_t)vsnprintf(text->chars + text->length, room, format, arguments);
    if (count >= room && reserve(text, count)) vsnprintf(text->chars + text->length, count + 1, format, again);
    va_end(again);
    if (!text->failed) text->length += count;
    text->chars[text->length] = '\0';
}

void sn_text_add(sn_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    sn_text_add_list(text, format, arguments);
    va_end(arguments);
}

void sn_text_add_bytes(sn_text *text, const char *bytes, size_t count) {
    if (!reserve(text, count)) return;
    if (count) memcpy(text->chars + text->length, bytes, count);
    text->length += count;
    text->chars[text->length] = '\0';
}

void sn_text_add_text(sn_text *text, const sn_text *part) {
    text->failed |= part->failed;
    sn_text_add_bytes(text, part->chars, part->length);
}

sn_status sn_text_status(const sn_text *text) {
    return text->failed ? sn_fail_memory() : SN_OK;
}

void sn_text_free(sn_text *text) {
    free(text->chars);
    *text = (sn_text){0};
}
