// The GPU's sn_pattern_engine. pattern_walks.cuh explains sieves, with which most results are made.
#include "engine/patterns.h"

#include "cuda/emit.h"
#include "cuda/kernel_set.h"
#include "cuda/memory.h"
#include "cuda/sizes.h"
#include "cuda/sort/sort.h"
#include "cuda/sparse/pattern_layout.h"

extern const char sn_pattern_layout_cuh[], sn_pattern_walks_cuh[], sn_pattern_survey_cuh[], sn_pattern_make_cuh[];

// Those that only read are a file of their own, so that a program which just wraps its arrays compiles no more.
typedef enum kernel {
    CHECK_OFFSETS,
    CHECK_INDICES,
    COUNT_OCCUPIED,
    PLACE_OCCUPIED,
    LIST_LINES,
    FIRST_MAKER,
    FIND_OFFSETS = FIRST_MAKER,
    COUNT_NONZERO,
    PLACE_NONZERO,
    COUNT_PICKED,
    PLACE_PICKED,
    COPY_PICKED,
    KEY_BY_LINE,
    MOVE_ALL,
    COUNT_KEPT,
    PLACE_KEPT,
} kernel;

static void write_readers(sn_text *code, const sn_kernel_settings *settings) {
    (void)settings;
    sn_text_add(code, "\n%s\n%s\n%s", sn_pattern_layout_cuh, sn_pattern_walks_cuh, sn_pattern_survey_cuh);
}

// The one setting is the dtype.
static void write_makers(sn_text *code, const sn_kernel_settings *settings) {
    sn_text_add(code, "typedef %s Real;\n", sn_emit_type((sn_dtype)settings->at[0]));
    sn_text_add(code, "\n%s\n%s\n%s", sn_pattern_layout_cuh, sn_pattern_walks_cuh, sn_pattern_make_cuh);
}

static const sn_kernel_file readers = {
    {"sinter_pattern_check_offsets", "sinter_pattern_check_indices", "sinter_pattern_count_occupied",
     "sinter_pattern_place_occupied", "sinter_pattern_list_lines"},
    write_readers,
};

static const sn_kernel_file makers = {
    {"sinter_pattern_find_offsets", "sinter_pattern_count_nonzero", "sinter_pattern_place_nonzero",
     "sinter_pattern_count_picked", "sinter_pattern_place_picked", "sinter_pattern_copy_picked",
     "sinter_pattern_key_by_line", "sinter_pattern_move_all", "sinter_pattern_count_kept", "sinter_pattern_place_kept"},
    write_makers,
};

enum { MOST_TEMPORARIES = 4 };

// One call of the engine.
typedef struct job {
    sn_scope scope;
    const sn_sparse_arrays *given;
    sn_pattern_work work;
    sn_pattern_findings found; // as last fetched
    int temporary_count;
    void *temporaries[MOST_TEMPORARIES];
} job;

static sn_pattern_side side_of(const sn_sparse_arrays *arrays) {
    const sn_compressed *s = &arrays->pattern;
    return (sn_pattern_side){.offsets = (void *)s->offsets,
                             .order = (void *)s->order,
                             .values = arrays->values,
                             .indices = (int *)s->indices,
                             .line_count = s->lines,
                             .width = s->width,
                             .count = s->count,
                             .wide = s->wide};
}

static sn_status begin(job *j, const sn_sparse_arrays *given) {
    *j = (job){.given = given, .work.from = side_of(given)};
    return sn_queue_enter(given->device, &j->scope);
}

static sn_status end(job *j, sn_status status) {
    for (int i = 0; i < j->temporary_count; i++)
        sn_cu.cuMemFreeAsync(sn_device_address(j->temporaries[i]), j->scope.queue->stream);
    sn_queue_leave(&j->scope);
    return status;
}

// Memory that lasts until the job ends.
static sn_status allocate(job *j, size_t bytes, bool zeroed, void **memory) {
    SN_TRY(sn_cuda_allocate(j->given->device, bytes, zeroed, memory));
    j->temporaries[j->temporary_count++] = *memory;
    return SN_OK;
}

static sn_status add_lines(job *j, sn_pattern_side *side) {
    void *lines;
    SN_TRY(allocate(j, (size_t)side->count * sizeof *side->lines, false, &lines));
    side->lines = lines;
    return SN_OK;
}

static sn_status add_findings(job *j) {
    const size_t warps = (size_t)SN_PATTERN_BLOCKS * SN_PATTERN_THREADS / SN_WARP;
    void *memory;
    SN_TRY(allocate(j, sizeof j->found + warps * sizeof *j->work.warp_totals, true, &memory));
    j->work.findings = memory;
    j->work.warp_totals = (unsigned long long *)(j->work.findings + 1);
    return SN_OK;
}

static sn_status fetch(const job *j, void *to, const void *from, size_t bytes) {
    return sn_cuda_fetch(j->given->device, to, from, bytes);
}

static sn_status launch(job *j, kernel which, int64_t items) {
    const bool makes = which >= FIRST_MAKER;
    const sn_kernel_settings settings = {{makes ? (int)j->given->dtype : 0}};
    const sn_kernel_set *set;
    SN_TRY(sn_kernel_set_of(makes ? &makers : &readers, settings, j->given->device, &set));
    j->work.items = items;
    const int blocks = sn_clamp(sn_pieces(items, SN_PATTERN_THREADS), 1, SN_PATTERN_BLOCKS);
    return sn_kernel_set_launch(set, (int)which - (makes ? FIRST_MAKER : 0), j->scope.queue, blocks, SN_PATTERN_THREADS,
                                &j->work);
}

// The first half of a sieve.
static sn_status add_up_weights(job *j, kernel which, int64_t items, int64_t *total) {
    SN_TRY(add_findings(j));
    SN_TRY(launch(j, which, items));
    SN_TRY(fetch(j, &j->found, j->work.findings, sizeof j->found));
    *total = 0;
    for (int block = 0; block < SN_PATTERN_BLOCKS; block++) *total += (int64_t)j->found.block_totals[block];
    return SN_OK;
}

static sn_status make_result(job *j, int64_t lines, int64_t width, int64_t count, sn_payload payload,
                             sn_sparse_arrays *made) {
    SN_TRY(sn_sparse_arrays_make(j->given, lines, width, count, payload, made));
    j->work.to = side_of(made);
    return SN_OK;
}

// Runs a kernel that writes each entry of the result with its line, and finds the offsets from those.
static sn_status write_entries(job *j, kernel which, int64_t items) {
    if (j->work.to.count == 0) return SN_OK;
    SN_TRY(add_lines(j, &j->work.to));
    SN_TRY(launch(j, which, items));
    return launch(j, FIND_OFFSETS, j->work.to.line_count + 1);
}

static sn_status run_checks(job *j) {
    const sn_compressed *s = &j->given->pattern;
    SN_TRY(add_findings(j));
    SN_TRY(launch(j, CHECK_OFFSETS, s->lines + 1));
    SN_TRY(launch(j, CHECK_INDICES, sn_most(s->count, s->lines)));
    return fetch(j, &j->found, j->work.findings, sizeof j->found);
}

// Like `check`, but it finds only the repeats that are neighbours.
static sn_status check_neighbours(sn_sparse_arrays *s, bool *valid) {
    job j;
    SN_TRY(begin(&j, s));
    SN_TRY(end(&j, run_checks(&j)));
    *valid = !j.found.bad_offsets && !j.found.bad_indices;
    s->sorted = j.found.drops == 0;
    s->repeats = j.found.ties > 0;
    return SN_OK;
}

static sn_status run_survey(job *j, sn_sparse_arrays *arrays) {
    sn_compressed *s = &arrays->pattern;
    SN_TRY(add_up_weights(j, COUNT_OCCUPIED, s->lines, &s->occupied_count));
    s->longest = (int64_t)j->found.longest;
    if (s->occupied_count == s->lines) return SN_OK;
    SN_TRY(sn_sparse_arrays_add_occupied(arrays));
    j->work.to.lines = (int *)s->occupied;
    SN_TRY(launch(j, PLACE_OCCUPIED, s->lines));
    return sn_queue_wait(j->scope.queue);
}

static sn_status survey(sn_sparse_arrays *s) {
    job j;
    SN_TRY(begin(&j, s));
    return end(&j, run_survey(&j, s));
}

static sn_status list_lines(const sn_sparse_arrays *s, int32_t *lines) {
    job j;
    SN_TRY(begin(&j, s));
    j.work.from.lines = lines;
    return end(&j, launch(&j, LIST_LINES, s->pattern.count));
}

static sn_status sieve_nonzero(job *j, sn_sparse_arrays *made) {
    const int64_t lines = j->given->pattern.lines, width = j->given->pattern.width;
    int64_t count;
    SN_TRY(add_up_weights(j, COUNT_NONZERO, lines * width, &count));
    SN_TRY(make_result(j, lines, width, count, SN_PAYLOAD_VALUES, made));
    made->sorted = true;
    return write_entries(j, PLACE_NONZERO, lines * width);
}

static sn_status find_nonzero(const sn_sparse_arrays *dense, sn_sparse_arrays *made) {
    job j;
    SN_TRY(begin(&j, dense));
    return end(&j, sieve_nonzero(&j, made));
}

static sn_status sieve_picks(job *j, int64_t picks, sn_sparse_arrays *made) {
    const sn_sparse_arrays *s = j->given;
    int64_t count, bad;
    SN_TRY(add_up_weights(j, COUNT_PICKED, picks, &count));
    if (j->found.bad_pick) {
        SN_TRY(fetch(j, &bad, j->work.picks + picks - j->found.bad_pick, sizeof bad));
        return sn_fail_pick(bad, s->pattern.lines);
    }
    SN_TRY(make_result(j, picks, s->pattern.width, count, sn_payload_of(s), made));
    made->sorted = s->sorted;
    made->repeats = s->repeats;
    SN_TRY(launch(j, PLACE_PICKED, picks));
    return launch(j, COPY_PICKED, count);
}

static sn_status take_lines(const sn_sparse_arrays *s, const int64_t *picks, int64_t count, sn_sparse_arrays *made) {
    job j;
    SN_TRY(begin(&j, s));
    j.work.picks = (const long long *)picks;
    return end(&j, sieve_picks(&j, count, made));
}

// Sorting by index gives the order across the lines. Sorting that by line gives the order along them.
static sn_status sort_entries(job *j) {
    const sn_compressed *s = &j->given->pattern;
    const sn_device device = j->given->device;
    sn_sort_work sort = {.keys = {s->indices, sizeof *s->indices, s->width, NULL},
                         .count = (int)s->count,
                         .source_bits = SN_PATTERN_SOURCE_BITS};
    void *workspace;
    SN_TRY(allocate(j, sn_sort_bytes(s->count, device), false, &workspace));
    j->work.sorted = sn_sort_plan(&sort, workspace, device);
    SN_TRY(sn_sort_run(sort, j->scope.queue));
    if (j->work.across) return SN_OK;

    SN_TRY(launch(j, KEY_BY_LINE, s->count));
    sort.given = j->work.sorted;
    sort.keys.limit = s->lines;
    j->work.sorted = sn_sort_plan(&sort, workspace, device);
    return sn_sort_run(sort, j->scope.queue);
}

static sn_status run_arrangement(job *j, const sn_arrangement *how, sn_sparse_arrays *made) {
    const sn_sparse_arrays *s = j->given;
    const int64_t items = s->pattern.count;
    j->work.across = how->across;
    j->work.joins = s->repeats && how->payload == SN_PAYLOAD_VALUES;
    j->work.to = (sn_pattern_side){.line_count = how->lines, .width = how->width};
    SN_TRY(add_lines(j, &j->work.from));
    SN_TRY(launch(j, LIST_LINES, items));
    if (items > 0 && (how->across || !s->sorted)) SN_TRY(sort_entries(j));

    const bool shrinks = !how->across && (how->lines < s->pattern.lines || how->width < s->pattern.width);
    const bool drops = shrinks || j->work.joins;
    int64_t count = items;
    if (drops) SN_TRY(add_up_weights(j, COUNT_KEPT, items, &count));
    SN_TRY(make_result(j, how->lines, how->width, count, how->payload, made));
    made->sorted = true;
    made->repeats = s->repeats && !j->work.joins;
    return write_entries(j, drops ? PLACE_KEPT : MOVE_ALL, items);
}

static sn_status arrange_on_host(const sn_sparse_arrays *s, const sn_arrangement *how, sn_sparse_arrays *made) {
    sn_sparse_arrays fetched = {0}, arranged = {0};
    sn_status status = sn_sparse_arrays_copy(s, SN_CPU, &fetched);
    if (status == SN_OK) status = sn_cpu_patterns.arrange(&fetched, how, &arranged);
    sn_sparse_arrays_free(&fetched);
    if (status == SN_OK) status = sn_sparse_arrays_copy(&arranged, s->device, made);
    sn_sparse_arrays_free(&arranged);
    return status;
}

// The work takes up to 24 bytes an entry beside the result, so the largest patterns are left to the host.
static sn_status arrange(const sn_sparse_arrays *s, const sn_arrangement *how, sn_sparse_arrays *made) {
    if (s->pattern.count > SN_MOST_SORTED) return arrange_on_host(s, how, made);
    job j;
    SN_TRY(begin(&j, s));
    return end(&j, run_arrangement(&j, how, made));
}

static sn_status check(sn_sparse_arrays *s, bool *valid) {
    SN_TRY(check_neighbours(s, valid));
    if (!*valid || s->sorted || s->repeats) return SN_OK;
    const sn_arrangement in_order = {false, s->pattern.lines, s->pattern.width, SN_PAYLOAD_NONE};
    sn_sparse_arrays sorted = {0};
    sn_status status = arrange(s, &in_order, &sorted);
    if (status == SN_OK) status = check_neighbours(&sorted, valid);
    s->repeats = sorted.repeats;
    sn_sparse_arrays_free(&sorted);
    return status;
}

const sn_pattern_engine sn_cuda_patterns = {
    .check = check,
    .survey = survey,
    .list_lines = list_lines,
    .find_nonzero = find_nonzero,
    .take_lines = take_lines,
    .arrange = arrange,
};
