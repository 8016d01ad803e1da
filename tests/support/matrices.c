#include "support/matrices.h"

#include <inttypes.h>

enum { LARGEST = 4 };

static matrix blank_matrix(int64_t rows, int64_t columns, bool dense) {
    matrix m = {.rows = rows, .columns = columns, .at = case_numbers(rows * columns)};
    if (!dense) m.entries = case_memory((size_t)(rows * columns) * sizeof *m.entries);
    return m;
}

matrix random_dense(sn_dtype dtype, int64_t rows, int64_t columns) {
    matrix m = blank_matrix(rows, columns, true);
    EACH_POSITION(m) m.at[at] = random_int(-LARGEST, LARGEST);
    m.tensor = tensor_of(dtype, SHAPE(rows, columns), m.at, rows * columns);
    return m;
}

// Lists a line's indices, of which there are at most twice its width.
static int64_t random_line(number *indices, int64_t width, unsigned traits) {
    if (traits & NO_ENTRIES || one_in(5)) return 0;
    double density = traits & POWER_LAW ? (one_in(8) ? 1 : pow(random_real(0, 1), 8)) : 0.3;
    int64_t count = 0;
    for (int64_t index = 0; index < width; index++) {
        if (random_real(0, 1) > density) continue;
        indices[count++] = index;
        if (traits & REPEATS && one_in(3)) indices[count++] = index;
    }
    for (int64_t i = count - 1; traits & UNSORTED && i > 0; i--) {
        int64_t other = random_int(0, i);
        number index = indices[i];
        indices[i] = indices[other];
        indices[other] = index;
    }
    return count;
}

matrix random_sparse(sn_dtype dtype, int64_t rows, int64_t columns, unsigned traits) {
    if (traits & BY_COLUMNS) {
        const int64_t lines = columns, width = rows;
        return transposed(random_sparse(dtype, lines, width, traits & ~BY_COLUMNS));
    }
    matrix m = blank_matrix(rows, columns, false);
    number *ends = case_numbers(rows + 1), *listed = case_numbers(2 * rows * columns);
    number *weights = case_numbers(2 * rows * columns);
    int64_t count = 0;
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t end = count + random_line(listed + count, columns, traits); count < end; count++) {
            int64_t at = row * columns + (int64_t)listed[count];
            weights[count] = traits & PATTERN_ONLY ? 1 : random_int(-LARGEST, LARGEST);
            m.at[at] += weights[count];
            m.entries[at]++;
        }
        ends[row + 1] = count;
    }
    void *values = traits & PATTERN_ONLY ? NULL : tensor_of(dtype, SHAPE(count), weights, count).data;
    void *offsets = tensor_of(traits & WIDE_OFFSETS ? SN_I64 : SN_I32, SHAPE(rows + 1), ends, rows + 1).data;
    const int32_t *indices = tensor_of(SN_I32, SHAPE(count), listed, count).data;
    m.tensor =
        case_tensor(traits & WIDE_OFFSETS
                        ? sn_wrap_csr(values, test_device(), dtype, rows, columns, count, (int64_t *)offsets, indices)
                        : sn_wrap_csr(values, test_device(), dtype, rows, columns, count, (int32_t *)offsets, indices));
    return m;
}

static bool stores(sn_layout layout, int64_t row, int64_t column) {
    return layout == SN_PACKED_UPPER ? row <= column : column <= row;
}

matrix random_packed(sn_dtype dtype, sn_layout layout, int64_t n) {
    matrix m = blank_matrix(n, n, false);
    sn_tensor values = random_integers(dtype, SHAPE(n * (n + 1) / 2), -LARGEST, LARGEST);
    m.tensor = sn_wrap_packed(values.data, test_device(), dtype, layout, n);
    m.at = read_matrix(m.tensor);
    EACH_POSITION(m) m.entries[at] = layout == SN_PACKED || stores(layout, i, j);
    return m;
}

matrix transposed(matrix m) {
    matrix t = blank_matrix(m.columns, m.rows, !m.entries);
    t.tensor = sn_transpose(m.tensor);
    EACH_POSITION(m) {
        t.at[j * m.rows + i] = m.at[at];
        if (m.entries) t.entries[j * m.rows + i] = m.entries[at];
    }
    return t;
}

matrix as_vector(matrix m) {
    m.tensor = sn_flatten(m.tensor);
    return m;
}

number *product_of(matrix a, matrix b) {
    number *product = case_numbers(a.rows * b.columns);
    EACH_POSITION(a) {
        if (a.entries && !a.entries[at]) continue;
        for (int64_t column = 0; column < b.columns; column++)
            if (!b.entries || b.entries[j * b.columns + column])
                product[i * b.columns + column] += a.at[at] * b.at[j * b.columns + column];
    }
    return product;
}

static number *read_sparse(sn_tensor x) {
    number *elements = case_numbers(element_count(x)), *values = x.data ? read_tensor(sn_values(x)) : NULL;
    number *offsets = read_tensor(sn_sparse_offsets(x)), *indices = read_tensor(sn_sparse_indices(x));
    for (int64_t line = 0; line < x.shape[x.layout == SN_CSC]; line++)
        for (int64_t entry = (int64_t)offsets[line]; entry < offsets[line + 1]; entry++) {
            int64_t index = (int64_t)indices[entry];
            int64_t at = x.layout == SN_CSR ? line * x.shape[1] + index : index * x.shape[1] + line;
            elements[at] += values ? values[entry] : 1;
        }
    return elements;
}

number *read_matrix(sn_tensor x) {
    expect_ok(sn_check(x));
    if (x.layout == SN_DENSE) return read_tensor(x);
    if (x.layout == SN_CSR || x.layout == SN_CSC) return read_sparse(x);
    int64_t n = x.shape[0];
    number *elements = case_numbers(n * n), *next = read_tensor(sn_values(x));
    for (int64_t row = 0; row < n; row++)
        for (int64_t column = 0; column <= row; column++, next++) {
            if (x.layout != SN_PACKED_UPPER) elements[row * n + column] = *next;
            if (x.layout != SN_PACKED_LOWER) elements[column * n + row] = *next;
        }
    return elements;
}

void expect_matrix_at(const char *site, sn_tensor x, matrix m, double tolerance) {
    const number *found = read_matrix(x);
    if (element_count(x) != m.rows * m.columns || (x.rank == 2 && (x.shape[0] != m.rows || x.shape[1] != m.columns)))
        fail_at(site, "the tensor is not %" PRId64 "x%" PRId64, m.rows, m.columns);
    EACH_POSITION(m) {
        if (found[at] == m.at[at] || (isnan(found[at]) && isnan(m.at[at]))) continue;
        if (!(fabsl(found[at] - m.at[at]) <= tolerance))
            fail_at(site, "(%" PRId64 ", %" PRId64 ") is %Lg, not %Lg", i, j, found[at], m.at[at]);
    }
}
