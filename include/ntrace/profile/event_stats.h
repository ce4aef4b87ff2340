/* Sums of the events that are not samples: collections, exceptions, locks, awaits and the like. */
#ifndef NT_PROFILE_EVENT_STATS_H
#define NT_PROFILE_EVENT_STATS_H

#include <math.h>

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

    /* Of a counter. The first three are NAN if it never gave them. */
    double least, most, last;
    double sum, weight;
} nt_event_sum;

static inline double nt_counter_mean(const nt_event_sum *counter)
{
    return counter->weight > 0 ? counter->sum / counter->weight : (double)NAN;
}

/* {0} is empty. */
typedef struct {
    nt_event_sum *items;
    size_t count, capacity;
    uint64_t total_count, total_amount, total_open;
    nt_pool names, details; /* a sum's `detail` is kept in the second */
} nt_event_sums;

/* Past this many names in a list, new ones are summed as NT_OTHER_NAMES. */
enum {
    NT_MAX_NAMES = 1 << 16
};
#define NT_OTHER_NAMES "[others]"

/* Returns the sum that it added to, which lasts until the next call. */
nt_event_sum *nt_event_sums_add(nt_event_sums *sums, const char *name, uint64_t count,
                                uint64_t amount);

/* Puts open waits first, and then the largest. Nothing can be added afterwards. */
void nt_event_sums_sort(nt_event_sums *sums);
void nt_event_sums_free(nt_event_sums *sums);

/* Where exceptions of one type were thrown. */
typedef struct {
    const char *type, *message; /* the first one's; the list of types owns both */
    uint32_t frame;             /* NT_NO_FRAME if it is not known */
    uint64_t count;
} nt_throw_place;

typedef struct {
    uint64_t start, duration;
} nt_pause;

enum {
    NT_LONGEST_PAUSES = 1000
};

typedef struct {
    uint64_t count;
    uint64_t generations[3];
    uint64_t induced;
    uint64_t pause, longest_pause; /* nanoseconds; the sampler's own suspensions are left out */
    uint64_t peak_heap;            /* bytes, after a collection */
    nt_pause *pauses;              /* in no order; at least the NT_LONGEST_PAUSES longest */
    size_t pause_count, pause_capacity;
} nt_gc_stats;

void nt_gc_add_pause(nt_gc_stats *gc, nt_pause pause);

typedef struct {
    uint32_t frame;
    nt_origin origin;
    uint64_t count;
    uint64_t longest; /* nanoseconds */
} nt_awaiting_method;

/* One await in the code, as it was reached by one way. */
typedef struct {
    uint32_t frame;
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
} nt_await_stats;

/* What a timeline shows. */
typedef enum {
    NT_MOMENT_COLLECTION, /* amount: how many */
    NT_MOMENT_PAUSE,      /* amount: nanoseconds */
    NT_MOMENT_HEAP        /* amount: the most bytes that a collection left on the heap */
} nt_moment_kind;

typedef struct {
    nt_moment_kind kind;
    uint32_t slice;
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
 * The moments of one kind in time order, in an array that the caller frees. `slicing` must have the
 * same origin as the moments', and be no finer.
 */
nt_moment *nt_moments_list(const nt_moments *moments, nt_moment_kind kind, nt_slicing slicing,
                           size_t *count);

/* {0} is empty. */
typedef struct {
    nt_gc_stats gc;
    nt_event_sums exceptions, allocations; /* by type */
    nt_event_sums locks;                   /* by the method that wanted the lock */
    nt_event_sums counters;
    nt_throw_place *throw_places; /* the most frequent first */
    size_t throw_place_count, throw_place_capacity;
    uint64_t rethrown;    /* how often an exception was thrown again, which is not counted above */
    bool has_lock_events; /* in the window or before it */
    nt_await_stats awaits;
    nt_moments moments;
} nt_event_stats;

void nt_event_stats_free(nt_event_stats *stats); /* leaves it empty */

#endif
