#include "cuda/sparse/classes.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/error.h"
#include "cuda/memory.h"

// Class 0 is the empty rows. Short rows stay together in class 1, since neighbours share cache lines. Then the lengths
// double from class to class, and from LONG_ROW on, where a row has a block or more to itself, they grow fourfold.
enum { SHORT_ROW = 16, LONG_ROW = 2048 };

static int class_of(int64_t length) {
    int number = length > 0;
    for (int64_t most = SHORT_ROW; length > most && number < SN_SPARSE_CLASSES - 1; number++)
        most *= most < LONG_ROW ? 2 : 4;
    return number;
}

static int64_t length_of(const sn_compressed *s, int64_t row) {
    return sn_offset_at(s->host_offsets, s->wide, row + 1) - sn_offset_at(s->host_offsets, s->wide, row);
}

static bool is_even(const sn_compressed *s) {
    return s->longest <= 2 * (s->count / s->lines) + SHORT_ROW;
}

// A counting sort, which keeps each class in ascending order.
static void sort_rows(const sn_compressed *s, sn_row_classes *classes, int32_t *rows) {
    sn_row_class all[SN_SPARSE_CLASSES] = {0};
    for (int64_t row = 0; row < s->lines; row++) {
        const int64_t length = length_of(s, row);
        sn_row_class *own = &all[class_of(length)];
        own->rows++;
        own->entries += length;
        if (length > own->longest) own->longest = length;
    }
    int32_t *next[SN_SPARSE_CLASSES];
    for (int number = SN_SPARSE_CLASSES - 1; number >= 0; number--) {
        next[number] = rows;
        rows += all[number].rows;
        if (all[number].rows) classes->at[classes->count++] = all[number];
    }
    for (int64_t row = 0; row < s->lines; row++) *next[class_of(length_of(s, row))]++ = (int32_t)row;
}

// The copy has ended when this returns, so the list is ready for any stream.
static sn_status list_rows(const sn_compressed *s, sn_device device, sn_row_classes *classes) {
    const size_t bytes = (size_t)s->lines * sizeof(int32_t);
    int32_t *rows = malloc(bytes);
    if (!rows) return sn_fail_memory();
    sort_rows(s, classes, rows);
    void *list = NULL;
    sn_status status = sn_cuda_allocate(device, bytes, false, &list);
    classes->rows = list;
    if (status == SN_OK) status = sn_cuda_copy(device, list, SN_CPU, rows, bytes);
    free(rows);
    return status;
}

sn_status sn_row_classes_learn(sn_compressed *s, sn_device device) {
    if (atomic_load(&s->learned) || is_even(s)) return SN_OK;
    sn_row_classes *classes = calloc(1, sizeof *classes);
    if (!classes) return sn_fail_memory();
    const sn_status status = list_rows(s, device, classes);
    void *none = NULL;
    if (status != SN_OK || !atomic_compare_exchange_strong(&s->learned, &none, classes))
        sn_row_classes_forget(classes, device);
    return status;
}

void sn_row_classes_forget(void *learned, sn_device device) {
    sn_row_classes *classes = learned;
    if (classes && classes->rows) (void)sn_cuda_release(device, (void *)classes->rows, 0);
    free(classes);
}

void sn_row_classes_of(const sn_compressed *s, bool occupied_only, sn_row_classes *classes) {
    const sn_row_classes *learned = atomic_load(&s->learned);
    if (learned) {
        *classes = *learned;
    } else {
        const bool listed = occupied_only && s->count > 0;
        classes->rows = listed ? s->occupied : NULL;
        classes->count = 1;
        classes->at[0] = (sn_row_class){listed ? s->occupied_count : s->lines, s->count, s->longest};
    }
    if (occupied_only && classes->at[classes->count - 1].entries == 0) classes->count--;
}
