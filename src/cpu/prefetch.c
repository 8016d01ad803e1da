// Makes the chains of a large kernel ask for their operands ahead of time. The distances were measured on Zen 4.
#include <stdlib.h>

#include "base/error.h"
#include "cpu/builder.h"

enum {
    DISTANCE = 3072,              // bytes that cover the latency of memory
    LIGHT_CHAIN = 5,              // codes up to which the hardware's own prefetching does better with plain streams
    SMALL_TILE_BYTES = 256 << 10, // of one operand, for the next tile or group to wait in L2 beside this one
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

static bool is_light(const sn_cpu_step *chain) {
    for (int i = 0; chain->codes[i].opcode != SN_C_END; i++) {
        const sn_cpu_opcode opcode = chain->codes[i].opcode;
        if (i == LIGHT_CHAIN || (opcode >= SN_C_EXP && opcode <= SN_C_GELU_TANH)) return false;
    }
    return true;
}

// A chain that has all the work asks for what it will itself reach soon.
static int64_t distance_in_order(const sn_cpu_builder *builder, const sn_cpu_step *chain, const sn_cpu_place *place,
                                 sn_cpu_home home) {
    const sn_cpu_tiling *tiling = builder->tiling;
    const int64_t row_bytes = tiling->width * place->size,
                  next_tile = to_next_tile(builder, place, builder->kernel->rank);
    // Rows that nearly touch are one stream.
    const int64_t next_row = tiling->height > 1 ? home.y_step : next_tile;
    if (next_row >= row_bytes && next_row <= row_bytes + row_bytes / 8) return is_light(chain) ? 0 : DISTANCE;
    if (tile_bytes(builder, place) <= SMALL_TILE_BYTES || tiling->height == 1) return next_tile;
    return next_row * sn_cpu_pieces(DISTANCE, row_bytes);
}

// Whether the access reads or writes new memory in every row and every tile.
static bool is_large(const sn_cpu_builder *builder, const sn_cpu_place *place, sn_cpu_home home) {
    if (place->access->shift != SN_NONE || home.columns || home.x_step != place->size) return false;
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
    return step->codes && (step->dims & builder->all_dims) == builder->all_dims;
}

// Memory would idle during the later sweeps over a short group, so they fetch the next one.
static bool fetches_next_group(const sn_cpu_builder *builder) {
    const sn_cpu_tiling *tiling = builder->tiling;
    return builder->program->sweep_count > 1 && !tiling->splits_groups &&
           tiling->width * tiling->height * tiling->tiles_per_group * (int64_t)sizeof(float) <= SMALL_TILE_BYTES;
}

// The chain that does so is the second sweep's first, which is where softmax and its kin do most of their arithmetic.
static const sn_cpu_step *group_fetcher(const sn_cpu_builder *builder) {
    const sn_program *program = builder->program;
    for (int i = program->sweeps[1].first_step; fetches_next_group(builder) && i < program->row_stores.first_step; i++)
        if (is_main_chain(builder, &program->steps[i])) return &program->steps[i];
    return NULL;
}

// How far ahead in a place a chain should fetch, or 0.
static int64_t distance_for(const sn_cpu_builder *builder, const sn_cpu_step *chain, int index) {
    const sn_cpu_place *place = &builder->program->places[index];
    if (place->kind != SN_PLACE_MEMORY || !is_main_chain(builder, chain)) return 0;
    const sn_cpu_home home = sn_cpu_map_home(builder, place->access, index, place->size);
    if (!is_large(builder, place, home) || is_streamed(builder->program, index)) return 0;
    const sn_cpu_step *fetcher = group_fetcher(builder);
    if (fetcher) return chain == fetcher ? to_next_tile(builder, place, builder->kernel->row_rank) : 0;
    sn_cpu_opcode unused;
    return names(chain, index, &unused) ? distance_in_order(builder, chain, place, home) : 0;
}

sn_status sn_cpu_add_prefetches(sn_cpu_builder *builder) {
    sn_program *program = builder->program;
    int added = 0;
    for (int i = 0; i < program->step_count; i++)
        for (int place = 0; place < program->place_count; place++)
            added += distance_for(builder, &program->steps[i], place) != 0;
    sn_cpu_code *codes = malloc((program->code_count + added + 1) * sizeof *codes), *next = codes;
    if (!codes) return sn_fail_memory();

    for (sn_cpu_step *step = program->steps; step < program->steps + program->step_count; step++) {
        if (!step->codes) continue;
        const sn_cpu_code *first = next, *old = step->codes;
        for (int index = 0; index < program->place_count; index++) {
            const int64_t distance = distance_for(builder, step, index);
            if (distance == 0) continue;
            const sn_cpu_place *place = &program->places[index];
            sn_cpu_view view = sn_cpu_view_of(sn_cpu_map_home(builder, place->access, index, place->size), step->shape);

            *next++ = (sn_cpu_code){.opcode = SN_C_PREFETCH, .x = view, .y.column_step = distance};
        }
        do *next++ = *old;
        while (old++->opcode != SN_C_END);
        step->codes = first;
    }
    free(program->codes);
    program->codes = codes;
    program->code_count += added;
    return SN_OK;
}
