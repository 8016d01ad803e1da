// Picks the parts of the device library that a kernel needs. NVRTC's time grows with every line that it reads.
#include <pthread.h>
#include <string.h>

#include "base/hash.h"
#include "cuda/emit.h"

extern const char sn_types_cuh[], sn_math_h_cuh[], sn_ops_cuh[], sn_random_cuh[], sn_access_cuh[], sn_team_cuh[];

// A part starts with the marker and the names that it defines. It may use only the parts before it.
static const char *const files[] = {sn_types_cuh, sn_math_h_cuh, sn_ops_cuh, sn_random_cuh, sn_access_cuh, sn_team_cuh};
static const char marker[] = "// --- ";

enum { MAX_PARTS = 256, NAME_SLOTS = 2048 };

typedef struct span {
    const char *start;
    size_t length;
} span;

// An index of the library, made on first use.
static pthread_once_t once = PTHREAD_ONCE_INIT;
static int part_count;
static struct part {
    span text;
    bool uses[MAX_PARTS];
} parts[MAX_PARTS];
// A hash table. Several parts may define one name.
static struct definition {
    span name;
    int part;
} definitions[NAME_SLOTS];

static bool is_word_char(char c) {
    return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

// Takes the next word off the text. It is empty if there is none.
static span take_word(span *text) {
    const char *at = text->start, *end = at + text->length;
    while (at < end && !is_word_char(*at)) at++;
    span word = {at, 0};
    while (at < end && is_word_char(*at)) at++;
    word.length = (size_t)(at - word.start);
    *text = (span){at, (size_t)(end - at)};
    return word;
}

static size_t first_slot(span name) {
    return sn_hash_bytes(0, name.start, name.length) % NAME_SLOTS;
}

static void mark_parts_named_in(span text, bool marks[MAX_PARTS]) {
    for (span word = take_word(&text); word.length; word = take_word(&text)) {
        for (size_t slot = first_slot(word); definitions[slot].name.length; slot = (slot + 1) % NAME_SLOTS) {
            span name = definitions[slot].name;
            if (name.length == word.length && memcmp(name.start, word.start, word.length) == 0)
                marks[definitions[slot].part] = true;
        }
    }
}

static void add_part(span text) {
    parts[part_count].text = text;
    mark_parts_named_in(text, parts[part_count].uses);
    span names = {text.start, strcspn(text.start, "\n")};
    for (span name = take_word(&names); name.length; name = take_word(&names)) {
        size_t slot = first_slot(name);
        while (definitions[slot].name.length) slot = (slot + 1) % NAME_SLOTS;
        definitions[slot] = (struct definition){name, part_count};
    }
    part_count++;
}

static void index_library(void) {
    for (size_t f = 0; f < sizeof files / sizeof *files; f++) {
        for (const char *at = strstr(files[f], marker), *next; at && part_count < MAX_PARTS; at = next) {
            next = strstr(at + 1, marker);
            add_part((span){at, next ? (size_t)(next - at) : strlen(at)});
        }
    }
}

void sn_emit_link(sn_text *source, const sn_text *code) {
    pthread_once(&once, index_library);
    bool needed[MAX_PARTS] = {0};
    if (code->chars) mark_parts_named_in((span){code->chars, code->length}, needed);
    for (int p = part_count - 1; p >= 0; p--)
        for (int used = 0; needed[p] && used < p; used++) needed[used] |= parts[p].uses[used];
    for (int p = 0; p < part_count; p++)
        if (needed[p]) sn_text_add_bytes(source, parts[p].text.start, parts[p].text.length);
    sn_text_add_text(source, code);
}
