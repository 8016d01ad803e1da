// How long expressions, plans and storage last, and that using one for longer is an error and no wild access.
#include <pthread.h>

#include "support/harness.h"

enum { PROMISED_NODES = 65536, FAR_MORE_NODES = 40 * PROMISED_NODES };

// Builds `count` nodes that nothing uses.
static void build_nodes(int count) {
    sn_expr e = sn_temp();
    for (int i = 1; i < count; i++) e = i % 8 ? sn_neg(e) : sn_temp();
}

static void test_expression_reads_memory_only_when_run(void) {
    sn_tensor x = filled_tensor(SN_F32, SHAPE(2), 1), y = blank_tensor(SN_F32, SHAPE(2)), descriptor = x;
    sn_expr twice = sn_mul(descriptor, 2);
    descriptor = y;
    must_run(sn_set(x, 5));
    must_run(sn_set(x, twice), sn_set(descriptor, twice));
    expect_all(x, 10);
    expect_all(y, 20);
}

static void test_macros_evaluate_arguments_once(void) {
    sn_tensor t[] = {blank_tensor(SN_F32, SHAPE(2)), filled_tensor(SN_F32, SHAPE(2), 3)};
    int counts[9] = {0};
    expect_ok(
        sn_assign(sn_flip(t[counts[0]++], counts[1]++),
                  sn_where(++counts[2], sn_sum(sn_pad(t[++counts[3]], counts[4]++, 0, 1, ++counts[5]), counts[6]++),
                           sn_concatenate(counts[7]++, t[++counts[8]]))));
    for (size_t i = 0; i < COUNT_OF(counts); i++) assert_int_equal(counts[i], 1);
    expect_all(t[0], 7);
}

// Whenever in the pool's cycle an expression is built, every use renews it and all that it is made of.
static void test_use_renews_an_expression(void) {
    sn_tensor x = filled_tensor(SN_F32, SHAPE(2), 3), y = blank_tensor(SN_F32, SHAPE(2));
    sn_expr run = sn_add(sn_square(x), 1), grown = sn_neg(sn_neg(x));
    for (int round = 0; round < 30; round++) {
        build_nodes(PROMISED_NODES - 10 - (int)random_int(0, 1) * (int)random_int(0, 30000));
        must_run(sn_set(y, run));
        expect_all(y, 10);
        grown = sn_add(grown, 1);
    }
    must_run(sn_set(y, grown));
    expect_all(y, 33);
}

static void test_stale_expression_is_an_error(void) {
    sn_tensor x = filled_tensor(SN_F32, SHAPE(2), 3);
    sn_expr stale = sn_add(x, 1);
    build_nodes(FAR_MORE_NODES);
    expect_error(sn_assign(x, stale), SN_ERR_EXPIRED, "sn_keep");
    expect_error(sn_assign(x, sn_sum(sn_mul(stale, 2))), SN_ERR_EXPIRED);
    expect_error(sn_assign(x, sn_keep(stale)), SN_ERR_EXPIRED);
    assert_int_not_equal(sn_assign(x, (sn_expr){0}), SN_OK);
    expect_all(x, 3);
}

static void test_keep_lasts_until_as_many_releases(void) {
    sn_tensor x = filled_tensor(SN_F32, SHAPE(2), 3), y = blank_tensor(SN_F32, SHAPE(2));
    sn_expr kept = sn_keep(sn_keep(sn_add(sn_square(x), 1)));
    for (int holds = 2; holds > 0; holds--) {
        build_nodes(FAR_MORE_NODES);
        must_run(sn_set(y, sn_mul(kept, holds)));
        expect_all(y, 10 * holds);
        expect_ok(sn_release(kept));
    }
    assert_int_not_equal(sn_release(kept), SN_OK);
    build_nodes(FAR_MORE_NODES);
    expect_error(sn_assign(y, kept), SN_ERR_EXPIRED);
}

// Each round uses the last one's expression twice, when only the kept copy of it is left.
static void test_kept_expression_grown_in_a_loop(void) {
    sn_tensor x = filled_tensor(SN_F64, SHAPE(2), 1);
    sn_expr kept = sn_keep(sn_lazy(x));
    for (int round = 0; round < 24; round++) {
        build_nodes(FAR_MORE_NODES);
        sn_expr next = sn_keep(sn_add(kept, sn_abs(kept)));
        expect_ok(sn_release(kept));
        kept = next;
    }
    must_run(sn_set(x, kept));
    expect_all(x, 1 << 24);
    expect_ok(sn_release(kept));
}

typedef struct errand {
    sn_tensor x;
    sn_expr given, plain, kept;
    sn_status status;
} errand;

static void *use_and_build(void *argument) {
    errand *job = argument;
    job->status = sn_assign(job->x, job->given);
    job->plain = sn_add(job->x, 100);
    job->kept = sn_keep(sn_add(job->x, 1000));
    return NULL;
}

static errand on_another_thread(sn_tensor x, sn_expr given) {
    errand job = {.x = x, .given = given};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, use_and_build, &job), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    return job;
}

static void test_only_kept_expressions_cross_threads(void) {
    sn_tensor x = filled_tensor(SN_F32, SHAPE(2), 3);
    errand first = on_another_thread(x, sn_add(x, 1));
    assert_int_equal(first.status, SN_ERR_EXPIRED);
    expect_error(sn_assign(x, first.plain), SN_ERR_EXPIRED);
    must_run(sn_set(x, sn_neg(first.kept))); // though its thread has ended
    errand second = on_another_thread(x, first.kept);
    assert_int_equal(second.status, SN_OK);
    expect_all(x, -3);
    expect_ok(sn_release(first.kept));
    expect_ok(sn_release(second.kept));
}

static void test_plan_outlives_its_expressions(void) {
    sn_tensor x = filled_tensor(SN_F32, SHAPE(2), 3);
    sn_expr t = sn_temp();
    sn_plan *plan;
    expect_ok(sn_prepare(&plan, sn_let(t, sn_square(x)), sn_set_add(x, t)));
    build_nodes(FAR_MORE_NODES);
    expect_ok(sn_plan_run(plan));
    sn_plan_free(plan);
    sn_plan_free(NULL);
    expect_all(x, 12);
}

// The statements are cached first, and the freed memory is likely to be handed out again.
static void test_freed_storage_is_an_error(void) {
    sn_tensor owned = sn_new(SN_CPU, SN_F32, 4), view = sn_narrow(owned, 0, 0, 2), y = blank_tensor(SN_F32, SHAPE(2));
    sn_expr e = sn_add(view, 1), kept = sn_keep(sn_add(view, 1));
    sn_plan *plan;
    expect_ok(sn_prepare(&plan, sn_set(y, e)));
    must_run(sn_set(view, 1));
    must_run(sn_set(y, e));
    expect_ok(sn_plan_run(plan));

    expect_ok(sn_free(&owned));
    sn_tensor successor = sn_new(SN_CPU, SN_F32, 4);
    expect_error(sn_assign(y, e), SN_ERR_EXPIRED, "freed");
    expect_error(sn_assign(y, kept), SN_ERR_EXPIRED, "freed");
    expect_error(sn_assign(view, 1), SN_ERR_EXPIRED, "freed");
    expect_error(sn_formula("y = view + 1", y, view), SN_ERR_EXPIRED, "freed");
    expect_error(sn_plan_run(plan), SN_ERR_EXPIRED, "freed");
    expect_all(successor, 0);
    expect_all(y, 2);
    sn_plan_free(plan);
    expect_ok(sn_release(kept));
    expect_ok(sn_free(&successor));
}

TEST_MAIN(ON_HOST(test_expression_reads_memory_only_when_run), ON_HOST(test_macros_evaluate_arguments_once),
          ON_HOST(test_use_renews_an_expression), ON_HOST(test_stale_expression_is_an_error),
          ON_HOST(test_keep_lasts_until_as_many_releases), ON_HOST(test_kept_expression_grown_in_a_loop),
          ON_HOST(test_only_kept_expressions_cross_threads), ON_HOST(test_plan_outlives_its_expressions),
          ON_HOST(test_freed_storage_is_an_error))
