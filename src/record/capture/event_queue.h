/* The events that a source holds until the trace stream asks for them. */
#ifndef NT_RECORD_EVENT_QUEUE_H
#define NT_RECORD_EVENT_QUEUE_H

#include "ntrace/nettrace/own_events.h"
#include "ntrace/profile/heap.h"
#include "ntrace/record/config.h"
#include "trace_stream.h"

/* Set `capture_thread`, and zero the rest. */
typedef struct {
    uint64_t capture_thread; /* the source's own, and none of the runtime's */
    nt_buf entries;
} nt_event_queue;

/*
 * Copies the thread, the payload and the stack of `event`. Its `time` is from uv_hrtime(), and must
 * be no earlier than that of the event before.
 */
void nt_event_queue_add(nt_event_queue *queue, const nt_known_event *type, uint64_t time,
                        const nt_event *event);

/* The same for one of ntrace's own events that has no stack. */
void nt_event_queue_add_own(nt_event_queue *queue, uint64_t time, nt_own_event own);

/* Empties `later` into the queue. */
void nt_event_queue_move(nt_event_queue *queue, nt_event_queue *later);

/* Adds the parts of an inspection. */
void nt_event_queue_add_inspection(nt_event_queue *queue, uint64_t time, const nt_buf *json);

void nt_event_queue_add_heap(nt_event_queue *queue, uint64_t time, const nt_heap_summary *heap);

/* Says which kinds of events were asked for. */
void nt_event_queue_add_recording(nt_event_queue *queue, const nt_record_config *config);

typedef void nt_queued_visitor(void *context, const nt_known_event *type, const nt_event *event);

/* Takes out the events up to `until`, with their times for timestamps. Returns if any are left. */
bool nt_event_queue_take(nt_event_queue *queue, uint64_t until, nt_queued_visitor *visit,
                         void *context);

/* Does what an nt_event_source's inject() must. */
bool nt_event_queue_inject(nt_event_queue *queue, nt_trace_stream *stream, uint64_t until);

void nt_event_queue_free(nt_event_queue *queue);

#endif
