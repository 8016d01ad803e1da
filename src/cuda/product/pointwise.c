// Generates the functions of pointwise.h. Pointers, numbers and steps other than 0 and 1 are arguments, so that one
// compiled kernel serves every size.
#include "cuda/product/pointwise.h"

#include <stdlib.h>

#include "cuda/emit.h"
#include "cuda/fault.h"

// The first word is where to report a bad index. Then come an origin and two steps for each access, and each PARAM.
enum { RUN = 4, WIDEST_ACCESS = 16, FAULT_WORDS = 1, ACCESS_WORDS = 3 };

// Limits on a patch of the tiled kernel's epilogue, which keep it in registers and quick to compile.
enum { MOST_ROWS = 8, MOST_REGISTERS = 48, MOST_COST = 256, RANDOM_COST = 64 };

void sn_matrix_reader_init(sn_matrix_reader *reader, sn_dtype dtype, const int64_t sizes[2], const sn_access *access) {
    *reader = (sn_matrix_reader){
        .kernel = {.rank = 2,
                   .row_rank = 2,
                   .sizes = {sizes[0], sizes[1]},
                   .instr_count = 2,
                   .access_count = 2,
                   .instrs = reader->instrs,
                   .accesses = reader->accesses},
        .instrs = {{.kind = SN_I_LOAD, .type = dtype, .args = {SN_NONE, SN_NONE, SN_NONE}, .access = 0, .dims = 3},
                   {.kind = SN_I_STORE, .type = dtype, .args = {0, SN_NONE, SN_NONE}, .access = 1, .dims = 3}},
        .accesses = {*access, *access},
    };
}

int sn_pointwise_contiguous_dim(const sn_kernel *kernel, sn_instr_kind kind) {
    for (int i = 0; i < kernel->instr_count; i++) {
        if (kernel->instrs[i].kind != kind) continue;
        const int64_t *strides = kernel->accesses[kernel->instrs[i].access].strides;
        if (strides[0] && strides[1]) return strides[0] == 1 && strides[1] != 1 ? 0 : 1;
    }
    return 1;
}

static const sn_access *access_of(const sn_pointwise *work, const sn_instr *instr) {
    return &work->kernel->accesses[instr->access];
}

// Whether its address, or whether it happens at all, depends on a value.
static bool is_indirect(const sn_access *access) {
    return access->shift != SN_NONE || access->guard != SN_NONE;
}

static bool is_wide(const sn_pointwise *work, const sn_instr *instr) {
    const sn_access *access = access_of(work, instr);
    int run_bytes = RUN * (int)sn_element_size(instr->type);
    return work->whole_runs && !is_indirect(access) && access->strides[work->column_dim] == 1 &&
           access->strides[1 - work->column_dim] % RUN == 0 &&
           access->align >= (run_bytes < WIDEST_ACCESS ? run_bytes : WIDEST_ACCESS);
}

sn_pointwise sn_pointwise_of(const sn_kernel *kernel, bool is_operand, int column_dim) {
    sn_pointwise work = {kernel, is_operand, column_dim, kernel->sizes[column_dim] % RUN == 0};
    bool gains = is_operand;
    for (int i = 0; i < kernel->instr_count; i++)
        gains = gains || (kernel->instrs[i].kind == SN_I_STORE && is_wide(&work, &kernel->instrs[i]));
    work.whole_runs = work.whole_runs && gains;
    return work;
}

int sn_pointwise_words(const sn_pointwise *work) {
    int words = FAULT_WORDS + ACCESS_WORDS * work->kernel->access_count;
    for (int i = 0; i < work->kernel->instr_count; i++) words += work->kernel->instrs[i].kind == SN_I_PARAM;
    return words;
}

// An operand's STORE only names a value.
static bool uses_access(const sn_pointwise *work, const sn_instr *instr) {
    return instr->access != SN_NONE && !(work->is_operand && instr->kind == SN_I_STORE);
}

static const char *register_type(const sn_instr *instr) {
    return sn_emit_type(sn_register_type(instr->type));
}

// What an access's offset and strides are multiplied by: views step in bytes.
static int unit_of(const sn_pointwise *work, const sn_instr *instr) {
    return access_of(work, instr)->buffer == SN_NONE ? 1 : (int)sn_element_size(instr->type);
}

// The step between rows for axis 0, and between columns for axis 1.
static int64_t step_of(const sn_pointwise *work, const sn_instr *instr, int axis) {
    return access_of(work, instr)->strides[axis ? work->column_dim : 1 - work->column_dim] * unit_of(work, instr);
}

static void add_map(sn_text *out, const sn_pointwise *work, int index, int first_word) {
    const sn_instr *instr = &work->kernel->instrs[index];
    int word = first_word + FAULT_WORDS + ACCESS_WORDS * instr->access;
    bool narrow = llabs(step_of(work, instr, 0)) <= INT32_MAX && llabs(step_of(work, instr, 1)) <= INT32_MAX;
    const char *step_type = narrow ? "i32" : "i64";
    if (access_of(work, instr)->buffer == SN_NONE)
        sn_text_add(out, "        const sn_map<%s>", step_type);
    else
        sn_text_add(out, "        const sn_view<%s, %s, %s>", sn_emit_type(instr->type),
                    is_wide(work, instr) ? "true" : "false", step_type);
    sn_text_add(out, " map%d = {arguments.words[%d]", index, word);
    for (int axis = 0; axis < 2; axis++) {
        int64_t step = step_of(work, instr, axis);
        if (step == 0 || step == unit_of(work, instr))
            sn_text_add(out, ", %d", (int)step);
        else
            sn_text_add(out, ", (%s)arguments.words[%d]", step_type, word + 1 + axis);
    }
    sn_text_add(out, "};\n");
}

static bool is_loaded_ahead(const sn_pointwise *work, const sn_instr *instr) {
    return instr->kind == SN_I_LOAD && !is_indirect(access_of(work, instr));
}

// A load that is the same for every row is kept once.
static bool varies_by_row(const sn_pointwise *work, const sn_instr *instr) {
    return step_of(work, instr, 0) != 0;
}

int sn_pointwise_rows(const sn_pointwise *work) {
    // The registers that each point takes: its sum, and each load twice, since the next patch's are on their way.
    int registers = 1, cost = 0;
    for (int i = 0; i < work->kernel->instr_count; i++) {
        const sn_instr *instr = &work->kernel->instrs[i];
        if (is_loaded_ahead(work, instr) && varies_by_row(work, instr))
            registers += instr->type == SN_F64 || instr->type == SN_I64 ? 4 : 2;
        cost += instr->kind == SN_I_MAP ? instr->op->cost : instr->kind == SN_I_RANDOM ? RANDOM_COST : 1;
    }
    int rows = work->whole_runs ? MOST_ROWS : MOST_ROWS / 2;
    while (rows > 1 && (rows * RUN * registers > MOST_REGISTERS || rows * cost > MOST_COST)) rows /= 2;
    return rows;
}

static void add_shift(sn_text *out, const sn_access *access) {
    sn_text_add(out, access->shift == SN_NONE ? "0" : "v%d", access->shift);
}

static void add_load(sn_text *out, const sn_pointwise *work, int index) {
    const sn_instr *instr = &work->kernel->instrs[index];
    const sn_access *access = access_of(work, instr);
    if (is_loaded_ahead(work, instr)) {
        sn_text_add(out, "sn_widen(in%d[%s].get(e))", index, varies_by_row(work, instr) ? "r" : "0");
        return;
    }
    if (access->guard != SN_NONE) sn_text_add(out, "!v%d ? 0 : ", access->guard);
    sn_text_add(out, "sn_widen(map%d.at(patch, r, e)[", index);
    add_shift(out, access);
    sn_text_add(out, "])");
}

// *param_word counts the PARAMs off.
static void add_statement(sn_text *out, const sn_pointwise *work, int index, int *param_word) {
    const sn_instr *instr = &work->kernel->instrs[index];
    const int *args = instr->args;
    if (instr->kind == SN_I_STORE) {
        if (work->is_operand)
            sn_text_add(out, "values[r][e] = v%d", args[0]);
        else
            sn_text_add(out, "out%d[e] = v%d", index, args[0]);
        return;
    }
    sn_text_add(out, "const %s v%d = ", register_type(instr), index);
    switch (instr->kind) {
    case SN_I_PRODUCT: sn_text_add(out, "values[r][e]"); break;
    case SN_I_PARAM:
        sn_text_add(out, "sn_number<%s>(arguments.words[%d])", register_type(instr), (*param_word)++);
        break;
    case SN_I_LOAD: add_load(out, work, index); break;
    case SN_I_INDEX: sn_text_add(out, "map%d.of(patch, r, e)", index); break;
    case SN_I_RANDOM:
        sn_text_add(out, "sn_random<%s>(v%d, (u64)v%d + map%d.of(patch, r, e) + ", register_type(instr), args[0],
                    args[1], index);
        add_shift(out, access_of(work, instr));
        sn_text_add(out, ", %d)", instr->param);
        break;
    default: {
        char names[3][16];
        for (int i = 0; i < 3; i++) snprintf(names[i], sizeof names[i], "v%d", args[i]);
        sn_emit_value(out, instr, (const char *[]){names[0], names[1], names[2]});
    }
    }
}

static void add_load_method(sn_text *out, const sn_pointwise *work, int first_word) {
    const sn_kernel *kernel = work->kernel;
    sn_text members = {0};
    sn_text_add(out, "    __forceinline__ void load(const sn_arguments &arguments, const sn_patch<ROWS> &patch) {\n");
    for (int i = 0; i < kernel->instr_count; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        if (!is_loaded_ahead(work, instr)) continue;
        const char *rows = varies_by_row(work, instr) ? "ROWS" : "1";
        sn_text_add(&members, "    sn_loaded_run<%s, %s> in%d[%s];\n", sn_emit_type(instr->type),
                    is_wide(work, instr) ? "true" : "false", i, rows);
        add_map(out, work, i, first_word);
        sn_text_add(out, "#pragma unroll\n        for (int r = 0; r < %s; r++) map%d.load(in%d[r], patch, r);\n", rows,
                    i, i);
    }
    sn_text_add(out, "    }\n");
    sn_text_add_text(out, &members);
    sn_text_free(&members);
}

static void add_apply_method(sn_text *out, const sn_pointwise *work, int first_word) {
    const sn_kernel *kernel = work->kernel;
    bool checks = sn_kernel_has(kernel, SN_I_BOUND);
    sn_text_add(out, "    __forceinline__ void apply(const sn_arguments &arguments, const sn_patch<ROWS> &patch,\n"
                     "                               sn_real (&values)[ROWS][SN_RUN]) const {\n");
    if (checks) sn_text_add(out, "        sn_fault fault;\n");
    for (int i = 0; i < kernel->instr_count; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        if (!uses_access(work, instr) || is_loaded_ahead(work, instr)) continue;
        add_map(out, work, i, first_word);
        if (instr->kind == SN_I_STORE) sn_text_add(out, "        %s out%d[SN_RUN] = {};\n", register_type(instr), i);
    }

    sn_text_add(out, "#pragma unroll\n        for (int r = 0; r < ROWS; r++) {\n"
                     "#pragma unroll\n            for (int e = 0; e < SN_RUN; e++) {\n");
    if (checks) sn_text_add(out, "                if (!patch.live(r, e)) continue;\n");
    int param_word = first_word + FAULT_WORDS + ACCESS_WORDS * kernel->access_count;
    for (int i = 0; i < kernel->instr_count; i++) {
        sn_text_add(out, "                ");
        add_statement(out, work, i, &param_word);
        sn_text_add(out, ";\n");
    }
    sn_text_add(out, "            }\n");
    for (int i = 0; i < kernel->instr_count && !work->is_operand; i++)
        if (kernel->instrs[i].kind == SN_I_STORE) sn_text_add(out, "            map%d.store(patch, r, out%d);\n", i, i);
    sn_text_add(out, "        }\n");
    if (checks) sn_text_add(out, "        fault.report((void *)arguments.words[%d]);\n", first_word);
    sn_text_add(out, "    }\n");
}

void sn_pointwise_emit(sn_text *out, const sn_pointwise *work, const char *name, int first_word) {
    sn_text_add(out, "template <int ROWS> struct %s {\n    static constexpr bool WHOLE_RUNS = %s;\n", name,
                work->whole_runs ? "true" : "false");
    add_load_method(out, work, first_word);
    add_apply_method(out, work, first_word);
    sn_text_add(out, "};\n");
}

sn_status sn_pointwise_bind(const sn_pointwise *work, void *const *buffers, const sn_value *params, int64_t *words) {
    const sn_kernel *kernel = work->kernel;
    int param_word = FAULT_WORDS + ACCESS_WORDS * kernel->access_count;
    for (int i = 0; i < kernel->instr_count; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        if (instr->kind == SN_I_PARAM) words[param_word++] = params[instr->param].i64;
        if (instr->kind == SN_I_BOUND) {
            CUdeviceptr record;
            SN_TRY(sn_fault_address(&record));
            words[0] = (int64_t)record;
        }
        if (!uses_access(work, instr)) continue;
        const sn_access *access = access_of(work, instr);
        int64_t *own = &words[FAULT_WORDS + ACCESS_WORDS * instr->access];
        own[0] = access->offset * unit_of(work, instr);
        if (access->buffer != SN_NONE) own[0] += (intptr_t)buffers[access->buffer];
        own[1] = step_of(work, instr, 0);
        own[2] = step_of(work, instr, 1);
    }
    return SN_OK;
}
