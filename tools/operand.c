#include "operand.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fail.h"

// The tool never calls setlocale, so <ctype.h> and strtod keep to the C locale.
static size_t name_length(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_') length++;
    return isdigit((unsigned char)*text) ? 0 : length;
}

// What a script with CRLF line ends, or a careless quote, leaves after a value.
static bool is_only_space(const char *text) {
    return text[strspn(text, " \t\r\n")] == '\0';
}

static bool parse_number(const char *argument, const char *text, sn_expr *number) {
    if (strcmp(text, "True") == 0 || strcmp(text, "False") == 0) {
        *number = sn_expr_bool(*text == 'T');
        return true;
    }
    char *end;
    errno = 0;
    *number = sn_expr_integer(strtoll(text, &end, strpbrk(text, "xX") ? 16 : 10));
    if (is_only_space(end) && errno == ERANGE)
        fail(EXIT_USAGE, "%s: the integer does not fit 64 bits; for a float, add a decimal point", argument);
    if (!is_only_space(end)) *number = sn_expr_real(strtod(text, &end));
    return end > text && is_only_space(end);
}

static sn_dtype parse_dtype(const char *argument, const char *text, size_t length) {
    for (sn_dtype dtype = 0; dtype < SN_DTYPE_COUNT; dtype++)
        if (strlen(sn_dtype_name(dtype)) == length && strncmp(text, sn_dtype_name(dtype), length) == 0) return dtype;
    fail(EXIT_USAGE, "%s: the dtype must be f16, bf16, f32, f64, i32, i64, u8 or bool", argument);
}

static const char *skip_blanks(const char *text) {
    return text + strspn(text, " \t");
}

// Reads "64,32]" and returns the rank.
static int parse_sizes(const char *argument, const char *text, int64_t *shape) {
    int rank = 0;
    for (text = skip_blanks(text); isdigit((unsigned char)*text); text = skip_blanks(text + 1)) {
        if (rank == SN_MAX_RANK) fail(EXIT_USAGE, "%s: a tensor may have at most %d axes", argument, SN_MAX_RANK);
        char *end;
        errno = 0;
        shape[rank++] = strtoll(text, &end, 10);
        if (errno == ERANGE) fail(EXIT_USAGE, "%s: a size does not fit 64 bits", argument);
        text = skip_blanks(end);
        if (*text != ',') break;
    }
    if (*text != ']' || !is_only_space(text + 1))
        fail(EXIT_USAGE, "%s: the sizes must be integers from 0 up, separated by commas, as in f32[64,32]", argument);
    return rank;
}

// A file's name may start as a dtype and its sizes do.
static bool has_extension(const char *text) {
    const char *dot = strrchr(text, '.');
    return dot && isalpha((unsigned char)dot[1]);
}

static void read_file(operand *o, const char *value) {
    static const char prefix[] = "dense:";
    bool as_dense = strncmp(value, prefix, strlen(prefix)) == 0;
    o->path = as_dense ? value + strlen(prefix) : value;
    o->loaded = sn_load(o->path, SN_CPU);
    if (as_dense) {
        sn_tensor stored = o->loaded;
        o->loaded = sn_tensor_to_dense(stored, NULL);
        sn_free(&stored);
    }
    require(sn_check(o->loaded));
}

void operand_parse(operand *o, const char *argument, sn_device device) {
    size_t length = name_length(argument);
    if (length == 0 || argument[length] != '=' || argument[length + 1] == '\0')
        fail(EXIT_USAGE,
             "'%s' is not an operand such as A=file.npy, A=f32[64,32] or lr=0.01; is the formula in quotes?", argument);
    if (length > SN_MAX_NAME) fail(EXIT_USAGE, "%s: a name may have at most %d characters", argument, SN_MAX_NAME);
    *o = (operand){.kind = OPERAND_NUMBER};
    memcpy(o->name, argument, length);
    const char *value = argument + length + 1;
    if (parse_number(argument, value, &o->number)) return;

    const char *bracket = value + name_length(value);
    if (*bracket == '[' && !has_extension(bracket)) {
        int64_t shape[SN_MAX_RANK];
        sn_dtype dtype = parse_dtype(argument, value, (size_t)(bracket - value));
        int rank = parse_sizes(argument, bracket + 1, shape);
        o->kind = OPERAND_RANDOM;
        o->tensor = sn_tensor_make(SN_MEMORY_NONE, device, dtype, rank, shape, argument);
    } else {
        if (!has_extension(value) && !strpbrk(value, "/:") && access(value, F_OK) != 0)
            fail(EXIT_USAGE, "%s: this is not a file, a number such as 0.01 or True, or a type such as f32[64,32]",
                 argument);
        o->kind = OPERAND_FILE;
        read_file(o, value);
        o->tensor = sn_tensor_placeholder_like(o->loaded, device, argument);
    }
    require(sn_check(o->tensor));
}

// From the name, so that an operand has the same values whatever stands beside it.
static int64_t seed_of(const char *name) {
    uint64_t seed = 0;
    for (; *name; name++) seed = seed * 131 + (unsigned char)*name;
    return (int64_t)(seed % INT64_MAX);
}

// On the host, so that both devices get the same values.
static sn_tensor make_random(const operand *o, int64_t integer_limit) {
    sn_tensor x = sn_tensor_make(SN_MEMORY_UNWRITTEN, SN_CPU, o->tensor.dtype, o->tensor.rank, o->tensor.shape, NULL);
    int64_t seed = seed_of(o->name);
    if (x.dtype == SN_BOOL) integer_limit = 2;
    if (x.dtype == SN_U8 && integer_limit > UINT8_MAX) integer_limit = UINT8_MAX + 1;
    if (holds_floats(x))
        require(sn_assign(x, sn_normal(x, seed, 0)));
    else
        require(sn_assign(x, sn_floor(sn_mul(sn_astype(sn_uniform(x, seed, 0), SN_F64), integer_limit))));
    return x;
}

void operand_realize(operand *o, int64_t integer_limit) {
    if (o->kind == OPERAND_NUMBER) return;
    if (o->kind == OPERAND_RANDOM) o->loaded = make_random(o, integer_limit);
    if (o->tensor.device == SN_CPU) {
        o->tensor = o->loaded;
    } else {
        o->tensor = sn_tensor_clone(o->loaded, o->tensor.device, NULL);
        sn_free(&o->loaded);
    }
    o->loaded = (sn_tensor){0};
    require(sn_check(o->tensor));
}

void operand_free(operand *o) {
    sn_free(&o->tensor);
    sn_free(&o->loaded);
}

void print_type(FILE *out, sn_tensor x) {
    fprintf(out, "%s[", sn_dtype_name(x.dtype));
    for (int axis = 0; axis < x.rank; axis++) fprintf(out, "%s%" PRId64, axis > 0 ? "," : "", x.shape[axis]);
    fputc(']', out);
    if (is_sparse(x)) fprintf(out, " sparse with %" PRId64 " stored", sn_stored_count(x));
    if (x.layout == SN_PACKED) fputs(" symmetric packed", out);
}
