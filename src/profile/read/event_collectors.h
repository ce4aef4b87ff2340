/* The collectors of all the events that are not samples. They start anew with each pass. */
#ifndef NT_PROFILE_READ_EVENT_COLLECTORS_H
#define NT_PROFILE_READ_EVENT_COLLECTORS_H

#include "ntrace/profile/analysis.h"

#include "runtime/exceptions.h"
#include "runtime/gc.h"
#include "waits/awaits.h"
#include "waits/locks.h"
#include "work/requests.h"
#include "work/tests.h"

typedef struct {
    nt_analysis *analysis;
    nt_transitions transitions;
    nt_runtime_events runtime;
    nt_exceptions exceptions;
    nt_locks locks;
    nt_awaits awaits;
    nt_test_logs tests;
    nt_request_logs requests;
} nt_event_collectors;

/* They borrow both, and must not move. */
void nt_event_collectors_init(nt_event_collectors *collectors, nt_analysis *analysis,
                              nt_address_rows *rows);
/* Takes any event up to the end of the window. */
void nt_event_collectors_add(nt_event_collectors *collectors, const nt_event *event, uint64_t time);
void nt_event_collectors_interrupt(nt_event_collectors *collectors, uint64_t time); /* at a gap */
void nt_event_collectors_end(nt_event_collectors *collectors); /* after the last event */
/*
 * Once the threads' last samples are known: fills in what it can of the analysis, and says which
 * samples it needs for the rest.
 */
void nt_event_collectors_ask(nt_event_collectors *collectors, nt_span_samples *spans);

enum {
    NT_LATE_BATCHES = 3
};

/* Fills in the rest. The batches of rows last until the collectors are freed. */
void nt_event_collectors_close(nt_event_collectors *collectors, const nt_span_samples *spans,
                               nt_batch batches[NT_LATE_BATCHES]);
void nt_event_collectors_free(nt_event_collectors *collectors); /* they can then start anew */

#endif
