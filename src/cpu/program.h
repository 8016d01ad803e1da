// A kernel made ready for the CPU: how its space is cut into tiles, and the steps that run on each.
//
// The tiles that share their row coordinates form a group. A sweep runs its steps on every tile of a group, and a group
// takes one sweep for each stage of reduction. Without reductions, a group is one tile.
#ifndef SN_CPU_PROGRAM_H
#define SN_CPU_PROGRAM_H

#include "cpu/level.h"
#include "cpu/whole_rows.h"
#include "engine/engine.h"

// More parts than threads let a thread that is ahead take over from one that is behind.
enum { SN_CPU_PARTS_PER_THREAD = 8 };

typedef struct sn_cpu_tiling {
    // A tile's rows run along dimension y, and its columns along x. Either may be SN_NONE. Where x is short, the
    // columns also run through the whole of some dimensions just before it.
    int x, y;
    uint32_t x_dims;
    int64_t width, height;        // of a whole tile
    int64_t pitch;                // elements between the rows of a slot
    bool transposes;              // an operand is contiguous along y
    bool flat;                    // rows are short and whole, and chains take them end to end
    int64_t extents[SN_MAX_DIMS]; // of a whole tile, by dimension
    int64_t groups, tiles_per_group;
    int threads;
    bool splits_groups; // the threads share each group, rather than taking groups of their own
    bool keeps_values;  // what a later sweep needs is kept, rather than computed again
    bool prefetches, streams;
    int64_t slot_bytes; // that a tile's slots should stay within
} sn_cpu_tiling;

typedef enum sn_cpu_place_kind { SN_PLACE_MEMORY, SN_PLACE_PARAM, SN_PLACE_CONSTANT, SN_PLACE_SLOT } sn_cpu_place_kind;

// Where views point. A slot is part of the thread's workspace.
typedef struct sn_cpu_place {
    sn_cpu_place_kind kind;
    int size;                // of an element of memory
    int64_t offset;          // in bytes from the buffer, the parameters or the workspace
    const sn_access *access; // memory
    const sn_value *constant;
    int64_t tile_step; // a slot that is kept for each tile of a group: the bytes from one to the next
} sn_cpu_place;

// A REDUCE instruction. Each tile leaves a partial result in its slot, and the sweep's end leaves the whole one there.
typedef struct sn_cpu_reduction {
    const sn_instr *instr;
    int slot, cascade;       // places
    const sn_cpu_fold *fold; // combines partial results
    int vectors;             // the place where a chain leaves a vector for each row, or SN_NONE
    int64_t length;          // of a result, in elements
    int size;
    bool may_stop; // it is an `any` or an `all`, and the sweep has no more to do once a tile has settled it
} sn_cpu_reduction;

typedef struct sn_cpu_sweep {
    int first_step, end_step;
    int first_reduction, end_reduction;
} sn_cpu_sweep;

// In a step's `dims`, and in the mask of dimensions that moved: the thread has not yet run the step on a like tile.
#define SN_CPU_FRESH (UINT32_C(1) << SN_MAX_DIMS)

struct sn_program {
    const sn_kernel *kernel;
    sn_cpu_whole_rows *whole_rows; // NULL, or what `kernel` was rewritten as and lies in
    const sn_cpu_level *level;
    bool in_bytes;        // its chains have lanes of one byte
    sn_program *in_words; // NULL, or the same in wider lanes, for parameters that are not bytes
    sn_cpu_step *steps;
    sn_cpu_code *codes;
    sn_cpu_place *places;
    int32_t *column_tables; // for each access, where the columns span several dimensions
    int step_count, code_count, place_count;
    int64_t workspace_bytes; // for one thread: its frame, the frame's places, and the slots
    int64_t tile_slot_bytes; // the part of that which one tile's steps pass among themselves
    int sweep_count, reduction_count;
    sn_cpu_tiling tiling;
    sn_cpu_sweep sweeps[SN_MAX_REDUCES + 1];
    sn_cpu_sweep row_stores; // runs once for a group, after its sweeps
    sn_cpu_reduction reductions[SN_MAX_REDUCES];
};

static inline uint32_t sn_cpu_dim_bit(int dim) {
    return dim == SN_NONE ? 0 : UINT32_C(1) << dim;
}

// tiling.c: cuts the program's kernel into tiles of about `points` points. `depth` is the k of a fused product,
// SN_CPU_SPARSE for a sparse one, or else 0.
enum { SN_CPU_SPARSE = -1 };
sn_cpu_tiling sn_cpu_choose_tiling(const sn_program *program, int64_t depth, int64_t points);
// Whether an earlier access brings in the same cache lines, as in a sliding window.
bool sn_cpu_has_neighbour(const sn_kernel *kernel, const sn_access *access, int size);
// Whether one stride leads through all of an access's columns.
bool sn_cpu_has_column_stride(const sn_kernel *kernel, const sn_cpu_tiling *tiling, const sn_access *access);

// compile.c: fills in a program that has its kernel, level and tiling. Even on failure, sn_cpu_free_steps must follow.
sn_status sn_cpu_compile(sn_program *program);
void sn_cpu_free_steps(sn_program *program);

// prefetch.c: once a copy has its shuffle or none, leaves to the hardware what it reads or writes in order. Asking for
// those lines too takes up to twice as long on Zen 4.
void sn_cpu_drop_needless_prefetches(const sn_cpu_tiling *tiling, sn_cpu_step *copy);

// program.c: all of the above, at the current level.
sn_status sn_cpu_prepare(const sn_kernel *kernel, int64_t depth, sn_program **prepared);
void sn_cpu_discard(sn_program *program);
void sn_cpu_describe(const sn_program *program, FILE *out);

// run.c. `factors` is NULL unless the kernel has a PRODUCT.
sn_status sn_cpu_run(const sn_program *program, void *const *buffers, const sn_value *params,
                     const sn_cpu_factors *factors);

// Runs a sparse product's epilogue. For each part, `walk` hands the windows that it wants to sn_cpu_run_window.
typedef struct sn_cpu_window {
    int64_t row, row_end, column, column_end;
} sn_cpu_window;
typedef struct sn_cpu_walker sn_cpu_walker;
typedef void sn_cpu_walk(const sn_cpu_walker *walker, const sn_cpu_factors *factors, int64_t part, int thread);
sn_status sn_cpu_run_parts(const sn_program *program, void *const *buffers, const sn_value *params,
                           const sn_cpu_factors *factors, int threads, int64_t parts, sn_cpu_walk *walk);
void sn_cpu_run_window(const sn_cpu_walker *walker, int thread, sn_cpu_window window);

#endif
