// Tensors: by-value descriptors of host or device memory.
#ifndef SINTER_TENSOR_H
#define SINTER_TENSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <sinter/list.h>
#include <sinter/status.h>

#define SN_MAX_RANK 8

typedef enum sn_dtype { SN_F16, SN_BF16, SN_F32, SN_F64, SN_I32, SN_I64, SN_U8, SN_BOOL } sn_dtype;
#define SN_DTYPE_COUNT 8

// A device and its ordinal in one number: SN_CPU, SN_CUDA (the first GPU) or SN_CUDA_AT(ordinal).
typedef int sn_device;
enum { SN_CPU, SN_CUDA };
#define SN_CUDA_AT(ordinal) (SN_CUDA + (ordinal))

// How elements are stored. All but a dense tensor have rank 2 and strides of 0, and `data` points to their values.
typedef enum sn_layout {
    SN_DENSE,
    SN_CSR,          // sparse, by rows. `data` is NULL for a pattern, whose entries all count as 1
    SN_CSC,          // sparse, by columns
    SN_PACKED,       // symmetric: the lower triangle by rows, so that (r, c) with c <= r is at r * (r + 1) / 2 + c
    SN_PACKED_LOWER, // the same storage, with zeros above the diagonal
    SN_PACKED_UPPER, // the transpose of that
} sn_layout;

// Copying a descriptor copies no elements. Read its fields freely; get new ones from constructors and views.
typedef struct sn_tensor {
    void *data; // the element whose indices are all zero
    int64_t shape[SN_MAX_RANK];
    int64_t strides[SN_MAX_RANK]; // in elements; may be zero or negative
    int rank;
    sn_dtype dtype;
    sn_device device;
    sn_layout layout;
    bool read_only;

    bool owner_;                 // sn_free accepts it
    bool placeholder_;           // has no memory
    uint32_t error_;             // the ticket of the error that it carries, or 0
    struct sn_storage *storage_; // NULL if borrowed
    uint64_t generation_;        // the storage's when it was allocated
} sn_tensor;

// "f32", "bool" and so on, and the bytes of one element.
SN_API const char *sn_dtype_name(sn_dtype dtype);
SN_API size_t sn_dtype_size(sn_dtype dtype);

// The dtype that a pointer to a C number points to. The pointer is not evaluated.
#define SN_C_TYPES_(X) \
    X(float, SN_F32) \
    X(double, SN_F64) \
    X(int, SN_I32) \
    X(long, sizeof(long) == 8 ? SN_I64 : SN_I32) \
    X(long long, SN_I64) \
    X(unsigned char, SN_U8) \
    X(bool, SN_BOOL)
#ifdef __cplusplus
#define SN_C_TYPE_(type, dtype) \
    constexpr sn_dtype sn_dtype_at_(type *) { \
        return dtype; \
    }
SN_C_TYPES_(SN_C_TYPE_)
#define SN_DTYPE_AT_(pointer) sn_dtype_at_(static_cast<decltype(+(pointer))>(nullptr))
#else
#define SN_C_TYPE_(type, dtype) , type * : (dtype)
#define SN_DTYPE_AT_(pointer) _Generic((pointer)SN_C_TYPES_(SN_C_TYPE_))
#endif

#endif
