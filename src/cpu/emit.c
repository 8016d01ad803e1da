// Turns one instruction into codes of a chain, or into a step of its own.
#include "cpu/builder.h"
#include "cpu/scalar.h"
#include "cpu/shuffle.h"

static const sn_instr *instr_at(const sn_cpu_builder *builder, int index) {
    return &builder->kernel->instrs[index];
}

static sn_dtype type_of(const sn_cpu_builder *builder, int value) {
    return sn_register_type(instr_at(builder, value)->type);
}

static const sn_access *access_of(const sn_cpu_builder *builder, int index) {
    return &builder->kernel->accesses[instr_at(builder, index)->access];
}

static bool is_number(const sn_cpu_builder *builder, int value) {
    return instr_at(builder, value)->kind == SN_I_PARAM || instr_at(builder, value)->kind == SN_I_CONST;
}

sn_cpu_home sn_cpu_memory_home(sn_cpu_builder *builder, int index) {
    const sn_access *access = access_of(builder, index);
    const int size = (int)sn_element_size(instr_at(builder, index)->type);
    sn_cpu_place place = {.kind = SN_PLACE_MEMORY, .size = size, .offset = access->offset * size, .access = access};
    return sn_cpu_map_home(builder, access, sn_cpu_add_place(builder, place), size);
}

// The store that is all that reads this value, if it may be done as soon as the value is computed, or else SN_NONE.
static int sole_store(const sn_cpu_builder *builder, int value) {
    const int store = sn_cpu_sole_reader(builder, value);
    if (store == SN_NONE || instr_at(builder, store)->kind != SN_I_STORE ||
        builder->values[store].dims != builder->values[value].dims ||
        builder->values[value].last_sweep > builder->sweep)
        return SN_NONE;
    for (int i = 0; i < builder->kernel->instr_count; i++) {
        if (instr_at(builder, i)->kind != SN_I_LOAD ||
            access_of(builder, i)->overlap != access_of(builder, store)->overlap)
            continue;
        if (sn_cpu_sole_reader(builder, i) != value) return SN_NONE;
    }
    return store;
}

sn_cpu_home sn_cpu_result_home(sn_cpu_builder *builder, int value, int size) {
    sn_cpu_value *state = &builder->values[value];
    const int store = sole_store(builder, value);
    if (store != SN_NONE && (int)sn_element_size(instr_at(builder, store)->type) == size) {
        state->home = sn_cpu_memory_home(builder, store);
        state->is_stored = sn_cpu_is_contiguous(builder, state->home, sn_cpu_shape_of(builder, state->dims));
    }
    return state->is_stored ? state->home : sn_cpu_add_home(builder, value, size);
}

// Steps of their own.

// A step that writes `out` for an instruction. It follows the open chain if it reads any value.
static sn_cpu_step *begin_step(sn_cpu_builder *builder, int index, sn_cpu_work *work, sn_cpu_home out) {
    const sn_instr *instr = instr_at(builder, index);
    int inputs[SN_MAX_INPUTS];
    int count = sn_instr_inputs(builder->kernel, instr, inputs);
    for (int i = 0; i < count; i++)
        if (instr_at(builder, inputs[i])->kind != SN_I_PARAM) sn_cpu_close_chain(builder);
    sn_cpu_consume_inputs(builder, index);
    sn_cpu_step *step = sn_cpu_add_step(builder, work, builder->values[index].dims, out);
    step->instr = instr;
    return step;
}

static void set_input(const sn_cpu_builder *builder, sn_cpu_step *step, int input, int value) {
    if (value != SN_NONE) step->in[input] = sn_cpu_view_of(builder->values[value].home, step->shape);
}

// A gather, an index or random numbers.
static sn_cpu_step *emit_mapped(sn_cpu_builder *builder, int index, sn_cpu_work *work, sn_cpu_home out,
                                sn_cpu_home source) {
    const sn_access *access = access_of(builder, index);
    const sn_cpu_tiling *tiling = builder->tiling;
    sn_cpu_step *step = begin_step(builder, index, work, out);
    sn_cpu_home shift = {0}, guard = {0};
    if (access->shift != SN_NONE) shift = builder->values[access->shift].home;
    if (access->guard != SN_NONE) guard = builder->values[access->guard].home;
    bool end_to_end = !source.columns && source.y_step == tiling->width * source.x_step &&
                      shift.y_step == tiling->width * shift.x_step && guard.y_step == tiling->width * guard.x_step;
    if (tiling->flat && step->shape == SN_SHAPE_XY && end_to_end) step->shape = SN_SHAPE_FLAT;

    step->access = access;
    step->from_columns = source.columns;
    step->wide_index = shift.size == 8;
    step->in[SN_IN_SOURCE] = sn_cpu_view_of(source, step->shape);
    set_input(builder, step, SN_IN_SHIFT, access->shift);
    set_input(builder, step, SN_IN_GUARD, access->guard);
    return step;
}

static void emit_generated(sn_cpu_builder *builder, int index) {
    const sn_instr *instr = instr_at(builder, index);
    const int size = sn_cpu_lane_bytes(instr->type);
    const sn_cpu_lanes *lanes = sn_cpu_lanes_for(builder->program->level, size);
    sn_cpu_home map = sn_cpu_map_home(builder, access_of(builder, index), SN_NONE, 1);
    sn_cpu_work *work = instr->kind == SN_I_INDEX ? lanes->index : lanes->random;
    sn_cpu_step *step = emit_mapped(builder, index, work, sn_cpu_add_home(builder, index, size), map);
    set_input(builder, step, SN_IN_SEED, instr->args[0]);
    set_input(builder, step, SN_IN_OFFSET, instr->args[1]);
}

static void emit_bound(sn_cpu_builder *builder, int index) {
    const sn_instr *instr = instr_at(builder, index);
    const int size = sn_cpu_lane_bytes(instr->type);
    sn_cpu_work *work = sn_cpu_lanes_for(builder->program->level, size)->bound;
    sn_cpu_step *step = begin_step(builder, index, work, sn_cpu_add_home(builder, index, size));
    step->wide_index = size == 8;
    for (int i = 0; i < 3; i++) set_input(builder, step, i, instr->args[i]);
}

static void multiply(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    frame->factors->multiply(step, frame, rows, columns);
}

static void emit_product(sn_cpu_builder *builder, int index) {
    const int size = sn_cpu_lane_bytes(instr_at(builder, index)->type);
    const sn_cpu_home out = sn_cpu_add_home(builder, index, size);
    builder->slots[out.place].bytes += SN_CPU_LINE;
    sn_cpu_step *step = begin_step(builder, index, multiply, out);
    for (int i = 0; i < 2; i++) set_input(builder, step, i, instr_at(builder, index)->args[i]);
}

// A user's op, or a built-in one that has no code.
static void emit_loop(sn_cpu_builder *builder, int index, sn_dtype type) {
    const sn_instr *instr = instr_at(builder, index);
    const sn_cpu_level *level = builder->program->level;
    const sn_op_id op = instr->op->id;
    const uint32_t dims = builder->values[index].dims;
    sn_cpu_loop *loop = NULL;
    if (op != SN_OP_USER && instr->op->arity == 2 && is_number(builder, instr->args[1]))
        loop = builder->program->in_bytes ? level->narrow->byte_library[op] : sn_cpu_loop_of(level, op, type, true);
    const bool by_number = loop != NULL;
    if (op != SN_OP_USER && !by_number) loop = sn_cpu_loop_of(level, op, type, false);

    sn_cpu_close_chain(builder);
    sn_cpu_view operands[3];
    for (int i = 0; i < 3; i++)
        operands[i] =
            sn_cpu_operand(builder, instr->args[instr->args[i] == SN_NONE ? 0 : i], dims, i != 1 || !by_number);
    const sn_cpu_home out = sn_cpu_result_home(builder, index, sn_cpu_lane_of(builder, type));
    sn_cpu_step *step = begin_step(builder, index, loop ? sn_cpu_call_loop : sn_cpu_call_user, out);
    step->shape = sn_cpu_shape_of(builder, dims);
    step->loop = loop;
    for (int i = 0; i < 3; i++) step->in[i] = operands[i];
}

// Codes.

// Starts the running value of an instruction from a home that only it reads.
static void load_into_chain(sn_cpu_builder *builder, int index, sn_cpu_opcode opcode, int lane_bytes,
                            sn_cpu_home home) {
    sn_cpu_open_chain(builder, builder->values[index].dims, lane_bytes);
    sn_cpu_save_running(builder);
    sn_cpu_add_code(builder, opcode, sn_cpu_chain_view(builder, home), no_view);
    builder->running = index;
}

// A u8 or bool goes straight into wide lanes if its reader works in them.
static int lanes_to_load_into(const sn_cpu_builder *builder, int index) {
    const int reader = sn_cpu_sole_reader(builder, index);
    if (reader == SN_NONE || sn_is_half(instr_at(builder, index)->type)) return sn_cpu_lane_of(builder, SN_I32);
    const sn_instr *use = instr_at(builder, reader);
    return sn_cpu_lane_of(builder, use->kind == SN_I_CAST || use->kind == SN_I_MAP ? use->type : SN_I32);
}

// Whether the elements that a load gives are only to be stored as they are, and stay untouched until then.
static bool is_only_copied(const sn_cpu_builder *builder, int index) {
    const sn_dtype dtype = instr_at(builder, index)->type;
    const int store = sn_cpu_sole_reader(builder, index);
    return sn_is_half(dtype) && access_of(builder, index)->overlap == 0 && store != SN_NONE &&
           instr_at(builder, store)->kind == SN_I_STORE && instr_at(builder, store)->type == dtype;
}

bool sn_cpu_is_stepped(const sn_cpu_builder *builder, int load) {
    enum { SHORTEST_BYTES = 2 * SN_CPU_LINE }; // of a row
    const sn_access *access = access_of(builder, load);
    const sn_dtype dtype = instr_at(builder, load)->type;
    const int lane_bytes = sn_cpu_lane_of(builder, dtype);
    const sn_cpu_lanes *lanes = sn_cpu_lanes_for(builder->program->level, lane_bytes);
    if (!lanes->shuffles || sn_cpu_load_opcode(dtype, lane_bytes) != SN_C_LOAD) return false;
    if (access->shift != SN_NONE || access->guard != SN_NONE || access->layout != SN_DENSE) return false;
    if (sole_store(builder, load) != SN_NONE && !builder->tiling->streams) return false; // a copy does it all
    const sn_cpu_shape shape = sn_cpu_shape_of(builder, builder->values[load].dims);
    const int64_t stride = sn_cpu_map_home(builder, access, SN_NONE, 1).x_step;
    return (shape == SN_SHAPE_X || shape == SN_SHAPE_XY) && stride > 1 && stride <= SN_CPU_LONGEST_STRIDE &&
           !builder->tiling->transposes && builder->tiling->width * lane_bytes >= SHORTEST_BYTES;
}

static void emit_load(sn_cpu_builder *builder, int index) {
    const sn_access *access = access_of(builder, index);
    const sn_dtype dtype = instr_at(builder, index)->type;
    const bool converts = sn_cpu_load_opcode(dtype, sn_cpu_lane_of(builder, dtype)) != SN_C_LOAD &&
                          !is_only_copied(builder, index) && !sn_cpu_is_only_folded(builder, index);
    const bool unpacks = access->layout != SN_DENSE;
    const bool gathers = access->shift != SN_NONE || access->guard != SN_NONE || unpacks;
    sn_cpu_value *state = &builder->values[index];
    sn_cpu_home home = sn_cpu_memory_home(builder, index);
    if (sn_cpu_is_stepped(builder, index)) {
        load_into_chain(builder, index, SN_C_LOAD_STEPPED, home.size, home);
        return;
    }
    if (gathers || !sn_cpu_is_contiguous(builder, home, sn_cpu_shape_of(builder, state->dims))) {
        const sn_cpu_home memory = home;
        // Only a chain can stream, which does not repay the extra pass over a gather's rows.
        const bool may_store = gathers || !builder->tiling->streams || sn_is_half(dtype);
        home = converts    ? sn_cpu_add_slot(builder, state->dims, home.size)
               : may_store ? sn_cpu_result_home(builder, index, home.size)
                           : sn_cpu_add_home(builder, index, home.size);
        const sn_cpu_lanes *lanes = sn_cpu_lanes_for(builder->program->level, home.size);
        if (gathers)
            emit_mapped(builder, index, unpacks ? lanes->unpack : lanes->gather, home, memory);
        else
            sn_cpu_add_copy(builder, state->dims, home, memory);
    }
    const int lane_bytes = lanes_to_load_into(builder, index);
    if (converts)
        load_into_chain(builder, index, sn_cpu_load_opcode(dtype, lane_bytes), lane_bytes, home);
    else
        state->home = home;
}

// Makes `first` the running value, which the instruction is about to overwrite, and `x` and `y` readable.
static void begin_code(sn_cpu_builder *builder, int index, int first, int x, int y) {
    sn_cpu_bring(builder, first);
    if ((x == first || y == first) && builder->values[first].home.place == SN_NONE) sn_cpu_spill(builder);
    sn_cpu_consume_inputs(builder, index);
    sn_cpu_save_running(builder);
    builder->running = index;
}

// Adds the form of `opcode` that suits its operands, which may be SN_NONE.
static void add_form(sn_cpu_builder *builder, sn_cpu_opcode opcode, int x, int y) {
    sn_cpu_view x_view = x == SN_NONE ? no_view : sn_cpu_operand(builder, x, builder->chain_dims, false);
    sn_cpu_view y_view = y == SN_NONE ? no_view : sn_cpu_operand(builder, y, builder->chain_dims, false);
    int form = (x != SN_NONE && x_view.column_step == 0) + 2 * (y != SN_NONE && y_view.column_step == 0);
    sn_cpu_add_code(builder, opcode + form, x_view, y_view);
}

static void emit_code(sn_cpu_builder *builder, int index, sn_cpu_opcode opcode, int first, int x, int y) {
    begin_code(builder, index, first, x, y);
    add_form(builder, opcode, x, y);
}

static bool varies_along_columns(const sn_cpu_builder *builder, int value) {
    sn_cpu_shape chain = sn_cpu_shape_of(builder, builder->chain_dims);
    return builder->values[value].dims & sn_cpu_dim_bit(chain == SN_SHAPE_Y ? builder->tiling->y : builder->tiling->x);
}

// Whether to start from b rather than a. A number is cheaper as an operand than as the running value.
static bool starts_from_second(const sn_cpu_builder *builder, int a, int b) {
    return builder->running != a && (builder->running == b || !varies_along_columns(builder, a));
}

// Whether this is a number times a vector that has a home, and is only the term of an FMA or a dividend.
static bool may_defer(const sn_cpu_builder *builder, int index) {
    const sn_instr *instr = instr_at(builder, index);
    const sn_cpu_value *state = &builder->values[index];
    if (instr->op->id != SN_OP_MUL || !sn_is_float(instr->type) || state->last_sweep > builder->sweep) return false;
    const bool scale_is_first = is_number(builder, instr->args[0]);
    if (scale_is_first == is_number(builder, instr->args[1])) return false;
    const int reader = sn_cpu_sole_reader(builder, index);
    if (builder->values[instr->args[scale_is_first]].home.place == SN_NONE || reader == SN_NONE ||
        builder->values[reader].dims != state->dims)
        return false;
    const sn_instr *use = instr_at(builder, reader);
    return use->kind == SN_I_FMA ? use->args[2] == index
                                 : use->kind == SN_I_MAP && use->op->id == SN_OP_DIV && use->args[0] == index;
}

// Emits an instruction on the running value, the operand `other` or SN_NONE, and the deferred `product`.
static void emit_scaled(sn_cpu_builder *builder, int index, int other, int product) {
    const int *factors = instr_at(builder, product)->args;
    const bool scale_is_first = is_number(builder, factors[0]);
    const sn_cpu_view vector = sn_cpu_operand(builder, factors[scale_is_first], builder->chain_dims, true);
    begin_code(builder, index, builder->running, other, SN_NONE);
    sn_cpu_consume_inputs(builder, product);
    if (other == SN_NONE) {
        sn_cpu_add_code(builder, SN_C_RDIV_SCALED, vector, no_view);
    } else {
        const sn_cpu_view x = sn_cpu_operand(builder, other, builder->chain_dims, false);
        sn_cpu_add_code(builder, x.column_step ? SN_C_FMA_SCALED : SN_C_FMA_SCALED_S, x, vector);
    }
    sn_cpu_last_code(builder)->z = builder->values[factors[!scale_is_first]].home.place;
    builder->values[product].is_deferred = false;
}

static void emit_binary(sn_cpu_builder *builder, int index, sn_op_id op, sn_dtype type) {
    const int a = instr_at(builder, index)->args[0], b = instr_at(builder, index)->args[1];
    const bool reversed = starts_from_second(builder, a, b);
    emit_code(builder, index, sn_cpu_opcode_of(op, type, reversed), reversed ? b : a, reversed ? a : b, SN_NONE);
}

// Computes a product that was deferred in vain.
static void catch_up(sn_cpu_builder *builder, int value) {
    if (!builder->values[value].is_deferred) return;
    builder->values[value].is_deferred = false;
    emit_binary(builder, value, SN_OP_MUL, type_of(builder, value));
}

static void emit_map(sn_cpu_builder *builder, int index) {
    if (sn_cpu_weighted_load(builder, index) != SN_NONE) return;
    builder->values[index].is_deferred = may_defer(builder, index);
    if (builder->values[index].is_deferred) return;
    const sn_instr *instr = instr_at(builder, index);
    const int a = instr->args[0], b = instr->args[1];
    const sn_dtype type = type_of(builder, instr->op->id == SN_OP_WHERE ? b : a);
    const sn_op_id op = instr->op->id == SN_OP_MUL && a == b && sn_is_float(type) ? SN_OP_SQUARE : instr->op->id;
    if (op != SN_OP_WHERE && sn_cpu_opcode_of(op, type, false) == SN_C_END) {
        emit_loop(builder, index, type);
        return;
    }
    sn_cpu_open_chain(builder, builder->values[index].dims, sn_cpu_lane_of(builder, type));
    if (op == SN_OP_WHERE) {
        emit_code(builder, index, SN_C_WHERE, a, b, instr->args[2]);
    } else if (b == SN_NONE || op == SN_OP_SQUARE) {
        emit_code(builder, index, sn_cpu_opcode_of(op, type, false), a, SN_NONE, SN_NONE);
    } else if (builder->values[a].is_deferred && builder->running == b) {
        emit_scaled(builder, index, SN_NONE, a);
    } else {
        catch_up(builder, a);
        emit_binary(builder, index, op, type);
    }
}

static void emit_fused(sn_cpu_builder *builder, int index) {
    static const sn_cpu_opcode from_factor[] = {SN_C_FMA, SN_C_FMS, SN_C_FNMA};
    static const sn_cpu_opcode from_term[] = {SN_C_RFMA, SN_C_RFMS, SN_C_RFNMA};
    static const sn_cpu_opcode from_square[] = {SN_C_SQUARE_FMA, SN_C_SQUARE_FMS, SN_C_SQUARE_FNMA};
    const sn_instr *instr = instr_at(builder, index);
    const int variant = (int)instr->kind - SN_I_FMA, term = instr->args[2];
    sn_cpu_open_chain(builder, builder->values[index].dims, sn_cpu_lane_bytes(instr->type));
    const bool swapped = starts_from_second(builder, instr->args[0], instr->args[1]);
    const int factor = instr->args[swapped], other = instr->args[!swapped];
    if (builder->values[term].is_deferred && builder->running == factor) {
        emit_scaled(builder, index, other, term);
        return;
    }
    catch_up(builder, term);
    if (builder->running == term && term != factor && varies_along_columns(builder, factor))
        emit_code(builder, index, from_term[variant], term, other, factor);
    else if (factor == other)
        emit_code(builder, index, from_square[variant], factor, term, SN_NONE);
    else
        emit_code(builder, index, from_factor[variant], factor, other, term);
}

static void add_unary(sn_cpu_builder *builder, sn_cpu_opcode opcode) {
    sn_cpu_add_code(builder, opcode, no_view, no_view);
}

// The conversions of the running value that keep it in its lanes.
static void convert_running(sn_cpu_builder *builder, sn_dtype from, sn_dtype to) {
    static const sn_value zero = {.i64 = 0};
    if (to == SN_BOOL) {
        int place = sn_cpu_add_place(builder, (sn_cpu_place){.kind = SN_PLACE_CONSTANT, .constant = &zero});
        sn_cpu_add_code(builder, sn_is_float(from) ? SN_C_NE_S : SN_C_INE_S, (sn_cpu_view){.place = place}, no_view);
        return;
    }
    if (to == SN_U8) {
        if (builder->lane_bytes > 1) add_unary(builder, sn_is_float(from) ? SN_C_TO_U8 : SN_C_WRAP_U8);
        return;
    }
    if (sn_is_float(from) != sn_is_float(to))
        add_unary(builder, to == SN_BF16 ? SN_C_TO_ODD_FLOAT : sn_is_float(to) ? SN_C_TO_FLOAT : SN_C_TO_INTEGER);
    if (sn_is_half(to)) add_unary(builder, to == SN_F16 ? SN_C_ROUND_F16 : SN_C_ROUND_BF16);
}

// Wide lanes cannot round to a half, so they hand over an f32 that rounds alike.
static void emit_wide_to_half(sn_cpu_builder *builder, int index, sn_dtype from) {
    const sn_cpu_home shortened = sn_cpu_add_slot(builder, builder->values[index].dims, sizeof(float));
    begin_code(builder, index, instr_at(builder, index)->args[0], SN_NONE, SN_NONE);
    if (from == SN_I64) add_unary(builder, SN_C_TO_ODD_FLOAT);
    add_unary(builder, SN_C_SHORTEN);
    sn_cpu_add_code(builder, SN_C_STORE_F32, sn_cpu_chain_view(builder, shortened), no_view);
    builder->running = SN_NONE;
    load_into_chain(builder, index, SN_C_LOAD, sizeof(float), shortened);
    convert_running(builder, SN_F32, instr_at(builder, index)->type);
}

// A checked index keeps its value when it is narrowed, and a gather of single elements takes either width.
static bool is_needless_narrowing(const sn_cpu_builder *builder, int index) {
    const sn_instr *cast = instr_at(builder, index);
    const int reader = sn_cpu_sole_reader(builder, index);
    if (cast->type != SN_I32 || instr_at(builder, cast->args[0])->kind != SN_I_BOUND || reader == SN_NONE) return false;
    return instr_at(builder, reader)->kind == SN_I_LOAD && access_of(builder, reader)->shift == index &&
           builder->values[index].dims == builder->all_dims && builder->values[index].last_sweep <= builder->sweep;
}

static void emit_cast(sn_cpu_builder *builder, int index) {
    const int source = instr_at(builder, index)->args[0];
    if (is_needless_narrowing(builder, index)) {
        sn_cpu_consume_inputs(builder, index);
        builder->values[index].home = builder->values[source].home;
        return;
    }
    const sn_dtype from = type_of(builder, source), to = instr_at(builder, index)->type;
    const uint32_t dims = builder->values[index].dims;
    sn_cpu_open_chain(builder, dims, (int)sn_most(sn_cpu_lane_of(builder, from), sn_cpu_lane_of(builder, to)));
    if (sn_cpu_lane_bytes(from) == 8 && sn_is_half(to)) {
        emit_wide_to_half(builder, index, from);
        return;
    }
    if (sn_cpu_lane_bytes(from) == 8 && (to == SN_F32 || to == SN_I32)) {
        // Wide lanes cannot hold these results, so the store converts.
        const sn_cpu_opcode store = from == SN_F64 ? (to == SN_F32 ? SN_C_STORE_F32 : SN_C_STORE_F64_AS_I32)
                                                   : (to == SN_F32 ? SN_C_STORE_I64_AS_F32 : SN_C_STORE_I32);
        sn_cpu_bring(builder, source);
        sn_cpu_consume_inputs(builder, index);
        // Such a store cannot bypass the caches, which is worth a detour: it saves a tenth or more on Zen 4.
        const sn_cpu_home home = builder->tiling->streams ? sn_cpu_add_home(builder, index, sizeof(float))
                                                          : sn_cpu_result_home(builder, index, sizeof(float));
        sn_cpu_add_code(builder, store, sn_cpu_chain_view(builder, home), no_view);
        return;
    }
    begin_code(builder, index, source, SN_NONE, SN_NONE);
    // A half holds every byte exactly.
    const bool is_exact = sn_is_half(to) && sn_element_size(instr_at(builder, source)->type) == 1;
    convert_running(builder, from, is_exact ? SN_F32 : to);
}

// An update in place has brought its lines into the cache anyway.
static bool is_in_place(const sn_cpu_builder *builder, const sn_access *store) {
    for (int i = 0; i < builder->kernel->instr_count; i++)
        if (instr_at(builder, i)->kind == SN_I_LOAD && access_of(builder, i)->overlap == store->overlap) return true;
    return false;
}

// An integer that is running in wide lanes is stored from them.
static int lanes_to_store_from(const sn_cpu_builder *builder, int index) {
    const sn_instr *instr = instr_at(builder, index);
    const bool is_running = builder->running == instr->args[0] && builder->chain_dims == builder->values[index].dims;
    return is_running && !sn_is_float(instr->type) ? builder->lane_bytes : sn_cpu_lane_of(builder, instr->type);
}

// Stores a value that is the same for the whole tile. An integer's lowest bytes are its first.
static void emit_fill(sn_cpu_builder *builder, int index, sn_cpu_home memory) {
    const sn_instr *instr = instr_at(builder, index);
    const sn_cpu_value *source = &builder->values[instr->args[0]];
    sn_cpu_home half = {.place = SN_NONE};
    if (sn_is_half(instr->type)) {
        half = sn_cpu_add_slot(builder, source->dims, memory.size);
        sn_cpu_open_chain(builder, source->dims, sizeof(float));
        sn_cpu_bring(builder, instr->args[0]);
        sn_cpu_add_code(builder, sn_cpu_store_opcode(instr->type, sizeof(float)), sn_cpu_chain_view(builder, half),
                        no_view);
    }
    sn_cpu_close_chain(builder);
    sn_cpu_step *step = begin_step(builder, index, builder->program->level->narrow->fill, memory);
    step->shape = sn_cpu_shape_of(builder, builder->values[index].dims);
    step->in[0].place = half.place == SN_NONE ? source->home.place : half.place;
}

// Whether a store only moves loaded elements, and a copy step does that best. A chain is slow to start each short row.
static bool is_plain_copy(const sn_cpu_builder *builder, int index) {
    const int source = instr_at(builder, index)->args[0];
    const sn_cpu_value *state = &builder->values[source];
    if (instr_at(builder, source)->kind != SN_I_LOAD) return false;
    if (is_only_copied(builder, source)) return true;
    if (state->home.place == SN_NONE || state->home.size != (int)sn_element_size(instr_at(builder, index)->type))
        return false;
    const sn_cpu_shape from = sn_cpu_shape_of(builder, state->dims);
    const sn_cpu_shape to = sn_cpu_shape_of(builder, builder->values[index].dims);
    const bool has_rows = to == SN_SHAPE_XY || (to == SN_SHAPE_FLAT && from == SN_SHAPE_Y);
    const bool is_one_run =
        from == to && to == SN_SHAPE_X && builder->tiling->width * state->home.size >= SN_CPU_LONG_RUN;
    return (has_rows || is_one_run) && from != SN_SHAPE_ONE && !builder->tiling->streams;
}

static void emit_store(sn_cpu_builder *builder, int index) {
    const sn_instr *instr = instr_at(builder, index);
    const int source = instr->args[0], lane_bytes = lanes_to_store_from(builder, index);
    const uint32_t dims = builder->values[index].dims;
    if (builder->values[source].is_stored) {
        sn_cpu_consume_inputs(builder, index);
        return;
    }
    const sn_cpu_home memory = sn_cpu_memory_home(builder, index);
    const bool direct = sn_cpu_is_contiguous(builder, memory, sn_cpu_shape_of(builder, dims));
    if ((!direct && memory.size == lane_bytes) || is_plain_copy(builder, index)) {
        sn_cpu_close_chain(builder);
        sn_cpu_add_copy(builder, dims, memory, builder->values[source].home);
        sn_cpu_consume_inputs(builder, index);
        return;
    }
    if (direct && sn_cpu_shape_of(builder, dims) != SN_SHAPE_ONE &&
        sn_cpu_shape_of(builder, builder->values[source].dims) == SN_SHAPE_ONE &&
        (!builder->tiling->streams || memory.size != lane_bytes)) {
        emit_fill(builder, index, memory);
        return;
    }
    sn_cpu_opcode opcode = sn_cpu_store_opcode(instr->type, lane_bytes);
    if (opcode == SN_C_STORE_BF16 && builder->values[source].is_bf16) opcode = SN_C_STORE_EXACT_BF16;
    if (opcode == SN_C_STORE && builder->tiling->streams && dims == builder->all_dims &&
        !is_in_place(builder, access_of(builder, index)))
        opcode = SN_C_STREAM;
    const sn_cpu_home to = direct ? memory : sn_cpu_add_slot(builder, dims, memory.size);
    sn_cpu_open_chain(builder, dims, lane_bytes);
    sn_cpu_bring(builder, source);
    sn_cpu_consume_inputs(builder, index);
    sn_cpu_add_code(builder, opcode, sn_cpu_chain_view(builder, to), no_view);
    // Later readers can find the value where it now is, and it needs no spill.
    sn_cpu_value *stored = &builder->values[source];
    if (direct && opcode == SN_C_STORE && stored->home.place == SN_NONE && stored->dims == dims &&
        stored->last_sweep <= builder->sweep)
        stored->home = memory;
    if (direct) return;
    sn_cpu_close_chain(builder);
    sn_cpu_add_copy(builder, dims, memory, to);
}

static void emit_number(sn_cpu_builder *builder, int index) {
    const sn_instr *instr = instr_at(builder, index);
    sn_cpu_place place = {.kind = SN_PLACE_CONSTANT, .constant = &instr->constant};
    if (instr->kind == SN_I_PARAM)
        place = (sn_cpu_place){.kind = SN_PLACE_PARAM, .offset = instr->param * (int64_t)sizeof(sn_value)};
    builder->values[index].home =
        (sn_cpu_home){sn_cpu_add_place(builder, place), sn_cpu_lane_of(builder, instr->type), 0, 0, NULL};
}

// Whether the value is a bf16, or only chooses among such values or changes their sign.
static bool stays_bf16(const sn_cpu_builder *builder, const sn_instr *instr) {
    if (instr->kind != SN_I_MAP) return instr->type == SN_BF16;
    const sn_op_id op = instr->op->id;
    for (int i = op == SN_OP_WHERE; i < instr->op->arity; i++)
        if (!builder->values[instr->args[i]].is_bf16) return false;
    return op == SN_OP_NEG || op == SN_OP_ABS || op == SN_OP_RELU || op == SN_OP_MAXIMUM || op == SN_OP_MINIMUM ||
           op == SN_OP_WHERE;
}

void sn_cpu_emit(sn_cpu_builder *builder, int instruction) {
    builder->values[instruction].is_bf16 = stays_bf16(builder, instr_at(builder, instruction));
    const sn_cpu_value *state = &builder->values[instruction];
    if (state->is_in_window || state->ends_window) {
        if (state->ends_window) sn_cpu_emit_window(builder, instruction);
        sn_cpu_consume_inputs(builder, instruction);
        return;
    }
    switch (instr_at(builder, instruction)->kind) {
    case SN_I_CONST:
    case SN_I_PARAM: emit_number(builder, instruction); break;
    case SN_I_LOAD: emit_load(builder, instruction); break;
    case SN_I_INDEX:
    case SN_I_RANDOM: emit_generated(builder, instruction); break;
    case SN_I_MAP: emit_map(builder, instruction); break;
    case SN_I_FMA:
    case SN_I_FMS:
    case SN_I_FNMA: emit_fused(builder, instruction); break;
    case SN_I_CAST: emit_cast(builder, instruction); break;
    case SN_I_BOUND: emit_bound(builder, instruction); break;
    case SN_I_REDUCE: sn_cpu_emit_reduce(builder, instruction); break;
    case SN_I_PRODUCT: emit_product(builder, instruction); break;
    case SN_I_STORE: emit_store(builder, instruction); break;
    }
}
