// Loading and saving .npy files: their elements, and the way to and from a tensor on any device.
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <sinter/access.h>
#include <sinter/create.h>
#include <sinter/npy.h>

#include "base/error.h"
#include "io/npy_header.h"
#include "io/output.h"
#include "tensor/geometry.h"
#include "tensor/storage.h"

static size_t stored_bytes(const sn_npy_header *header) {
    return (size_t)sn_shape_count(header->rank, header->shape) * header->type.size;
}

static sn_status check_length(const sn_npy_header *header, size_t found) {
    size_t needed = stored_bytes(header);
    sn_phrase shape = sn_shape_phrase(header->rank, header->shape);
    if (found < needed)
        return sn_fail(SN_ERR_IO, NULL, "the file is truncated: its array (%s) takes %zu bytes, but only %zu are there",
                       shape.text, needed, found);
    if (found > needed)
        return sn_fail(SN_ERR_IO, NULL, "the file goes on after the %zu bytes that its array (%s) takes", needed,
                       shape.text);
    return SN_OK;
}

// A pipe's length is known only at its end, so its buffer grows with what arrives and not with what the header claims.
// The caller frees *buffer, whatever the status.
static sn_status read_pipe(FILE *file, const sn_npy_header *header, char **buffer) {
    size_t limit = stored_bytes(header) + 1, capacity = 0, found = 0;
    while (found == capacity && capacity < limit) {
        capacity = 2 * capacity + BUFSIZ < limit ? 2 * capacity + BUFSIZ : limit;
        char *grown = realloc(*buffer, capacity);
        if (!grown) return sn_fail_memory();
        *buffer = grown;
        found += fread(grown + found, 1, capacity - found, file);
    }
    return ferror(file) ? sn_fail(SN_ERR_IO, NULL, "cannot read: %s", strerror(errno)) : check_length(header, found);
}

static void swap_bytes(void *data, size_t count, size_t size) {
    uint16_t *two = data;
    uint32_t *four = data;
    uint64_t *eight = data;
    for (size_t i = 0; size == 2 && i < count; i++) two[i] = __builtin_bswap16(two[i]);
    for (size_t i = 0; size == 4 && i < count; i++) four[i] = __builtin_bswap32(four[i]);
    for (size_t i = 0; size == 8 && i < count; i++) eight[i] = __builtin_bswap64(eight[i]);
}

// Widens integers where they lie. Going backwards, no result covers an integer that is still to be read.
#define WIDEN(Narrow, Wide, data, count) \
    for (size_t i = (count); i-- > 0;) { \
        Narrow narrow; \
        memcpy(&narrow, (data) + i * sizeof narrow, sizeof narrow); \
        Wide wide = (Wide)narrow; \
        memcpy((data) + i * sizeof wide, &wide, sizeof wide); \
    }

static sn_status check_unsigned(const uint64_t *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (values[i] > INT64_MAX)
            return sn_fail(SN_ERR_DTYPE, NULL, "the unsigned value %" PRIu64 " at position %zu is too large for i64",
                           values[i], i);
    return SN_OK;
}

// Turns the file's elements, at the start of the tensor's memory, into the tensor's.
static sn_status decode(const sn_npy_header *header, const sn_tensor *tensor) {
    unsigned char *data = tensor->data;
    size_t count = (size_t)sn_count(*tensor), size = header->type.size;
    char kind = header->type.kind;
    if (header->swapped) swap_bytes(data, count, size);
    if (kind == 'i' && size == 1) WIDEN(int8_t, int32_t, data, count)
    if (kind == 'i' && size == 2) WIDEN(int16_t, int32_t, data, count)
    if (kind == 'u' && size == 2) WIDEN(uint16_t, int32_t, data, count)
    if (kind == 'u' && size == 4) WIDEN(uint32_t, int64_t, data, count)
    for (size_t i = 0; kind == 'b' && i < count; i++) data[i] = data[i] != 0;
    return kind == 'u' && size == 8 ? check_unsigned(tensor->data, count) : SN_OK;
}

// Reads the elements into a host tensor in the file's order: for Fortran's, that is the transpose of the array.
// The caller frees *stored, whatever the status.
static sn_status read_elements(FILE *file, const sn_npy_header *header, sn_tensor *stored) {
    char *piped = NULL;
    struct stat about;
    bool regular = fstat(fileno(file), &about) == 0 && S_ISREG(about.st_mode);
    sn_status status =
        regular ? check_length(header, (size_t)(about.st_size - ftello(file))) : read_pipe(file, header, &piped);

    if (status == SN_OK) {
        int64_t shape[SN_MAX_RANK];
        for (int axis = 0; axis < header->rank; axis++)
            shape[axis] = header->shape[header->fortran_order ? header->rank - 1 - axis : axis];
        *stored = sn_tensor_make(SN_MEMORY_UNWRITTEN, SN_CPU, header->type.dtype, header->rank, shape, NULL);
        status = sn_check(*stored);
    }
    if (status == SN_OK && piped) memcpy(stored->data, piped, stored_bytes(header));
    if (status == SN_OK && !piped) status = sn_npy_read_bytes(file, stored->data, stored_bytes(header), "elements");
    free(piped);
    return status == SN_OK ? decode(header, stored) : status;
}

static sn_status load(FILE *file, sn_device device, sn_tensor *result) {
    sn_npy_header header;
    SN_TRY(sn_npy_read_header(file, &header));
    sn_tensor stored = {0};
    sn_status status = read_elements(file, &header, &stored);
    if (status == SN_OK && device == SN_CPU && !header.fortran_order) {
        *result = stored;
        return SN_OK;
    }
    if (status == SN_OK) {
        *result = sn_tensor_clone(header.fortran_order ? sn_transpose(stored) : stored, device, NULL);
        status = sn_check(*result);
    }
    sn_free(&stored);
    return status;
}

sn_tensor sn_load_npy(const char *path, sn_device device) {
    if (!path || !*path) return sn_tensor_failed(sn_fail(SN_ERR_ARGUMENT, NULL, "load_npy: the path is empty"), NULL);
    sn_tensor tensor = {0};
    FILE *file = fopen(path, "rbe");
    sn_status status =
        file ? load(file, device, &tensor) : sn_fail(SN_ERR_IO, NULL, "cannot open: %s", strerror(errno));
    if (file) fclose(file);
    if (status == SN_OK) return tensor;

    // A carried message is short, and a long path must leave room for the cause.
    enum { SHOWN_BYTES = 300 };
    size_t skipped = strlen(path) > SHOWN_BYTES ? strlen(path) - SHOWN_BYTES : 0;
    return sn_tensor_failed(sn_fail(status, NULL, "%s%s: %s", skipped ? "..." : "", path + skipped, sn_error()), NULL);
}

static void write_npy(FILE *file, const void *context) {
    const sn_tensor *tensor = context;
    sn_npy_write_header(file, tensor);
    if (sn_count(*tensor) > 0) fwrite(tensor->data, 1, sn_tensor_bytes(tensor), file);
}

sn_status sn_save_npy(const char *path, sn_tensor tensor) {
    if (!path || !*path) return sn_fail(SN_ERR_ARGUMENT, NULL, "save_npy: the path is empty");
    SN_TRY(sn_dense_check(&tensor, "save_npy", path));
    sn_dtype dtype = tensor.dtype == SN_BF16 ? SN_F32 : tensor.dtype;
    if (tensor.device == SN_CPU && tensor.dtype == dtype && sn_tensor_is_contiguous(&tensor))
        return sn_output_write(path, write_npy, &tensor);

    sn_tensor packed = sn_tensor_make(SN_MEMORY_UNWRITTEN, SN_CPU, dtype, tensor.rank, tensor.shape, NULL);
    sn_status status = sn_tensor_copy(packed, tensor, NULL);
    status = status == SN_OK ? sn_output_write(path, write_npy, &packed) : sn_fail_at(status, path);
    sn_free(&packed);
    return status;
}
