/*
 * The collector of the awaits that were still pending at the end, from TplEventSource. A suspended
 * method is on no thread's stack, so samples cannot show it.
 */
#ifndef NT_PROFILE_READ_AWAITS_H
#define NT_PROFILE_READ_AWAITS_H

#include "ntrace/profile/event_stats.h"
#include "ntrace/profile/last_seen.h"
#include "ntrace/profile/profile.h"

#include "event_stacks.h"

/* Start with `stats`, which it borrows, and zero for the rest. */
typedef struct {
    nt_await_stats *stats;

    nt_event_stacks places;
    struct nt_await *open;
    size_t open_count, open_capacity;
    size_t swept;     /* how many beginnings and ends the last sweep left */
    nt_map ends;      /* by task: the ends that no beginning has claimed yet */
    nt_map end_times; /* by task: when the last of those came */
    nt_map blocked;   /* by thread: the task + 1 that it waits for without an await */
    nt_map blocked_since;
} nt_awaits;

/* Takes any event, from before the window too, where an await may have begun. */
void nt_awaits_add(nt_awaits *awaits, const nt_event *event, uint64_t time);

/* Fills in `stats`, and says in `last_seen` which tasks the threads block on. */
void nt_awaits_close(nt_awaits *awaits, nt_address_names *names, const nt_profile *profile,
                     nt_last_seen *last_seen);

void nt_awaits_free(nt_awaits *awaits); /* leaves only what it started with */

#endif
