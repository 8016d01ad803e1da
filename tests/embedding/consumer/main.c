// A user's program. It prints "6 12".
#include <math.h>
#include <sinter/sinter.h>

SN_UNARY_OP(cube_root, cbrt((double)x));

int main(void) {
    double a[] = {1, 8, 27, 64, 64, 64}, ones[] = {1, 1, 1}, sums[2] = {0};
    sn_tensor A = sn_wrap(a, SN_CPU, SN_F64, 2, 3), v = sn_wrap(ones, SN_CPU, SN_F64, 3);
    sn_set_products(SN_PRODUCTS_BLAS);
    if (sn_assign(sn_wrap(sums, SN_CPU, SN_F64, 2), sn_dot(sn_map(cube_root, A), v)) != SN_OK ||
        sn_cleanup() != SN_OK) {
        puts(sn_error());
        return 1;
    }
    printf("%g %g\n", sums[0], sums[1]);
    return 0;
}
