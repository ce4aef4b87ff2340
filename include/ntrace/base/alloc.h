/*
 * Allocation that does not fail: without memory the process aborts. Every size that comes from a
 * file or a socket is checked against a stated limit before it gets here.
 */
#ifndef NT_BASE_ALLOC_H
#define NT_BASE_ALLOC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define NT_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define NT_MIN(a, b) ((a) < (b) ? (a) : (b))
#define NT_MAX(a, b) ((a) > (b) ? (a) : (b))
#define NT_COMPARE(a, b) (((a) > (b)) - ((a) < (b))) /* for qsort() */

static inline int nt_compare_u64(const void *a, const void *b)
{
    return NT_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* The struct of `type` whose `member` lies at `pointer`. */
#define NT_OWNER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Makes room for `needed` elements in `array`, whose capacity is the size_t `capacity`. */
#define NT_GROW(array, needed, capacity)         \
    ((array) = (array) && (needed) <= (capacity) \
                   ? (array)                     \
                   : nt_grow((array), (needed), &(capacity), sizeof(*(array))))

/* Adds a value to such an array, which has `count` elements. The value must not depend on that. */
#define NT_APPEND(array, count, capacity, ...) \
    (NT_GROW(array, (count) + 1, capacity), (array)[(count)++] = (__VA_ARGS__))

/* qsort(), for an array that may be NULL while it is empty. */
#define NT_SORT(array, count, compare) \
    ((count) ? qsort((array), (count), sizeof(*(array)), (compare)) : (void)0)

/*
 * Has the effect of `while (at < end && condition) at++;`, by bisection. So the condition must hold
 * for no index after one for which it does not.
 */
#define NT_SKIP_WHILE(at, end, condition)                                                \
    for (size_t low_ = (at), high_ = (end); ((at) = low_ + (high_ - low_) / 2) < high_;) \
    (condition) ? (low_ = (at) + 1) : (high_ = (at))

/* The caller frees each result with free(). */
void *nt_alloc(size_t count, size_t size); /* zeroed */
void *nt_realloc(void *memory, size_t count, size_t size);
void *nt_grow(void *array, size_t needed, size_t *capacity, size_t size);
char *nt_strdup(const char *text); /* NULL gives NULL */
char *nt_strndup(const char *text, size_t length);

#endif
