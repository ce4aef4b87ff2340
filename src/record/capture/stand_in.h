/*
 * A stand-in is a trace that is written without the runtime, which may be dead or frozen. It holds
 * what the recorder saw from outside, and the stacks of its inspections as thread samples.
 */
#ifndef NT_RECORD_STAND_IN_H
#define NT_RECORD_STAND_IN_H

#include "event_queue.h"
#include "ntrace/ipc/discover.h"

typedef struct {
    uint64_t time; /* uv_hrtime() */
    nt_buf json;
} nt_kept_inspection;

/* It borrows everything. */
typedef struct {
    const nt_identity *identity;
    uint64_t began, ended; /* uv_hrtime() */
    const nt_kept_inspection *inspections;
    size_t inspection_count;
    nt_event_queue *marks;
    nt_event_queue *facts; /* they go at the end */
    const char *kinds;     /* as in nt_recording_note */
} nt_stand_in;

/* Fills an empty buffer with the whole file, and empties the queues. */
void nt_stand_in_encode(const nt_stand_in *stand_in, nt_buf *out);

#endif
