// A product with a vector that reads a pattern across its lines gathers twice for each entry: a value, and an element
// of the vector. Multiplying them first, in the order in which both lie, leaves one gather.
#ifndef SN_CUDA_SPARSE_TERMS_H
#define SN_CUDA_SPARSE_TERMS_H

#include "cuda/queue.h"
#include "cuda/sparse/sparse_layout.h"
#include "engine/sparse.h"

// Whether the product's kernel must be ready to add up terms, and whether that pays with this pattern.
bool sn_may_take_terms(const sn_sparse_product *product);
bool sn_takes_terms(const sn_sparse_product *product, const sn_compressed *s);

// Writes a term for each entry, and puts those in the place of the work's values and vector.
sn_status sn_write_terms(const sn_queue *queue, sn_dtype dtype, const sn_compressed *s, void *terms,
                         sn_sparse_work *work);

#endif
