// Mutates formulas so that they still parse. Changes to bytes alone seldom get as far as the planner.
#include <ctype.h>
#include <string.h>

#include "fuzz.h"

// libFuzzer provides the first, and calls the second in its place.
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);

// In these, '_' is the token that is replaced, '$' an operand, '?' a small integer and '!' any number.
// clang-format off
static const char *const operand_forms[] = {
    "$", "!", "(_ + $)", "($ * _)", "(_ / !)", "(_ // $)", "(_ % !)", "(_ ** !)", "(_ @ $)", "($ @ _)", "(_ < $)",
    "(_ & $)", "(-_)", "_.T", "_[?]", "_[!:!:!]", "_[..., ?::?]", "_[None]", "_[:, None]", "_[$]", "$[_]", "_[$, $]",
    "_[:, $]", "_[..., i, ?]", "exp(_)", "f(_)", "where($, _, $)", "clip(_, !, $)", "astype(_, int32)",
    "astype(_, float16)", "astype(_, bool)", "sum(_, ?)", "max(_, (?, ?), keepdims=True)", "var(_, ?, ddof=!)",
    "argmax(_, ?)", "prod(_)", "softmax(_, ?)", "trace(_, !)", "outer(_, $)", "reshape(_, (!, -1))", "ravel(_)",
    "flip(_, ?)", "swapaxes(_, ?, ?)", "diagonal(_, !)", "broadcast_to(_, (!, !, 4))", "narrow(_, ?, !, !)",
    "windows(_, ?, !, !)", "merge_axes(_, ?, ?)", "take(_, $, ?)", "concatenate((_, $), ?)", "stack((_, _), ?)",
    "pad(_, (!, !), axis=?)", "pad(_, !, constant_values=!)", "arange(!, !, !)", "ones((!, !))", "index(_, ?)",
    "uniform(!, !, _)", "max_pool(_, !, !, !)", "sum_pool_channels(_, !)", "sum_unpool(_, $, $, !, !, !)",
    "patch2col(_, !, !, !)", "crop(_, !, !)", "repmat(_, !)", "row_dot(_, $)", "values(_)",
};
static const char *const number_forms[] = {"?", "!", "(_ + !)", "(_ * !)"};
static const char *const statement_forms[] = {"; $ = $", "; $ += $", "; $[$] -= $", "; $[?:] = $[:?]", "; t = $; $ = t"};

static const char operands[] = "AAABDDEGHIIMRWXXYZiisuvvLPSCane";
static const char *const numbers[] = {
    "0", "1", "1", "2", "2", "3", "4", "-1", "-3", "17", "67", "256", "0.5", "1e30", "nan", "2**31", "2**32", "2**55",
    "2**62", "2147483647", "9223372036854775807", "(-9223372036854775807-1)",
};
// clang-format on

#define PICK(array, seed) ((array)[(size_t)rand_r(seed) % COUNT_OF(array)])

static void expand(FILE *out, const char *form, const char *token, size_t length, unsigned *seed) {
    for (; *form; form++) {
        if (*form == '_' && !isalpha((unsigned char)form[1]))
            fwrite(token, 1, length, out);
        else if (*form == '$')
            fputc(operands[(size_t)rand_r(seed) % strlen(operands)], out);
        else if (*form == '?')
            fprintf(out, "%d", rand_r(seed) % 4 - 1);
        else if (*form == '!')
            fputs(PICK(numbers, seed), out);
        else
            fputc(*form, out);
    }
}

// Finds the first number or one-letter name from *start on, and returns its length: 0 at the end of the text.
static size_t find_token(const char *text, size_t size, size_t *start) {
    for (; *start < size; ++*start) {
        if (*start > 0 && is_name_character(text[*start - 1])) continue;
        size_t length = 0;
        while (*start + length < size && is_name_character(text[*start + length])) length++;
        if (length == 1 || isdigit((unsigned char)text[*start])) return length;
    }
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    if (size == 0 || rand_r(&seed) % 4 == 0) return LLVMFuzzerMutate(data, size, capacity);
    const char *text = (const char *)data;
    size_t start = (size_t)rand_r(&seed) % size, length = find_token(text, size, &start);
    const char *form = length == 0                           ? PICK(statement_forms, &seed)
                       : isdigit((unsigned char)text[start]) ? PICK(number_forms, &seed)
                                                             : PICK(operand_forms, &seed);
    char *changed;
    size_t changed_size;
    FILE *out = open_memstream(&changed, &changed_size);
    fwrite(text, 1, start, out);
    expand(out, form, text + start, length, &seed);
    fwrite(text + start + length, 1, size - start - length, out);
    fclose(out);
    if (changed_size <= capacity) memcpy(data, changed, size = changed_size);
    free(changed);
    return size;
}
