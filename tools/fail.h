// How the tool stops on a mistake: a message on standard error, and an exit status.
#ifndef TOOL_FAIL_H
#define TOOL_FAIL_H

#include <stddef.h>

#include <sinter/status.h>

// EXIT_FAILURE is for everything else.
enum { EXIT_USAGE = 2 };

_Noreturn void fail(int exit_status, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Fails with the library's message unless the status is SN_OK.
void require(sn_status status);

// calloc that fails for want of memory.
void *allocate(size_t count, size_t bytes);

#endif
