// Decides which instructions each sweep computes, and in what order.
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "cpu/builder.h"

// For each instruction, a bit for each sweep that computes it. The row stores count as the sweep after the last.
typedef struct schedule {
    int sweep_count;
    int store_sweep; // every store over all dimensions waits for it, so that no sweep reads what another has written
    uint32_t sweeps[SN_MAX_INSTRS];
} schedule;

static void find_dims(sn_cpu_builder *builder) {
    const sn_kernel *kernel = builder->kernel;
    const uint32_t tile_dims = builder->tiling->x_dims | sn_cpu_dim_bit(builder->tiling->y);
    for (int i = 0; i < kernel->instr_count; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        uint32_t dims = instr->dims;
        int inputs[SN_MAX_INPUTS];
        int count = sn_instr_inputs(kernel, instr, inputs);
        for (int input = 0; input < count; input++) dims |= builder->values[inputs[input]].dims;
        if (instr->kind == SN_I_REDUCE) dims = builder->row_dims;
        if (dims & builder->tiling->x_dims) dims |= builder->tiling->x_dims;
        // What fills a tile is seldom the same in the next one, so it joins the main chain.
        if ((dims & tile_dims) == tile_dims && tile_dims)
            dims = dims & ~builder->row_dims ? builder->all_dims : builder->row_dims;
        builder->values[i] = (sn_cpu_value){.dims = dims, .home.place = SN_NONE};
    }
}

// The sweep that must compute this instruction for its own sake, or SN_NONE.
static int own_sweep(const sn_cpu_builder *builder, const schedule *order, int index) {
    const sn_instr *instr = &builder->kernel->instrs[index];
    if (instr->kind == SN_I_REDUCE) return instr->stage - 1;
    if (instr->kind != SN_I_STORE) return SN_NONE;
    return builder->values[index].dims == builder->all_dims ? order->store_sweep : order->sweep_count;
}

// Whether one cheap op makes the value again from what is there anyway: row values, and a load or a kept value.
static bool is_quick_to_repeat(const sn_cpu_builder *builder, int index) {
    const sn_instr *instr = &builder->kernel->instrs[index];
    if (instr->kind != SN_I_MAP || instr->op->cost > 1) return false;
    int large = 0;
    for (int i = 0; i < instr->op->arity; i++) {
        const sn_instr *operand = &builder->kernel->instrs[instr->args[i]];
        const sn_cpu_value *state = &builder->values[instr->args[i]];
        if (!(state->dims & ~builder->row_dims)) continue;
        if (large++ || (operand->kind != SN_I_LOAD && state->last_sweep == 0)) return false;
    }
    return true;
}

static void find_sweeps(sn_cpu_builder *builder, schedule *order) {
    const sn_kernel *kernel = builder->kernel;
    for (int i = 0; i < kernel->instr_count; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        bool stores_all = instr->kind == SN_I_STORE && builder->values[i].dims == builder->all_dims;
        int sweep = instr->kind == SN_I_REDUCE ? instr->stage - 1 : stores_all ? instr->stage : 0;
        order->store_sweep = (int)sn_most(order->store_sweep, sweep);
    }
    order->sweep_count = order->store_sweep + 1;

    for (int sweep = 0; sweep <= order->sweep_count; sweep++) {
        bool wanted[SN_MAX_INSTRS] = {false};
        for (int i = kernel->instr_count - 1; i >= 0; i--) {
            if (!wanted[i] && own_sweep(builder, order, i) != sweep) continue;
            bool stays = !(builder->values[i].dims & ~builder->row_dims) ||
                         (builder->tiling->keeps_values && !is_quick_to_repeat(builder, i));
            if (order->sweeps[i] && stays) {
                builder->values[i].last_sweep = sweep;
                continue;
            }
            order->sweeps[i] |= UINT32_C(1) << sweep;
            int inputs[SN_MAX_INPUTS];
            int count = sn_instr_inputs(kernel, &kernel->instrs[i], inputs);
            for (int input = 0; input < count; input++) wanted[inputs[input]] = true;
        }
    }
}

// The dimensions over which an instruction's work runs.
static uint32_t work_dims(const sn_cpu_builder *builder, int index) {
    return builder->kernel->instrs[index].kind == SN_I_REDUCE ? builder->all_dims : builder->values[index].dims;
}

// Lists the sweep's instructions other than stores. An operand's dimensions are among its user's, so sorting by them
// keeps it first, and brings together the work that can be hoisted out of the same loops.
static int list_work(const sn_cpu_builder *builder, const schedule *order, int *list) {
    int count = 0;
    for (int i = 0; i < builder->kernel->instr_count; i++) {
        if (!(order->sweeps[i] >> builder->sweep & 1) || builder->kernel->instrs[i].kind == SN_I_STORE) continue;
        int at = count++;
        for (; at > 0 && work_dims(builder, list[at - 1]) > work_dims(builder, i); at--) list[at] = list[at - 1];
        list[at] = i;
    }
    return count;
}

static int overlap_of(const sn_kernel *kernel, int index) {
    return kernel->accesses[kernel->instrs[index].access].overlap;
}

static bool is_overwritten_by(const sn_kernel *kernel, int index, int store) {
    return kernel->instrs[index].kind == SN_I_LOAD && overlap_of(kernel, index) == overlap_of(kernel, store);
}

// Whether everything that reads what a store overwrites has been emitted.
static bool may_store(const sn_cpu_builder *builder, int store) {
    for (int i = 0; i < builder->kernel->instr_count; i++)
        if (builder->values[i].uses > 0 && is_overwritten_by(builder->kernel, i, store)) return false;
    return true;
}

// Emits the stores of the running value while it is in the registers, unless they must wait.
static void store_running(sn_cpu_builder *builder, int *stores, int count) {
    for (int i = 0; i < count; i++) {
        if (stores[i] == SN_NONE || builder->kernel->instrs[stores[i]].args[0] != builder->running) continue;
        if (builder->values[stores[i]].dims != builder->chain_dims || !may_store(builder, stores[i])) continue;
        sn_cpu_emit(builder, stores[i]);
        stores[i] = SN_NONE;
    }
}

// Emits the other stores. One may overwrite another's operand that is still in memory, so those are read first.
static void store_rest(sn_cpu_builder *builder, const int *stores, int count) {
    const sn_kernel *kernel = builder->kernel;
    for (int i = 0; i < count; i++) {
        if (stores[i] == SN_NONE) continue;
        const int source = kernel->instrs[stores[i]].args[0];
        const sn_cpu_value *state = &builder->values[source];
        if (kernel->instrs[source].kind != SN_I_LOAD || overlap_of(kernel, source) == 0) continue;
        if (state->home.place == SN_NONE || builder->program->places[state->home.place].kind != SN_PLACE_MEMORY)
            continue;
        sn_cpu_open_chain(builder, state->dims, state->home.size);
        sn_cpu_bring(builder, source);
        sn_cpu_spill(builder);
    }
    for (int i = 0; i < count; i++)
        if (stores[i] != SN_NONE) sn_cpu_emit(builder, stores[i]);
}

static sn_cpu_sweep emit_sweep(sn_cpu_builder *builder, const schedule *order) {
    const sn_kernel *kernel = builder->kernel;
    const sn_program *program = builder->program;
    int stores[SN_MAX_ACCESSES], store_count = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        builder->values[i].spread.place = SN_NONE;
        if (!(order->sweeps[i] >> builder->sweep & 1)) continue;
        builder->values[i].home.place = SN_NONE;
        if (kernel->instrs[i].kind == SN_I_STORE) stores[store_count++] = i;
        int inputs[SN_MAX_INPUTS];
        int count = sn_instr_inputs(kernel, &kernel->instrs[i], inputs);
        for (int input = 0; input < count; input++) builder->values[inputs[input]].uses++;
    }
    sn_cpu_sweep sweep = {.first_step = program->step_count, .first_reduction = program->reduction_count};
    int list[SN_MAX_INSTRS];
    int count = list_work(builder, order, list);
    for (int i = 0; i < count; i++) {
        sn_cpu_emit(builder, list[i]);
        store_running(builder, stores, store_count);
    }
    store_rest(builder, stores, store_count);
    sn_cpu_close_chain(builder);
    for (int i = sweep.first_reduction; i < program->reduction_count; i++)
        sn_cpu_finish_reduction(builder, &program->reductions[i]);
    sweep.end_step = program->step_count;
    sweep.end_reduction = program->reduction_count;
    return sweep;
}

static void *copy_of(const void *data, size_t bytes) {
    void *copy = malloc(bytes + 1);
    return copy ? memcpy(copy, data, bytes) : NULL;
}

// Moves the program out of the generous arrays that it was built in.
static sn_status keep_steps(sn_program *program, sn_program *built) {
    *program = *built;
    built->column_tables = NULL;
    program->steps = copy_of(built->steps, built->step_count * sizeof *built->steps);
    program->codes = copy_of(built->codes, built->code_count * sizeof *built->codes);
    program->places = copy_of(built->places, built->place_count * sizeof *built->places);
    if (!program->steps || !program->codes || !program->places) return sn_fail_memory();
    for (int i = 0; i < built->step_count; i++)
        if (built->steps[i].codes) program->steps[i].codes = program->codes + (built->steps[i].codes - built->codes);
    return SN_OK;
}

static sn_status make_column_tables(sn_program *built) {
    const sn_kernel *kernel = built->kernel;
    const sn_cpu_tiling *tiling = &built->tiling;
    if (tiling->x_dims == sn_cpu_dim_bit(tiling->x)) return SN_OK;
    const int64_t length = sn_padded(tiling->width, 16);
    built->column_tables = calloc(kernel->access_count * length, sizeof *built->column_tables);
    if (!built->column_tables) return sn_fail_memory();
    for (int i = 0; i < kernel->access_count; i++) {
        for (int64_t column = 0; column < tiling->width; column++) {
            int64_t offset = 0, rest = column;
            for (int d = tiling->x; rest > 0; rest /= kernel->sizes[d--])
                offset += rest % kernel->sizes[d] * kernel->accesses[i].strides[d];
            built->column_tables[i * length + column] = (int32_t)offset;
        }
    }
    return SN_OK;
}

static sn_status emit_program(sn_cpu_builder *builder, const schedule *order) {
    sn_program *built = builder->program;
    size_t capacity = SN_CPU_GROWTH;
    for (int i = 0; i < builder->kernel->instr_count; i++)
        capacity += (size_t)SN_CPU_GROWTH * __builtin_popcount(order->sweeps[i]);
    built->steps = malloc(capacity * sizeof *built->steps);
    built->codes = malloc(capacity * sizeof *built->codes);
    built->places = malloc(capacity * sizeof *built->places);
    builder->slots = malloc(capacity * sizeof *builder->slots);
    if (!built->steps || !built->codes || !built->places || !builder->slots) return sn_fail_memory();

    SN_TRY(make_column_tables(built));

    built->sweep_count = order->sweep_count;
    for (builder->sweep = 0; builder->sweep < order->sweep_count; builder->sweep++)
        built->sweeps[builder->sweep] = emit_sweep(builder, order);
    built->row_stores = emit_sweep(builder, order);
    if (built->tiling.prefetches) SN_TRY(sn_cpu_add_prefetches(builder));
    return sn_cpu_place_slots(builder);
}

sn_status sn_cpu_compile(sn_program *program) {
    const sn_kernel *kernel = program->kernel;
    sn_program built = {.kernel = kernel,
                        .whole_rows = program->whole_rows,
                        .level = program->level,
                        .in_bytes = program->in_bytes,
                        .tiling = program->tiling};
    sn_cpu_builder builder = {
        .program = &built,
        .kernel = kernel,
        .tiling = &built.tiling,
        .all_dims = (UINT32_C(1) << kernel->rank) - 1,
        .row_dims = (UINT32_C(1) << kernel->row_rank) - 1,
        .values = calloc(kernel->instr_count, sizeof *builder.values),
        .running = SN_NONE,
    };
    if (!builder.values) return sn_fail_memory();
    schedule order = {0};
    find_dims(&builder);
    sn_cpu_find_windows(&builder);
    find_sweeps(&builder, &order);
    sn_status status = emit_program(&builder, &order);
    if (status == SN_OK) status = keep_steps(program, &built);
    sn_cpu_free_steps(&built);
    free(builder.slots);
    free(builder.values);
    return status;
}

void sn_cpu_free_steps(sn_program *program) {
    free(program->steps);
    free(program->codes);
    free(program->places);
    free(program->column_tables);
    program->column_tables = NULL;
    program->steps = NULL;
    program->codes = NULL;
    program->places = NULL;
}
