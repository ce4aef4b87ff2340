/* Spreads work over the cores, for a command that has nothing else to do meanwhile. */
#ifndef NT_OS_PARALLEL_H
#define NT_OS_PARALLEL_H

#include <stddef.h>

/*
 * Calls `work` once for each index below `count`, on several threads at a time, and returns when
 * all are done. The calling thread takes part, so it needs no other to be available.
 */
void nt_in_parallel(size_t count, void (*work)(void *context, size_t index), void *context);

#endif
