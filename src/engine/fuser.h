// Products that an engine computes itself, together with the elementwise work around them.
#ifndef SN_ENGINE_FUSER_H
#define SN_ENGINE_FUSER_H

#include <sinter/runtime.h>

#include "blas/blas.h"
#include "engine/kernel.h"

// The kernels have rank 2 and no reduction, and their dimensions are neither collapsed nor reordered.
typedef struct sn_fused_product {
    // A gemm in which batches * m, n and k are all at least 2. `c` and a layer's parts are unused, and `result_dtype`
    // is the operands' register type.
    sn_product product;
    // Over [batches * m, n], with one PRODUCT instruction. Its stores overlap nothing that a or b is read from.
    const sn_kernel *epilogue;
    // NULL, or f32 work over [m, k] or [k, n] whose one STORE names the value of that operand and must not be carried
    // out. The operand's sn_matrix is then unused.
    const sn_kernel *feed_a, *feed_b;
    bool is_lower; // nothing reads the product's elements above the diagonal
} sn_fused_product;

typedef struct sn_fuser_choice {
    bool fuses;       // rather than BLAS and a pass
    bool takes_feeds; // it reads the operands in a pass of its own anyway
    const char *why;  // a phrase that lasts, for `explain`, either way
} sn_fuser_choice;

// A fused product made ready. Like an sn_program, it belongs to one thread.
typedef struct sn_fused_program sn_fused_program;

// Only `run` needs the device to be there.
typedef struct sn_fuser {
    // NULL, or whether it multiplies operands of this dtype, which the device's BLAS lacks. It then fuses all of them.
    bool (*takes)(sn_dtype dtype);
    // NULL, or whether it had better compute a product of these sizes that has a packed operand, in place of BLAS and
    // an unpacked copy.
    bool (*unpacks)(const sn_product *product);
    // From sizes, dtypes, layouts and alignment (in bytes, up to 16; CUDA only), never from timing. `bare` says that
    // BLAS would need no pass after it, as for a layer.
    sn_fuser_choice (*choose)(const sn_product *product, sn_device device, int align_a, int align_b, bool bare);
    // The bytes of 256-aligned scratch that `run` needs.
    size_t (*scratch_bytes)(const sn_fused_product *fused, sn_device device, int align_a, int align_b);
    sn_status (*prepare)(const sn_fused_product *fused, sn_device device, int align_a, int align_b,
                         sn_fused_program **program);
    void (*discard)(sn_fused_program *program);
    sn_status (*run)(sn_fused_program *program, void *const *buffers, const sn_value *params, void *scratch);
    // As sn_engine's. *launches is the kernels or passes that `run` takes.
    sn_status (*describe)(const sn_fused_product *fused, sn_device device, int align_a, int align_b, FILE *strategy,
                          FILE *source, int *launches);
} sn_fuser;

// Only in a build with CUDA.
extern const sn_fuser sn_cuda_fuser;

#endif
