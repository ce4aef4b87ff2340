#include "marks.h"

#include "event_queue.h"

struct nt_marks {
    nt_event_source source;
    nt_trace_stream *stream;
    nt_event_queue queue;
};

static bool inject(nt_event_source *source, nt_trace_stream *stream, uint64_t until)
{
    return nt_event_queue_inject(&NT_OWNER(source, nt_marks, source)->queue, stream, until);
}

static void free_marks(nt_event_source *source)
{
    nt_marks *marks = NT_OWNER(source, nt_marks, source);

    nt_event_queue_free(&marks->queue);
    free(marks);
}

nt_marks *nt_marks_new(nt_trace_stream *stream)
{
    nt_marks *marks = nt_alloc(1, sizeof(*marks));

    marks->source = (nt_event_source){.inject = inject, .free = free_marks};
    marks->stream = stream;
    marks->queue.capture_thread = NT_OWN_THREAD;
    nt_trace_stream_add_source(stream, &marks->source);
    return marks;
}

void nt_marks_add(nt_marks *marks, const char *label, uint64_t time)
{
    nt_event_queue_add_own(&marks->queue, time, (nt_own_event){NT_EVENT_MARK, .mark = {label}});
    nt_trace_stream_expect_events(marks->stream);
}

bool nt_marks_are_pending(const nt_marks *marks)
{
    return marks->queue.entries.length > 0;
}
