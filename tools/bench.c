// sinter bench: checks that a formula gives the same results fused and unfused, then times both.
#include <inttypes.h>
#include <math.h>

#include "../examples/timing.h"
#include "fail.h"
#include "job.h"
#include "progress.h"

typedef struct bench {
    job *job;
    sn_tensor *starts; // each result's value before any run
    sn_tensor *fused;  // and after one fused run, on the host
    double first_call_ms;
    uint64_t fused_steps, unfused_steps;
    double largest_difference;
    int64_t outliers;
} bench;

static sn_status run(void *context) {
    const bench *b = context;
    return job_run(b->job);
}

static sn_status restore(void *context) {
    const bench *b = context;
    for (size_t i = 0; i < b->job->result_count; i++) {
        sn_status status = sn_tensor_copy(job_result(b->job, i)->tensor, b->starts[i], NULL);
        if (status != SN_OK) return status;
    }
    return SN_OK;
}

// One run from the starting values. Returns its seconds.
static double run_once(bench *b, bool fused, uint64_t *steps) {
    require(restore(b));
    uint64_t before = sn_read_counters().steps;
    double seconds;
    require(time_round(&(timed_work){.run = run, .context = b}, fused, 1, &seconds));
    *steps = sn_read_counters().steps - before;
    return seconds;
}

// A copy of the stored values on the host in f64 or i64, for plain loops to read.
static sn_tensor widened(sn_tensor x) {
    if (x.layout != SN_DENSE) x = sn_values(x);
    sn_tensor copy =
        sn_tensor_make(SN_MEMORY_UNWRITTEN, SN_CPU, holds_floats(x) ? SN_F64 : SN_I64, x.rank, x.shape, NULL);
    require(sn_tensor_copy(copy, x, NULL));
    return copy;
}

// Fusion changes rounding, by as much as the coarsest float among the operands allows.
static double relative_tolerance(const job *j) {
    static const double by_dtype[SN_DTYPE_COUNT] = {
        [SN_F16] = 4e-3, [SN_BF16] = 3e-2, [SN_F32] = 1e-4, [SN_F64] = 1e-10};
    double tolerance = 0;
    for (size_t i = 0; i < j->count; i++)
        if (j->operands[i].kind != OPERAND_NUMBER) tolerance = fmax(tolerance, by_dtype[j->operands[i].tensor.dtype]);
    return tolerance;
}

static int64_t count_float_outliers(bench *b, const double *x, const double *y, int64_t count) {
    // The scale has a floor, because a result that cancels to nothing is all rounding error.
    double scale = 0.01;
    for (int64_t i = 0; i < count; i++)
        if (isfinite(y[i])) scale = fmax(scale, fabs(y[i]));
    double allowed = scale * relative_tolerance(b->job);

    int64_t outliers = 0;
    for (int64_t i = 0; i < count; i++) {
        if (x[i] == y[i] || (isnan(x[i]) && isnan(y[i]))) continue;
        double difference = fabs(x[i] - y[i]);
        if (difference <= allowed)
            b->largest_difference = fmax(b->largest_difference, difference);
        else
            outliers++;
    }
    return outliers;
}

static int64_t count_integer_outliers(const int64_t *x, const int64_t *y, int64_t count) {
    int64_t outliers = 0;
    for (int64_t i = 0; i < count; i++) outliers += x[i] != y[i];
    return outliers;
}

static void compare(bench *b, size_t result) {
    // A change in rounding flips the odd comparison or floor, and that element may then differ by any amount.
    enum { ELEMENTS_AN_OUTLIER = 100000 };
    const operand *o = job_result(b->job, result);
    sn_tensor fused = b->fused[result], unfused = widened(o->tensor);
    int64_t count = sn_count(unfused);
    int64_t outliers = holds_floats(unfused) ? count_float_outliers(b, fused.data, unfused.data, count)
                                             : count_integer_outliers(fused.data, unfused.data, count);
    sn_free(&unfused);
    b->outliers += outliers;
    if (outliers > count / ELEMENTS_AN_OUTLIER)
        fail(EXIT_FAILURE,
             "fused and unfused results differ beyond rounding in %" PRId64 " of the %" PRId64
             " elements of %s, so nothing was timed",
             outliers, count, o->name);
}

static void check_agreement(bench *b) {
    progress_show("comparing fused and unfused results");
    size_t count = b->job->result_count;
    for (size_t i = 0; i < count; i++)
        b->starts[i] = sn_tensor_clone(job_result(b->job, i)->tensor, b->job->device, NULL);
    b->first_call_ms = 1e3 * run_once(b, true, &b->fused_steps);
    for (size_t i = 0; i < count; i++) b->fused[i] = widened(job_result(b->job, i)->tensor);
    run_once(b, false, &b->unfused_steps);
    for (size_t i = 0; i < count; i++) {
        compare(b, i);
        sn_free(&b->fused[i]);
    }
}

static void print_json(const bench *b, timings times) {
    printf(
        "{\"device\": \"%s\", \"fused_us\": %.4f, \"unfused_us\": %.4f, \"speedup\": %.3f, \"first_call_ms\": %.4f, ",
        job_device_name(b->job), times.fused, times.unfused, times.unfused / times.fused, b->first_call_ms);
    printf("\"fused_steps\": %" PRIu64 ", \"unfused_steps\": %" PRIu64 ", ", b->fused_steps, b->unfused_steps);
    printf("\"largest_difference\": %.3g, \"outliers\": %" PRId64 "}\n", b->largest_difference, b->outliers);
}

static void print_time(const char *label, double microseconds, uint64_t steps) {
    printf("%-11s %.3f us in %" PRIu64 " step%s\n", label, microseconds, steps, steps == 1 ? "" : "s");
}

static void print_table(const bench *b, timings times) {
    printf("device:     %s\nresults:    agree within %.3g", job_device_name(b->job), b->largest_difference);
    if (b->outliers > 0) printf(", but for %" PRId64 " of their elements", b->outliers);
    printf("\nfirst call: %.3f ms\n", b->first_call_ms);
    print_time("fused:", times.fused, b->fused_steps);
    print_time("unfused:", times.unfused, b->unfused_steps);
    printf("speedup:    %.2f\n", times.unfused / times.fused);
}

void command_bench(job *j) {
    job_realize(j);
    bench b = {.job = j};
    b.starts = allocate(j->result_count, sizeof(sn_tensor));
    b.fused = allocate(j->result_count, sizeof(sn_tensor));
    check_agreement(&b);

    progress_show("timing");
    timings times = {0};
    require(time_fused_and_unfused(&(timed_work){.run = run, .reset = restore, .context = &b}, &times));
    progress_stop();
    (j->json ? print_json : print_table)(&b, times);

    for (size_t i = 0; i < j->result_count; i++) sn_free(&b.starts[i]);
    free(b.starts);
    free(b.fused);
}
