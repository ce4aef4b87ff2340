/* The HTTP calls and database commands that a process made, by their shape and their line. */
#ifndef NT_PROFILE_CALLS_H
#define NT_PROFILE_CALLS_H

#include "ntrace/nettrace/notes.h"
#include "ntrace/profile/frames.h"

typedef struct {
    uint64_t count;
    uint64_t failed;         /* the rest of the counts are parts of the first */
    uint64_t unfinished;     /* their time so far counts */
    uint64_t untimed;        /* they overlapped, and their driver did not say which had ended */
    uint64_t total, longest; /* nanoseconds */
} nt_call_sums;

/* The texts belong to the analysis. */
typedef struct {
    const char *shape; /* "SELECT a FROM b WHERE c = ?" or "GET supplier:8081/stock/{id}" */
    nt_call_kind kind;
    const char *route, *test; /* that made them; at most one is not NULL */
    uint64_t requests;        /* how many that route took */
    uint32_t place;           /* the frame of the application's line, or NT_NO_FRAME */
    uint64_t inferred; /* calls that showed no line, of a shape that came from only this one */
    nt_call_sums sums;
} nt_call_group;

typedef struct {
    nt_call_group *items; /* the most time first */
    size_t count;
} nt_call_groups;

/* {0} is empty. */
typedef struct {
    nt_call_groups groups;
    nt_pool shapes, tests;
} nt_outgoing_calls;

#endif
