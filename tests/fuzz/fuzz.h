// What the libFuzzer harnesses share. docs/fuzzing.md says how to run them.
#ifndef FUZZ_H
#define FUZZ_H

#include <ctype.h>
#include <stdlib.h>

#include <sinter/sinter.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

// libFuzzer calls this with each input.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Makes the input a finding unless the condition holds.
#define REQUIRE(condition) ((condition) ? (void)0 : report_finding(SN_HERE, #condition))

static inline _Noreturn void report_finding(const char *site, const char *condition) {
    fprintf(stderr, "%s: this does not hold: %s\nThe latest error: %s\n", site, condition, sn_error());
    abort();
}

static inline bool is_name_character(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

// Gives the bytes to sn_load, and to a loader both as a file and as a pipe, which must agree. What the loader accepts
// is saved in each way that its layout allows, and must load again unchanged.
typedef sn_tensor loader(const char *path);
void check_loader(loader *load, const uint8_t *data, size_t size);

// Two files must load as the same tensor, or be refused with the same message.
void check_equivalent(loader *load, const uint8_t *data, size_t size, const uint8_t *other, size_t other_size);

#endif
