// Planning from end to end: the graph, then each statement in turn, with whatever it wants in memory first.
#include "base/counters.h"
#include "cpu/product/fuser.h"
#include "plan/schedule/scheduler.h"

const sn_fuser *sn_fuser_of(sn_device device) {
#ifdef SN_HAVE_CUDA
    if (device != SN_CPU) return &sn_cuda_fuser;
#endif
    return device == SN_CPU ? &sn_cpu_fuser : NULL;
}

static bool try_to_store(sn_scheduler *s, sn_term *term) {
    bool folded;
    if (term->kind == SN_T_SPARSE_DOT) return sn_try_sparse_product(s, term);
    if (term->kind == SN_T_DOT) return sn_try_product(s, term, NULL, &folded);
    sn_place home = sn_graph_temporary(s->graph, sn_term_stored_type(term), term->rank, term->shape);
    if (sn_try_kernel(s, term, &home, -1)) return true;
    s->graph->buffers.count--;
    return false;
}

static void store_wanted(sn_scheduler *s) {
    while (s->wanted.count) {
        sn_term *term = s->wanted.at[s->wanted.count - 1];
        if (term->home)
            s->wanted.count--;
        else
            try_to_store(s, term);
    }
}

static bool try_statement(sn_scheduler *s, int number) {
    const sn_statement *statement = &s->graph->statements.at[number];
    sn_term *value = statement->value;
    if (statement->scatter) return sn_try_scatter(s, statement);
    for (int i = 0; i < statement->early.count; i++)
        if (!statement->early.at[i]->home) sn_want_stored(s, statement->early.at[i]);
    if (!statement->destination) return s->wanted.count == 0;
    if (statement->outer_scale) {
        sn_add_packed_update(s, statement);
        return true;
    }

    sn_bare_product bare;
    bool is_bare = sn_match_bare_product(s->graph, statement, &bare) && !bare.shared;
    if (is_bare ? bare.dot->kind == SN_T_DOT : sn_match_layer(s->graph, statement, &bare) && sn_blas_takes(s, &bare)) {
        bool folded;
        if (!sn_try_product(s, bare.dot, &bare, &folded)) return false;
        if (folded) return true;
    } else if (is_bare && bare.beta && bare.beta->kind == SN_T_LITERAL) {
        return sn_try_sparse_update(s, &bare);
    }
    sn_place destination = sn_load_place(statement->destination);
    return sn_try_kernel(s, value, &destination, number);
}

static void schedule_statements(sn_scheduler *s) {
    sn_graph *graph = s->graph;
    for (graph->now = 0; graph->now < graph->statements.count; graph->now++) {
        graph->site = graph->statements.at[graph->now].site;
        s->guest = NULL;
        while (!try_statement(s, graph->now)) store_wanted(s);
    }
    sn_close_step(s);
}

static void plan(sn_schedule *schedule, sn_graph *graph, sn_arena *scratch) {
    sn_graph_analyse(graph);
    int buffers = graph->buffers.count;
    sn_scheduler s;
    do {
        graph->buffers.count = buffers;
        for (int i = 0; i < graph->terms.count; i++) {
            graph->terms.at[i]->home = NULL;
            graph->terms.at[i]->step = 0;
        }
        s = (sn_scheduler){.graph = graph, .scratch = scratch};
        schedule_statements(&s);
    } while (s.again);
    sn_finish_schedule(&s, schedule);
}

static void answer_query(sn_schedule *schedule, const sn_term *value) {
    sn_tensor like = {.rank = value->rank, .dtype = value->dtype, .device = schedule->device, .layout = value->layout};
    for (int axis = 0; axis < value->rank; axis++) like.shape[axis] = value->shape[axis];
    SN_PUSH(&schedule->arena, schedule->answers, (sn_answer){like, value->pattern});
}

// Everything that changes is behind a pointer, and so is safe to read after a jump.
static sn_status make_or_escape(sn_schedule *schedule, sn_graph *graph, sn_arena *scratch, const sn_form *form,
                                const sn_binding *binding) {
    if (setjmp(graph->arena->escape->to)) return graph->arena->escape->status;
    sn_graph_build(graph, form, binding);
    schedule->device = graph->device;
    schedule->leaf_count = graph->leaf_count;
    for (int i = 0; i < graph->queries.count; i++) answer_query(schedule, graph->queries.at[i]);
    if (!graph->queries.count) plan(schedule, graph, scratch);
    return SN_OK;
}

sn_status sn_schedule_make(sn_schedule *schedule, const sn_form *form, const sn_binding *binding, sn_settings settings,
                           const char *site) {
    sn_escape escape;
    sn_arena work = {.escape = &escape};
    sn_arena scratch = {.escape = &escape};
    sn_graph graph = {.arena = &work, .settings = settings, .site = site};
    *schedule = (sn_schedule){.arena.escape = &escape};
    sn_status status = make_or_escape(schedule, &graph, &scratch, form, binding);
    schedule->arena.escape = NULL;
    sn_arena_free(&work);
    sn_arena_free(&scratch);
    if (status != SN_OK) sn_arena_free(&schedule->arena);
    sn_counted.plans += status == SN_OK;
    return status;
}
