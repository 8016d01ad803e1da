// The exact arrays of matrices that are made from others, at sizes that take many blocks of a GPU.
#include <math.h>
#include <stdlib.h>

#include "support/harness.h"

typedef struct entry {
    int64_t line, index, place;
    double value;
} entry;

// What a matrix holds, in the order of its values.
typedef struct listing {
    sn_dtype dtype;
    bool has_values;
    int64_t lines, width, count;
    entry *at;
} listing;

static int by_position(const void *first, const void *second) {
    const entry *a = first, *b = second;
    const int64_t gap = a->line != b->line     ? a->line - b->line
                        : a->index != b->index ? a->index - b->index
                                               : a->place - b->place;
    return (gap > 0) - (gap < 0);
}

static listing with_room(listing like, int64_t room) {
    like.at = case_memory((size_t)(room + 1) * sizeof(entry));
    like.count = 0;
    return like;
}

static void push(listing *list, int64_t line, int64_t index, double value) {
    list->at[list->count] = (entry){line, index, list->count, value};
    list->count++;
}

// Sorted, and with repeats added up if there are values.
static listing tidied(listing given) {
    listing sorted = with_room(given, given.count), joined = with_room(given, given.count);
    for (int64_t i = 0; i < given.count; i++) push(&sorted, given.at[i].line, given.at[i].index, given.at[i].value);
    qsort(sorted.at, (size_t)sorted.count, sizeof(entry), by_position);
    for (int64_t i = 0; i < sorted.count;) {
        entry sum = sorted.at[i++];
        while (given.has_values && i < sorted.count && sorted.at[i].line == sum.line && sorted.at[i].index == sum.index)
            sum.value += sorted.at[i++].value;
        push(&joined, sum.line, sum.index, given.dtype == SN_F32 ? (float)sum.value : sum.value);
    }
    return joined;
}

static listing turned(listing given) {
    listing other = with_room(given, given.count);
    other.lines = given.width;
    other.width = given.lines;
    for (int64_t i = 0; i < given.count; i++) push(&other, given.at[i].index, given.at[i].line, given.at[i].value);
    return other;
}

typedef struct arrays {
    number *offsets, *indices, *values;
} arrays;

static arrays arrays_of(listing list) {
    const arrays a = {case_numbers(list.lines + 1), case_numbers(list.count), case_numbers(list.count)};
    for (int64_t i = 0; i < list.count; i++) {
        a.offsets[list.at[i].line + 1]++;
        a.indices[i] = list.at[i].index;
        a.values[i] = list.at[i].value;
    }
    for (int64_t line = 0; line < list.lines; line++) a.offsets[line + 1] += a.offsets[line];
    return a;
}

static sn_tensor wrapped(listing list, bool wide) {
    const arrays a = arrays_of(list);
    const sn_dtype offset_dtype = wide ? SN_I64 : SN_I32;
    const void *values = list.has_values ? tensor_of(list.dtype, SHAPE(list.count), a.values, list.count).data : NULL;
    const void *offsets = tensor_of(offset_dtype, SHAPE(list.lines + 1), a.offsets, list.lines + 1).data;
    const int32_t *indices = tensor_of(SN_I32, SHAPE(list.count), a.indices, list.count).data;
    return case_tensor(sn_tensor_wrap_sparse(SN_CSR, values, true, test_device(), list.dtype, list.lines, list.width,
                                             list.count, offsets, offset_dtype, indices, NULL));
}

// Takes over the matrix, which must hold the listed entries, tidied.
static void expect_made(const char *what, sn_tensor made, listing given) {
    describe_case("%s", what);
    const sn_tensor s = case_tensor(made);
    const listing wanted = tidied(given);
    const arrays a = arrays_of(wanted);
    expect_values(sn_sparse_offsets(s), a.offsets, wanted.lines + 1);
    expect_values(sn_sparse_indices(s), a.indices, wanted.count);
    assert_int_equal(s.data != NULL, wanted.has_values);
    if (s.data) expect_values(sn_values(s), a.values, wanted.count);
}

static const struct kind {
    int64_t lines, width, count;
    sn_dtype dtype;
    bool has_values, wide, sorted;
} kinds[] = {
    {900, 70001, 9000, SN_F32, true, false, true}, {3000, 40, 9000, SN_F32, true, true, false},
    {7, 600, 9000, SN_F64, true, false, false},    {40000, 700, 5000, SN_F64, false, true, false},
    {50, 60, 3000, SN_F32, false, false, true},    {1, 1, 5000, SN_F32, true, false, false},
};

// Low lines are the longest, and many others are empty. The values' sums depend on their order.
static listing random_listing(const struct kind *kind) {
    listing list = with_room((listing){kind->dtype, kind->has_values, kind->lines, kind->width, 0, NULL}, kind->count);
    for (int64_t i = 0; i < kind->count; i++) {
        const double value = ldexp((double)random_int(-999, 999), (int)random_int(-60, 60));
        push(&list, random_int(0, kind->lines - 1) >> random_int(0, 9), 0, kind->has_values ? value : 1);
    }
    qsort(list.at, (size_t)list.count, sizeof(entry), by_position);
    for (int64_t i = 0; i < list.count; i++) list.at[i].index = random_int(0, kind->width - 1);
    return kind->sorted ? tidied(list) : list;
}

static void test_sorted_copies(void) {
    const struct kind *kind = &kinds[test_variant()];
    listing list = random_listing(kind);
    const sn_tensor s = wrapped(list, kind->wide);
    expect_made("to_csr", sn_to_csr(s), list);
    expect_made("to_csc", sn_to_csc(s), turned(list));

    listing inside = with_room(list, list.count);
    inside.lines = test_variant() % 2 ? list.lines + 5 : list.lines / 3;
    inside.width = list.width - list.width / 4;
    for (const entry *e = list.at; e < list.at + list.count; e++)
        if (e->line < inside.lines && e->index < inside.width) push(&inside, e->line, e->index, e->value);
    expect_made("resize", sn_sparse_resize(s, inside.lines, inside.width), inside);

    list.has_values = true;
    expect_made("coalesce", sn_sparse_coalesce(s), list);
}

static void test_taken_rows(void) {
    const struct kind *kind = &kinds[test_variant()];
    const listing list = random_listing(kind);
    const number *offsets = arrays_of(list).offsets;
    const sn_tensor s = wrapped(list, kind->wide);
    const sn_tensor ids = random_integers(SN_I32, SHAPE(list.lines < 100 ? 3 : 2500), -list.lines, list.lines - 1);
    const number *picks = read_tensor(ids);
    int64_t *lines = case_memory((size_t)ids.shape[0] * sizeof *lines), count = 0;
    for (int64_t i = 0; i < ids.shape[0]; i++) {
        lines[i] = ((int64_t)picks[i] + list.lines) % list.lines;
        count += (int64_t)(offsets[lines[i] + 1] - offsets[lines[i]]);
    }
    listing taken = with_room(list, count);
    taken.lines = ids.shape[0];
    for (int64_t i = 0; i < taken.lines; i++)
        for (int64_t place = (int64_t)offsets[lines[i]]; place < offsets[lines[i] + 1]; place++)
            push(&taken, i, list.at[place].index, list.at[place].value);
    expect_made("by rows", sn_sparse_take_rows(s, ids), taken);
    expect_made("by columns", sn_sparse_take_rows(case_tensor(sn_to_csc(s)), ids), turned(taken));

    const sn_tensor bad = tensor_of(SN_I64, SHAPE(3), VALUES(0, -777777, 888888));
    expect_error(sn_check(sn_sparse_take_rows(s, bad)), SN_ERR_INDEX, "index -777777");
}

// NaN and the smallest numbers are kept, and -0 is not.
static void test_nonzero_elements(void) {
    static const int64_t shapes[][2] = {{130, 257}, {1, 9000}, {9000, 1}, {0, 5}, {5, 0}};
    static const double choices[] = {1.5, -0x1p-149, NAN, INFINITY, -0.0};
    const int64_t rows = shapes[test_variant()][0], columns = shapes[test_variant()][1];
    const sn_dtype dtype = test_variant() % 2 ? SN_F64 : SN_F32;
    listing list = with_room((listing){dtype, true, rows, columns, 0, NULL}, rows * columns);
    number *elements = case_numbers(rows * columns);
    for (int64_t i = 0; i < rows * columns; i++) {
        if (random_int(0, 3) == 0 && i / columns % 7 != 3) elements[i] = choices[random_int(0, COUNT_OF(choices) - 1)];
        if (elements[i] != 0) push(&list, i / columns, i % columns, (double)elements[i]);
    }
    const sn_tensor x = tensor_of(dtype, SHAPE(rows, columns), elements, rows * columns);
    const sn_tensor part = sn_narrow(blank_tensor(dtype, SHAPE(rows, columns + 1)), 1, 1, columns);
    expect_ok(sn_copy(part, x));
    expect_made("by rows", sn_to_csr(x), list);
    expect_made("by columns", sn_to_csc(x), turned(list));
    expect_made("of a transpose", sn_to_csc(sn_transpose(x)), list);
    expect_made("of a view", sn_to_csc(part), turned(list));
}

// One repeat, far from its twin in a line that is not sorted, makes exp(S) ambiguous. Equal indices in neighbouring
// lines do not.
static void test_a_distant_repeat_is_found(void) {
    enum { WIDTH = 5003 };
    listing list = with_room((listing){SN_F32, true, 3, WIDTH, 0, NULL}, WIDTH + 2);
    push(&list, 0, 0, 1);
    for (int64_t i = 0; i < WIDTH; i++) push(&list, 2, i * 77 % WIDTH, 1);
    const sn_tensor unique = case_tensor(sn_clone(wrapped(list, false)));
    expect_ok(sn_assign(unique, sn_exp(unique)));
    push(&list, 2, 77, 1);
    const sn_tensor repeated = case_tensor(sn_clone(wrapped(list, false)));
    expect_error(sn_assign(repeated, sn_exp(repeated)), SN_ERR_ARGUMENT, "sn_sparse_coalesce");
}

// A GPU multiplies so many entries in a pass of their own. Row 0 is empty, and column 0 long enough to be cut up.
static void test_a_large_transposed_product(void) {
    enum { ROWS = 70001, WIDTH = 16, COLUMNS = 1 + (WIDTH - 1) * 101 };
    listing list =
        with_room((listing){test_variant() ? SN_F64 : SN_F32, true, ROWS, COLUMNS, 0, NULL}, (int64_t)ROWS * WIDTH);
    const sn_tensor x = sn_slice(random_integers(list.dtype, SHAPE(2L * ROWS), -3, 3), 0, 0, SN_END, 2);
    const number *factors = read_tensor(x);
    number *sums = case_numbers(COLUMNS);
    for (int64_t row = 1; row < ROWS; row++)
        for (int64_t i = 0; i < WIDTH; i++) {
            const int64_t column = i ? i * 101 - random_int(0, 100) : 0, value = random_int(-3, 3);
            push(&list, row, column, (double)value);
            sums[column] += (number)value * factors[row];
        }
    const sn_tensor d = blank_tensor(list.dtype, SHAPE(COLUMNS));
    must_run(sn_set(d, sn_dot(sn_transpose(wrapped(list, test_variant())), x)));
    expect_values(d, sums, COLUMNS);
}

TEST_MAIN(ON_DEVICES_TIMES(test_a_large_transposed_product, 2), ON_DEVICES_TIMES(test_sorted_copies, COUNT_OF(kinds)),
          ON_DEVICES_TIMES(test_taken_rows, COUNT_OF(kinds)), ON_DEVICES_TIMES(test_nonzero_elements, 5),
          ON_DEVICES(test_a_distant_repeat_is_found))
