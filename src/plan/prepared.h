// Running a prepared plan with its named operands replaced by position: the fast way to repeat a formula.
#ifndef SN_PLAN_PREPARED_H
#define SN_PLAN_PREPARED_H

#include <sinter/plan.h>

#include "expr/names.h"

// sn_prepare_array in which a name stands only where it was given, and not wherever else its tensor does. A formula
// leaves unnamed the arguments that must not be replaced, though they may be the same tensors as others.
sn_status sn_prepare_as_named(sn_plan **plan, const sn_stmt *statements, size_t count);

// The same, but it only records the statements: they are checked and planned when the plan runs.
sn_status sn_plan_record(sn_plan **plan, const sn_stmt *statements, size_t count);

// The position of the tensor or number that sn_as gave this name, or -1.
int sn_plan_position(const sn_plan *plan, sn_span name);

// Runs the plan with arguments[i], a tensor or a number, in place of positions[i]. Positions of -1 are skipped.
// Messages name `site` where the statements have none.
sn_status sn_plan_run_with(const sn_plan *plan, const int *positions, const sn_expr *arguments, size_t count,
                           const char *site);

#endif
