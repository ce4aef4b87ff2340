/* Has a runtime list its live objects, which pauses it. */
#ifndef NT_RECORD_HEAP_SNAPSHOT_H
#define NT_RECORD_HEAP_SNAPSHOT_H

#include "ntrace/ipc/discover.h"
#include "ntrace/profile/heap.h"

typedef struct {
    const char *address;
    uv_pid_t pid;      /* 0 for a runtime that is not on this machine */
    uint64_t buffer;   /* the most bytes that its list may take; 0 for what it has room for */
    uint64_t patience; /* for how long it may be silent; 0 for far longer than its pause */
} nt_heap_request;

/*
 * Fills an empty summary. It blocks, on a loop of its own. It leaves the process alone, and fails,
 * if that could not bear it.
 */
int nt_take_heap(const nt_heap_request *request, nt_heap_summary *heap, nt_error *error);

uint64_t nt_resident_memory(uv_pid_t pid); /* 0 if it is not known */

/* Fills an empty buffer with a whole trace that has only the summary. */
void nt_heap_encode(const nt_heap_summary *heap, const nt_identity *identity, nt_buf *out);

#endif
