// Sparse products on the GPU, which are refused for now.
#include "base/error.h"
#include "engine/sparse.h"

static sn_status learn(sn_compressed *s, sn_device device) {
    (void)s, (void)device;
    return sn_fail(SN_ERR_BACKEND, NULL, "sparse products do not run on the GPU yet");
}

static sn_status prepare(const sn_sparse_product *product, sn_device device, sn_sparse_program **program) {
    (void)product, (void)program;
    return learn(NULL, device);
}

static sn_status describe(const sn_sparse_product *product, sn_device device, FILE *strategy, FILE *source) {
    (void)product, (void)strategy, (void)source;
    return learn(NULL, device);
}

const sn_sparse_engine sn_cuda_sparse = {.prepare = prepare, .learn = learn, .describe = describe};
