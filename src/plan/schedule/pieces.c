// Cutting a pass into pieces at its seams: the edges of paddings and concatenations, and the phases of a stride.
//
// Inside a piece the conditions are known, so its loads need no guard and its parts no selecting: on Zen 4, joining two
// 256x256 matrices is then several times as fast. A GPU pays for each launch, and gains only by loading whole vectors.
#include "plan/schedule/scheduler.h"

enum {
    MOST_PIECES = 64,
    SMALLEST_CUT = 4096, // in points times accesses
    // Of both parts, for an H100 to gain.
    GPU_POINTS = 1 << 21,
    GPU_LENGTH = 64,
};

typedef struct cutter {
    sn_scheduler *s;
    sn_draft pieces[MOST_PIECES];
    int count;
} cutter;

static int part_count(const sn_draft *whole) {
    int64_t size = whole->space.dims[whole->seam.dim].size;
    return whole->seam.edge ? 2 : (int)(whole->seam.period < size ? whole->seam.period : size);
}

static sn_space part_of(const sn_draft *whole, int part) {
    sn_space space = whole->space;
    sn_seam seam = whole->seam;
    struct sn_dimension *dimension = &space.dims[seam.dim];
    space.axis_starts[dimension->axis] += part * (seam.edge ? seam.edge : 1) * dimension->weight;
    if (seam.edge) {
        dimension->size = part ? dimension->size - seam.edge : seam.edge;
    } else {
        dimension->size = (dimension->size - part + seam.period - 1) / seam.period;
        dimension->weight *= seam.period;
    }
    return space;
}

static bool is_worth_cutting(const sn_draft *whole, sn_device device) {
    int64_t points = sn_space_points(&whole->space);
    if (device == SN_CPU) return part_count(whole) > 1 && points >= SMALLEST_CUT / whole->access_count;
    if (!whole->seam.edge) return false;
    int64_t size = whole->space.dims[whole->seam.dim].size;
    int64_t shorter = whole->seam.edge < size - whole->seam.edge ? whole->seam.edge : size - whole->seam.edge;
    return points / size * shorter >= GPU_POINTS && (!whole->seam.is_innermost || shorter >= GPU_LENGTH);
}

// Replaces a piece by its first part, and appends the others. Returns false if it is better left whole.
static bool cut(cutter *c, int piece) {
    const sn_draft *whole = &c->pieces[piece];
    int parts = part_count(whole);
    if (!is_worth_cutting(whole, c->s->graph->device) || c->count + parts > MOST_PIECES) return false;
    for (int part = 0; part < parts; part++) {
        sn_space space = part_of(whole, part);
        sn_outcome outcome = sn_lower_again(c->s->graph, c->s->scratch, &space, c->s->tasks, c->s->open_count);
        if (outcome.verdict != SN_LOWERED) return false;
        c->pieces[c->count + (part ? part : parts) - 1] = sn_draft_copy(c->s->graph->arena, &outcome.draft);
    }
    c->count += parts - 1;
    c->pieces[piece] = c->pieces[c->count];
    return true;
}

void sn_cut_into_pieces(sn_scheduler *s) {
    sn_draft_step *last = &s->steps.at[s->steps.count - 1];
    if (last->step.kind != SN_STEP_KERNEL || !is_worth_cutting(&last->kernel, s->graph->device)) return;
    cutter *c = SN_TAKE(s->scratch, cutter, 1);
    c->s = s;
    c->pieces[c->count++] = last->kernel;
    for (int piece = 0; piece < c->count;) piece += !cut(c, piece);

    last->kernel = c->pieces[0];
    sn_step step = last->step;
    for (int piece = 1; piece < c->count; piece++)
        SN_PUSH(s->graph->arena, s->steps, (sn_draft_step){.step = step, .kernel = c->pieces[piece]});
}
