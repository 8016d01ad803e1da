// Sparse and packed matrices in the model: a vector of values, and a list of where each one stands.
#include "reference/model.h"
#include "support/harness.h"

static term *structured(term *values, sn_tensor matrix, const position *entries, const char *text) {
    term *t = case_memory(sizeof *t);
    *t = (term){.kind = TERM_STRUCTURED, .expr = sn_lazy(matrix), .text = text, .tensor = matrix, .entries = entries};
    t->operands[t->operand_count++] = values;
    t->statements_seen = -1;
    term_value(t);
    return t;
}

term *t_packed(term *values, sn_layout layout, int64_t n) {
    position *entries = case_memory((size_t)(n * (n + 1) / 2) * sizeof *entries), *next = entries;
    for (int64_t row = 0; row < n; row++)
        for (int64_t column = 0; column <= row; column++)
            *next++ = layout == SN_PACKED_UPPER ? (position){column, row} : (position){row, column};
    const char *name = layout == SN_PACKED ? "symmetric" : layout == SN_PACKED_LOWER ? "lower" : "upper";
    return structured(values, sn_wrap_packed(values->tensor.data, test_device(), values->tensor.dtype, layout, n),
                      entries, case_text("%s(%s)", name, values->text));
}

// `count` different positions, line by line, in no order inside a line.
static position *random_entries(bool by_rows, int64_t lines, int64_t length, int64_t count) {
    position *entries = case_memory((size_t)count * sizeof *entries);
    int64_t taken = 0, line_start = 0;
    for (int64_t place = 0; taken < count; place++) {
        if (place % length == 0) line_start = taken;
        if (random_int(1, lines * length - place) > count - taken) continue;
        int64_t slot = random_int(line_start, taken);
        entries[taken++] = entries[slot];
        entries[slot] =
            by_rows ? (position){place / length, place % length} : (position){place % length, place / length};
    }
    return entries;
}

term *t_sparse(term *values, sn_layout layout, int64_t rows, int64_t columns) {
    bool by_rows = layout == SN_CSR;
    int64_t count = values->value.shape[0], lines = by_rows ? rows : columns;
    const position *entries = random_entries(by_rows, lines, by_rows ? columns : rows, count);
    number *offsets = case_numbers(lines + 1), *indices = case_numbers(count);
    for (int64_t i = 0; i < count; i++) {
        offsets[1 + (by_rows ? entries[i].row : entries[i].column)]++;
        indices[i] = by_rows ? entries[i].column : entries[i].row;
    }
    for (int64_t line = 0; line < lines; line++) offsets[line + 1] += offsets[line];

    const int32_t *starts = tensor_of(SN_I32, SHAPE(lines + 1), offsets, lines + 1).data;
    const int32_t *across = tensor_of(SN_I32, SHAPE(count), indices, count).data;
    sn_tensor v = values->tensor;
    sn_tensor matrix = by_rows ? sn_wrap_csr(v.data, v.device, v.dtype, rows, columns, count, starts, across)
                               : sn_wrap_csc(v.data, v.device, v.dtype, rows, columns, count, starts, across);
    return structured(values, case_tensor(matrix), entries,
                      case_text("%s(%s%s)", by_rows ? "csr" : "csc", values->text, list_text(SHAPE(rows, columns))));
}

array structured_to_dense(const term *matrix, array values) {
    array dense = array_new(values.type, 2, matrix->tensor.shape);
    dense.may_skip_zeros = matrix->tensor.layout == SN_CSR || matrix->tensor.layout == SN_CSC;
    for (int64_t i = 0; i < values.shape[0]; i++) {
        position at = matrix->entries[i];
        dense.at[at.row * dense.shape[1] + at.column] = *array_element(&values, i);
        if (matrix->tensor.layout == SN_PACKED)
            dense.at[at.column * dense.shape[1] + at.row] = *array_element(&values, i);
    }
    return dense;
}

void structured_store(const term *matrix, array dense) {
    array values = term_value(matrix->operands[0]);
    dense = array_broadcast(dense, 2, matrix->tensor.shape);
    for (int64_t i = 0; i < values.shape[0]; i++) {
        position at = matrix->entries[i];
        *array_element(&values, i) = *array_element(&dense, at.row * dense.shape[1] + at.column);
    }
}
