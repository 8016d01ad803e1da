// Writing a file so that a failure leaves the old one whole. Messages start with the path.
#ifndef SN_IO_OUTPUT_H
#define SN_IO_OUTPUT_H

#include <stdio.h>

#include <sinter/tensor.h>

// Checks that there is a path, and that the tensor has memory. `what` names the function that saves.
sn_status sn_output_check(const char *path, const sn_tensor *tensor, const char *what);

// Calls write(file, context) in the C locale, and finds its write errors afterwards. A regular file, or a new one, is
// written under another name in its folder and renamed once complete; it keeps its permissions, and links to it are
// followed. Anything else, such as a pipe, is written directly.
sn_status sn_output_write(const char *path, void (*write)(FILE *file, const void *context), const void *context);

#endif
