// One dense layer, tanh(A·B + c), written with the macros and as a formula. It runs on the GPU if there is one.
#include <sinter/sinter.h>

int main(void) {
    sn_device device = sn_cuda_count() > 0 ? SN_CUDA : SN_CPU;
    const float a[] = {1, 2, 3, 4, 5, 6}, b[] = {0.1F, -0.2F, 0, 0.1F, -0.1F, 0}, bias[] = {0.5F, -0.25F};
    sn_tensor A = sn_clone_to(sn_wrap(a, SN_CPU, SN_F32, 2, 3), device);
    sn_tensor B = sn_clone_to(sn_wrap(b, SN_CPU, SN_F32, 3, 2), device);
    sn_tensor c = sn_clone_to(sn_wrap(bias, SN_CPU, SN_F32, 2), device);
    sn_tensor dst = sn_new(device, SN_F32, 2, 2);

    // A constructor that failed passes its error on to the statement, so there is one status to check.
    sn_status status = sn_assign(dst, sn_tanh(sn_add(sn_dot(A, B), c)));
    if (status == SN_OK) status = sn_print(stdout, dst);

    if (status == SN_OK) status = sn_formula("dst = tanh(A @ B + c)", dst, A, B, c);
    if (status == SN_OK) status = sn_print(stdout, dst);

    if (status != SN_OK) fprintf(stderr, "%s\n", sn_error());
    sn_free_all(&A, &B, &c, &dst);
    return status != SN_OK;
}
