// Finds pooling windows among a map's instructions, and gives each one step. A chain would pick every element of a
// window out of its strided place, where the step first combines whole rows.
//
// A window is one op over loads, grouped as the planner unrolls it: down each column, and then from column to column.
#include <string.h>

#include "cpu/builder.h"

enum { FEWEST_COLUMNS = 3 }; // of results that repay the step, on Zen 4

enum { MOST_SIDE = SN_CPU_SEQUENTIAL_TERMS };

// The operands of op(op(op(a, b), c), d) and the like.
typedef struct operands {
    int at[2 * MOST_SIDE];
    int count;
} operands;

static bool is_inner_op(const sn_cpu_builder *builder, int value, const sn_op *op) {
    const sn_instr *instr = &builder->kernel->instrs[value];
    return instr->kind == SN_I_MAP && instr->op == op;
}

static operands list_operands(const sn_cpu_builder *builder, int root) {
    const sn_instr *instrs = builder->kernel->instrs;
    operands list = {.count = 2};
    for (int i = root; list.count < 2 * MOST_SIDE && is_inner_op(builder, instrs[i].args[0], instrs[root].op);
         list.count++)
        i = instrs[i].args[0];
    for (int i = list.count; i-- > 1; root = instrs[root].args[0]) list.at[i] = instrs[root].args[1];
    list.at[0] = root;
    return list;
}

// The access of a plain load that nothing overwrites, or NULL.
static const sn_access *tap_of(const sn_cpu_builder *builder, int value, sn_dtype type) {
    const sn_instr *instr = &builder->kernel->instrs[value];
    if (instr->kind != SN_I_LOAD || instr->type != type) return NULL;
    const sn_access *access = &builder->kernel->accesses[instr->access];
    const bool is_plain = access->shift == SN_NONE && access->guard == SN_NONE && access->layout == SN_DENSE;
    return is_plain && !access->overlap ? access : NULL;
}

static bool is_column(const sn_cpu_builder *builder, const int *values, sn_dtype type, const sn_access *corner,
                      const sn_cpu_pooling *window, int column) {
    for (int row = 0; row < window->rows; row++) {
        const sn_access *tap = tap_of(builder, values[row], type);
        if (!tap || tap->buffer != corner->buffer ||
            tap->offset != corner->offset + row * window->row_stride + column ||
            memcmp(tap->strides, corner->strides, sizeof tap->strides) != 0)
            return false;
    }
    return true;
}

// Returns the load of the window's first element, or SN_NONE if the instruction does not end a window that repays it.
static int match_window(const sn_cpu_builder *builder, int root, sn_cpu_pooling *window) {
    const sn_instr *instr = &builder->kernel->instrs[root];
    if (instr->kind != SN_I_MAP || !sn_is_float(instr->type)) return SN_NONE;
    if (instr->op != sn_op_add && instr->op != sn_op_maximum && instr->op != sn_op_minimum) return SN_NONE;
    // The first column's elements come first, and then the other columns.
    const operands list = list_operands(builder, root);
    int rows = 0;
    while (rows < list.count && tap_of(builder, list.at[rows], instr->type)) rows++;
    if (rows < 2 || rows == list.count) return SN_NONE;
    const sn_access *corner = tap_of(builder, list.at[0], instr->type);
    *window = (sn_cpu_pooling){.rows = rows,
                               .columns = list.count - rows + 1,
                               .row_stride = tap_of(builder, list.at[1], instr->type)->offset - corner->offset,
                               .stride = corner->strides[builder->tiling->x],
                               .line = builder->kernel->sizes[builder->tiling->x]};
    if (window->stride < 1 || window->stride > window->columns || window->columns > MOST_SIDE) return SN_NONE;
    if (!is_column(builder, list.at, instr->type, corner, window, 0)) return SN_NONE;
    for (int column = 1; column < window->columns; column++) {
        if (!is_inner_op(builder, list.at[rows + column - 1], instr->op)) return SN_NONE;
        const operands elements = list_operands(builder, list.at[rows + column - 1]);
        if (elements.count != rows || !is_column(builder, elements.at, instr->type, corner, window, column))
            return SN_NONE;
    }
    return list.at[0];
}

// Whether nothing else reads any part of a window. Asking takes a pass over the kernel, so it comes last.
static bool has_own_operands(const sn_cpu_builder *builder, int value) {
    const sn_instr *instr = &builder->kernel->instrs[value];
    for (int i = 0; i < 2 && instr->kind == SN_I_MAP; i++)
        if (sn_cpu_sole_reader(builder, instr->args[i]) == SN_NONE || !has_own_operands(builder, instr->args[i]))
            return false;
    return true;
}

static void mark_operands(sn_cpu_builder *builder, int value) {
    const sn_instr *instr = &builder->kernel->instrs[value];
    for (int i = 0; i < 2 && instr->kind == SN_I_MAP; i++) {
        builder->values[instr->args[i]].is_in_window = true;
        mark_operands(builder, instr->args[i]);
    }
}

void sn_cpu_find_windows(sn_cpu_builder *builder) {
    const sn_kernel *kernel = builder->kernel;
    const sn_cpu_tiling *tiling = builder->tiling;
    if (kernel->row_rank < kernel->rank || tiling->x == SN_NONE || kernel->sizes[tiling->x] < FEWEST_COLUMNS) return;
    for (int i = kernel->instr_count; i-- > 0;) {
        sn_cpu_value *state = &builder->values[i];
        sn_cpu_pooling window;
        state->ends_window =
            !state->is_in_window && match_window(builder, i, &window) != SN_NONE && has_own_operands(builder, i);
        if (state->ends_window) mark_operands(builder, i);
    }
}

void sn_cpu_emit_window(sn_cpu_builder *builder, int index) {
    sn_cpu_pooling window;
    const sn_cpu_home source = sn_cpu_memory_home(builder, match_window(builder, index, &window));
    const sn_cpu_home out = sn_cpu_result_home(builder, index, source.size);
    sn_cpu_work *work = sn_cpu_lanes_for(builder->program->level, source.size)->pool;
    sn_cpu_step *step = sn_cpu_add_step(builder, work, builder->values[index].dims, out);
    step->instr = &builder->kernel->instrs[index];
    step->in[0] = sn_cpu_view_of(source, step->shape);
    step->from_columns = source.columns;
    step->window = window;
}
