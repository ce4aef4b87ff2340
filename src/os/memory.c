#include "ntrace/os/memory.h"

#include <stdlib.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

void nt_memory_be_frugal(void)
{
#ifdef __GLIBC__
    /* Otherwise each worker thread keeps a heap of its own, as large as its largest seal. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 128 * 1024);
#endif
}

void nt_memory_give_back(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
