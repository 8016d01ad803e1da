// Computes tanh(A·B + c) on the GPU if there is one and else on the CPU, checks it against plain loops, and prints
// the plan and the fused and unfused times.
#include <math.h>
#include <stdlib.h>

#include <sinter/sinter.h>

#include "timing.h"

#define FORMULA "dst = tanh(A @ B + c)"

enum { M = 1024, N = 1024, K = 128 };

static float a[M][K], b[K][N], bias[N], computed[M][N];

typedef struct layer {
    sn_tensor dst, A, B, c;
} layer;

static sn_status run_layer(void *context) {
    const layer *l = context;
    return sn_formula(FORMULA, l->dst, l->A, l->B, l->c);
}

// Fills an array with normal random numbers, and gives a copy of it on the device.
static sn_status make_operand(sn_tensor *copy, sn_tensor host, int seed, double scale, sn_device device) {
    sn_status status = sn_assign(host, sn_mul(scale, sn_normal(host, seed, 0)));
    if (status != SN_OK) return status;
    *copy = sn_clone_to(host, device);
    return sn_check(*copy);
}

static sn_status make_layer(layer *l, sn_device device) {
    l->dst = sn_new(device, SN_F32, M, N);
    sn_status status = make_operand(&l->A, sn_wrap(a[0], SN_CPU, SN_F32, M, K), 1, 1, device);
    if (status == SN_OK) status = make_operand(&l->B, sn_wrap(b[0], SN_CPU, SN_F32, K, N), 2, 1 / sqrt(K), device);
    if (status == SN_OK) status = make_operand(&l->c, sn_wrap(bias, SN_CPU, SN_F32, N), 3, 0.5, device);
    return status;
}

static sn_status print_plan(const layer *l) {
    sn_plan *plan;
    sn_status status = sn_prepare_formula(&plan, FORMULA, l->dst, l->A, l->B, l->c);
    if (status == SN_OK) status = sn_plan_explain(plan, 0, stdout);
    sn_plan_free(plan);
    return status;
}

// The largest distance from the same formula in double precision; infinite if there is a NaN.
static double largest_error(void) {
    double largest = 0;
    for (int i = 0; i < M; i++) {
        double row[N] = {0};
        for (int k = 0; k < K; k++)
            for (int j = 0; j < N; j++) row[j] += (double)a[i][k] * b[k][j];
        for (int j = 0; j < N; j++) {
            double error = fabs(computed[i][j] - tanh(row[j] + bias[j]));
            largest = isnan(error) ? INFINITY : fmax(largest, error);
        }
    }
    return largest;
}

static sn_status demonstrate(layer *l, bool *correct) {
    sn_device device = sn_cuda_count() > 0 ? SN_CUDA : SN_CPU;
    printf("%s on the %s, with A %dx%d and B %dx%d in f32\n\n", FORMULA, device == SN_CPU ? "CPU" : "GPU", M, K, K, N);
    sn_status status = make_layer(l, device);
    if (status == SN_OK) status = print_plan(l);
    if (status == SN_OK) status = run_layer(l);
    if (status == SN_OK) status = sn_copy(sn_wrap(computed[0], SN_CPU, SN_F32, M, N), l->dst);
    if (status != SN_OK) return status;

    double error = largest_error();
    *correct = error < 1e-5;
    printf("\n%s: the largest difference from plain loops is %.2g\n", *correct ? "correct" : "WRONG", error);

    timings times;
    status = time_fused_and_unfused(&(timed_work){.run = run_layer, .context = l}, &times);
    if (status == SN_OK) printf("fused:   %9.1f us\nunfused: %9.1f us\n", times.fused, times.unfused);
    return status;
}

int main(void) {
    layer l = {0};
    bool correct = false;
    sn_status status = demonstrate(&l, &correct);
    if (status != SN_OK) fprintf(stderr, "demo: %s\n", sn_error());
    sn_free_all(&l.dst, &l.A, &l.B, &l.c);
    return status == SN_OK && correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
