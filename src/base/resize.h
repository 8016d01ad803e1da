// Growing an array on the heap without losing it when memory runs out.
#ifndef SN_BASE_RESIZE_H
#define SN_BASE_RESIZE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

// Asks for huge pages under a large array from malloc, and returns it. Faulting small ones in takes longer than most
// work on an array does. The range takes in malloc's header, or its mapping would be split and could not grow in place.
static inline void *sn_with_huge_pages(void *array, size_t bytes) {
    enum { PAGE = 1 << 12, LARGE = 1 << 22 };
    size_t into_page = (uintptr_t)array % PAGE;
    if (array && bytes >= LARGE)
        madvise((char *)array - into_page, into_page + bytes + 2 * sizeof(size_t), MADV_HUGEPAGE);
    return array;
}

// `pointer` is the address of a pointer to the array. Returns false, and leaves it alone, on failure.
static inline bool sn_resize(void *pointer, size_t count, size_t size) {
    void *array;
    memcpy(&array, pointer, sizeof array);
    array = sn_with_huge_pages(reallocarray(array, count, size), count * size);
    if (array) memcpy(pointer, &array, sizeof array);
    return array;
}

#endif
