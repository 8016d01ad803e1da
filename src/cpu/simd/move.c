// Steps that move elements: copies between any two layouts, and gathers.
#include "cpu/scalar.h"
#include "cpu/simd/convert.h"

// Transposing.

// Elements of `size` bytes travel in lanes, one to each.
INLINE vreal load_elements(const char *from, int count, int size) {
#if NARROW
    if (size == 1) return (vreal)widen_bytes(load_vbytes(from, count));
    if (size == 2) return (vreal)widen_halves(load_vhalves(from, count));
#endif
    return load_up_to(from, count * size / LANE_BYTES);
}

INLINE void store_elements(char *to, vreal value, int count, int size) {
#if NARROW
    if (size == 1) store_vbytes(to, narrow_to_bytes((vint)value), count);
    if (size == 2) store_vhalves(to, narrow_to_halves((vnat)value), count);
#endif
    if (size == LANE_BYTES) store_up_to(to, value, count);
}

// Reads `lines` runs of `length` elements, each at most LANES, and writes their transpose.
INLINE void transpose_square(char *to, int64_t to_step, const char *from, int64_t from_step, int lines, int length,
                             int size) {
    vreal now[LANES];
    UNROLLED for (int i = 0; i < LANES; i++) now[i] =
        i < lines ? load_elements(from + i * from_step, length, size) : splat(0);
    UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++) {
        vreal next[LANES];
        UNROLLED for (int64_t i = 0; i < LANES / 2; i++) {
            next[2 * i] = SHUFFLE(now[i], now[i + LANES / 2], INTERLEAVED_LANE, 0);
            next[2 * i + 1] = SHUFFLE(now[i], now[i + LANES / 2], INTERLEAVED_LANE, 1);
        }
        UNROLLED for (int i = 0; i < LANES; i++) now[i] = next[i];
    }
    UNROLLED for (int i = 0; i < LANES; i++) if (i < length) store_elements(to + i * to_step, now[i], lines, size);
}

// The source has `lines` contiguous runs of `length` elements. The last squares overlap the ones before.
static void transpose(const sn_cpu_step *step, char *to, int64_t to_step, const char *from, int64_t from_step,
                      int64_t lines, int64_t length) {
    const int size = step->size;
    const int square_lines = (int)sn_cpu_min(lines, LANES), square_length = (int)sn_cpu_min(length, LANES);
    for (int64_t i = 0; i < lines; i += LANES) {
        const int64_t line = sn_cpu_min(i, lines - square_lines);
        for (int64_t j = 0; j < length; j += LANES) {
            const int64_t at = sn_cpu_min(j, length - square_length);
            char *square_to = to + at * to_step + line * size;
            const char *square_from = from + line * from_step + at * size;
            for (int next = LANES; step->prefetches && next < 2 * LANES; next++)
                prefetch_far((uintptr_t)square_from + next * from_step);
            if (NARROW && size == 1)
                transpose_square(square_to, to_step, square_from, from_step, LANES, LANES, 1);
            else if (NARROW && size == 2)
                transpose_square(square_to, to_step, square_from, from_step, LANES, LANES, 2);
            else if (square_lines == LANES && square_length == LANES)
                transpose_square(square_to, to_step, square_from, from_step, LANES, LANES, LANE_BYTES);
            else
                transpose_square(square_to, to_step, square_from, from_step, square_lines, square_length, LANE_BYTES);
        }
    }
}

// Elements that lie close together are loaded as whole vectors, gaps and all, and then put in their lanes.

// The widest spread for which that beats moving one element at a time.
enum { NEAR_SPAN = PORTABLE ? 0 : 4 * LANES };

#if PORTABLE
INLINE vreal permute(vreal source, vint lanes) {
    return (vreal){source[lanes[0] & (LANES - 1)], source[lanes[1] & (LANES - 1)]};
}
#elif AVX512
INLINE vreal permute(vreal source, vint lanes) {
    return X86(permutexvar)((__m512i)lanes, source);
}
#else
INLINE vreal permute(vreal source, vint lanes) {
    // A wide lane is two narrow ones.
    vnat words = NARROW ? (vnat)lanes : ((vnat)lanes & 3) * (natural)0x200000002 + (natural)0x100000000;
    return (vreal)_mm256_permutevar8x32_ps((__m256)source, (__m256i)words);
}
#endif

// Where the elements of one vector are, counted in elements.
typedef struct pattern {
    vint offsets; // from `first`. A negative one stands for 0
    int64_t first, span;
} pattern;

INLINE vreal load_near(const char *origin, pattern near) {
    const char *from = origin + near.first * LANE_BYTES;
    if (near.span <= LANES)
        return pick(near.offsets >= 0, permute(load_up_to(from, near.span), near.offsets), splat(0));
    vreal value = splat(0);
    for (integer done = 0; done < near.span; done += LANES) {
        integer at = (integer)sn_cpu_min(done, near.span - LANES);
        value = pick(near.offsets >= done, permute(load(from + (int64_t)at * LANE_BYTES), near.offsets - at), value);
    }
    return value;
}

INLINE integer smallest(vint a) {
    if (LANES > 8) a = minimum_int(a, SHUFFLE(a, a, OPPOSITE_LANE, 8));
    if (LANES > 4) a = minimum_int(a, SHUFFLE(a, a, OPPOSITE_LANE, 4));
    if (LANES > 2) a = minimum_int(a, SHUFFLE(a, a, OPPOSITE_LANE, 2));
    return minimum_int(a, SHUFFLE(a, a, OPPOSITE_LANE, 1))[0];
}

// The pattern of the wanted lanes, of which there is at least one.
INLINE pattern pattern_of(vint offsets, vint wanted) {
    integer first = smallest(pick_int(wanted, offsets, splat_int(INTEGER_MAX)));
    integer last = -smallest(pick_int(wanted, -offsets, splat_int(INTEGER_MAX)));
    return (pattern){(offsets - first) | ~wanted, first, (int64_t)last - first + 1};
}

INLINE vreal load_pattern(uintptr_t origin, pattern where) {
    const char *first = (const char *)(origin + where.first * LANE_BYTES);
    if (where.span <= NEAR_SPAN) return load_near(first, (pattern){where.offsets, 0, where.span});
    integer offsets[LANES];
    real lanes[LANES];
    memcpy(offsets, &where.offsets, sizeof offsets);
    for (int i = 0; i < LANES; i++) {
        lanes[i] = 0;
        if (offsets[i] >= 0) memcpy(&lanes[i], first + (int64_t)offsets[i] * LANE_BYTES, LANE_BYTES);
    }
    return load(lanes);
}

// Copying.

static void copy_by_table(const sn_cpu_step *step, char *const *places, int64_t rows, int64_t columns) {
    const sn_cpu_view out = step->out, in = step->in[0];
    for (int64_t column = 0; column < columns; column += LANES) {
        const int64_t count = columns - column;
        const pattern where =
            pattern_of(load_words(step->from_columns + column, LANES), lane_numbers() < (integer)count);
        char *to = sn_cpu_at(places, &out, 0, column);
        const uintptr_t from = (uintptr_t)places[in.place];
        for (int64_t row = 0; row < rows; row++)
            store_up_to(to + row * out.row_step, load_pattern(from + row * in.row_step, where), count);
    }
}

// Copies to a contiguous row from elements that are `stride` apart: 0, 1, or so few that a vector's are near.
INLINE void copy_row(char *to, const char *from, int64_t stride, int64_t columns) {
    const int64_t count = sn_cpu_min(columns, LANES), reach = (count - 1) * stride;
    const pattern near = {lane_numbers() * (integer)stride - (integer)sn_cpu_min(reach, 0), sn_cpu_min(reach, 0),
                          llabs(reach) + 1};
    for (int64_t i = 0; i < columns; i += LANES) {
        const int64_t at = sn_cpu_min(i, columns - count) * LANE_BYTES;
        const char *source = from + at * stride;
        store_up_to(to + at,
                    stride == 0   ? load_number(source)
                    : stride == 1 ? load_up_to(source, count)
                                  : load_near(source, near),
                    count);
    }
}

// Whether copy_row beats single elements. The portable level has no quick way to move part of a vector.
INLINE bool suits_copy_row(int64_t stride, int64_t columns) {
    if (stride == 0 || stride == 1) return columns >= (PORTABLE ? LANES : 3);
    return llabs(stride) * LANES <= NEAR_SPAN && columns >= LANES / 2;
}

INLINE void copy_rows(const sn_cpu_step *step, char *const *places, int64_t stride, int64_t rows, int64_t columns) {
    const int64_t to_step = step->out.row_step, from_step = step->in[0].row_step;
    char *to = places[step->out.place];
    const char *from = places[step->in[0].place];
    for (int64_t row = 0; row < rows; row++) copy_row(to + row * to_step, from + row * from_step, stride, columns);
}

void OF_LEVEL(sn_copy)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    const sn_cpu_view *out = &step->out, *in = &step->in[0];
    char *to = frame->places[out->place];
    const char *from = frame->places[in->place];
    const int size = step->size;
    const bool fills_lanes = size == LANE_BYTES, to_rows = out->column_step == size;
    const int64_t stride = in->column_step / LANE_BYTES;
    const bool by_rows = fills_lanes && to_rows && suits_copy_row(stride, columns);
    // A square costs the same however little of it is filled.
    const int64_t filled = sn_cpu_min(rows, LANES) * sn_cpu_min(columns, LANES);
    const bool by_squares = filled * (PORTABLE || !fills_lanes ? 1 : 3) >= (int64_t)LANES * LANES &&
                            !step->from_columns && !step->to_columns;
    if (fills_lanes && step->from_columns)
        copy_by_table(step, frame->places, rows, columns);
    else if (by_rows && stride == 0)
        copy_rows(step, frame->places, 0, rows, columns);
    else if (by_rows && stride == 1)
        copy_rows(step, frame->places, 1, rows, columns);
    else if (by_rows)
        copy_rows(step, frame->places, stride, rows, columns);
    else if (by_squares && to_rows && in->row_step == size)
        transpose(step, to, out->row_step, from, in->column_step, columns, rows);
    else if (by_squares && out->row_step == size && in->column_step == size)
        transpose(step, to, out->column_step, from, in->row_step, rows, columns);
    else
        sn_cpu_copy_elements(step, frame, rows, columns);
}

// Gathering.

// A row whose shift is the same throughout. `guards` is NULL if every element is wanted.
static void gather_row(const sn_cpu_step *step, char *to, uintptr_t from, const int32_t *guards, int64_t columns) {
    const int32_t *table = step->from_columns;
    const int64_t stride = step->in[SN_IN_SOURCE].column_step / LANE_BYTES;
    for (int64_t column = 0; column < columns; column += LANES) {
        const int count = (int)sn_cpu_min(columns - column, LANES);
        const vint wanted = guards ? load_words(guards + column, count) != 0 : lane_numbers() < count;
        const uintptr_t origin = from + column * stride * LANE_BYTES;
        vreal value = splat(0);
        if (!table && stride == 1) {
            value = load_where((const void *)origin, wanted);
        } else if (any(wanted)) {
            vint offsets = table ? load_words(table + column, LANES) : lane_numbers() * (integer)stride;
            value = load_pattern(origin, pattern_of(offsets, wanted));
        }
        store_up_to(to + column * LANE_BYTES, value, count);
    }
}

static uintptr_t row_origin(const sn_cpu_step *step, char *const *places, int64_t row) {
    const sn_cpu_view *source = &step->in[SN_IN_SOURCE];
    const uintptr_t shift = sn_cpu_shift(step, places, row, 0);
    return (uintptr_t)places[source->place] + row * source->row_step + shift * LANE_BYTES;
}

void OF_LEVEL(sn_gather)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    enum { ROWS_AHEAD = 4, PREFETCHED_BYTES = 1024 };
    const sn_cpu_view *guard = &step->in[SN_IN_GUARD];
    const int64_t stride = step->in[SN_IN_SOURCE].column_step / LANE_BYTES;
    if (step->in[SN_IN_SHIFT].column_step != 0 || llabs(stride) * LANES > NEAR_SPAN ||
        (guard->column_step != 0 && guard->column_step != sizeof(int32_t)) || NEAR_SPAN == 0) {
        sn_cpu_gather_elements(step, frame, rows, columns);
        return;
    }
    char *const *places = frame->places;
    for (int64_t row = 0; row < rows; row++) {
        // The hardware cannot foresee where the next rows are.
        if (step->in[SN_IN_SHIFT].row_step != 0 && row + ROWS_AHEAD < rows)
            for (int64_t done = 0; done < sn_cpu_min(columns * LANE_BYTES, PREFETCHED_BYTES); done += SN_CPU_LINE)
                prefetch_near(row_origin(step, places, row + ROWS_AHEAD) + done);
        char *to = sn_cpu_at(places, &step->out, row, 0);
        const uintptr_t from = row_origin(step, places, row);
        const int32_t *guards = guard->place == SN_NONE ? NULL : (const int32_t *)sn_cpu_at(places, guard, row, 0);
        if (guards && guard->column_step != 0)
            gather_row(step, to, from, guards, columns);
        else if (guards && !*guards)
            memset(to, 0, columns * LANE_BYTES);
        else if (stride == 1)
            copy_row(to, (const char *)from, 1, columns);
        else
            gather_row(step, to, from, NULL, columns);
    }
}

// The scalar code takes over if any index is out of range, to find whether that counts.
void OF_LEVEL(sn_bound)(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns) {
    const vnat size = (vnat)load_number(frame->places[step->in[1].place]);
    vint outside = splat_int(-(step->in[0].column_step != LANE_BYTES));
    for (int64_t row = 0; row < rows && !any(outside); row++) {
        const char *from = sn_cpu_at(frame->places, &step->in[0], row, 0);
        char *to = sn_cpu_at(frame->places, &step->out, row, 0);
        for (int64_t column = 0; column < columns; column += LANES) {
            vnat index = (vnat)load_up_to(from + column * LANE_BYTES, columns - column);
            index += size & (vnat)((vint)index < 0);
            outside |= index >= size;
            store_up_to(to + column * LANE_BYTES, (vreal)index, columns - column);
        }
    }
    if (any(outside)) sn_cpu_check_bounds(step, frame, rows, columns);
}
