// Writing Matrix Market files.
#include <inttypes.h>

#include <sinter/files.h>
#include <sinter/view.h>

#include "base/dtype.h"
#include "base/error.h"
#include "io/decimal.h"
#include "io/output.h"
#include "library/matrices.h"
#include "tensor/storage.h"

static char *format_entries(char *out, int64_t first, int64_t end, const void *context) {
    const sn_host_sparse *host = context;
    for (int64_t place = first, line = sn_line_of(host->lines, first); place < end; place++) {
        while (sn_line_start(host->lines, line + 1) <= place) line++;
        sn_triplet e = sn_host_entry(host, line, place);
        out = sn_format_integer(out, e.row + 1);
        *out++ = ' ';
        out = sn_format_integer(out, e.column + 1);
        if (host->values) {
            *out++ = ' ';
            out = sn_format_real(out, e.value, host->dtype);
        }
        *out++ = '\n';
    }
    return out;
}

static sn_status write_coordinate(FILE *file, const void *context) {
    const sn_host_sparse *host = context;
    const sn_compressed *lines = host->lines;
    fprintf(file, "%%%%MatrixMarket matrix coordinate %s general\n%" PRId64 " %" PRId64 " %" PRId64 "\n",
            host->values ? "real" : "pattern", host->by_rows ? lines->lines : lines->width,
            host->by_rows ? lines->width : lines->lines, lines->count);
    return sn_output_text(file, lines->count, 2 * sizeof "2147483647" + SN_NUMBER_BYTES, format_entries, host);
}

typedef struct array {
    sn_tensor values; // a column after another, on the host: f32, f64 or i64
    int64_t rows, columns;
    bool symmetric;
} array;

static char *format_elements(char *out, int64_t first, int64_t end, const void *context) {
    const array *a = context;
    sn_dtype dtype = a->values.dtype;
    for (int64_t column = first / a->rows; column * a->rows < end; column++) {
        int64_t top = column * a->rows + (a->symmetric ? column : 0), bottom = (column + 1) * a->rows;
        for (int64_t i = top > first ? top : first; i < bottom && i < end; i++) {
            out = dtype == SN_I64 ? sn_format_integer(out, ((const int64_t *)a->values.data)[i])
                                  : sn_format_real(out, sn_value_at(a->values.data, dtype, i), dtype);
            *out++ = '\n';
        }
    }
    return out;
}

static sn_status write_array(FILE *file, const void *context) {
    const array *a = context;
    fprintf(file, "%%%%MatrixMarket matrix array %s %s\n%" PRId64 " %" PRId64 "\n",
            a->values.dtype == SN_I64 ? "integer" : "real", a->symmetric ? "symmetric" : "general", a->rows,
            a->columns);
    return sn_output_text(file, a->rows * a->columns, SN_NUMBER_BYTES, format_elements, a);
}

static sn_status save_sparse(const char *path, const sn_tensor *s) {
    sn_host_sparse host;
    sn_status status = sn_host_sparse_of(s, &host, NULL);
    status = status == SN_OK ? sn_output_write(path, write_coordinate, &host) : sn_fail_at(status, path);
    sn_free(&host.fetched);
    return status;
}

sn_status sn_save_mtx(const char *path, sn_tensor matrix) {
    SN_TRY(sn_output_check(path, &matrix, "save_mtx"));
    if (sn_is_sparse(matrix.layout)) return save_sparse(path, &matrix);
    if (matrix.rank != 1 && matrix.rank != 2)
        return sn_fail(SN_ERR_SHAPE, path, "the format holds a matrix or a vector, but the tensor has %d axes",
                       matrix.rank);

    array a = {.rows = matrix.shape[0],
               .columns = matrix.rank == 2 ? matrix.shape[1] : 1,
               .symmetric = matrix.layout == SN_PACKED};
    sn_dtype dtype = sn_is_float(matrix.dtype) ? sn_real_dtype_for(matrix.dtype) : SN_I64;
    sn_tensor by_columns = sn_transpose(matrix), copy = {0};
    sn_status status = sn_host_dense_of(&by_columns, dtype, &a.values, &copy, NULL);
    status = status == SN_OK ? sn_output_write(path, write_array, &a) : sn_fail_at(status, path);
    sn_free(&copy);
    return status;
}
