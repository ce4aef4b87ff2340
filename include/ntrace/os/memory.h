/* Hints to the allocator, which would hold on to every peak of a long-lived process. */
#ifndef NT_OS_MEMORY_H
#define NT_OS_MEMORY_H

#include "ntrace/base/alloc.h"

/* nt_alloc(), for an array that will be filled, and read all over. Large pages suit that. */
void *nt_alloc_large(size_t count, size_t size);

void nt_memory_be_frugal(void); /* before any thread starts */
void nt_memory_give_back(void); /* after a piece of work that needed much */

#endif
