#include "cpu/copy.h"

#include "cpu/level.h"

void sn_cpu_copy_block(char *to, int64_t to_step, sn_cpu_strided from, int size, int64_t rows, int64_t columns) {
    char *places[] = {to, (char *)from.first};
    const sn_cpu_step step = {.out = {.place = 0, .row_step = to_step, .column_step = size},
                              .in = {{.place = 1, .row_step = from.row_step, .column_step = from.column_step}},
                              .from_columns = from.columns,
                              .size = size};
    sn_cpu_frame frame; // a copy reads only its places
    frame.places = places;
    sn_cpu_lanes_for(sn_cpu_current_level(), size)->copy(&step, &frame, rows, columns);
}
