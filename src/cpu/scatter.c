// Each thread owns some lines of the destination, or else a range of its positions, and takes their updates in order.
// So the result does not depend on the thread count.
#include "cpu/scatter.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <sinter/runtime.h>

#include "base/error.h"
#include "cpu/bad_index.h"
#include "cpu/memory.h"
#include "cpu/opcodes.h"
#include "cpu/pool.h"

#define INLINE static inline __attribute__((always_inline))
#define BY_FOURS _Pragma("GCC unroll 4")

// Measured on Zen 4.
enum {
    SHARED_LINE = 16,          // elements from which a line repays every thread's reading every position
    LONG_LINE_BYTES = 512,     // from which a line repays a call to the widest vector code
    THREAD_ELEMENTS = 1 << 16, // that repay another thread
    LINES_AHEAD = 48,          // that cover the latency of memory
    // Of a destination, up to which prefetching does not pay for lines, and for single elements.
    NEAR_LINES = 1 << 15,
    NEAR_ELEMENTS = 1 << 22,
    WIDENED_EACH = 8, // halves that can be widened for each update, sooner than it is given a slot
};

// A scatter's inner space is taken as lines along its last dimension, or else an element at a time.
typedef struct job {
    const sn_scatter *scatter;
    const sn_cpu_level *level;
    const char *positions;
    char *destination;
    const char *values;
    int64_t size;  // of an element, in bytes
    int line_rank; // the dimensions that number the lines
    int64_t lines, length, to_step, from_step;
    int parts;
    _Atomic bool failed; // a position is out of range
} job;

static int64_t line_offset(const job *run, const sn_access *access, int64_t line) {
    int64_t offset = access->offset;
    for (int d = run->line_rank - 1; d >= 0 && line; d--) {
        offset += line % run->scatter->sizes[d] * access->strides[d];
        line /= run->scatter->sizes[d];
    }
    return offset;
}

INLINE int64_t given_position(const char *positions, bool is_wide, int64_t i) {
    return is_wide ? ((const int64_t *)positions)[i] : ((const int32_t *)positions)[i];
}

// A negative position counts from the limit. The result is at least the limit if that is out of range too.
INLINE uint64_t wrapped(int64_t position, int64_t limit) {
    return position < 0 ? position + limit : position;
}

static sn_status refuse_position(const sn_scatter *scatter, const char *positions) {
    int64_t position = 0;
    for (int64_t i = 0; i < scatter->count; i++) {
        position = given_position(positions, scatter->position_dtype == SN_I64, i);
        if (wrapped(position, scatter->position_limit) >= (uint64_t)scatter->position_limit) break;
    }
    return sn_cpu_fail_index(position, scatter->position_limit);
}

// Updating a line.

// Steps are in elements.
typedef struct line {
    int64_t length, to_step, from_step;
} line;

typedef void line_update(const job *run, char *to, const char *from, line shape);

// Defines `name`, which does `target OPERATOR value` along a line, in short vectors where it is contiguous.
#define DEFINE_LINE_UPDATE(name, T, OPERATOR) \
    INLINE void name(__attribute__((unused)) const job *run, char *to, const char *from, line shape) { \
        typedef T element __attribute__((may_alias)); \
        typedef T vector __attribute__((vector_size(16), aligned(1), may_alias)); \
        const int64_t lanes = sizeof(vector) / sizeof(T); \
        element *targets = (element *)to; \
        const element *values = (const element *)from; \
        int64_t j = 0; \
        const int64_t whole = shape.to_step == 1 && shape.from_step == 1 ? shape.length / lanes * lanes : 0; \
        BY_FOURS for (; j < whole; j += lanes) { \
            vector *target = (vector *)&targets[j]; \
            target[0] OPERATOR((const vector *)&values[j])[0]; \
        } \
        _Pragma("GCC unroll 3") for (; j < shape.length; j++) \
            targets[j * shape.to_step] OPERATOR values[j * shape.from_step]; \
    }

INLINE void update_long_line(const job *run, char *to, const char *from, line shape) {
    if (run->scatter->add)
        sn_cpu_compute(run->level, SN_OP_ADD, run->scatter->dtype, to, to, from, shape.length);
    else
        memcpy(to, from, shape.length * run->size);
}

INLINE void or_line(__attribute__((unused)) const job *run, char *to, const char *from, line shape) {
    for (int64_t j = 0; j < shape.length; j++)
        to[j * shape.to_step] = (char)(to[j * shape.to_step] || from[j * shape.from_step]);
}

// Updating a line at every position.

// The positions that a part owns.
typedef struct range {
    uint64_t first, count;
} range;

// Wraps the position if that is needed.
INLINE bool owns(job *run, range owned, int64_t *position) {
    if (__builtin_expect(*position - owned.first < owned.count, 1)) return true;
    const uint64_t limit = run->scatter->position_limit, inside = wrapped(*position, (int64_t)limit);
    if (inside >= limit) atomic_store_explicit(&run->failed, true, memory_order_relaxed);
    *position = (int64_t)inside;
    return inside - owned.first < owned.count;
}

INLINE void update_positions(line_update *update, job *run, char *destination, const char *values, range owned,
                             line shape, bool is_wide) {
    const sn_scatter *scatter = run->scatter;
    const char *positions = run->positions;
    const int64_t count = scatter->count, limit = scatter->position_limit;
    const int64_t position_step = scatter->position_stride * run->size, value_step = scatter->value_stride * run->size;
    const int64_t line_bytes = shape.to_step == 1 ? sn_least(shape.length * run->size, LONG_LINE_BYTES) : 1;
    const bool is_far = llabs(position_step) * limit > (shape.length > 1 ? NEAR_LINES : NEAR_ELEMENTS);
    const int64_t ahead = LINES_AHEAD / sn_pieces(line_bytes, SN_CPU_LINE);
    int64_t i = 0;
    for (; is_far && i + ahead < count; i++) {
        const uint64_t later = given_position(positions, is_wide, i + ahead);
        if (later - owned.first < owned.count) {
            const char *start = destination + (int64_t)later * position_step;
            for (int64_t done = 0; done < line_bytes; done += SN_CPU_LINE) __builtin_prefetch(start + done, 1);
            // Even a short line may end in the next cache line.
            if (shape.length > 1) __builtin_prefetch(start + line_bytes - 1, 1);
        }
        int64_t position = given_position(positions, is_wide, i);
        if (owns(run, owned, &position))
            update(run, destination + position * position_step, values + i * value_step, shape);
    }
    BY_FOURS for (; i < count; i++) {
        int64_t position = given_position(positions, is_wide, i);
        if (owns(run, owned, &position))
            update(run, destination + position * position_step, values + i * value_step, shape);
    }
}

typedef void updater(job *run, char *destination, const char *values, range owned);

// Single elements have loops of their own, and so do pairs and triples, which are too short for a vector.
#define DEFINE_UPDATER(name, update) \
    static void name(job *run, char *destination, const char *values, range owned) { \
        const bool is_wide = run->scatter->position_dtype == SN_I64; \
        const line element = {1, 0, 0}, shape = {run->length, run->to_step, run->from_step}; \
        const bool is_contiguous = run->to_step == 1 && run->from_step == 1; \
        if (is_contiguous && run->length == 2) \
            update_positions(update, run, destination, values, owned, (line){2, 1, 1}, is_wide); \
        else if (is_contiguous && run->length == 3) \
            update_positions(update, run, destination, values, owned, (line){3, 1, 1}, is_wide); \
        else if (run->length > 1) \
            update_positions(update, run, destination, values, owned, shape, is_wide); \
        else if (is_wide) \
            update_positions(update, run, destination, values, owned, element, true); \
        else \
            update_positions(update, run, destination, values, owned, element, false); \
    }
#define DEFINE_PLAIN_UPDATER(name, T, OPERATOR) \
    DEFINE_LINE_UPDATE(name##_line, T, OPERATOR) \
    DEFINE_UPDATER(name, name##_line)
DEFINE_PLAIN_UPDATER(set_8, uint8_t, =)
DEFINE_PLAIN_UPDATER(set_16, uint16_t, =)
DEFINE_PLAIN_UPDATER(set_32, uint32_t, =)
DEFINE_PLAIN_UPDATER(set_64, uint64_t, =)
DEFINE_PLAIN_UPDATER(add_f32, float, +=)
DEFINE_PLAIN_UPDATER(add_f64, double, +=)
DEFINE_PLAIN_UPDATER(add_i32, uint32_t, +=)
DEFINE_PLAIN_UPDATER(add_i64, uint64_t, +=)
DEFINE_PLAIN_UPDATER(add_u8, uint8_t, +=)
DEFINE_UPDATER(add_bool, or_line)
DEFINE_UPDATER(update_long_lines, update_long_line)

static updater *choose_updater(const job *run) {
    static updater *const setters[] = {[1] = set_8, [2] = set_16, [4] = set_32, [8] = set_64};
    static updater *const adders[SN_DTYPE_COUNT] = {[SN_F32] = add_f32, [SN_F64] = add_f64, [SN_I32] = add_i32,
                                                    [SN_I64] = add_i64, [SN_U8] = add_u8,   [SN_BOOL] = add_bool};
    bool is_long = run->length * run->size >= LONG_LINE_BYTES && run->to_step == 1 && run->from_step == 1;
    if (is_long && (run->size > 1 || !run->scatter->add)) return update_long_lines;
    return run->scatter->add ? adders[run->scatter->dtype] : setters[run->size];
}

static range share_of(int64_t total, int64_t parts, int64_t part) {
    const int64_t each = sn_pieces(total, parts), first = sn_least(each * part, total);
    return (range){first, sn_least(each, total - first)};
}

static void run_part(void *context, int64_t part, __attribute__((unused)) int thread) {
    job *run = context;
    const sn_scatter *scatter = run->scatter;
    const bool by_lines = run->lines >= run->parts;
    const range lines = by_lines ? share_of(run->lines, run->parts, part) : (range){0, run->lines};
    const range owned =
        by_lines ? (range){0, scatter->position_limit} : share_of(scatter->position_limit, run->parts, part);
    updater *update = choose_updater(run);
    for (int64_t at = (int64_t)lines.first; at < (int64_t)(lines.first + lines.count); at++)
        update(run, run->destination + line_offset(run, &scatter->destination, at) * run->size,
               run->values + line_offset(run, &scatter->values, at) * run->size, owned);
}

// A scatter whose values have the destination's dtype, and are not halves to be added.
// NOLINTNEXTLINE(readability-non-const-parameter)
static sn_status scatter_plainly(const sn_scatter *scatter, const char *positions, char *destination,
                                 const char *values) {
    // Where the positions are closer together than a line's elements, they are the inner loop.
    const int last = scatter->rank - 1;
    const bool has_lines = last >= 0 && (llabs(scatter->destination.strides[last]) < llabs(scatter->position_stride) ||
                                         scatter->count < SHARED_LINE);
    job run = {
        .scatter = scatter,
        .level = sn_cpu_current_level(),
        .positions = positions,
        .destination = destination,
        .values = values,
        .size = (int64_t)sn_element_size(scatter->dtype),
        .line_rank = scatter->rank - has_lines,
        .lines = 1,
        .length = has_lines ? scatter->sizes[last] : 1,
        .to_step = has_lines ? scatter->destination.strides[last] : 0,
        .from_step = has_lines ? scatter->values.strides[last] : 0,
    };
    for (int d = 0; d < run.line_rank; d++) run.lines *= scatter->sizes[d];
    int64_t parts = sn_least(scatter->count * run.lines * run.length / THREAD_ELEMENTS, sn_threads());
    run.parts = (int)sn_most(1, run.length < SHARED_LINE ? sn_least(parts, run.lines) : parts);
    sn_cpu_parallel(run.parts, run.parts, run_part, &run);
    return run.failed ? refuse_position(scatter, positions) : SN_OK;
}

// Adding to 16-bit floats. Each position that occurs gets a slot of f32 sums, so that it is rounded only once.

typedef struct slots {
    int64_t count;
    int64_t *of_update, *positions;
    int64_t *table; // by a position's hash: one more than its slot, or 0
    int table_bits;
    float *sums;
    uint16_t *halves;
} slots;

// Returns false if a position is out of range.
static bool assign_slots(slots *s, const sn_scatter *scatter, const char *positions) {
    const uint64_t mask = (UINT64_C(1) << s->table_bits) - 1, limit = scatter->position_limit;
    int64_t count = 0;
    memset(s->table, 0, (mask + 1) * sizeof *s->table);
    for (int64_t i = 0; i < scatter->count; i++) {
        const uint64_t position =
            wrapped(given_position(positions, scatter->position_dtype == SN_I64, i), (int64_t)limit);
        if (position >= limit) return false;
        uint64_t at = position;
        if (limit > mask + 1) {
            at = position * UINT64_C(0x9E3779B97F4A7C15) >> (64 - s->table_bits);
            while (s->table[at] && s->positions[s->table[at] - 1] != (int64_t)position) at = (at + 1) & mask;
        }
        // Whether a position is new is too hard to predict for a branch.
        const int64_t known = s->table[at], slot = known ? known - 1 : count;
        count += !known;
        s->table[at] = slot + 1;
        s->positions[slot] = (int64_t)position;
        s->of_update[i] = slot;
    }
    s->count = count;
    return true;
}

// The halves at each slot's position, in row-major order.
static void collect_halves(const slots *s, const sn_scatter *scatter, const uint16_t *destination, int64_t points) {
    const int last = scatter->rank - 1;
    const job lines = {.scatter = scatter, .line_rank = last};
    const line shape = last < 0 ? (line){1, 0, 0} : (line){scatter->sizes[last], 1, scatter->destination.strides[last]};
    for (int64_t at = 0; at < points / shape.length; at++) {
        const uint16_t *first = destination + line_offset(&lines, &scatter->destination, at);
        for (int64_t slot = 0; slot < s->count; slot++)
            set_16_line(NULL, (char *)(s->halves + slot * points + at * shape.length),
                        (const char *)(first + s->positions[slot] * scatter->position_stride), shape);
    }
}

static sn_status add_in_slots(const slots *s, const sn_scatter *scatter, char *destination, const char *values,
                              int64_t points) {
    const sn_cpu_level *level = sn_cpu_current_level();
    sn_access in_slot = {0};
    for (int64_t d = scatter->rank - 1, step = 1; d >= 0; step *= scatter->sizes[d--]) in_slot.strides[d] = step;
    collect_halves(s, scatter, (const uint16_t *)destination, points);
    sn_cpu_convert(level, s->sums, SN_F32, s->halves, scatter->dtype, s->count * points);

    sn_scatter adding = *scatter;
    adding.dtype = SN_F32;
    adding.position_dtype = SN_I64;
    adding.position_limit = s->count;
    adding.position_stride = points;
    adding.destination = in_slot;
    SN_TRY(scatter_plainly(&adding, (const char *)s->of_update, (char *)s->sums, values));

    sn_cpu_convert(level, s->halves, scatter->dtype, s->sums, SN_F32, s->count * points);
    sn_scatter setting = *scatter;
    setting.add = false;
    setting.count = s->count;
    setting.position_dtype = SN_I64;
    setting.value_stride = points;
    setting.values = in_slot;
    return scatter_plainly(&setting, (const char *)s->positions, destination, (const char *)s->halves);
}

// For many updates of a vector's single elements, each position is its own slot. Only those that occur are written.
static sn_status add_to_widened(const sn_scatter *scatter, const char *positions, uint16_t *vector,
                                const char *values) {
    const sn_cpu_level *level = sn_cpu_current_level();
    const int64_t length = scatter->position_limit;
    const size_t bytes = length * (sizeof(float) + sizeof *vector);
    float *sums = sn_cpu_allocate(bytes, false);
    if (!sums) return sn_fail_memory();
    sn_cpu_convert(level, sums, SN_F32, vector, scatter->dtype, length);

    sn_scatter adding = *scatter;
    adding.dtype = SN_F32;
    adding.destination.offset = 0;
    sn_status status = scatter_plainly(&adding, positions, (char *)sums, values);
    if (status == SN_OK) {
        uint16_t *halves = (uint16_t *)(sums + length);
        sn_cpu_convert(level, halves, scatter->dtype, sums, SN_F32, length);
        for (int64_t i = 0; i < scatter->count; i++) {
            const uint64_t position = wrapped(given_position(positions, scatter->position_dtype == SN_I64, i), length);
            vector[position] = halves[position];
        }
    }
    sn_cpu_release(sums, bytes);
    return status;
}

static sn_status add_to_halves(const sn_scatter *scatter, const char *positions, char *destination,
                               const char *values) {
    if (scatter->rank == 0 && scatter->position_stride == 1 && scatter->position_limit / WIDENED_EACH <= scatter->count)
        return add_to_widened(scatter, positions, (uint16_t *)destination + scatter->destination.offset, values);
    int64_t points = 1;
    for (int d = 0; d < scatter->rank; d++) points *= scatter->sizes[d];
    const int64_t most = sn_least(scatter->count, scatter->position_limit);
    slots s = {.table_bits = 64 - __builtin_clzll(sn_least(2 * scatter->count, scatter->position_limit))};
    const int64_t words = scatter->count + most + (INT64_C(1) << s.table_bits);
    const size_t bytes = words * sizeof(int64_t) + most * points * (sizeof *s.sums + sizeof *s.halves);
    s.of_update = sn_cpu_allocate(bytes, false);
    if (!s.of_update) return sn_fail_memory();
    s.positions = s.of_update + scatter->count;
    s.table = s.positions + most;
    s.sums = (float *)(s.of_update + words);
    s.halves = (uint16_t *)(s.sums + most * points);

    sn_status status = assign_slots(&s, scatter, positions) ? add_in_slots(&s, scatter, destination, values, points)
                                                            : refuse_position(scatter, positions);
    sn_cpu_release(s.of_update, bytes);
    return status;
}

sn_status sn_cpu_scatter(const sn_scatter *scatter, __attribute__((unused)) sn_device device, void *const *buffers) {
    const char *positions = buffers[scatter->positions];
    positions += scatter->position_offset * (int64_t)sn_element_size(scatter->position_dtype);
    char *destination = buffers[scatter->destination.buffer];
    const char *values = buffers[scatter->values.buffer];
    if (scatter->add && sn_is_half(scatter->dtype)) return add_to_halves(scatter, positions, destination, values);
    return scatter_plainly(scatter, positions, destination, values);
}
