// Loading and saving .npy files: their elements, and the way to and from a tensor on any device.
#include <inttypes.h>
#include <string.h>

#include <sinter/create.h>

#include "base/error.h"
#include "io/input.h"
#include "io/npy_header.h"
#include "io/output.h"
#include "library/matrices.h"
#include "tensor/geometry.h"
#include "tensor/storage.h"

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

sn_status sn_npy_read(FILE *file, const sn_request *request, sn_tensor *stored) {
    (void)request;
    sn_npy_header header;
    SN_TRY(sn_npy_read_header(file, &header));
    sn_tensor like = sn_tensor_placeholder(SN_CPU, header.type.dtype, header.rank, header.shape, NULL);
    SN_TRY(sn_input_read_rest(file, (size_t)sn_count(like) * header.type.size, like, stored));
    SN_TRY(decode(&header, stored));
    if (!header.fortran_order) return SN_OK;

    // What has been read is the transpose.
    int64_t reversed[SN_MAX_RANK];
    for (int axis = 0; axis < header.rank; axis++) reversed[axis] = header.shape[header.rank - 1 - axis];
    sn_tensor as_read = sn_tensor_view(stored, SN_VIEW_RESHAPE, (sn_ints){reversed, header.rank}, NULL);
    sn_tensor ordered = sn_tensor_clone(sn_transpose(as_read), SN_CPU, NULL);
    sn_swap(stored, &ordered);
    sn_free(&ordered);
    return sn_check(*stored);
}

static sn_status write_npy(FILE *file, const void *tensor) {
    sn_npy_write_header(file, tensor);
    sn_output_elements(file, tensor);
    return SN_OK;
}

sn_status sn_save_npy(const char *path, sn_tensor tensor) {
    SN_TRY(sn_output_check(path, &tensor, "save_npy"));
    SN_TRY(sn_dense_check(&tensor, "save_npy", path));
    sn_tensor copy = {0};
    sn_status status = sn_host_dense_of(&tensor, tensor.dtype == SN_BF16 ? SN_F32 : tensor.dtype, &tensor, &copy, NULL);
    status = status == SN_OK ? sn_output_write(path, write_npy, &tensor) : sn_fail_at(status, path);
    sn_free(&copy);
    return status;
}
