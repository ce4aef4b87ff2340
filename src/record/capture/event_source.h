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

    /*
     * The next three may be NULL. This is for a source whose events come late: the time up to which
     * it holds them all. The runtime's newer blocks wait for that, but only for half a second. An
     * event that is too late for its place gets the earliest time that is still possible.
     */
    uint64_t (*complete_until)(const nt_event_source *source);

    /* For the first file too. A new one knows nothing that the source said in the last. */
    void (*begin_file)(nt_event_source *source);
    void (*stop)(nt_event_source *source); /* the session is ending: take no more samples */

    void (*free)(nt_event_source *source); /* NULL if another owns it */
    nt_list link;                          /* the stream's */
};

#endif
