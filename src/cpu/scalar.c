#include "cpu/scalar.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))

enum { ANY_SIZE = 1 + 2 + 4 + 8 };

INLINE void copy_strided(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count, int size) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++) memmove(to + i * to_step, from + i * from_step, size);
}

static void copy_line(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count, int size) {
    if (to_step == size && from_step == size)
        memmove(to, from, count * size);
    else
        SN_CPU_WITH_SIZE(size, ANY_SIZE, copy_strided, to, to_step, from, from_step, count);
}

INLINE void copy_by_table(const sn_cpu_step *step, char *const *places, int64_t row, int64_t columns, int size) {
    const int32_t *to_columns = step->to_columns, *from_columns = step->from_columns;
    const int64_t to_step = step->out.column_step, from_step = step->in[0].column_step;
    char *to = sn_cpu_at(places, &step->out, row, 0);
    const char *from = sn_cpu_at(places, &step->in[0], row, 0);
    if (to_columns)
        for (int64_t i = 0; i < columns; i++) memmove(to + (int64_t)to_columns[i] * size, from + i * from_step, size);
    else
        for (int64_t i = 0; i < columns; i++) memmove(to + i * to_step, from + (int64_t)from_columns[i] * size, size);
}

void sn_cpu_copy_elements(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    enum { SHORT_LINE = 8 };
    const sn_cpu_view *out = &step->out, *in = &step->in[0];
    if (step->to_columns || step->from_columns) {
        for (int64_t row = 0; row < rows; row++)
            SN_CPU_WITH_SIZE(step->size, ANY_SIZE, copy_by_table, step, frame->places, row, columns);
        return;
    }
    bool by_columns = columns < SHORT_LINE && columns < rows;
    for (int64_t i = 0; i < (by_columns ? columns : rows); i++) {
        if (by_columns)
            copy_line(sn_cpu_at(frame->places, out, 0, i), out->row_step, sn_cpu_at(frame->places, in, 0, i),
                      in->row_step, rows, step->size);
        else
            copy_line(sn_cpu_at(frame->places, out, i, 0), out->column_step, sn_cpu_at(frame->places, in, i, 0),
                      in->column_step, columns, step->size);
    }
}

INLINE void check_row(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t row, int64_t columns, bool wide) {
    const sn_cpu_view in = step->in[0], *guard = &step->in[2];
    const char *indices = sn_cpu_at(frame->places, &in, row, 0);
    const int64_t size = sn_cpu_read_index(frame->places[step->in[1].place], wide);
    char *to = sn_cpu_at(frame->places, &step->out, row, 0);
    for (int64_t i = 0; i < columns; i++) {
        int64_t given = sn_cpu_read_index(indices + i * in.column_step, wide);
        int64_t index = given < 0 ? given + size : given;
        if (__builtin_expect((uint64_t)index >= (uint64_t)size, 0)) {
            index = 0;
            bool counts = guard->place == SN_NONE || *(const int32_t *)sn_cpu_at(frame->places, guard, row, i);
            if (counts) sn_cpu_note_bad_index(frame, given, size);
        }
        if (wide)
            ((int64_t *)to)[i] = index;
        else
            ((int32_t *)to)[i] = (int32_t)index;
    }
}

void sn_cpu_check_bounds(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; row++) {
        if (step->wide_index)
            check_row(step, frame, row, columns, true);
        else
            check_row(step, frame, row, columns, false);
    }
}

#define CALL_ON_ROWS(loop) \
    for (int64_t row = 0; row < rows; row++) \
    loop((void *)sn_cpu_at(frame->places, &step->out, row, 0), (void *)sn_cpu_at(frame->places, &step->in[0], row, 0), \
         (void *)sn_cpu_at(frame->places, &step->in[1], row, 0), \
         (void *)sn_cpu_at(frame->places, &step->in[2], row, 0), columns)

void sn_cpu_call_loop(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    CALL_ON_ROWS(step->loop);
}

void sn_cpu_call_user(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    if (step->size == sizeof(float))
        CALL_ON_ROWS(step->instr->op->loop_f32);
    else
        CALL_ON_ROWS(step->instr->op->loop_f64);
}
