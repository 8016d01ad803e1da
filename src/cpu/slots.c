// Lays out a thread's workspace. Slots whose lives do not overlap share memory, and a slot that only one chain uses
// shrinks to a block.
#include <stdlib.h>

#include "base/error.h"
#include "cpu/builder.h"

typedef struct life {
    const sn_cpu_step *first_step, *last_step; // NULL if no step names the slot
    const sn_cpu_code *first_code, *last_code;
    bool taken_over; // by a later slot
} life;

static void note_use(life *lives, int place, const sn_cpu_step *step, const sn_cpu_code *code) {
    if (place == SN_NONE) return;
    if (!lives[place].first_step) lives[place] = (life){.first_step = step, .first_code = code};
    lives[place].last_step = step;
    lives[place].last_code = code;
}

// Codes name place 0 for an operand that they lack. At worst, that lengthens its life.
static void find_lives(const sn_program *program, life *lives) {
    for (const sn_cpu_step *step = program->steps; step < program->steps + program->step_count; step++) {
        note_use(lives, step->out.place, step, NULL);
        for (int i = 0; i < SN_IN_COUNT; i++) note_use(lives, step->in[i].place, step, NULL);
        for (const sn_cpu_code *code = step->codes; code && code->opcode != SN_C_END; code++) {
            note_use(lives, code->x.place, step, code);
            note_use(lives, code->y.place, step, code);
        }
    }
}

typedef enum slot_class {
    OF_BLOCK, // written and read by one chain
    OF_TILE,  // passed from step to step on every tile
    LASTING,  // hoisted out of a loop, kept for a later sweep, or a reduction's
} slot_class;

static slot_class class_of(const sn_cpu_builder *builder, const life *lives, int place) {
    const sn_cpu_step *writer = lives[place].first_step;
    if (builder->slots[place].lasts || !writer) return LASTING;
    if (writer->codes && writer == lives[place].last_step) return OF_BLOCK;
    return (writer->dims & builder->all_dims) == builder->all_dims ? OF_TILE : LASTING;
}

// An earlier slot that is free when this one is first written, or SN_NONE.
static int find_free(const sn_cpu_builder *builder, const life *lives, int place, slot_class class) {
    for (int other = 0; other < place && class != LASTING; other++) {
        if (builder->program->places[other].kind != SN_PLACE_SLOT || lives[other].taken_over) continue;
        if (class_of(builder, lives, other) != class) continue;
        if (class == OF_BLOCK && lives[other].last_code < lives[place].first_code) return other;
        if (class == OF_TILE && lives[other].last_step < lives[place].first_step &&
            builder->slots[other].bytes == builder->slots[place].bytes)
            return other;
    }
    return SN_NONE;
}

static void pin_to_block(const sn_cpu_builder *builder, const life *lives, sn_cpu_view *view) {
    if (builder->program->places[view->place].kind == SN_PLACE_SLOT &&
        class_of(builder, lives, view->place) == OF_BLOCK)
        view->row_step = view->column_step = 0;
}

sn_status sn_cpu_place_slots(sn_cpu_builder *builder) {
    sn_program *program = builder->program;
    const sn_cpu_tiling *tiling = builder->tiling;
    life *lives = calloc(program->place_count, sizeof *lives);
    if (!lives) return sn_fail_memory();
    find_lives(program, lives);

    const int64_t own_tiles = sn_pieces(tiling->tiles_per_group, tiling->splits_groups ? tiling->threads : 1);
    int64_t used = sn_padded((int64_t)(sizeof(sn_cpu_frame) + program->place_count * sizeof(char *)), SN_CPU_LINE);
    for (int i = 0; i < program->place_count; i++) {
        sn_cpu_place *place = &program->places[i];
        if (place->kind != SN_PLACE_SLOT) continue;
        const slot_class class = class_of(builder, lives, i);
        const int shared = find_free(builder, lives, i, class);
        if (shared != SN_NONE) {
            lives[shared].taken_over = true;
            place->offset = program->places[shared].offset;
            continue;
        }
        const int64_t bytes = class == OF_BLOCK ? SN_CPU_BLOCK_BYTES : builder->slots[i].bytes;
        place->offset = used;
        used += place->tile_step ? bytes * own_tiles : bytes;
        if (class != OF_BLOCK && lives[i].first_step && bytes >= tiling->width * tiling->height)
            program->tile_slot_bytes += bytes;
    }
    program->workspace_bytes = used;
    for (int i = 0; i < program->code_count; i++) {
        pin_to_block(builder, lives, &program->codes[i].x);
        pin_to_block(builder, lives, &program->codes[i].y);
    }
    free(lives);
    return SN_OK;
}
