/*
 * The steps of async methods and of requests, put in time order. Such work moves between threads,
 * and a trace has its events in order only within each thread.
 */
#ifndef NT_PROFILE_READ_STEPS_H
#define NT_PROFILE_READ_STEPS_H

#include "ntrace/base/alloc.h"

typedef enum {
    NT_STEP_AWAIT,    /* a method suspends itself until `task` ends */
    NT_STEP_BLOCK,    /* a thread waits for `task` without an await */
    NT_STEP_RESUME,   /* either of those ends */
    NT_STEP_CONTEND,  /* a thread begins to wait for the lock that thread `amount` holds */
    NT_STEP_ACQUIRE,  /* that wait ends */
    NT_STEP_PAUSE,    /* the middle of a pause for a collection, of `amount` nanoseconds */
    NT_STEP_REQUEST,  /* a request for `text` arrives */
    NT_STEP_RESPONSE, /* it has been answered */
    NT_STEP_HOLE,     /* events were dropped */
    NT_STEP_GAP,      /* files are missing */
} nt_step_kind;

typedef struct {
    nt_step_kind kind;
    uint64_t time, thread;
    uint64_t activity; /* a digest of the event's activity id; 0 if it had none */
    uint64_t amount;
    uint32_t task, waiter; /* the waiter is the task of the method that awaits; 0 if unknown */
    uint32_t place, stack; /* numbers in the tables of whoever made the step */
    char *text;            /* owned until the step has been taken */
    uint64_t arrival;      /* orders the steps of one moment */
} nt_step;

/* Start with the first two, and zero for the rest. */
typedef struct {
    void (*take)(void *context, const nt_step *step);
    void *context;

    nt_step *held;
    size_t count, capacity;
    size_t left; /* how many the last replay held back */
    uint64_t arrivals;
} nt_steps;

void nt_steps_add(nt_steps *steps, nt_step step);

/* No step still to come is older than `time`. NT_NEVER hands on all that are held. */
void nt_steps_settle(nt_steps *steps, uint64_t time);

void nt_steps_free(nt_steps *steps); /* leaves only what it started with */

#endif
