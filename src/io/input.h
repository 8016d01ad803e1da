// What loading a file takes, whatever its format.
#ifndef SN_IO_INPUT_H
#define SN_IO_INPUT_H

#include <stdio.h>

#include <sinter/files.h>

typedef struct sn_request {
    sn_device device;
    int dtype; // or SN_AS_STORED
    sn_kaldi_object object;
} sn_request;

// Reads a whole file into *stored, on the host unless it is sparse. That starts zeroed, and is freed after a failure.
typedef sn_status sn_reader(FILE *file, const sn_request *request, sn_tensor *stored);

// Opens the file, reads it, and gives the result the device and dtype asked for. Messages start with
// the path, or with `what` if there is none.
sn_tensor sn_input_load(const char *path, const char *what, sn_reader *read, sn_request request);

// How a file holds its elements. Threads call `decode` for blocks of them, which lie at the start
// of the room that they are to fill.
typedef struct sn_encoding {
    size_t element_bytes;
    void (*decode)(void *block, size_t count, const void *context);
    const void *context;
} sn_encoding;

// Reads the rest of a file, which must be just the elements, into a new host tensor like the placeholder `like`. No
// memory is taken for bytes that are not there. `decode` may be NULL.
sn_status sn_input_read_rest(FILE *file, sn_encoding encoding, sn_tensor like, sn_tensor *stored);

// For column-major files: replaces *stored by a row-major copy of the transpose of `as_read`, which is a view of it.
sn_status sn_input_reverse_axes(sn_tensor *stored, sn_tensor as_read);

// The readers of each format. Those of text start from a scanner, which sn_load has already looked into.
struct sn_scanner;
sn_reader sn_npy_read, sn_kaldi_read_binary;
sn_status sn_mtx_read_text(struct sn_scanner *text, const sn_request *request, sn_tensor *stored);
sn_status sn_kaldi_read_text(struct sn_scanner *text, const sn_request *request, sn_tensor *stored);

#endif
