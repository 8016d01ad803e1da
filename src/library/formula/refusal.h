// Finds the place in a formula's text that the planner has refused.
#ifndef SN_LIBRARY_FORMULA_REFUSAL_H
#define SN_LIBRARY_FORMULA_REFUSAL_H

#include "expr/formula/builder.h"

// Builds the refused statements again, to give the planner's message names and a caret.
void sn_point_at_refusal(sn_builder *builder, sn_status status);

#endif
