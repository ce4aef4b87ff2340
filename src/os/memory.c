#include "ntrace/os/memory.h"

#include <stdlib.h>

#ifdef __linux__
#include <sys/mman.h>
#endif
#ifdef __GLIBC__
#include <malloc.h>
#endif

void *nt_alloc_large(size_t count, size_t size)
{
    char *memory = nt_alloc(count, size);
#ifdef __linux__
    size_t page = (size_t)2 << 20, skipped = -(uintptr_t)memory % page;

    if (count * size > skipped)
        madvise(memory + skipped, (count * size - skipped) / page * page, MADV_HUGEPAGE);
#endif
    return memory;
}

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
