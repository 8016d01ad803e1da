#include "cpu/fold.h"

void sn_cpu_fold_along(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    const sn_cpu_rows from = sn_cpu_rows_of(step, frame, rows, columns);
    step->fold->along(frame->places[step->out.place], &from);
}

void sn_cpu_fold_vectors(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows,
                         __attribute__((unused)) int64_t columns) {
    sn_cpu_fold_along(step, frame, rows, step->fold->lanes);
}

// Short rows that lie end to end are first taken many at a time as one, so that they fill the vectors.
void sn_cpu_fold_across(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    enum { JOINED = SN_CPU_JOINED_ROWS };
    const sn_cpu_fold *fold = step->fold;
    char *to = frame->places[step->out.place];
    sn_cpu_rows from = sn_cpu_rows_of(step, frame, rows, columns);
    const bool joins =
        from.step == columns * fold->element_size && columns < SN_CPU_JOINED_BELOW && rows >= (int64_t)4 * JOINED;
    if (joins) {
        _Alignas(SN_CPU_LINE) char partial[sizeof(double) * JOINED * SN_CPU_JOINED_BELOW];
        const sn_cpu_rows joined = {from.first, JOINED * from.step, rows / JOINED, JOINED * columns, from.ahead};
        fold->across(partial, false, &joined);
        fold->of_results->across(to, false, &(sn_cpu_rows){partial, columns * step->size, JOINED, columns, 0});
        from.first += joined.count * joined.step;
        from.count %= JOINED;
    }
    fold->across(to, joins, &from);
}
