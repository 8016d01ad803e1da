// Cutting a pass into pieces at its seams: the edges of paddings and concatenations, and the phases of a stride.
//
// Inside a piece the conditions are known, so its loads need no guard and its parts no selecting: on Zen 4, joining two
// 256x256 matrices is then several times as fast. A GPU pays for each launch, and gains only by loading whole vectors.
#include "plan/schedule/scheduler.h"

enum {
    MOST_PIECES = 64,
    SMALLEST_CUT = 4096, // in points times accesses
    MOST_PHASES = 8,
    // Of both parts, for an H100 to gain.
    GPU_POINTS = 1 << 21,
    GPU_LENGTH = 64,
};

// The spaces that take the place of one.
typedef struct parts {
    sn_space at[SN_LONGEST_PERIOD];
    int count;
} parts;

typedef struct cutter {
    sn_scheduler *s;
    sn_draft pieces[MOST_PIECES];
    int count;
    parts parts;
} cutter;

// The part whose coordinates along `dim` start at `first`, and are `step` apart.
static sn_space *add_part(parts *list, const sn_space *whole, int dim, int64_t first, int64_t size, int64_t step) {
    sn_space *space = &list->at[list->count++];
    *space = *whole;
    space->axis_starts[whole->dims[dim].axis] += first * whole->dims[dim].weight;
    space->dims[dim].size = size;
    space->dims[dim].weight *= step;
    return space;
}

static void list_parts(parts *list, const sn_space *whole, sn_seam seam) {
    int64_t size = whole->dims[seam.dim].size;
    list->count = 0;
    for (int64_t first = 0; first < seam.period && first < size; first++)
        add_part(list, whole, seam.dim, first, (size - first + seam.period - 1) / seam.period, seam.period);
    if (!seam.edge) return;
    add_part(list, whole, seam.dim, 0, seam.edge, 1);
    add_part(list, whole, seam.dim, seam.edge, size - seam.edge, 1);
}

// Along the innermost dimension, each part of a period would go over all the same cache lines. So they are phases of
// one piece instead, with another for what is left over. Returns false if the seam is not of that kind.
static bool list_phases(parts *list, const sn_space *whole, sn_seam seam, int task_count) {
    const struct sn_dimension *dimension = &whole->dims[seam.dim];
    int64_t count = dimension->size < seam.period ? dimension->size : seam.period;
    if (!count || !seam.is_innermost || whole->phases.count > 1 || whole->reduced || count > MOST_PHASES ||
        count * task_count > SN_MAX_TASKS)
        return false;
    int64_t rest = dimension->size % count;
    list->count = 0;
    add_part(list, whole, seam.dim, 0, dimension->size / count, count)->phases =
        (struct sn_phases){(int)count, dimension->axis, dimension->weight};
    if (rest) add_part(list, whole, seam.dim, dimension->size - rest, rest, 1);
    return true;
}

static bool is_worth_cutting(const sn_draft *whole, sn_device device) {
    int64_t points = sn_space_points(&whole->space);
    if (device == SN_CPU)
        return (whole->seam.edge || whole->seam.period) && points >= SMALLEST_CUT / whole->access_count;
    if (!whole->seam.edge) return false;
    int64_t size = whole->space.dims[whole->seam.dim].size;
    int64_t shorter = whole->seam.edge < size - whole->seam.edge ? whole->seam.edge : size - whole->seam.edge;
    return points / size * shorter >= GPU_POINTS && (!whole->seam.is_innermost || shorter >= GPU_LENGTH);
}

// Replaces a piece by the first of the parts, and appends the others, if they all fit.
static bool replace(cutter *c, int piece) {
    int count = c->parts.count;
    if (c->count + count > MOST_PIECES) return false;
    for (int part = 0; part < count; part++) {
        sn_outcome outcome =
            sn_lower_again(c->s->graph, c->s->scratch, &c->parts.at[part], c->s->tasks, c->s->open_count);
        if (outcome.verdict != SN_LOWERED) return false;
        c->pieces[c->count + (part ? part : count) - 1] = sn_draft_copy(c->s->graph->arena, &outcome.draft);
    }
    c->count += count - 1;
    c->pieces[piece] = c->pieces[c->count];
    return true;
}

// Returns false if the piece is better left whole.
static bool cut(cutter *c, int piece) {
    const sn_draft *whole = &c->pieces[piece];
    if (!is_worth_cutting(whole, c->s->graph->device)) return false;
    if (list_phases(&c->parts, &whole->space, whole->seam, c->s->open_count) && replace(c, piece)) return true;
    // Rather than so many passes, every row divides alike.
    if (whole->seam.is_innermost && whole->seam.period > MOST_PHASES) return false;
    list_parts(&c->parts, &whole->space, whole->seam);
    return replace(c, piece);
}

// Whether it reads one array at several offsets, and so what its neighbours read too.
static bool reads_windows(const sn_draft *piece) {
    for (int a = 0; a < piece->access_count; a++) {
        const sn_access *x = &piece->accesses[a];
        for (const sn_access *y = piece->accesses; y < x; y++)
            if (x->buffer != SN_NONE && x->buffer == y->buffer && x->offset != y->offset) return true;
    }
    return false;
}

void sn_cut_into_pieces(sn_scheduler *s) {
    sn_draft_step *last = &s->steps.at[s->steps.count - 1];
    if (last->step.kind != SN_STEP_KERNEL || !is_worth_cutting(&last->kernel, s->graph->device)) return;
    cutter *c = SN_TAKE(s->scratch, cutter, 1);
    c->s = s;
    c->pieces[c->count++] = last->kernel;
    for (int piece = 0; piece < c->count;) piece += !cut(c, piece);
    // On a GPU, a later launch would find what it shares gone from the cache.
    for (int piece = 0; piece < c->count && s->graph->device != SN_CPU; piece++)
        if (reads_windows(&c->pieces[piece])) return;

    last->kernel = c->pieces[0];
    sn_step step = last->step;
    for (int piece = 1; piece < c->count; piece++)
        SN_PUSH(s->graph->arena, s->steps, (sn_draft_step){.step = step, .kernel = c->pieces[piece]});
}
