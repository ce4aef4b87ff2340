/*
 * A source of events that go into a trace beside the runtime's own: marks, and further samplers.
 * A source keeps its events until the trace stream asks for them, which is how they come to stand
 * in the order of time, and in the file that covers their time.
 */
#ifndef NT_RECORD_EVENT_SOURCE_H
#define NT_RECORD_EVENT_SOURCE_H

#include "ntrace/base/list.h"
#include "ntrace/nettrace/catalog.h"

typedef struct nt_trace_stream nt_trace_stream;
typedef struct nt_event_source nt_event_source;

/* A source embeds this, and finds itself with NT_OWNER(). Times are from uv_hrtime(). */
struct nt_event_source {
    /*
     * Calls nt_trace_stream_inject() for each event that it holds up to `until`, oldest first.
     * Returns whether it holds later ones.
     */
    bool (*inject)(nt_event_source *source, nt_trace_stream *stream, uint64_t until);

    /* The next two may be NULL. A new file knows nothing that the source said in the last one. */
    void (*begin_file)(nt_event_source *source);
    void (*stop)(nt_event_source *source); /* the session is ending: take no more samples */

    void (*free)(nt_event_source *source);
    nt_list link; /* the stream's */
};

#endif
