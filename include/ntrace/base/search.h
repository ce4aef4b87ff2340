/* Searching a sorted array. */
#ifndef NT_BASE_SEARCH_H
#define NT_BASE_SEARCH_H

#include <stddef.h>

/* How many of the items come before `key`. They are sorted by `compare`, as for qsort(). */
static inline size_t nt_count_before(const void *key, const void *items, size_t count, size_t size,
                                     int (*compare)(const void *, const void *))
{
    size_t low = 0, high = count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (compare((const char *)items + middle * size, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#endif
