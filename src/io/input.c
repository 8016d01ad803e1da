#include "io/input.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <sinter/access.h>
#include <sinter/create.h>
#include <sinter/runtime.h>
#include <sinter/view.h>

#include "base/error.h"
#include "cpu/pool.h"
#include "library/matrices.h"
#include "tensor/geometry.h"
#include "tensor/storage.h"

static sn_status cannot_read(int error) {
    return sn_fail(SN_ERR_IO, NULL, "cannot read: %s", strerror(error));
}

static sn_status check_length(const sn_tensor *like, size_t needed, size_t found) {
    sn_phrase shape = sn_shape_phrase(like->rank, like->shape);
    if (found < needed)
        return sn_fail(SN_ERR_IO, NULL,
                       "the file is truncated: its array (%s) takes %zu bytes, but only %zu are there after the header",
                       shape.text, needed, found);
    if (found > needed)
        return sn_fail(SN_ERR_IO, NULL, "the file goes on after the %zu bytes that its array (%s) takes", needed,
                       shape.text);
    return SN_OK;
}

// A pipe's length is known only at its end, so its buffer grows with what arrives and not with what the header claims.
// The caller frees *buffer, whatever the status.
static sn_status read_pipe(FILE *file, const sn_tensor *like, size_t bytes, char **buffer) {
    size_t limit = bytes + 1, capacity = 0, found = 0;
    while (found == capacity && capacity < limit) {
        capacity = 2 * capacity + BUFSIZ < limit ? 2 * capacity + BUFSIZ : limit;
        char *grown = realloc(*buffer, capacity);
        if (!grown) return sn_fail_memory();
        *buffer = grown;
        found += fread(grown + found, 1, capacity - found, file);
    }
    return check_length(like, bytes, found);
}

// Most of a large read goes in clearing new pages and copying to them, which threads can share. A block is decoded
// while it is in the second-level cache.
enum { BLOCK_BYTES = 1 << 18, THREAD_BLOCKS = 8, SHRANK = -1 };

typedef struct blocks {
    const char *piped; // the elements, or NULL if they are still in the file
    int descriptor;
    off_t start;
    sn_encoding encoding;
    char *data;
    size_t count, size; // of the tensor's elements
    _Atomic int error;  // 0, an errno, or SHRANK
} blocks;

static void fetch(blocks *b, char *to, size_t offset, size_t bytes) {
    if (b->piped) memcpy(to, b->piped + offset, bytes);
    for (size_t done = 0; !b->piped && done < bytes && !b->error;) {
        ssize_t found = pread(b->descriptor, to + done, bytes - done, b->start + (off_t)(offset + done));
        if (found > 0)
            done += (size_t)found;
        else if (found == 0 || errno != EINTR)
            b->error = found == 0 ? SHRANK : errno;
    }
}

static void read_block(void *context, int64_t block, __attribute__((unused)) int thread) {
    blocks *b = context;
    const sn_encoding *encoding = &b->encoding;
    size_t most = BLOCK_BYTES / b->size, first = (size_t)block * most,
           count = b->count - first < most ? b->count - first : most;
    char *room = b->data + first * b->size;
    fetch(b, room, first * encoding->element_bytes, count * encoding->element_bytes);
    if (encoding->decode && !b->error) encoding->decode(room, count, encoding->context);
}

static sn_status read_blocks(FILE *file, const char *piped, sn_encoding encoding, const sn_tensor *tensor) {
    size_t bytes = sn_tensor_bytes(tensor), size = sn_dtype_size(tensor->dtype);
    blocks b = {piped, fileno(file), ftello(file), encoding, tensor->data, bytes / size, size, 0};
    int64_t count = (int64_t)((bytes + BLOCK_BYTES - 1) / BLOCK_BYTES), threads = count / THREAD_BLOCKS + 1;
    sn_cpu_parallel(threads < sn_threads() ? (int)threads : sn_threads(), count, read_block, &b);
    if (b.error == SHRANK) return sn_fail(SN_ERR_IO, NULL, "the file was truncated while it was being read");
    return b.error ? cannot_read(b.error) : SN_OK;
}

sn_status sn_input_read_rest(FILE *file, sn_encoding encoding, sn_tensor like, sn_tensor *stored) {
    SN_TRY(sn_check(like));
    size_t bytes = (size_t)sn_stored_count(like) * encoding.element_bytes;
    char *piped = NULL;
    struct stat about;
    bool regular = fstat(fileno(file), &about) == 0 && S_ISREG(about.st_mode);
    sn_status status = regular ? check_length(&like, bytes, (size_t)(about.st_size - ftello(file)))
                               : read_pipe(file, &like, bytes, &piped);
    if (status == SN_OK) {
        *stored = sn_tensor_make_like(SN_MEMORY_UNWRITTEN, like, NULL);
        status = sn_check(*stored);
    }
    if (status == SN_OK) status = read_blocks(file, piped, encoding, stored);
    free(piped);
    return status;
}

sn_status sn_input_reverse_axes(sn_tensor *stored, sn_tensor as_read) {
    sn_tensor ordered = sn_tensor_clone(sn_transpose(as_read), SN_CPU, NULL);
    sn_swap(stored, &ordered);
    sn_free(&ordered);
    return sn_check(*stored);
}

static sn_status deliver(const sn_request *request, sn_tensor *tensor) {
    sn_dtype dtype = request->dtype == SN_AS_STORED ? tensor->dtype : (sn_dtype)request->dtype;
    if (tensor->device == request->device && tensor->dtype == dtype) return SN_OK;
    sn_tensor wanted = sn_tensor_make_as(SN_MEMORY_UNWRITTEN, tensor, request->device, dtype, NULL);
    sn_status status = sn_tensor_copy(wanted, *tensor, NULL);
    sn_swap(tensor, &wanted);
    sn_free(&wanted);
    return status;
}

static sn_status load(const char *path, sn_reader *read, const sn_request *request, sn_tensor *tensor) {
    if (request->dtype != SN_AS_STORED && request->dtype != SN_F32 && request->dtype != SN_F64)
        return sn_fail(SN_ERR_DTYPE, NULL, "the dtype must be SN_F32, SN_F64 or SN_AS_STORED");
    FILE *file = fopen(path, "rbe");
    if (!file) return sn_fail(SN_ERR_IO, NULL, "cannot open: %s", strerror(errno));
    sn_status status = read(file, request, tensor);
    // To a reader, a failed read looks like the end of the file.
    if (ferror(file)) status = cannot_read(errno);
    fclose(file);
    return status == SN_OK ? deliver(request, tensor) : status;
}

sn_tensor sn_input_load(const char *path, const char *what, sn_reader *read, sn_request request) {
    if (!path || !*path) return sn_tensor_failed(sn_fail(SN_ERR_ARGUMENT, NULL, "%s: the path is empty", what), NULL);
    sn_tensor tensor = {0};
    sn_status status = load(path, read, &request, &tensor);
    if (status == SN_OK) return tensor;

    // A carried message is short, and a long path must leave room for the cause.
    enum { SHOWN_BYTES = 300 };
    size_t skipped = strlen(path) > SHOWN_BYTES ? strlen(path) - SHOWN_BYTES : 0;
    sn_error_set(NULL, "%s%s: %s", skipped ? "..." : "", path + skipped, sn_error());
    return sn_kept_if_filled(tensor, status);
}
