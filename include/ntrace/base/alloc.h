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

/* The struct of `type` whose `member` lies at `pointer`. */
#define NT_OWNER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Makes room for `needed` elements in `array`, whose capacity is the size_t `capacity`. */
#define NT_GROW(array, needed, capacity) \
    ((array) = nt_grow((array), (needed), &(capacity), sizeof(*(array))))

/* The caller frees each result with free(). */
void *nt_alloc(size_t count, size_t size); /* zeroed */
void *nt_realloc(void *memory, size_t count, size_t size);
void *nt_grow(void *array, size_t needed, size_t *capacity, size_t size);
char *nt_strdup(const char *text); /* NULL gives NULL */
char *nt_strndup(const char *text, size_t length);

#endif
