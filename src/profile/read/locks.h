/*
 * The collector of waits for locks, from the runtime's contention events. It sums them up, and
 * makes the rows of the metric `lock`. Each wait counts for its part in the window.
 */
#ifndef NT_PROFILE_READ_LOCKS_H
#define NT_PROFILE_READ_LOCKS_H

#include "ntrace/profile/event_stats.h"
#include "ntrace/profile/last_seen.h"

#include "lock_rows.h"
#include "steps.h"

/* Start with `steps` and the source of `rows`, which it borrows, and zero for the rest. */
typedef struct {
    nt_steps *steps;
    nt_lock_rows rows;

    nt_event_stacks places;
    struct nt_lock_sums *sums; /* by place */
    size_t sum_count, sum_capacity;
    struct nt_lock_waiter *waits; /* the latest of each thread that has had one */
    size_t wait_count, wait_capacity;
    nt_map by_thread;               /* the index + 1 of its wait */
    struct nt_lock_holder *holders; /* the latest news of each lock */
    size_t holder_capacity;
    nt_map by_lock; /* the index + 1 of its holder */
} nt_locks;

/* Takes any event, from before the window too, where a wait may have begun. */
void nt_locks_add(nt_locks *locks, const nt_event *event, uint64_t time);

/* Counts the waits that never ended, marks their threads in `last_seen`, and fills in `stats`. */
void nt_locks_close(nt_locks *locks, nt_last_seen *last_seen, nt_address_names *names,
                    nt_event_stats *stats);

void nt_locks_interrupt(nt_locks *locks, uint64_t time); /* ends every wait, at a gap */
void nt_locks_free(nt_locks *locks);                     /* leaves only what it started with */

#endif
