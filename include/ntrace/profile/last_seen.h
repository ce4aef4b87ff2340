/* What each thread was doing when it was last seen, and roughly how it got there. */
#ifndef NT_PROFILE_LAST_SEEN_H
#define NT_PROFILE_LAST_SEEN_H

#include "ntrace/profile/frames.h"

/* A thread was in this stack each time that it was looked at, from `first` to `last`. */
typedef struct {
    nt_calls stack;
    uint64_t first, last;
    bool running;
} nt_stack_span;

typedef struct {
    nt_calls stack; /* its depth is 0 for a thread that was never seen */
    uint64_t time;  /* when it was last seen */
    uint64_t since; /* when it came to this stack */
    bool running;   /* in managed code */
    bool at_end;    /* it was still there at the end of the window */
    bool contended; /* it had begun to wait for a lock, and that wait never ended */
    bool is_busy;   /* by its clock, it spent half of its last seconds on a CPU or ready for one */

    uint64_t lock_owner; /* the id of the thread that holds that lock; 0 if it is not known */
    uint32_t task;       /* the id of a task that it blocks on; 0 if none is known */
    uint64_t lock_since, task_since;

    uint64_t first_time;  /* when it was first seen */
    nt_stack_span *trail; /* earlier stacks, the oldest first; brief ones may be left out */
    size_t trail_count;
} nt_thread_state;

/* {0} is empty. */
typedef struct {
    nt_thread_state *threads; /* by the profile's index */
    size_t count;
    uint64_t time;     /* of the latest sample of any thread */
    size_t seen_count; /* of the threads that were seen */
    nt_pool stacks;    /* equal stacks are one object here */
} nt_last_seen;

/* An entry of the trail, where the one after its last is the latest stack. */
static inline nt_stack_span nt_trail_at(const nt_thread_state *seen, size_t index)
{
    if (index < seen->trail_count)
        return seen->trail[index];
    return (nt_stack_span){seen->stack, seen->since, seen->time, seen->running};
}

#endif
