/*
 * The collector of garbage collections, allocations and counters. It sums them up, and makes the
 * rows of the metric `alloc`.
 */
#ifndef NT_PROFILE_READ_RUNTIME_GC_H
#define NT_PROFILE_READ_RUNTIME_GC_H

#include "ntrace/profile/event_stats.h"

#include "../stacks/rows.h"
#include "../transitions.h"
#include "counters.h"

/* Start with the first three, which it borrows, and zero for the rest. */
typedef struct {
    nt_event_stats *stats;
    nt_address_rows *rows;
    nt_transitions *transitions;

    nt_map suspensions; /* by thread: the time + 1 at which it began to stop the runtime for a GC */
    nt_counters counters;
    nt_buf scratch;
} nt_runtime_events;

/* Takes any event of the window, and ignores those that it has no use for. */
void nt_runtime_events_add(nt_runtime_events *events, const nt_event *event, uint64_t time);

void nt_runtime_events_free(nt_runtime_events *events); /* leaves only what it started with */

#endif
