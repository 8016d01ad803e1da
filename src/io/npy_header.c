#include "io/npy_header.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/characters.h"
#include "base/error.h"
#include "tensor/geometry.h"

#define MAGIC "\x93NUMPY"
#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? '>' : '<')

enum {
    MAGIC_BYTES = sizeof MAGIC - 1,
    ALIGNMENT = 64,
    // Version 1's limit. Only records, which are refused anyway, need a longer header.
    MAX_HEADER_BYTES = 65535,
    MAX_STRING_BYTES = 32,
};

// The first row with a dtype is the one that it is saved as.
static const sn_npy_type types[] = {
    {'f', 2, SN_F16},  {'f', 4, SN_F32}, {'f', 8, SN_F64}, {'i', 4, SN_I32}, {'i', 8, SN_I64}, {'u', 1, SN_U8},
    {'b', 1, SN_BOOL}, {'i', 1, SN_I32}, {'i', 2, SN_I32}, {'u', 2, SN_I32}, {'u', 4, SN_I64}, {'u', 8, SN_I64},
};

typedef struct parser {
    const char *start, *at;
} parser;

static sn_status expected(const parser *p, const char *what) {
    return sn_fail(SN_ERR_IO, NULL, "the header is damaged: expected %s at its character %td", what,
                   p->at - p->start + 1);
}

static void skip_spaces(parser *p) {
    p->at += strspn(p->at, " \t\r\n");
}

static bool take(parser *p, const char *token) {
    skip_spaces(p);
    if (strncmp(p->at, token, strlen(token)) != 0) return false;
    p->at += strlen(token);
    return true;
}

// Only printable characters pass, as messages quote the result.
static sn_status parse_string(parser *p, char text[MAX_STRING_BYTES]) {
    if (!take(p, "'") && !take(p, "\"")) return expected(p, "a string");
    char quote = p->at[-1];
    size_t length = 0;
    while (*p->at != quote && *p->at >= ' ' && *p->at <= '~' && length < MAX_STRING_BYTES - 1)
        text[length++] = *p->at++;
    text[length] = '\0';
    if (*p->at != quote) return expected(p, "the end of a string");
    p->at++;
    return SN_OK;
}

static const char *describe_kind(char kind) {
    switch (kind) {
    case 'c': return "complex numbers";
    case 'f': return "extended-precision floats";
    case 'O': return "Python objects";
    case 'S':
    case 'U': return "text";
    case 'M':
    case 'm': return "dates or durations";
    case 'V': return "raw bytes";
    default: return "of an unknown type";
    }
}

// descr: a byte order, a kind and a size, as in '<f4'; or a list of fields.
static sn_status parse_descr(parser *p, sn_npy_header *header) {
    if (take(p, "[")) return sn_fail(SN_ERR_DTYPE, NULL, "the elements are records, which tensors cannot hold");
    char text[MAX_STRING_BYTES] = "";
    SN_TRY(parse_string(p, text));
    const char *code = text[0] && strchr("<>|=", text[0]) ? text + 1 : text;
    header->swapped = (text[0] == '<' || text[0] == '>') && text[0] != NATIVE_ORDER;
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        if (code[0] != types[i].kind || code[1] != '0' + types[i].size || code[2]) continue;
        header->type = types[i];
        return SN_OK;
    }
    return sn_fail(SN_ERR_DTYPE, NULL, "the elements are %s ('%s'), which tensors cannot hold", describe_kind(code[0]),
                   text);
}

// fortran_order: True | False
static sn_status parse_order(parser *p, sn_npy_header *header) {
    header->fortran_order = take(p, "True");
    return header->fortran_order || take(p, "False") ? SN_OK : expected(p, "True or False");
}

// shape: '(' sizes with commas between them and perhaps after ')'. Python 2 wrote an L after each.
static sn_status parse_shape(parser *p, sn_npy_header *header) {
    if (!take(p, "(")) return expected(p, "a shape");
    while (!take(p, ")")) {
        if (!sn_is_digit(*p->at)) return expected(p, "a size");
        if (header->rank == SN_MAX_RANK)
            return sn_fail(SN_ERR_LIMIT, NULL, "the array has more than the limit of %d axes", SN_MAX_RANK);
        // A size that overflows comes out as the largest, which the check below refuses.
        char *end;
        header->shape[header->rank++] = strtoll(p->at, &end, 10);
        p->at = *end == 'L' ? end + 1 : end;
        if (!take(p, ",") && *p->at != ')') return expected(p, "',' or ')'");
    }
    return sn_shape_check("header", header->rank, header->shape);
}

// '{' each key once, in any order, as string ':' value, with commas between them and perhaps after '}'
static sn_status parse_dictionary(parser *p, sn_npy_header *header) {
    static const struct {
        const char *name;
        sn_status (*parse)(parser *p, sn_npy_header *header);
    } keys[] = {{"descr", parse_descr}, {"fortran_order", parse_order}, {"shape", parse_shape}};
    enum { KEY_COUNT = sizeof keys / sizeof *keys };
    bool seen[KEY_COUNT] = {false};

    if (!take(p, "{")) return expected(p, "'{'");
    while (!take(p, "}")) {
        char name[MAX_STRING_BYTES] = "";
        SN_TRY(parse_string(p, name));
        int key = 0;
        while (key < KEY_COUNT && strcmp(name, keys[key].name) != 0) key++;
        if (key == KEY_COUNT || seen[key])
            return sn_fail(SN_ERR_IO, NULL, "the header has %s key '%s'", key == KEY_COUNT ? "the unknown" : "a second",
                           name);
        seen[key] = true;
        if (!take(p, ":")) return expected(p, "':'");
        SN_TRY(keys[key].parse(p, header));
        if (!take(p, ",") && *p->at != '}') return expected(p, "',' or '}'");
    }
    for (int key = 0; key < KEY_COUNT; key++)
        if (!seen[key]) return sn_fail(SN_ERR_IO, NULL, "the header lacks the key '%s'", keys[key].name);
    return SN_OK;
}

static sn_status read_bytes(FILE *file, void *data, size_t bytes) {
    if (fread(data, 1, bytes, file) == bytes) return SN_OK;
    return sn_fail(SN_ERR_IO, NULL, "the file is truncated: it ends inside its header");
}

// Reads everything before the dictionary, and gives the dictionary's length.
static sn_status read_preamble(FILE *file, size_t *length) {
    char magic[MAGIC_BYTES] = {0};
    read_bytes(file, magic, sizeof magic); // a shorter file is told what it is not
    if (memcmp(magic, "PK", 2) == 0)
        return sn_fail(SN_ERR_IO, NULL, "this is a zip archive such as .npz: unzip it to get its .npy files");
    if (memcmp(magic, MAGIC, sizeof magic) != 0)
        return sn_fail(SN_ERR_IO, NULL, "this is not a .npy file: it does not start with \\x93NUMPY");

    unsigned char version[2], digits[4] = {0};
    SN_TRY(read_bytes(file, version, sizeof version));
    if (version[0] < 1 || version[0] > 3 || version[1] != 0)
        return sn_fail(SN_ERR_IO, NULL, "the format's version is %d.%d, not 1.0, 2.0 or 3.0", version[0], version[1]);
    SN_TRY(read_bytes(file, digits, version[0] == 1 ? 2 : 4));
    *length = digits[0] | (size_t)digits[1] << 8 | (size_t)digits[2] << 16 | (size_t)digits[3] << 24;
    if (*length > MAX_HEADER_BYTES)
        return sn_fail(SN_ERR_LIMIT, NULL, "the header's %zu bytes are past the limit of %d", *length,
                       MAX_HEADER_BYTES);
    return SN_OK;
}

sn_status sn_npy_read_header(FILE *file, sn_npy_header *header) {
    *header = (sn_npy_header){0};
    size_t length = 0;
    SN_TRY(read_preamble(file, &length));
    char *text = calloc(length + 1, 1);
    if (!text) return sn_fail_memory();

    parser p = {text, text};
    sn_status status = read_bytes(file, text, length);
    if (status == SN_OK) status = parse_dictionary(&p, header);
    skip_spaces(&p);
    if (status == SN_OK && p.at != text + length) status = expected(&p, "only spaces");
    free(text);
    return status;
}

void sn_npy_write_header(FILE *file, const sn_tensor *tensor) {
    const sn_npy_type *type = types;
    while (type->dtype != tensor->dtype) type++;

    char text[SN_MAX_RANK * 21 + 64];
    int length = snprintf(text, sizeof text, "{'descr': '%c%c%d', 'fortran_order': False, 'shape': (",
                          type->size == 1 ? '|' : NATIVE_ORDER, type->kind, type->size);
    for (int axis = 0; axis < tensor->rank; axis++)
        length +=
            snprintf(text + length, sizeof text - (size_t)length, "%s%" PRId64, axis ? ", " : "", tensor->shape[axis]);
    length += snprintf(text + length, sizeof text - (size_t)length, "%s), }", tensor->rank == 1 ? "," : "");

    // Spaces and a newline fill the header up to a multiple of ALIGNMENT.
    int preamble = MAGIC_BYTES + 4;
    int padded = (preamble + length + ALIGNMENT) / ALIGNMENT * ALIGNMENT - preamble;
    fprintf(file, "%s%c%c%c%c%-*s\n", MAGIC, 1, 0, padded & 0xff, padded >> 8, padded - 1, text);
}
