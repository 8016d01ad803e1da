// Writing Kaldi's vectors, dense matrices and packed matrices.
#include <math.h>

#include <sinter/files.h>

#include "base/error.h"
#include "io/decimal.h"
#include "io/kaldi.h"
#include "io/output.h"
#include "library/matrices.h"
#include "tensor/geometry.h"
#include "tensor/storage.h"

typedef struct object {
    sn_kaldi_kind kind;
    const int64_t *sizes;
    sn_tensor values; // contiguous on the host: f32 or f64
} object;

static sn_status write_binary(FILE *file, const void *context) {
    const object *o = context;
    fwrite(SN_KALDI_MARKER, 1, SN_KALDI_MARKER_BYTES, file);
    fprintf(file, "%c%c ", o->values.dtype == SN_F32 ? 'F' : 'D', o->kind);
    for (int axis = 0; axis < (o->kind == SN_KIND_MATRIX ? 2 : 1); axis++) {
        int32_t size = (int32_t)o->sizes[axis];
        fputc(sizeof size, file);
        fwrite(&size, sizeof size, 1, file);
    }
    sn_output_elements(file, &o->values);
    return SN_OK;
}

// The position among the values at which a row starts.
static int64_t row_start(const object *o, int64_t row) {
    return o->kind == SN_KIND_PACKED ? sn_packed_count(row) : row * o->sizes[o->kind == SN_KIND_MATRIX];
}

static char *format_values(char *out, int64_t first, int64_t end, const void *context) {
    const object *o = context;
    const char *before_row = o->kind == SN_KIND_VECTOR ? " " : o->kind == SN_KIND_MATRIX ? "\n  " : "\n";
    int64_t next_row = o->kind == SN_KIND_PACKED ? (int64_t)sqrt(2 * (double)first) : first / row_start(o, 1);
    while (row_start(o, next_row) < first) next_row++;
    for (int64_t i = first, next_start = row_start(o, next_row); i < end; i++) {
        if (i == next_start) {
            out = stpcpy(out, before_row);
            next_start = row_start(o, ++next_row);
        }
        out = sn_format_real(out, sn_value_at(o->values.data, o->values.dtype, i), o->values.dtype);
        *out++ = ' ';
    }
    return out;
}

static sn_status write_text(FILE *file, const void *context) {
    const object *o = context;
    int64_t count = sn_count(o->values);
    fputs(o->kind == SN_KIND_PACKED ? "[" : " [", file);
    SN_TRY(sn_output_text(file, count, SN_NUMBER_BYTES + strlen("\n  "), format_values, o));
    fputs(count > 0 ? "]\n" : " ]\n", file);
    return SN_OK;
}

static sn_status check_fits(const char *path, const sn_tensor *x) {
    if (sn_is_sparse(x->layout)) return sn_dense_check(x, "save_kaldi", path);
    if (x->layout == SN_PACKED_UPPER)
        return sn_fail(SN_ERR_ARGUMENT, path, "the format holds a lower triangle; save sn_transpose of this upper one");
    if (x->rank != 1 && x->rank != 2)
        return sn_fail(SN_ERR_SHAPE, path, "the format holds a matrix or a vector, but the tensor has %d axes",
                       x->rank);
    int64_t first = x->shape[0], last = x->shape[x->rank - 1];
    if (first > INT32_MAX || last > INT32_MAX)
        return sn_fail(SN_ERR_LIMIT, path, "the format's sizes are below 2^31, but the tensor is %s",
                       sn_shape_phrase(x->rank, x->shape).text);
    if ((first == 0) != (last == 0))
        return sn_fail(SN_ERR_SHAPE, path, "Kaldi's only empty matrix is 0x0, but the tensor is %s",
                       sn_shape_phrase(x->rank, x->shape).text);
    return SN_OK;
}

sn_status sn_save_kaldi(const char *path, sn_tensor tensor, sn_kaldi_mode mode) {
    SN_TRY(sn_output_check(path, &tensor, "save_kaldi"));
    SN_TRY(check_fits(path, &tensor));
    bool packed = sn_is_packed(tensor.layout);
    object o = {.kind = packed             ? SN_KIND_PACKED
                        : tensor.rank == 2 ? SN_KIND_MATRIX
                                           : SN_KIND_VECTOR,
                .sizes = tensor.shape};
    sn_tensor values = packed ? sn_values(tensor) : tensor, copy = {0};
    sn_status status = sn_host_dense_of(&values, sn_real_dtype_for(tensor.dtype), &o.values, &copy, NULL);
    if (status == SN_OK)
        status = sn_output_write(path, mode == SN_KALDI_TEXT ? write_text : write_binary, &o);
    else
        status = sn_fail_at(status, path);
    sn_free(&copy);
    return status;
}
