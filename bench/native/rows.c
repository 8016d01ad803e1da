// Each row through the macros, tree building included, and through sn_formula with the suite's text.
#include "rows.h"

#include <string.h>

#include "../../examples/cg.h"
#include "../../examples/network.h"

static sn_status axpby(const bench_case *o) {
    return sn_assign(o->d, sn_add(sn_add(sn_mul(2.5, o->x), sn_mul(0.5, o->y)), 1));
}

static sn_status bias_gelu(const bench_case *o) {
    return sn_assign(o->d, sn_gelu_tanh(sn_add(o->x, o->b)));
}

static sn_status transpose(const bench_case *o) {
    return sn_assign(o->d, sn_add(o->x, sn_transpose(o->y)));
}

static sn_status stencil(const bench_case *o) {
    sn_tensor columns = sn_slice(o->u, 1, 1, -1, 1), rows = sn_slice(o->u, 0, 1, -1, 1);
    sn_expr vertical = sn_add(sn_slice(columns, 0, 0, -2, 1), sn_slice(columns, 0, 2, SN_END, 1));
    sn_expr all = sn_add(sn_add(vertical, sn_slice(rows, 1, 0, -2, 1)), sn_slice(rows, 1, 2, SN_END, 1));
    return sn_assign(o->d, sn_mul(0.25, all));
}

static sn_status adam(const bench_case *o) {
    return sn_run(sn_set(o->m, sn_add(sn_mul(0.9, o->m), sn_mul(0.1, o->g))),
                  sn_set(o->v, sn_add(sn_mul(0.999, o->v), sn_mul(sn_mul(0.001, o->g), o->g))),
                  sn_set_sub(o->w, sn_div(sn_mul(0.001, o->m), sn_add(sn_sqrt(sn_abs(o->v)), 1e-8))));
}

static sn_status lstm(const bench_case *o) {
    sn_expr input = sn_sigmoid(sn_select(o->z, 1, 0)), forget = sn_sigmoid(sn_select(o->z, 1, 1));
    sn_expr candidate = sn_tanh(sn_select(o->z, 1, 2)), output = sn_sigmoid(sn_select(o->z, 1, 3));
    return sn_run(sn_set(o->c, sn_add(sn_mul(forget, o->c), sn_mul(input, candidate))),
                  sn_set(o->h, sn_mul(output, sn_tanh(o->c))));
}

static sn_status softmax(const bench_case *o) {
    sn_expr e = sn_exp(sn_sub(o->x, sn_max(o->x, 1, SN_KEEPDIMS)));
    return sn_assign(o->d, sn_div(e, sn_sum(e, 1, SN_KEEPDIMS)));
}

static sn_status layernorm(const bench_case *o) {
    sn_expr s = sn_add(o->x, o->r);
    sn_expr t = sn_sub(s, sn_mean(s, 1, SN_KEEPDIMS));
    sn_expr scale = sn_rsqrt(sn_add(sn_mean(sn_mul(t, t), 1, SN_KEEPDIMS), 1e-5));
    return sn_assign(o->d, sn_add(sn_mul(sn_mul(t, scale), o->g), o->b));
}

static sn_status sqdist(const bench_case *o) {
    return sn_assign(o->d, sn_sum(sn_square(sn_sub(o->x, o->y))));
}

static sn_status colsum(const bench_case *o) {
    return sn_assign(o->d, sn_sum(sn_mul(o->g, sn_sub(1, sn_mul(o->y, o->y))), 0));
}

static sn_status gemv(const bench_case *o) {
    return sn_assign(o->d, sn_tanh(sn_add(sn_dot(o->W, o->x), o->c)));
}

static sn_status ger(const bench_case *o) {
    return sn_sub_assign(o->W, sn_mul(0.01, sn_outer(o->x, o->y)));
}

static sn_status dense(const bench_case *o) {
    return sn_assign(o->d, sn_tanh(sn_add(sn_dot(o->A, o->B), o->c)));
}

static sn_status dense_tn(const bench_case *o) {
    return sn_assign(o->d, sn_tanh(sn_add(sn_dot(sn_transpose(o->A), o->B), o->c)));
}

static sn_status dense_nt(const bench_case *o) {
    return sn_assign(o->d, sn_tanh(sn_add(sn_dot(o->A, sn_transpose(o->B)), o->c)));
}

static sn_status copy(const bench_case *o) {
    return sn_assign(o->d, o->x);
}

static sn_status spmm(const bench_case *o) {
    return sn_assign(o->d, sn_tanh(sn_add(sn_dot(o->S, o->W), o->c)));
}

static sn_status spmm_pattern(const bench_case *o) {
    return sn_assign(o->d, sn_tanh(sn_add(sn_dot(o->E, o->W), o->c)));
}

static sn_status spmv(const bench_case *o) {
    return sn_assign(o->d, sn_dot(o->S, o->x));
}

static sn_status sampled(const bench_case *o) {
    return sn_assign(o->S, sn_add(sn_mul(0.5, o->S), sn_mul(2, sn_dot(o->A, o->B))));
}

static sn_status sampled_nt(const bench_case *o) {
    return sn_assign(o->S, sn_add(sn_mul(0.5, o->S), sn_mul(2, sn_dot(o->A, sn_transpose(o->B)))));
}

static sn_status backward(const bench_case *o) {
    return sn_sub_assign(o->W, sn_mul(0.01, sn_dot(sn_transpose(o->E), o->g)));
}

static sn_status packed(const bench_case *o) {
    return sn_assign(o->P, sn_add(sn_mul(0.5, o->P), sn_mul(0.25, o->Q)));
}

static sn_status unpacked(const bench_case *o) {
    return sn_assign(o->W, sn_add(sn_mul(0.5, o->W), sn_mul(0.25, o->A)));
}

// The steps of whole programs are the examples' own, which are formulas.
static sn_status train(const bench_case *o) {
    int64_t inputs = o->X.shape[1], classes = o->Y.shape[1];
    int64_t hidden = (o->w.shape[0] - classes) / (inputs + 1 + classes);
    return network_step(&(network){inputs, hidden, classes, o->w, o->g, o->m, o->v, o->t, 0.001}, o->X, o->Y);
}

static sn_status cg(const bench_case *o) {
    return cg_iterate(&(solver){o->S, o->d, o->x, o->r, o->p, o->u});
}

// X(row, the arguments of its formula...)
#define ROWS(X) \
    X(axpby, o->d, o->x, o->y) \
    X(bias_gelu, o->d, o->x, o->b) \
    X(transpose, o->d, o->x, o->y) \
    X(stencil, o->d, o->u) \
    X(adam, o->w, o->m, o->v, o->g) \
    X(lstm, o->c, o->h, o->z) \
    X(softmax, o->d, o->x) \
    X(layernorm, o->d, o->x, o->r, o->g, o->b) \
    X(sqdist, o->d, o->x, o->y) \
    X(colsum, o->d, o->g, o->y) \
    X(gemv, o->d, o->W, o->x, o->c) \
    X(ger, o->W, o->x, o->y) \
    X(dense, o->d, o->A, o->B, o->c) \
    X(dense_tn, o->d, o->A, o->B, o->c) \
    X(dense_nt, o->d, o->A, o->B, o->c) \
    X(copy, o->d, o->x) \
    X(spmm, o->d, o->S, o->W, o->c) \
    X(spmm_pattern, o->d, o->E, o->W, o->c) \
    X(spmv, o->d, o->S, o->x) \
    X(sampled, o->S, o->A, o->B) \
    X(sampled_nt, o->S, o->A, o->B) \
    X(backward, o->W, o->E, o->g) \
    X(packed, o->P, o->Q) \
    X(unpacked, o->W, o->A)

#define FORMULA(row, ...) \
    static sn_status row##_formula(const bench_case *o) { \
        return sn_formula(o->formula, __VA_ARGS__); \
    }
ROWS(FORMULA)

sn_status bench_find_row(const char *name, const bench_row **row) {
#define ENTRY(row, ...) {#row, row, row##_formula},
    static const bench_row rows[] = {{"train", train, train}, {"cg", cg, cg}, ROWS(ENTRY)};
    for (*row = rows; *row < rows + sizeof rows / sizeof *rows; ++*row)
        if (strcmp((*row)->name, name) == 0) return SN_OK;
    return bench_fail("the row '%s' has no spelling in C", name);
}
