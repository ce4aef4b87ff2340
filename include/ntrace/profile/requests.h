/* The requests that an ASP.NET Core service took: latency by route, and the slowest in detail. */
#ifndef NT_PROFILE_REQUESTS_H
#define NT_PROFILE_REQUESTS_H

#include "ntrace/profile/call_site.h"
#include "ntrace/profile/calls.h"

/* Where a request's time can go. */
typedef enum {
    NT_SPENT_CPU,
    NT_SPENT_BLOCKED, /* on a thread, but not on a CPU; all time on a thread if that is unknown */
    NT_SPENT_AWAITS,
    NT_SPENT_LOCKS,
    NT_SPENT_GC,
    NT_SPENT_UNSEEN, /* waiting in some way that sends no event */
    NT_SPENT_COUNT
} nt_spending;

typedef struct {
    char *name;        /* "GET /orders/17" */
    const char *route; /* "GET /orders/{id}" */
    uint64_t start, duration;
    uint64_t queued; /* before its start; 0 if no wait was seen */
    bool is_unfinished;
    uint64_t spent[NT_SPENT_COUNT]; /* they add up to the duration */
    nt_spending mostly;
    nt_call_site site;   /* where most of that was; may be unknown */
    nt_call_site holder; /* of the lock, if it mostly waited for one */
    nt_call_groups calls;
    uint64_t in_calls; /* how long at least one of them was open, which is no part of its own */
} nt_slow_request;

/* Times are in nanoseconds. The percentiles are within 5%. */
typedef struct {
    const char *name;
    uint64_t count, total;
    uint64_t median, p99, longest;
    uint64_t longest_queued;
} nt_route;

enum {
    NT_SLOWEST_REQUESTS = 100
};

/* {0} is empty. */
typedef struct {
    uint64_t finished, unfinished;
    uint64_t streams; /* WebSockets and event streams, which count nowhere else */
    nt_route *routes; /* of the finished ones; the one with the longest request first */
    size_t route_count;
    nt_slow_request *slowest; /* the slowest first */
    size_t slowest_count;
    nt_pool route_names;
} nt_requests;

/* The worst spell in which work waited for the thread pool to add threads. {0} is none. */
typedef struct {
    uint64_t from, to, added;
    nt_call_site site; /* where most of its threads were blocked; may be unknown */
} nt_starvation;

static inline bool nt_has_requests(const nt_requests *requests)
{
    return requests->finished || requests->unfinished || requests->streams;
}

#endif
