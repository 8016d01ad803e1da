// Prepared plans: statements checked and planned once, to explain, or to run again on other data.
#ifndef SINTER_PLAN_H
#define SINTER_PLAN_H

#include <stdio.h>

#include <sinter/run.h>

// Immutable: any threads may run one at the same time. It borrows its tensors.
typedef struct sn_plan sn_plan;

// Checks and plans the statements, and compiles their kernels unless a tensor is a placeholder. Runs nothing.
// *plan is NULL after a failure.
SN_API SN_CHECKED sn_status sn_prepare_array(sn_plan **plan, const sn_stmt *statements, size_t count);
#define sn_prepare(plan, ...) sn_prepare_array(plan, SN_ARRAY_(sn_stmt, __VA_ARGS__), SN_COUNT_(__VA_ARGS__))
SN_API void sn_plan_free(sn_plan *plan);

// sn_plan_run(plan) runs it as prepared. Further arguments replace, for this run, the tensors and numbers of the same
// name: sn_plan_run(plan, lr, sn_as("x", batch[i])). Names come from sn_as or a formula, and an argument is named as in
// sn_formula. Shapes, alignment and overlap are checked again, and a change in them is planned for.
// `names` lists the arguments as written, separated by commas; it may be NULL if all are named with sn_as.
SN_API SN_CHECKED sn_status sn_plan_run_array(const sn_plan *plan, const sn_expr *arguments, size_t count,
                                              const char *names, const char *site);
SN_API SN_CHECKED sn_status sn_plan_run_(const sn_plan *plan, const sn_expr *padded, size_t count, const char *names,
                                         const char *site);
#define SN_PLAN_RUN_(names, plan, ...) sn_plan_run_(plan, SN_EXPRS(__VA_ARGS__), names, SN_HERE)
#define sn_plan_run(...) SN_PLAN_RUN_(#__VA_ARGS__, __VA_ARGS__, 0)

// Compiles the plan's kernels now. Where there is no GPU, CUDA kernels are compiled for an H100.
SN_API SN_CHECKED sn_status sn_plan_compile(const sn_plan *plan);

// Writes the plan's steps, each with the reason that it could not join the one before. Needs no GPU.
enum { SN_EXPLAIN_JSON = 1, SN_EXPLAIN_SOURCE = 2 };
SN_API SN_CHECKED sn_status sn_plan_explain(const sn_plan *plan, unsigned flags, FILE *out);

#endif
