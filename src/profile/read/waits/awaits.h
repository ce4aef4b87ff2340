/*
 * The collector of awaits, from TplEventSource. It makes the rows of the metric `await`, and lists
 * the awaits that were still pending at the end.
 *
 * While a method awaits, so do all its awaiting callers. That time is counted once, for the
 * innermost await, under the chain of the others.
 */
#ifndef NT_PROFILE_READ_WAITS_AWAITS_H
#define NT_PROFILE_READ_WAITS_AWAITS_H

#include "ntrace/profile/event_stats.h"
#include "ntrace/profile/last_seen.h"

#include "../stacks/rows.h"
#include "../transitions.h"
#include "await_chains.h"

/* Start with `transitions` and the source of `rows`, which it borrows, and zero for the rest. */
typedef struct {
    nt_transitions *transitions;
    nt_late_rows rows;

    nt_await_chains chains;
    nt_await_stats stats;
    struct nt_await *open; /* entry 0 is unused, so that an index of 0 means none */
    size_t open_count, open_capacity;
    uint32_t first_free;
    nt_map by_task;   /* the latest open await of that task */
    nt_map by_waiter; /* the open await in the method that has that task */
    nt_map births[2]; /* by waiter: the stack + 1 of its first await; the recent ones, and older */
    nt_map blocked;   /* by thread: the task + 1 that it waits for without an await */
    nt_map blocked_since;
} nt_awaits;

/* Takes any event, from before the window too, where an await may have begun. It makes transitions.
 */
void nt_awaits_add(nt_awaits *awaits, const nt_event *event, uint64_t time);

/* The await that a transition has ended. */
typedef struct {
    uint32_t chain;    /* NT_NO_CHAIN if the transition ended none */
    uint64_t activity; /* in which it began */
    bool was_outer;    /* the method that it waited for had awaits of its own */
} nt_ended_await;

/* Takes any transition, in time order. */
nt_ended_await nt_awaits_take(nt_awaits *awaits, const nt_transition *transition);

/* The chain of an open await of `task`, or NT_NO_CHAIN. */
uint32_t nt_awaits_chain_of(nt_awaits *awaits, uint32_t task);

/* After the last transition: counts the time of the pending awaits, and adds their chains. */
void nt_awaits_end(nt_awaits *awaits);

/* Then: finishes the rows, moves `stats` out, and says which tasks the threads block on. */
void nt_awaits_close(nt_awaits *awaits, nt_address_names *names, nt_await_stats *stats,
                     nt_last_seen *last_seen);

void nt_awaits_free(nt_awaits *awaits); /* leaves only what it started with */

#endif
