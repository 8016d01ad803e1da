// Making the arrays of sparse matrices, on the device that holds what they are made from. Every engine gives the same
// arrays, bit for bit.
//
// A function that fails has set the message, without a call site. GPU work goes on the calling thread's stream, which
// these functions may wait for, so it must not be captured: see sn_engine's `outside_capture`.
#ifndef SN_ENGINE_PATTERNS_H
#define SN_ENGINE_PATTERNS_H

#include "engine/sparse.h"

// A pattern with its values, all on one device.
typedef struct sn_sparse_arrays {
    sn_device device;
    sn_compressed pattern;
    // Whether no line's indices ever fall, and whether a position has several entries. Only `check` is sure to find
    // the truth: elsewhere the first may be wrongly false, and the second wrongly true.
    bool sorted, repeats;
    sn_dtype dtype; // f32 or f64
    void *values;   // NULL if each is 1
    int64_t room;   // the entries that were allocated, if these arrays are owned
} sn_sparse_arrays;

// What goes with the indices of new arrays.
typedef enum sn_payload {
    SN_PAYLOAD_NONE,
    SN_PAYLOAD_ORDER, // where each entry was
    SN_PAYLOAD_VALUES,
} sn_payload;

// Asks for a matrix's entries sorted by line and then by index, with the repeats of a position in their old order. If
// values are asked for, those are added up instead, in that order and in double.
typedef struct sn_arrangement {
    bool across;          // indices become lines, and lines indices
    int64_t lines, width; // of the result. Entries outside it are dropped. With `across`, it holds them all
    sn_payload payload;   // an order comes only with `across`
} sn_arrangement;

// Each `made` starts zeroed, and is for sn_sparse_arrays_free even after a failure. Its pattern is filled in up to
// `order`, and is wide only if its count needs that, or if it has an order and its source is wide.
typedef struct sn_pattern_engine {
    // Finds whether the offsets rise from 0 to the count, and then whether the indices are in range. If so, it sets
    // `sorted` and `repeats`.
    sn_status (*check)(sn_sparse_arrays *s, bool *valid);
    // Fills in `longest`, `occupied_count` and `occupied`. All the arrays are then ready for any stream.
    sn_status (*survey)(sn_sparse_arrays *s);
    // Writes each entry's line.
    sn_status (*list_lines)(const sn_sparse_arrays *s, int32_t *lines);

    // The elements that are not 0 in a dense matrix. Only its device, dtype, lines and width are set, and its `values`
    // are all its elements, line by line.
    sn_status (*find_nonzero)(const sn_sparse_arrays *dense, sn_sparse_arrays *made);
    // The lines that `picks`, on the same device, lists. They stay as they are. A negative pick counts from the end,
    // and the first one that is out of range is refused with sn_fail_pick.
    sn_status (*take_lines)(const sn_sparse_arrays *s, const int64_t *picks, int64_t count, sn_sparse_arrays *made);
    sn_status (*arrange)(const sn_sparse_arrays *s, const sn_arrangement *how, sn_sparse_arrays *made);
} sn_pattern_engine;

extern const sn_pattern_engine sn_cpu_patterns, sn_cuda_patterns;

static inline const sn_pattern_engine *sn_pattern_engine_of(sn_device device) {
    return device == SN_CPU ? &sn_cpu_patterns : &sn_cuda_patterns;
}

// Indices are allocated with this many to spare, for loops that work a little past the end.
enum { SN_SPARE_INDICES = 4 };

// New arrays with the device and dtype of `like`. Their offsets are zeros, and the rest is unwritten.
sn_status sn_sparse_arrays_make(const sn_sparse_arrays *like, int64_t lines, int64_t width, int64_t count,
                                sn_payload payload, sn_sparse_arrays *made);
// A copy of all that the arrays have and all that is known of them, which is ready for any stream.
sn_status sn_sparse_arrays_copy(const sn_sparse_arrays *s, sn_device device, sn_sparse_arrays *made);
// Makes room for `occupied`, once its count is known.
sn_status sn_sparse_arrays_add_occupied(sn_sparse_arrays *s);
// Leaves them zeroed.
sn_status sn_sparse_arrays_free(sn_sparse_arrays *s);

// The size of the memory at `values`.
size_t sn_sparse_value_bytes(const sn_sparse_arrays *s);

static inline sn_payload sn_payload_of(const sn_sparse_arrays *s) {
    return s->values ? SN_PAYLOAD_VALUES : s->pattern.order ? SN_PAYLOAD_ORDER : SN_PAYLOAD_NONE;
}

sn_status sn_fail_pick(int64_t pick, int64_t lines);

// Offsets and orders are arrays of either width.
static inline size_t sn_offset_size(bool wide) {
    return wide ? sizeof(int64_t) : sizeof(int32_t);
}

// The rest is for arrays on the host.

static inline void sn_offset_set(void *array, bool wide, int64_t i, int64_t value) {
    if (wide)
        ((int64_t *)array)[i] = value;
    else
        ((int32_t *)array)[i] = (int32_t)value;
}

// Where a line's entries start, which is where those of the line before it end.
static inline int64_t sn_line_start(const sn_compressed *host, int64_t line) {
    return sn_offset_at(host->offsets, host->wide, line);
}

// The line that holds the entry at this place.
static inline int64_t sn_line_of(const sn_compressed *host, int64_t place) {
    int64_t low = 0, high = host->lines;
    while (high - low > 1) {
        const int64_t middle = low + (high - low) / 2;
        *(sn_line_start(host, middle) <= place ? &low : &high) = middle;
    }
    return low;
}

// An element of an array of f32 or f64. In a NULL array, each is 1.
static inline double sn_value_at(const void *values, sn_dtype dtype, int64_t i) {
    return !values ? 1 : dtype == SN_F32 ? ((const float *)values)[i] : ((const double *)values)[i];
}

static inline void sn_value_set(void *values, sn_dtype dtype, int64_t i, double value) {
    if (dtype == SN_F32)
        ((float *)values)[i] = (float)value;
    else
        ((double *)values)[i] = value;
}

#endif
