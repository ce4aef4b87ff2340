/*
 * The collector of garbage collections, exceptions, allocations and counters. It sums them up, and
 * makes the rows of the metrics `exception` and `alloc`.
 */
#ifndef NT_PROFILE_READ_RUNTIME_EVENTS_H
#define NT_PROFILE_READ_RUNTIME_EVENTS_H

#include "ntrace/profile/event_stats.h"

#include "address_rows.h"
#include "event_stacks.h"

/* Start with the first two, which it borrows, and zero for the rest. */
typedef struct {
    nt_event_stats *stats;
    nt_address_rows *rows;

    nt_map suspensions; /* by thread: the time + 1 at which it began to stop the runtime for a GC */
    nt_event_stacks throws;
    nt_map first_throws; /* by the number of an exception's type: its stack in `throws` */
    nt_buf scratch;
} nt_runtime_events;

/* Takes any event of the window, and ignores those that it has no use for. */
void nt_runtime_events_add(nt_runtime_events *events, const nt_event *event, uint64_t time);

/* Names the places and sorts the lists, once. */
void nt_runtime_events_close(nt_runtime_events *events, nt_address_names *names);

void nt_runtime_events_free(nt_runtime_events *events); /* leaves only what it started with */

#endif
