// A block is cut at the diagonal. What lies below it is copied from the stored rows, and what lies above is transposed.
#include "cpu/simd/unpack.h"

#include "cpu/copy.h"

// Measured on Zen 4.
enum {
    STRIP = 2 * LANES,   // columns that are transposed together
    FIRST_FAR_ROW = 768, // from which a matrix is unlikely to be in L2
    ROWS_AHEAD = 4,
};

INLINE const real *stored_at(const void *values, int64_t row, int64_t column) {
    return (const real *)values + sn_packed_count(row) + column;
}

INLINE void copy_run(real *to, const real *from, int64_t count, uintptr_t ahead) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        if (ahead) prefetch_far(ahead + i * LANE_BYTES);
        store(to + i, load(from + i));
    }
    if (i < count) store_up_to(to + i, load_up_to(from + i, count - i), count - i);
}

INLINE void clear_run(real *to, int64_t count) {
    for (int64_t i = 0; i < count; i += LANES) store_up_to(to + i, splat(0), count - i);
}

// Asks for both sides of the strip whose first column is `line`.
static void prefetch_strip(uintptr_t to, int64_t to_step, sn_cpu_packed_block from, int64_t line, int64_t height) {
    for (int64_t row = 0; row < height; row++)
        for (int64_t at = 0; at < (int64_t)STRIP * LANE_BYTES; at += SN_CPU_LINE) prefetch_far(to + row * to_step + at);
    for (int64_t i = line; i < line + STRIP; i++)
        for (int64_t at = 0; at < height * LANE_BYTES + SN_CPU_LINE; at += SN_CPU_LINE)
            prefetch_far((uintptr_t)from.values + (sn_packed_count(i) + from.row) * LANE_BYTES + at);
}

// Each strip ends at its last column's diagonal element. The corner that it takes from below the diagonal lies within
// the values, but is wrong until it is overwritten.
static void transpose_above(char *to, int64_t to_step, sn_cpu_packed_block from, int64_t rows, int64_t columns) {
    int32_t offsets[STRIP];
    const int64_t start = sn_most(from.row - from.column, 0) / LANES * LANES;
    for (int64_t done = start; done < columns && from.column + columns > from.row; done += STRIP) {
        const int64_t first = sn_most(sn_least(done, columns - LANES), 0), line = from.column + first;
        const int64_t width = sn_least(columns - first, STRIP), height = sn_least(line + width - from.row, rows);
        for (int i = 0; i < STRIP; i++) offsets[i] = (int32_t)line * i + i * (i + 1) / 2;
        if (line >= FIRST_FAR_ROW)
            prefetch_strip((uintptr_t)to + (first + STRIP) * LANE_BYTES, to_step, from, line + STRIP, height);
        const sn_cpu_strided strip = {(const char *)stored_at(from.values, line, from.row), LANE_BYTES, 0, offsets};
        sn_cpu_copy_block(to + first * LANE_BYTES, to_step, strip, LANE_BYTES, height, width);
    }
}

void OF_LEVEL(sn_unpack_block)(char *to, int64_t to_step, sn_cpu_packed_block from, int64_t rows, int64_t columns) {
    const bool is_upper = from.layout == SN_PACKED_UPPER;
    if (from.layout != SN_PACKED_LOWER) transpose_above(to, to_step, from, rows, columns);
    for (int64_t row = from.row; row < from.row + rows; row++, to += to_step) {
        const int64_t below = sn_most(sn_least(row + !is_upper - from.column, columns), 0);
        const uintptr_t ahead = (uintptr_t)from.values + (sn_packed_count(row + ROWS_AHEAD) + from.column) * LANE_BYTES;
        if (is_upper)
            clear_run((real *)to, below);
        else if (below)
            copy_run((real *)to, stored_at(from.values, row, from.column), below, row < FIRST_FAR_ROW ? 0 : ahead);
        if (from.layout == SN_PACKED_LOWER) clear_run((real *)to + below, columns - below);
    }
}

static real element_at(const void *values, sn_layout layout, int64_t position) {
    const int64_t row = position / SN_PACKED_PITCH, column = position % SN_PACKED_PITCH;
    if (column <= row) return *stored_at(values, row, column);
    return layout == SN_PACKED ? *stored_at(values, column, row) : 0;
}

void OF_LEVEL(sn_unpack)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    const sn_cpu_view *source = &step->in[SN_IN_SOURCE];
    const sn_layout layout = step->access->layout;
    const int64_t position = sn_cpu_position(step->access, frame, step->rank);
    const int64_t row = position / SN_PACKED_PITCH, column = position % SN_PACKED_PITCH;
    const int64_t down = source->row_step / LANE_BYTES, along = source->column_step / LANE_BYTES;
    // The place has moved as if the matrix were dense.
    const void *values = (const void *)((uintptr_t)frame->places[source->place] - position * LANE_BYTES);
    char *to = frame->places[step->out.place];
    if (along == 1 && (rows == 1 || down == SN_PACKED_PITCH)) {
        const sn_cpu_packed_block block = {values, layout, row, column};
        OF_LEVEL(sn_unpack_block)(to, step->out.row_step, block, rows, columns);
    } else if (along == SN_PACKED_PITCH && (rows == 1 || down == 1)) {
        const sn_cpu_packed_block transposed = {values, layout == SN_PACKED ? SN_PACKED : SN_PACKED_UPPER,
                                                .row = column, .column = row};
        OF_LEVEL(sn_unpack_block)(to, step->out.row_step, transposed, rows, columns);
    } else {
        for (int64_t y = 0; y < rows; y++, to += step->out.row_step)
            for (int64_t x = 0; x < columns; x++)
                ((real *)to)[x] = element_at(
                    values, layout, position + y * down + sn_cpu_column_offset(step->from_columns, 1, along, x));
    }
}
