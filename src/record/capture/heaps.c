#include "heaps.h"

#include "event_queue.h"
#include "ntrace/os/memory.h"
#include "ntrace/record/heap_snapshot.h"

/* The worker's. It outlives its source if that has given up on it. */
typedef struct {
    nt_heaps *volatile source; /* NULL then; the worker only looks whether it is */
    nt_heap_request request;
    nt_heap_summary heap;
    nt_error error;
} task;

struct nt_heaps {
    nt_event_source source;
    nt_trace_stream *stream;
    nt_work_queue *work;
    nt_messages *messages;
    nt_callback *changed;
    void *owner;
    nt_event_queue queue;
    task *task;
    uint64_t resident; /* before the last snapshot */
};

static void take(void *context)
{
    task *t = context;
    char *address = NULL;

    if (t->source && nt_find_by_pid(t->request.pid, &address, &t->error) == NT_FOUND) {
        t->request.address = address;
        nt_take_heap(&t->request, &t->heap, &t->error);
    }
    free(address);
    nt_memory_give_back();
}

static void on_taken(void *context)
{
    task *t = context;
    nt_heaps *heaps = t->source;

    if (heaps && t->heap.step_count) {
        nt_note(heaps->messages, "process %d was paused for %s to list its heap",
                (int)t->request.pid, nt_show_duration(t->heap.facts.pause).text);
        heaps->resident = t->heap.facts.resident;
        nt_event_queue_add_heap(&heaps->queue, uv_hrtime(), &t->heap);
        nt_trace_stream_expect_events(heaps->stream);
    } else if (heaps) {
        nt_warning(heaps->messages, "no heap snapshot: %s", t->error.text);
    }
    if (heaps) {
        heaps->task = NULL;
        heaps->changed(heaps->owner);
    }
    nt_heap_summary_free(&t->heap);
    free(t);
}

static bool inject(nt_event_source *source, nt_trace_stream *stream, uint64_t until)
{
    nt_heaps *heaps = NT_OWNER(source, nt_heaps, source);
    bool had_any = heaps->queue.entries.length > 0;
    bool has_more = nt_event_queue_inject(&heaps->queue, stream, until);

    if (had_any && !has_more)
        heaps->changed(heaps->owner);
    return has_more;
}

static void free_source(nt_event_source *source)
{
    nt_heaps *heaps = NT_OWNER(source, nt_heaps, source);

    nt_heaps_give_up(heaps);
    nt_event_queue_free(&heaps->queue);
    free(heaps);
}

nt_heaps *nt_heaps_new(nt_trace_stream *stream, nt_work_queue *work, nt_messages *messages,
                       nt_callback *changed, void *owner)
{
    nt_heaps *heaps = nt_alloc(1, sizeof(*heaps));

    *heaps = (nt_heaps){{.inject = inject, .free = free_source},
                        stream,
                        work,
                        messages,
                        changed,
                        owner,
                        {NT_HEAPS_THREAD}};
    nt_trace_stream_add_source(stream, &heaps->source);
    return heaps;
}

/* Memory that goes up and down around the threshold must not pause the process again and again. */
void nt_heaps_take(nt_heaps *heaps, uv_pid_t pid, uint64_t patience)
{
    if (heaps->task)
        return;
    if (nt_resident_memory(pid) < heaps->resident + heaps->resident / 4) {
        nt_note(
            heaps->messages,
            "the heap of process %d is not listed again until its memory has grown by a quarter",
            (int)pid);
        return;
    }
    heaps->task = nt_alloc(1, sizeof(task));
    *heaps->task = (task){heaps, {.pid = pid, .patience = patience}};
    nt_work_queue_add(heaps->work, take, on_taken, heaps->task);
}

void nt_heaps_give_up(nt_heaps *heaps)
{
    if (nt_heaps_are_listing(heaps)) {
        heaps->task->source = NULL;
        heaps->task = NULL;
    }
}

bool nt_heaps_are_listing(const nt_heaps *heaps)
{
    return heaps && heaps->task;
}

bool nt_heaps_are_pending(const nt_heaps *heaps)
{
    return heaps && (heaps->task || heaps->queue.entries.length);
}
