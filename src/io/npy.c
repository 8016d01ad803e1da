// Loading and saving .npy files: their elements, and the way to and from a tensor on any device.
#include <inttypes.h>
#include <string.h>

#include <sinter/view.h>

#include "base/error.h"
#include "io/input.h"
#include "io/npy_header.h"
#include "io/output.h"
#include "library/matrices.h"
#include "tensor/geometry.h"
#include "tensor/storage.h"

// Reverses the bytes of each element in a vector, by exchanging its halves at each size up to the element's.
enum { VECTOR_BYTES = 16 };
static inline __attribute__((always_inline)) void swap_vector(unsigned char *data, size_t bytes, size_t size) {
    typedef uint16_t twos __attribute__((vector_size(VECTOR_BYTES)));
    typedef uint32_t fours __attribute__((vector_size(VECTOR_BYTES)));
    typedef uint64_t eights __attribute__((vector_size(VECTOR_BYTES)));
    twos v = {0};
    memcpy(&v, data, bytes);
    v = v << 8 | v >> 8;
    if (size >= 4) v = (twos)((fours)v << 16 | (fours)v >> 16);
    if (size == 8) v = (twos)((eights)v << 32 | (eights)v >> 32);
    memcpy(data, &v, bytes);
}

static inline __attribute__((always_inline)) void swap_bytes(unsigned char *data, size_t count, size_t size) {
    size_t bytes = count * size, whole = bytes / VECTOR_BYTES * VECTOR_BYTES;
#pragma GCC unroll 4
    for (size_t i = 0; i < whole; i += VECTOR_BYTES) swap_vector(data + i, VECTOR_BYTES, size);
    swap_vector(data + whole, bytes - whole, size);
}

// Converts elements where they lie, in groups that become vector instructions. Going backwards, no result covers an
// element that is still to be read.
enum { GROUP = 64 };
#define CONVERT(From, To, data, count) \
    for (size_t end = (count); end > 0;) { \
        From from[GROUP]; \
        size_t length = end < GROUP ? 1 : GROUP; \
        end -= length; \
        To *to = (To *)(data) + end; \
        if (length == GROUP) { \
            memcpy(from, (data) + end * sizeof *from, sizeof from); \
            for (int i = 0; i < GROUP; i++) to[i] = (To)from[i]; \
        } else { \
            memcpy(from, (data) + end * sizeof *from, sizeof *from); \
            *to = (To)*from; \
        } \
    }

// NumPy writes only these two, but takes any other byte as true.
static bool only_zeros_and_ones(const unsigned char *data, size_t count) {
    uint64_t seen = 0, word;
    size_t i = 0;
#pragma GCC unroll 8
    for (; i + sizeof word <= count; i += sizeof word) {
        memcpy(&word, data + i, sizeof word);
        seen |= word;
    }
    for (; i < count; i++) seen |= data[i];
    return (seen & ~UINT64_C(0x0101010101010101)) == 0;
}

static void decode(void *block, size_t count, const void *context) {
    const sn_npy_header *header = context;
    unsigned char *data = block;
    size_t size = header->type.size;
    char kind = header->type.kind;
    if (header->swapped && size == 2) swap_bytes(data, count, 2);
    if (header->swapped && size == 4) swap_bytes(data, count, 4);
    if (header->swapped && size == 8) swap_bytes(data, count, 8);
    if (kind == 'i' && size == 1) CONVERT(int8_t, int32_t, data, count)
    if (kind == 'i' && size == 2) CONVERT(int16_t, int32_t, data, count)
    if (kind == 'u' && size == 2) CONVERT(uint16_t, int32_t, data, count)
    if (kind == 'u' && size == 4) CONVERT(uint32_t, int64_t, data, count)
    if (kind == 'b' && !only_zeros_and_ones(data, count)) CONVERT(uint8_t, bool, data, count)
}

static sn_status check_unsigned(const uint64_t *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (values[i] > INT64_MAX)
            return sn_fail(SN_ERR_DTYPE, NULL, "the unsigned value %" PRIu64 " at position %zu is too large for i64",
                           values[i], i);
    return SN_OK;
}

sn_status sn_npy_read(FILE *file, const sn_request *request, sn_tensor *stored) {
    (void)request;
    sn_npy_header header;
    SN_TRY(sn_npy_read_header(file, &header));
    sn_tensor like = sn_tensor_placeholder(SN_CPU, header.type.dtype, header.rank, header.shape, NULL);
    SN_TRY(sn_input_read_rest(file, (sn_encoding){header.type.size, decode, &header}, like, stored));
    if (header.type.kind == 'u' && header.type.size == 8) SN_TRY(check_unsigned(stored->data, (size_t)sn_count(like)));
    if (!header.fortran_order) return SN_OK;

    // What has been read is the transpose.
    int64_t reversed[SN_MAX_RANK];
    for (int axis = 0; axis < header.rank; axis++) reversed[axis] = header.shape[header.rank - 1 - axis];
    sn_tensor as_read = sn_tensor_view(stored, SN_VIEW_RESHAPE, (sn_ints){reversed, header.rank}, NULL);
    return sn_input_reverse_axes(stored, as_read);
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
