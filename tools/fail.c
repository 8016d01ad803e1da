#include "fail.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "progress.h"

void fail(int exit_status, const char *format, ...) {
    progress_stop();
    fputs("sinter: ", stderr);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(exit_status);
}

void require(sn_status status) {
    if (status == SN_OK) return;
    const char *hint = strstr(sn_error(), "sn_to_dense") ? "\nHere, write the operand as NAME=dense:FILE." : "";
    fail(status == SN_ERR_SYNTAX ? EXIT_USAGE : EXIT_FAILURE, "%s%s", sn_error(), hint);
}

void *allocate(size_t count, size_t bytes) {
    void *memory = calloc(count > 0 ? count : 1, bytes);
    if (!memory) fail(EXIT_FAILURE, "out of host memory");
    return memory;
}
