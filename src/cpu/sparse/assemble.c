// A counting sort by line, and then a sort of each line that needs one.
#include "cpu/sparse/assemble.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/sizes.h"
#include "cpu/memory.h"

// The matrix's arrays on the host, while they are filled.
typedef struct assembly {
    int64_t lines, width, count;
    bool wide;
    void *offsets;
    int32_t *indices;
    sn_dtype dtype;
    void *values; // NULL for a pattern
} assembly;

static assembly assembly_of(const sn_sparse_arrays *made) {
    const sn_compressed *s = &made->pattern;
    return (assembly){.lines = s->lines,
                      .width = s->width,
                      .count = s->count,
                      .wide = s->wide,
                      .offsets = (void *)s->offsets,
                      .indices = (int32_t *)s->indices,
                      .dtype = made->dtype,
                      .values = made->values};
}

static bool is_in_order(const int32_t *line_of, int64_t count) {
    enum { BLOCK = 64 }; // for vector instructions
    int32_t drops = 0;
    int64_t i = 1;
    for (; i + BLOCK <= count && !drops; i += BLOCK)
        for (int j = 0; j < BLOCK; j++) drops |= line_of[i + j - 1] > line_of[i + j];
    for (; i < count && !drops; i++) drops = line_of[i - 1] > line_of[i];
    return !drops;
}

// For entries that are listed line by line already. The last entry of a line is the last to write its end.
static void copy_lines(assembly to, sn_entry_list from) {
    for (int64_t i = 0; i < to.count; i++) sn_offset_set(to.offsets, to.wide, from.lines[i] + 1, i + 1);
    for (int64_t line = 0, end = 0; line < to.lines; line++) {
        end = sn_most(end, sn_offset_at(to.offsets, to.wide, line + 1));
        sn_offset_set(to.offsets, to.wide, line + 1, end);
    }
    memcpy(to.indices, from.indices, (size_t)to.count * sizeof *to.indices);
    if (to.values) memcpy(to.values, from.values, (size_t)to.count * sn_element_size(to.dtype));
}

void sn_cpu_find_starts(void *offsets, bool wide, int64_t lines, const int32_t *line_of, int64_t count, int shift) {
    for (int64_t i = 0; wide && i < count; i++) ((int64_t *)offsets + 1)[line_of[i] >> shift]++;
    for (int64_t i = 0; !wide && i < count; i++) ((int32_t *)offsets + 1)[line_of[i] >> shift]++;
    for (int64_t line = 0, start = 0; line < lines; line++) {
        int64_t length = sn_offset_at(offsets, wide, line + 1);
        sn_offset_set(offsets, wide, line + 1, start);
        start += length;
    }
}

static void find_starts(assembly to, const int32_t *lines, int shift) {
    sn_cpu_find_starts(to.offsets, to.wide, to.lines, lines, to.count, shift);
}

static inline __attribute__((always_inline)) void fill_as(assembly to, sn_entry_list from, bool wide, sn_dtype dtype) {
    for (int64_t i = 0; i < from.count; i++) {
        int64_t slot = (int64_t)from.lines[i] + 1, place = sn_offset_at(to.offsets, wide, slot);
        sn_offset_set(to.offsets, wide, slot, place + 1);
        to.indices[place] = from.indices[i];
        if (to.values) sn_value_set(to.values, dtype, place, sn_value_at(from.values, dtype, i));
    }
}

// The usual cases get loops of their own.
static void fill_lines(assembly to, sn_entry_list from) {
    if (to.wide)
        fill_as(to, from, true, to.dtype);
    else if (to.dtype == SN_F32)
        fill_as(to, from, false, SN_F32);
    else
        fill_as(to, from, false, SN_F64);
}

// Like fill_lines, but by bands, and it keeps each entry's line. Each band is written in order, so what it will need
// next can be fetched.
static void fill_bands(assembly bands, int32_t *lines, sn_entry_list from, int shift) {
    enum { AHEAD = 32 };
    const int64_t size = (int64_t)sn_element_size(bands.dtype);
    for (int64_t i = 0, *next = (int64_t *)bands.offsets + 1; i < from.count; i++) {
        int64_t place = next[from.lines[i] >> shift]++;
        lines[place] = from.lines[i];
        bands.indices[place] = from.indices[i];
        if (bands.values) sn_value_set(bands.values, bands.dtype, place, sn_value_at(from.values, bands.dtype, i));
        if (place + AHEAD >= from.count) continue;
        __builtin_prefetch(lines + place + AHEAD);
        __builtin_prefetch(bands.indices + place + AHEAD);
        if (bands.values) __builtin_prefetch((char *)bands.values + (place + AHEAD) * size);
    }
}

// Sorts a band's entries where they lie, from a copy.
static sn_status sort_band(assembly to, const int32_t *lines, int64_t start, int64_t count) {
    size_t size = to.values ? sn_element_size(to.dtype) : 0, value_bytes = (size_t)count * size;
    char *copy = malloc(value_bytes + (size_t)count * sizeof(int32_t) + 1);
    if (!copy) return sn_fail_memory();
    if (to.values) memcpy(copy, (char *)to.values + (size_t)start * size, value_bytes);
    const int32_t *indices = memcpy(copy + value_bytes, to.indices + start, (size_t)count * sizeof(int32_t));
    fill_lines(to, (sn_entry_list){lines + start, indices, copy, count});
    free(copy);
    return SN_OK;
}

// Sent straight to its line, each entry of a large matrix would miss the caches. So it first goes to its band of lines,
// and each band is then sorted inside the cache. On Zen 4 that breaks even at 1.5 million entries, and halves the time
// at 8 million.
enum { BAND_ENTRIES = 1 << 15, MOST_BANDS = 512, FEWEST_FOR_BANDS = 1 << 21 };
static sn_status sort_by_bands(assembly to, sn_entry_list from) {
    int64_t ends[MOST_BANDS + 1] = {0}, wanted = to.count / BAND_ENTRIES;
    int shift = 0;
    while ((to.lines - 1) >> shift >= sn_least(wanted, MOST_BANDS)) shift++;
    assembly bands = to;
    bands.lines = ((to.lines - 1) >> shift) + 1;
    bands.offsets = ends;
    bands.wide = true;

    const size_t line_bytes = (size_t)to.count * sizeof(int32_t);
    int32_t *lines = sn_cpu_allocate(line_bytes, false);
    if (!lines) return sn_fail_memory();
    find_starts(bands, from.lines, shift);
    fill_bands(bands, lines, from, shift);
    find_starts(to, lines, 0);
    sn_status status = SN_OK;
    for (int64_t band = 0; band < bands.lines && status == SN_OK; band++)
        status = sort_band(to, lines, ends[band], ends[band + 1] - ends[band]);
    sn_cpu_release(lines, line_bytes);
    return status;
}

bool sn_cpu_groups_by_bands(const sn_compressed *made) {
    return made->count >= FEWEST_FOR_BANDS && made->lines > MOST_BANDS;
}

sn_status sn_cpu_group_entries(sn_entry_list from, sn_sparse_arrays *made) {
    const assembly to = assembly_of(made);
    if (to.count == 0) return SN_OK;
    if ((from.values || !to.values) && is_in_order(from.lines, from.count)) {
        copy_lines(to, from);
        return SN_OK;
    }
    if (sn_cpu_groups_by_bands(&made->pattern)) return sort_by_bands(to, from);
    find_starts(to, from.lines, 0);
    fill_lines(to, from);
    return SN_OK;
}

// An entry of the line that is being sorted. Both sorts keep the order of repeats, and neither branches on the indices.
typedef struct item {
    int32_t index;
    double value;
} item;

static item item_at(const assembly *a, int64_t place) {
    return (item){a->indices[place], sn_value_at(a->values, a->dtype, place)};
}

// An entry's place is the number of indices below its own, which is counted for four entries at a time. On Zen 4 that
// beats the other sort up to about this length.
enum { SHORT_LINE = 128 };
static const item *sort_short_line(const assembly *a, int64_t start, int length, item *sorted) {
    enum { LANES = SN_SPARE_INDICES }; // it loads past the end of a line
    typedef int32_t lanes __attribute__((vector_size(LANES * sizeof(int32_t))));
    const int32_t *indices = a->indices + start;
    uint8_t repeats[SHORT_LINE] = {0};
    for (int first = 0; first < length; first += LANES) {
        lanes own, below = {0};
        memcpy(&own, indices + first, sizeof own);
        for (int i = 0; i < length; i++) below -= indices[i] < own;
        for (int lane = 0; lane < LANES && first + lane < length; lane++)
            sorted[below[lane] + repeats[below[lane]]++] = item_at(a, start + first + lane);
    }
    return sorted;
}

// A counting sort by each byte of the index in turn. `items` has room for the line twice.
static const item *sort_long_line(const assembly *a, int64_t start, int64_t length, item *items) {
    item *spare = items + length;
    for (int64_t i = 0; i < length; i++) items[i] = item_at(a, start + i);
    for (int shift = 0; (a->width - 1) >> shift > 0; shift += 8) {
        int64_t next[UINT8_MAX + 2] = {0};
        for (int64_t i = 0; i < length; i++) next[(items[i].index >> shift & UINT8_MAX) + 1]++;
        for (int byte = 1; byte <= UINT8_MAX; byte++) next[byte] += next[byte - 1];
        for (int64_t i = 0; i < length; i++) spare[next[items[i].index >> shift & UINT8_MAX]++] = items[i];
        item *sorted = spare;
        spare = items;
        items = sorted;
    }
    return items;
}

// Stores a sorted line from `place` on, with its repeats added up if there are values, and returns its end.
static int64_t store_line(const assembly *a, int64_t place, const item *sorted, int64_t length) {
    for (int64_t i = 0; i < length; place++) {
        item sum = sorted[i++];
        for (; a->values && i < length && sorted[i].index == sum.index; i++) sum.value += sorted[i].value;
        a->indices[place] = sum.index;
        if (a->values) sn_value_set(a->values, a->dtype, place, sum.value);
    }
    return place;
}

// Moves a line back over the room that adding up repeats has left, and returns its end.
static int64_t move_line(const assembly *a, int64_t place, int64_t start, int64_t length) {
    size_t size = sn_element_size(a->dtype);
    if (a->values && place < start) {
        memmove(a->indices + place, a->indices + start, (size_t)length * sizeof *a->indices);
        memmove((char *)a->values + (size_t)place * size, (char *)a->values + (size_t)start * size,
                (size_t)length * size);
    }
    return place + length;
}

static sn_status sort_lines(assembly *a) {
    memset(a->indices + a->count, 0, SN_SPARE_INDICES * sizeof *a->indices);
    item *items = NULL;
    int64_t kept = 0, room = 0;
    for (int64_t line = 0, start = 0; line < a->lines; line++) {
        int64_t length = sn_offset_at(a->offsets, a->wide, line + 1) - start;
        if (sn_indices_ascend(a->indices + start, length)) {
            kept = move_line(a, kept, start, length);
        } else {
            if (length > room) {
                free(items);
                room = sn_most(length, 2 * room);
                items = calloc(2 * (size_t)room, sizeof *items);
                if (!items) return sn_fail_memory();
            }
            const item *sorted = length <= SHORT_LINE ? sort_short_line(a, start, (int)length, items)
                                                      : sort_long_line(a, start, length, items);
            kept = store_line(a, kept, sorted, length);
        }
        sn_offset_set(a->offsets, a->wide, line + 1, kept);
        start += length;
    }
    a->count = kept;
    free(items);
    return SN_OK;
}

sn_status sn_cpu_sort_lines(sn_sparse_arrays *made) {
    const sn_disorder found = sn_cpu_disorder_of(&made->pattern);
    const bool is_ascending = found.drops == 0 && found.ties == 0;
    assembly a = assembly_of(made);
    if (!is_ascending) SN_TRY(sort_lines(&a));
    made->pattern.count = a.count;
    made->sorted = true;
    made->repeats = !is_ascending && !made->values;
    return SN_OK;
}

// A loop over each line would mispredict its end, so this works in blocks that vector instructions take whole.
sn_disorder sn_cpu_disorder_of(const sn_compressed *s) {
    enum { BLOCK = 32 };
    const int32_t *indices = s->indices;
    sn_disorder found = {0};
    int64_t i = 1;
    for (; i + BLOCK <= s->count; i += BLOCK) {
        int32_t drops = 0, ties = 0;
        for (int j = 0; j < BLOCK; j++) {
            drops += indices[i + j - 1] > indices[i + j];
            ties += indices[i + j - 1] == indices[i + j];
        }
        found.drops += drops;
        found.ties += ties;
    }
    for (; i < s->count; i++) {
        found.drops += indices[i - 1] > indices[i];
        found.ties += indices[i - 1] == indices[i];
    }
    // Those from one line to the next do not count.
    for (int64_t line = 1; line < s->lines; line++) {
        const int64_t start = sn_line_start(s, line);
        if (start == sn_line_start(s, line - 1) || start == s->count) continue;
        found.drops -= indices[start - 1] > indices[start];
        found.ties -= indices[start - 1] == indices[start];
    }
    return found;
}
