// Printing tensors in NumPy's layout. The elements to show are first gathered on the host, as f64 or i64.
#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <sinter/access.h>
#include <sinter/create.h>
#include <sinter/index.h>
#include <sinter/sparse.h>

#include "base/dtype.h"
#include "base/error.h"
#include "library/matrices.h"
#include "tensor/storage.h"

// NumPy's default print options.
enum { THRESHOLD = 1000, EDGE = 3, LINE_WIDTH = 75, MAX_DECIMALS = 8 };

typedef struct word {
    char text[32];
} word;

typedef struct printer {
    FILE *out;
    const sn_tensor *tensor; // for a sparse matrix, its values
    sn_tensor shown;         // has 2 * EDGE elements along each axis that is elided

    bool scientific;
    int decimals; // in scientific notation, of every number
    int width;    // of every element
    int fraction; // the columns of that width from the decimal point on

    int64_t next;       // in `shown`
    int column, spaces; // the spaces are counted in the column but not yet written, as no line ends in one
} printer;

// The nearest value of a float dtype, were its exponent not limited above.
static double rounded_to(sn_dtype dtype, double value) {
    static const struct {
        int bits, least_exponent;
    } formats[] = {[SN_F16] = {11, -13}, [SN_BF16] = {8, -125}, [SN_F32] = {24, -125}};
    if (dtype == SN_F64) return value;
    int exponent;
    frexp(value, &exponent);
    if (exponent < formats[dtype].least_exponent) exponent = formats[dtype].least_exponent;
    double spacing = ldexp(1, exponent - formats[dtype].bits);
    return nearbyint(value / spacing) * spacing;
}

// A finite value with the fewest decimals that identify it in its dtype, or else with MAX_DECIMALS.
static word shortest(const printer *p, double value) {
    word w;
    for (int decimals = 0; decimals <= MAX_DECIMALS; decimals++) {
        snprintf(w.text, sizeof w.text, p->scientific ? "%#.*e" : "%#.*f", decimals, value);
        if (rounded_to(p->tensor->dtype, strtod(w.text, NULL)) == value) break;
    }
    return w;
}

// The decimals of a number, without trailing zeros.
static int decimals_of(const char *number) {
    const char *digits = number + strcspn(number, ".") + 1;
    int count = (int)strcspn(digits, "e");
    while (count > 0 && digits[count - 1] == '0') count--;
    return count;
}

static word element_word(const printer *p, int64_t i) {
    word w;
    if (!sn_is_float(p->tensor->dtype)) {
        int64_t value = ((const int64_t *)p->shown.data)[i];
        if (p->tensor->dtype == SN_BOOL) return value ? (word){"True"} : (word){"False"};
        snprintf(w.text, sizeof w.text, "%" PRId64, value);
        return w;
    }
    double value = ((const double *)p->shown.data)[i];
    if (!isfinite(value)) return isnan(value) ? (word){"nan"} : value > 0 ? (word){"inf"} : (word){"-inf"};
    if (p->scientific) {
        snprintf(w.text, sizeof w.text, "%#.*e", p->decimals, value);
        return w;
    }
    w = shortest(p, value);
    w.text[strcspn(w.text, ".") + 1 + (size_t)decimals_of(w.text)] = '\0';
    return w;
}

// Floats are scientific if some are very large or small, or if they span more than three orders of magnitude.
static void choose_notation(printer *p) {
    const double *values = p->shown.data;
    int64_t count = sn_count(p->shown);
    double least = INFINITY, most = 0;
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(values[i]) || values[i] == 0) continue;
        least = fmin(least, fabs(values[i]));
        most = fmax(most, fabs(values[i]));
    }
    p->scientific = most >= 1e8 || least < rounded_to(p->tensor->dtype, 1e-4) || most / least > 1e3;
    for (int64_t i = 0; p->scientific && i < count; i++) {
        int decimals = isfinite(values[i]) ? decimals_of(shortest(p, values[i]).text) : 0;
        if (decimals > p->decimals) p->decimals = decimals;
    }
}

// Decimal points line up, and words without one end at the right.
static void choose_widths(printer *p) {
    int whole = 0;
    if (p->tensor->dtype == SN_BOOL && p->tensor->rank > 0) p->width = (int)strlen("False");
    for (int64_t i = 0, count = sn_count(p->shown); i < count; i++) {
        word w = element_word(p, i);
        int length = (int)strlen(w.text), point = (int)strcspn(w.text, ".");
        if (length > p->width) p->width = length;
        if (point < length && point > whole) whole = point;
        if (length - point > p->fraction) p->fraction = length - point;
    }
    if (whole + p->fraction > p->width) p->width = whole + p->fraction;
}

static void skip(printer *p, int spaces) {
    p->spaces += spaces;
    p->column += spaces;
}

static void put(printer *p, const char *text) {
    fprintf(p->out, "%*s%s", p->spaces, "", text);
    p->spaces = 0;
    p->column += (int)strlen(text);
}

static void put_element(printer *p) {
    word w = element_word(p, p->next++);
    int length = (int)strlen(w.text), point = (int)strcspn(w.text, ".");
    int after = point < length ? p->fraction - (length - point) : 0;
    skip(p, p->width - length - after);
    put(p, w.text);
    skip(p, after);
}

// Goes on to the next item of an axis. Along the last, an item of this width follows on the line if it fits.
static void separate(printer *p, int axis, int width) {
    int rank = p->tensor->rank, newlines = rank - 1 - axis;
    if (newlines == 0 && p->column + 1 + width <= LINE_WIDTH - rank) {
        skip(p, 1);
        return;
    }
    do fputc('\n', p->out);
    while (--newlines > 0);
    p->column = p->spaces = axis + 1;
}

static void put_block(printer *p, int axis) {
    if (axis == p->tensor->rank) {
        put_element(p);
        return;
    }
    put(p, "[");
    for (int64_t i = 0; i < p->shown.shape[axis]; i++) {
        if (i == EDGE && p->shown.shape[axis] < p->tensor->shape[axis]) {
            separate(p, axis, (int)strlen("..."));
            put(p, "...");
        }
        if (i > 0) separate(p, axis, p->width);
        put_block(p, axis + 1);
    }
    put(p, "]");
}

// A line for each entry that is shown, in the order of the values.
static void put_entries(printer *p, const sn_tensor *s, const sn_compressed *lines) {
    const sn_host_sparse host = {.lines = lines, .by_rows = s->layout == SN_CSR};
    int64_t count = host.lines->count, shown = p->shown.shape[0];
    int width = snprintf(NULL, 0, "(%" PRId64 ", %" PRId64 ")", s->shape[0] - 1, s->shape[1] - 1);
    for (int64_t i = 0; i < shown; i++) {
        int64_t place = i < EDGE ? i : count - shown + i;
        sn_triplet e = sn_host_entry(&host, sn_line_of(lines, place), place);
        if (i > 0) fputs(i == EDGE && shown < count ? "\n...\n" : "\n", p->out);
        p->spaces = width + 1 - fprintf(p->out, "(%" PRId32 ", %" PRId32 ")", e.row, e.column);
        if (s->data) put_element(p);
    }
}

// Only the elements that are shown leave the device.
static sn_tensor gather_shown(const sn_tensor *x, const char *site) {
    sn_expr shown = sn_expr_tensor(x);
    // 0, 1, 2, -3, -2, -1
    sn_expr edges = sn_sub(sn_mod(sn_add(sn_arange(0, 2L * EDGE, 1), EDGE), 2 * EDGE), EDGE);
    int64_t shape[SN_MAX_RANK];
    for (int axis = 0; axis < x->rank; axis++) {
        bool elided = sn_count(*x) > THRESHOLD && x->shape[axis] > 2L * EDGE;
        shape[axis] = elided ? 2L * EDGE : x->shape[axis];
        if (elided) shown = sn_take(shown, edges, axis);
    }

    sn_dtype dtype = sn_is_float(x->dtype) ? SN_F64 : SN_I64;
    sn_tensor gathered = sn_tensor_make(SN_MEMORY_UNWRITTEN, x->device, dtype, x->rank, shape, site);
    gathered = sn_tensor_filled_(gathered, shown, site);
    if (x->device == SN_CPU) return gathered;
    sn_tensor on_host = sn_tensor_clone(gathered, SN_CPU, site);
    sn_free(&gathered);
    return on_host;
}

static sn_status put_tensor(FILE *out, const sn_tensor *x, const char *site) {
    bool sparse = sn_is_sparse(x->layout);
    const sn_compressed *lines = NULL;
    sn_status status = sparse ? sn_pattern_on_host(x->storage_->pattern, &lines) : SN_OK;
    if (status != SN_OK) return sn_fail_at(status, site);
    // A pattern has no values, but any vector with an element for each entry decides which are shown.
    sn_tensor elements = !sparse ? *x : x->data ? sn_values(*x) : sn_sparse_indices(*x);
    printer p = {.out = out, .tensor = &elements, .shown = gather_shown(&elements, site)};
    SN_TRY(sn_check(p.shown));
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (plain) {
        locale_t callers = uselocale(plain);
        if (sn_is_float(elements.dtype)) choose_notation(&p);
        choose_widths(&p);
        if (sparse)
            put_entries(&p, x, lines);
        else
            put_block(&p, 0);
        uselocale(callers);
        freelocale(plain);
    }
    sn_free(&p.shown);
    return plain ? SN_OK : sn_fail_memory();
}

sn_status sn_tensor_print(FILE *out, sn_tensor x, const char *site) {
    SN_TRY(sn_tensor_check_memory(&x, "print", site));
    if (!out) return sn_fail(SN_ERR_ARGUMENT, site, "print: the stream is null");
    if (sn_stored_count(x) == 0)
        fputs("[]", out);
    else
        SN_TRY(put_tensor(out, &x, site));
    fputc('\n', out);
    return ferror(out) ? sn_fail(SN_ERR_IO, site, "print: cannot write: %s", strerror(errno)) : SN_OK;
}
