// Expanding Kaldi's compressed matrices. Each operation has the precision that it has in Kaldi, for the same bits.
#include "base/error.h"
#include "io/input.h"
#include "io/kaldi.h"
#include "tensor/geometry.h"
#include "tensor/storage.h"

// A column's bytes 0, 64, 192 and 255 stand for its least value, its outer quartiles and its greatest value.
enum { KNOTS = 4, KNOT_BYTES = KNOTS * sizeof(uint16_t) };

static int64_t body_bytes(const sn_kaldi_compressed *header) {
    int64_t count = header->rows * header->columns;
    if (header->coding == SN_CODING_COLUMNS) return header->columns * KNOT_BYTES + count;
    return header->coding == SN_CODING_TWO_BYTES ? 2 * count : count;
}

static void expand_evenly(const sn_kaldi_compressed *header, const void *codes, float *values) {
    bool wide = header->coding == SN_CODING_TWO_BYTES;
    float step = (float)(header->range * (1.0 / (wide ? UINT16_MAX : UINT8_MAX)));
    for (int64_t i = 0; i < header->rows * header->columns; i++) {
        int code = wide ? ((const uint16_t *)codes)[i] : ((const uint8_t *)codes)[i];
        values[i] = header->least + (float)code * step;
    }
}

static void expand_column(const float knots[KNOTS], const uint8_t *codes, int64_t rows, float *values) {
    static const int starts[KNOTS - 1] = {0, 64, 192};
    static const double steps[KNOTS - 1] = {1.0 / 64, 1.0 / 128, 1.0 / 63};
    for (int64_t row = 0; row < rows; row++) {
        int span = (codes[row] > starts[1]) + (codes[row] > starts[2]);
        float rise = (knots[span + 1] - knots[span]) * (float)(codes[row] - starts[span]);
        values[row] = (float)(knots[span] + rise * steps[span]);
    }
}

// The knots of every column come first, and then the codes. Both they and `values` go a column after another.
static void expand_columns(const sn_kaldi_compressed *header, const void *body, float *values) {
    const uint16_t *coded_knots = body;
    const uint8_t *codes = (const uint8_t *)body + header->columns * KNOT_BYTES;
    float step = header->range * (1.0F / UINT16_MAX);
    for (int64_t column = 0; column < header->columns; column++) {
        float knots[KNOTS];
        for (int i = 0; i < KNOTS; i++) knots[i] = header->least + step * (float)coded_knots[column * KNOTS + i];
        expand_column(knots, codes + column * header->rows, header->rows, values + column * header->rows);
    }
}

static sn_status expand(const sn_kaldi_compressed *header, const void *body, sn_tensor *stored) {
    bool by_columns = header->coding == SN_CODING_COLUMNS;
    const int64_t shape[] = {by_columns ? header->columns : header->rows, by_columns ? header->rows : header->columns};
    *stored = sn_tensor_make(SN_MEMORY_UNWRITTEN, SN_CPU, SN_F32, 2, shape, NULL);
    SN_TRY(sn_check(*stored));
    if (sn_count(*stored) > 0) (by_columns ? expand_columns : expand_evenly)(header, body, stored->data);
    return by_columns ? sn_input_reverse_axes(stored, *stored) : SN_OK;
}

sn_status sn_kaldi_read_compressed(FILE *file, const sn_kaldi_compressed *header, sn_tensor *stored) {
    SN_TRY(sn_shape_check("the sizes", 2, (int64_t[]){header->rows, header->columns}));
    // Kaldi writes four bytes more for an empty matrix than it reads back.
    for (int i = 0; i < 4 && header->rows == 0 && header->columns == 0; i++) getc(file);
    sn_tensor like = sn_tensor_placeholder(SN_CPU, SN_U8, 1, (int64_t[]){body_bytes(header)}, NULL), body = {0};
    sn_status status = sn_input_read_rest(file, (sn_encoding){.element_bytes = 1}, like, &body);
    if (status == SN_OK) status = expand(header, body.data, stored);
    sn_free(&body);
    return status;
}
