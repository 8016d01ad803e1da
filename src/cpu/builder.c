#include "cpu/builder.h"

sn_cpu_shape sn_cpu_shape_of(const sn_cpu_builder *builder, uint32_t dims) {
    bool x = dims & builder->tiling->x_dims, y = dims & sn_cpu_dim_bit(builder->tiling->y);
    if (x && y) return builder->tiling->flat ? SN_SHAPE_FLAT : SN_SHAPE_XY;
    return x ? SN_SHAPE_X : y ? SN_SHAPE_Y : SN_SHAPE_ONE;
}

int sn_cpu_add_place(sn_cpu_builder *builder, sn_cpu_place place) {
    sn_program *program = builder->program;
    program->places[program->place_count] = place;
    builder->slots[program->place_count] = (sn_cpu_slot){0};
    return program->place_count++;
}

int sn_cpu_add_bytes(sn_cpu_builder *builder, int64_t bytes, bool lasts) {
    int place = sn_cpu_add_place(builder, (sn_cpu_place){.kind = SN_PLACE_SLOT});
    builder->slots[place] = (sn_cpu_slot){.bytes = sn_padded(bytes, SN_CPU_LINE), .lasts = lasts};
    return place;
}

sn_cpu_home sn_cpu_add_slot(sn_cpu_builder *builder, uint32_t dims, int size) {
    const sn_cpu_tiling *tiling = builder->tiling;
    bool x = dims & tiling->x_dims, y = dims & sn_cpu_dim_bit(tiling->y);
    int64_t row_bytes = (x ? tiling->pitch : 1) * size;
    int place = sn_cpu_add_bytes(builder, (y ? tiling->height : 1) * row_bytes, false);
    return (sn_cpu_home){place, size, y ? row_bytes : 0, x ? size : 0, NULL};
}

sn_cpu_home sn_cpu_add_home(sn_cpu_builder *builder, int value, int size) {
    sn_cpu_value *state = &builder->values[value];
    state->home = sn_cpu_add_slot(builder, state->dims, size);
    sn_cpu_slot *slot = &builder->slots[state->home.place];
    slot->lasts = state->last_sweep > builder->sweep;
    if (slot->lasts && (state->dims & ~builder->row_dims))
        builder->program->places[state->home.place].tile_step = slot->bytes;
    return state->home;
}

sn_cpu_home sn_cpu_map_home(const sn_cpu_builder *builder, const sn_access *access, int place, int size) {
    const sn_cpu_tiling *tiling = builder->tiling;
    sn_cpu_home home = {place, size, tiling->y == SN_NONE ? 0 : access->strides[tiling->y] * size, 0, NULL};
    if (!sn_cpu_has_column_stride(builder->kernel, tiling, access))
        home.columns =
            builder->program->column_tables + (access - builder->kernel->accesses) * sn_padded(tiling->width, 16);
    else if (tiling->x != SN_NONE)
        home.x_step = access->strides[tiling->x] * size;
    return home;
}

sn_cpu_view sn_cpu_view_of(sn_cpu_home home, sn_cpu_shape shape) {
    if (shape == SN_SHAPE_ONE) return (sn_cpu_view){home.place, 0, 0};
    if (shape == SN_SHAPE_XY) return (sn_cpu_view){home.place, home.y_step, home.x_step};
    return (sn_cpu_view){home.place, 0, shape == SN_SHAPE_Y ? home.y_step : home.x_step};
}

bool sn_cpu_is_contiguous(const sn_cpu_builder *builder, sn_cpu_home home, sn_cpu_shape shape) {
    if (shape == SN_SHAPE_FLAT && home.y_step != builder->tiling->width * home.size) return false;
    return shape == SN_SHAPE_ONE || sn_cpu_view_of(home, shape).column_step == home.size;
}

// A kept value has a slot for each tile, so work that varies along one reduced dimension runs along them all.
static uint32_t dims_to_rerun(const sn_cpu_builder *builder, uint32_t dims) {
    uint32_t reduced = builder->all_dims & ~builder->row_dims;
    return SN_CPU_FRESH | dims | (dims & reduced ? reduced : 0);
}

sn_cpu_step *sn_cpu_add_step(sn_cpu_builder *builder, sn_cpu_work *work, uint32_t dims, sn_cpu_home out) {
    sn_cpu_step *step = &builder->program->steps[builder->program->step_count++];
    sn_cpu_shape shape = sn_cpu_shape_of(builder, dims);
    if (shape == SN_SHAPE_FLAT) shape = SN_SHAPE_XY;
    *step = (sn_cpu_step){.work = work,
                          .shape = shape,
                          .dims = dims_to_rerun(builder, dims),
                          .out = sn_cpu_view_of(out, shape),
                          .size = out.size,
                          .rank = builder->kernel->rank};
    for (int i = 0; i < SN_IN_COUNT; i++) step->in[i].place = SN_NONE;
    return step;
}

void sn_cpu_add_copy(sn_cpu_builder *builder, uint32_t dims, sn_cpu_home to, sn_cpu_home from) {
    sn_cpu_work *work = sn_cpu_lanes_for(builder->program->level, to.size)->copy;
    sn_cpu_step *step = sn_cpu_add_step(builder, work, dims, to);
    step->in[0] = sn_cpu_view_of(from, step->shape);
    step->from_columns = from.columns;
    step->to_columns = to.columns;
}

void sn_cpu_open_chain(sn_cpu_builder *builder, uint32_t dims, int lane_bytes) {
    // In an unoptimised build, each code takes a stack frame.
    enum { LONGEST_CHAIN = 128 };
    if (builder->chain_is_open && builder->chain_dims == dims && builder->lane_bytes == lane_bytes &&
        builder->program->code_count - builder->first_code < LONGEST_CHAIN)
        return;
    sn_cpu_close_chain(builder);
    builder->chain_is_open = true;
    builder->chain_dims = dims;
    builder->lane_bytes = lane_bytes;
    builder->first_code = builder->program->code_count;
}

// A stream must be aligned. Any other store is worth aligning if that aligns the first load too.
static void choose_alignment(const sn_cpu_builder *builder, sn_cpu_step *chain) {
    bool streams = false;
    for (const sn_cpu_code *code = chain->codes; code->opcode != SN_C_END; code++) {
        // The order of a sum must not depend on addresses, and results across rows are kept in whole vectors.
        if (code->opcode >= SN_C_ACROSS_ADD) {
            chain->out.place = SN_NONE;
            return;
        }
        if (streams || code->x.column_step != builder->lane_bytes ||
            builder->program->places[code->x.place].kind != SN_PLACE_MEMORY)
            continue;
        streams = code->opcode == SN_C_STREAM;
        if (streams || code->opcode == SN_C_STORE)
            chain->out = code->x;
        else if (chain->in[0].place == SN_NONE)
            chain->in[0] = code->x;
    }
    if (streams) chain->in[0].place = SN_NONE;
}

static bool may_repeat(const sn_cpu_builder *builder, const sn_cpu_step *chain) {
    const sn_kernel *kernel = builder->kernel;
    for (const sn_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++)
        if (instr->kind == SN_I_LOAD && kernel->accesses[instr->access].overlap) return false;
    for (const sn_cpu_code *code = chain->codes; code->opcode != SN_C_END; code++)
        if (code->opcode == SN_C_STREAM || code->opcode >= SN_C_ACROSS_ADD) return false;
    return true;
}

void sn_cpu_close_chain(sn_cpu_builder *builder) {
    if (!builder->chain_is_open) return;
    sn_cpu_save_running(builder);
    sn_cpu_add_code(builder, SN_C_END, no_view, no_view);
    const sn_cpu_lanes *lanes = sn_cpu_lanes_for(builder->program->level, builder->lane_bytes);
    sn_cpu_work *chain = builder->lane_bytes == 1 ? lanes->byte_chain : lanes->chain;
    sn_cpu_step *step = sn_cpu_add_step(builder, chain, builder->chain_dims, (sn_cpu_home){.place = SN_NONE});
    step->shape = sn_cpu_shape_of(builder, builder->chain_dims);
    step->codes = &builder->program->codes[builder->first_code];
    step->may_repeat = may_repeat(builder, step);
    choose_alignment(builder, step);
    builder->chain_is_open = false;
    builder->running = SN_NONE;
}

// The code that does the work of a load and then this one, or SN_C_END.
static sn_cpu_opcode with_load(sn_cpu_opcode opcode) {
    switch (opcode) {
    case SN_C_ADD: return SN_C_LOAD_ADD;
    case SN_C_ADD_S: return SN_C_LOAD_ADD_S;
    case SN_C_SUB: return SN_C_LOAD_SUB;
    case SN_C_SUB_S: return SN_C_LOAD_SUB_S;
    case SN_C_MUL: return SN_C_LOAD_MUL;
    case SN_C_MUL_S: return SN_C_LOAD_MUL_S;
    default: return SN_C_END;
    }
}

void sn_cpu_add_code(sn_cpu_builder *builder, sn_cpu_opcode opcode, sn_cpu_view x, sn_cpu_view y) {
    sn_program *program = builder->program;
    sn_cpu_code *next = &program->codes[program->code_count];
    if (program->code_count > builder->first_code && next[-1].opcode == SN_C_LOAD && with_load(opcode) != SN_C_END) {
        next[-1] = (sn_cpu_code){.opcode = with_load(opcode), .x = next[-1].x, .y = x};
        return;
    }
    *next = (sn_cpu_code){.opcode = opcode, .x = x, .y = y};
    program->code_count++;
}

sn_cpu_view sn_cpu_operand(sn_cpu_builder *builder, int value, uint32_t dims, bool needs_vector) {
    sn_cpu_value *state = &builder->values[value];
    const sn_cpu_shape shape = sn_cpu_shape_of(builder, dims);
    const sn_cpu_view view = sn_cpu_view_of(state->home, shape);
    bool is_number = view.column_step == 0 && (shape != SN_SHAPE_FLAT || state->home.y_step == 0);
    if (sn_cpu_is_contiguous(builder, state->home, shape) || (is_number && !needs_vector)) return view;

    if (state->spread.place == SN_NONE || state->spread_shape != shape) {
        // A value that is the same in every row needs only one, unless the rows are to lie end to end.
        uint32_t over =
            state->dims | (shape == SN_SHAPE_Y ? sn_cpu_dim_bit(builder->tiling->y) : builder->tiling->x_dims);
        if (shape == SN_SHAPE_FLAT) over |= sn_cpu_dim_bit(builder->tiling->y);
        state->spread = sn_cpu_add_slot(builder, over, state->home.size);
        state->spread_shape = shape;
        sn_cpu_add_copy(builder, over, state->spread, state->home);
        builder->program->steps[builder->program->step_count - 1].dims = dims_to_rerun(builder, state->dims);
    }
    return sn_cpu_view_of(state->spread, shape);
}

sn_cpu_view sn_cpu_chain_view(const sn_cpu_builder *builder, sn_cpu_home home) {
    return sn_cpu_view_of(home, sn_cpu_shape_of(builder, builder->chain_dims));
}

void sn_cpu_consume_inputs(sn_cpu_builder *builder, int index) {
    int inputs[SN_MAX_INPUTS];
    int count = sn_instr_inputs(builder->kernel, &builder->kernel->instrs[index], inputs);
    for (int i = 0; i < count; i++) builder->values[inputs[i]].uses--;
}

sn_cpu_code *sn_cpu_last_code(const sn_cpu_builder *builder) {
    return &builder->program->codes[builder->program->code_count - 1];
}

int sn_cpu_sole_reader(const sn_cpu_builder *builder, int value) {
    int reader = SN_NONE, readings = 0;
    for (int i = value + 1; i < builder->kernel->instr_count; i++) {
        int inputs[SN_MAX_INPUTS];
        for (int n = sn_instr_inputs(builder->kernel, &builder->kernel->instrs[i], inputs); n-- > 0;) {
            if (inputs[n] != value) continue;
            reader = i;
            readings++;
        }
    }
    return readings == 1 ? reader : SN_NONE;
}

void sn_cpu_spill(sn_cpu_builder *builder) {
    sn_dtype type = sn_register_type(builder->kernel->instrs[builder->running].type);
    sn_cpu_home home = sn_cpu_add_home(builder, builder->running, sn_cpu_lane_of(builder, type));
    sn_cpu_view view = sn_cpu_view_of(home, sn_cpu_shape_of(builder, builder->chain_dims));
    sn_cpu_add_code(builder, sn_cpu_store_opcode(type, builder->lane_bytes), view, no_view);
}

void sn_cpu_save_running(sn_cpu_builder *builder) {
    if (builder->running == SN_NONE) return;
    const sn_cpu_value *state = &builder->values[builder->running];
    if (state->home.place == SN_NONE && (state->uses > 0 || state->last_sweep > builder->sweep)) sn_cpu_spill(builder);
}

void sn_cpu_bring(sn_cpu_builder *builder, int value) {
    if (builder->running == value) return;
    sn_cpu_save_running(builder);
    sn_dtype type = sn_register_type(builder->kernel->instrs[value].type);
    sn_cpu_opcode opcode = sn_cpu_load_opcode(type, builder->lane_bytes);
    sn_cpu_view view = sn_cpu_operand(builder, value, builder->chain_dims, opcode != SN_C_LOAD);
    sn_cpu_add_code(builder, opcode == SN_C_LOAD && view.column_step == 0 ? SN_C_LOAD_S : opcode, view, no_view);
    builder->running = value;
}
