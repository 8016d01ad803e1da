#include "io/input.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <sinter/access.h>

#include "base/error.h"
#include "io/npy_header.h"
#include "library/matrices.h"
#include "tensor/geometry.h"
#include "tensor/storage.h"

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
    if (ferror(file)) return sn_fail(SN_ERR_IO, NULL, "cannot read: %s", strerror(errno));
    return check_length(like, bytes, found);
}

sn_status sn_input_read_rest(FILE *file, size_t bytes, sn_tensor like, sn_tensor *stored) {
    SN_TRY(sn_check(like));
    char *piped = NULL;
    struct stat about;
    bool regular = fstat(fileno(file), &about) == 0 && S_ISREG(about.st_mode);
    sn_status status = regular ? check_length(&like, bytes, (size_t)(about.st_size - ftello(file)))
                               : read_pipe(file, &like, bytes, &piped);
    if (status == SN_OK) {
        *stored = sn_tensor_make_like(SN_MEMORY_UNWRITTEN, like, NULL);
        status = sn_check(*stored);
    }
    if (status == SN_OK && piped) memcpy(stored->data, piped, bytes);
    if (status == SN_OK && !piped) status = sn_npy_read_bytes(file, stored->data, bytes, "elements");
    free(piped);
    return status;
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

static sn_status read_in_c_locale(FILE *file, sn_reader *read, const sn_request *request, sn_tensor *tensor) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) return sn_fail_memory();
    locale_t callers = uselocale(plain);
    sn_status status = read(file, request, tensor);
    // To a reader, a failed read looks like the end of the file.
    if (ferror(file)) status = sn_fail(SN_ERR_IO, NULL, "cannot read: %s", strerror(errno));
    uselocale(callers);
    freelocale(plain);
    return status;
}

static sn_status load(const char *path, sn_reader *read, const sn_request *request, sn_tensor *tensor) {
    if (request->dtype != SN_AS_STORED && request->dtype != SN_F32 && request->dtype != SN_F64)
        return sn_fail(SN_ERR_DTYPE, NULL, "the dtype must be SN_F32, SN_F64 or SN_AS_STORED");
    FILE *file = fopen(path, "rbe");
    if (!file) return sn_fail(SN_ERR_IO, NULL, "cannot open: %s", strerror(errno));
    sn_status status = read_in_c_locale(file, read, request, tensor);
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
