// Writing a schedule for people or as JSON.
#include <inttypes.h>
#include <stdlib.h>

#include <sinter/plan.h>

#include "plan/schedule.h"

enum { WHAT, HOW, CODE, SOURCE, TEXT_COUNT };

// A step in words.
typedef struct account {
    int launches;
    FILE *streams[TEXT_COUNT];
    char *texts[TEXT_COUNT];
    size_t lengths[TEXT_COUNT];
} account;

static const char *plural(int count) {
    return count == 1 ? "" : "s";
}

// "2 loads, 1 store: add tanh"
static void summarise_kernel(const sn_kernel *kernel, FILE *out) {
    static const char *const reductions[] = {
        [SN_OP_ADD] = "sum", [SN_OP_MUL] = "prod", [SN_OP_MAXIMUM] = "max", [SN_OP_MINIMUM] = "min"};
    static const char *const others[SN_I_STORE + 1] = {
        [SN_I_FMA] = "fma", [SN_I_FMS] = "fma", [SN_I_FNMA] = "fma", [SN_I_RANDOM] = "random", [SN_I_BOUND] = "gather"};
    enum { MOST_NAMES = 24 };
    int loads = 0;
    int stores = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        loads += kernel->instrs[i].kind == SN_I_LOAD;
        stores += kernel->instrs[i].kind == SN_I_STORE;
    }
    fprintf(out, "%d load%s, %d store%s", loads, plural(loads), stores, plural(stores));
    for (int i = 0, named = 0; i < kernel->instr_count && named <= MOST_NAMES; i++) {
        const sn_instr *instr = &kernel->instrs[i];
        const char *name = instr->kind == SN_I_REDUCE ? reductions[instr->op->id]
                           : instr->op                ? instr->op->name
                                                      : others[instr->kind];
        if (!name) continue;
        fprintf(out, "%s %s", named ? "" : ":", named < MOST_NAMES ? name : "...");
        named++;
    }
}

static void summarise_space(const sn_kernel *kernel, FILE *out) {
    if (kernel->rank == 0) fputc('1', out);
    for (int d = 0; d < kernel->rank; d++)
        fprintf(out, "%s%" PRId64,
                d == kernel->row_rank ? d ? " reducing " : "reducing "
                : d                   ? "x"
                                      : "",
                kernel->sizes[d]);
}

static void summarise_product(const sn_step *step, FILE *out) {
    const sn_product *product = &step->fused.product;
    fprintf(out, "%s m=%" PRId64 " n=%" PRId64 " k=%" PRId64, sn_dtype_name(product->dtype), product->m, product->n,
            product->k);
    if (product->batches > 1) fprintf(out, ", %" PRId64 " batches", product->batches);
    if (product->a.by_columns) fputs(", a transposed", out);
    if (product->b.by_columns) fputs(", b transposed", out);
    if (step->kind == SN_STEP_BLAS && step->beta != SN_NONE) fputs(", added to the destination", out);
}

static void summarise_sparse(const sn_sparse_product *product, FILE *out) {
    fprintf(out, "%s m=%" PRId64 " n=%" PRId64 " k=%" PRId64, sn_dtype_name(product->dtype), product->m, product->n,
            product->k);
    if (product->values == SN_NONE) fputs(", a pattern", out);
    if (product->ordered) fputs(", transposed", out);
    if (product->occupied_only) fputs(", only in rows that have entries", out);
    fputs(", with an epilogue of ", out);
    summarise_kernel(product->epilogue, out);
}

const char *sn_step_engine(const sn_step *step) {
    static const char *const routines[] = {[SN_GEMM] = "gemm", [SN_GEMV] = "gemv", [SN_GER] = "ger",
                                           [SN_SPMV] = "spmv", [SN_TPMV] = "tpmv", [SN_SPR] = "spr"};
    static const char *const others[] = {[SN_STEP_KERNEL] = "fused",
                                         [SN_STEP_FUSED_PRODUCT] = "gemm",
                                         [SN_STEP_SPARSE_PRODUCT] = "sparse",
                                         [SN_STEP_SCATTER] = "scatter"};
    return step->kind == SN_STEP_BLAS ? routines[step->fused.product.routine] : others[step->kind];
}

static sn_status write_account(const sn_step *step, sn_device device, bool source, account *a) {
    FILE *what = a->streams[WHAT];
    FILE *how = a->streams[HOW];
    FILE *code = source ? a->streams[SOURCE] : NULL;
    if (source && step->kernel.instr_count) sn_kernel_print(&step->kernel, a->streams[CODE]);
    switch (step->kind) {
    case SN_STEP_KERNEL:
        summarise_space(&step->kernel, what);
        fputs(", ", what);
        summarise_kernel(&step->kernel, what);
        return sn_engine_of(device)->describe(&step->kernel, device, how, code);
    case SN_STEP_BLAS:
        summarise_product(step, what);
        if (step->fused.product.has_bias) fputs(", plus a bias", what);
        if (step->fused.product.rectifies) fputs(", then relu", what);
        fputs(device == SN_CPU                    ? (step->blas == &sn_openblas ? "OpenBLAS" : sn_simd())
              : sn_is_layer(&step->fused.product) ? "cuBLASLt"
                                                  : "cuBLAS",
              how);
        return SN_OK;
    case SN_STEP_FUSED_PRODUCT:
        summarise_product(step, what);
        fputs(", with an epilogue of ", what);
        summarise_kernel(&step->kernel, what);
        return sn_fuser_of(device)->describe(&step->fused, device, step->align[0], step->align[1], how, code,
                                             &a->launches);
    case SN_STEP_SPARSE_PRODUCT:
        summarise_sparse(&step->sparse, what);
        return sn_sparse_engine_of(device)->describe(&step->sparse, device, how, code);
    default:
        fprintf(what, "%" PRId64 " positions, %" PRId64 " elements each", step->scatter.count,
                sn_shape_count(step->scatter.rank, step->scatter.sizes));
        fputs(step->scatter.add ? "repeated positions add up" : "the last of a repeated position wins", how);
        return SN_OK;
    }
}

static void write_json_member(FILE *out, const char *name, const char *text) {
    if (!text || !*text) return;
    fprintf(out, ", \"%s\": \"", name);
    for (; *text; text++) {
        if (*text == '\n')
            fputs("\\n", out);
        else if (*text == '"' || *text == '\\')
            fprintf(out, "\\%c", *text);
        else
            fprintf(out, (unsigned char)*text < ' ' ? "\\u%04x" : "%c", *text);
    }
    fputc('"', out);
}

static void write_step(const sn_step *step, int number, const account *a, unsigned flags, FILE *out) {
    if (flags & SN_EXPLAIN_JSON) {
        fprintf(out, "%s\n  {\"engine\": \"%s\", \"launches\": %d", number > 1 ? "," : "", sn_step_engine(step),
                a->launches);
        write_json_member(out, "work", a->texts[WHAT]);
        write_json_member(out, "strategy", a->texts[HOW]);
        write_json_member(out, "choice", step->choice);
        write_json_member(out, "reason", step->reason);
        write_json_member(out, "kernel", a->texts[CODE]);
        write_json_member(out, "source", a->texts[SOURCE]);
        fputc('}', out);
        return;
    }
    fprintf(out, "%d. %s: %s\n   %s\n", number, sn_step_engine(step), a->texts[WHAT], a->texts[HOW]);
    if (step->choice) fprintf(out, "   chosen because %s\n", step->choice);
    if (number > 1) fprintf(out, "   a step of its own because %s\n", step->reason);
    for (int text = CODE; text <= SOURCE; text++)
        if (a->lengths[text]) fprintf(out, "\n%s\n", a->texts[text]);
}

// Whether all that was written has reached the text.
static bool close_text(account *a, int which) {
    if (!a->streams[which]) return false;
    bool written = !ferror(a->streams[which]);
    return fclose(a->streams[which]) == 0 && written && a->texts[which];
}

// A pass in pieces is told by its largest. Moves *position past them all.
static sn_status explain_pass(const sn_schedule *schedule, int *position, int number, unsigned flags, FILE *out) {
    account a = {.launches = 1};
    bool complete = true;
    for (int i = 0; i < TEXT_COUNT; i++) {
        a.streams[i] = open_memstream(&a.texts[i], &a.lengths[i]);
        complete &= a.streams[i] != NULL;
    }
    const sn_step *first = &schedule->steps.at[*position];
    const sn_step *step = first;
    int pieces = 0;
    for (; *position < schedule->steps.count && first[pieces].pass == first->pass; ++*position, pieces++)
        if (sn_kernel_points(&first[pieces].kernel) > sn_kernel_points(&step->kernel)) step = &first[pieces];
    if (schedule->device != SN_CPU && pieces > 1) a.launches = pieces;
    if (complete && pieces > 1) fprintf(a.streams[WHAT], "%d pieces, the largest ", pieces);
    sn_status status = complete ? write_account(step, schedule->device, flags & SN_EXPLAIN_SOURCE, &a) : SN_OK;
    for (int i = 0; i < TEXT_COUNT; i++) complete &= close_text(&a, i);
    if (status == SN_OK && !complete) status = sn_fail_memory();
    if (status == SN_OK) write_step(step, number, &a, flags, out);
    for (int i = 0; i < TEXT_COUNT; i++) free(a.texts[i]);
    return status;
}

sn_status sn_schedule_explain(const sn_schedule *schedule, unsigned flags, FILE *out) {
    int count = schedule->pass_count;
    if (flags & SN_EXPLAIN_JSON)
        fprintf(out, "{\"device\": \"%s\", \"temp_bytes\": %zu, \"steps\": [",
                schedule->device == SN_CPU ? "cpu" : "cuda", schedule->temp_bytes);
    else
        fprintf(out, "%d step%s on %s, with %zu bytes of temporaries\n", count, plural(count),
                sn_device_phrase(schedule->device).text, schedule->temp_bytes);
    for (int number = 1, position = 0; number <= count; number++)
        SN_TRY(explain_pass(schedule, &position, number, flags, out));
    if (flags & SN_EXPLAIN_JSON) fputs("\n]}\n", out);
    return ferror(out) ? sn_fail(SN_ERR_IO, NULL, "explain: the plan could not be written") : SN_OK;
}
