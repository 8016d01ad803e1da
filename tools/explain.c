// sinter explain: prints a formula's plan. The tensors stay placeholders, so it needs neither memory nor the device.
#include "fail.h"
#include "job.h"
#include "progress.h"

void command_explain(job *j) {
    progress_show("planning");
    sn_plan *plan;
    require(sn_prepare_formula_array(&plan, j->formula, job_arguments(j), j->count, NULL));
    progress_stop();
    sn_status status =
        sn_plan_explain(plan, (j->json ? SN_EXPLAIN_JSON : 0) | (j->source ? SN_EXPLAIN_SOURCE : 0), stdout);
    sn_plan_free(plan);
    require(status);
}
