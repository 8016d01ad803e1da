#include "support/scenarios.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../src/io/dlpack_abi.h"
#include "support/harness.h"

enum { SIDE = 24, LARGE_SIDE = 768, MOST_MADE = 32 };

typedef struct run {
    scene *place;
    sn_device device;
    outcome seen;
    sn_tensor made[MOST_MADE];
    int made_count;
} run;

static bool check(run *r, sn_status status) {
    if (status != SN_OK && r->seen.status == SN_OK) {
        r->seen.status = status;
        snprintf(r->seen.message, sizeof r->seen.message, "%s", sn_error());
    }
    return status == SN_OK;
}

// Frees the tensor when the scenario ends.
static sn_tensor own(run *r, sn_tensor x) {
    check(r, sn_check(x));
    if (r->made_count == MOST_MADE) abort();
    return r->made[r->made_count++] = x;
}

static void digest(run *r, const void *data, size_t bytes) {
    // Words are enough for large results, whose sizes they divide.
    size_t step = bytes % sizeof(uint64_t) ? 1 : sizeof(uint64_t);
    for (size_t at = 0; at < bytes; at += step) {
        uint64_t word = 0;
        memcpy(&word, (const char *)data + at, step);
        r->seen.digest = (r->seen.digest ^ r->seen.digest >> 31 ^ word) * 0x100000001b3U + 1;
    }
}

// Adds a row-major, sparse or packed tensor's stored values to the digest.
static void observe(run *r, sn_tensor x) {
    sn_tensor values = x.layout == SN_DENSE ? x : sn_values(x);
    sn_tensor host = x.device == SN_CPU ? values : own(r, sn_clone_to(values, SN_CPU));
    if (check(r, sn_check(host))) digest(r, host.data, (size_t)sn_count(host) * sn_dtype_size(host.dtype));
}

static sn_tensor observed(run *r, sn_tensor fresh) {
    observe(r, own(r, fresh));
    return fresh;
}

// Inputs.

// Small integers, which also serve as indices.
static sn_tensor dense_input(sn_device device, sn_dtype dtype, sn_ints shape) {
    sn_tensor host = sn_empty_shaped(SN_CPU, dtype, shape.count, shape.at);
    for (int64_t i = 0, count = sn_count(host); i < count; i++) {
        int32_t value = (int32_t)(i * 7 % 11);
        if (dtype == SN_F32) ((float *)host.data)[i] = (float)value;
        if (dtype == SN_I32) ((int32_t *)host.data)[i] = value;
    }
    if (device == SN_CPU) return host;
    sn_tensor moved = sn_clone_to(host, device);
    sn_free(&host);
    return moved;
}

// One long row, many short ones and some empty, given out of order and with repeats.
static sn_tensor sparse_input(sn_device device) {
    enum { ENTRIES = 2 * SIDE };
    int32_t rows[ENTRIES], columns[ENTRIES];
    float values[ENTRIES];
    for (int i = 0; i < ENTRIES; i++) {
        rows[i] = i <= SIDE ? 3 : i * 2 % SIDE;
        columns[i] = i * 5 % SIDE;
        values[i] = (float)(i % 5 + 1);
    }
    return sn_csr_from_triplets(values, device, SN_F32, SIDE, SIDE, ENTRIES, rows, columns);
}

static sn_tensor packed_input(sn_device device) {
    sn_tensor dense = dense_input(device, SN_F32, SN_INTS(SIDE, SIDE)), packed = sn_to_packed(dense, SN_PACKED);
    sn_free(&dense);
    return packed;
}

static sn_tensor make_input(sn_device device, char name) {
    switch (name) {
    case 'A': return dense_input(device, SN_F32, SN_INTS(SIDE, SIDE));
    case 'L': return dense_input(device, SN_F32, SN_INTS(LARGE_SIDE, LARGE_SIDE));
    case 'X': return dense_input(device, SN_F32, SN_INTS(2, 3, 10, 10));
    case 'v': return dense_input(device, SN_F32, SN_INTS(SIDE));
    case 'i': return dense_input(device, SN_I32, SN_INTS(SIDE));
    case 'P': return packed_input(device);
    default: return sparse_input(device);
    }
}

static sn_tensor input(run *r, char name) {
    sn_tensor *kept = &r->place->inputs[(int)name];
    if (kept->data) return *kept;
    sn_tensor made = make_input(r->device, name);
    if (check(r, sn_check(made))) *kept = made;
    return made;
}

void scene_free(scene *place) {
    for (size_t i = 0; i < COUNT_OF(place->inputs); i++) sn_free(&place->inputs[i]);
}

// Formulas, which name their inputs and assign d.

static const char *const formulas[] = {
    "d = A[i] + 1",
    "d = tanh(A * 0.5 + v) + normal(1, 0, A)",
    "d = A; d = d.T + d",
    "t = A - mean(A, axis=1, keepdims=True); d = softmax(t / sqrt(var(A, axis=0) + 1), axis=1)",
    "d = argmax(A, axis=0) + concatenate((i[:4], pad(i[8:], (2, 2))))",
    "d = A; d[i] += A; d[i, i] = 3",
    "d = A; d[i[:, None], i] += A",
    "d = A @ A",
    "d = tanh(A @ A.T + v) @ v + outer(v, v)",
    "d = astype(A, f16) @ astype(A, f16) + 1",
    "d = reshape(X, (6, 10, 10)) @ X[0, 0]",
    "d = max_unpool(X, max_pool(X, 3, 3, 2), max_pool(X, 3, 3, 2), 3, 3, 2)",
    "d = sum(patch2col(pad_image(X, 1, 1), 3, 3, 1), axis=0)",
    "d = relu(S @ A + v)",
    "d = S.T @ v + A @ S",
    "d = S * (A @ A.T)",
    "d = P @ v + sum(S, axis=0)",
    "d = sum(L) + sum(L.T * L, axis=0)",
    "d = L; d = d.T + 1",
    "d = relu(L[:, :64] @ L[:64] + 1)",
};

static bool names(const char *text, char name) {
    for (const char *at = strchr(text, name); at; at = strchr(at + 1, name))
        if ((at == text || !isalnum((unsigned char)at[-1])) && !isalnum((unsigned char)at[1])) return true;
    return false;
}

static size_t bind_inputs(run *r, const char *text, sn_argument *arguments) {
    static const char *const all[] = {"A", "L", "X", "v", "i", "P", "S"};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (names(text, *all[i])) arguments[count++] = sn_bind(all[i], input(r, *all[i]));
    return count;
}

static void run_formula(run *r, const char *text) {
    sn_argument arguments[8];
    size_t count = bind_inputs(r, text, arguments), found;
    sn_result result;
    if (!check(r, sn_formula_results(&result, 1, &found, text, arguments, count, NULL))) return;
    sn_tensor d = own(r, sn_new_like(result.like));
    arguments[count] = sn_bind("d", d);
    check(r, sn_formula_array(text, arguments, count + 1, NULL));
    observe(r, d);
}

// The rest of the interface.

static void constructors(run *r) {
    observed(r, sn_ones(r->device, SN_F16, 5, 3));
    observed(r, sn_identity(r->device, SN_F64, 4));
    observed(r, sn_new_arange(r->device, SN_I64, 3, 40, 2));
    observed(r, sn_new_pinned(SN_U8, 100));
    observed(r, sn_new(r->device, SN_BOOL, 0));
}

static void copies_and_elements(run *r) {
    sn_tensor A = input(r, 'A'), host = own(r, sn_new(SN_CPU, SN_F64, SIDE, SIDE)), back = own(r, sn_new_like(A));
    check(r, sn_copy(host, sn_transpose(A)));
    check(r, sn_copy(sn_flip(back), host));
    check(r, sn_put(back, 7, 1, 2));
    sn_tensor pinned = own(r, sn_new_pinned(SN_F32, SIDE, SIDE));
    check(r, sn_copy_async(pinned, back));
    check(r, sn_sync());
    observe(r, pinned);
    double numbers[2] = {0};
    check(r, sn_get(A, &numbers[0], 2, 3));
    check(r, sn_item(sn_sum(back), &numbers[1]));
    digest(r, numbers, sizeof numbers);
}

SN_BINARY_OP(blend, x > y ? x : (x + y) / 2);

// Often enough for a GPU to record it as a graph and replay that.
static void prepared_plans(run *r) {
    sn_tensor A = input(r, 'A'), d = own(r, sn_new_like(A));
    sn_plan *plan;
    if (!check(r, sn_prepare(&plan, sn_set(d, sn_binary(blend, sn_transpose(d), sn_mul(A, sn_as("rate", 0.5)))))))
        return;
    for (int i = 0; i < 11; i++) check(r, sn_plan_run(plan, sn_as("rate", 2.0)));
    sn_plan_free(plan);
    if (check(r, sn_prepare_formula(&plan, "d += A", d, A))) check(r, sn_plan_run(plan));
    sn_plan_free(plan);
    observe(r, d);
}

static void blas_products(run *r) {
    sn_tensor A = input(r, 'A');
    sn_set_products(SN_PRODUCTS_BLAS);
    observed(r, sn_eval(sn_dot(A, A)));
    observed(r, sn_eval(sn_relu(sn_add(sn_dot(A, A), input(r, 'v')))));
    sn_set_products(SN_PRODUCTS_AUTO);
}

static void unfused_statements(run *r) {
    sn_set_fusion(false);
    observed(r, sn_eval(sn_neg(sn_abs(input(r, 'v')))));
    sn_set_fusion(true);
}

// Large enough to outgrow every first buffer, and to be too old to use without being listed as a root.
static void kept_and_long_expressions(run *r) {
    sn_tensor v = input(r, 'v');
    sn_expr e = sn_lazy(v);
    for (int i = 0; i < 40; i++) e = sn_add(e, v);
    sn_expr kept = sn_keep(e), old = sn_neg(v);
    for (int i = 0; i < 2100; i++) (void)sn_temp();
    observed(r, sn_eval(sn_add(kept, old)));
    check(r, sn_release(kept));
}

// The pool of nodes comes round, and must find out which are still needed.
static void expression_in_use_for_long(run *r) {
    sn_expr e = sn_neg(input(r, 'v'));
    for (int i = 1; i < 70000; i++) (void)(i % 10000 ? sn_temp() : sn_abs(e));
    observed(r, sn_eval(e));
}

static void sparse_construction(run *r) {
    static const int32_t columns[] = {4, 1, 4, 0};
    static const float values[] = {1, 2, 3, 4};
    sn_sparse_builder *builder = sn_sparse_begin(SN_F32, 5, true);
    for (int row = 0; row < 40; row++) check(r, sn_sparse_append_row(builder, values, row % 5, columns));
    sn_tensor built = observed(r, sn_sparse_finish(builder, r->device));
    sn_tensor offsets = sn_sparse_offsets(built), indices = sn_sparse_indices(built);
    if (r->seen.status != SN_OK) return;
    sn_tensor wrapped =
        own(r, sn_tensor_wrap_sparse(SN_CSR, built.data, true, r->device, SN_F32, 40, 5, sn_stored_count(built),
                                     offsets.data, offsets.dtype, indices.data, NULL));
    observed(r, sn_clone(wrapped));
    observed(r, sn_sparse_like(built, SN_F64));
}

static void unsorted_sparse_arrays(run *r) {
    static const int32_t offsets[] = {0, 3, 3, 4}, indices[] = {2, 0, 2, 1};
    sn_tensor host = own(r, sn_wrap_csr(SN_NO_VALUES, SN_CPU, SN_F32, 3, 3, 4, offsets, indices));
    observed(r, sn_to_dense(own(r, sn_clone_to(host, r->device))));
}

static void sparse_conversions(run *r) {
    sn_tensor S = input(r, 'S');
    observed(r, sn_to_csc(S));
    observed(r, sn_to_csr(sn_transpose(input(r, 'A'))));
    observed(r, sn_to_dense(S));
    observed(r, sn_clone_to(S, SN_CPU));
    observed(r, sn_sparse_coalesce(sn_sparse_pattern(S)));
}

static void sparse_selections(run *r) {
    sn_tensor S = input(r, 'S');
    observed(r, sn_sparse_resize(S, 10, 30));
    observed(r, sn_sparse_take_rows(S, input(r, 'i')));
    sn_tensor values = own(r, sn_new(r->device, SN_F32, SIDE, 2)), columns = own(r, sn_new(r->device, SN_I32, SIDE, 2));
    check(r, sn_sparse_top_k(values, columns, S));
    observe(r, values);
    observe(r, columns);
    float element = 0;
    check(r, sn_get(S, &element, 3, 5));
    digest(r, &element, sizeof element);
}

static void packed_matrices(run *r) {
    sn_tensor P = sn_new_packed(r->device, SN_F32, SN_PACKED, 10), v = input(r, 'v');
    check(r, sn_packed_set_unit(P));
    check(r, sn_packed_resize(&P, SIDE));
    check(r, sn_formula("P += outer(v, v)", P, v));
    observed(r, P);
}

static void dlpack(run *r) {
    struct DLManagedTensorVersioned *managed;
    if (!check(r, sn_to_dlpack(&managed, input(r, 'A')))) return;
    sn_tensor back = sn_from_dlpack(managed);
    if (sn_check(back) != SN_OK) managed->deleter(managed);
    observed(r, back);
}

// Adds what is written to the digest.
static void writing(run *r, void (*write)(run *r, FILE *out)) {
    FILE *out = tmpfile();
    if (!out) abort();
    write(r, out);
    rewind(out);
    char text[4096];
    for (size_t bytes; (bytes = fread(text, 1, sizeof text, out));) digest(r, text, bytes);
    fclose(out);
}

static void print_tensors(run *r, FILE *out) {
    check(r, sn_print(out, sn_transpose(input(r, 'A'))));
    check(r, sn_print(out, input(r, 'S')));
    check(r, sn_print(out, input(r, 'P')));
}

static void printing(run *r) {
    writing(r, print_tensors);
}

static void explain_plan(run *r, FILE *out) {
    // The CUDA generators run without a GPU too.
    sn_device device = TEST_HAVE_CUDA ? SN_CUDA : SN_CPU;
    sn_tensor A = sn_placeholder(device, SN_F32, 2048, 2048), v = sn_placeholder(device, SN_F32, SIDE);
    sn_tensor S = sn_placeholder_like(input(r, 'S'), device);
    sn_plan *plan;
    if (check(r, sn_prepare_formula(&plan, "A = softmax(tanh(A @ A), axis=1); v = exp(S @ v)", A, v, S)))
        check(r, sn_plan_explain(plan, SN_EXPLAIN_JSON | SN_EXPLAIN_SOURCE, out));
    sn_plan_free(plan);
}

static void explaining(run *r) {
    writing(r, explain_plan);
}

static void round_trip(run *r, sn_status (*save)(const char *path, sn_tensor x), sn_tensor x) {
    char path[] = "/tmp/sinter-scenario-XXXXXX";
    int file = mkstemp(path);
    if (file < 0) abort();
    close(file);
    if (check(r, save(path, x))) observed(r, sn_load(path, r->device));
    unlink(path);
}

sn_status save_kaldi_binary(const char *path, sn_tensor x) {
    return sn_save_kaldi(path, x, SN_KALDI_BINARY);
}

sn_status save_kaldi_text(const char *path, sn_tensor x) {
    return sn_save_kaldi(path, x, SN_KALDI_TEXT);
}

static void npy_files(run *r) {
    round_trip(r, sn_save_npy, input(r, 'X'));
    round_trip(r, sn_save_npy, sn_flip(input(r, 'i')));
}

static void matrix_market_files(run *r) {
    round_trip(r, sn_save_mtx, input(r, 'S'));
    round_trip(r, sn_save_mtx, input(r, 'A'));
}

static void kaldi_files(run *r) {
    round_trip(r, save_kaldi_binary, input(r, 'P'));
    round_trip(r, save_kaldi_text, input(r, 'A'));
}

// The file is small enough to wait in the pipe.
static void pipes(run *r) {
    int ends[2];
    if (pipe(ends) != 0) abort();
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", ends[1]);
    bool saved = check(r, sn_save_npy(path, input(r, 'v')));
    close(ends[1]);
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    if (saved) observed(r, sn_load(path, r->device));
    close(ends[0]);
}

static void compressed_kaldi_matrix(run *r) {
    static const char bytes[] = "\0BCM \0\0\0\0\0\0\x80?\2\0\0\0\2\0\0\0aabbccddAABBCCDDwxyz";
    int ends[2];
    if (pipe(ends) != 0 || write(ends[1], bytes, sizeof bytes - 1) < 0) abort();
    close(ends[1]);
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", ends[0]);
    observed(r, sn_load(path, r->device));
    close(ends[0]);
}

// A mistake is still refused, as itself or for lack of memory.
static void mistakes(run *r) {
    sn_tensor A = input(r, 'A'), X = input(r, 'X');
    for (int i = 0; i < 2; i++) {
        sn_status status = i ? sn_formula("A = A + + nothing", A) : sn_formula("A = exp(A + X)", A, X);
        if (status == SN_ERR_MEMORY) check(r, status);
        digest(r, &status, sizeof status);
    }
}

#define CALL(function) \
    { #function, function }
static const struct {
    const char *name;
    void (*body)(run *r);
} calls[] = {
    CALL(constructors),
    CALL(copies_and_elements),
    CALL(prepared_plans),
    CALL(blas_products),
    CALL(unfused_statements),
    CALL(kept_and_long_expressions),
    CALL(expression_in_use_for_long),
    CALL(sparse_construction),
    CALL(unsorted_sparse_arrays),
    CALL(sparse_conversions),
    CALL(sparse_selections),
    CALL(packed_matrices),
    CALL(dlpack),
    CALL(printing),
    CALL(explaining),
    CALL(npy_files),
    CALL(matrix_market_files),
    CALL(kaldi_files),
    CALL(pipes),
    CALL(compressed_kaldi_matrix),
    CALL(mistakes),
};

enum { FORMULA_COUNT = COUNT_OF(formulas) };

int scenario_count(void) {
    return FORMULA_COUNT + (int)COUNT_OF(calls);
}

const char *scenario_name(int which) {
    return which < FORMULA_COUNT ? formulas[which] : calls[which - FORMULA_COUNT].name;
}

outcome scenario_run(scene *place, int which) {
    run r = {.place = place, .device = place->device};
    if (which < FORMULA_COUNT)
        run_formula(&r, formulas[which]);
    else
        calls[which - FORMULA_COUNT].body(&r);
    while (r.made_count) check(&r, sn_free(&r.made[--r.made_count]));
    check(&r, sn_sync());
    return r.seen;
}
