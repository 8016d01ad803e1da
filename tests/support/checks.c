// Checks of statuses, texts and plans.
#include <stdlib.h>
#include <string.h>

#include "support/harness.h"

void expect_ok_at(const char *site, sn_status status) {
    if (status != SN_OK) fail_at(site, "status %d: %s", (int)status, sn_error());
}

void expect_phrases_at(const char *site, const char *text, const char *const *phrases) {
    for (; *phrases; phrases++)
        if (!strstr(text, *phrases)) fail_at(site, "\"%s\" is not in: %s", *phrases, text);
}

void expect_error_at(const char *site, sn_status status, sn_status wanted, const char *const *phrases) {
    if (status == SN_OK) fail_at(site, "succeeded, but should fail with status %d", (int)wanted);
    if (status != wanted) fail_at(site, "status %d, not %d: %s", (int)status, (int)wanted, sn_error());
    expect_phrases_at(site, sn_error(), phrases);
}

// NVRTC is too slow for every plan of a dry run. The gaps between those compiled grow with their square root, so a
// program of 1,000 plans compiles 30 of them, from all its parts. SINTER_TEST_COMPILE=N compiles every Nth instead.
static bool is_sampled(void) {
    static long seen, next, gap = 1;
    const char *every = getenv("SINTER_TEST_COMPILE");
    if (seen++ < next) return false;
    next += every ? strtol(every, NULL, 10) : gap;
    gap += 2;
    return true;
}

void run_at(const char *site, const sn_stmt *statements, size_t count) {
    if (!test_is_dry()) {
        expect_ok_at(site, sn_run_array(statements, count));
        return;
    }
    sn_plan *plan;
    expect_ok_at(site, sn_prepare_array(&plan, statements, count));
    sn_status status = is_sampled() ? sn_plan_compile(plan) : SN_OK;
    sn_plan_free(plan);
    expect_ok_at(site, status);
}

sn_status compile_only(sn_stmt statement) {
    sn_plan *plan;
    sn_status status = sn_prepare(&plan, statement);
    if (status == SN_OK) status = sn_plan_compile(plan);
    sn_plan_free(plan);
    return status;
}

// A kernel from the disk would show nothing.
void need_nvrtc(void) {
    expect_ok(sn_set_cache_dir(""));
    sn_status status = compile_only(sn_set(sn_placeholder(SN_CUDA, SN_F32, 8), 1));
    expect_ok(sn_set_cache_dir(NULL));
    if (status == SN_ERR_DEVICE || status == SN_ERR_BACKEND) skip_test();
    expect_ok(status);
}

// A stream into memory, which must stay where it is until it is closed.
typedef struct capture {
    FILE *stream;
    char *text;
    size_t length;
} capture;

static FILE *open_capture(capture *out) {
    out->stream = open_memstream(&out->text, &out->length);
    assert_non_null(out->stream);
    return out->stream;
}

// `status` is that of the call that wrote.
static const char *close_capture(capture *out, sn_status status) {
    assert_int_equal(fclose(out->stream), 0);
    const char *copy = case_text("%s", out->text);
    free(out->text);
    expect_ok(status);
    return copy;
}

const char *explanation(const sn_plan *plan, unsigned flags) {
    capture out;
    return close_capture(&out, sn_plan_explain(plan, flags, open_capture(&out)));
}

const char *printed(sn_tensor x) {
    capture out;
    return close_capture(&out, sn_print(open_capture(&out), x));
}

const char *printed_info(void) {
    capture out;
    sn_print_info(open_capture(&out));
    return close_capture(&out, SN_OK);
}

// The start of the value after the next occurrence of a JSON key, or NULL.
static const char *value_of(const char *json, const char *quoted_key) {
    const char *key = strstr(json, quoted_key);
    if (!key) return NULL;
    key += strlen(quoted_key);
    return key + strspn(key, ": \"");
}

plan_summary summarize_plan(const sn_plan *plan) {
    const char *json = explanation(plan, SN_EXPLAIN_JSON);
    plan_summary summary = {0};
    for (const char *at = value_of(json, "\"engine\""); at; at = value_of(at, "\"engine\"")) {
        size_t used = strlen(summary.engines);
        snprintf(summary.engines + used, sizeof summary.engines - used, "%s%.*s", used ? " " : "",
                 (int)strcspn(at, "\""), at);
        summary.steps++;
    }
    const char *bytes = value_of(json, "\"temp_bytes\"");
    if (!bytes) fail_at(SN_HERE, "no temp_bytes in %s", json);
    summary.temp_bytes = strtoll(bytes, NULL, 10);
    return summary;
}

plan_summary summarize_at(const char *site, const sn_stmt *statements, size_t count) {
    sn_plan *plan;
    expect_ok_at(site, sn_prepare_array(&plan, statements, count));
    plan_summary summary = summarize_plan(plan);
    sn_plan_free(plan);
    return summary;
}
