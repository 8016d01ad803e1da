// Turns a REDUCE instruction into codes and steps that leave a tile's partial result in the reduction's slot.
//
// A value that is computed in long rows is combined by its chain. One that lies in memory already, or whose short rows
// are computed end to end, is combined by a fold step. So are bytes, whose chains cannot reduce.
#include "cpu/builder.h"
#include "cpu/fold.h"

static bool reduces(const sn_cpu_builder *builder, int dim) {
    return dim >= builder->kernel->row_rank;
}

// The fold with which a REDUCE instruction would combine elements of this type, or NULL.
static const sn_cpu_fold *find_fold(const sn_cpu_builder *builder, const sn_instr *reduce, sn_dtype elements) {
    const int size = sn_cpu_lane_of(builder, reduce->type);
    return sn_cpu_lanes_for(builder->program->level, size)->find_fold(reduce->op->id, elements, size);
}

static sn_cpu_opcode along_code(const sn_instr *reduce) {
    return (sn_is_float(reduce->type) ? SN_C_ALONG_ADD : SN_C_IALONG_ADD) + sn_cpu_fold_number(reduce->op->id);
}

static bool spans_reduced_dim(const sn_cpu_builder *builder) {
    return reduces(builder, builder->tiling->x) || reduces(builder, builder->tiling->y);
}

// Fold steps.

static sn_cpu_step *add_fold(sn_cpu_builder *builder, sn_cpu_work *work, const sn_cpu_fold *fold, int to,
                             sn_cpu_shape shape, sn_cpu_view from) {
    const sn_cpu_home results = {.place = to, .size = fold->of_results->element_size};
    sn_cpu_step *step = sn_cpu_add_step(builder, work, builder->all_dims, results);
    step->shape = shape;
    step->in[0] = from;
    step->fold = fold;
    return step;
}

// Combines each row of `from`, and then the rows' results if they too are reduced.
static void fold_along(sn_cpu_builder *builder, const sn_cpu_reduction *reduction, sn_cpu_work *work,
                       const sn_cpu_fold *fold, sn_cpu_view from) {
    const sn_cpu_tiling *tiling = builder->tiling;
    const bool is_joined = tiling->flat && reduces(builder, tiling->y);
    if (is_joined || tiling->height == 1) from.row_step = 0;
    if (!reduces(builder, tiling->y) || from.row_step == 0) {
        add_fold(builder, work, fold, reduction->slot, is_joined ? SN_SHAPE_FLAT : SN_SHAPE_XY, from);
        return;
    }
    const sn_cpu_home rows = sn_cpu_add_slot(builder, sn_cpu_dim_bit(tiling->y), reduction->size);
    add_fold(builder, work, fold, rows.place, SN_SHAPE_XY, from);
    add_fold(builder, sn_cpu_fold_along, reduction->fold, reduction->slot, SN_SHAPE_Y,
             sn_cpu_view_of(rows, SN_SHAPE_Y));
}

void sn_cpu_finish_reduction(sn_cpu_builder *builder, const sn_cpu_reduction *reduction) {
    const sn_cpu_view vectors = {reduction->vectors, SN_CPU_LINE, 0};
    if (vectors.place != SN_NONE) fold_along(builder, reduction, sn_cpu_fold_vectors, reduction->fold, vectors);
}

int sn_cpu_weighted_load(const sn_cpu_builder *builder, int value) {
    const sn_instr *instrs = builder->kernel->instrs, *product = &instrs[value];
    const sn_cpu_tiling *tiling = builder->tiling;
    if (tiling->flat || reduces(builder, tiling->x) || !reduces(builder, tiling->y)) return SN_NONE;
    if (product->kind != SN_I_MAP || product->op->id != SN_OP_MUL || !sn_is_float(product->type)) return SN_NONE;
    const int sum = sn_cpu_sole_reader(builder, value);
    if (sum == SN_NONE || instrs[sum].kind != SN_I_REDUCE || instrs[sum].op->id != SN_OP_ADD) return SN_NONE;
    for (int side = 0; side < 2; side++) {
        const int load = product->args[side];
        if (instrs[load].kind == SN_I_LOAD && builder->values[load].dims == builder->all_dims &&
            !(builder->values[product->args[!side]].dims & tiling->x_dims) &&
            sn_cpu_sole_reader(builder, load) == value && !sn_cpu_is_stepped(builder, load))
            return load;
    }
    return SN_NONE;
}

bool sn_cpu_is_only_folded(const sn_cpu_builder *builder, int load) {
    const int reader = sn_cpu_sole_reader(builder, load);
    if (reader == SN_NONE || builder->values[load].dims != builder->all_dims || !spans_reduced_dim(builder))
        return false;
    if (sn_cpu_weighted_load(builder, reader) == load) return true;
    const sn_instr *use = &builder->kernel->instrs[reader];
    return use->kind == SN_I_REDUCE && find_fold(builder, use, builder->kernel->instrs[load].type);
}

// Whether the value is a whole tile that no chain has to touch.
static bool is_loaded(const sn_cpu_builder *builder, int value) {
    const sn_instr *instr = &builder->kernel->instrs[value];
    if (instr->kind != SN_I_LOAD || builder->values[value].dims != builder->all_dims) return false;
    if (sn_cpu_is_stepped(builder, value)) return false;
    return sn_cpu_load_opcode(instr->type, sn_cpu_lane_of(builder, instr->type)) == SN_C_LOAD ||
           sn_cpu_is_only_folded(builder, value);
}

static bool is_better_folded(const sn_cpu_builder *builder, int value) {
    const sn_cpu_tiling *tiling = builder->tiling;
    if (!spans_reduced_dim(builder)) return false;
    if (tiling->flat && reduces(builder, tiling->x) != reduces(builder, tiling->y)) return true;
    return builder->program->in_bytes || is_loaded(builder, value);
}

// A whole tile of the instruction's operand, which is ready before the next step that is added.
static sn_cpu_home operand_tile(sn_cpu_builder *builder, int index) {
    const int value = builder->kernel->instrs[index].args[0];
    if (is_loaded(builder, value)) {
        sn_cpu_consume_inputs(builder, index);
        return builder->values[value].home;
    }
    const int size = sn_cpu_lane_of(builder, builder->kernel->instrs[index].type);
    sn_cpu_home tile = builder->values[value].home;
    if (builder->values[value].dims != builder->all_dims) {
        sn_cpu_open_chain(builder, builder->all_dims, size);
        sn_cpu_bring(builder, value);
        tile = sn_cpu_add_slot(builder, builder->all_dims, size);
        sn_cpu_add_code(builder, SN_C_STORE, sn_cpu_chain_view(builder, tile), no_view);
    }
    sn_cpu_close_chain(builder);
    sn_cpu_consume_inputs(builder, index);
    return builder->values[value].dims == builder->all_dims ? builder->values[value].home : tile;
}

static void reduce_by_fold(sn_cpu_builder *builder, const sn_cpu_reduction *reduction, int index) {
    const int value = reduction->instr->args[0];
    const sn_dtype elements = builder->kernel->instrs[value].type;
    const sn_cpu_fold *fold =
        is_loaded(builder, value) ? find_fold(builder, reduction->instr, elements) : reduction->fold;
    const sn_cpu_view tile = sn_cpu_view_of(operand_tile(builder, index), SN_SHAPE_XY);
    if (reduces(builder, builder->tiling->x))
        fold_along(builder, reduction, sn_cpu_fold_along, fold, tile);
    else
        add_fold(builder, sn_cpu_fold_across, fold, reduction->slot, SN_SHAPE_XY, tile);
}

static void reduce_with_weights(sn_cpu_builder *builder, const sn_cpu_reduction *reduction, int index, int load) {
    const int product = reduction->instr->args[0], *factors = builder->kernel->instrs[product].args;
    sn_cpu_close_chain(builder);
    sn_cpu_consume_inputs(builder, product);
    sn_cpu_consume_inputs(builder, index);
    sn_cpu_step *step = add_fold(builder, reduction->fold->weighted, reduction->fold, reduction->slot, SN_SHAPE_XY,
                                 sn_cpu_view_of(builder->values[load].home, SN_SHAPE_XY));
    step->in[1] = sn_cpu_view_of(builder->values[factors[factors[0] == load]].home, SN_SHAPE_XY);
    step->instr = &builder->kernel->instrs[load];
}

// Codes.

// Makes the code that has just multiplied add the products up too, if nothing else wants them.
static bool absorb_product(sn_cpu_builder *builder, const sn_cpu_reduction *reduction) {
    const int product = builder->running;
    if (along_code(reduction->instr) != SN_C_ALONG_ADD || builder->values[product].home.place != SN_NONE ||
        sn_cpu_sole_reader(builder, product) == SN_NONE)
        return false;
    sn_cpu_code *code = sn_cpu_last_code(builder);
    if (code->opcode != SN_C_SQUARE && code->opcode != SN_C_MUL) return false;
    code->opcode = code->opcode == SN_C_SQUARE ? SN_C_ALONG_SQUARES : SN_C_ALONG_PRODUCTS;
    builder->running = SN_NONE;
    return true;
}

static void reduce_by_chain(sn_cpu_builder *builder, sn_cpu_reduction *reduction, int index, sn_cpu_home slot) {
    const sn_cpu_tiling *tiling = builder->tiling;
    sn_cpu_open_chain(builder, builder->all_dims, slot.size);
    sn_cpu_bring(builder, reduction->instr->args[0]);
    sn_cpu_consume_inputs(builder, index);
    if (!reduces(builder, tiling->x)) {
        // Where the tile spans no reduced dimension, it is its own partial result.
        const sn_cpu_opcode across = along_code(reduction->instr) - SN_C_ALONG_ADD + SN_C_ACROSS_ADD;
        sn_cpu_add_code(builder, reduces(builder, tiling->y) ? across : SN_C_STORE, sn_cpu_chain_view(builder, slot),
                        no_view);
        return;
    }
    const sn_cpu_home vectors = sn_cpu_add_slot(builder, tiling->flat ? 0 : sn_cpu_dim_bit(tiling->y), SN_CPU_LINE);
    reduction->vectors = vectors.place;
    if (!absorb_product(builder, reduction)) sn_cpu_add_code(builder, along_code(reduction->instr), no_view, no_view);
    sn_cpu_last_code(builder)->y = sn_cpu_chain_view(builder, vectors);
    sn_cpu_last_code(builder)->z = sn_cpu_add_bytes(builder, SN_CPU_LINE, true);
}

// Whether the kernel does nothing at each point but ask if any, or all, of some bools are true.
static bool is_one_question(const sn_kernel *kernel, const sn_instr *reduce) {
    if (kernel->instrs[reduce->args[0]].type != SN_BOOL || reduce->op->id == SN_OP_ADD) return false;
    for (const sn_instr *instr = kernel->instrs; instr < kernel->instrs + kernel->instr_count; instr++) {
        const bool stores_points = instr->kind == SN_I_STORE && instr->dims >> kernel->row_rank;
        if (stores_points || instr->kind == SN_I_BOUND || (instr->kind == SN_I_REDUCE && instr != reduce)) return false;
    }
    return true;
}

void sn_cpu_emit_reduce(sn_cpu_builder *builder, int index) {
    const sn_instr *instr = &builder->kernel->instrs[index];
    const sn_cpu_tiling *tiling = builder->tiling;
    const int size = sn_cpu_lane_of(builder, instr->type);
    const sn_cpu_home slot = sn_cpu_add_slot(builder, builder->row_dims, size);
    builder->slots[slot.place].lasts = true;

    const bool keeps_y = tiling->y != SN_NONE && !reduces(builder, tiling->y);
    const int64_t columns = reduces(builder, tiling->x) ? 1 : keeps_y ? tiling->pitch : tiling->width;
    const int64_t length = columns * (keeps_y ? tiling->height : 1);
    const int levels = 64 - __builtin_clzll(tiling->tiles_per_group);
    const sn_dtype operand_type = builder->kernel->instrs[instr->args[0]].type;
    sn_cpu_reduction *reduction = &builder->program->reductions[builder->program->reduction_count++];
    *reduction = (sn_cpu_reduction){
        .instr = instr,
        .slot = slot.place,
        .cascade = sn_cpu_add_bytes(builder, levels * sn_padded(length * size, SN_CPU_LINE), true),
        .fold = find_fold(builder, instr, builder->program->in_bytes ? operand_type : sn_register_type(instr->type)),
        .vectors = SN_NONE,
        .length = length,
        .size = size,
        .may_stop = length == 1 && is_one_question(builder->kernel, instr),
    };
    const int weighted = sn_cpu_weighted_load(builder, instr->args[0]);
    if (weighted != SN_NONE)
        reduce_with_weights(builder, reduction, index, weighted);
    else if (is_better_folded(builder, instr->args[0]))
        reduce_by_fold(builder, reduction, index);
    else
        reduce_by_chain(builder, reduction, index, slot);
    builder->values[index].home = slot;
}
