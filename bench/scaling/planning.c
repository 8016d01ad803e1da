// Planning time against the size of a tree or a list of statements, and the time to refuse one that is past a limit.
#include <malloc.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "scaling.h"

enum { SIDE = 64, ROUNDS = 3, FEW_OPS = 1000, MANY_OPS = 10000, TEXT_A_STEP = 64 };

// Statements over placeholders.
typedef struct program {
    int steps;
    sn_tensor x, y, index, many; // `many` has a matrix for each step
    const sn_tensor *sparse;     // a matrix for each step, each with a pattern of its own
    sn_stmt *statements;
    size_t count;
} program;

static void add(program *p, sn_stmt statement) {
    p->statements[p->count++] = statement;
}

static sn_expr nth(const program *p, int step) {
    return sn_lazy(sn_select(p->many, 0, step));
}

static sn_expr transposed_sum(sn_expr e) {
    return sn_add(sn_transpose(e), sn_sum(e, 0));
}

// Defines a program that applies `next` to e at each step.
#define CHAIN(name, next) \
    static void name(program *p) { \
        sn_expr e = sn_lazy(p->x); \
        for (int i = 0; i < p->steps; i++) e = (next); \
        add(p, sn_set(p->y, e)); \
    }
CHAIN(sum_of_tensors, sn_add(e, nth(p, i)))
CHAIN(polynomial, i % 2 ? sn_add(e, 1.0 / i) : sn_mul(e, p->x))
CHAIN(views, i % 2 ? sn_transpose(e) : sn_add(sn_flip(e, 0), p->x))
CHAIN(reductions, i % 2 ? sn_tanh(e) : sn_sub(e, sn_mean(e, i / 2 % 2, SN_KEEPDIMS)))
CHAIN(products, i % 2 ? sn_tanh(e) : sn_dot(e, nth(p, i)))
CHAIN(gathers, i % 2 ? sn_exp(e) : sn_gather(e, p->index))
CHAIN(sum_of_products, sn_add(e, sn_dot(p->x, nth(p, i))))
CHAIN(residual_layers, sn_add(e, sn_softmax(sn_dot(sn_exp(e), nth(p, i)), 1)))
CHAIN(shared_costly_terms, transposed_sum(sn_tanh(sn_exp(e))))
CHAIN(sparse_products, sn_dot(p->sparse[i], e))

static sn_expr halves(const program *p, int first, int count) {
    if (count == 1) return nth(p, first);
    return sn_maximum(halves(p, first, count / 2), halves(p, first + count / 2, count - count / 2));
}

static void balanced_tree(program *p) {
    add(p, sn_set(p->y, halves(p, 0, p->steps)));
}

static void concatenation(program *p) {
    sn_expr *parts = must_allocate((size_t)p->steps, sizeof *parts);
    for (int i = 0; i < p->steps; i++) parts[i] = sn_lazy(sn_slice(p->many, 0, p->steps - 1 - i, p->steps - i, 1));
    sn_tensor joined = sn_placeholder(p->x.device, SN_F32, p->steps, SIDE, SIDE);
    add(p, sn_set(joined, sn_expr_concatenate(0, parts, (size_t)p->steps, NULL)));
    free(parts);
}

// Defines a program with one statement at each step.
#define LIST(name, statement) \
    static void name(program *p) { \
        for (int i = 0; i < p->steps; i++) add(p, statement); \
    }
LIST(updates_in_place, sn_set_add(p->y, sn_mul(p->x, i)))
LIST(independent_statements, sn_set(nth(p, i), sn_add(p->x, i)))
LIST(recurrence, sn_set(nth(p, i), sn_transpose(nth(p, i ? i - 1 : 0))))
LIST(scatters, sn_set_add(sn_gather(p->y, p->index), nth(p, i)))

// As in a network's backward pass, the first to be made is the last to be used.
static void live_temporaries(program *p) {
    sn_expr *kept = must_allocate((size_t)p->steps, sizeof *kept), last = sn_lazy(p->x);
    for (int i = 0; i < p->steps; i++) {
        kept[i] = sn_temp();
        add(p, sn_let(kept[i], sn_dot(last, p->x)));
        last = kept[i];
    }
    for (int i = p->steps; i-- > 0;) add(p, sn_set_add(p->y, sn_dot(kept[i], p->x)));
    free(kept);
}

static const struct shape {
    const char *name;
    void (*build)(program *p);
    int ops_a_step;
} shapes[] = {
    {"A sum of different tensors", sum_of_tensors, 1},
    {"A polynomial", polynomial, 1},
    {"A balanced tree", balanced_tree, 1},
    {"Nested views", views, 2},
    {"Nested reductions", reductions, 2},
    {"Nested products", products, 1},
    {"Nested gathers", gathers, 1},
    {"A sum of products", sum_of_products, 2},
    {"Residual layers with softmax", residual_layers, 4},
    {"Costly terms that are each used twice", shared_costly_terms, 5},
    {"Products with different sparse matrices", sparse_products, 1},
    {"A concatenation", concatenation, 1},
    {"Statements that update one tensor", updates_in_place, 2},
    {"Independent statements", independent_statements, 1},
    {"Statements that each read the last", recurrence, 1},
    {"Scatters", scatters, 1},
    {"Temporaries that are all live at once", live_temporaries, 2},
    {"A formula with many names", NULL, 2},
};

static sn_tensor patterns[MANY_OPS], sparse_placeholders[MANY_OPS];

static program begin_program(sn_device device, int steps) {
    return (program){
        .steps = steps,
        .x = sn_placeholder(device, SN_F32, SIDE, SIDE),
        .y = sn_placeholder(device, SN_F32, SIDE, SIDE),
        .index = sn_placeholder(device, SN_I32, SIDE),
        .many = sn_placeholder(device, SN_F32, steps, SIDE, SIDE),
        .sparse = sparse_placeholders,
        .statements = must_allocate(2 * (size_t)steps, sizeof(sn_stmt)),
    };
}

static char *formula_of(int steps) {
    char *text = must_allocate((size_t)steps + 2, TEXT_A_STEP), *end = stpcpy(text, "t0 = x\n");
    for (int i = 0; i < steps; i++) end += snprintf(end, TEXT_A_STEP, "t%d = tanh(t%d) + x\n", i + 1, i);
    snprintf(end, TEXT_A_STEP, "y = t%d", steps);
    return text;
}

static double time_planning(const struct shape *shape, sn_device device, int ops) {
    program p = begin_program(device, ops / shape->ops_a_step);
    char *text = shape->build ? NULL : formula_of(p.steps);
    sn_plan *plan;
    double start = milliseconds();
    if (shape->build) shape->build(&p);
    must(text ? sn_prepare_formula(&plan, text, p.x, p.y) : sn_prepare_array(&plan, p.statements, p.count));
    if (device == SN_CPU) must(sn_plan_compile(plan));
    double time = milliseconds() - start;
    sn_plan_free(plan);
    free(p.statements);
    free(text);
    return time;
}

static double least_planning_time(const struct shape *shape, sn_device device, int ops) {
    double least = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        must(sn_cleanup());
        malloc_trim(0); // or only the large runs would pay for their pages
        least = fmin(least, time_planning(shape, device, ops));
    }
    return least;
}

void report_planning(sn_device device) {
    printf("Time to build and plan one run over %dx%d matrices, %s: the least of %d rounds, each after `sn_cleanup`. "
           "A ratio of 10 is linear.\n\n",
           SIDE, SIDE, device == SN_CPU ? "and to compile it for the interpreter" : "without NVRTC", ROUNDS);
    puts("| Run | 1,000 ops, ms | 10,000 ops, ms | Ratio |\n|---|--:|--:|--:|");
    for (int i = 0; i < MANY_OPS; i++) {
        const int32_t row = i % SIDE, column = i / SIDE % SIDE;
        patterns[i] = sn_csr_from_triplets(SN_NO_VALUES, SN_CPU, SN_F32, SIDE, SIDE, 1, &row, &column);
        sparse_placeholders[i] = sn_placeholder_like(patterns[i], device);
    }
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        double small = least_planning_time(&shapes[i], device, FEW_OPS);
        double large = least_planning_time(&shapes[i], device, MANY_OPS);
        printf("| %s | %.2f | %.1f | %.1f |\n", shapes[i].name, small, large, large / small);
    }
    for (int i = 0; i < MANY_OPS; i++) must(sn_free(&patterns[i]));
}

static void print_refusal(const char *input, sn_status status, double start) {
    double time = milliseconds() - start;
    if (status != SN_ERR_LIMIT) {
        fprintf(stderr, "sinter-scaling: not refused at a limit: %s\n", input);
        exit(1);
    }
    printf("| %s | %.2f |\n", input, time);
}

static void refuse_formula(const char *input, char filler, size_t length, sn_tensor y) {
    char *text = must_allocate(length + 1, 1);
    char *end = stpcpy(text, "y =");
    memset(end, filler, length - (size_t)(end - text));
    double start = milliseconds();
    print_refusal(input, sn_formula(text, y), start);
    free(text);
}

void report_refusals(sn_device device) {
    puts("Time to refuse what is past a limit, once.\n\n| Input | ms |\n|---|--:|");
    program p = begin_program(device, 2000000);
    double start = milliseconds();
    print_refusal("A tensor with 9 axes", sn_check(sn_new(device, SN_F32, 1, 1, 1, 1, 1, 1, 1, 1, 1)), start);
    refuse_formula("A formula of 100 MB", ' ', 100000000, p.y);
    refuse_formula("A formula of a million opening brackets", '(', 1000000, p.y);
    polynomial(&p);
    start = milliseconds();
    print_refusal("A tree of two million ops", sn_run_array(p.statements, p.count), start);
    free(p.statements);
}
