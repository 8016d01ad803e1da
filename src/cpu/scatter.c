// Each thread owns a range of the destination's positions and takes their updates in order, so the result does not
// depend on the thread count.
#include "cpu/scatter.h"

#include <stdlib.h>
#include <string.h>

#include <sinter/runtime.h>

#include "base/error.h"
#include "cpu/opcodes.h"
#include "cpu/pool.h"

enum {
    VECTOR_LINE = 16,          // elements from which a line repays a call to the vector code
    THREAD_ELEMENTS = 1 << 16, // that repay another thread
    HALF_PIECE = 256,
};

// An update of a 16-bit float. These are sorted, so that all of one position's can be added in f32 and rounded once.
typedef struct update {
    int64_t position, index;
} update;

typedef struct job {
    const sn_scatter *scatter;
    const sn_cpu_level *level;
    const int64_t *positions;
    const update *sorted;
    char *destination;
    const char *values;
    int64_t size, value_size; // of an element, in bytes
    // The inner space, as lines along its last dimension. Steps are in elements.
    int64_t lines, length, to_step, from_step;
    int parts;
} job;

static int64_t line_offset(const sn_scatter *scatter, const sn_access *access, int64_t line) {
    int64_t offset = access->offset;
    for (int d = scatter->rank - 2; d >= 0 && line; d--) {
        offset += line % scatter->sizes[d] * access->strides[d];
        line /= scatter->sizes[d];
    }
    return offset;
}

static int64_t owned_from(const job *run, int64_t part) {
    return sn_cpu_pieces(run->scatter->position_limit, run->parts) * part;
}

// Defines a function that applies `statement` to *to and *from for one line of every update that the part owns.
#define DEFINE_UPDATE(name, T, statement) \
    static void name(const job *run, char *destination, const char *values, int64_t low, int64_t high) { \
        const job own = *run; \
        const sn_scatter scatter = *run->scatter; \
        for (int64_t i = 0; i < scatter.count; i++) { \
            if (own.positions[i] < low || own.positions[i] >= high) continue; \
            for (int64_t j = 0; j < own.length; j++) { \
                T *to = (T *)destination + (own.positions[i] * scatter.position_stride + j * own.to_step); \
                const T *from = (const T *)values + (i * scatter.value_stride + j * own.from_step); \
                statement; \
            } \
        } \
    }
DEFINE_UPDATE(set_8, uint8_t, *to = *from)
DEFINE_UPDATE(set_32, uint32_t, memcpy(to, from, sizeof *to))
DEFINE_UPDATE(set_64, uint64_t, memcpy(to, from, sizeof *to))
DEFINE_UPDATE(add_f32, float, *to += *from)
DEFINE_UPDATE(add_f64, double, *to += *from)
DEFINE_UPDATE(add_i32, uint32_t, *to += *from)
DEFINE_UPDATE(add_i64, uint64_t, *to += *from)
DEFINE_UPDATE(add_u8, uint8_t, *to += *from)
DEFINE_UPDATE(add_bool, uint8_t, *to = *to || *from)

static void update_contiguous(const job *run, char *destination, const char *values, int64_t low, int64_t high) {
    const sn_scatter *scatter = run->scatter;
    for (int64_t i = 0; i < scatter->count; i++) {
        if (run->positions[i] < low || run->positions[i] >= high) continue;
        char *to = destination + run->positions[i] * scatter->position_stride * run->size;
        const char *from = values + i * scatter->value_stride * run->size;
        if (scatter->add)
            sn_cpu_compute(run->level, SN_OP_ADD, scatter->dtype, to, to, from, run->length);
        else
            memcpy(to, from, run->length * run->size);
    }
}

// Reads `count` elements of a 16-bit float or f32, `step` apart.
static void read_piece(const job *run, float *out, const void *line, sn_dtype dtype, int64_t step, int64_t count) {
    if (dtype == SN_F32) {
        for (int64_t j = 0; j < count; j++) out[j] = ((const float *)line)[j * step];
        return;
    }
    uint16_t halves[HALF_PIECE];
    for (int64_t j = 0; j < count; j++) halves[j] = ((const uint16_t *)line)[j * step];
    sn_cpu_convert(run->level, out, SN_F32, halves, dtype, count);
}

// Updates `count` elements of a line, given all the updates of its position.
static void update_half_piece(const job *run, uint16_t *to, const char *from, const update *updates,
                              int64_t update_count, int64_t count) {
    const sn_scatter *scatter = run->scatter;
    uint16_t halves[HALF_PIECE];
    float sums[HALF_PIECE], terms[HALF_PIECE];
    read_piece(run, sums, to, scatter->dtype, run->to_step, count);
    for (int64_t i = scatter->add ? 0 : update_count - 1; i < update_count; i++) {
        const char *line = from + updates[i].index * scatter->value_stride * run->value_size;
        read_piece(run, terms, line, scatter->value_dtype, run->from_step, count);
        for (int64_t j = 0; j < count; j++) sums[j] = (scatter->add ? sums[j] : -0.0F) + terms[j];
    }
    sn_cpu_convert(run->level, halves, scatter->dtype, sums, SN_F32, count);
    for (int64_t j = 0; j < count; j++) to[j * run->to_step] = halves[j];
}

// NOLINTNEXTLINE(readability-non-const-parameter)
static void update_halves(const job *run, char *destination, const char *values, int64_t low, int64_t high) {
    const sn_scatter *scatter = run->scatter;
    for (int64_t first = 0, end = 0; first < scatter->count; first = end) {
        const int64_t position = run->sorted[first].position;
        while (end < scatter->count && run->sorted[end].position == position) end++;
        if (position < low || position >= high) continue;
        uint16_t *to = (uint16_t *)destination + position * scatter->position_stride;
        for (int64_t done = 0; done < run->length; done += HALF_PIECE)
            update_half_piece(run, to + done * run->to_step, values + done * run->from_step * run->value_size,
                              run->sorted + first, end - first, sn_cpu_min(HALF_PIECE, run->length - done));
    }
}

typedef void updater(const job *run, char *destination, const char *values, int64_t low, int64_t high);

static updater *choose_updater(const job *run) {
    static updater *const adders[SN_DTYPE_COUNT] = {[SN_F32] = add_f32, [SN_F64] = add_f64, [SN_I32] = add_i32,
                                                    [SN_I64] = add_i64, [SN_U8] = add_u8,   [SN_BOOL] = add_bool};
    if (run->sorted) return update_halves;
    bool contiguous = run->length >= VECTOR_LINE && run->to_step == 1 && run->from_step == 1;
    if (contiguous && (run->size > 1 || !run->scatter->add)) return update_contiguous;
    if (run->scatter->add) return adders[run->scatter->dtype];
    return run->size == 1 ? set_8 : run->size == 4 ? set_32 : set_64;
}

static void run_part(void *context, int64_t part, __attribute__((unused)) int thread) {
    const job *run = context;
    const sn_scatter *scatter = run->scatter;
    updater *update_line = choose_updater(run);
    for (int64_t line = 0; line < run->lines; line++)
        update_line(run, run->destination + line_offset(scatter, &scatter->destination, line) * run->size,
                    run->values + line_offset(scatter, &scatter->values, line) * run->value_size, owned_from(run, part),
                    owned_from(run, part + 1));
}

static int compare_updates(const void *first, const void *second) {
    const update *a = first, *b = second;
    if (a->position != b->position) return a->position < b->position ? -1 : 1;
    return a->index < b->index ? -1 : a->index > b->index;
}

sn_status sn_cpu_scatter(const sn_scatter *scatter, __attribute__((unused)) sn_device device, void *const *buffers) {
    const int last = scatter->rank - 1;
    job run = {
        .scatter = scatter,
        .level = sn_cpu_current_level(),
        .positions = buffers[scatter->positions],
        .destination = buffers[scatter->destination.buffer],
        .values = buffers[scatter->values.buffer],
        .size = (int64_t)sn_element_size(scatter->dtype),
        .value_size = (int64_t)sn_element_size(scatter->value_dtype),
        .lines = 1,
        .length = last < 0 ? 1 : scatter->sizes[last],
        .to_step = last < 0 ? 0 : scatter->destination.strides[last],
        .from_step = last < 0 ? 0 : scatter->values.strides[last],
    };
    for (int d = 0; d < last; d++) run.lines *= scatter->sizes[d];
    // Every thread reads every position, which only long lines repay.
    int64_t worthwhile = run.length < VECTOR_LINE ? 1 : scatter->count * run.lines * run.length / THREAD_ELEMENTS;
    run.parts = (int)sn_cpu_max(1, sn_cpu_min(worthwhile, sn_threads()));

    update *sorted = NULL;
    if (sn_is_half(scatter->dtype)) {
        run.sorted = sorted = malloc(scatter->count * sizeof *sorted);
        if (!sorted) return sn_fail_memory();
        for (int64_t i = 0; i < scatter->count; i++) sorted[i] = (update){run.positions[i], i};
        qsort(sorted, scatter->count, sizeof *sorted, compare_updates);
    }
    sn_cpu_parallel(run.parts, run.parts, run_part, &run);
    free(sorted);
    return SN_OK;
}
