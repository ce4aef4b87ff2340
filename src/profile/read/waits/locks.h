/*
 * The collector of waits for locks, from the runtime's contention events. It sums them up, and
 * makes the rows of the metric `lock`. Each wait counts for its part in the window.
 */
#ifndef NT_PROFILE_READ_WAITS_LOCKS_H
#define NT_PROFILE_READ_WAITS_LOCKS_H

#include "ntrace/profile/event_stats.h"
#include "ntrace/profile/last_seen.h"

#include "../stacks/rows.h"
#include "../stacks/store.h"
#include "../threads/span_samples.h"
#include "../transitions.h"

typedef struct {
    uint64_t lock;       /* its id; 0 before .NET 8 */
    uint64_t start, end; /* the waiter got the lock at the end, or gave up */
    uint64_t thread;
    nt_thread_span held; /* by whom it was held at the start, or 0, and for how long at most */
    uint32_t stack;
} nt_blocked_span;

/* Start with the source of `rows`, which it borrows, and zero for the rest. */
typedef struct {
    nt_late_rows rows;

    nt_blocked_span *waits; /* those that may have a sample of the holder */
    size_t count, capacity;
} nt_lock_rows;

void nt_lock_rows_add(nt_lock_rows *locks, const nt_blocked_span *wait);

/* After the last wait: says which samples it needs. */
void nt_lock_rows_ask(nt_lock_rows *locks, nt_span_samples *spans);

/* Then: finishes the rows. The waits' stacks are in `stacks`. */
void nt_lock_rows_close(nt_lock_rows *locks, const nt_span_samples *spans,
                        const nt_event_stacks *stacks);

void nt_lock_rows_free(nt_lock_rows *locks); /* leaves only what it started with */

/* Start with `transitions` and the source of `rows`, which it borrows, and zero for the rest. */
typedef struct {
    nt_transitions *transitions;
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
