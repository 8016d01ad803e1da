// The CPU's sn_pattern_engine.
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/sizes.h"
#include "cpu/memory.h"
#include "cpu/sparse/assemble.h"

// Loops over this many elements become vector instructions, and a loop over each line would mispredict its end.
enum { BLOCK = 32 };

static bool is_valid(const sn_compressed *s) {
    if (sn_line_start(s, 0) != 0 || sn_line_start(s, s->lines) != s->count) return false;
    for (int64_t line = 0; line < s->lines; line++)
        if (sn_line_start(s, line + 1) < sn_line_start(s, line)) return false;
    for (int64_t entry = 0; entry < s->count; entry++)
        if ((uint32_t)s->indices[entry] >= s->width) return false;
    return true;
}

// `seen` has a bit for each index. All are clear before and after.
static bool has_repeat(const int32_t *indices, int64_t count, uint8_t *seen) {
    bool repeat = false;
    for (int64_t i = 0; i < count; i++) {
        repeat |= seen[indices[i] / 8] >> indices[i] % 8 & 1;
        seen[indices[i] / 8] |= (uint8_t)(1 << indices[i] % 8);
    }
    for (int64_t i = 0; i < count; i++) seen[indices[i] / 8] = 0;
    return repeat;
}

static sn_status find_repeats(const sn_compressed *s, bool *repeats) {
    uint8_t *seen = calloc((size_t)s->width / 8 + 1, 1);
    if (!seen) return sn_fail_memory();
    for (int64_t line = 0; line < s->lines && !*repeats; line++) {
        const int64_t start = sn_line_start(s, line), count = sn_line_start(s, line + 1) - start;
        *repeats = !sn_indices_ascend(s->indices + start, count) && has_repeat(s->indices + start, count, seen);
    }
    free(seen);
    return SN_OK;
}

static sn_status check(sn_sparse_arrays *s, bool *valid) {
    *valid = is_valid(&s->pattern);
    if (!*valid) return SN_OK;
    const sn_disorder found = sn_cpu_disorder_of(&s->pattern);
    s->sorted = found.drops == 0;
    s->repeats = found.ties > 0;
    return s->sorted || s->repeats ? SN_OK : find_repeats(&s->pattern, &s->repeats);
}

static sn_status survey(sn_sparse_arrays *arrays) {
    sn_compressed *s = &arrays->pattern;
    int64_t occupied_count = 0, longest = 0;
    for (int64_t line = 0; line < s->lines; line++) {
        const int64_t length = sn_line_start(s, line + 1) - sn_line_start(s, line);
        occupied_count += length > 0;
        longest = sn_most(longest, length);
    }
    s->occupied_count = occupied_count;
    s->longest = longest;
    if (occupied_count == s->lines) return SN_OK;

    SN_TRY(sn_sparse_arrays_add_occupied(arrays));
    int32_t *next = (int32_t *)s->occupied;
    for (int64_t line = 0; line < s->lines; line++)
        if (sn_line_start(s, line + 1) > sn_line_start(s, line)) *next++ = (int32_t)line;
    return SN_OK;
}

static sn_status list_lines(const sn_sparse_arrays *arrays, int32_t *lines) {
    const sn_compressed *s = &arrays->pattern;
    for (int64_t line = 0; line < s->lines; line++) {
        int64_t i = sn_line_start(s, line), end = sn_line_start(s, line + 1);
        for (; i < end && i + BLOCK <= s->count; i += BLOCK)
            for (int j = 0; j < BLOCK; j++) lines[i + j] = (int32_t)line;
        for (; i < end; i++) lines[i] = (int32_t)line;
    }
    return SN_OK;
}

static void end_line(const sn_sparse_arrays *made, int64_t line, int64_t end) {
    sn_offset_set((void *)made->pattern.offsets, made->pattern.wide, line + 1, end);
}

static inline bool is_nonzero(const void *elements, sn_dtype dtype, int64_t i) {
    return dtype == SN_F32 ? ((const float *)elements)[i] != 0 : ((const double *)elements)[i] != 0;
}

static inline __attribute__((always_inline)) sn_status find_nonzero_as(const sn_sparse_arrays *dense, sn_dtype dtype,
                                                                       sn_sparse_arrays *made) {
    const int64_t lines = dense->pattern.lines, width = dense->pattern.width;
    const void *elements = dense->values;
    int64_t count = 0, i = 0;
    for (; i + BLOCK <= lines * width; i += BLOCK) {
        int32_t in_block = 0;
        for (int j = 0; j < BLOCK; j++) in_block += is_nonzero(elements, dtype, i + j);
        count += in_block;
    }
    for (; i < lines * width; i++) count += is_nonzero(elements, dtype, i);
    SN_TRY(sn_sparse_arrays_make(dense, lines, width, count, SN_PAYLOAD_VALUES, made));
    made->sorted = true;

    // Each index is written, and kept if its element is not 0: a branch on that would often be mispredicted.
    int32_t *indices = (int32_t *)made->pattern.indices;
    for (int64_t line = 0, place = 0, end = 0; line < lines && count > 0; line++) {
        for (int32_t index = 0; index < width; index++) {
            indices[end] = index;
            end += is_nonzero(elements, dtype, line * width + index);
        }
        for (; place < end; place++)
            sn_value_set(made->values, dtype, place, sn_value_at(elements, dtype, line * width + indices[place]));
        end_line(made, line, end);
    }
    return SN_OK;
}

static sn_status find_nonzero(const sn_sparse_arrays *dense, sn_sparse_arrays *made) {
    return dense->dtype == SN_F32 ? find_nonzero_as(dense, SN_F32, made) : find_nonzero_as(dense, SN_F64, made);
}

// Some neighbouring entries.
typedef struct run {
    int64_t start, length;
} run;

static run picked_line(const sn_compressed *s, int64_t pick) {
    const int64_t line = pick < 0 ? pick + s->lines : pick, start = sn_line_start(s, line);
    return (run){start, sn_line_start(s, line + 1) - start};
}

static void copy_picked_lines(const sn_sparse_arrays *s, const int64_t *picks, const sn_sparse_arrays *made) {
    enum { AHEAD = 8 };
    const int64_t size = (int64_t)sn_element_size(s->dtype);
    const char *values = s->values;
    for (int64_t line = 0, place = 0; line < made->pattern.lines; line++) {
        if (line + AHEAD < made->pattern.lines) {
            const int64_t later = picked_line(&s->pattern, picks[line + AHEAD]).start;
            __builtin_prefetch(s->pattern.indices + later);
            if (values) __builtin_prefetch(values + later * size);
        }
        const run from = picked_line(&s->pattern, picks[line]);
        memcpy((int32_t *)made->pattern.indices + place, s->pattern.indices + from.start,
               (size_t)from.length * sizeof(int32_t));
        if (values)
            memcpy((char *)made->values + place * size, values + from.start * size, (size_t)(from.length * size));
        place += from.length;
        end_line(made, line, place);
    }
}

static sn_status take_lines(const sn_sparse_arrays *s, const int64_t *picks, int64_t count, sn_sparse_arrays *made) {
    const int64_t lines = s->pattern.lines;
    int64_t entries = 0;
    for (int64_t i = 0; i < count; i++) {
        if (picks[i] < -lines || picks[i] >= lines) return sn_fail_pick(picks[i], lines);
        if (__builtin_add_overflow(entries, picked_line(&s->pattern, picks[i]).length, &entries))
            return sn_fail_memory();
    }
    SN_TRY(sn_sparse_arrays_make(s, count, s->pattern.width, entries, sn_payload_of(s), made));
    made->sorted = s->sorted;
    made->repeats = s->repeats;
    if (entries > 0) copy_picked_lines(s, picks, made);
    return SN_OK;
}

// A counting sort by index.
static inline __attribute__((always_inline)) void transpose_as(const sn_sparse_arrays *s, const sn_sparse_arrays *made,
                                                               bool wide, sn_dtype dtype) {
    enum { AHEAD = 16 };
    const sn_compressed from = s->pattern;
    const void *values = s->values;
    void *next = (char *)made->pattern.offsets + sn_offset_size(wide);
    void *order = (void *)made->pattern.order, *moved = made->values;
    int32_t *indices = (int32_t *)made->pattern.indices;
    char *payload = order ? order : moved;
    const int64_t payload_size = (int64_t)(order ? sn_offset_size(wide) : sn_element_size(dtype));

    sn_cpu_find_starts((void *)made->pattern.offsets, wide, from.width, from.indices, from.count, 0);
    for (int64_t line = 0, entry = 0; line < from.lines; line++)
        for (const int64_t end = sn_line_start(&from, line + 1); entry < end; entry++) {
            if (entry + AHEAD < from.count) {
                const int64_t later = sn_offset_at(next, wide, from.indices[entry + AHEAD]);
                __builtin_prefetch(indices + later);
                if (payload) __builtin_prefetch(payload + later * payload_size);
            }
            const int64_t place = sn_offset_at(next, wide, from.indices[entry]);
            sn_offset_set(next, wide, from.indices[entry], place + 1);
            indices[place] = (int32_t)line;
            if (order) sn_offset_set(order, wide, place, entry);
            if (moved) sn_value_set(moved, dtype, place, sn_value_at(values, dtype, entry));
        }
}

static sn_status transpose_by_bands(const sn_sparse_arrays *s, sn_sparse_arrays *made) {
    const size_t bytes = (size_t)s->pattern.count * sizeof(int32_t);
    int32_t *lines = sn_cpu_allocate(bytes, false);
    if (!lines) return sn_fail_memory();
    list_lines(s, lines);
    const sn_status status =
        sn_cpu_group_entries((sn_entry_list){s->pattern.indices, lines, s->values, s->pattern.count}, made);
    sn_cpu_release(lines, bytes);
    return status;
}

// The usual cases get loops of their own.
static sn_status transpose(const sn_sparse_arrays *s, sn_sparse_arrays *made) {
    if (!made->pattern.order && sn_cpu_groups_by_bands(&made->pattern)) return transpose_by_bands(s, made);
    if (made->pattern.wide)
        transpose_as(s, made, true, made->dtype);
    else if (made->dtype == SN_F32)
        transpose_as(s, made, false, SN_F32);
    else
        transpose_as(s, made, false, SN_F64);
    return SN_OK;
}

// Copies the entries that lie inside the shape of `made`, which has room for all that lie in its lines.
static void copy_inside(const sn_sparse_arrays *s, sn_sparse_arrays *made) {
    const sn_compressed *from = &s->pattern;
    const int64_t count = made->pattern.count, width = made->pattern.width;
    int32_t *indices = (int32_t *)made->pattern.indices;
    if (width >= from->width && count > 0 && (s->values || !made->values)) {
        memcpy(indices, from->indices, (size_t)count * sizeof *indices);
        if (made->values) memcpy(made->values, s->values, (size_t)count * sn_element_size(s->dtype));
        for (int64_t line = 0; line < made->pattern.lines; line++)
            end_line(made, line, sn_line_start(from, sn_least(line + 1, from->lines)));
        return;
    }
    int64_t place = 0;
    for (int64_t line = 0, entry = 0; line < made->pattern.lines; line++) {
        for (const int64_t end = sn_line_start(from, sn_least(line + 1, from->lines)); entry < end; entry++) {
            indices[place] = from->indices[entry];
            if (made->values) sn_value_set(made->values, s->dtype, place, sn_value_at(s->values, s->dtype, entry));
            place += from->indices[entry] < width;
        }
        end_line(made, line, place);
    }
    made->pattern.count = place;
}

static sn_status arrange(const sn_sparse_arrays *s, const sn_arrangement *how, sn_sparse_arrays *made) {
    const sn_compressed *from = &s->pattern;
    const int64_t count = how->across ? from->count : sn_line_start(from, sn_least(how->lines, from->lines));
    SN_TRY(sn_sparse_arrays_make(s, how->lines, how->width, count, how->payload, made));
    if (how->across)
        SN_TRY(transpose(s, made));
    else
        copy_inside(s, made);
    made->sorted = s->sorted || how->across;
    made->repeats = s->repeats;
    return made->sorted && !(made->repeats && made->values) ? SN_OK : sn_cpu_sort_lines(made);
}

const sn_pattern_engine sn_cpu_patterns = {
    .check = check,
    .survey = survey,
    .list_lines = list_lines,
    .find_nonzero = find_nonzero,
    .take_lines = take_lines,
    .arrange = arrange,
};
