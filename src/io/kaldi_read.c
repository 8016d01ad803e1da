// Reading Kaldi's vectors, dense matrices and packed matrices.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <sinter/packed.h>

#include "io/input.h"
#include "io/kaldi.h"
#include "io/scanner.h"
#include "tensor/pattern.h"
#include "tensor/storage.h"

static const char *kind_name(sn_kaldi_kind kind) {
    return kind == SN_KIND_VECTOR ? "a vector" : kind == SN_KIND_MATRIX ? "a dense matrix" : "a packed matrix";
}

// For any object but SN_KALDI_ANY.
static sn_kaldi_kind kind_of(sn_kaldi_object object) {
    return object == SN_KALDI_VECTOR ? SN_KIND_VECTOR : object == SN_KALDI_MATRIX ? SN_KIND_MATRIX : SN_KIND_PACKED;
}

static sn_status check_kind(sn_kaldi_kind found, sn_kaldi_object wanted) {
    if (wanted == SN_KALDI_ANY || found == kind_of(wanted)) return SN_OK;
    return sn_fail(SN_ERR_IO, NULL, "the file holds %s, not %s", kind_name(found), kind_name(kind_of(wanted)));
}

// A host tensor for an object. Only a dense matrix has a second size.
static sn_tensor make(sn_memory memory, sn_kaldi_kind kind, sn_dtype dtype, const int64_t *sizes,
                      const sn_request *request) {
    if (kind != SN_KIND_PACKED)
        return sn_tensor_make(memory, SN_CPU, dtype, kind == SN_KIND_MATRIX ? 2 : 1, sizes, NULL);
    sn_layout layout = request->object == SN_KALDI_TRIANGULAR ? SN_PACKED_LOWER : SN_PACKED;
    return sn_tensor_make_packed(memory, SN_CPU, dtype, layout, sizes[0], NULL);
}

static sn_status read_header_bytes(FILE *file, void *bytes, size_t count, size_t *offset) {
    size_t found = fread(bytes, 1, count, file);
    *offset += found;
    if (found == count) return SN_OK;
    return sn_fail(SN_ERR_IO, NULL, "byte %zu: the file is truncated inside its header", *offset);
}

static sn_status read_token(FILE *file, size_t *offset, char token[SN_KALDI_TOKEN_BYTES]) {
    char marker[SN_KALDI_MARKER_BYTES];
    SN_TRY(read_header_bytes(file, marker, sizeof marker, offset));
    if (memcmp(marker, SN_KALDI_MARKER, sizeof marker) != 0)
        return sn_fail(SN_ERR_IO, NULL, "byte 1: expected the 'B' that marks a binary Kaldi file");
    return read_header_bytes(file, token, SN_KALDI_TOKEN_BYTES, offset);
}

static sn_status unknown_token(void) {
    return sn_fail(SN_ERR_IO, NULL, "byte 2: expected one of the tokens FV, DV, FM, DM, FP, DP, CM, CM2 and CM3");
}

static sn_status read_bare_size(FILE *file, size_t *offset, int64_t *size) {
    size_t start = *offset;
    int32_t value;
    SN_TRY(read_header_bytes(file, &value, sizeof value, offset));
    if (value < 0) return sn_fail(SN_ERR_IO, NULL, "byte %zu: the size %" PRId32 " is negative", start, value);
    *size = value;
    return SN_OK;
}

static sn_status read_size(FILE *file, size_t *offset, int64_t *size) {
    unsigned char width;
    SN_TRY(read_header_bytes(file, &width, 1, offset));
    if (width == sizeof(int32_t)) return read_bare_size(file, offset, size);
    return sn_fail(SN_ERR_IO, NULL, "byte %zu: expected a size of 4 bytes, but its width is %d", *offset - 1, width);
}

// `coding` is the token's third character.
static sn_status read_compressed(FILE *file, size_t offset, char coding, const sn_request *request, sn_tensor *stored) {
    char last = coding;
    if (coding == SN_CODING_TWO_BYTES || coding == SN_CODING_ONE_BYTE)
        SN_TRY(read_header_bytes(file, &last, 1, &offset));
    if (last != ' ') return unknown_token();
    SN_TRY(check_kind(SN_KIND_MATRIX, request->object));
    sn_kaldi_compressed header = {.coding = (sn_kaldi_coding)coding};
    SN_TRY(read_header_bytes(file, &header.least, sizeof header.least, &offset));
    SN_TRY(read_header_bytes(file, &header.range, sizeof header.range, &offset));
    SN_TRY(read_bare_size(file, &offset, &header.rows));
    SN_TRY(read_bare_size(file, &offset, &header.columns));
    return sn_kaldi_read_compressed(file, &header, stored);
}

sn_status sn_kaldi_read_binary(FILE *file, const sn_request *request, sn_tensor *stored) {
    size_t offset = 0;
    char token[SN_KALDI_TOKEN_BYTES];
    SN_TRY(read_token(file, &offset, token));
    if (token[0] == 'C' && token[1] == SN_KIND_MATRIX) return read_compressed(file, offset, token[2], request, stored);
    if ((token[0] != 'F' && token[0] != 'D') || token[2] != ' ' ||
        (token[1] != SN_KIND_VECTOR && token[1] != SN_KIND_MATRIX && token[1] != SN_KIND_PACKED))
        return unknown_token();
    sn_dtype dtype = token[0] == 'F' ? SN_F32 : SN_F64;
    sn_kaldi_kind kind = (sn_kaldi_kind)token[1];
    int64_t sizes[2] = {0};
    SN_TRY(check_kind(kind, request->object));
    SN_TRY(read_size(file, &offset, &sizes[0]));
    if (kind == SN_KIND_MATRIX) SN_TRY(read_size(file, &offset, &sizes[1]));
    sn_tensor like = make(SN_MEMORY_NONE, kind, dtype, sizes, request);
    sn_status status = sn_check(like);
    if (status != SN_OK) return sn_fail(status, NULL, "byte %zu: %s", offset, sn_error());
    return sn_input_read_rest(file, (sn_encoding){.element_bytes = sn_element_size(dtype)}, like, stored);
}

// The values of a text object, and how they fall into rows: the lines that have any.
typedef struct listing {
    sn_numbers_read values;
    bool beside_bracket; // the first value is on the line of the '['
    int64_t rows, first_length;
    // The first line that a dense matrix, or a packed one, would not have; 0 if there is none.
    int64_t not_dense, not_packed;
} listing;

static sn_status read_row(sn_scanner *text, listing *l) {
    int64_t start = l->values.count;
    for (sn_value value; sn_scan_real(text, &value.f64);) SN_TRY(sn_numbers_read_add(&l->values, value));
    int64_t length = l->values.count - start;
    if (length == 0) return sn_scan_expected(text, "a number or ']'");
    if (++l->rows == 1) l->first_length = length;
    if (length != l->first_length && !l->not_dense) l->not_dense = text->line;
    if (length != l->rows && !l->not_packed) l->not_packed = text->line;
    return SN_OK;
}

static sn_status find_end(sn_scanner *text) {
    return sn_scan_to_content(text, true) ? sn_scan_expected(text, "the end of the file") : SN_OK;
}

static sn_status read_bracketed(sn_scanner *text, listing *l) {
    if (!sn_scan_keyword(text, "[")) return sn_scan_expected(text, "the '[' of a single Kaldi object, not an archive");
    l->beside_bracket = !sn_scan_line_ends(text);
    for (sn_scan_to_content(text, true); !sn_scan_keyword(text, "]"); sn_scan_to_content(text, true))
        SN_TRY(read_row(text, l));
    return SN_OK;
}

// With one value or none, only Kaldi's own spacing tells matrices apart: a blank before the '[' of a dense one.
static sn_kaldi_kind likeliest_kind(const sn_scanner *text, const listing *l) {
    if (l->rows == 1 && l->beside_bracket) return SN_KIND_VECTOR;
    if (l->values.count <= 1) return text->indented ? SN_KIND_MATRIX : SN_KIND_PACKED;
    return l->not_packed ? SN_KIND_MATRIX : SN_KIND_PACKED;
}

static sn_status find_sizes(const sn_scanner *text, const listing *l, sn_kaldi_kind kind, int64_t *sizes) {
    int64_t count = l->values.count;
    if (kind == SN_KIND_VECTOR) {
        sizes[0] = count;
    } else if (kind == SN_KIND_MATRIX) {
        sizes[0] = l->rows;
        sizes[1] = l->first_length;
        if (l->not_dense)
            return sn_fail(SN_ERR_IO, NULL,
                           "line %" PRId64 ": the first row has %" PRId64 " values and this one has not%s",
                           l->not_dense, l->first_length, l->not_packed ? ", nor are the rows a packed matrix's" : "");
    } else {
        sizes[0] = (int64_t)sqrt(2 * (double)count);
        if (sn_packed_count(sizes[0]) != count)
            return sn_scan_fail(text, SN_ERR_IO, "%" PRId64 " values do not fill the triangle of a packed matrix",
                                count);
    }
    return SN_OK;
}

// An older form of a packed matrix: after its token come its size and its values, without brackets.
static sn_status read_counted(sn_scanner *text, listing *l, int64_t *n) {
    sn_scan_to_content(text, true);
    if (!sn_scan_integer(text, n)) return sn_scan_expected(text, "the number of rows");
    if (*n < 0 || *n > INT32_MAX) return sn_scan_fail(text, SN_ERR_IO, "%" PRId64 " is not a number of rows", *n);
    for (sn_value value; l->values.count < sn_packed_count(*n);) {
        sn_scan_to_content(text, true);
        if (!sn_scan_real(text, &value.f64)) return sn_scan_expected(text, "a number");
        SN_TRY(sn_numbers_read_add(&l->values, value));
    }
    return SN_OK;
}

static sn_status read_text(sn_scanner *text, const sn_request *request, listing *l, sn_tensor *stored) {
    sn_kaldi_kind kind = SN_KIND_PACKED;
    int64_t sizes[2] = {0};
    sn_scan_to_content(text, true);
    if (sn_scan_keyword(text, "FP") || sn_scan_keyword(text, "DP")) {
        SN_TRY(check_kind(kind, request->object));
        SN_TRY(read_counted(text, l, &sizes[0]));
    } else {
        SN_TRY(read_bracketed(text, l));
        kind = request->object == SN_KALDI_ANY ? likeliest_kind(text, l) : kind_of(request->object);
        // As in Kaldi, a vector has one line and a packed matrix any number.
        if (kind == SN_KIND_VECTOR && l->rows > 1) return check_kind(likeliest_kind(text, l), request->object);
        SN_TRY(find_sizes(text, l, kind, sizes));
    }
    SN_TRY(find_end(text));
    *stored = make(SN_MEMORY_UNWRITTEN, kind, SN_F64, sizes, request);
    SN_TRY(sn_check(*stored));
    if (l->values.count > 0) memcpy(stored->data, l->values.at, sn_tensor_bytes(stored));
    return SN_OK;
}

sn_status sn_kaldi_read_text(sn_scanner *text, const sn_request *request, sn_tensor *stored) {
    listing l = {0};
    sn_status status = read_text(text, request, &l, stored);
    free(l.values.at);
    return status;
}
