// DLPack in and out.
#include <sinter/dlpack.h>

#include <stdlib.h>

#include <sinter/plain.h>

#include "base/error.h"
#include "io/dlpack_abi.h"
#include "tensor/storage.h"

enum { MAX_ORDINAL = 1 << 15 };

static const uint8_t type_codes[SN_DTYPE_COUNT] = {
    [SN_F16] = SN_DL_FLOAT, [SN_BF16] = SN_DL_BFLOAT, [SN_F32] = SN_DL_FLOAT, [SN_F64] = SN_DL_FLOAT,
    [SN_I32] = SN_DL_INT,   [SN_I64] = SN_DL_INT,     [SN_U8] = SN_DL_UINT,   [SN_BOOL] = SN_DL_BOOL,
};

static uint8_t bits_of(sn_dtype dtype) {
    return (uint8_t)(8 * sn_dtype_size(dtype));
}

static sn_status read_dtype(const sn_dl_tensor *dl, sn_dtype *dtype) {
    for (*dtype = 0; *dtype < SN_DTYPE_COUNT; ++*dtype)
        if (dl->type_code == type_codes[*dtype] && dl->bits == bits_of(*dtype) && dl->lanes == 1) return SN_OK;
    return sn_fail(SN_ERR_DTYPE, NULL, "no dtype matches the type code %d with %d bits and %d lanes", dl->type_code,
                   dl->bits, dl->lanes);
}

static sn_status read_device(const sn_dl_tensor *dl, sn_device *device) {
    bool on_host = dl->device_type == SN_DL_CPU || dl->device_type == SN_DL_CUDA_HOST;
    bool on_gpu = dl->device_type == SN_DL_CUDA || dl->device_type == SN_DL_CUDA_MANAGED;
    if (!on_host && !(on_gpu && dl->device_id >= 0 && dl->device_id < MAX_ORDINAL))
        return sn_fail(SN_ERR_DEVICE, NULL, "the device of type %d and ordinal %d is neither the CPU nor a CUDA GPU",
                       dl->device_type, dl->device_id);
    *device = on_host ? SN_CPU : SN_CUDA_AT(dl->device_id);
    return SN_OK;
}

static const char importing[] = "from_dlpack";

static sn_tensor import(const sn_dl_tensor *dl, bool read_only, void (*dispose)(void *), void *managed) {
    sn_dtype dtype;
    sn_device device;
    sn_status status = read_dtype(dl, &dtype);
    if (status == SN_OK) status = read_device(dl, &device);
    if (status != SN_OK) return sn_tensor_failed(status, importing);

    char *data = dl->data ? (char *)dl->data + dl->byte_offset : NULL;
    sn_tensor tensor = sn_tensor_wrap(data, read_only, device, dtype, dl->rank, dl->shape, dl->strides, importing);
    if (tensor.error_) return tensor;
    status = sn_tensor_adopt(&tensor, dispose, managed);
    if (status != SN_OK) return sn_tensor_failed(status, importing);
    if (dl->device_type == SN_DL_CUDA_HOST) tensor.storage_->shared = true;
    return tensor;
}

static void dispose_versioned(void *handle) {
    struct DLManagedTensorVersioned *managed = handle;
    if (managed->deleter) managed->deleter(managed);
}

static void dispose_legacy(void *handle) {
    struct DLManagedTensor *managed = handle;
    if (managed->deleter) managed->deleter(managed);
}

static sn_tensor nothing_to_import(void) {
    return sn_tensor_failed(sn_fail(SN_ERR_ARGUMENT, NULL, "the pointer is null"), importing);
}

sn_tensor sn_from_dlpack(struct DLManagedTensorVersioned *managed) {
    if (!managed) return nothing_to_import();
    if (managed->major != SN_DL_MAJOR)
        return sn_tensor_failed(sn_fail(SN_ERR_ARGUMENT, NULL, "the version is %u.%u, and only %d.x is known",
                                        managed->major, managed->minor, SN_DL_MAJOR),
                                importing);
    return import(&managed->tensor, managed->flags & SN_DL_READ_ONLY, dispose_versioned, managed);
}

sn_tensor sn_from_dlpack_legacy(struct DLManagedTensor *managed) {
    return managed ? import(&managed->tensor, false, dispose_legacy, managed) : nothing_to_import();
}

// The context of an export. Only one of its two structs is handed out.
typedef struct exported {
    struct DLManagedTensorVersioned versioned;
    struct DLManagedTensor legacy;
    sn_tensor tensor; // holds the shape and the strides
} exported;

static void end_export(exported *ended) {
    if (ended->tensor.storage_) sn_storage_let_go(ended->tensor.storage_);
    free(ended);
}

static void delete_versioned(struct DLManagedTensorVersioned *self) {
    if (self) end_export(self->context);
}

static void delete_legacy(struct DLManagedTensor *self) {
    if (self) end_export(self->context);
}

static sn_status begin_export(exported **begun, const sn_tensor *tensor) {
    SN_TRY(sn_dense_check(tensor, "to_dlpack", NULL));
    exported *made = *begun = malloc(sizeof *made);
    if (!made) return sn_fail_memory();
    made->tensor = *tensor;
    sn_dl_tensor dl = {
        .data = sn_count(*tensor) ? tensor->data : NULL,
        .device_type = tensor->device == SN_CPU ? SN_DL_CPU : SN_DL_CUDA,
        .device_id = tensor->device == SN_CPU ? 0 : tensor->device - SN_CUDA,
        .rank = tensor->rank,
        .type_code = type_codes[tensor->dtype],
        .bits = bits_of(tensor->dtype),
        .lanes = 1,
        .shape = made->tensor.shape,
        .strides = made->tensor.strides,
    };
    uint64_t flags = tensor->read_only ? SN_DL_READ_ONLY : 0;
    made->versioned = (struct DLManagedTensorVersioned){SN_DL_MAJOR, 0, made, delete_versioned, flags, dl};
    made->legacy = (struct DLManagedTensor){dl, made, delete_legacy};
    if (tensor->storage_) sn_storage_share(tensor->storage_);
    return SN_OK;
}

static sn_status nowhere_to_export(void) {
    return sn_fail(SN_ERR_ARGUMENT, NULL, "to_dlpack: the place for the result is NULL");
}

sn_status sn_to_dlpack(struct DLManagedTensorVersioned **managed, sn_tensor tensor) {
    if (!managed) return nowhere_to_export();
    *managed = NULL;
    exported *begun;
    SN_TRY(begin_export(&begun, &tensor));
    *managed = &begun->versioned;
    return SN_OK;
}

sn_status sn_to_dlpack_legacy(struct DLManagedTensor **managed, sn_tensor tensor) {
    if (!managed) return nowhere_to_export();
    *managed = NULL;
    if (tensor.read_only)
        return sn_fail(SN_ERR_ARGUMENT, NULL, "to_dlpack: the tensor is read-only, which only DLPack 1 can say");
    exported *begun;
    SN_TRY(begin_export(&begun, &tensor));
    *managed = &begun->legacy;
    return SN_OK;
}
