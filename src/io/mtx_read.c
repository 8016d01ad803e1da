// Reading Matrix Market files: a banner, a line of sizes, and then a line for each entry.
#include <stdlib.h>

#include "io/input.h"
#include "io/text.h"
#include "tensor/entries.h"
#include "tensor/geometry.h"
#include "tensor/pattern.h"
#include "tensor/storage.h"

typedef enum field { REAL, INTEGER, PATTERN } field;
typedef enum symmetry { GENERAL, SYMMETRIC, SKEW } symmetry;

typedef struct header {
    bool coordinate;
    field field;
    symmetry symmetry;
    int64_t rows, columns;
    int64_t count; // lines of entries
} header;

static sn_status read_field(sn_scanner *text, header *h) {
    if (sn_scan_keyword(text, "complex"))
        return sn_scan_fail(text, SN_ERR_DTYPE, "%s", "the matrix is complex, and Sinter has no complex numbers");
    if (sn_scan_keyword(text, "real") || sn_scan_keyword(text, "double"))
        h->field = REAL;
    else if (sn_scan_keyword(text, "integer") || sn_scan_keyword(text, "unsigned-integer"))
        h->field = INTEGER;
    else if (h->coordinate && sn_scan_keyword(text, "pattern"))
        h->field = PATTERN;
    else
        return sn_scan_expected(text, h->coordinate ? "'real', 'integer' or 'pattern'" : "'real' or 'integer'");
    return SN_OK;
}

static sn_status read_symmetry(sn_scanner *text, header *h) {
    if (sn_scan_keyword(text, "general"))
        h->symmetry = GENERAL;
    else if (sn_scan_keyword(text, "symmetric") || sn_scan_keyword(text, "hermitian"))
        h->symmetry = SYMMETRIC;
    else if (h->field != PATTERN && sn_scan_keyword(text, "skew-symmetric"))
        h->symmetry = SKEW;
    else
        return sn_scan_expected(text, h->field == PATTERN ? "'general' or 'symmetric'"
                                                          : "'general', 'symmetric' or 'skew-symmetric'");
    return SN_OK;
}

static sn_status end_line(sn_scanner *text) {
    return sn_scan_line_ends(text) ? SN_OK : sn_scan_expected(text, "the end of the line");
}

static sn_status read_banner(sn_scanner *text, header *h) {
    sn_scan_to_content(text, false);
    if (!sn_scan_keyword(text, "%%MatrixMarket") && !sn_scan_keyword(text, "%MatrixMarket"))
        return sn_scan_expected(text, "'%%MatrixMarket'");
    if (!sn_scan_keyword(text, "matrix")) return sn_scan_expected(text, "'matrix'");
    h->coordinate = sn_scan_keyword(text, "coordinate");
    if (!h->coordinate && !sn_scan_keyword(text, "array")) return sn_scan_expected(text, "'coordinate' or 'array'");
    SN_TRY(read_field(text, h));
    SN_TRY(read_symmetry(text, h));
    return end_line(text);
}

static sn_status read_size(sn_scanner *text, int64_t *size, const char *what) {
    if (!sn_scan_integer(text, size)) return sn_scan_expected(text, what);
    return *size >= 0 ? SN_OK : sn_scan_fail(text, SN_ERR_IO, "%s is negative", what);
}

static sn_status read_sizes(sn_scanner *text, header *h) {
    sn_scan_to_content(text, true);
    SN_TRY(read_size(text, &h->rows, "the number of rows"));
    SN_TRY(read_size(text, &h->columns, "the number of columns"));
    if (h->coordinate) SN_TRY(read_size(text, &h->count, "the number of entries"));
    const int64_t shape[] = {h->rows, h->columns};
    if (h->symmetry != GENERAL && h->rows != h->columns)
        return sn_scan_fail(text, SN_ERR_IO, "the matrix is %s, but only a square one has a symmetry",
                            sn_shape_phrase(2, shape).text);

    sn_tensor checked;
    sn_status status = h->coordinate
                           ? sn_matrix_describe(&checked, "the sizes", SN_CSR, SN_CPU, SN_F64, h->rows, h->columns)
                           : sn_shape_check("the sizes", 2, shape);
    if (status != SN_OK) return sn_scan_fail(text, status, "%s", sn_error());
    if (!h->coordinate)
        h->count = h->symmetry == GENERAL ? h->rows * h->columns : sn_packed_count(h->rows - (h->symmetry == SKEW));
    return end_line(text);
}

static sn_status find_entry(sn_scanner *text, const header *h, int64_t found) {
    if (sn_scan_to_content(text, true)) return SN_OK;
    return sn_scan_fail(text, SN_ERR_IO, "the file is truncated: it ends after %" PRId64 " of its %" PRId64 " entries",
                        found, h->count);
}

static sn_status find_end(sn_scanner *text, const header *h) {
    if (!sn_scan_to_content(text, true)) return SN_OK;
    return sn_scan_fail(text, SN_ERR_IO, "the file goes on after the %" PRId64 " entries that its sizes call for",
                        h->count);
}

// Reads the rest of an entry's line.
static sn_status read_value(sn_scanner *text, const header *h, sn_value *value) {
    value->f64 = 1;
    if (h->field == REAL && !sn_scan_real(text, &value->f64)) return sn_scan_expected(text, "a real value");
    if (h->field == INTEGER && !sn_scan_integer(text, &value->i64))
        return sn_scan_expected(text, "an integer value of at most 64 bits");
    return end_line(text);
}

// The file counts from 1, and *index from 0.
static sn_status read_index(sn_scanner *text, int64_t size, const char *what, int64_t *index) {
    if (!sn_scan_integer(text, index)) return sn_scan_expected(text, what);
    if (*index < 1 || *index > size)
        return sn_scan_fail(text, SN_ERR_IO, "%s must be from 1 to %" PRId64 ", not %" PRId64, what, size, *index);
    --*index;
    return SN_OK;
}

static sn_status read_entries(sn_scanner *text, const header *h, sn_entries *entries) {
    bool above = false, below = false;
    for (int64_t i = 0; i < h->count; i++) {
        int64_t row, column;
        sn_value read;
        SN_TRY(find_entry(text, h, i));
        SN_TRY(read_index(text, h->rows, "a row number", &row));
        SN_TRY(read_index(text, h->columns, "a column number", &column));
        SN_TRY(read_value(text, h, &read));
        double value = h->field == INTEGER ? (double)read.i64 : read.f64;
        SN_TRY(sn_entries_reserve(entries, 2));
        sn_entries_push(entries, row, column, value);
        if (h->symmetry == GENERAL || row == column) continue;

        sn_entries_push(entries, column, row, h->symmetry == SKEW ? -value : value);
        *(row < column ? &above : &below) = true;
        // Mirroring a matrix that is all there would double it.
        if (above && below)
            return sn_scan_fail(text, SN_ERR_IO, "%s",
                                "there are entries on both sides of the diagonal, so the banner must say 'general'");
    }
    return find_end(text, h);
}

static sn_status read_coordinate(sn_scanner *text, const header *h, const sn_request *request, sn_tensor *stored) {
    sn_entries entries = {.dtype = request->dtype == SN_F32 ? SN_F32 : SN_F64,
                          .has_values = h->field != PATTERN,
                          .rows = h->rows,
                          .columns = h->columns};
    sn_tensor matrix;
    sn_status status = read_entries(text, h, &entries);
    if (status == SN_OK) status = sn_entries_assemble(&entries, SN_CSR, request->device, &matrix);
    if (status == SN_OK) *stored = matrix;
    free(entries.at);
    return status;
}

static sn_status read_values(sn_scanner *text, const header *h, sn_numbers_read *values) {
    while (values->count < h->count) {
        sn_value value;
        SN_TRY(find_entry(text, h, values->count));
        SN_TRY(read_value(text, h, &value));
        SN_TRY(sn_numbers_read_add(values, value));
    }
    return find_end(text, h);
}

// The values go down each column in turn: with a symmetry from the diagonal, and for a skew one from below it.
static void place_values(const header *h, const sn_numbers_read *values, sn_value *matrix) {
    for (int64_t column = 0, next = 0; next < values->count; column++)
        for (int64_t row = h->symmetry == GENERAL ? 0 : column + (h->symmetry == SKEW); row < h->rows; row++) {
            sn_value value = values->at[next++];
            matrix[row * h->columns + column] = value;
            if (h->symmetry == SKEW && h->field == INTEGER) value.i64 = -value.i64;
            if (h->symmetry == SKEW && h->field == REAL) value.f64 = -value.f64;
            if (h->symmetry != GENERAL) matrix[column * h->columns + row] = value;
        }
}

static sn_status read_array(sn_scanner *text, const header *h, sn_tensor *stored) {
    sn_numbers_read values = {0};
    sn_status status = read_values(text, h, &values);
    if (status == SN_OK) {
        sn_dtype dtype = h->field == INTEGER ? SN_I64 : SN_F64;
        *stored = sn_tensor_make(SN_MEMORY_ZEROED, SN_CPU, dtype, 2, (int64_t[]){h->rows, h->columns}, NULL);
        status = sn_check(*stored);
    }
    if (status == SN_OK) place_values(h, &values, stored->data);
    free(values.at);
    return status;
}

sn_status sn_mtx_read_text(sn_scanner *text, const sn_request *request, sn_tensor *stored) {
    header h = {0};
    SN_TRY(read_banner(text, &h));
    SN_TRY(read_sizes(text, &h));
    return h.coordinate ? read_coordinate(text, &h, request, stored) : read_array(text, &h, stored);
}
