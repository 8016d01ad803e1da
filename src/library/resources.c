// What the library runs on and what it holds: describing, limiting, counting and releasing it.
#include <sinter/runtime.h>

#include "base/error.h"
#include "base/holdings.h"
#include "blas/blas.h"
#include "engine/engine.h"
#include "expr/node.h"

sn_status sn_set_pool_limit(sn_device device, size_t bytes) {
    if (device < SN_CPU) return sn_fail(SN_ERR_DEVICE, NULL, "set_pool_limit: %d is not a device", device);
    SN_TRY(sn_engine_of(device)->open(device));
    return sn_engine_of(device)->limit_pool(device, bytes);
}

size_t sn_held_bytes(sn_device device) {
    bool in_use = device >= SN_CPU && device < SN_CUDA_AT(sn_cuda_count_if_used());
    return in_use ? sn_engine_of(device)->held_bytes(device) : 0;
}

sn_status sn_cleanup(void) {
    for (int i = 0; i < sn_cuda_count_if_used(); i++) {
        sn_status status = sn_cuda_engine.drain(SN_CUDA_AT(i));
        if (status != SN_OK) return sn_fail_at(status, "cleanup");
    }
    sn_status deferred = sn_sync();
    sn_holdings_release_all();
    sn_cpu_engine.clean_up();
    if (sn_cublas.clean_up) sn_cublas.clean_up();
    sn_cuda_engine.clean_up();
    sn_pool_return_pages();
    return deferred;
}

void sn_print_info(FILE *out) {
    if (!out) return;
    sn_cpu_engine.print_info(out);
    sn_openblas.print_info(out);
    sn_cuda_engine.print_info(out);
    sn_cublas.print_info(out);
}
