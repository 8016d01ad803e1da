// Very deep trees and very long statement lists: split into kernels and planned on a small stack, or refused at the
// stated limits.
#include <pthread.h>

#include "support/harness.h"

enum { DEPTH = 3000, STACK_BYTES = 1 << 20, WAYS = 15 };

typedef struct job {
    int way;
    sn_tensor x, identity, order;
    sn_status status;
} job;

// e, by a detour. e is 2x2, with equal elements.
static sn_expr detour(const job *work, sn_expr e, int way) {
    switch (way) {
    case 0: return sn_transpose(e);
    case 1: return sn_reshape(sn_flip(sn_flatten(sn_transpose(e))), 2, 2);
    case 2: return sn_narrow(sn_pad(e, 0, 1, 1, 0), 0, 1, 2);
    case 3: return sn_concatenate(1, sn_narrow(e, 1, 1, 1), sn_narrow(e, 1, 0, 1));
    case 4: return sn_gather(e, work->order);
    case 5: return sn_add(sn_sub(e, sn_max(e, 1, SN_KEEPDIMS)), e);
    case 6: return sn_broadcast(sn_mean(sn_transpose(e), 0), 2, 2);
    case 7: return sn_dot(e, work->identity);
    case 8: return sn_where(sn_lt(e, 0), sn_transpose(e), sn_astype(sn_astype(e, SN_I32), SN_F32));
    case 9: return sn_add(sn_mul(work->identity, 0), e);
    case 10: return sn_as("e", e);
    case 11: return sn_add(e, sn_gather(work->x, sn_astype(sn_lt(e, 0), SN_I32), 0));
    case 12: return sn_max(sn_windows(sn_pad(e, 1, 1, 1, 0), 1, 3, 1), 2);
    case 13: return sn_slice(sn_concatenate(0, e, e), 0, 1, 3, 1);
    default: return detour(work, e, (int)random_int(0, WAYS - 2));
    }
}

static void *run_deep_tree(void *argument) {
    job *work = argument;
    sn_expr e = sn_lazy(work->x);
    for (int level = 0; level < DEPTH; level += 2) e = sn_add(detour(work, detour(work, e, work->way), work->way), 2);
    work->status = sn_assign(work->x, e);
    if (work->status != SN_OK) describe_case("%s", sn_error());
    return NULL;
}

static void test_deep_trees(void) {
    job work = {test_variant(), filled_tensor(SN_F32, SHAPE(2, 2), 0),
                tensor_of(SN_F32, SHAPE(2, 2), VALUES(1, 0, 0, 1)), tensor_of(SN_I32, SHAPE(2), VALUES(1, 0)), SN_OK};
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    assert_int_equal(pthread_create(&thread, &attributes, run_deep_tree, &work), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    pthread_attr_destroy(&attributes);
    assert_int_equal(work.status, SN_OK);
    expect_all(work.x, DEPTH);
}

// Every level of these brings a guard of its own, which no narrowing takes away again.
static void test_growing_joins(void) {
    sn_tensor one = filled_tensor(SN_F32, SHAPE(1), 1), all = blank_tensor(SN_F32, SHAPE(DEPTH));
    sn_expr e = sn_lazy(one);
    for (int i = 1; i < DEPTH; i++) {
        const sn_expr longer[] = {sn_concatenate(0, e, one), sn_concatenate(0, one, e),
                                  sn_pad(e, 0, i % 2, 1 - i % 2, 1)};
        e = longer[test_variant()];
    }
    must_run(sn_set(all, e));
    expect_all(all, 1);
}

// Each statement adds 1 to what the one before wrote: in place, in the next row, through a temporary or by a scatter.
static void test_long_statement_lists(void) {
    sn_tensor x = filled_tensor(SN_F32, SHAPE(DEPTH + 1, 3), 0);
    sn_stmt *statements = case_memory((DEPTH + 1) * sizeof *statements);
    sn_expr last = sn_lazy(sn_select(x, 0, 0));
    for (int i = 0; i < DEPTH; i++) {
        const sn_expr places[] = {last, sn_lazy(sn_select(x, 0, i + 1)), sn_temp(), sn_gather(x, i + 1), sn_flip(last)};
        statements[i] = sn_set(places[test_variant()], sn_add(last, 1));
        last = test_variant() == 4 ? last : places[test_variant()];
    }
    statements[DEPTH] = sn_set(x, last);
    expect_ok(sn_run_array(statements, DEPTH + 1));
    expect_all(x, DEPTH);
}

// Between a temporary's copy and its use lie more writes to the tensor than the planner compares it with.
static void test_distant_writes(void) {
    enum { COLUMNS = 300 };
    sn_tensor x = filled_tensor(SN_F32, SHAPE(2, COLUMNS), 1), copies = blank_tensor(SN_F32, SHAPE(2, COLUMNS));
    sn_stmt *statements = case_memory(3 * sizeof(sn_stmt[COLUMNS]));
    for (int i = 0; i < COLUMNS; i++) {
        sn_expr t = sn_temp();
        statements[i] = sn_let(t, sn_select(x, 1, i));
        statements[COLUMNS + i] = sn_set_add(sn_select(x, 1, i), 2);
        statements[2 * COLUMNS + i] = sn_set(sn_select(copies, 1, i), sn_sub(sn_select(x, 1, i), t));
    }
    expect_ok(sn_run_array(statements, 3 * (size_t)COLUMNS));
    expect_all(x, 3);
    expect_all(copies, 2);
}

// One expression, grown in a loop and used by every statement. Halfway, a statement changes what it reads.
static void test_expression_shared_by_many_statements(void) {
    sn_tensor step = filled_tensor(SN_F32, SHAPE(2), 1), sums = blank_tensor(SN_F32, SHAPE(DEPTH, 2));
    sn_stmt *statements = case_memory(DEPTH * sizeof *statements);
    sn_expr e = sn_lazy(0);
    for (int i = 0; i < DEPTH; i++) {
        e = sn_add(e, step);
        statements[i] = sn_set(sn_select(sums, 0, i), sn_div(e, i + 1));
    }
    statements[DEPTH / 2] = sn_set(sn_flip(step), 2);
    expect_ok(sn_run_array(statements, DEPTH));
    expect_all(sn_slice(sums, 0, 0, DEPTH / 2, 1), 1);
    expect_all(sn_slice(sums, 0, DEPTH / 2 + 1, SN_END, 1), 2);
}

static sn_expr long_sum(sn_tensor x, int terms) {
    sn_expr e = sn_lazy(x);
    for (int i = 1; i < terms; i++) e = sn_add(e, x);
    return e;
}

// Each is refused before anything is planned, changes nothing, and leaves the next call to work.
static void test_too_many_nodes(void) {
    enum { MOST_NODES = 1 << 20 };
    sn_tensor x = filled_tensor(SN_F32, SHAPE(2), 1);
    uint64_t plans = sn_read_counters().plans;
    sn_expr e = long_sum(x, MOST_NODES / 2 + 1);
    expect_error(sn_assign(x, e), SN_ERR_LIMIT, "1048576 nodes");
    expect_error(sn_assign(x, sn_keep(e)), SN_ERR_LIMIT, "1048576 nodes");

    sn_stmt *statements = case_memory(MOST_NODES / 2 * sizeof *statements), one = sn_set(x, 5);
    for (int i = 0; i < MOST_NODES / 2; i++) statements[i] = one;
    expect_error(sn_run_array(statements, MOST_NODES / 2), SN_ERR_LIMIT, "1048576 nodes");
    assert_int_equal(sn_read_counters().plans, plans);
    must_run(sn_set(x, long_sum(x, 3)));
    expect_all(x, 3);
}

// The first statements of this list expire while the last are being built.
static void test_a_list_that_outlives_its_expressions(void) {
    enum { COUNT = 40000 };
    sn_tensor x = filled_tensor(SN_F32, SHAPE(2), 1);
    sn_stmt *statements = case_memory(COUNT * sizeof *statements);
    for (int i = 0; i < COUNT; i++) statements[i] = sn_set(x, sn_add(x, i));
    expect_error(sn_run_array(statements, COUNT), SN_ERR_EXPIRED, "65536 nodes", "sn_keep");
    expect_all(x, 1);
}

// All are live at once. Every other one is then replaced by one of another size, which leaves many gaps.
static void test_temporaries_of_many_sizes(void) {
    enum { COUNT = 300 };
    sn_tensor ones = filled_tensor(SN_F32, SHAPE(COUNT), 1), total = filled_tensor(SN_F32, SCALAR, 0);
    sn_stmt *statements = case_memory(4 * sizeof(sn_stmt[COUNT])), *next = statements;
    sn_expr kept[COUNT];
    number expected = 0;
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < COUNT; i++) {
            if (round == 1 && i % 2) continue;
            if (round > 0) *next++ = sn_set_add(total, sn_sum(kept[i]));
            if (round == 2) continue;
            int64_t length = random_int(1, COUNT);
            kept[i] = sn_temp();
            *next++ = sn_let(kept[i], sn_mul(sn_narrow(ones, 0, 0, length), i % 7));
            expected += (number)length * (i % 7);
        }
        // Overwriting what they were made of sends the temporaries through memory.
        *next++ = sn_set(ones, sn_flip(ones));
    }
    expect_ok(sn_run_array(statements, (size_t)(next - statements)));
    expect_all(total, expected);
}

// Written out, this tree would have 2^100 nodes.
static void test_shared_subtrees_count_once(void) {
    sn_tensor x = filled_tensor(SN_F32, SHAPE(2), 3);
    sn_expr e = sn_lazy(x);
    for (int level = 0; level < 100; level++) e = sn_mul(sn_add(e, e), 0.5);
    must_run(sn_set(x, e));
    expect_all(x, 3);
}

static void test_nesting_around_a_sparse_matrix(void) {
    sn_tensor S = case_tensor(sn_to_csr(filled_tensor(SN_F32, SHAPE(2, 2), 2)));
    sn_expr e = sn_lazy(S);
    for (int level = 0; level < 900; level++) e = sn_neg(e);
    must_run(sn_set(S, e));
    for (int level = 0; level < 101; level++) e = sn_neg(e);
    expect_error(sn_assign(S, e), SN_ERR_LIMIT, "1000 deep");
    expect_all(sn_values(S), 2);
}

// The widths and the stride are each within the limits, but not their product.
static void test_wide_padding_of_a_long_stride(void) {
    sn_tensor x = sn_select(sn_placeholder(SN_CPU, SN_F32, 2, INT64_C(1) << 32), 1, 0);
    sn_tensor d = sn_placeholder(SN_CPU, SN_F32);
    sn_plan *plan;
    expect_error(sn_prepare(&plan, sn_set(d, sn_sum(sn_pad(x, 0, INT64_C(1) << 32, 0, 1)))), SN_ERR_LIMIT, "2^59");
    expect_ok(sn_prepare(&plan, sn_set(d, sn_sum(sn_pad(x, 0, 1 << 20, 0, 1)))));
    sn_plan_free(plan);
}

TEST_MAIN(ON_HOST(test_wide_padding_of_a_long_stride), ON_HOST(test_a_list_that_outlives_its_expressions),
          ON_HOST(test_temporaries_of_many_sizes), ON_HOST(test_too_many_nodes),
          ON_HOST(test_shared_subtrees_count_once), ON_HOST(test_nesting_around_a_sparse_matrix),
          ON_HOST(test_expression_shared_by_many_statements), ON_HOST(test_distant_writes),
          ON_HOST_TIMES(test_deep_trees, WAYS), ON_HOST_TIMES(test_growing_joins, 3),
          ON_HOST_TIMES(test_long_statement_lists, 5))
