// Matrix products behind one interface, with an OpenBLAS and a cuBLAS engine.
#ifndef SN_BLAS_BLAS_H
#define SN_BLAS_BLAS_H

#include <stdio.h>

#include "base/dtype.h"

typedef enum sn_routine {
    SN_GEMM,
    SN_GEMV, // n is 1: b and c are vectors, with any positive step. On a GPU there is one batch
    SN_GER,  // k is 1 and there is one batch: a and b are vectors, with any positive step. beta is 0 or 1
    // On the CPU only, with a packed matrix. The vectors are as above.
    SN_SPMV, // gemv with a symmetric a
    SN_TPMV, // gemv with a triangular a. alpha is 1 and beta 0
    SN_SPR,  // ger with a symmetric c, and b the same as a. beta is 1
} sn_routine;

// A matrix is stored by rows or by columns, with a leading dimension that BLAS accepts. A vector uses only `step`.
typedef struct sn_matrix {
    int buffer;     // which of the run's pointers
    int64_t offset; // in elements, as is all the rest
    bool by_columns;
    int64_t step;       // between rows, or columns, or a vector's elements
    int64_t batch_step; // not negative; 0 shares the operand
    // A packed matrix has only a buffer and an offset. On the CPU, the c of a gemm with one batch may be
    // SN_PACKED_LOWER: only that triangle of the product is then wanted.
    sn_layout layout;
} sn_matrix;

// c = alpha * a @ b + beta * c, with a m by k and b k by n. Sizes are at least 1, and sizes and `step`s fit 31 bits.
// c overlaps neither operand. NaN and infinity in the operands must reach c, even beside zeros.
typedef struct sn_product {
    sn_routine routine;
    // f32 or f64 throughout. A CUDA gemm may also take f16 or bf16, with a result of that type or f32; it adds in f32.
    sn_dtype dtype, result_dtype;
    bool tf32; // the caller allows it
    int64_t m, n, k, batches;
    sn_matrix a, b, c;
    // A layer goes on to add a bias, or to take relu, or both, before it rounds. Its alpha is 1 and its beta 0.
    bool has_bias, rectifies;
    sn_matrix bias; // contiguous, of `dtype`, and as long as c's stored lines, to each of which it is added
} sn_product;

static inline bool sn_is_layer(const sn_product *product) {
    return product->has_bias || product->rectifies;
}

typedef struct sn_blas {
    // Loads what `run` needs, or fails and names what is missing.
    sn_status (*open)(sn_device device);
    // alpha is finite and not 0. With a beta of 0, c is not read.
    sn_status (*run)(const sn_product *product, sn_device device, void *const *buffers, double alpha, double beta);
    // NULL, or whether `run` can make a layer of this gemm, which has one batch and one dtype, and whose matrices and
    // bias start on 16 bytes. It does not need the device to be there.
    bool (*takes_layer)(const sn_product *product, sn_device device);
    void (*print_info)(FILE *out);
    // NULL, or gives back what it keeps for all threads together.
    void (*clean_up)(void);
} sn_blas;

extern const sn_blas sn_openblas, sn_cublas;

static inline const sn_blas *sn_blas_of(sn_device device) {
    return device == SN_CPU ? &sn_openblas : &sn_cublas;
}

#endif
