#include "ntrace/nettrace/splitter.h"

#include "ntrace/base/map.h"
#include "ntrace/base/units.h"
#include "ntrace/nettrace/writer.h"

#define NO_THREAD UINT64_C(0x7FFFFFF0)

struct nt_splitter {
    nt_buf *out;
    nt_writer writer;
    uint32_t pointer_size;
    nt_map type_ids; /* a type's index in the source to its id here */
    uint32_t type_count;
    uint32_t stack_era; /* a stack's tag is this and its id here; other eras' ids have lapsed */
    uint32_t stack_count;
    nt_map sequences; /* by capture thread */
    bool has_rundown;
    uint64_t rundown_thread;
    /*
     * Lost events that the file does not show yet. TraceEvent sees no gap before a thread's first
     * event, so they wait for an event of a thread that the file already has.
     */
    uint64_t unshown;
};

static uint32_t show_losses(nt_splitter *splitter)
{
    uint32_t count = (uint32_t)NT_MIN(splitter->unshown, INT32_MAX - 1);

    splitter->unshown -= count;
    return count;
}

static void lapse_stacks(nt_splitter *splitter)
{
    splitter->stack_era++;
    splitter->stack_count = 0;
}

static uint32_t type_id(nt_splitter *splitter, const nt_event_type *type)
{
    uint64_t *id = nt_map_at(&splitter->type_ids, type->index);

    if (!*id) {
        *id = ++splitter->type_count;
        nt_write_type_copy(&splitter->writer, splitter->type_count, type);
    }
    return (uint32_t)*id;
}

static uint32_t stack_id(nt_splitter *splitter, nt_stack *stack)
{
    if (!stack)
        return 0;
    if (stack->tag >> 32 != splitter->stack_era) {
        stack->tag = (uint64_t)splitter->stack_era << 32 | ++splitter->stack_count;
        nt_write_stack(&splitter->writer, splitter->stack_count, stack, splitter->pointer_size);
    }
    return (uint32_t)stack->tag;
}

void nt_splitter_event(void *context, const nt_event *event)
{
    nt_splitter *splitter = context;
    uint64_t *sequence = nt_map_at(&splitter->sequences, event->capture_thread);
    nt_record record = {*event};

    /* A gap within the rundown means that it is partial, so it must be the rundown's own. */
    if (event->type->is_rundown && event->capture_thread != NT_NAMES_THREAD) {
        *sequence += event->lost_before;
        splitter->has_rundown = true;
        splitter->rundown_thread = event->capture_thread;
    } else {
        splitter->unshown += event->lost_before;
        *sequence += *sequence ? show_losses(splitter) : 0;
    }
    *sequence += 1;
    record.sequence = (uint32_t)*sequence;
    record.type_id = type_id(splitter, event->type);
    record.stack_id = stack_id(splitter, event->stack);
    nt_record_store_as(&record, event->type->kind);
    nt_write_event(&splitter->writer, &record);
}

static bool is_rundown_thread(const nt_splitter *splitter, uint64_t thread)
{
    return splitter->has_rundown && thread == splitter->rundown_thread;
}

void nt_splitter_lost(void *context, uint64_t capture_thread, uint32_t count)
{
    nt_splitter *splitter = context;

    if (is_rundown_thread(splitter, capture_thread))
        *nt_map_at(&splitter->sequences, capture_thread) += count;
    else
        splitter->unshown += count;
}

/*
 * A thread on which to show others' losses. It is never the rundown's, which would then pass for
 * partial. A sequence point may list a thread that has no event, and all its events count as lost.
 */
static uint64_t bearer_of_losses(const nt_splitter *splitter)
{
    size_t position = 0;

    for (nt_map_entry *thread; (thread = nt_map_next(&splitter->sequences, &position)) != NULL;)
        if (!is_rundown_thread(splitter, thread->key))
            return thread->key;
    return NO_THREAD;
}

void nt_splitter_sequence_point(void *context, uint64_t timestamp)
{
    nt_splitter *splitter = context;
    uint64_t bearer = bearer_of_losses(splitter);

    if (splitter->unshown)
        *nt_map_at(&splitter->sequences, bearer) += show_losses(splitter);
    nt_write_sequence_point(&splitter->writer, timestamp, bearer,
                            (uint32_t)nt_map_get(&splitter->sequences, bearer));
    if (splitter->has_rundown)
        nt_write_sequence_point(
            &splitter->writer, timestamp, splitter->rundown_thread,
            (uint32_t)nt_map_get(&splitter->sequences, splitter->rundown_thread));
    lapse_stacks(splitter);
}

void nt_splitter_flush(nt_splitter *splitter)
{
    nt_writer_flush(&splitter->writer);
}

void nt_splitter_end(nt_splitter *splitter)
{
    nt_write_end(&splitter->writer);
}

/* The start time has whole milliseconds, so the file starts at the last one before the cut. */
static nt_trace_header header_at(const nt_trace_header *session, uint64_t cut)
{
    uint64_t milliseconds = nt_trace_time(session, cut) / NT_MILLISECOND;
    nt_trace_header header = *session;

    header.start_time += (int64_t)milliseconds;
    header.start_ticks +=
        milliseconds / 1000 * session->frequency + milliseconds % 1000 * session->frequency / 1000;
    return header;
}

static void forget_file(nt_splitter *splitter)
{
    nt_writer_free(&splitter->writer);
    nt_map_free(&splitter->type_ids);
    nt_map_free(&splitter->sequences);
}

nt_trace_header nt_splitter_begin(nt_splitter *splitter, const nt_trace_header *session,
                                  uint64_t cut)
{
    nt_trace_header header = header_at(session, cut);

    forget_file(splitter);
    splitter->writer = (nt_writer){splitter->out, 0, 4};
    splitter->pointer_size = session->pointer_size;
    splitter->type_count = 0;
    splitter->has_rundown = false;
    lapse_stacks(splitter);
    nt_write_header(&splitter->writer, &header);
    return header;
}

nt_splitter *nt_splitter_new(nt_buf *out)
{
    nt_splitter *splitter = nt_alloc(1, sizeof(*splitter));

    splitter->out = out;
    return splitter;
}

void nt_splitter_free(nt_splitter *splitter)
{
    if (!splitter)
        return;
    forget_file(splitter);
    free(splitter);
}
