#include "ntrace/nettrace/writer.h"

#include <string.h>

#include "ntrace/base/text.h"
#include "ntrace/nettrace/date.h"
#include "ntrace/nettrace/framing.h"
#include "ntrace/nettrace/own_events.h"

enum {
    FULL_BLOCK = 100 << 10 /* as the runtime's */
};

static void add_object_type(nt_buf *out, const char *name, uint32_t version)
{
    nt_buf_u8(out, NT_TAG_BEGIN_OBJECT);
    nt_buf_u8(out, NT_TAG_BEGIN_OBJECT);
    nt_buf_u8(out, NT_TAG_END);
    nt_buf_u32(out, version);
    nt_buf_u32(out, version);
    nt_buf_u32(out, (uint32_t)strlen(name));
    nt_buf_puts(out, name);
    nt_buf_u8(out, NT_TAG_END_OBJECT);
}

void nt_write_header(nt_writer *writer, const nt_trace_header *header)
{
    nt_date date = nt_date_from_time(header->start_time);
    uint16_t parts[] = {date.year, date.month,  date.weekday, date.day,
                        date.hour, date.minute, date.second,  date.millisecond};
    nt_buf *out = writer->out;
    size_t before = out->length;

    nt_buf_puts(out, NT_SIGNATURE);
    nt_buf_u32(out, (uint32_t)strlen(NT_SERIALIZER));
    nt_buf_puts(out, NT_SERIALIZER);
    add_object_type(out, "Trace", 4);
    for (size_t i = 0; i < NT_COUNT(parts); i++)
        nt_buf_u16(out, parts[i]);
    nt_buf_u64(out, header->start_ticks);
    nt_buf_u64(out, header->frequency);
    nt_buf_u32(out, header->pointer_size);
    nt_buf_u32(out, header->pid);
    nt_buf_u32(out, header->processors);
    nt_buf_u32(out, header->sample_period);
    nt_buf_u8(out, NT_TAG_END_OBJECT);
    writer->offset += out->length - before;
}

void nt_write_block_opening(nt_writer *writer, nt_block_kind kind, size_t size)
{
    nt_buf *out = writer->out;
    size_t before = out->length;

    if (writer->version >= 6) {
        nt_buf_u32(out, (uint32_t)size | (uint32_t)nt_block_labels[kind].number << 24);
    } else {
        add_object_type(out, nt_block_labels[kind].name, 2);
        nt_buf_u32(out, (uint32_t)size);
        while ((writer->offset + out->length - before) % 4)
            nt_buf_u8(out, 0);
    }
    writer->offset += out->length - before + size;
}

void nt_write_block_closing(nt_writer *writer)
{
    if (writer->version >= 6)
        return;
    nt_buf_u8(writer->out, NT_TAG_END_OBJECT);
    writer->offset++;
}

/* Writes a block of `head` and `body`, and empties both. */
static void write_parts(nt_writer *writer, nt_block_kind kind, nt_buf *head, nt_buf *body)
{
    nt_write_block_opening(writer, kind, head->length + body->length);
    nt_buf_add(writer->out, head->data, head->length);
    nt_buf_add(writer->out, body->data, body->length);
    nt_write_block_closing(writer);
    nt_buf_free(head);
    nt_buf_resize(body, 0);
}

static void flush_run(nt_writer *writer, nt_block_kind kind, nt_record_run *run)
{
    nt_buf head = {0};

    if (!run->bytes.length)
        return;
    if (kind == NT_BLOCK_METADATA && writer->version >= 6) {
        nt_buf_u16(&head, 0);
    } else {
        nt_buf_u16(&head, (uint16_t)(NT_EVENT_BLOCK_HEADER + run->padding));
        nt_buf_u16(&head, 1); /* compressed */
        nt_buf_u64(&head, run->lowest);
        nt_buf_u64(&head, run->highest);
        nt_buf_add(&head, "\0\0\0", run->padding);
    }
    write_parts(writer, kind, &head, &run->bytes);
    *run = (nt_record_run){run->bytes};
}

void nt_writer_flush(nt_writer *writer)
{
    flush_run(writer, NT_BLOCK_METADATA, &writer->definitions);
    if (writer->stack_count) {
        nt_buf head = {0};

        nt_buf_u32(&head, writer->first_stack);
        nt_buf_u32(&head, writer->stack_count);
        write_parts(writer, NT_BLOCK_STACKS, &head, &writer->stacks);
        writer->stack_count = 0;
    }
    flush_run(writer, NT_BLOCK_EVENTS, &writer->events);
}

void nt_writer_flush_aligned_with(nt_writer *writer, uint64_t offset)
{
    /* A block's content starts at a multiple of 4, and one closing byte follows it. */
    uint64_t end = NT_EVENT_BLOCK_HEADER + writer->events.bytes.length + 1;

    if (writer->events.bytes.length)
        writer->events.padding = (uint16_t)((offset - end) % 4);
    nt_writer_flush(writer);
}

void nt_write_block(nt_writer *writer, nt_block_kind kind, const void *content, size_t size)
{
    nt_writer_flush(writer);
    nt_write_block_opening(writer, kind, size);
    nt_buf_add(writer->out, content, size);
    nt_write_block_closing(writer);
}

void nt_write_end(nt_writer *writer)
{
    if (writer->version >= 6) {
        nt_write_block(writer, NT_BLOCK_END, "", 0);
        return;
    }
    nt_writer_flush(writer);
    nt_buf_u8(writer->out, NT_TAG_END);
    writer->offset++;
}

void nt_write_sequence_point(nt_writer *writer, uint64_t timestamp, uint64_t thread,
                             uint32_t sequence)
{
    nt_buf content = {0};

    nt_buf_u64(&content, timestamp);
    if (writer->version >= 6)
        nt_buf_u32(&content, 0);
    nt_buf_u32(&content, sequence != 0);
    if (sequence && writer->version >= 6) {
        nt_buf_var(&content, thread);
        nt_buf_var(&content, sequence);
    } else if (sequence) {
        nt_buf_u64(&content, thread);
        nt_buf_u32(&content, sequence);
    }
    nt_write_block(writer, NT_BLOCK_SEQUENCE_POINT, content.data, content.length);
    nt_buf_free(&content);
}

/* Version 6 puts a 16-bit length before each row and field. This empties `row`. */
static void add_sized(nt_buf *out, nt_buf *row)
{
    nt_buf_u16(out, (uint16_t)row->length);
    nt_buf_add(out, row->data, row->length);
    nt_buf_free(row);
}

void nt_write_thread(nt_writer *writer, uint64_t index, uint32_t pid, uint64_t thread)
{
    nt_buf row = {0}, content = {0};

    nt_buf_var(&row, index);
    nt_buf_u8(&row, 2);
    nt_buf_var(&row, pid);
    nt_buf_u8(&row, 3);
    nt_buf_var(&row, thread);
    add_sized(&content, &row);
    nt_write_block(writer, NT_BLOCK_THREADS, content.data, content.length);
    nt_buf_free(&content);
}

static unsigned differences(const nt_record *record, const nt_record *last)
{
    const nt_event *now = &record->event, *then = &last->event;
    bool same_capture = record->sequence == last->sequence + 1 &&
                        now->capture_thread == then->capture_thread &&
                        now->processor == then->processor;

    return (record->type_id != last->type_id ? NT_RECORD_TYPE : 0U) |
           (record->type_id && !same_capture ? NT_RECORD_CAPTURE : 0U) |
           (now->thread != then->thread ? NT_RECORD_THREAD : 0U) |
           (record->stack_id != last->stack_id ? NT_RECORD_STACK : 0U) |
           (memcmp(now->activity, then->activity, 16) != 0 ? NT_RECORD_ACTIVITY : 0U) |
           (memcmp(now->related_activity, then->related_activity, 16) != 0 ? NT_RECORD_RELATED
                                                                           : 0U) |
           (now->sorted ? NT_RECORD_SORTED : 0U) |
           (now->payload_size != then->payload_size ? NT_RECORD_SIZE : 0U);
}

static void add_record(nt_record_run *run, const nt_record *record)
{
    const nt_event *event = &record->event;
    unsigned flags = differences(record, &run->last);
    nt_buf *out = &run->bytes;

    run->lowest = out->length ? NT_MIN(run->lowest, event->timestamp) : event->timestamp;
    run->highest = NT_MAX(run->highest, event->timestamp);
    nt_buf_u8(out, (uint8_t)flags);
    if (flags & NT_RECORD_TYPE)
        nt_buf_var(out, record->type_id);
    if (flags & NT_RECORD_CAPTURE) {
        nt_buf_var(out, record->sequence - run->last.sequence - 1);
        nt_buf_var(out, event->capture_thread);
        nt_buf_var(out, event->processor);
    }
    if (flags & NT_RECORD_THREAD)
        nt_buf_var(out, event->thread);
    if (flags & NT_RECORD_STACK)
        nt_buf_var(out, record->stack_id);
    nt_buf_var(out, event->timestamp - run->last.event.timestamp);
    if (flags & NT_RECORD_ACTIVITY)
        nt_buf_add(out, event->activity, 16);
    if (flags & NT_RECORD_RELATED)
        nt_buf_add(out, event->related_activity, 16);
    if (flags & NT_RECORD_SIZE)
        nt_buf_var(out, event->payload_size);
    nt_buf_add(out, event->payload, event->payload_size);
    run->last = *record;
}

void nt_write_event(nt_writer *writer, const nt_record *record)
{
    const nt_event *event = &record->event;
    nt_record_run *run = &writer->events;
    /* TraceEvent notices another capture thread only at a sorted event or a new block. */
    bool unnoticed = !event->sorted && event->capture_thread != run->last.event.capture_thread;

    if (run->bytes.length && (unnoticed || run->bytes.length + event->payload_size > FULL_BLOCK))
        nt_writer_flush(writer);
    add_record(run, record);
}

void nt_record_store_as(nt_record *record, nt_event_kind kind)
{
    if (nt_is_stored_threadless(kind)) {
        record->event.thread = NT_THREADLESS;
        record->stack_id = 0;
    }
}

void nt_write_stack(nt_writer *writer, uint32_t id, const nt_stack *stack, uint32_t pointer_size)
{
    if (writer->stack_count &&
        (id != writer->first_stack + writer->stack_count ||
         writer->stacks.length + (size_t)stack->depth * pointer_size > FULL_BLOCK))
        nt_writer_flush(writer);
    if (!writer->stack_count++)
        writer->first_stack = id;
    nt_buf_u32(&writer->stacks, stack->depth * pointer_size);
    for (uint32_t i = 0; i < stack->depth; i++) {
        if (pointer_size == 8)
            nt_buf_u64(&writer->stacks, stack->frames[i]);
        else
            nt_buf_u32(&writer->stacks, (uint32_t)stack->frames[i]);
    }
}

/* Takes `definition`, id included, and empties it. */
static void add_definition(nt_writer *writer, nt_buf *definition)
{
    nt_record record = {{.payload = (const uint8_t *)definition->data,
                         .payload_size = (uint32_t)definition->length}};

    if (writer->definitions.bytes.length + definition->length > FULL_BLOCK)
        nt_writer_flush(writer);
    if (writer->version >= 6)
        add_sized(&writer->definitions.bytes, definition);
    else
        add_record(&writer->definitions, &record);
    nt_buf_free(definition);
}

void nt_write_type_copy(nt_writer *writer, uint32_t id, const nt_event_type *type)
{
    nt_buf definition = {0};

    nt_buf_u32(&definition, id);
    nt_buf_add(&definition, type->definition, type->definition_size);
    add_definition(writer, &definition);
}

static void add_vstr(nt_buf *out, const char *text)
{
    nt_buf_var(out, strlen(text));
    nt_buf_puts(out, text);
}

static void add_fields(nt_buf *out, const char *list, uint32_t version)
{
    nt_buf fields = {0}, name = {0}, row = {0};
    uint16_t count = 0;

    for (nt_field field; nt_known_event_next_field(&list, &field, &name); count++) {
        uint32_t type = field.type == NT_FIELD_ADDRESS ? NT_FIELD_U64 : field.type;

        if (version >= 6) {
            add_vstr(&row, field.name);
            nt_buf_u8(&row, (uint8_t)type);
            add_sized(&fields, &row);
        } else {
            nt_buf_u32(&fields, type);
            nt_buf_add_as_utf16(&fields, field.name);
        }
    }
    nt_buf_u16(out, count);
    if (version < 6)
        nt_buf_u16(out, 0);
    nt_buf_add(out, fields.data, fields.length);
    nt_buf_free(&fields);
    nt_buf_free(&name);
}

void nt_write_type(nt_writer *writer, uint32_t id, const nt_known_event *known, uint32_t version)
{
    /* Readers know a runtime's events by number, and a description would displace theirs. */
    bool described =
        strcmp(known->provider, NT_OWN_PROVIDER) == 0 || known->kind == NT_EVENT_PROCESS_INFO;
    uint32_t event_id = known->kind == NT_EVENT_CPU_SAMPLE ? NT_MANIFEST_ID : known->id;
    const char *name = described ? known->name : "", *fields = described ? known->fields : "";
    nt_buf out = {0}, options = {0};

    if (nt_is_own_event(known->kind))
        version = NT_FORMAT_VERSION;
    if (writer->version >= 6) {
        nt_buf_var(&out, id);
        add_vstr(&out, known->provider);
        nt_buf_var(&out, event_id);
        add_vstr(&out, name);
        add_fields(&out, fields, writer->version);
        nt_buf_u8(&options, 3);
        nt_buf_u64(&options, known->keywords);
        nt_buf_add(&options, (uint8_t[]){8, (uint8_t)known->level, 9, (uint8_t)version}, 4);
        add_sized(&out, &options);
    } else {
        nt_buf_u32(&out, id);
        nt_buf_add_as_utf16(&out, known->provider);
        nt_buf_u32(&out, event_id);
        nt_buf_add_as_utf16(&out, name);
        nt_buf_u64(&out, known->keywords);
        nt_buf_u32(&out, version);
        nt_buf_u32(&out, known->level);
        add_fields(&out, fields, writer->version);
    }
    add_definition(writer, &out);
}

void nt_writer_free(nt_writer *writer)
{
    nt_buf_free(&writer->definitions.bytes);
    nt_buf_free(&writer->events.bytes);
    nt_buf_free(&writer->stacks);
}
