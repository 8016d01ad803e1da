// Cutting a CPU pass into pieces at the edges of its paddings and concatenations.
//
// Inside a piece the conditions are known, so its loads need no guard and its parts no selecting: on Zen 4, joining two
// 256x256 matrices is then several times as fast. A GPU hides that work behind memory, and would pay for each launch.
#include "plan/schedule/scheduler.h"

enum { MOST_PIECES = 48, SMALLEST_CUT = 2048 };

typedef struct cutter {
    sn_scheduler *s;
    sn_draft pieces[MOST_PIECES];
    int count;
} cutter;

static int64_t point_count(const sn_space *space) {
    int64_t count = 1;
    for (int d = 0; d < space->rank; d++) count *= space->dims[d].size;
    return count;
}

// Replaces a piece by the part before its edge, and appends the rest. Returns false if it is better left whole.
static bool cut(cutter *c, int piece) {
    const sn_draft *whole = &c->pieces[piece];
    if (!whole->edge || c->count == MOST_PIECES || point_count(&whole->space) < SMALLEST_CUT) return false;
    sn_space parts[] = {whole->space, whole->space};
    const struct sn_dimension *dimension = &whole->space.dims[whole->edge_dim];
    parts[0].dims[whole->edge_dim].size = whole->edge;
    parts[1].dims[whole->edge_dim].size -= whole->edge;
    parts[1].axis_starts[dimension->axis] += whole->edge * dimension->weight;

    sn_draft drafts[2];
    for (int i = 0; i < 2; i++) {
        sn_outcome outcome = sn_lower_again(c->s->graph, c->s->scratch, &parts[i], c->s->tasks, c->s->open_count);
        if (outcome.verdict != SN_LOWERED) return false;
        drafts[i] = sn_draft_copy(c->s->graph->arena, &outcome.draft);
    }
    c->pieces[piece] = drafts[0];
    c->pieces[c->count++] = drafts[1];
    return true;
}

void sn_cut_into_pieces(sn_scheduler *s) {
    sn_draft_step *last = &s->steps.at[s->steps.count - 1];
    if (s->graph->device != SN_CPU || last->step.kind != SN_STEP_KERNEL || !last->kernel.edge) return;
    cutter *c = SN_TAKE(s->scratch, cutter, 1);
    c->s = s;
    c->pieces[c->count++] = last->kernel;
    for (int piece = 0; piece < c->count;) piece += !cut(c, piece);

    last->kernel = c->pieces[0];
    sn_step step = last->step;
    for (int piece = 1; piece < c->count; piece++)
        SN_PUSH(s->graph->arena, s->steps, (sn_draft_step){.step = step, .kernel = c->pieces[piece]});
}
