// Steps that move elements: copies between any two layouts, and gathers.
#include "cpu/scalar.h"
#include "cpu/simd/convert.h"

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
