// Writing Matrix Market files.
#include <sinter/files.h>

#include "io/output.h"
#include "io/text.h"
#include "library/matrices.h"
#include "tensor/storage.h"

static void write_coordinate(FILE *file, const void *context) {
    const sn_host_sparse *host = context;
    const sn_compressed *lines = host->lines;
    fprintf(file, "%%%%MatrixMarket matrix coordinate %s general\n%" PRId64 " %" PRId64 " %" PRId64 "\n",
            host->values ? "real" : "pattern", host->by_rows ? lines->lines : lines->width,
            host->by_rows ? lines->width : lines->lines, lines->count);
    for (int64_t line = 0, place = 0; line < lines->lines && !ferror(file); line++)
        for (int64_t end = sn_line_start(lines, line + 1); place < end; place++) {
            sn_entry e = sn_host_entry(host, line, place);
            sn_write_integer(file, e.row + 1);
            putc_unlocked(' ', file);
            sn_write_integer(file, e.column + 1);
            if (host->values) {
                putc_unlocked(' ', file);
                sn_write_real(file, e.value, host->dtype);
            }
            putc_unlocked('\n', file);
        }
}

typedef struct array {
    sn_tensor values; // row-major on the host: f32, f64 or i64
    bool symmetric;
} array;

static void write_array(FILE *file, const void *context) {
    const array *a = context;
    sn_dtype dtype = a->values.dtype;
    int64_t rows = a->values.shape[0], columns = a->values.rank == 2 ? a->values.shape[1] : 1;
    fprintf(file, "%%%%MatrixMarket matrix array %s %s\n%" PRId64 " %" PRId64 "\n",
            dtype == SN_I64 ? "integer" : "real", a->symmetric ? "symmetric" : "general", rows, columns);
    for (int64_t column = 0; rows > 0 && column < columns && !ferror(file); column++)
        for (int64_t row = a->symmetric ? column : 0; row < rows; row++) {
            if (dtype == SN_I64)
                sn_write_integer(file, ((const int64_t *)a->values.data)[row * columns + column]);
            else
                sn_write_real(file, sn_value_at(a->values.data, dtype, row * columns + column), dtype);
            putc_unlocked('\n', file);
        }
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

    array a = {.symmetric = matrix.layout == SN_PACKED};
    sn_dtype dtype = sn_is_float(matrix.dtype) ? sn_real_dtype_for(matrix.dtype) : SN_I64;
    sn_tensor copy = {0};
    sn_status status = sn_host_dense_of(&matrix, dtype, &a.values, &copy, NULL);
    status = status == SN_OK ? sn_output_write(path, write_array, &a) : sn_fail_at(status, path);
    sn_free(&copy);
    return status;
}
