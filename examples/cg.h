// Conjugate gradients for A·x = b, where A is symmetric and positive definite, preconditioned by its diagonal.
#ifndef CG_H
#define CG_H

#include <sinter/sinter.h>

typedef struct solver {
    sn_tensor A, d;    // the matrix, and the inverse of its diagonal
    sn_tensor x, r, p; // the solution so far, its residual and the direction of search
    sn_tensor rho;     // r·(d*r), a scalar
} solver;

// The scalars stay on the device, so iterations queue up without waiting for each other. Once the residual is exactly
// 0, an iteration changes nothing.
static inline sn_status cg_iterate(const solver *s) {
    return sn_formula("q = A @ p\n"
                      "alpha = where(rho == 0, 0, rho / (p @ q))\n"
                      "x += alpha*p; r -= alpha*q\n"
                      "next = r @ (d*r)\n"
                      "p = d*r + where(rho == 0, 0, next/rho)*p\n"
                      "rho = next",
                      s->A, s->d, s->x, s->r, s->p, s->rho);
}

#endif
