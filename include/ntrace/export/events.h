/* The events of a trace as JSON Lines, in time order. */
#ifndef NT_EXPORT_EVENTS_H
#define NT_EXPORT_EVENTS_H

#include "ntrace/base/text.h"
#include "ntrace/export/sink.h"
#include "ntrace/profile/analysis.h"

/* It borrows the lists. An empty one lets all through. */
typedef struct {
    const nt_strings *providers;
    const nt_strings *events; /* names or ids */
    bool stacks;
    bool with_pid; /* each line says whose it is */
} nt_event_filter;

typedef struct {
    nt_reading reading;
    nt_window window;
    uint64_t written;
    uint64_t out_of_order; /* came after their turn, so that they are written late */
    nt_strings providers;  /* all that the trace has events of */
    nt_strings names;      /* of the events of the providers that the filter lets through */
} nt_event_listing;

/* Writes to `sink` without committing it. Free the listing afterwards, whatever the result. */
int nt_list_events(const nt_query *query, const nt_event_filter *filter, nt_sink *sink,
                   nt_event_listing *listing, nt_error *error);
void nt_event_listing_free(nt_event_listing *listing);

#endif
