/*
 * The moments at which async methods, lock waits and requests change their state, put in time
 * order. Such work moves between threads, and a trace has its events in order only within each
 * thread.
 */
#ifndef NT_PROFILE_READ_TRANSITIONS_H
#define NT_PROFILE_READ_TRANSITIONS_H

#include "ntrace/base/alloc.h"

typedef enum {
    NT_TRANSITION_AWAIT,    /* a method suspends itself until `task` ends */
    NT_TRANSITION_BLOCK,    /* a thread waits for `task` without an await */
    NT_TRANSITION_RESUME,   /* either of those ends */
    NT_TRANSITION_CONTEND,  /* a thread begins to wait for the lock that thread `amount` holds */
    NT_TRANSITION_ACQUIRE,  /* that wait ends */
    NT_TRANSITION_PAUSE,    /* the middle of a pause for a collection, of `amount` nanoseconds */
    NT_TRANSITION_REQUEST,  /* a request for `text` arrives */
    NT_TRANSITION_RESPONSE, /* it has been answered */
    NT_TRANSITION_SEEMS_STREAM, /* its response has begun */
    NT_TRANSITION_IS_STREAM,    /* it is about to end as one */
    NT_TRANSITION_ROUTE,        /* it has matched the route `text` */
    NT_TRANSITION_QUEUED,       /* before its arrival it had waited for `amount` nanoseconds */

    /* `amount` is a call's id. At its start `place` is its shape, and `task` its nt_call_kind. */
    NT_TRANSITION_CALL,
    NT_TRANSITION_OUTER_CALL, /* its driver may tell of it too */
    NT_TRANSITION_CALL_END,
    NT_TRANSITION_CALL_FAILURE,
    NT_TRANSITION_TEST, /* the test `place` begins, for the calls in its activity */

    NT_TRANSITION_HOLE, /* events were dropped */
    NT_TRANSITION_GAP,  /* files are missing */
} nt_transition_kind;

typedef struct {
    nt_transition_kind kind;
    uint64_t time, thread;
    uint64_t activity; /* a digest of the event's activity id; 0 if it had none */
    uint64_t amount;
    uint64_t own_activity; /* one that a call begins within `activity` */
    uint32_t task, waiter; /* the waiter is the task of the method that awaits; 0 if unknown */
    uint32_t place, stack; /* an await's place, and a kept stack */
    char *text;            /* owned until the transition has been taken */
    uint64_t arrival;      /* orders the transitions of one moment */
} nt_transition;

/* Start with the first two, and zero for the rest. */
typedef struct {
    void (*take)(void *context, const nt_transition *transition);
    void *context;

    nt_transition *held;
    size_t count, capacity;
    size_t left; /* how many the last replay held back */
    uint64_t arrivals;
} nt_transitions;

void nt_transitions_add(nt_transitions *transitions, nt_transition transition);

/* No transition still to come is older than `time`. NT_NEVER hands on all that are held. */
void nt_transitions_settle(nt_transitions *transitions, uint64_t time);

void nt_transitions_free(nt_transitions *transitions); /* leaves only what it started with */

#endif
