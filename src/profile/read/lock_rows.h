/* Makes the rows of the metric `lock`: each wait, labelled with what the lock's holder was doing.
 */
#ifndef NT_PROFILE_READ_LOCK_ROWS_H
#define NT_PROFILE_READ_LOCK_ROWS_H

#include "event_stacks.h"
#include "glimpses.h"
#include "late_rows.h"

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
void nt_lock_rows_ask(nt_lock_rows *locks, nt_glimpses *glimpses);

/* Then: finishes the rows. The waits' stacks are in `stacks`. */
void nt_lock_rows_close(nt_lock_rows *locks, const nt_glimpses *glimpses,
                        const nt_event_stacks *stacks);

void nt_lock_rows_free(nt_lock_rows *locks); /* leaves only what it started with */

#endif
