/* Sums of the events that are not samples: collections, exceptions, locks, awaits and the like. */
#ifndef NT_PROFILE_EVENT_STATS_H
#define NT_PROFILE_EVENT_STATS_H

#include "ntrace/profile/frames.h"
#include "ntrace/profile/window.h"

/* A sum under a name. Its list owns the texts. */
typedef struct {
    const char *name;
    uint32_t number; /* in the order of first sight */
    uint64_t count;
    uint64_t amount;    /* nanoseconds waited, or bytes allocated */
    const char *detail; /* an exception's first message, or a counter's unit */
    uint32_t frame;     /* where the exception was first thrown, or the lock wanted; NT_NO_FRAME */
    uint64_t open;      /* the waits for a lock that had not ended */
    double least, most, sum, last; /* of a counter */
} nt_event_sum;

/* {0} is empty. */
typedef struct {
    nt_event_sum *items;
    size_t count, capacity;
    uint64_t total_count, total_amount, total_open;
    nt_pool names, details;
} nt_event_sums;

/* Past this many names in a list, new ones are summed as NT_OTHER_NAMES. */
enum {
    NT_MAX_NAMES = 1 << 16
};
#define NT_OTHER_NAMES "[others]"

/* Returns the sum that it added to, which lasts until the next call. */
nt_event_sum *nt_event_sums_add(nt_event_sums *sums, const char *name, uint64_t count,
                                uint64_t amount);
void nt_event_sum_set_detail(nt_event_sums *sums, nt_event_sum *sum, const char *detail);

/* Puts open waits first, and then the largest. Nothing can be added afterwards. */
void nt_event_sums_sort(nt_event_sums *sums);
void nt_event_sums_free(nt_event_sums *sums);

typedef struct {
    uint64_t count;
    uint64_t generations[3];
    uint64_t induced;
    uint64_t pause, longest_pause; /* nanoseconds; the sampler's own suspensions are left out */
    uint64_t peak_heap;            /* bytes, after a collection */
} nt_gc_stats;

typedef struct {
    uint32_t frame;
    nt_origin origin;
    uint64_t count;
    uint64_t longest; /* nanoseconds */
} nt_awaiting_method;

/* One await in the code, as it was reached by one way. */
typedef struct {
    uint32_t frame;
    nt_calls callers;     /* those that were on the stack, which they are until it first suspends */
    uint64_t first, last; /* when such an await first began, and when one last began or ended */
} nt_await_place;

typedef struct {
    uint32_t task;   /* the id of the task that it waits for */
    uint32_t waiter; /* that of its own method's task, which its caller awaits; 0 if unknown */
    const nt_await_place *place;
    uint64_t since;
} nt_pending_await;

/* The awaits that were still pending at the end. */
typedef struct {
    uint64_t begun, finished, pending;
    bool too_many;               /* were pending at one time to follow them; then none is listed */
    nt_awaiting_method *methods; /* the application's first, then the longest */
    size_t method_count, method_capacity;
    nt_pending_await *open; /* all the pending ones, the oldest first */
    nt_await_place *places; /* of those that have ended too */
    size_t place_count, place_capacity;
    nt_pool callers;
} nt_await_stats;

/* What a timeline shows. The numbers are also in export/page/timeline.js. */
typedef enum {
    NT_MOMENT_COLLECTION, /* amount: how many */
    NT_MOMENT_PAUSE,      /* amount: nanoseconds */
    NT_MOMENT_EXCEPTION   /* subject: the number of its type; amount: how many */
} nt_moment_kind;

typedef struct {
    nt_moment_kind kind;
    uint32_t subject, slice;
    uint64_t amount;
} nt_moment;

/* Sums by slice of time. {0} is empty. */
typedef struct {
    nt_slicing slicing; /* set it before the first moment */
    nt_map sums;
} nt_moments;

void nt_moments_add(nt_moments *moments, nt_moment moment, uint64_t time); /* ignores its slice */
void nt_moments_add_pause(nt_moments *moments, uint64_t start, uint64_t end);

/*
 * Gives each moment in no set order, and then returns false. Start with *position = 0. `slicing`
 * must have the same origin as the moments', and reach the end of the window.
 */
bool nt_moments_next(const nt_moments *moments, nt_slicing slicing, size_t *position,
                     nt_moment *moment);

/* {0} is empty. */
typedef struct {
    nt_gc_stats gc;
    nt_event_sums exceptions, allocations; /* by type */
    nt_event_sums locks;                   /* by the method that wanted the lock */
    nt_event_sums counters;
    bool has_lock_events; /* in the window or before it */
    nt_await_stats awaits;
    nt_moments moments;
} nt_event_stats;

void nt_event_stats_free(nt_event_stats *stats); /* leaves it empty */

#endif
