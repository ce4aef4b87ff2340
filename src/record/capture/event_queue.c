#include "event_queue.h"

/* An event's payload must stay under 64 KB, and each of these bytes may become two. */
enum {
    PART_BYTES = 16000
};

/* Its frames follow it, then its payload, and then padding that aligns the next entry. */
typedef struct {
    uint64_t time, thread;
    const nt_known_event *type;
    uint32_t depth, payload_size;
} entry;

static size_t size_of(const entry *e)
{
    return sizeof(*e) + (e->depth + ((size_t)e->payload_size + 7) / 8) * sizeof(uint64_t);
}

void nt_event_queue_add(nt_event_queue *queue, const nt_known_event *type, uint64_t time,
                        const nt_event *event)
{
    entry e = {time, event->thread, type, event->stack ? event->stack->depth : 0,
               event->payload_size};
    size_t end = queue->entries.length + size_of(&e);

    nt_buf_add(&queue->entries, &e, sizeof(e));
    if (e.depth)
        nt_buf_add(&queue->entries, event->stack->frames, e.depth * sizeof(uint64_t));
    nt_buf_add(&queue->entries, event->payload, e.payload_size);
    while (queue->entries.length < end)
        nt_buf_u8(&queue->entries, 0);
}

void nt_event_queue_add_own(nt_event_queue *queue, uint64_t time, nt_own_event own)
{
    nt_buf payload = {0};

    nt_buf_add_own_event(&payload, &own);
    nt_event_queue_add(queue, nt_own_event_type(own.kind), time,
                       &(nt_event){.payload = (const uint8_t *)payload.data,
                                   .payload_size = (uint32_t)payload.length});
    nt_buf_free(&payload);
}

void nt_event_queue_move(nt_event_queue *queue, nt_event_queue *later)
{
    nt_buf_add(&queue->entries, later->entries.data, later->entries.length);
    nt_buf_resize(&later->entries, 0);
}

/* Each part ends with a whole character. */
void nt_event_queue_add_inspection(nt_event_queue *queue, uint64_t time, const nt_buf *json)
{
    for (size_t at = 0, end, part = 0; at < json->length; at = end, part++) {
        char *text;

        for (end = NT_MIN(at + PART_BYTES, json->length); (json->data[end] & 0xC0) == 0x80;)
            end--;
        text = nt_strndup(json->data + at, end - at);
        nt_event_queue_add_own(
            queue, time,
            (nt_own_event){NT_EVENT_INSPECTION,
                           .inspection_part = {(uint32_t)part, end == json->length, text}});
        free(text);
    }
}

void nt_event_queue_add_heap(nt_event_queue *queue, uint64_t time, const nt_heap_summary *heap)
{
    nt_event_queue_add_own(queue, time, (nt_own_event){NT_EVENT_HEAP, .heap_facts = heap->facts});
    for (size_t i = 0; i < heap->type_count; i++)
        nt_event_queue_add_own(queue, time,
                               (nt_own_event){NT_EVENT_LIVE_TYPE, .live_type = heap->types[i]});
    for (size_t i = 0; i < heap->step_count; i++)
        nt_event_queue_add_own(queue, time,
                               (nt_own_event){NT_EVENT_HEAP_STEP, .heap_step = heap->steps[i]});
}

void nt_event_queue_add_recording(nt_event_queue *queue, const nt_record_config *config)
{
    nt_buf kinds = {0};

    nt_buf_puts(&kinds, config->samples_threads ? "samples" : "");
    for (const nt_provider_profile *kind = nt_provider_additions; kind->name; kind++)
        if (nt_providers_cover(&config->providers, kind))
            nt_buf_printf(&kinds, "%s%s", kinds.length ? "," : "", kind->name);
    nt_event_queue_add_own(
        queue, 0,
        (nt_own_event){
            NT_EVENT_RECORDING,
            .recording_note = {nt_buf_text(&kinds), nt_buf_text(&config->ignored_requests)}});
    nt_buf_free(&kinds);
}

bool nt_event_queue_take(nt_event_queue *queue, uint64_t until, nt_queued_visitor *visit,
                         void *context)
{
    size_t at = 0;

    while (at < queue->entries.length) {
        const entry *e = (const void *)(queue->entries.data + at);
        nt_stack stack = {(const void *)(e + 1), e->depth};
        nt_event event = {
            .timestamp = e->time,
            .thread = e->thread,
            .capture_thread = queue->capture_thread,
            .stack = e->depth ? &stack : NULL,
            .payload = (const void *)(stack.frames + e->depth),
            .payload_size = e->payload_size,
        };

        if (e->time > until)
            break;
        visit(context, e->type, &event);
        at += size_of(e);
    }
    if (at)
        nt_buf_consume(&queue->entries, at);
    return queue->entries.length > 0;
}

static void inject(void *stream, const nt_known_event *type, const nt_event *event)
{
    nt_event timed = *event;

    timed.timestamp = nt_trace_stream_ticks(stream, event->timestamp);
    nt_trace_stream_inject(stream, type, &timed);
}

bool nt_event_queue_inject(nt_event_queue *queue, nt_trace_stream *stream, uint64_t until)
{
    return nt_event_queue_take(queue, until, inject, stream);
}

void nt_event_queue_free(nt_event_queue *queue)
{
    nt_buf_free(&queue->entries);
}
