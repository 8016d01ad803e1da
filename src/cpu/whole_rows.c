#include "cpu/whole_rows.h"

#include <stdlib.h>
#include <string.h>

#include <sinter/runtime.h>

#include "cpu/opcodes.h"
#include "cpu/shuffle.h"

// Shorter rows are better reduced side by side. Longer sums need pairwise summation, and repay the copy.
enum { SHORTEST = 7, LONGEST_VECTORS = 128, LARGEST_BAG = SN_CPU_SEQUENTIAL_TERMS * SN_CPU_SEQUENTIAL_TERMS };

// Shorter rows of bf16 are quicker in a chain, on Zen 4. So are too few to give each thread a tile of whole rows.
enum { SHORTEST_BF16 = 64, TILE_ROWS = 128 };

// Searches go side by side if there are enough rows, and they are short enough to turn or lie that way. Measured on
// Zen 4.
enum { FEWEST_SIDE_BY_SIDE = 8, LONGEST_TURNED = SN_CPU_TURNED_BYTES / SN_CPU_LINE, LONGEST_ACROSS = 1024 };

static const sn_instr blank = {SN_I_CONST, SN_I32, .args = {SN_NONE, SN_NONE, SN_NONE}, .access = SN_NONE};

static const sn_instr *operand(const sn_kernel *kernel, const sn_instr *instr, int which) {
    return &kernel->instrs[instr->args[which]];
}

static bool is_op(const sn_instr *instr, sn_instr_kind kind, const sn_op *op) {
    return instr->kind == kind && instr->op == op;
}

static bool varies_along_rows(const sn_kernel *kernel, const sn_instr *instr) {
    return instr->dims >> kernel->row_rank;
}

static bool is_row(const sn_kernel *kernel, const sn_instr *instr) {
    if (instr->kind != SN_I_LOAD || instr->stage > 0) return false;
    const sn_access *access = &kernel->accesses[instr->access];
    return access->strides[kernel->row_rank] == 1 && access->guard == SN_NONE && access->layout == SN_DENSE;
}

// What a kernel has, to tell that a form is all of it.
typedef struct census {
    int varying, reductions;
    const sn_instr *last_reduction;
} census;

static census take_census(const sn_kernel *kernel) {
    census counts = {0};
    for (int i = 0; i < kernel->instr_count; i++) {
        counts.varying += varies_along_rows(kernel, &kernel->instrs[i]);
        if (kernel->instrs[i].kind != SN_I_REDUCE) continue;
        counts.reductions++;
        counts.last_reduction = &kernel->instrs[i];
    }
    return counts;
}

// The kernel's rows, with room for accesses of their own. What varied along a row is a constant that nothing uses.
static sn_cpu_whole_rows *begin_epilogue(const sn_kernel *kernel) {
    const size_t instr_bytes = kernel->instr_count * sizeof(sn_instr);
    const size_t access_bytes = kernel->access_count * sizeof(sn_access);
    sn_cpu_whole_rows *whole = malloc(sizeof *whole + instr_bytes + access_bytes);
    if (!whole) return NULL;
    *whole = (sn_cpu_whole_rows){.epilogue = *kernel, .length = kernel->sizes[kernel->row_rank]};
    whole->epilogue.rank = kernel->row_rank;
    whole->epilogue.instrs = whole->instrs;
    whole->epilogue.accesses = memcpy(whole->instrs + kernel->instr_count, kernel->accesses, access_bytes);
    for (int i = 0; i < kernel->instr_count; i++) {
        whole->instrs[i] = varies_along_rows(kernel, &kernel->instrs[i]) ? blank : kernel->instrs[i];
        whole->instrs[i].stage = 0;
    }
    return whole;
}

static sn_instr *make_product(sn_cpu_whole_rows *whole, ptrdiff_t index, sn_dtype type) {
    sn_instr *product = &whole->instrs[index];
    *product = blank;
    product->kind = SN_I_PRODUCT;
    product->type = type;
    product->dims = (UINT32_C(1) << whole->epilogue.rank) - 1;
    return product;
}

// Inner products.

static bool is_inner_product(const sn_kernel *kernel, census counts, const sn_cpu_level *level) {
    const sn_instr *sum = counts.last_reduction, *product = operand(kernel, sum, 0);
    if (kernel->row_rank != 1 || counts.reductions != 1 || counts.varying != 3) return false;
    if (sum->op != sn_op_add || !sn_is_float(sum->type)) return false;
    if (!is_op(product, SN_I_MAP, sn_op_mul) || product->args[0] == product->args[1]) return false;
    const sn_dtype elements = operand(kernel, product, 0)->type;
    bool gathers = false;
    for (int side = 0; side < 2; side++) {
        const sn_instr *load = operand(kernel, product, side);
        if (!is_row(kernel, load) || load->type != elements) return false;
        gathers = gathers || kernel->accesses[load->access].shift != SN_NONE;
    }
    if (elements == SN_BF16 && product->type == SN_F32 && sum->type == SN_F32 && !gathers)
        return kernel->sizes[1] >= SHORTEST_BF16 && kernel->sizes[0] > (int64_t)TILE_ROWS * (sn_threads() - 1);
    if (elements != sum->type) return false;
    const int lanes = sn_cpu_lanes_for(level, sn_cpu_lane_bytes(sum->type))->count;
    return gathers && kernel->sizes[1] <= (int64_t)LONGEST_VECTORS * lanes;
}

static sn_cpu_whole_rows *as_inner_products(const sn_kernel *kernel, const sn_instr *sum, const sn_cpu_level *level) {
    sn_cpu_whole_rows *whole = begin_epilogue(kernel);
    if (!whole) return NULL;
    whole->phrase = "inner products";
    whole->dtype = operand(kernel, operand(kernel, sum, 0), 0)->type;
    whole->work = sn_cpu_lanes_for(level, sn_cpu_lane_bytes(sum->type))->dots;
    sn_instr *product = make_product(whole, sum - kernel->instrs, sum->type);
    for (int side = 0; side < 2; side++) {
        const sn_access *access = &kernel->accesses[operand(kernel, operand(kernel, sum, 0), side)->access];
        whole->rows[side].access = access;
        whole->rows[side].wide_shift = access->shift != SN_NONE && kernel->instrs[access->shift].type == SN_I64;
        product->args[side] = access->shift;
    }
    return whole;
}

// Sums of gathered rows.

// A REDUCE of table[index * step + column], with the index loaded and checked.
typedef struct bag_form {
    const sn_instr *table, *scaled, *bound, *index;
} bag_form;

static bool is_sum_of_rows(const sn_kernel *kernel, census counts, bag_form *form) {
    const sn_instr *sum = counts.last_reduction;
    form->table = operand(kernel, sum, 0);
    if (counts.reductions != 1 || sum->op != sn_op_add || !sn_is_float(sum->type) || kernel->sizes[2] > LARGEST_BAG ||
        form->table->kind != SN_I_LOAD || form->table->type != sum->type)
        return false;
    const sn_access *table = &kernel->accesses[form->table->access];
    if (table->shift == SN_NONE || table->guard != SN_NONE || table->strides[0] || table->strides[1] != 1 ||
        table->strides[2])
        return false;
    form->scaled = &kernel->instrs[table->shift];
    if (!is_op(form->scaled, SN_I_MAP, sn_op_mul) || operand(kernel, form->scaled, 1)->kind != SN_I_PARAM) return false;
    form->bound = operand(kernel, form->scaled, 0);
    const bool converts = form->bound->kind == SN_I_CAST;
    if (converts) form->bound = operand(kernel, form->bound, 0);
    if (form->bound->kind != SN_I_BOUND || form->bound->args[2] != SN_NONE || counts.varying != 4 + converts)
        return false;
    form->index = operand(kernel, form->bound, 0);
    if (!varies_along_rows(kernel, form->index)) return false; // the census would then have counted other work
    if (form->index->kind != SN_I_LOAD || form->index->type != form->bound->type) return false;
    const sn_access *index = &kernel->accesses[form->index->access];
    return index->shift == SN_NONE && index->guard == SN_NONE && !index->strides[1] && !index->overlap;
}

static sn_cpu_whole_rows *as_sums_of_rows(const sn_kernel *kernel, const sn_instr *sum, bag_form form,
                                          const sn_cpu_level *level) {
    sn_cpu_whole_rows *whole = begin_epilogue(kernel);
    if (!whole) return NULL;
    whole->phrase = "sums of rows";
    whole->work = sn_cpu_lanes_for(level, sn_cpu_lane_bytes(sum->type))->bags;
    whole->rows[0].access = &kernel->accesses[form.table->access];
    whole->rows[0].wide_shift = form.scaled->type == SN_I64;
    whole->rows[1].access = &kernel->accesses[form.index->access];
    whole->rows[1].wide_shift = form.index->type == SN_I64;
    sn_instr *product = make_product(whole, sum - kernel->instrs, sum->type);
    product->args[0] = form.bound->args[1];
    product->args[1] = form.scaled->args[1];
    return whole;
}

// Searches, which come as min(where(x == max(x) | x != x, position, INT32_MAX)). Integers lack the test for NaN.

// How many instructions give the position along the row, or 0 if this is something else.
static int position_size(const sn_kernel *kernel, const sn_instr *position) {
    const bool is_narrowed = position->kind == SN_I_CAST && position->type == SN_I32;
    if (is_narrowed) position = operand(kernel, position, 0);
    if (position->kind != SN_I_INDEX || position->dims != UINT32_C(1) << kernel->row_rank) return 0;
    const sn_access *map = &kernel->accesses[position->access];
    return map->offset == 0 && map->strides[kernel->row_rank] == 1 ? 1 + is_narrowed : 0;
}

static bool goes_side_by_side(const sn_kernel *kernel, const sn_access *access) {
    const int along = kernel->row_rank, across = along - 1;
    if (across < 0 || kernel->sizes[across] < FEWEST_SIDE_BY_SIDE) return false;
    return kernel->sizes[along] <= (access->strides[across] == 1 ? LONGEST_ACROSS : LONGEST_TURNED);
}

static bool can_search(const sn_kernel *kernel, const sn_instr *load) {
    if (load->kind != SN_I_LOAD) return false;
    const sn_access *access = &kernel->accesses[load->access];
    if (access->shift != SN_NONE || access->guard != SN_NONE || access->layout != SN_DENSE || access->overlap)
        return false;
    return goes_side_by_side(kernel, access) ||
           (is_row(kernel, load) && kernel->row_rank < 2 && kernel->sizes[kernel->row_rank] >= SHORTEST);
}

// The REDUCE whose position the kernel finds, or NULL.
static const sn_instr *sought_extreme(const sn_kernel *kernel, census counts) {
    const sn_instr *least = counts.last_reduction, *choice = operand(kernel, least, 0);
    if (counts.reductions != 2 || least->op != sn_op_minimum || least->type != SN_I32) return NULL;
    if (!is_op(choice, SN_I_MAP, sn_op_where) || kernel->sizes[kernel->row_rank] > INT32_MAX) return NULL;
    const sn_instr *found = operand(kernel, choice, 0), *otherwise = operand(kernel, choice, 2);
    const int position = position_size(kernel, operand(kernel, choice, 1));
    if (!position || otherwise->kind != SN_I_CONST || otherwise->constant.i32 != INT32_MAX) return NULL;

    const bool tests_nan = is_op(found, SN_I_MAP, sn_op_bit_or);
    const sn_instr *equal = tests_nan ? operand(kernel, found, 0) : found;
    if (!is_op(equal, SN_I_MAP, sn_op_eq) || counts.varying != 3 + position + 2 * tests_nan) return NULL;
    const int x = equal->args[0];
    const sn_instr *load = &kernel->instrs[x], *extreme = operand(kernel, equal, 1);
    if (!can_search(kernel, load) || tests_nan != sn_is_float(load->type)) return NULL;
    const sn_instr *nan = tests_nan ? operand(kernel, found, 1) : NULL;
    if (nan && (!is_op(nan, SN_I_MAP, sn_op_ne) || nan->args[0] != x || nan->args[1] != x)) return NULL;
    const bool is_extreme = is_op(extreme, SN_I_REDUCE, sn_op_maximum) || is_op(extreme, SN_I_REDUCE, sn_op_minimum);
    return is_extreme && extreme->args[0] == x ? extreme : NULL;
}

static bool is_read(const sn_kernel *kernel, ptrdiff_t value) {
    for (int i = 0; i < kernel->instr_count; i++) {
        int inputs[SN_MAX_INPUTS];
        for (int n = sn_instr_inputs(kernel, &kernel->instrs[i], inputs); n-- > 0;)
            if (inputs[n] == value) return true;
    }
    return false;
}

static sn_status plan_batches(sn_cpu_whole_rows *whole, const sn_cpu_lanes *lanes) {
    const int along = whole->epilogue.rank, size = (int)sn_element_size(whole->dtype);
    const int64_t *strides = whole->rows[0].access->strides;
    whole->batch = SN_CPU_SEARCH_BATCH;
    if (strides[along - 1] == 1) return SN_OK;
    const int64_t bytes = SN_CPU_TURNED_BYTES / whole->length / SN_CPU_LINE * SN_CPU_LINE;
    whole->batch = sn_least(bytes / size, SN_CPU_SEARCH_BATCH);
    whole->turn = (sn_cpu_step){.work = lanes->copy,
                                .out = {0, whole->batch * size, size},
                                .in = {{1, strides[along] * size, strides[along - 1] * size}},
                                .size = size};
    if (!lanes->shuffles) return SN_OK;
    const int vector_bytes = lanes->count * sn_cpu_lane_bytes(whole->dtype);
    return sn_cpu_plan_shuffle(&whole->turn, vector_bytes, whole->length,
                               sn_least(whole->batch, whole->epilogue.sizes[along - 1]));
}

// The search takes the place of the row's load, and whatever else wants the extreme loads it from its position.
static sn_cpu_whole_rows *as_search(const sn_kernel *kernel, const sn_instr *least, const sn_instr *extreme,
                                    const sn_cpu_level *level) {
    sn_cpu_whole_rows *whole = begin_epilogue(kernel);
    if (!whole) return NULL;
    const int search = extreme->args[0];
    const sn_instr *load = &kernel->instrs[search];
    whole->phrase = "searches";
    const sn_cpu_lanes *lanes = sn_cpu_lanes_for(level, sn_cpu_lane_bytes(load->type));
    whole->work = lanes->search;
    whole->dtype = load->type;
    whole->seeks_least = extreme->op == sn_op_minimum;
    whole->rows[0].access = &kernel->accesses[load->access];
    if (goes_side_by_side(kernel, whole->rows[0].access) && plan_batches(whole, lanes) != SN_OK) {
        sn_cpu_free_whole_rows(whole);
        return NULL;
    }
    const uint32_t dims = make_product(whole, search, SN_I32)->dims;

    sn_instr *position = &whole->instrs[least - kernel->instrs], *value = &whole->instrs[extreme - kernel->instrs];
    *position = (sn_instr){SN_I_MAP, SN_I32, sn_op_minimum, {search, search, SN_NONE}, .access = SN_NONE, .dims = dims};
    *value = blank;
    if (!is_read(&whole->epilogue, extreme - kernel->instrs)) return whole;
    if (whole->rows[0].access->strides[kernel->row_rank] != 1) { // a position is then no shift
        sn_cpu_free_whole_rows(whole);
        return NULL;
    }
    *value = *load;
    value->dims = dims;
    ((sn_access *)&whole->epilogue.accesses[load->access])->shift = search;
    return whole;
}

sn_cpu_whole_rows *sn_cpu_find_whole_rows(const sn_kernel *kernel, const sn_cpu_level *level) {
    if (kernel->row_rank > 2 || kernel->rank != kernel->row_rank + 1) return NULL;
    const census counts = take_census(kernel);
    if (!counts.last_reduction) return NULL;
    const sn_instr *extreme = sought_extreme(kernel, counts);
    if (extreme) return as_search(kernel, counts.last_reduction, extreme, level);
    bag_form bag;
    if (kernel->row_rank == 2)
        return is_sum_of_rows(kernel, counts, &bag) ? as_sums_of_rows(kernel, counts.last_reduction, bag, level) : NULL;
    if (kernel->sizes[kernel->row_rank] < SHORTEST) return NULL;
    return is_inner_product(kernel, counts, level) ? as_inner_products(kernel, counts.last_reduction, level) : NULL;
}

void sn_cpu_free_whole_rows(sn_cpu_whole_rows *whole) {
    if (whole) free(whole->turn.shuffle);
    free(whole);
}
