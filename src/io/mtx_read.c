// Reading Matrix Market files: a banner, a line of sizes, and then a line for each entry.
#include <stdlib.h>

#include "cpu/pool.h"
#include "io/input.h"
#include "io/scanner.h"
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

// What some lines of entries hold.
typedef struct listing {
    int64_t lines;
    sn_entries entries;     // of a coordinate file, with their mirror images
    bool above, below;      // where those with mirror images lay
    sn_numbers_read values; // of an array
} listing;

static void free_listing(listing *l) {
    sn_entries_free(&l->entries);
    free(l->values.at);
}

// One line. Its indices count from 0, and a pattern's value is 1.
typedef struct entry {
    int64_t row, column;
    sn_value value;
} entry;

static sn_status read_index(sn_scanner *text, int64_t size, const char *what, int64_t *index) {
    if (!sn_scan_integer(text, index)) return sn_scan_expected(text, what);
    if (*index < 1 || *index > size)
        return sn_scan_fail(text, SN_ERR_IO, "%s must be from 1 to %" PRId64 ", not %" PRId64, what, size, *index);
    --*index;
    return SN_OK;
}

static __attribute__((noinline)) sn_status read_any_line(sn_scanner *text, const header *h, entry *e) {
    if (h->coordinate) {
        SN_TRY(read_index(text, h->rows, "a row number", &e->row));
        SN_TRY(read_index(text, h->columns, "a column number", &e->column));
    }
    if (h->field == REAL && !sn_scan_real(text, &e->value.f64)) return sn_scan_expected(text, "a real value");
    if (h->field == INTEGER && !sn_scan_integer(text, &e->value.i64))
        return sn_scan_expected(text, "an integer value of at most 64 bits");
    if (!h->coordinate && h->field == INTEGER && h->symmetry == SKEW && e->value.i64 == INT64_MIN)
        return sn_scan_fail(text, SN_ERR_IO, "%s", "the opposite of this value does not fit 64 bits");
    return end_line(text);
}

// Parses digits that are a number from 1 to `size` and moves past the blanks after them, or returns false.
static inline bool parse_index(const char **at, int64_t size, int64_t *index) {
    uint64_t number = 0;
    const char *end = sn_parse_digits(*at, &number);
    bool valid = end - *at <= SN_SAFE_DIGITS && number - 1 < (uint64_t)size && (*end == ' ' || sn_is_line_end(*end));
    for (*at = end; **at == ' ';) ++*at;
    *index = (int64_t)(number - 1);
    return valid;
}

// Takes a line as programs write them, in half the instructions, or returns false and takes nothing.
static inline bool read_usual_line(sn_scanner *text, const header *h, entry *e) {
    const char *at = text->at;
    if (h->coordinate && !(parse_index(&at, h->rows, &e->row) && parse_index(&at, h->columns, &e->column)))
        return false;
    if (h->field == REAL) at = sn_parse_real(at, &e->value.f64);
    if (h->field == INTEGER) at = sn_parse_integer(at, &e->value.i64);
    if (!at || !sn_is_line_end(*at) || at - text->at > SN_MAX_WORD) return false;
    sn_scan_move_to(text, at);
    return true;
}

static inline sn_status add_entry(sn_scanner *text, const header *h, entry e, listing *l) {
    double value = h->field == INTEGER ? (double)e.value.i64 : e.value.f64;
    SN_TRY(sn_entries_reserve(&l->entries, 2));
    sn_entries_push(&l->entries, e.row, e.column, value);
    if (h->symmetry == GENERAL || e.row == e.column) return SN_OK;

    sn_entries_push(&l->entries, e.column, e.row, h->symmetry == SKEW ? -value : value);
    *(e.row < e.column ? &l->above : &l->below) = true;
    // Mirroring a matrix that is all there would double it.
    if (!l->above || !l->below) return SN_OK;
    return sn_scan_fail(text, SN_ERR_IO, "%s",
                        "there are entries on both sides of the diagonal, so the banner must say 'general'");
}

// Reads to the end of the text.
static sn_status read_lines(sn_scanner *text, const header *h, listing *l) {
    for (entry e = {.value.f64 = 1}; sn_scan_to_content(text, true); l->lines++) {
        if (l->lines == h->count)
            return sn_scan_fail(text, SN_ERR_IO,
                                "the file goes on after the %" PRId64 " entries that its sizes call for", h->count);
        if (!read_usual_line(text, h, &e)) SN_TRY(read_any_line(text, h, &e));
        SN_TRY(h->coordinate ? add_entry(text, h, e, l) : sn_numbers_read_add(&l->values, e.value));
    }
    return SN_OK;
}

// The lines that threads read at one time.
typedef struct batch {
    const header *header;
    int count;
    sn_scanner texts[SN_MAX_TEXT_PARTS];
    listing listings[SN_MAX_TEXT_PARTS];
    sn_status statuses[SN_MAX_TEXT_PARTS];
} batch;

static void read_part(void *context, int64_t part, __attribute__((unused)) int thread) {
    batch *b = context;
    // The copies keep the threads from writing to each other's cache lines.
    sn_scanner text = b->texts[part];
    listing l = b->listings[part];
    l.lines = l.entries.count = l.values.count = 0;
    b->statuses[part] = read_lines(&text, b->header, &l);
    b->texts[part] = text;
    b->listings[part] = l;
}

// Whether the parts have been read, and can follow the lines before them.
static bool continues(const listing *l, const batch *b) {
    int64_t lines = l->lines;
    bool above = l->above, below = l->below;
    for (int i = 0; i < b->count; i++) {
        if (b->statuses[i] != SN_OK) return false;
        lines += b->listings[i].lines;
        above |= b->listings[i].above;
        below |= b->listings[i].below;
    }
    return lines <= b->header->count && !(above && below);
}

static sn_status append(listing *l, const listing *more) {
    SN_TRY(sn_entries_append(&l->entries, &more->entries));
    SN_TRY(sn_numbers_read_reserve(&l->values, more->values.count));
    if (more->values.count > 0)
        memcpy(l->values.at + l->values.count, more->values.at, (size_t)more->values.count * sizeof(sn_value));
    l->values.count += more->values.count;
    l->lines += more->lines;
    l->above |= more->above;
    l->below |= more->below;
    return SN_OK;
}

// Reads as far as threads help. It stops before a batch with a mistake, so that read_lines can say which is the first.
static sn_status read_batches(sn_scanner *text, const header *h, listing *l) {
    batch b = {.header = h};
    for (int i = 0; i < SN_MAX_TEXT_PARTS; i++)
        b.listings[i].entries = (sn_entries){.dtype = l->entries.dtype, .has_values = l->entries.has_values};
    sn_status status = SN_OK;
    while (status == SN_OK && (b.count = sn_scan_divide(text, b.texts)) > 0) {
        sn_cpu_parallel(b.count, b.count, read_part, &b);
        if (!continues(l, &b)) break;
        for (int i = 0; status == SN_OK && i < b.count; i++) status = append(l, &b.listings[i]);
        sn_scan_skip_parts(text, b.texts, b.count);
    }
    for (int i = 0; i < SN_MAX_TEXT_PARTS; i++) free_listing(&b.listings[i]);
    return status;
}

// The values go down each column in turn: with a symmetry from the diagonal, and for a skew one from below it.
static int64_t first_row(const header *h, int64_t column) {
    return h->symmetry == GENERAL ? 0 : column + (h->symmetry == SKEW);
}

// Where a column would start among the values if it had every row.
static int64_t column_origin(const header *h, int64_t column) {
    return column * h->rows -
           (h->symmetry == GENERAL ? 0 : sn_packed_count(column) + (h->symmetry == SKEW) * (column + 1));
}

// Fills the rows from `top` to before `bottom` as far as the values reach.
static void place_rows(const header *h, int64_t top, int64_t bottom, const sn_value *values, sn_value *matrix) {
    const int64_t ahead = 8, width = h->columns;
    for (int64_t column = 0; column < width && first_row(h, column) < bottom; column++) {
        int64_t origin = column_origin(h, column), first = first_row(h, column);
        if (first + ahead < top || (h->symmetry == GENERAL && column + ahead < width))
            __builtin_prefetch(values + column_origin(h, column + ahead) + bottom - 1);
        for (int64_t row = top > first ? top : first; row < bottom; row++)
            matrix[row * width + column] = values[origin + row];
    }
}

// Above the diagonal, a row is a column as the file has it.
static void place_mirror_image(const header *h, int64_t row, const sn_value *values, sn_value *matrix) {
    for (int64_t column = row + 1, origin = column_origin(h, row); column < h->columns; column++) {
        sn_value value = values[origin + column];
        if (h->symmetry == SKEW && h->field == INTEGER) value.i64 = -value.i64;
        if (h->symmetry == SKEW && h->field == REAL) value.f64 = -value.f64;
        matrix[row * h->columns + column] = value;
    }
}

static sn_status make_dense(const header *h, const sn_value *values, sn_tensor *stored) {
    sn_dtype dtype = h->field == INTEGER ? SN_I64 : SN_F64;
    *stored = sn_tensor_make(SN_MEMORY_ZEROED, SN_CPU, dtype, 2, (int64_t[]){h->rows, h->columns}, NULL);
    SN_TRY(sn_check(*stored));
    enum { BAND = 8 }; // a cache line of each column
    for (int64_t top = 0; h->count > 0 && top < h->rows; top += BAND) {
        int64_t bottom = top + BAND < h->rows ? top + BAND : h->rows;
        place_rows(h, top, bottom, values, stored->data);
        for (int64_t row = top; h->symmetry != GENERAL && row < bottom; row++)
            place_mirror_image(h, row, values, stored->data);
    }
    return SN_OK;
}

// A CSR matrix takes memory for its empty rows, and a file of a few bytes should not be able to ask for gigabytes.
static sn_status check_empty_rows(const header *h) {
    enum { FREE_ROWS = 1 << 24, ROWS_AN_ENTRY = 1 << 10 };
    if (h->rows <= FREE_ROWS + h->count * ROWS_AN_ENTRY) return SN_OK;
    return sn_fail(SN_ERR_LIMIT, NULL,
                   "%" PRId64 " rows with %" PRId64
                   " entries are past the limit of 2^24 rows and %d more for each entry",
                   h->rows, h->count, ROWS_AN_ENTRY);
}

// Makes room for the lines that the sizes call for, as far as the file is long enough to have them.
static sn_status reserve(const sn_scanner *text, const header *h, listing *l) {
    int64_t most = text->bytes / (int64_t)strlen(h->coordinate ? "1 1\n" : "1\n"),
            lines = h->count < most ? h->count : most;
    if (!h->coordinate) return sn_numbers_read_reserve(&l->values, lines);
    return sn_entries_reserve(&l->entries, h->symmetry == GENERAL ? lines + 1 : 2 * lines);
}

static sn_status read_body(sn_scanner *text, const header *h, listing *l, sn_device device, sn_tensor *stored) {
    SN_TRY(reserve(text, h, l));
    SN_TRY(read_batches(text, h, l));
    SN_TRY(read_lines(text, h, l));
    if (l->lines < h->count)
        return sn_scan_fail(text, SN_ERR_IO,
                            "the file is truncated: it ends after %" PRId64 " of its %" PRId64 " entries", l->lines,
                            h->count);
    if (!h->coordinate) return make_dense(h, l->values.at, stored);
    SN_TRY(check_empty_rows(h));
    return sn_entries_assemble(&l->entries, SN_CSR, device, stored);
}

sn_status sn_mtx_read_text(sn_scanner *text, const sn_request *request, sn_tensor *stored) {
    header h = {0};
    SN_TRY(read_banner(text, &h));
    SN_TRY(read_sizes(text, &h));
    listing l = {.entries = {.dtype = request->dtype == SN_F32 ? SN_F32 : SN_F64,
                             .has_values = h.field != PATTERN,
                             .rows = h.rows,
                             .columns = h.columns}};
    sn_status status = read_body(text, &h, &l, request->device, stored);
    free_listing(&l);
    return status;
}
