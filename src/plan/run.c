// The public ways to run statements, and to ask about an expression.
#include <stdlib.h>
#include <string.h>

#include "plan/runner.h"

static inline sn_status begin_call(const sn_stmt *statements, size_t count, sn_runner **runner, sn_call *call) {
    if (!statements && count) return sn_fail(SN_ERR_ARGUMENT, NULL, "run: the statements are NULL");
    *runner = sn_runner_get();
    if (!*runner) return sn_fail_memory();
    SN_TRY(sn_flatten_statements(&(*runner)->flattener, statements, count));
    const sn_form *form = &(*runner)->flattener.form;
    *call = (sn_call){form, form->leaves, 0, count ? statements[0].site : NULL};
    return SN_OK;
}

sn_status sn_run_array(const sn_stmt *statements, size_t count) {
    sn_runner *runner;
    sn_call call;
    SN_TRY(begin_call(statements, count, &runner, &call));
    return sn_runner_run(runner, &call);
}

sn_status sn_run_one(sn_expr destination, sn_expr value, sn_assignment assignment, const char *site) {
    return sn_run_array(&(sn_stmt){destination, value, assignment, site}, 1);
}

// Gives each query among the statements one of `likes`.
static sn_status answer(const sn_stmt *statements, size_t count, sn_tensor *likes) {
    sn_runner *runner;
    sn_call call;
    sn_executable *executable;
    SN_TRY(begin_call(statements, count, &runner, &call));
    SN_TRY(sn_runner_plan(runner, &call, &executable));
    for (int i = 0; i < executable->schedule.answers.count; i++) {
        const sn_answer *found = &executable->schedule.answers.at[i];
        likes[i] = found->like;
        if (!sn_is_sparse(found->like.layout)) continue;
        const sn_leaf *leaf = sn_leaf_at(call.leaves[found->pattern]);
        likes[i].storage_ = (sn_storage *)leaf->storage;
        likes[i].generation_ = leaf->generation;
    }
    return SN_OK;
}

static sn_status make_placeholder(sn_tensor *like) {
    sn_tensor found = *like;
    *like = sn_tensor_placeholder(found.device, found.dtype, found.rank, found.shape, NULL);
    if (like->error_) return sn_error_raise(like->error_);
    // Only these two dtypes can be stored packed.
    if (sn_is_packed(found.layout) && found.dtype != SN_F32 && found.dtype != SN_F64) return SN_OK;
    like->layout = found.layout;
    like->storage_ = found.storage_;
    like->generation_ = found.generation_;
    if (like->layout != SN_DENSE) like->strides[0] = like->strides[1] = 0;
    return SN_OK;
}

sn_status sn_infer_each(sn_tensor *likes, const sn_expr *values, size_t value_count, const sn_stmt *statements,
                        size_t count) {
    if (value_count == 0) return SN_OK;
    sn_stmt only;
    sn_stmt *all = count + value_count > 1 ? calloc(count + value_count, sizeof *all) : &only;
    if (!all) return sn_fail_memory();
    if (count) memcpy(all, statements, count * sizeof *all);
    for (size_t i = 0; i < value_count; i++) all[count + i] = (sn_stmt){SN_INTEGER_(0), values[i], SN_QUERY, NULL};

    sn_status status = answer(all, count + value_count, likes);
    if (all != &only) free(all);
    for (size_t i = 0; status == SN_OK && i < value_count; i++) status = make_placeholder(&likes[i]);
    return status;
}

sn_status sn_infer(sn_tensor *like, sn_expr e, const sn_stmt *statements, size_t count) {
    if (!like || (count && !statements)) return sn_fail(SN_ERR_ARGUMENT, NULL, "infer: an argument is NULL");
    return sn_infer_each(like, &e, 1, statements, count);
}

// A run's scratch is borrowed while it runs, so the one element that a GPU result needs is allocated apart.
static sn_status compute_on_gpu(sn_expr e, sn_tensor result, void *value, const char *site) {
    const sn_engine *engine = sn_engine_of(result.device);
    size_t bytes = sn_element_size(result.dtype);
    sn_status status = engine->allocate(result.device, bytes, false, &result.data);
    if (status != SN_OK) return sn_fail_at(status, site);
    status = sn_run_array(&(sn_stmt){sn_expr_tensor(&result), e, SN_SET, site}, 1);
    if (status == SN_OK) {
        status = engine->copy(SN_CPU, value, result.device, result.data, bytes);
        if (status != SN_OK) status = sn_fail_at(status, site);
    }
    sn_status released = engine->release(result.device, result.data, bytes);
    return status != SN_OK ? status : released;
}

sn_status sn_item_as(sn_expr e, void *value, sn_dtype dtype, const char *site) {
    if (!value || (unsigned)dtype >= SN_DTYPE_COUNT)
        return sn_fail(SN_ERR_ARGUMENT, site, "item: there is no number to write to");
    sn_tensor like = {0};
    SN_TRY(answer(&(sn_stmt){SN_INTEGER_(0), e, SN_QUERY, site}, 1, &like));
    if (sn_shape_count(like.rank, like.shape) != 1)
        return sn_fail(SN_ERR_SHAPE, site, "item: the expression is %s, not a single element",
                       sn_shape_phrase(like.rank, like.shape).text);

    sn_value computed;
    sn_tensor result = {.data = &computed, .dtype = dtype, .device = like.device};
    SN_TRY(like.device == SN_CPU ? sn_run_array(&(sn_stmt){sn_expr_tensor(&result), e, SN_SET, site}, 1)
                                 : compute_on_gpu(e, result, &computed, site));
    memcpy(value, &computed, sn_element_size(dtype));
    return SN_OK;
}
