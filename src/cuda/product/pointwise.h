// The elementwise work around a product, as device functions over a patch (patch.cuh), and the arguments they read.
#ifndef SN_CUDA_PRODUCT_POINTWISE_H
#define SN_CUDA_PRODUCT_POINTWISE_H

#include "cuda/text.h"
#include "engine/kernel.h"

// An epilogue, which takes the product and stores, or an operand, which gives the value of its one STORE.
typedef struct sn_pointwise {
    const sn_kernel *kernel; // of rank 2
    bool is_operand;
    int column_dim;  // the kernel's dimension along which a patch's runs go
    bool whole_runs; // a run is four neighbours, and none straddles the edge
} sn_pointwise;

// The kernel that reads a stored matrix. It points into itself, so it cannot be moved.
typedef struct sn_matrix_reader {
    sn_kernel kernel;
    sn_instr instrs[2];
    sn_access accesses[2];
} sn_matrix_reader;

void sn_matrix_reader_init(sn_matrix_reader *reader, sn_dtype dtype, const int64_t sizes[2], const sn_access *access);

// The dimension along which the kernel's first whole matrix of this kind, LOAD or STORE, is contiguous. Else 1.
int sn_pointwise_contiguous_dim(const sn_kernel *kernel, sn_instr_kind kind);

sn_pointwise sn_pointwise_of(const sn_kernel *kernel, bool is_operand, int column_dim);

// The rows of a patch that its registers and code size allow: a power of two up to 8.
int sn_pointwise_rows(const sn_pointwise *work);

// Its arguments take this many 64-bit words.
int sn_pointwise_words(const sn_pointwise *work);

// Adds a `template <int ROWS> struct` with the given name, which finds its arguments from `first_word` on. Its
// load(arguments, patch) starts the loads, and its apply(arguments, patch, values) does the rest.
void sn_pointwise_emit(sn_text *out, const sn_pointwise *work, const char *name, int first_word);

// Fills in the arguments for one run. A context must be current.
sn_status sn_pointwise_bind(const sn_pointwise *work, void *const *buffers, const sn_value *params, int64_t *words);

#endif
