/*
 * The user's session on its way to a file. It is framed and counted, and the events of other
 * sources are put between its blocks, in the order of time.
 */
#ifndef NT_RECORD_TRACE_STREAM_H
#define NT_RECORD_TRACE_STREAM_H

#include "../session/eventpipe_session.h"
#include "event_source.h"
#include "ntrace/nettrace/seal.h"

typedef struct {
    void (*write)(void *owner, const void *bytes, size_t length);
    void (*event)(void *owner, const nt_event *event); /* each that a file gets; may be NULL */
    /*
     * Sees each of the runtime's events, and may be NULL. Only if it rewrites can one be refused,
     * or given another payload, which must last until the next call.
     */
    bool (*admit)(void *owner, nt_event *event);
    void (*address)(void *owner, uint64_t address); /* of a frame, once a file; may be NULL */
    void *owner;
    /*
     * The runtime's blocks are usually copied, which costs least. They must be encoded anew if the
     * stream is to be cut into files, or if a source brings stacks to a stream that is nearly idle.
     */
    bool rewrites;
    uint64_t sample_interval;  /* nanoseconds, for the header of a rewritten file; or 0 */
    const nt_secrets *secrets; /* the process's; they must outlast the stream */
} nt_trace_stream_options;

/* Reads session->unread, and tells the session of its progress and of its end tag. */
nt_trace_stream *nt_trace_stream_new(nt_eventpipe_session *session,
                                     const nt_trace_stream_options *options);
void nt_trace_stream_free(nt_trace_stream *stream); /* and its sources; NULL is allowed */

/* Passes on the whole blocks that have arrived, or soon will if they must wait for a source. */
void nt_trace_stream_advance(nt_trace_stream *stream);

/* Tells the sources that the session is ending. Later calls do nothing. */
void nt_trace_stream_stop_sources(nt_trace_stream *stream);

/* Once the session is closed: passes on its whole blocks, and what the sources hold. */
void nt_trace_stream_flush(nt_trace_stream *stream);

/* The same, and then the end tag or a cut block. */
void nt_trace_stream_finish(nt_trace_stream *stream);

/* For the seal of the newest file, once that has all its bytes. The caller frees them. */
nt_seal_notes nt_trace_stream_take_notes(nt_trace_stream *stream);

/* For a stream that rewrites: what is written from now on is another file. */
void nt_trace_stream_begin_file(nt_trace_stream *stream);

/* Whether its newest event is older than that. */
bool nt_trace_stream_lags(const nt_trace_stream *stream, uint64_t nanoseconds);

bool nt_trace_stream_has_heard(const nt_trace_stream *stream, const char *provider);

const nt_tally *nt_trace_stream_session_tally(const nt_trace_stream *stream);
const nt_tally *nt_trace_stream_file_tally(const nt_trace_stream *stream); /* of the newest */
uint64_t nt_trace_stream_events(const nt_trace_stream *stream);            /* in all its files */

/* Why the stream cannot be decoded, or NULL. From there on its bytes are only masked. */
const char *nt_trace_stream_fault(const nt_trace_stream *stream);

/* The rest is for sources. The stream takes ownership of one that has a `free`. */
void nt_trace_stream_add_source(nt_trace_stream *stream, nt_event_source *source);

/* Says that a source holds events, which are then fetched even if the runtime sends nothing. */
void nt_trace_stream_expect_events(nt_trace_stream *stream);

/* Fetches all that this one holds. Not from within a call of the stream's. */
void nt_trace_stream_fetch_now(nt_trace_stream *stream, nt_event_source *source);

/* Only from a source's inject(). The event is as for nt_injector_add(). */
void nt_trace_stream_inject(nt_trace_stream *stream, const nt_known_event *type,
                            const nt_event *event);

/* The trace's timestamp for a time from uv_hrtime(), and the reverse. */
uint64_t nt_trace_stream_ticks(const nt_trace_stream *stream, uint64_t time);
uint64_t nt_trace_stream_time(const nt_trace_stream *stream, uint64_t timestamp);

#endif
