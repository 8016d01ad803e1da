// Estimates, in microseconds, of a product with a light epilogue by each engine. They only rank the choices.
#ifndef SN_CUDA_PRODUCT_COSTS_H
#define SN_CUDA_PRODUCT_COSTS_H

#include "cuda/product/tiling.h"

double sn_cost_of_tiling(const sn_tiling *tiling, const sn_problem *problem);

// `bare` says that no pass follows.
double sn_cost_of_blas(const sn_problem *problem, bool bare);

#endif
