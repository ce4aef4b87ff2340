#include "ntrace/base/alloc.h"

#include <stdio.h>
#include <string.h>

static void *or_abort(void *memory)
{
    if (!memory) {
        fputs("ntrace: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *nt_alloc(size_t count, size_t size)
{
    return or_abort(calloc(NT_MAX(count, 1), NT_MAX(size, 1)));
}

void *nt_realloc(void *memory, size_t count, size_t size)
{
    bool overflows = size && count > SIZE_MAX / size;

    return or_abort(overflows ? NULL : realloc(memory, NT_MAX(count * size, 1)));
}

void *nt_grow(void *array, size_t needed, size_t *capacity, size_t size)
{
    *capacity = NT_MAX(needed, *capacity + *capacity / 2 + 16);
    return nt_realloc(array, *capacity, size);
}

char *nt_strndup(const char *text, size_t length)
{
    return memcpy(nt_alloc(length + 1, 1), text, length);
}

char *nt_strdup(const char *text)
{
    return text ? nt_strndup(text, strlen(text)) : NULL;
}
