// Fuzzes formulas: parsing, planning for both devices, writing CUDA, and running on the CPU.
//
// The input is the text. Each one-letter name in it is bound to a small operand, and its results are allocated.
#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "fuzz.h"

// A short formula can rightly ask for hours of work, as in sum(arange(10**15)). It is then planned but not run.
enum { MOST_WORK = 1 << 16, MOST_RESULTS = 8, MOST_ARGUMENTS = 64 };

SN_UNARY_OP(leaky, x > 0 ? x : (T)0.01 * x);

typedef struct operand {
    char name[2];
    sn_tensor tensor, original; // or neither, for a number or an op
    sn_argument argument;
} operand;

static operand operands[UCHAR_MAX + 1];

typedef struct binding {
    sn_argument arguments[MOST_ARGUMENTS];
    sn_tensor tensors[MOST_ARGUMENTS]; // the argument's, if it is one
    size_t given, count;               // the results come after those given
    sn_result results[MOST_RESULTS];
} binding;

static sn_tensor stored_values(sn_tensor x) {
    return x.layout == SN_DENSE ? x : sn_values(x);
}

static size_t stored_bytes(sn_tensor x) {
    return (size_t)sn_stored_count(x) * sn_dtype_size(x.dtype);
}

static void add_argument(char name, sn_argument argument) {
    operands[(int)name] = (operand){.name = {name}, .argument = argument};
}

// Integers are 0, 1 and 2, which are valid indices along most axes.
static void add_tensor(char name, sn_tensor tensor) {
    sn_tensor values = stored_values(tensor);
    REQUIRE(sn_assign(values, sn_mul(sn_uniform(values, name, 0), 3)) == SN_OK);
    operands[(int)name] = (operand){.name = {name}, .tensor = tensor, .original = sn_clone(values)};
}

static void make_operands(void) {
    add_tensor('A', sn_new(SN_CPU, SN_F32, 4, 4));
    add_tensor('B', sn_new(SN_CPU, SN_F32, 4, 3));
    add_tensor('D', sn_new(SN_CPU, SN_F64, 4, 4));
    add_tensor('E', sn_new(SN_CPU, SN_F32, 0, 4));
    add_tensor('G', sn_new(SN_CPU, SN_BF16, 3, 4));
    add_tensor('H', sn_new(SN_CPU, SN_F16, 4, 4));
    add_tensor('I', sn_new(SN_CPU, SN_I32, 4, 4));
    add_tensor('M', sn_new(SN_CPU, SN_BOOL, 4, 4));
    add_tensor('R', sn_new(SN_CPU, SN_F32, 2, 1, 2, 1, 2, 1, 1, 4));
    add_tensor('W', sn_new(SN_CPU, SN_F32, 4, 67));
    add_tensor('X', sn_new(SN_CPU, SN_F32, 2, 3, 4, 4));
    add_tensor('Y', sn_new(SN_CPU, SN_F32, 33, 33));
    add_tensor('Z', sn_new(SN_CPU, SN_F64, 33, 33));
    add_tensor('i', sn_new(SN_CPU, SN_I64, 4));
    add_tensor('s', sn_new(SN_CPU, SN_F64));
    add_tensor('u', sn_new(SN_CPU, SN_U8, 4));
    add_tensor('v', sn_new(SN_CPU, SN_F32, 4));
    add_tensor('L', sn_new_packed(SN_CPU, SN_F64, SN_PACKED_LOWER, 4));
    add_tensor('P', sn_new_packed(SN_CPU, SN_F32, SN_PACKED, 4));

    const int32_t rows[] = {0, 0, 1, 3, 3}, columns[] = {0, 2, 1, 0, 3};
    const float values[COUNT_OF(rows)] = {0};
    add_tensor('S', sn_csr_from_triplets(values, SN_CPU, SN_F32, 4, 4, COUNT_OF(rows), rows, columns));
    add_tensor('C', sn_csc_from_triplets(values, SN_CPU, SN_F32, 4, 4, COUNT_OF(rows), rows, columns));

    add_argument('a', sn_bind("a", 0.5));
    add_argument('n', sn_bind("n", 2));
    add_argument('f', sn_bind("f", leaky));
    add_argument('e', sn_bind("e", sn_keep(sn_exp(operands['v'].tensor))));
}

static void restore_operands(void) {
    for (const operand *o = operands; o < operands + COUNT_OF(operands); o++)
        if (sn_count(o->original) > 0 && o->original.data)
            memcpy(o->tensor.data, o->original.data, stored_bytes(o->tensor));
}

static bool operands_are_unchanged(void) {
    for (const operand *o = operands; o < operands + COUNT_OF(operands); o++)
        if (o->original.data && memcmp(o->tensor.data, o->original.data, stored_bytes(o->tensor)) != 0) return false;
    return true;
}

static void bind_tensor(binding *b, const char *name, sn_tensor tensor) {
    b->tensors[b->count] = tensor;
    b->arguments[b->count++] = sn_bind(name, tensor);
}

// An unused argument is an error, so only the names that occur are bound.
static void bind_operands(binding *b, const char *text) {
    bool bound[COUNT_OF(operands)] = {false};
    for (const char *c = text; *c; c++) {
        const operand *o = &operands[(unsigned char)*c];
        if (!*o->name || bound[o - operands] || is_name_character(c[1]) || (c > text && is_name_character(c[-1])))
            continue;
        bound[o - operands] = true;
        if (o->argument.name)
            b->arguments[b->count++] = o->argument;
        else
            bind_tensor(b, o->name, o->tensor);
    }
    b->given = b->count;
}

// Binds each result that is not an operand: to memory if it is small, and else to a placeholder.
static void bind_results(binding *b, const char *text) {
    size_t found;
    if (sn_formula_results(b->results, MOST_RESULTS, &found, text, b->arguments, b->count, NULL) != SN_OK) return;
    for (const sn_result *r = b->results; r < b->results + found && r < b->results + MOST_RESULTS; r++)
        if (r->argument < 0) bind_tensor(b, r->name, sn_count(r->like) > MOST_WORK ? r->like : sn_new_like(r->like));
}

static bool has_memory(const binding *b) {
    for (size_t i = b->given; i < b->count; i++)
        if (sn_count(b->tensors[i]) > MOST_WORK) return false;
    return true;
}

// The plan as JSON, for free; or NULL if the formula is refused.
static char *explained(const char *text, const binding *b, unsigned flags) {
    sn_plan *plan;
    if (sn_prepare_formula_array(&plan, text, b->arguments, b->count, NULL) != SN_OK) return NULL;
    char *json;
    size_t length;
    FILE *out = open_memstream(&json, &length);
    // A GPU engine states its limits when it first sees a step, which for placeholders is here.
    const sn_status status = sn_plan_explain(plan, SN_EXPLAIN_JSON | flags, out);
    REQUIRE(status == SN_OK || (status == SN_ERR_LIMIT && flags & SN_EXPLAIN_SOURCE));
    fclose(out);
    sn_plan_free(plan);
    return json;
}

// The product of the sizes in a text such as "4x3 reducing 67, 2 loads" or "f32 m=4 n=3 k=4", up to its closing quote.
static double product_of_sizes(const char *text) {
    double product = 1;
    for (char *end; *text != '"'; text = end > text ? end : text + 1) {
        bool is_size = isdigit((unsigned char)*text) && strchr("\" x=", text[-1]);
        end = (char *)text;
        double size = is_size ? (double)strtoll(text, &end, 10) : 1;
        if (size > 1) product *= size;
    }
    return product;
}

static double work_of(const char *json) {
    static const char temporaries[] = "\"temp_bytes\": ", step[] = "\"work\": \"";
    double work = strtod(strstr(json, temporaries) + strlen(temporaries), NULL);
    for (const char *at = json; (at = strstr(at, step));) {
        at += strlen(step);
        work += product_of_sizes(at);
    }
    return work;
}

// Plans over placeholders, in which a dense axis of 4 becomes `side`. Large sizes reach other strategies for nothing.
static void plan_resized(const char *text, binding b, sn_device device, int64_t side) {
    for (size_t i = 0; i < b.count; i++) {
        sn_tensor x = b.tensors[i];
        if (sn_check(x) != SN_OK) continue;
        for (int axis = 0; axis < x.rank && x.layout == SN_DENSE; axis++)
            x.shape[axis] = x.shape[axis] == 4 ? side : x.shape[axis];
        x = x.layout == SN_DENSE ? sn_placeholder_shaped(device, x.dtype, x.rank, x.shape)
                                 : sn_placeholder_like(x, device);
        b.arguments[i] = sn_bind(b.arguments[i].name, x);
    }
    free(explained(text, &b, SN_EXPLAIN_SOURCE));
}

static void check_refused(const char *text, const binding *b) {
    REQUIRE(sn_formula_array(text, b->arguments, b->count, NULL) != SN_OK);
    REQUIRE(*sn_error() && operands_are_unchanged());
}

// Only an index that is out of range may fail once the formula is planned. The second call finds it in the caches.
static void check_runs(const char *text, const binding *b) {
    for (int call = 0; call < 2; call++) {
        sn_status status = sn_formula_array(text, b->arguments, b->count, NULL);
        REQUIRE(status == SN_OK || status == SN_ERR_INDEX);
        restore_operands();
    }
}

// The length of the text chooses among the settings, so that each is a mutation away.
static void choose_settings(size_t size) {
    static const char *const levels[] = {"portable", "avx2", "avx512"};
    if (sn_set_simd(levels[size % COUNT_OF(levels)]) != SN_OK) REQUIRE(sn_set_simd(levels[0]) == SN_OK);
    sn_set_fusion(size % 7 != 0);
    sn_set_products(size % 11 < 3 ? SN_PRODUCTS_BLAS : SN_PRODUCTS_AUTO);
    sn_set_threads(1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!*operands['A'].name) make_operands();
    choose_settings(size);
    char *text = strndup((const char *)data, size);
    binding b = {0};
    bind_operands(&b, text);
    bind_results(&b, text);

    char *json = explained(text, &b, 0);
    static const int64_t sides[] = {4, 4, 1024, 3001, 70000};
    if (json) plan_resized(text, b, size % 2 ? SN_CPU : SN_CUDA, sides[size % COUNT_OF(sides)]);
    if (!json) check_refused(text, &b);
    if (json && has_memory(&b) && work_of(json) <= MOST_WORK) check_runs(text, &b);

    for (size_t i = b.given; i < b.count; i++) sn_free(&b.tensors[i]);
    free(json);
    free(text);
    return 0;
}
