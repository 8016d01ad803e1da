// Seams: where a pass could be cut so that its pieces need fewer guards or divisions. A draft keeps the best one.
#include <stdlib.h>

#include "plan/lower/lowering.h"

enum { SHORT_ROW = 64 }; // measured on Zen 4

// The dimension along which the current task's stores are closest together, or SN_NONE.
static int innermost_dim(const sn_lowering *l) {
    const sn_geometry *geometry = &l->task->place.geometry;
    int innermost = SN_NONE;
    int64_t least = INT64_MAX;
    for (int d = 0; d < l->space->rank; d++) {
        int64_t stride = 0;
        for (int axis = 0; axis < geometry->rank; axis++)
            stride += l->origin->at[axis].steps[d] * geometry->strides[axis];
        if (!stride || llabs(stride) >= least) continue;
        least = llabs(stride);
        innermost = d;
    }
    return innermost;
}

// Looks along the row dimension that moves x most for where it first may, or else last may not, have crossed the bound.
void sn_note_edge(sn_lowering *l, const sn_affine *x, int64_t least, int64_t greatest, int64_t bound) {
    sn_seam *seam = &l->outcome.draft.seam;
    int64_t widest = 0;
    int dim = 0;
    for (int d = 0; d < l->space->rank; d++) {
        int64_t reach = llabs(x->steps[d]) * (l->space->dims[d].size - 1);
        if (l->space->reduced >> d & 1 || reach <= widest) continue;
        widest = reach;
        dim = d;
    }
    if (seam->edge || seam->period || x->shift != SN_NONE || !widest) return;
    // A pass in phases has many operands, and a piece for the ends of short rows would fetch most of their lines again.
    if (l->space->phases.count > 1 && l->space->dims[dim].size < SHORT_ROW && dim == innermost_dim(l)) return;
    int64_t step = llabs(x->steps[dim]);
    int64_t others = greatest - least - widest;
    int64_t distance = x->steps[dim] > 0 ? bound - least : greatest - bound + 1;
    int64_t edge = ((distance > others ? distance - others : distance) + step - 1) / step;
    if (edge < l->space->dims[dim].size) *seam = (sn_seam){dim, dim == innermost_dim(l), .edge = edge};
}

void sn_note_period(sn_lowering *l, const sn_affine *x, int64_t divisor) {
    sn_seam *seam = &l->outcome.draft.seam;
    uint32_t dims = sn_moving_dims(x->steps);
    if (seam->period || x->shift != SN_NONE || __builtin_popcount(dims) != 1 || (dims & l->space->reduced)) return;
    int dim = __builtin_ctz(dims);
    int64_t period = divisor / sn_gcd(x->steps[dim], divisor);
    if (period <= SN_LONGEST_PERIOD) *seam = (sn_seam){dim, dim == innermost_dim(l), .period = period};
}
