// Picks the parts of the device library that a kernel needs. NVRTC's time grows with every line that it reads.
#include <string.h>

#include "cuda/emit.h"

extern const char sn_types_cuh[], sn_math_h_cuh[], sn_ops_cuh[], sn_random_cuh[], sn_access_cuh[], sn_team_cuh[];

// A part may use only those before it.
static const char *const files[] = {sn_types_cuh, sn_math_h_cuh, sn_ops_cuh, sn_random_cuh, sn_access_cuh, sn_team_cuh};
static const char marker[] = "// --- ";

enum { MAX_PARTS = 256 };

typedef struct span {
    const char *start;
    size_t length;
} span;

static bool is_word_char(char c) {
    return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool has_word(span text, span word) {
    const char *end = text.start + text.length;
    for (const char *at = text.start; (at = memmem(at, (size_t)(end - at), word.start, word.length)); at++) {
        bool begins = at == text.start || !is_word_char(at[-1]);
        if (begins && (at + word.length == end || !is_word_char(at[word.length]))) return true;
    }
    return false;
}

static bool mentions(span text, span part) {
    for (const char *name = part.start + strlen(marker); *name != '\n'; name += *name == ' ') {
        span word = {name, strcspn(name, " \n")};
        if (has_word(text, word)) return true;
        name += word.length;
    }
    return false;
}

static int split_files(span parts[MAX_PARTS]) {
    int count = 0;
    for (size_t f = 0; f < sizeof files / sizeof *files; f++) {
        for (const char *at = strstr(files[f], marker); at && count < MAX_PARTS;) {
            const char *next = strstr(at + 1, marker);
            parts[count++] = (span){at, next ? (size_t)(next - at) : strlen(at)};
            at = next;
        }
    }
    return count;
}

void sn_emit_link(sn_text *source, const sn_text *code) {
    span parts[MAX_PARTS], needed[MAX_PARTS + 1] = {{code->chars, code->length}};
    int needed_count = code->chars ? 1 : 0;
    for (int p = split_files(parts) - 1; p >= 0; p--) {
        bool wanted = false;
        for (int n = 0; n < needed_count && !wanted; n++) wanted = mentions(needed[n], parts[p]);
        if (wanted) needed[needed_count++] = parts[p];
    }
    for (int n = needed_count - 1; n > 0; n--) sn_text_add_bytes(source, needed[n].start, needed[n].length);
    sn_text_add_text(source, code);
}
