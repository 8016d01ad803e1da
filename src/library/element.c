// Reading and writing single elements, in every layout.
#include <inttypes.h>
#include <string.h>

#include <sinter/access.h>
#include <sinter/run.h>
#include <sinter/view.h>

#include "library/compose.h"
#include "library/matrices.h"
#include "tensor/geometry.h"
#include "tensor/storage.h"

// Checks the indices, and writes them counted from the start.
static sn_status resolve(const sn_tensor *x, sn_ints indices, int64_t *at, const char *what, const char *site) {
    SN_TRY(sn_tensor_check_memory(x, what, site));
    indices = sn_ints_trimmed(indices);
    if (indices.count != x->rank)
        return sn_fail(SN_ERR_SHAPE, site, "%s: the tensor is %s and takes an index for each axis, but is given %d",
                       what, sn_shape_phrase(x->rank, x->shape).text, indices.count);
    for (int axis = 0; axis < x->rank; axis++) {
        int64_t index = indices.at[axis], size = x->shape[axis];
        if (index < -size || index >= size)
            return sn_fail(SN_ERR_INDEX, site, "%s: index %" PRId64 " is out of range for axis %d of the shape %s",
                           what, index, axis, sn_shape_phrase(x->rank, x->shape).text);
        at[axis] = index < 0 ? index + size : index;
    }
    return SN_OK;
}

enum { NOWHERE = -1 };

// A sparse matrix's pattern on the host, or NULL for a packed one.
static sn_status host_pattern(const sn_tensor *x, const sn_compressed **host, const char *site) {
    *host = NULL;
    sn_status status = sn_is_sparse(x->layout) ? sn_pattern_on_host(x->storage_->pattern, host) : SN_OK;
    return status == SN_OK ? SN_OK : sn_fail_at(status, site);
}

// The first place after `last` where a sparse or packed matrix stores this position.
static int64_t next_place(const sn_tensor *x, const sn_compressed *host, const int64_t *at, int64_t last) {
    int64_t row = at[0], column = at[1];
    if (!host) {
        bool stored = x->layout == SN_PACKED || (x->layout == SN_PACKED_LOWER ? column <= row : row <= column);
        if (!stored || last != NOWHERE) return NOWHERE;
        return column <= row ? sn_packed_count(row) + column : sn_packed_count(column) + row;
    }
    int64_t line = x->layout == SN_CSR ? row : column, index = x->layout == SN_CSR ? column : row;
    int64_t place = last == NOWHERE ? sn_line_start(host, line) : last + 1, end = sn_line_start(host, line + 1);
    while (place < end && host->indices[place] != index) place++;
    return place < end ? place : NOWHERE;
}

// A scalar view of the element this far from x's data.
static sn_tensor element_at(sn_tensor x, int64_t offset) {
    x.data = (char *)x.data + offset * (int64_t)sn_dtype_size(x.dtype);
    x.layout = SN_DENSE;
    x.rank = 0;
    return x;
}

static sn_tensor dense_element(const sn_tensor *x, const int64_t *at) {
    int64_t offset = 0;
    for (int axis = 0; axis < x->rank; axis++) offset += at[axis] * x->strides[axis];
    return element_at(*x, offset);
}

// Writes a number on the host, in the plain cases where C converts it as a statement would. Returns whether it has.
static bool store_number(const sn_tensor *scalar, sn_expr number) {
    const bool is_real = number.tag_ == SN_TAG_REAL_;
    if (scalar->device != SN_CPU || scalar->read_only || !(is_real || number.tag_ == SN_TAG_INTEGER_)) return false;
    sn_value given;
    memcpy(&given, &number.bits_, sizeof given);
    if (scalar->dtype == SN_F32)
        *(float *)scalar->data = is_real ? (float)given.f64 : (float)given.i64;
    else if (scalar->dtype == SN_F64)
        *(double *)scalar->data = is_real ? given.f64 : (double)given.i64;
    else if (scalar->dtype == SN_I64 && !is_real)
        *(int64_t *)scalar->data = given.i64;
    else if (scalar->dtype == SN_I32 && !is_real && given.i64 >= INT32_MIN && given.i64 <= INT32_MAX)
        *(int32_t *)scalar->data = (int32_t)given.i64;
    else if (scalar->dtype == SN_U8 && !is_real && given.i64 >= 0 && given.i64 <= UINT8_MAX)
        *(uint8_t *)scalar->data = (uint8_t)given.i64;
    else
        return false;
    return true;
}

// Reads an element on the host whose dtype C has. Returns whether it has.
static bool load_number(const sn_tensor *scalar, sn_expr *number) {
    if (scalar->device != SN_CPU) return false;
    switch (scalar->dtype) {
    case SN_F32: *number = sn_lazy(*(const float *)scalar->data); return true;
    case SN_F64: *number = sn_lazy(*(const double *)scalar->data); return true;
    case SN_I32: *number = sn_lazy(*(const int32_t *)scalar->data); return true;
    case SN_I64: *number = sn_lazy(*(const int64_t *)scalar->data); return true;
    case SN_U8: *number = sn_lazy(*(const uint8_t *)scalar->data); return true;
    default: return false;
    }
}

static sn_status write_scalar(sn_tensor scalar, sn_expr value, const char *site) {
    return store_number(&scalar, value) ? SN_OK : sn_assign(scalar, value);
}

static sn_status read_scalar(sn_tensor scalar, void *value, sn_dtype dtype, const char *site) {
    sn_tensor result = sn_wrap_strided(value, SN_CPU, dtype, 0, NULL, NULL);
    // A stored bool may be any byte, so it needs the statement that a conversion does.
    if (dtype == scalar.dtype && dtype != SN_BOOL && !result.error_) return sn_transfer(&result, &scalar, site);
    sn_expr number;
    if (!result.error_ && load_number(&scalar, &number) && store_number(&result, number)) return SN_OK;
    return sn_copy(result, scalar);
}

sn_status sn_tensor_get(sn_tensor x, void *value, sn_dtype dtype, sn_ints indices, const char *site) {
    int64_t at[SN_MAX_RANK] = {0};
    SN_TRY(resolve(&x, indices, at, "get", site));
    if (!value) return sn_fail(SN_ERR_ARGUMENT, site, "get: the pointer to the value is null");
    if (x.layout == SN_DENSE) return read_scalar(dense_element(&x, at), value, dtype, site);

    const sn_compressed *host;
    SN_TRY(host_pattern(&x, &host, site));
    int64_t place = next_place(&x, host, at, NOWHERE);
    // Adding to -0 leaves every value as it is.
    double sum = place == NOWHERE ? 0.0 : -0.0;
    for (; place != NOWHERE; place = next_place(&x, host, at, place)) {
        double term = 1;
        if (x.data) SN_TRY(read_scalar(element_at(x, place), &term, SN_F64, site));
        sum += term;
    }
    return read_scalar(sn_wrap(&sum, SN_CPU, SN_F64), value, dtype, site);
}

sn_status sn_tensor_put(sn_tensor x, sn_expr value, sn_ints indices, const char *site) {
    int64_t at[SN_MAX_RANK] = {0};
    SN_TRY(resolve(&x, indices, at, "put", site));
    if (x.layout == SN_DENSE) return write_scalar(dense_element(&x, at), value, site);

    if (!x.data) return sn_check(sn_values(x));
    const sn_compressed *host;
    SN_TRY(host_pattern(&x, &host, site));
    int64_t place = next_place(&x, host, at, NOWHERE);
    if (place == NOWHERE)
        return sn_fail(SN_ERR_INDEX, site, "put: the matrix does not store (%" PRId64 ", %" PRId64 ")", at[0], at[1]);
    if (next_place(&x, host, at, place) != NOWHERE)
        return sn_fail(SN_ERR_ARGUMENT, site,
                       "put: (%" PRId64 ", %" PRId64 ") has several entries; sn_sparse_coalesce joins them", at[0],
                       at[1]);
    return write_scalar(element_at(x, place), value, site);
}
