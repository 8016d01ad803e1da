// Lowering: from tasks, each of which writes one term to memory, to the one kernel that does them all.
#ifndef SN_PLAN_LOWER_LOWER_H
#define SN_PLAN_LOWER_LOWER_H

#include "plan/graph/graph.h"

enum { SN_MAX_TASKS = 32, SN_LONGEST_PERIOD = 16 };

// An iteration space. Its axes are those of the tasks and reductions; a reshape may split one into several dimensions.
typedef struct sn_space {
    int axis_count, rank;
    int64_t axis_sizes[SN_MAX_DIMS];
    int64_t axis_starts[SN_MAX_DIMS]; // 0, but in a piece of a space
    struct sn_dimension {
        int axis;
        // The axis's coordinate is its start plus the sum of weight * coordinate over its dimensions.
        int64_t size, weight;
    } dims[SN_MAX_DIMS];
    // In a piece, every task may be done `count` times at each point, each time `step` further along an axis.
    struct sn_phases {
        int count, axis;
        int64_t step;
    } phases;
    uint32_t reduced; // 0 until a reduction has chosen
    bool fixed;       // a product's: it takes no reduction, and no dimension is split
} sn_space;

typedef struct sn_task {
    sn_term *value;
    sn_place place;
    int number;            // tasks are numbered as they are scheduled
    int statement;         // whose destination the place is; -1 if it is the value's own home
    int axes[SN_MAX_RANK]; // the space's axis for each of the place's that is longer than 1
} sn_task;

// A way to cut a space along a row dimension. At most one of the two is not 0.
typedef struct sn_seam {
    int dim;
    bool is_innermost; // in the memory that is written
    int64_t edge;      // a coordinate at which some guard stops or starts being in doubt
    int64_t period;    // among coordinates that are this far apart, some division is affine
} sn_seam;

// A kernel as it was lowered: dead instructions are still there, and dimensions are in no order.
typedef struct sn_draft {
    sn_space space;
    int instr_count, access_count, store_count;
    sn_instr *instrs;
    sn_access *accesses;
    int stores[SN_MAX_TASKS]; // each task's in each phase, or SN_NONE if a later one replaces it
    SN_LIST(sn_region) reads;
    SN_LIST(sn_term *) costly; // the shared terms in it that should not be computed again elsewhere
    sn_seam seam;
} sn_draft;

typedef enum sn_verdict {
    SN_LOWERED,
    SN_WANTS,    // `wants` must go through memory first
    SN_TOO_BIG,  // `culprit` is the largest part that fits
    SN_HAZARD,   // a store and another access overlap, and differ; `culprit` is the load's term, if there is one
    SN_MISMATCH, // a task covers neither the space nor its rows
} sn_verdict;

typedef struct sn_want {
    sn_term *term;
    bool aligned; // each element is wanted only for the last task's element at the same position
} sn_want;

typedef struct sn_outcome {
    sn_verdict verdict;
    sn_draft draft;
    bool shares; // the last task uses a value of an earlier one, or reads a whole operand that one has read
    SN_LIST(sn_want) wants;
    sn_term *culprit;
    sn_term *divided; // a RESHAPE in the last task whose elements are found by dividing, if any
} sn_outcome;

// A space of just the task's own axes, which it maps to them.
sn_space sn_space_for(sn_task *task);

int64_t sn_space_points(const sn_space *space);

// Changes no term. The outcome lives in `scratch`. Every task but the last must have been lowered together before.
sn_outcome sn_lower(sn_graph *graph, sn_arena *scratch, const sn_space *space, const sn_task *tasks, int count);

// The same for tasks that have all been lowered together, in a piece of their space. It wants nothing.
sn_outcome sn_lower_again(sn_graph *graph, sn_arena *scratch, const sn_space *space, const sn_task *tasks, int count);

sn_draft sn_draft_copy(sn_arena *arena, const sn_draft *draft);

// Whether all but the last dimension of a fixed space will become one, as a product's epilogue needs.
bool sn_draft_has_even_rows(const sn_draft *draft);

// Makes a draft the kernel that engines take. A store is dropped if its buffer's entry in `needed` is false, and the
// buffers that are read are marked there. The kernel has no instructions if no store is left.
sn_kernel sn_draft_finish(const sn_draft *draft, bool *needed, sn_arena *keep);

#endif
