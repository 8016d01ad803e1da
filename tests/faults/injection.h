// Making the library's requests fail, and keeping a ledger of what it has been given.
//
// The linker sends the static library's calls of malloc, mmap, dlsym and the like to wrappers, so the library itself
// has no hooks. What other libraries allocate for themselves is not affected.
#ifndef TESTS_FAULTS_INJECTION_H
#define TESTS_FAULTS_INJECTION_H

#include <stdbool.h>

typedef enum fault_kind {
    FAULT_HOST = 1,   // memory, mappings, threads, streams and locales
    FAULT_DEVICE = 2, // all that the driver, NVRTC and cuBLAS allocate, and launches
    FAULT_DISK = 4,   // writing, syncing and renaming files
} fault_kind;

// Fails the request with this number, from 0, among those of these kinds; with `onwards`, all later ones too.
void faults_begin(unsigned kinds, long nth, bool onwards);
// Returns the name of the first call that was made to fail, or NULL.
const char *faults_end(void);

// dlopen fails for a library, and dlsym for a function, whose name starts like this.
void faults_hide(const char *name);

// The ledger lists what is given from ledger_open on, until it is given back. Closing it returns the name of the call
// that gave something that is still listed, or NULL.
void ledger_open(void);
const char *ledger_close(void);

// For the wrappers.
bool should_fail(fault_kind kind, const char *call);
bool is_hidden(const char *name);
void ledger_add(const void *given, const char *call);
void ledger_remove(const void *given);

// Declares real_NAME, which is the function itself, and starts the definition of what the library calls instead.
#define WRAPPER(type, name, ...) \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name); \
    type wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
    type wrap_##name(__VA_ARGS__)

#endif
