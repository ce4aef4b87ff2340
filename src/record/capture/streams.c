#include "streams.h"

#include <string.h>

#include "event_queue.h"
#include "ntrace/base/units.h"
#include "ntrace/nettrace/notes.h"
#include "ntrace/nettrace/payload.h"
#include "ntrace/nettrace/trackers.h"

#define CHECK_PERIOD (250 * NT_MILLISECOND)
#define RAREST_CHECK (2 * NT_SECOND)
#define LOOK_GAP (5 * NT_MILLISECOND) /* on average, between looks for a request's wait */
#define TICK (15 * NT_MILLISECOND) /* closer than this, the kernel's times say nothing of order */

enum {
    MOST_CHECKS = 2000, /* at a time */
    MOST_NAMES = 1000
};

typedef struct {
    nt_web_request request;
    nt_request_note note; /* the one at its start */
    uint64_t previous_end, next_check;
} open_request;

struct nt_streams {
    nt_event_source source;
    nt_trace_stream *stream;
    nt_event_queue queue;
    nt_timer *next_check;
    nt_request_tracker open;
    nt_map last_ends;                  /* by the client's port */
    nt_pool stream_names, plain_names; /* of the requests that have ended so */
    uint64_t looked_until;             /* what such looks have used up of their allowance */
    bool is_local;
};

bool nt_seems_stream(const nt_stream_signs *signs, const nt_tcp_traffic *traffic)
{
    bool is_expected = signs->asks_for_upgrade || signs->was_stream_before;

    if (!traffic || (signs->was_only_plain && !is_expected))
        return is_expected;
    if (!traffic->sent_at || traffic->sent_at + TICK < signs->start)
        return false;
    /* What was sent before a body had come may be only "100 Continue". */
    if (is_expected || (traffic->sent_at > signs->start + TICK &&
                        (signs->is_get || traffic->sent_at > traffic->received_at + TICK)))
        return true;
    /* It sent just as the request began, which may have been a handshake or an earlier response. */
    return signs->is_get && !signs->is_secure && signs->previous_end + 2 * TICK < signs->start;
}

static nt_tcp_end tcp_end(const char *address, uint16_t port)
{
    nt_tcp_end end = {.port = port};

    memcpy(end.address, address, NT_MIN(strlen(address), sizeof(end.address) - 1));
    return end;
}

static bool has_name(const nt_pool *names, const char *name)
{
    return nt_pool_find(names, name, strlen(name)) != NT_NOT_INTERNED;
}

static bool find_traffic(const nt_streams *streams, const nt_request_note *note,
                         nt_tcp_traffic *traffic)
{
    nt_tcp_end local = tcp_end(note->local_address, note->local_port),
               remote = tcp_end(note->remote_address, note->remote_port);

    return streams->is_local && note->owns_connection &&
           nt_tcp_traffic_of(&local, &remote, traffic);
}

/*
 * How long before its start a request's last byte had come, or 0. The kernel no longer knows once
 * the client has sent more, or has left.
 */
static uint64_t time_in_queue(nt_streams *streams, const open_request *open)
{
    uint64_t now = uv_hrtime(), start = open->request.start;
    nt_tcp_traffic traffic;

    if (streams->looked_until > now + NT_SECOND || open->previous_end + 2 * TICK > start)
        return 0;
    streams->looked_until = NT_MAX(streams->looked_until, now) + LOOK_GAP;
    if (!find_traffic(streams, &open->note, &traffic) || traffic.received_at + 2 * TICK > start)
        return 0;
    return start - traffic.received_at;
}

static bool check(nt_streams *streams, open_request *open)
{
    nt_web_request *request = &open->request;
    const nt_request_note *note = &open->note;
    bool was_stream = has_name(&streams->stream_names, request->name);
    nt_stream_signs signs = {
        .start = request->start,
        .previous_end = open->previous_end,
        .is_get = nt_skip_prefix(request->name, "GET ") != NULL,
        .is_secure = note->is_secure,
        .asks_for_upgrade = note->asks_for_upgrade,
        .was_only_plain = !was_stream && has_name(&streams->plain_names, request->name),
    };
    nt_tcp_traffic traffic;
    bool is_known;

    if (request->seems_stream)
        return true;
    signs.was_stream_before = signs.is_get && was_stream;
    is_known = find_traffic(streams, note, &traffic);
    request->seems_stream = nt_seems_stream(&signs, is_known ? &traffic : NULL);
    if (request->seems_stream) {
        nt_event_queue_add_own(&streams->queue, uv_hrtime(),
                               (nt_own_event){NT_EVENT_STREAM, .stream_note = {request->activity}});
        nt_trace_stream_expect_events(streams->stream);
    }
    return request->seems_stream;
}

bool nt_streams_include(nt_streams *streams, uint64_t activity)
{
    open_request *open = nt_request_find(&streams->open, activity);

    return open && check(streams, open);
}

static void check_due(void *owner)
{
    nt_streams *streams = owner;
    uint64_t now = uv_hrtime();
    size_t checks = 0;

    for (size_t i = 0; i < streams->open.count && checks < MOST_CHECKS; i++) {
        open_request *open = nt_request_at(&streams->open, i);

        if (open->request.seems_stream || now < open->next_check)
            continue;
        open->next_check = now + NT_MIN(now - open->request.start, RAREST_CHECK);
        check(streams, open);
        checks++;
    }
    if (streams->open.count)
        nt_timer_start(streams->next_check, CHECK_PERIOD);
}

static void begin(nt_streams *streams, const nt_event *event, uint64_t activity, uint64_t time)
{
    open_request *open = nt_request_begin(&streams->open, activity, nt_request_name(event), time);

    if (open)
        open->next_check = time + CHECK_PERIOD;
    if (!nt_timer_is_running(streams->next_check))
        nt_timer_start(streams->next_check, CHECK_PERIOD);
}

/* Returns the time in the queue, if it is the note of a start. */
static uint64_t take_note(nt_streams *streams, const nt_event *event, open_request *open)
{
    nt_request_note note = nt_read_request_note(event, NULL);

    if (note.is_at_start) {
        open->note = note;
        open->previous_end = nt_map_get(&streams->last_ends, note.remote_port);
        return time_in_queue(streams, open);
    }
    if (note.is_stream || note.is_ok) {
        nt_pool *names = note.is_stream ? &streams->stream_names : &streams->plain_names;

        if (names->count == MOST_NAMES)
            nt_pool_free(names);
        nt_intern_text(names, open->request.name);
    }
    return 0;
}

uint64_t nt_streams_see(nt_streams *streams, const nt_event *event)
{
    nt_event_kind kind = event->type->kind;
    uint64_t activity, time;
    open_request *open;

    if (event->lost_before)
        nt_requests_forget(&streams->open);
    if (kind != NT_EVENT_REQUEST_START && kind != NT_EVENT_REQUEST_STOP &&
        kind != NT_EVENT_DIAGNOSTIC)
        return 0;
    activity = nt_activity_digest(event->activity);
    time = nt_trace_stream_time(streams->stream, event->timestamp);
    open = nt_request_find(&streams->open, activity);
    if (kind == NT_EVENT_REQUEST_START) {
        begin(streams, event, activity, time);
    } else if (open && kind == NT_EVENT_DIAGNOSTIC) {
        return take_note(streams, event, open);
    } else if (open) {
        *nt_map_at(&streams->last_ends, open->note.remote_port) = time;
        nt_request_end(&streams->open, &open->request);
    }
    return 0;
}

static bool inject(nt_event_source *source, nt_trace_stream *stream, uint64_t until)
{
    return nt_event_queue_inject(&NT_OWNER(source, nt_streams, source)->queue, stream, until);
}

static void stop(nt_event_source *source)
{
    nt_streams *streams = NT_OWNER(source, nt_streams, source);

    for (size_t i = 0; i < streams->open.count; i++)
        ((open_request *)nt_request_at(&streams->open, i))->next_check = 0;
    check_due(streams);
}

static void free_streams(nt_event_source *source)
{
    nt_streams *streams = NT_OWNER(source, nt_streams, source);

    nt_event_queue_free(&streams->queue);
    nt_timer_free(streams->next_check);
    nt_requests_forget(&streams->open);
    nt_map_free(&streams->last_ends);
    nt_pool_free(&streams->stream_names);
    nt_pool_free(&streams->plain_names);
    free(streams);
}

nt_streams *nt_streams_new(nt_trace_stream *stream, uv_loop_t *loop, bool is_local)
{
    nt_streams *streams = nt_alloc(1, sizeof(*streams));

    *streams = (nt_streams){
        .source = {.inject = inject, .stop = stop, .free = free_streams},
        .stream = stream,
        .queue = {NT_STREAMS_THREAD},
        .next_check = nt_timer_new(loop, check_due, streams),
        .open = {sizeof(open_request)},
        .is_local = is_local,
    };
    nt_trace_stream_add_source(stream, &streams->source);
    return streams;
}
