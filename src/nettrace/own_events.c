#include "ntrace/nettrace/own_events.h"

#include <string.h>

#define PUT_bool nt_buf_u32
#define PUT_u32 nt_buf_u32
#define PUT_u64 nt_buf_u64
#define PUT_hex nt_buf_u64
#define PUT_tid nt_buf_u64
#define PUT_str nt_buf_add_as_utf16
#define PUT_heap nt_buf_add_as_utf16

#define TAKE_bool (nt_take_u32(&payload) != 0)
#define TAKE_u32 nt_take_u32(&payload)
#define TAKE_u64 nt_take_u64(&payload)
#define TAKE_hex nt_take_u64(&payload)
#define TAKE_tid take_thread(&payload, event)
#define TAKE_str take_text(&payload, texts)
#define TAKE_heap nt_take_text(&payload)

/* Before version 3 the event had no such field, and was stored with its thread. */
static uint64_t take_thread(nt_cursor *payload, const nt_event *event)
{
    return event->type->version < 3 ? event->thread : nt_take_u64(payload);
}

/* There is room in `texts`, so the earlier ones stay where they are. */
static const char *take_text(nt_cursor *payload, nt_buf *texts)
{
    nt_utf16 text = nt_take_utf16(payload);
    size_t start;

    if (!text.count || !texts)
        return "";
    start = texts->length;
    nt_buf_add_text(texts, text);
    nt_buf_putc(texts, '\0');
    return texts->data + start;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EVENT(id, Name, KIND, name, fields) \
    case NT_EVENT_##KIND: {                 \
        const nt_##name *it = &own->name;   \
        fields break;                       \
    }
#define FIELD(type, Name, member) PUT_##type(payload, it->member);
#define FLAGS(bits) nt_buf_u32(payload, 0U bits);
#define BIT(mask, member) | (it->member ? mask##U : 0U)

void nt_buf_add_own_event(nt_buf *payload, const nt_own_event *own)
{
    switch (own->kind) {
        NT_OWN_EVENTS(EVENT, FIELD, FLAGS, BIT)
    default:
        break;
    }
}

#undef EVENT
#undef FIELD
#undef FLAGS
#undef BIT

/* Each read_NAME() returns whether the payload was too short. */
#define EVENT(id, Name, KIND, name, fields)                                             \
    static inline bool read_##name(const nt_event *event, nt_buf *texts, nt_##name *it) \
    {                                                                                   \
        nt_cursor payload = nt_payload_of(event);                                       \
        (void)texts;                                                                    \
        fields return payload.failed;                                                   \
    }
#define FIELD(type, Name, member) it->member = TAKE_##type;
#define FLAGS(bits)                         \
    uint32_t flags = nt_take_u32(&payload); \
    bits
#define BIT(mask, member) it->member = (flags & mask) != 0;
NT_OWN_EVENTS(EVENT, FIELD, FLAGS, BIT)
#undef EVENT

#define EVENT(id, Name, KIND, name, fields)                  \
    case NT_EVENT_##KIND:                                    \
        own.is_short = read_##name(event, texts, &own.name); \
        break;
/* NOLINTEND(bugprone-macro-parentheses) */

nt_own_event nt_read_own_event(const nt_event *event, nt_buf *texts)
{
    nt_own_event own = {event->type->kind};

    if (texts) {
        nt_buf_resize(texts, 0);
        nt_buf_reserve(texts, 2 * (size_t)event->payload_size); /* UTF-8 takes 3 bytes for 2 */
    }
    switch (own.kind) {
        NT_OWN_EVENTS(EVENT, NT_SKIP, NT_SKIP, NT_SKIP)
    default:
        break;
    }
    return own;
}

nt_cpu_sample nt_read_cpu_sample(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    nt_cpu_sample sample;

    if (event->type->sample_period)
        return (nt_cpu_sample){nt_take_var(&payload) * event->type->sample_period};
    read_cpu_sample(event, NULL, &sample);
    return sample;
}

nt_cursor nt_own_field(const nt_event *event, const char *name)
{
    nt_cursor payload = nt_payload_of(event);

    for (size_t i = 0; i < event->type->field_count; i++) {
        const nt_field *field = &event->type->fields[i];

        if (strcmp(field->name, name) == 0)
            return payload;
        if (field->type == NT_FIELD_STRING)
            nt_take_utf16(&payload);
        else
            nt_take(&payload, field->type == NT_FIELD_U64 ? 8 : 4);
    }
    nt_cursor_fail(&payload);
    return payload;
}

uint64_t nt_restored_thread(const nt_event *event)
{
    nt_cursor field;

    if (!nt_is_own_event(event->type->kind))
        return event->type->kind == NT_EVENT_PROCESS_INFO ? event->capture_thread : event->thread;
    field = nt_own_field(event, "ThreadId");
    return field.failed ? NT_OWN_THREAD : nt_take_u64(&field);
}
