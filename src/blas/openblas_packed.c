// These routines add multiples of a row, and may skip a row whose factor is 0. That would lose a NaN or an infinity in
// it, so such rows are looked at again afterwards.
#include "blas/openblas_packed.h"

#include <cblas.h>
#include <math.h>

#include "base/reals.h"
#include "base/sizes.h"
#include "blas/openblas_scale.h"

typedef struct vector {
    void *data;
    blasint step;
    bool single; // f32
} vector;

static vector vector_of(const sn_product *product, const sn_matrix *matrix, void *const *buffers) {
    char *data = (char *)buffers[matrix->buffer] + matrix->offset * (int64_t)sn_element_size(product->dtype);
    return (vector){data, (blasint)matrix->step, product->dtype == SN_F32};
}

static vector row_of(vector packed, int64_t row) {
    return (vector){(char *)packed.data + sn_packed_count(row) * (packed.single ? 4 : 8), 1, packed.single};
}

static double get(vector v, int64_t i) {
    return sn_get_real(v.data, i * v.step, v.single);
}

static void put(vector v, int64_t i, double value) {
    sn_put_real(v.data, i * v.step, v.single, value);
}

static bool scales_out_of_range(vector v, blasint count, double alpha) {
    return sn_scales_out_of_range(v.data, count, v.step, v.single, alpha);
}

// It also says no if their sum overflows.
static bool is_finite(vector v, blasint count) {
    return isfinite(v.single ? cblas_sasum(count, v.data, v.step) : cblas_dasum(count, v.data, v.step));
}

// to += 0 * from
static void add_zero_times(vector to, vector from, blasint count) {
    for (blasint i = 0; i < count; i++)
        if (!isfinite(get(from, i))) put(to, i, NAN);
}

static void add_skipped_rows(vector y, vector a, vector x, blasint n) {
    for (blasint i = 0; i < n; i++)
        if (get(x, i) == 0 && !is_finite(row_of(a, i), i + 1)) add_zero_times(y, row_of(a, i), i + 1);
}

static void spmv_as_written(vector y, vector a, vector x, blasint n, double alpha, double beta) {
    for (blasint i = 0; i < n; i++) {
        double sum = 0;
        for (blasint j = 0; j < n; j++) sum += (j <= i ? get(row_of(a, i), j) : get(row_of(a, j), i)) * get(x, j);
        put(y, i, alpha * sum + beta * get(y, i));
    }
}

static void spmv(vector y, vector a, vector x, blasint n, double alpha, double beta) {
    // Some versions would multiply the old values by 0.
    for (blasint i = 0; i < n && beta == 0; i++) put(y, i, 0);
    if (beta == 0) beta = 1;
    if (scales_out_of_range(x, n, alpha))
        spmv_as_written(y, a, x, n, alpha, beta);
    else if (y.single)
        cblas_sspmv(CblasRowMajor, CblasLower, n, (float)alpha, a.data, x.data, x.step, (float)beta, y.data, y.step);
    else
        cblas_dspmv(CblasRowMajor, CblasLower, n, alpha, a.data, x.data, x.step, beta, y.data, y.step);
    add_skipped_rows(y, a, x, n);
}

// It works in place, so the vector is first copied to the result.
static void tpmv(vector y, vector a, vector x, blasint n, bool transposed) {
    const enum CBLAS_TRANSPOSE op = transposed ? CblasTrans : CblasNoTrans;
    for (blasint i = 0; i < n; i++) put(y, i, get(x, i));
    if (y.single)
        cblas_stpmv(CblasRowMajor, CblasLower, op, CblasNonUnit, n, a.data, y.data, y.step);
    else
        cblas_dtpmv(CblasRowMajor, CblasLower, op, CblasNonUnit, n, a.data, y.data, y.step);
    if (transposed) add_skipped_rows(y, a, x, n);
    // The triangle of zeros is multiplied too, as in any other product.
    bool spoils = false;
    for (blasint step = 0; step < n; step++) {
        const blasint i = transposed ? step : n - 1 - step;
        if (spoils) put(y, i, NAN);
        spoils = spoils || !isfinite(get(x, i));
    }
}

static void spr_as_written(vector c, vector x, blasint n, double alpha) {
    for (blasint i = 0; i < n; i++) {
        const vector row = row_of(c, i);
        for (blasint j = 0; j <= i; j++) put(row, j, get(row, j) + alpha * (get(x, i) * get(x, j)));
    }
}

static void spr(vector c, vector x, blasint n, double alpha) {
    if (!is_finite(x, n) || scales_out_of_range(x, n, alpha))
        spr_as_written(c, x, n, alpha);
    else if (c.single)
        cblas_sspr(CblasRowMajor, CblasLower, n, (float)alpha, x.data, x.step, c.data);
    else
        cblas_dspr(CblasRowMajor, CblasLower, n, alpha, x.data, x.step, c.data);
}

void sn_openblas_packed(const sn_product *product, void *const *buffers, double alpha, double beta) {
    const vector a = vector_of(product, &product->a, buffers), b = vector_of(product, &product->b, buffers);
    const vector c = vector_of(product, &product->c, buffers);
    const blasint n = (blasint)product->m;
    if (product->routine == SN_SPMV)
        spmv(c, a, b, n, alpha, beta);
    else if (product->routine == SN_TPMV)
        tpmv(c, a, b, n, product->a.layout == SN_PACKED_UPPER);
    else
        spr(c, a, n, alpha);
}
