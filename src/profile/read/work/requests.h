/*
 * The collector of ASP.NET Core's requests. All the transitions of one request share an activity
 * id, on whichever thread they are taken. The time between two of them is classed by the one that
 * ends it.
 */
#ifndef NT_PROFILE_READ_WORK_REQUESTS_H
#define NT_PROFILE_READ_WORK_REQUESTS_H

#include "../threads/span_samples.h"
#include "../waits/awaits.h"
#include "routes.h"

/* Start with the first four, which it borrows, and zero for the rest. */
typedef struct {
    nt_transitions *transitions;
    const nt_window *window;
    nt_awaits *awaits;
    const nt_event_stacks *lock_places;

    struct nt_request_log *open, *slowest; /* the second is a heap with the quickest on top */
    size_t open_count, open_capacity, slowest_count;
    nt_map by_activity;      /* an open request's index + 1 */
    nt_map last_transitions; /* by thread: when it took its last one */
    uint64_t paused;         /* for collections, so far */
    uint64_t finished, unfinished;
    nt_routes routes;
} nt_request_logs;

/* Takes any event, from before the window too. It makes transitions. */
void nt_request_logs_add(nt_request_logs *logs, const nt_event *event, uint64_t time);

/* Takes any transition in time order, with the await that it has ended. */
void nt_request_logs_take(nt_request_logs *logs, const nt_transition *transition,
                          nt_ended_await ended);

/* Once the window is final: ends what is open, and says which samples it needs. */
void nt_request_logs_ask(nt_request_logs *logs, nt_span_samples *spans);
void nt_request_logs_close(nt_request_logs *logs, const nt_span_samples *spans,
                           nt_requests *result);

void nt_request_logs_free(nt_request_logs *logs); /* leaves only what it started with */

#endif
