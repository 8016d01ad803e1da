// Writing a file so that a failure leaves the old one whole. Messages start with the path.
#ifndef SN_IO_OUTPUT_H
#define SN_IO_OUTPUT_H

#include <stdio.h>

#include <sinter/tensor.h>

// Checks that there is a path, and that the tensor has memory. `what` names the function that saves.
sn_status sn_output_check(const char *path, const sn_tensor *tensor, const char *what);

// Writes a file's contents. It need not look for write errors, which are found afterwards.
typedef sn_status sn_writer(FILE *file, const void *context);

// A regular file, or a new one, is written under another name in its folder and renamed once complete; it keeps its
// permissions, and links to it are followed. Anything else, such as a pipe, is written directly.
sn_status sn_output_write(const char *path, sn_writer *write, const void *context);

// For writers: the elements of a contiguous host tensor, as they are.
void sn_output_elements(FILE *file, const sn_tensor *tensor);

// For writers: the text of `count` items, in order. Threads call `format` for a range of them each. It writes at most
// `item_bytes` for each item, and SN_FORMAT_SLACK after the last, and returns the end of the text.
typedef char *sn_formatter(char *out, int64_t first, int64_t end, const void *context);
sn_status sn_output_text(FILE *file, int64_t count, size_t item_bytes, sn_formatter *format, const void *context);

#endif
