// From a draft to a kernel: dead instructions go, and dimensions are ordered as memory is and collapsed.
#include <stdlib.h>
#include <string.h>

#include "plan/lower/lowering.h"

void sn_draft_spread(const sn_draft *draft, bool *live) {
    sn_kernel view = {.accesses = draft->accesses};
    for (int i = draft->instr_count; i-- > 0;) {
        int inputs[SN_MAX_INPUTS];
        for (int n = live[i] ? sn_instr_inputs(&view, &draft->instrs[i], inputs) : 0; n-- > 0;) live[inputs[n]] = true;
    }
}

static bool writes_what_is_there(const sn_draft *draft, const sn_instr *store) {
    const sn_instr *value = &draft->instrs[store->args[0]];
    if (value->kind != SN_I_LOAD || value->type != store->type) return false;
    const sn_access *from = &draft->accesses[value->access];
    const sn_access *to = &draft->accesses[store->access];
    return from->buffer == to->buffer && from->offset == to->offset && from->shift == SN_NONE &&
           from->guard == SN_NONE && from->layout == SN_DENSE &&
           memcmp(from->strides, to->strides, sizeof to->strides) == 0;
}

// Marks the live instructions, and returns the dimensions that are left.
static uint32_t find_live(const sn_draft *draft, const bool *needed, bool *live, uint32_t *reduced) {
    uint32_t all = (1U << draft->space.rank) - 1;
    bool by_element = false;
    bool by_row = false;
    for (int i = 0; i < draft->store_count; i++) {
        if (draft->stores[i] == SN_NONE) continue;
        const sn_instr *store = &draft->instrs[draft->stores[i]];
        const sn_access *access = &draft->accesses[store->access];
        if (!needed[access->buffer] || writes_what_is_there(draft, store)) continue;
        live[draft->stores[i]] = true;
        *(sn_moving_dims(access->strides) == all ? &by_element : &by_row) = true;
    }
    sn_draft_spread(draft, live);

    *reduced = draft->space.reduced;
    int reduce = SN_NONE;
    for (int i = draft->instr_count; i-- > 0;) {
        if (draft->instrs[i].kind != SN_I_REDUCE) continue;
        if (live[i]) return all;
        reduce = i;
    }
    // Later statements have replaced every reduction. Stores of both kinds still need one to tell rows by.
    if (by_element && by_row) {
        live[reduce] = true;
        sn_draft_spread(draft, live);
        return all;
    }
    *reduced = 0;
    return by_row ? all & ~draft->space.reduced : all;
}

typedef struct layout {
    int instr_count, access_count;
    sn_instr *instrs;
    sn_access *accesses;
    int64_t weights[SN_MAX_ACCESSES]; // how much each access counts when dimensions are ordered
} layout;

static int renumbered(const int *positions, int value) {
    return value == SN_NONE ? SN_NONE : positions[value];
}

static void copy_live(const sn_draft *draft, const bool *live, uint32_t reduced, layout *to) {
    int positions[SN_MAX_INSTRS];
    for (int i = 0; i < draft->instr_count; i++) {
        if (!live[i]) continue;
        sn_instr instr = draft->instrs[i];
        for (int a = 0; a < 3; a++) instr.args[a] = renumbered(positions, instr.args[a]);
        if (instr.access != SN_NONE) {
            sn_access access = draft->accesses[instr.access];
            access.shift = renumbered(positions, access.shift);
            access.guard = renumbered(positions, access.guard);
            instr.access = to->access_count++;
            to->accesses[instr.access] = access;
            // Memory before indices, wide accesses first; then a map follows its stores, and a reduction its loads.
            bool leads = instr.kind == (reduced ? SN_I_LOAD : SN_I_STORE);
            to->weights[instr.access] =
                access.buffer == SN_NONE ? 0 : 2 + 2 * __builtin_popcount(sn_moving_dims(access.strides)) + leads;
        }
        positions[i] = to->instr_count;
        to->instrs[to->instr_count++] = instr;
    }
}

// Whether dimension a should go outside dimension b, as the weightiest access that moves along both has it.
static bool is_slower(const layout *kernel, int a, int b) {
    int64_t weight = -1;
    bool slower = false;
    for (int i = 0; i < kernel->access_count; i++) {
        int64_t first = llabs(kernel->accesses[i].strides[a]);
        int64_t second = llabs(kernel->accesses[i].strides[b]);
        if (!first || !second || first == second || kernel->weights[i] <= weight) continue;
        weight = kernel->weights[i];
        slower = first > second;
    }
    return slower;
}

static bool can_merge(const layout *kernel, int outer, int inner, int64_t inner_size) {
    for (int i = 0; i < kernel->access_count; i++)
        if (kernel->accesses[i].strides[outer] != kernel->accesses[i].strides[inner] * inner_size) return false;
    return true;
}

bool sn_draft_has_even_rows(const sn_draft *draft) {
    const layout code = {.access_count = draft->access_count, .accesses = draft->accesses};
    for (int d = 1; d < draft->space.rank - 1; d++)
        if (!can_merge(&code, d - 1, d, draft->space.dims[d].size)) return false;
    return true;
}

// Appends a set of the space's dimensions to the kernel's, and to `sources` the one whose strides each takes.
static void arrange(const layout *code, const sn_space *space, uint32_t dims, sn_kernel *kernel, int *sources) {
    int order[SN_MAX_DIMS];
    int count = 0;
    for (int d = 0; d < space->rank; d++) {
        if (!(dims >> d & 1) || space->dims[d].size == 1) continue;
        int at = count++;
        for (; !space->fixed && at > 0 && is_slower(code, d, order[at - 1]); at--) order[at] = order[at - 1];
        order[at] = d;
    }
    for (int i = 0; i < count; i++) {
        int64_t size = space->dims[order[i]].size;
        const bool stays = space->fixed && i == count - 1;
        if (i == 0 || stays || !can_merge(code, order[i - 1], order[i], size)) kernel->sizes[kernel->rank++] = 1;
        kernel->sizes[kernel->rank - 1] *= size;
        sources[kernel->rank - 1] = order[i];
    }
}

static void find_dims_and_stages(const sn_kernel *kernel, sn_instr *instrs) {
    for (int i = 0; i < kernel->instr_count; i++) {
        sn_instr *instr = &instrs[i];
        int inputs[SN_MAX_INPUTS];
        for (int n = sn_instr_inputs(kernel, instr, inputs); n-- > 0;) {
            instr->dims |= instrs[inputs[n]].dims;
            if (instrs[inputs[n]].stage > instr->stage) instr->stage = instrs[inputs[n]].stage;
        }
        if (instr->access != SN_NONE) instr->dims |= sn_moving_dims(kernel->accesses[instr->access].strides);
        if (instr->kind == SN_I_PRODUCT) instr->dims = (1U << kernel->rank) - 1;
        if (instr->kind == SN_I_REDUCE) {
            instr->dims &= (1U << kernel->row_rank) - 1;
            instr->stage++;
        }
    }
}

sn_kernel sn_draft_finish(const sn_draft *draft, bool *needed, sn_arena *keep) {
    bool live[SN_MAX_INSTRS] = {0};
    uint32_t reduced;
    uint32_t dims = find_live(draft, needed, live, &reduced);
    layout code = {.instrs = SN_TAKE(keep, sn_instr, draft->instr_count),
                   .accesses = SN_TAKE(keep, sn_access, draft->access_count)};
    copy_live(draft, live, reduced, &code);

    sn_kernel kernel = {.instr_count = code.instr_count,
                        .access_count = code.access_count,
                        .instrs = code.instrs,
                        .accesses = code.accesses};
    int sources[SN_MAX_DIMS];
    arrange(&code, &draft->space, dims & ~reduced, &kernel, sources);
    kernel.row_rank = kernel.rank;
    arrange(&code, &draft->space, reduced, &kernel, sources);
    for (int i = 0; i < code.access_count; i++) {
        sn_access old = code.accesses[i];
        for (int d = 0; d < SN_MAX_DIMS; d++)
            code.accesses[i].strides[d] = d < kernel.rank ? old.strides[sources[d]] : 0;
    }
    find_dims_and_stages(&kernel, code.instrs);

    for (int i = 0; i < code.instr_count; i++)
        if (code.instrs[i].kind == SN_I_LOAD) needed[code.accesses[code.instrs[i].access].buffer] = true;
    return kernel;
}
