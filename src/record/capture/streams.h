/*
 * Tells WebSockets and event streams from slow requests. ASP.NET Core sends no event when a
 * response begins, but its notes say which connection a request has, and the kernel knows when that
 * last sent. A request whose response has begun seems a stream, and gets a Stream event. What it
 * really was shows in the note at its end. The kernel also knows when a request had come, and so
 * how long it waited before its start.
 */
#ifndef NT_RECORD_STREAMS_H
#define NT_RECORD_STREAMS_H

#include "ntrace/os/sockets.h"
#include "trace_stream.h"

typedef struct nt_streams nt_streams;

/* The trace stream owns it. `is_local` says that the process shares our kernel. */
nt_streams *nt_streams_new(nt_trace_stream *stream, uv_loop_t *loop, bool is_local);

/* Takes each of the runtime's events, unscrubbed. Returns the time in the queue, or 0. */
uint64_t nt_streams_see(nt_streams *streams, const nt_event *event);

/* Whether that open request seems a stream by now. */
bool nt_streams_include(nt_streams *streams, uint64_t activity);

/* The rule. Times are from uv_hrtime(). */
typedef struct {
    uint64_t start;
    uint64_t previous_end; /* of the request before it on its connection, or 0 */
    bool is_get, is_secure, asks_for_upgrade;
    bool was_stream_before; /* a GET of the same path has ended as one */
    bool was_only_plain;    /* such a request has succeeded, and never as a stream */
} nt_stream_signs;

/* `traffic` is NULL if it is unknown, or if requests share the connection. */
bool nt_seems_stream(const nt_stream_signs *signs, const nt_tcp_traffic *traffic);

#endif
