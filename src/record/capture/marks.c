#include "marks.h"

#include "ntrace/base/text.h"

struct nt_marks {
    nt_event_source source;
    nt_trace_stream *stream;
    nt_list pending;
};

typedef struct {
    nt_list link;
    uint64_t time;
    nt_buf payload;
} mark;

static void free_mark(mark *m)
{
    nt_list_remove(&m->link);
    nt_buf_free(&m->payload);
    free(m);
}

static bool inject(nt_event_source *source, nt_trace_stream *stream, uint64_t until)
{
    nt_marks *marks = NT_OWNER(source, nt_marks, source);

    NT_LIST_EACH (link, &marks->pending) {
        mark *m = NT_OWNER(link, mark, link);
        nt_event event = {
            .timestamp = nt_trace_stream_ticks(stream, m->time),
            .thread = NT_OWN_THREAD,
            .capture_thread = NT_OWN_THREAD,
            .payload = (const uint8_t *)m->payload.data,
            .payload_size = (uint32_t)m->payload.length,
        };

        if (m->time > until)
            return true;
        nt_trace_stream_inject(stream, nt_known_event_by_id(NT_OWN_PROVIDER, NT_MARK_ID), &event);
        free_mark(m);
    }
    return false;
}

static void free_marks(nt_event_source *source)
{
    nt_marks *marks = NT_OWNER(source, nt_marks, source);

    NT_LIST_EACH (link, &marks->pending)
        free_mark(NT_OWNER(link, mark, link));
    free(marks);
}

nt_marks *nt_marks_new(nt_trace_stream *stream)
{
    nt_marks *marks = nt_alloc(1, sizeof(*marks));

    marks->source = (nt_event_source){.inject = inject, .free = free_marks};
    marks->stream = stream;
    nt_list_init(&marks->pending);
    nt_trace_stream_add_source(stream, &marks->source);
    return marks;
}

void nt_marks_add(nt_marks *marks, const char *label, uint64_t time)
{
    mark *m = nt_alloc(1, sizeof(*m));

    m->time = time;
    nt_buf_add_as_utf16(&m->payload, label);
    nt_list_add(&marks->pending, &m->link);
    nt_trace_stream_expect_events(marks->stream);
}

bool nt_marks_are_pending(const nt_marks *marks)
{
    return !nt_list_empty(&marks->pending);
}
