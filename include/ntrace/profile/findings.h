/* What the events other than samples say: collections, exceptions, locks, allocations, counters. */
#ifndef NT_PROFILE_FINDINGS_H
#define NT_PROFILE_FINDINGS_H

#include "ntrace/profile/awaits.h"
#include "ntrace/profile/locks.h"
#include "ntrace/profile/window.h"

/* A sum under a name. Texts belong to the findings. */
typedef struct {
    const char *name;
    uint32_t number; /* in the order of first sight */
    uint64_t count;
    uint64_t amount;    /* nanoseconds waited, or bytes allocated */
    const char *detail; /* an exception's first message, or a counter's unit */
    uint32_t frame;     /* where the exception was first thrown, or the lock wanted; NT_NO_FRAME */
    uint32_t site;      /* of an exception, until that is named */
    uint64_t open;      /* the waits for a lock that had not ended */
    double least, most, sum, last; /* of a counter */
} nt_finding;

/* Once closed, open waits and then the largest come first; counters keep their order. */
typedef struct {
    nt_finding *items;
    size_t count, capacity;
    uint64_t total_count, total_amount, total_open;
    nt_pool names;
} nt_finding_list;

/* Past this many names in a list, new ones are summed as NT_OTHER_FINDINGS. */
enum {
    NT_MAX_FINDINGS = 1 << 16
};
#define NT_OTHER_FINDINGS "[others]"

typedef struct {
    uint64_t count;
    uint64_t generations[3];
    uint64_t induced;
    uint64_t pause, longest_pause; /* nanoseconds; the sampler's own suspensions are left out */
    uint64_t peak_heap;            /* bytes, after a collection */
} nt_gc_findings;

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

/* {0} is empty. */
typedef struct {
    nt_gc_findings gc;
    nt_finding_list exceptions, locks, allocations, counters;
    nt_locks lock_waits;
    nt_awaits awaits;

    nt_slicing slicing;
    nt_map moments;
    nt_map suspensions; /* that have begun, by thread */
    nt_pool texts;
    nt_sites throws;
    nt_buf scratch;
} nt_findings;

/* Ignores the events that it has no use for. `origin` is the start of the window. */
void nt_findings_add(nt_findings *findings, const nt_event *event, uint64_t time, uint64_t origin);

/* Likewise, but it also wants the events before the window, where a wait may have begun. */
void nt_findings_add_wait(nt_findings *findings, const nt_event *event, uint64_t time,
                          uint64_t origin);

/* Names the places and sorts the lists, once. */
void nt_findings_close(nt_findings *findings, nt_frames *frames, const nt_window *window);

/*
 * Each moment in no set order, then false. Start with *position = 0. `slicing` must have the same
 * origin as the findings', and reach the end of the window.
 */
bool nt_findings_next_moment(const nt_findings *findings, nt_slicing slicing, size_t *position,
                             nt_moment *moment);

void nt_findings_free(nt_findings *findings); /* it is empty again */

#endif
