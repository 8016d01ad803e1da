// Growing an array on the heap without losing it when memory runs out.
#ifndef SN_BASE_RESIZE_H
#define SN_BASE_RESIZE_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

// `pointer` is the address of a pointer to the array. Returns false, and leaves it alone, on failure.
static inline bool sn_resize(void *pointer, size_t count, size_t size) {
    void *array;
    memcpy(&array, pointer, sizeof array);
    array = reallocarray(array, count, size);
    if (array) memcpy(pointer, &array, sizeof array);
    return array;
}

#endif
