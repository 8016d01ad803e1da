#include "cuda/sparse/classes.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/error.h"
#include "cuda/memory.h"
#include "cuda/queue.h"
#include "engine/patterns.h"

// Short rows are not listed, but taken as they come, since neighbours share cache lines. Above them the lengths double
// from class to class, and from LONG_ROW on, where a row has a block or more to itself, they grow fourfold.
enum { SHORT_ROW = 8, LONG_ROW = 2048, LISTED_CLASSES = SN_SPARSE_CLASSES - 1 };

typedef struct sorted_rows {
    int32_t *list; // on the device, class by class
    sn_row_classes listed;
    int64_t listed_rows, listed_entries;
} sorted_rows;

// The longest rows have the lowest number, and short ones LISTED_CLASSES.
static int class_of(int64_t length) {
    int number = LISTED_CLASSES;
    for (int64_t most = SHORT_ROW; length > most && number > 0; number--) most *= most < LONG_ROW ? 2 : 4;
    return number;
}

static int64_t length_of(const sn_compressed *host, int64_t row) {
    return sn_line_start(host, row + 1) - sn_line_start(host, row);
}

static bool is_even(const sn_compressed *s) {
    return s->longest <= 2 * (s->count / s->lines + SHORT_ROW);
}

static void count_rows(const sn_compressed *s, sn_row_class classes[SN_SPARSE_CLASSES]) {
    for (int64_t row = 0; row < s->lines; row++) {
        const int64_t length = length_of(s, row);
        sn_row_class *own = &classes[class_of(length)];
        own->rows++;
        own->entries += length;
        if (length > own->longest) own->longest = length;
    }
}

// A counting sort, which keeps each class in ascending order.
static void sort_rows(const sn_compressed *s, const sn_row_class classes[SN_SPARSE_CLASSES], int32_t *list) {
    int64_t next[LISTED_CLASSES], start = 0;
    for (int number = 0; number < LISTED_CLASSES; number++) {
        next[number] = start;
        start += classes[number].rows;
    }
    for (int64_t row = 0; row < s->lines; row++) {
        const int number = class_of(length_of(s, row));
        if (number < LISTED_CLASSES) list[next[number]++] = (int32_t)row;
    }
}

// The offsets of s are on the host.
static sn_status list_rows(const sn_compressed *s, sn_device device, sorted_rows *sorted) {
    sn_row_class classes[SN_SPARSE_CLASSES] = {0};
    count_rows(s, classes);
    sorted->listed_rows = s->lines - classes[LISTED_CLASSES].rows;
    sorted->listed_entries = s->count - classes[LISTED_CLASSES].entries;
    const size_t bytes = (size_t)sorted->listed_rows * sizeof(int32_t);
    int32_t *list = malloc(bytes + 1);
    if (!list) return sn_fail_memory();
    sort_rows(s, classes, list);
    void *on_device;
    sn_status status = sn_cuda_allocate(device, bytes, false, &on_device);
    sorted->list = on_device;
    if (status == SN_OK) status = sn_cuda_copy(device, on_device, SN_CPU, list, bytes);
    free(list);
    SN_TRY(status);
    for (int64_t number = 0, start = 0; number < LISTED_CLASSES; start += classes[number++].rows) {
        classes[number].list = sorted->list + start;
        if (classes[number].rows) sorted->listed.at[sorted->listed.count++] = classes[number];
    }
    return SN_OK;
}

typedef struct lesson {
    sn_compressed *s;
    sn_device device;
} lesson;

static sn_status learn(void *context) {
    const lesson *given = context;
    sn_compressed *s = given->s;
    const size_t bytes = (size_t)(s->lines + 1) * sn_offset_size(s->wide);
    void *offsets = malloc(bytes);
    const sn_compressed host = {.lines = s->lines, .count = s->count, .wide = s->wide, .offsets = offsets};
    sorted_rows *sorted = calloc(1, sizeof *sorted);
    sn_status status = offsets && sorted ? sn_cuda_fetch(given->device, offsets, s->offsets, bytes) : sn_fail_memory();
    if (status == SN_OK) status = list_rows(&host, given->device, sorted);
    free(offsets);
    // The list's copy has ended, so it is ready for any stream.
    void *none = NULL;
    if (sorted && (status != SN_OK || !atomic_compare_exchange_strong(&s->learned, &none, sorted)))
        sn_row_classes_forget(sorted, given->device);
    return status;
}

sn_status sn_row_classes_learn(sn_compressed *s, sn_device device) {
    if (atomic_load(&s->learned) || is_even(s)) return SN_OK;
    return sn_cuda_outside_capture(device, learn, &(lesson){s, device});
}

void sn_row_classes_forget(void *learned, sn_device device) {
    sorted_rows *sorted = learned;
    if (sorted->list) (void)sn_cuda_release(device, sorted->list, (size_t)sorted->listed_rows * sizeof(int32_t));
    free(sorted);
}

void sn_row_classes_of(const sn_compressed *s, bool occupied_only, sn_row_classes *classes) {
    const sorted_rows *sorted = atomic_load(&s->learned);
    sn_row_class rest = {NULL, s->lines, s->count, s->longest};
    if (occupied_only) rest = (sn_row_class){s->occupied, s->occupied_count, s->count, s->longest};
    classes->count = 0;
    if (sorted) {
        *classes = sorted->listed;
        rest.entries -= sorted->listed_entries;
        rest.longest = SHORT_ROW;
    }
    if (rest.rows > (sorted ? sorted->listed_rows : 0)) classes->at[classes->count++] = rest;
}
