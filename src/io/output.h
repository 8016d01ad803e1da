// Writing a file so that a failure leaves the old one whole. Messages start with the path.
#ifndef SN_IO_OUTPUT_H
#define SN_IO_OUTPUT_H

#include <stdio.h>

#include <sinter/status.h>

// Calls write(file, context), whose write errors are found afterwards. A regular file, or a new one, is written under
// another name in its folder and renamed once complete; it keeps its permissions, and links to it are followed.
// Anything else, such as a pipe, is written directly.
sn_status sn_output_write(const char *path, void (*write)(FILE *file, const void *context), const void *context);

#endif
