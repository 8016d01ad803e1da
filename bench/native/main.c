// sinter-bench: the worker for Sinter's variants, the floors or cuSPARSE.
#include <string.h>

#include "floors.h"
#include "libraries.h"
#include "rows.h"
#include "with_cusparse.h"

static const bench_row *row;
static sn_plan *plan;

static sn_status open_macros(const bench_case *o, bench_call *call) {
    BENCH_TRY(bench_find_row(o->row, &row));
    *call = row->macros;
    return SN_OK;
}

static sn_status open_formula(const bench_case *o, bench_call *call) {
    BENCH_TRY(bench_find_row(o->row, &row));
    *call = row->formula;
    return SN_OK;
}

static sn_status run_plan(const bench_case *o) {
    (void)o;
    return sn_plan_run(plan);
}

static sn_status open_plan(const bench_case *o, bench_call *call) {
    sn_argument arguments[BENCH_MAX_OPERANDS];
    for (int i = 0; i < o->count; i++) arguments[i] = sn_bind(o->names[i], *o->tensors[i]);
    BENCH_TRY(sn_prepare_formula_array(&plan, o->formula, arguments, (size_t)o->count, SN_HERE));
    *call = run_plan;
    return SN_OK;
}

static sn_status run_unfused(const bench_case *o) {
    sn_set_fusion(false);
    sn_status status = row->macros(o);
    sn_set_fusion(true);
    return status;
}

static sn_status open_unfused(const bench_case *o, bench_call *call) {
    BENCH_TRY(bench_find_row(o->row, &row));
    *call = run_unfused;
    return SN_OK;
}

static sn_status run_plain_launch(const bench_case *o) {
    (void)o;
    return bench_repeat_launch(false);
}

static sn_status run_dependent_launch(const bench_case *o) {
    (void)o;
    return bench_repeat_launch(true);
}

// A product's one kernel may be cuBLAS's, which is not written for dependent launch.
static sn_status open_launch(const bench_case *o, bench_call run, bench_call *call) {
    if (o->device == SN_CPU || strchr(o->formula, '@') || strstr(o->formula, "outer")) return SN_OK;
    bool is_recorded = false;
    BENCH_TRY(bench_find_row(o->row, &row));
    BENCH_TRY(bench_record_launch(row->macros, o, &is_recorded));
    if (is_recorded) *call = run;
    return SN_OK;
}

static sn_status open_plain_launch(const bench_case *o, bench_call *call) {
    return open_launch(o, run_plain_launch, call);
}

static sn_status open_dependent_launch(const bench_case *o, bench_call *call) {
    return open_launch(o, run_dependent_launch, call);
}

static void print_version(FILE *out, sn_device device) {
    fputs(SINTER_VERSION, out);
    if (device == SN_CPU) fprintf(out, ", %s", sn_simd());
}

static void drop(void) {
    sn_plan_free(plan);
    plan = NULL;
    bench_floors.drop();
}

int main(int argc, char **argv) {
    static const bench_variant variants[] = {
        {"macros", open_macros, false},
        {"formula", open_formula, false},
        {"plan", open_plan, false},
        {"unfused", open_unfused, false},
        {"launch:plain", open_plain_launch, false},
        {"launch:dependent", open_dependent_launch, false},
        {"pass", bench_open_pass, true},
        {NULL, NULL, false},
    };
    static const bench_contender sinter = {variants, print_version, drop, NULL};
    if (argc > 1 && strcmp(argv[1], "cusparse") == 0) {
#ifdef BENCH_HAVE_CUSPARSE
        return bench_serve(&bench_cusparse, argc, argv);
#else
        fputs("this build has no cuSPARSE\n", stderr);
        return 1;
#endif
    }
    return bench_serve(argc > 1 && strcmp(argv[1], "floor") == 0 ? &bench_floors : &sinter, argc, argv);
}
