/* Has a runtime list its live objects, which pauses it. */
#ifndef NT_RECORD_HEAP_SNAPSHOT_H
#define NT_RECORD_HEAP_SNAPSHOT_H

#include "ntrace/ipc/discover.h"
#include "ntrace/profile/heap.h"

/*
 * Fills an empty summary. It blocks, on a loop of its own. It leaves the process alone, and fails,
 * if that could not bear it. `pid` is 0 for a runtime that is not on this machine.
 */
int nt_take_heap(const char *address, uv_pid_t pid, nt_heap_summary *heap, nt_error *error);

/* Fills an empty buffer with a whole trace that has only the summary. */
void nt_heap_encode(const nt_heap_summary *heap, const nt_identity *identity, nt_buf *out);

#endif
