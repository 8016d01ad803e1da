// Statements from several threads at once, and after fork.
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/harness.h"
#include "support/scenarios.h"

enum { THREADS = 8, ROUNDS = 25 };

// cmocka's checks work only on the test's own thread, so the others report here.
typedef struct worker {
    pthread_t thread;
    int id;
    sn_tensor x, identity;
    const sn_plan *plan;
    sn_expr one;
    char failure[200];
} worker;

static void note(worker *self, bool is_right) {
    if (!is_right && !self->failure[0]) snprintf(self->failure, sizeof self->failure, "failed: %s", sn_error());
}

// Each round adds id + 2 to x, in all the ways that threads may share.
static void *work(void *argument) {
    worker *self = argument;
    sn_tensor x = self->x, identity = self->identity;
    char own_axis[32];
    snprintf(own_axis, sizeof own_axis, "axis %d ", 10 + self->id);
    for (int round = 0; round < ROUNDS; round++) {
        note(self, sn_formula("x = x.T @ identity + id", x, identity, self->id) == SN_OK);
        note(self, sn_plan_run(self->plan, x) == SN_OK);
        note(self, sn_assign(x, sn_sum(x, 10 + self->id)) == SN_ERR_SHAPE && strstr(sn_error(), own_axis));
        note(self, sn_assign(x, sn_add(sn_max(x, 0), self->one)) == SN_OK);
    }
    note(self, sn_sync() == SN_OK);
    return NULL;
}

static void test_threads_share_formulas_plans_and_expressions(void) {
    int64_t n = test_variant() ? scaled(260) : 6;
    sn_tensor identity = blank_tensor(SN_F32, SHAPE(n, n));
    must_run(sn_set(identity, sn_eq(sn_index(identity, 0), sn_index(identity, 1))));
    sn_expr one = sn_keep(sn_max(identity, 1));
    sn_plan *plan;
    expect_ok(sn_prepare_formula(&plan, "x = x[::-1] + 1", sn_as("x", identity)));

    worker workers[THREADS];
    for (int i = 0; i < THREADS; i++)
        workers[i] = (worker){
            .id = i, .x = filled_tensor(SN_F32, SHAPE(n, n), 0), .identity = identity, .plan = plan, .one = one};
    for (int i = 0; i < THREADS; i++) assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    for (int i = 0; i < THREADS; i++) assert_int_equal(pthread_join(workers[i].thread, NULL), 0);
    sn_plan_free(plan);
    expect_ok(sn_release(one));
    for (int i = 0; i < THREADS; i++) {
        assert_string_equal(workers[i].failure, "");
        expect_all(workers[i].x, ROUNDS * (i + 2));
    }
}

// What the threads of a crowd share.
typedef struct crowd {
    sn_device device;
    uint64_t *digests; // by scenario
    sn_tensor sparse;  // whose other orders have yet to be derived
    float sparse_sum;
    _Atomic int arrivals;
    _Atomic bool carry_on;
    const char *_Atomic failed;
    pthread_t threads[THREADS];
} crowd;

static bool scenario_is_right(const crowd *all, int which) {
    scene place = {.device = all->device};
    outcome seen = scenario_run(&place, which);
    scene_free(&place);
    return seen.status == SN_OK && seen.digest == all->digests[which];
}

static float transposed_sum(sn_tensor S) {
    sn_tensor ones = sn_ones(S.device, SN_F32, S.shape[0]);
    float total;
    bool ran = sn_item(sn_sum(sn_dot(sn_transpose(S), ones)), &total) == SN_OK;
    return sn_free(&ones) == SN_OK && ran ? total : NAN;
}

static void *run_scenarios(void *argument) {
    crowd *all = argument;
    int first = all->arrivals++ / 2 * 9, count = scenario_count();
    if (transposed_sum(all->sparse) != all->sparse_sum) all->failed = "the shared sparse matrix";
    for (int i = 0; i < count || all->carry_on; i++)
        if (!scenario_is_right(all, (first + i) % count)) all->failed = scenario_name((first + i) % count);
    return NULL;
}

static sn_tensor full_sparse_matrix(sn_device device) {
    sn_tensor on_host = case_tensor(sn_to_csr(case_tensor(sn_ones(SN_CPU, SN_F32, 700, 700))));
    return case_tensor(sn_clone_to(on_host, device));
}

static void start_crowd(crowd *all, bool carry_on) {
    sn_set_threads(3);
    *all = (crowd){test_device(), case_memory((size_t)scenario_count() * sizeof(uint64_t)), .carry_on = carry_on};
    for (int which = 0; which < scenario_count(); which++) {
        scene place = {.device = all->device};
        all->digests[which] = scenario_run(&place, which).digest;
        scene_free(&place);
    }
    all->sparse_sum = transposed_sum(full_sparse_matrix(all->device));
    expect_ok(sn_cleanup());
    all->sparse = full_sparse_matrix(all->device);
    expect_ok(sn_sync());
    for (int i = 0; i < THREADS; i++) assert_int_equal(pthread_create(&all->threads[i], NULL, run_scenarios, all), 0);
}

static void end_crowd(crowd *all) {
    all->carry_on = false;
    for (int i = 0; i < THREADS; i++) assert_int_equal(pthread_join(all->threads[i], NULL), 0);
    if (all->failed) fail_at(SN_HERE, "wrong on one of many threads: %s", all->failed);
}

static void test_every_scenario_on_many_threads(void) {
    crowd all;
    start_crowd(&all, false);
    end_crowd(&all);
}

// The first children come while the shared pattern is being transposed.
static void test_fork_while_threads_are_inside(void) {
    // A sanitizer's own allocator may be locked in the child.
    if (UNDER_THREAD_SANITIZER || UNDER_ADDRESS_SANITIZER) skip_test();
    crowd all;
    start_crowd(&all, true);
    int failures = 0;
    for (int round = 0; round < scaled(scenario_count()); round++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(60); // a hang fails
            bool right =
                transposed_sum(all.sparse) == all.sparse_sum && scenario_is_right(&all, round % scenario_count());
            _exit(!(right && sn_cleanup() == SN_OK));
        }
        int status = -1;
        waitpid(child, &status, 0);
        if (status != 0) describe_case("a child ended with the status %d in round %d", status, round);
        failures += status != 0;
    }
    end_crowd(&all);
    assert_int_equal(failures, 0);
}

// Uses the CPU engine's threads and OpenBLAS's.
static bool computes_on_the_cpu(void) {
    sn_tensor x = sn_ones(SN_CPU, SN_F32, 400, 400);
    float total = 0;
    bool ran = sn_assign(x, sn_dot(x, x)) == SN_OK && sn_item(sn_mean(sn_sqrt(x)), &total) == SN_OK;
    return sn_free(&x) == SN_OK && ran && fabsf(total - 20) < 1e-4F;
}

static void test_forked_child_computes_on_the_cpu(void) {
    if (UNDER_THREAD_SANITIZER) skip_test(); // it cannot follow a child that starts threads
    sn_set_threads(3);
    sn_tensor on_device = blank_tensor(SN_F32, SHAPE(4));
    must_run(sn_set(on_device, 1));
    for (int round = 0; round < 3; round++) {
        assert_true(computes_on_the_cpu());
        pid_t child = fork();
        if (child == 0) {
            alarm(60); // a hang fails
            bool gpu_is_refused = test_device() == SN_CPU || sn_assign(on_device, 2) != SN_OK;
            _exit(computes_on_the_cpu() && gpu_is_refused ? 0 : 1);
        }
        int status = -1;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
    expect_all(on_device, 1);
}

static void test_elementwise_bits_ignore_the_thread_count(void) {
    sn_tensor x = random_tensor(SN_F32, SHAPE(333, 401), -5, 5), y[2];
    for (int i = 0; i < 2; i++) {
        sn_set_threads(i ? 5 : 1);
        assert_int_equal(sn_threads(), i ? 5 : 1);
        y[i] = blank_tensor(SN_F32, SHAPE(401, 333));
        must_run(sn_set(y[i], sn_gelu(sn_add(sn_mul(sn_transpose(x), 1.1), 0.3))));
    }
    expect_equal_tensors(y[0], y[1]);
}

TEST_MAIN(ON_DEVICES_TIMES(test_threads_share_formulas_plans_and_expressions, 2),
          ON_DEVICES(test_every_scenario_on_many_threads), ON_HOST(test_fork_while_threads_are_inside),
          ON_DEVICES(test_forked_child_computes_on_the_cpu), ON_HOST(test_elementwise_bits_ignore_the_thread_count))
