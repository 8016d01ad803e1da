// The reference's memory and statements, and the comparison with Sinter's.
#include "reference/model.h"

#include <inttypes.h>

#include "support/harness.h"

enum { MAX_STATEMENTS = 64 };

typedef struct input {
    struct input *next;
    term term;
    const number *first_values, *last_result;
} input;

static struct model {
    input *inputs;
    int names;
    sn_stmt statements[MAX_STATEMENTS];
    int statement_count, statements_run;
    const char *listing;
    bool has_run, ran_fused;
} model;

void model_begin(void) {
    end_case();
    model = (struct model){.listing = ""};
}

int model_statement_count(void) {
    return model.statement_count;
}

const sn_stmt *model_statements(size_t *count) {
    *count = (size_t)model.statement_count;
    return model.statements;
}

static void add_line(const char *line) {
    model.listing = case_text("%s    %s\n", model.listing, line);
    describe_case("%s", model.listing);
}

static const char *shape_text(sn_ints shape) {
    return case_text("[%s]", list_text(shape) + (shape.count ? 2 : 0));
}

term *t_input(sn_tensor x) {
    input *in = case_memory(sizeof *in);
    *in = (input){.next = model.inputs, .first_values = read_tensor(x)};
    model.inputs = in;
    in->term = (term){.kind = TERM_TENSOR, .expr = sn_lazy(x), .text = case_text("m%d", model.names++), .tensor = x};
    in->term.value = array_new((ref_type){x.dtype, false}, x.rank, x.shape);
    for (int64_t i = 0, count = element_count(x); i < count; i++) {
        number value = in->first_values[i];
        // A blank bool is the byte 255, which counts as true but is not stored as such.
        *array_element(&in->term.value, i) = x.dtype == SN_BOOL && value > 1 ? UNKNOWN : (estimate){value, 0};
    }
    add_line(case_text("%s: %s%s", in->term.text, sn_dtype_name(x.dtype), shape_text((sn_ints){x.shape, x.rank})));
    return &in->term;
}

term *t_strided(const term *input_term, int64_t offset, sn_ints shape, const int64_t *strides) {
    term *t = case_memory(sizeof *t);
    *t = *input_term;
    t->tensor = strided_view(t->tensor, offset, shape, strides);
    t->expr = sn_lazy(t->tensor);
    t->text = case_text("v%d", model.names++);
    t->value.at += offset;
    t->value.rank = shape.count;
    for (int axis = 0; axis < shape.count; axis++) {
        t->value.shape[axis] = shape.at[axis];
        t->value.strides[axis] = strides[axis];
    }
    add_line(case_text("%s: %s + %" PRId64 ", shape %s, strides %s", t->text, input_term->text, offset,
                       shape_text(shape), shape_text((sn_ints){strides, shape.count})));
    return t;
}

static void record(const term *destination, sn_assignment assignment, const term *value) {
    static const char *const signs[] = {"=", "+=", "-=", "*=", "/="};
    assert_true(model.statement_count < MAX_STATEMENTS);
    model.statements[model.statement_count++] = sn_stmt_(destination->expr, value->expr, assignment, SN_HERE);
    add_line(case_text("%s %s %s;", destination->text, signs[assignment], value->text));
}

static void scatter(term *destination, bool adds_up, array value) {
    array target = term_value(destination->operands[0]), indices[MAX_TERM_OPERANDS];
    int count = destination->operand_count - 1;
    for (int i = 0; i < count; i++) indices[i] = term_value(destination->operands[i + 1]);
    array_scatter(target, destination->code, indices, count, adds_up, value);
}

void model_assign(term *destination, sn_assignment assignment, term *value) {
    const sn_op *const ops[] = {NULL, sn_op_add, sn_op_sub, sn_op_mul, sn_op_div};
    array result = term_value(value), target = term_value(destination);
    bool adds_up = destination->kind == TERM_GATHER && (assignment == SN_SET_ADD || assignment == SN_SET_SUB);
    if (assignment != SN_SET && !adds_up) result = array_map(ops[assignment], (array[]){target, result});
    result = array_cast(result, target.type.dtype);
    if (adds_up && assignment == SN_SET_SUB) result = array_map(sn_op_neg, &result);
    if (destination->kind == TERM_GATHER)
        scatter(destination, adds_up, result);
    else if (destination->kind == TERM_STRUCTURED)
        structured_store(destination, result);
    else
        array_store(target, result);
    record(destination, assignment, value);
}

term *model_let(term *value) {
    term *t = case_memory(sizeof *t);
    array source = term_value(value);
    *t = (term){.kind = TERM_TEMPORARY, .expr = sn_temp(), .text = case_text("t%d", model.names++)};
    t->value = array_new(source.type, source.rank, source.shape);
    t->value.loose_terms = source.loose_terms;
    t->value.may_skip_zeros = source.may_skip_zeros;
    array_store(t->value, source);
    record(t, SN_SET, value);
    return t;
}

term *model_result(term *value, sn_dtype dtype) {
    term *result = t_input(blank_tensor(dtype, (sn_ints){value->value.shape, value->value.rank}));
    model_assign(result, SN_SET, value);
    return result;
}

static bool is_within(number seen, estimate expected) {
    if (isnan(expected.value)) return isnan(seen);
    return seen == expected.value || fabsl(seen - expected.value) <= expected.error;
}

// Returns how many elements the reference could bound.
static int64_t compare(input *in, bool repeats) {
    const number *seen = read_tensor(in->term.tensor);
    int64_t bounded = 0;
    for (int64_t i = 0, count = element_count(in->term.tensor); i < count; i++) {
        if (repeats && !is_within(seen[i], (estimate){in->last_result[i], 0}))
            fail_at(SN_HERE, "%s[%" PRId64 "] was %.20Lg, and is %.20Lg on a second run", in->term.text, i,
                    in->last_result[i], seen[i]);
        estimate expected = in->term.value.at[i];
        if (isinf(expected.error)) continue;
        if (!is_within(seen[i], expected))
            fail_at(SN_HERE, "%s, %s[%" PRId64 "] is %.20Lg, not %.20Lg within %g (it began as %Lg)",
                    model.ran_fused ? "fused" : "unfused", in->term.text, i, seen[i], expected.value, expected.error,
                    in->first_values[i]);
        bounded++;
    }
    in->last_result = seen;
    return bounded;
}

static double compare_all(bool repeats) {
    if (test_is_dry()) return 1;
    expect_ok(sn_sync());
    int64_t bounded = 0, total = 0;
    for (input *in = model.inputs; in; in = in->next) {
        bounded += compare(in, repeats);
        total += element_count(in->term.tensor);
    }
    return total ? (double)bounded / (double)total : 1;
}

double model_compare(void) {
    return compare_all(false);
}

void model_rewind(void) {
    for (input *in = model.inputs; in && model.has_run; in = in->next) write_tensor(in->term.tensor, in->first_values);
    model.has_run = true;
}

static double check(bool fused) {
    bool repeats = model.statements_run == model.statement_count && model.ran_fused == fused;
    model_rewind();
    model.statements_run = model.statement_count;
    model.ran_fused = fused;
    sn_set_fusion(fused);
    run_at(SN_HERE, model.statements, (size_t)model.statement_count);
    sn_set_fusion(true);
    return compare_all(repeats);
}

double model_check(void) {
    return check(true);
}

double model_check_unfused(void) {
    return check(false);
}
