/*
 * What lasts from one event to another: a pause for a collection, and an ASP.NET Core request. The
 * conditions and the reader both follow them with these. Times are the caller's, in nanoseconds.
 */
#ifndef NT_NETTRACE_TRACKERS_H
#define NT_NETTRACE_TRACKERS_H

#include "ntrace/base/buf.h"
#include "ntrace/base/error.h"
#include "ntrace/base/map.h"
#include "ntrace/nettrace/event.h"

/* Start with {0}, and free the map. */
typedef struct {
    nt_map began; /* by thread */
} nt_pause_tracker;

/* Takes any event. If that ends a pause, it returns true and sets `start`. */
bool nt_track_pause(nt_pause_tracker *tracker, const nt_event *event, uint64_t time,
                    uint64_t *start);

/* Each user of a tracker has a struct of its own, which begins with this. */
typedef struct {
    char *name; /* "GET /orders/17" */
    uint64_t activity, start;
    bool seems_stream; /* it is open, and its response has begun */
    bool is_stream;    /* a WebSocket or an event stream, as its end has shown */
} nt_web_request;

/* Set `size` to that of the struct, and zero the rest. */
typedef struct {
    size_t size, count, capacity;
    char *items;
    nt_map numbers; /* from an activity to its index + 1 */
} nt_request_tracker;

/*
 * These return the user's struct, which lasts until the next begin or end. The first takes
 * ownership of `name`, zeroes the rest, and returns NULL for a request that cannot be followed.
 */
void *nt_request_begin(nt_request_tracker *tracker, uint64_t activity, char *name, uint64_t time);
void *nt_request_find(const nt_request_tracker *tracker, uint64_t activity); /* NULL if not open */
void *nt_request_at(const nt_request_tracker *tracker, size_t index);

/* Frees its name. The last request takes its index. */
void nt_request_end(nt_request_tracker *tracker, nt_web_request *request);

/* Also for lost events: the ends may be among them, and the requests would seem to last for ever.
 */
void nt_requests_forget(nt_request_tracker *tracker);

/*
 * Adds what was typed for --ignore-request to `patterns`, as a line "METHOD /PATH". That text is
 * what a trace stores, and what the second function takes, which allows NULL.
 */
int nt_request_patterns_add(nt_buf *patterns, const char *typed, nt_error *error);
bool nt_request_is_ignored(const char *patterns, const char *name);

#endif
