// The memory layout that DLPack 1 specifies, as far as Sinter uses it.
#ifndef SN_IO_DLPACK_ABI_H
#define SN_IO_DLPACK_ABI_H

#include <stdint.h>

enum { SN_DL_MAJOR = 1, SN_DL_READ_ONLY = 1 };
enum { SN_DL_CPU = 1, SN_DL_CUDA = 2, SN_DL_CUDA_HOST = 3, SN_DL_CUDA_MANAGED = 13 };
enum { SN_DL_INT = 0, SN_DL_UINT = 1, SN_DL_FLOAT = 2, SN_DL_BFLOAT = 4, SN_DL_BOOL = 6 };

typedef struct sn_dl_tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t type_code, bits;
    uint16_t lanes;
    int64_t *shape;
    int64_t *strides; // in elements; NULL for row-major
    uint64_t byte_offset;
} sn_dl_tensor;

// A deleter may be NULL. It frees the struct too.
struct DLManagedTensor {
    sn_dl_tensor tensor;
    void *context;
    void (*deleter)(struct DLManagedTensor *self);
};

// Under another major version, nothing after the deleter may be read.
struct DLManagedTensorVersioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    sn_dl_tensor tensor;
};

#endif
