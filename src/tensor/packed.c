// Packed matrices over their own memory or the caller's.
#include <sinter/packed.h>

#include "base/error.h"
#include "tensor/pattern.h"
#include "tensor/storage.h"

static sn_status describe(sn_tensor *p, const char *what, sn_device device, sn_dtype dtype, sn_layout layout,
                          int64_t n) {
    if (layout != SN_PACKED && layout != SN_PACKED_LOWER && layout != SN_PACKED_UPPER)
        return sn_fail(SN_ERR_ARGUMENT, NULL, "%s: the layout must be SN_PACKED, SN_PACKED_LOWER or SN_PACKED_UPPER",
                       what);
    return sn_matrix_describe(p, what, layout, device, dtype, n, n);
}

sn_tensor sn_tensor_make_packed(sn_memory memory, sn_device device, sn_dtype dtype, sn_layout layout, int64_t n,
                                const char *site) {
    sn_tensor p;
    sn_status status = describe(&p, "new", device, dtype, layout, n);
    return status == SN_OK ? sn_tensor_make_as(memory, &p, device, dtype, site) : sn_tensor_failed(status, site);
}

sn_tensor sn_wrap_packed_(const void *data, int pointee, sn_device device, sn_dtype dtype, sn_layout layout, int64_t n,
                          const char *site) {
    sn_tensor p;
    sn_status status = describe(&p, "wrap", device, dtype, layout, n);
    if (status == SN_OK) status = sn_pointer_check("wrap", data, pointee, dtype, n);
    if (status != SN_OK) return sn_tensor_failed(status, site);
    p.data = (void *)data;
    p.read_only = pointee & SN_TO_CONST_;
    return p;
}

sn_status sn_packed_check(const sn_tensor *p, const char *what, const char *site) {
    SN_TRY(sn_tensor_check(p, site));
    if (sn_is_packed(p->layout)) return SN_OK;
    return sn_fail(SN_ERR_ARGUMENT, site, "%s: the tensor is not packed; sn_to_packed makes one that is", what);
}

sn_tensor sn_tensor_packed_as(sn_tensor p, sn_layout layout, const char *site) {
    sn_status status = sn_packed_check(&p, "packed_as", site);
    if (status != SN_OK) return sn_tensor_failed(status, NULL);
    sn_tensor described;
    status = describe(&described, "packed_as", p.device, p.dtype, layout, p.shape[0]);
    if (status != SN_OK) return sn_tensor_failed(status, site);
    p.layout = layout;
    p.owner_ = false;
    return p;
}
