// What the generator's files share: writing indented lines, addresses (address.c) and instructions (body.c).
//
// Names in the generated code, where N is an instruction:
//     a          the arguments                       row, j   the row, and an item's position along it
//     at         the thread's sn_place               k, e     the item, and the element of its vector
//     cD         the coordinate along dimension D    lN       loaded elements
//     rN         a row value                         vN       a point value, and hN where it is held
//     tN         a total                             oN       a vector to store, and sN a tile in shared memory
#ifndef SN_CUDA_GENERATE_WRITER_H
#define SN_CUDA_GENERATE_WRITER_H

#include "cuda/generate/arguments.h"
#include "cuda/strategy/strategy.h"

typedef struct sn_writer {
    const sn_kernel *kernel;
    const sn_strategy *strategy;
    sn_arguments *arguments;
    sn_text code;
    int depth;
} sn_writer;

// sn_line writes a whole line, indented by the braces that begin and end earlier ones. sn_begin writes the start of
// one, which the caller continues in `code`.
void sn_line(sn_writer *w, const char *format, ...) SN_PRINTF(2);
void sn_begin(sn_writer *w, const char *format, ...) SN_PRINTF(2);

// The sn_place by which threads combine their totals.
static inline const char *sn_totals_place(const sn_writer *w) {
    return w->strategy->pooled ? "pool" : "at";
}

// Makes `a.NAME` an argument of the index type.
void sn_declare_index(sn_writer *w, const char *name, int64_t value);

// The cD of the dimensions that number the rows, or of those along a row, if any access needs them.
void sn_write_coordinates(sn_writer *w, bool along, const char *position);

// An access's offset, less its constant part: the share of the rows' dimensions, that of the others, and the address.
// With `element` it is that of element e, and otherwise of the vector's first.
void sn_write_row_offset(sn_writer *w, int access, bool element);
void sn_write_offset(sn_writer *w, int access, bool element);
void sn_write_address(sn_writer *w, int instr, bool element);

// Declares the pointer argument pN of a load or store.
void sn_declare_pointer(sn_writer *w, int instr);

// Asks the cache for an item of the row `ahead`, if this load and the strategy call for it.
void sn_write_prefetch(sn_writer *w, int instr);

// Fills or drains the tiles in shared memory that have this path. `runs` picks among the instructions, or is NULL.
void sn_write_staging(sn_writer *w, sn_path path, sn_instr_kind kind, const bool *runs);

// The row values of one stage, one sweep over the row's chunk at `from`, and the rows' stores.
void sn_write_row_values(sn_writer *w, int stage);
void sn_write_sweep(sn_writer *w, int sweep);
void sn_write_row_stores(sn_writer *w);

#endif
