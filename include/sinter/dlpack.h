// Exchanging dense tensors with other libraries through DLPack, without a copy.
//
// The two structs are only named here, so DLPack's own header may be included before or after this one, or not at all.
// DLPack carries no stream: order the producer's GPU work before the consumer's yourself, or use one stream for both.
#ifndef SINTER_DLPACK_H
#define SINTER_DLPACK_H

#include <sinter/tensor.h>

struct DLManagedTensorVersioned; // DLPack 1
struct DLManagedTensor;          // before that

// Takes a tensor over: sn_free calls its deleter, after waiting for the GPU if it is on one. Strides and the read-only
// flag are kept. A failure gives a tensor that carries it, and leaves `managed` to the caller.
SN_API sn_tensor sn_from_dlpack(struct DLManagedTensorVersioned *managed);
SN_API sn_tensor sn_from_dlpack_legacy(struct DLManagedTensor *managed);

// Shares a tensor or a view. Memory that a tensor owns lasts until both sn_free and the deleter have been called, in
// either order and on any thread; the later one waits for the GPU. Borrowed memory must outlive the export.
// The legacy struct cannot say that it is read-only, so such a tensor is refused. *managed is NULL after a failure.
SN_API SN_CHECKED sn_status sn_to_dlpack(struct DLManagedTensorVersioned **managed, sn_tensor tensor);
SN_API SN_CHECKED sn_status sn_to_dlpack_legacy(struct DLManagedTensor **managed, sn_tensor tensor);

#endif
