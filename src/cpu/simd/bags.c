// The step that adds up gathered rows, as sum(x[i], axis=1) does (whole_rows.h). The rows of one sum are a bag.
#include "cpu/scalar.h"
#include "cpu/simd/vector.h"
#include "cpu/whole_rows.h"

enum { WAYS = 4 };

typedef struct bags {
    const real *table;  // at the tile's first column
    int64_t size, step; // the table's rows, and the elements from one to the next
    const char *indices;
    int64_t bag_step, index_step, length; // the steps are in bytes
    bool wide;
} bags;

INLINE int64_t index_at(const bags *b, int64_t bag, int64_t k) {
    return sn_cpu_read_index(b->indices + bag * b->bag_step + k * b->index_step, b->wide);
}

// As a BOUND instruction has it.
INLINE const real *checked_row(const bags *b, sn_cpu_frame *frame, int64_t given) {
    const int64_t index = given < 0 ? given + b->size : given;
    if (__builtin_expect((uint64_t)index < (uint64_t)b->size, 1)) return b->table + index * b->step;
    sn_cpu_note_bad_index(frame, given, b->size);
    return b->table;
}

// Adds up `count` columns of a bag, which are at most WAYS vectors, and meanwhile asks for those of the bag `later`.
INLINE void add_bag(real *to, const bags *b, sn_cpu_frame *frame, int64_t bag, int64_t later, int64_t column,
                    int64_t count) {
    const vreal nothing = splat(-0.0F); // which, unlike 0, leaves a sum of -0 as it is
    vreal totals[WAYS] = {nothing, nothing, nothing, nothing};
    for (int64_t k = 0; k < b->length;) {
        vreal sums[WAYS] = {nothing, nothing, nothing, nothing};
        for (const int64_t end = sn_least(k + SN_CPU_SEQUENTIAL_TERMS, b->length); k < end; k++) {
            const real *row = checked_row(b, frame, index_at(b, bag, k)) + column;
            const uintptr_t soon =
                (uintptr_t)(b->table + column) + (uintptr_t)index_at(b, later, k) * b->step * LANE_BYTES;
            UNROLLED for (int64_t way = 0; way < WAYS; way++) {
                if (way * LANES >= count) break;
                if (way * SN_VECTOR_BYTES % SN_CPU_LINE == 0) prefetch_near(soon + way * SN_VECTOR_BYTES);
                sums[way] += load_up_to(row + way * LANES, count - way * LANES);
            }
        }
        UNROLLED for (int way = 0; way < WAYS; way++) totals[way] += sums[way];
    }
    UNROLLED for (int64_t way = 0; way < WAYS; way++) if (way * LANES < count) store(to + way * LANES, totals[way]);
}

void OF_LEVEL(sn_bags)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    enum { SPAN = WAYS * LANES, ROWS_AHEAD = 16 };
    const sn_cpu_row_factors *factors = (const sn_cpu_row_factors *)frame->factors;
    const sn_cpu_whole_rows *whole = factors->whole;
    const sn_access *table = whole->rows[0].access, *indices = whole->rows[1].access;
    const bool wide = whole->rows[1].wide_shift;
    const int64_t bytes = wide ? sizeof(int64_t) : sizeof(int32_t);
    const bags b = {
        .table = (const real *)factors->buffers[table->buffer] + sn_cpu_position(table, frame, 2),
        .size = sn_cpu_read_index(frame->places[step->in[0].place], wide),
        .step = sn_cpu_read_index(frame->places[step->in[1].place], whole->rows[0].wide_shift),
        .indices = (const char *)factors->buffers[indices->buffer] + sn_cpu_position(indices, frame, 2) * bytes,
        .bag_step = indices->strides[0] * bytes,
        .index_step = indices->strides[2] * bytes,
        .length = whole->length,
        .wide = wide,
    };
    const int64_t ahead = sn_pieces(ROWS_AHEAD, b.length), last = whole->epilogue.sizes[0] - 1 - frame->coordinates[0];
    for (int64_t bag = 0; bag < rows; bag++) {
        real *to = (real *)sn_cpu_at(frame->places, &step->out, bag, 0);
        const int64_t later = sn_least(bag + ahead, last);
        int64_t column = 0;
        for (; column + SPAN <= columns; column += SPAN) add_bag(to + column, &b, frame, bag, later, column, SPAN);
        if (column < columns) add_bag(to + column, &b, frame, bag, later, column, columns - column);
    }
}
