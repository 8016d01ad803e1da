// Makes the steps of a large kernel ask for their operands ahead of time. The distances were measured on Zen 4.
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "cpu/builder.h"
#include "cpu/shuffle.h"

enum {
    DISTANCE = 3072, // bytes that cover the latency of memory
    REREAD_DISTANCE = 8192,
    SMALL_TILE_BYTES = 256 << 10, // of one operand, for the next tile or group to wait in L2 beside this one
    // For copies and folds:
    STEP_DISTANCE = 8192,
    NEXT_TILE_BYTES = 32 << 10, // of one operand, up to which the next tile is not too far ahead
    LONG_ROW_BYTES = 4096,      // from which the hardware follows each row of a fold
    FOLD_ROWS_AHEAD = 32,
    FAR_LINES_AHEAD = 32, // of a transposition whose source is in no cache
    // What the hardware follows in a copy that goes in order:
    FOLLOWED_BYTES = 16 << 10, // of a row, from which a jump to the next does not matter
    BACKWARD_BYTES = 1024,     // of a reversed row, up to which the rows still rise as one stream
};

// The bytes from an element to its counterpart in the next tile along the dimensions below `end`, or 0.
static int64_t to_next_tile(const sn_cpu_builder *builder, const sn_cpu_place *place, int end) {
    for (int d = end - 1; d >= 0; d--)
        if (builder->tiling->extents[d] < builder->kernel->sizes[d])
            return place->access->strides[d] * builder->tiling->extents[d] * place->size;
    return 0;
}

static int64_t tile_bytes(const sn_cpu_builder *builder, const sn_cpu_place *place) {
    return builder->tiling->width * builder->tiling->height * place->size;
}

static bool is_elementary(sn_cpu_opcode opcode) {
    return opcode >= SN_C_EXP && opcode <= SN_C_GELU_TANH;
}

static bool runs_on_every_tile(const sn_cpu_builder *builder, const sn_cpu_step *step) {
    return (step->dims & builder->all_dims) == builder->all_dims;
}

// Whether a copy's view is one rising stream through memory, or a few long ones.
static bool is_stream(const sn_cpu_tiling *tiling, const sn_cpu_step *copy, const sn_cpu_view *view) {
    if (copy->from_columns || copy->to_columns || tiling->transposes) return false;
    const bool by_rows = copy->shape != SN_SHAPE_XY || llabs(view->column_step) <= llabs(view->row_step);
    const int64_t inner = by_rows ? view->column_step : view->row_step;
    const int64_t outer = by_rows ? view->row_step : view->column_step;
    const int64_t bytes = llabs(inner) * (by_rows ? tiling->width : tiling->height);
    if (llabs(inner) > SN_CPU_LINE || (inner < 0 && bytes > BACKWARD_BYTES)) return false;
    return bytes >= FOLLOWED_BYTES || (outer > 0 && outer <= bytes + sn_most(bytes / 8, SN_CPU_LINE));
}

// The hardware's own prefetching does better with plain streams, unless long arithmetic or a copy from scattered places
// comes between the loads.
static bool is_light(const sn_cpu_builder *builder, const sn_cpu_step *chain) {
    const sn_program *program = builder->program;
    for (const sn_cpu_step *step = program->steps; step < program->steps + program->step_count; step++)
        if (step->work == sn_cpu_lanes_for(program->level, step->size)->copy && runs_on_every_tile(builder, step) &&
            !is_stream(builder->tiling, step, &step->in[0]))
            return false;
    for (const sn_cpu_code *code = chain->codes; code->opcode != SN_C_END; code++)
        if (is_elementary(code->opcode)) return false;
    return true;
}

// Nor does it keep up with a stencil, whose loads mostly hit L2. Slices that the caller made are buffers of their own,
// and show only as several operands with the same gaps between their rows.
static bool is_reread(const sn_cpu_builder *builder, const sn_cpu_place *place, bool has_gaps) {
    for (int i = 0; i < builder->kernel->access_count; i++) {
        const sn_access *other = &builder->kernel->accesses[i];
        if (other->buffer == place->access->buffer
                ? other->offset != place->access->offset
                : has_gaps && memcmp(other->strides, place->access->strides, sizeof other->strides) == 0)
            return true;
    }
    return false;
}

// A chain that has all the work asks for what it will itself reach soon.
static int64_t distance_in_order(const sn_cpu_builder *builder, const sn_cpu_step *chain, const sn_cpu_place *place,
                                 sn_cpu_home home) {
    const sn_cpu_tiling *tiling = builder->tiling;
    const int64_t row_bytes = tiling->width * place->size,
                  next_tile = to_next_tile(builder, place, builder->kernel->rank);
    // Rows that nearly touch are one stream.
    const int64_t next_row = tiling->height > 1 ? home.y_step : next_tile;
    if (next_row >= row_bytes && next_row <= row_bytes + row_bytes / 8)
        return is_reread(builder, place, next_row > row_bytes) ? REREAD_DISTANCE
               : is_light(builder, chain)                      ? 0
                                                               : DISTANCE;
    if (tile_bytes(builder, place) <= SMALL_TILE_BYTES || tiling->height == 1) return next_tile;
    return next_row * sn_pieces(DISTANCE, row_bytes);
}

// Whether the access reads or writes new memory in every row and every tile.
static bool is_large(const sn_cpu_builder *builder, const sn_cpu_place *place, sn_cpu_home home) {
    if (place->access->shift != SN_NONE || place->access->layout != SN_DENSE) return false;
    if (home.columns || home.x_step != place->size) return false;
    return builder->tiling->height > 1 ? home.y_step != 0 : to_next_tile(builder, place, builder->kernel->rank) != 0;
}

static bool names(const sn_cpu_step *step, int place, sn_cpu_opcode *opcode) {
    for (const sn_cpu_code *code = step->codes; code && code->opcode != SN_C_END; code++) {
        if ((code->x.place != place || !code->x.column_step) && (code->y.place != place || !code->y.column_step))
            continue;
        *opcode = code->opcode;
        return true;
    }
    return false;
}

static bool is_streamed(const sn_program *program, int place) {
    sn_cpu_opcode opcode = SN_C_END;
    for (int i = 0; i < program->step_count; i++)
        if (names(&program->steps[i], place, &opcode)) break;
    return opcode == SN_C_STREAM;
}

static bool is_main_chain(const sn_cpu_builder *builder, const sn_cpu_step *step) {
    return step->codes && runs_on_every_tile(builder, step);
}

// Memory would idle during the later sweeps over a short group, so all the sweeps fetch the next one.
static bool fetches_next_group(const sn_cpu_builder *builder) {
    const sn_cpu_tiling *tiling = builder->tiling;
    return builder->program->sweep_count > 1 && !tiling->splits_groups &&
           tiling->width * tiling->height * tiling->tiles_per_group * (int64_t)sizeof(float) <= SMALL_TILE_BYTES;
}

// Roughly the cycles for a vector that the main chains before step `end` take.
static int cycles_before(const sn_cpu_builder *builder, const sn_cpu_step *end) {
    int cycles = 0;
    for (const sn_cpu_step *step = builder->program->steps; step < end; step++) {
        if (!is_main_chain(builder, step)) continue;
        for (const sn_cpu_code *code = step->codes; code->opcode != SN_C_END; code++)
            cycles += is_elementary(code->opcode)                               ? 12
                      : code->opcode >= SN_C_DIV && code->opcode <= SN_C_RDIV_S ? 6
                                                                                : 2;
    }
    return cycles;
}

// Requests that come faster than memory answers them are dropped. So each chain fetches a part of each row, in
// proportion to its time, by stepping through it at so many bytes a column.
static void fetch_share(const sn_cpu_builder *builder, const sn_cpu_step *chain, const sn_cpu_place *place,
                        sn_cpu_code *code) {
    const int64_t total = sn_most(1, cycles_before(builder, builder->program->steps + builder->program->step_count));
    const int64_t first = ((int64_t)place->size * cycles_before(builder, chain) + total / 2) / total;
    const int64_t end = ((int64_t)place->size * cycles_before(builder, chain + 1) + total / 2) / total;
    const int64_t columns = builder->tiling->width * (chain->shape == SN_SHAPE_FLAT ? builder->tiling->height : 1);
    const int64_t next = to_next_tile(builder, place, builder->kernel->row_rank);
    code->x.column_step = end - first;
    if (end > first && next != 0) code->y.column_step = next + first * columns;
}

// The code with which a chain fetches ahead in a place. Its distance is 0 if there is no need.
static sn_cpu_code prefetch_for(const sn_cpu_builder *builder, const sn_cpu_step *chain, int index) {
    const sn_cpu_place *place = &builder->program->places[index];
    sn_cpu_code code = {.opcode = SN_C_PREFETCH};
    if (place->kind != SN_PLACE_MEMORY || !is_main_chain(builder, chain)) return code;
    const sn_cpu_home home = sn_cpu_map_home(builder, place->access, index, place->size);
    if (!is_large(builder, place, home) || is_streamed(builder->program, index) ||
        sn_cpu_has_neighbour(builder->kernel, place->access, place->size))
        return code;
    code.x = sn_cpu_view_of(home, chain->shape);
    sn_cpu_opcode unused;
    if (fetches_next_group(builder))
        fetch_share(builder, chain, place, &code);
    else if (names(chain, index, &unused))
        code.y.column_step = distance_in_order(builder, chain, place, home);
    return code;
}

// Whole steps of at least `bytes`, in the step's direction.
static int64_t steps_over(int64_t bytes, int64_t step) {
    return step == 0 ? 0 : step * sn_pieces(bytes, llabs(step));
}

// A transposition reads a few lines from end to end, and then the next few. It writes a little of many lines.
static int64_t distance_in_transposition(const sn_cpu_tiling *tiling, const sn_cpu_step *step,
                                         const sn_cpu_view *view) {
    if (view == &step->out) return INT64_C(2) * SN_CPU_LINE;
    const int64_t lines = sn_most(SN_CPU_LINE / step->size, tiling->streams ? FAR_LINES_AHEAD : 0);
    return steps_over(sn_most(STEP_DISTANCE, lines * llabs(view->column_step)), view->column_step);
}

// How far ahead a copy or a fold should look in one of its views.
static int64_t distance_for_step(const sn_cpu_builder *builder, const sn_cpu_step *step, const sn_cpu_view *view) {
    const sn_cpu_tiling *tiling = builder->tiling;
    if (step->codes || view->place == SN_NONE || !runs_on_every_tile(builder, step)) return 0;
    const sn_cpu_place *place = &builder->program->places[view->place];
    if (place->kind != SN_PLACE_MEMORY) return 0;
    if (tiling->transposes && (view == &step->out || (view->row_step == place->size && view->column_step != 0)))
        return distance_in_transposition(tiling, step, view);

    const int64_t row_bytes = llabs(view->column_step) * tiling->width;
    if (!step->fold && row_bytes >= LONG_ROW_BYTES / 2) {
        // Looking along a row finds the next one, unless it runs the other way or there is a gap.
        const bool turns = view->row_step != 0 && (view->row_step < 0) != (view->column_step < 0);
        const bool skips = tiling->height > 1 && llabs(view->row_step) > row_bytes + row_bytes / 8;
        return steps_over(STEP_DISTANCE, turns || skips ? view->row_step : view->column_step);
    }
    if (tile_bytes(builder, place) <= NEXT_TILE_BYTES) return to_next_tile(builder, place, builder->kernel->rank);
    if (row_bytes >= LONG_ROW_BYTES) return 0;
    return steps_over(sn_most(STEP_DISTANCE, step->fold ? FOLD_ROWS_AHEAD * llabs(view->row_step) : 0), view->row_step);
}

void sn_cpu_drop_needless_prefetches(const sn_cpu_tiling *tiling, sn_cpu_step *copy) {
    if (copy->shuffle ? !copy->shuffle->held_sources : !sn_cpu_copies_rows(copy)) return;
    if (is_stream(tiling, copy, &copy->in[0])) copy->ahead = 0;
    if (is_stream(tiling, copy, &copy->out)) copy->out_ahead = 0;
}

sn_status sn_cpu_add_prefetches(sn_cpu_builder *builder) {
    sn_program *program = builder->program;
    for (sn_cpu_step *step = program->steps; step < program->steps + program->step_count; step++) {
        step->ahead = distance_for_step(builder, step, &step->in[0]);
        step->out_ahead = distance_for_step(builder, step, &step->out);
    }
    int added = 0;
    for (int i = 0; i < program->step_count; i++)
        for (int place = 0; place < program->place_count; place++)
            added += prefetch_for(builder, &program->steps[i], place).y.column_step != 0;
    sn_cpu_code *codes = calloc(program->code_count + added + 1, sizeof *codes), *next = codes;
    if (!codes) return sn_fail_memory();

    for (sn_cpu_step *step = program->steps; step < program->steps + program->step_count; step++) {
        if (!step->codes) continue;
        const sn_cpu_code *old = step->codes;
        for (int index = 0; index < program->place_count; index++) {
            const sn_cpu_code prefetch = prefetch_for(builder, step, index);
            if (prefetch.y.column_step != 0) *next++ = prefetch;
        }
        do *next++ = *old;
        while (old++->opcode != SN_C_END);
    }
    // Only now do the chains move, for prefetch_for must see the same program both times.
    next = codes;
    for (sn_cpu_step *step = program->steps; step < program->steps + program->step_count; step++) {
        if (!step->codes) continue;
        step->codes = next;
        while (next++->opcode != SN_C_END) continue;
    }
    free(program->codes);
    program->codes = codes;
    program->code_count += added;
    return SN_OK;
}
