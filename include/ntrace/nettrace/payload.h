/* The fields of an event. A payload that is too short gives zeros and empty text, never a fault. */
#ifndef NT_NETTRACE_PAYLOAD_H
#define NT_NETTRACE_PAYLOAD_H

#include "ntrace/base/cursor.h"
#include "ntrace/base/text.h"
#include "ntrace/nettrace/event.h"

typedef enum {
    NT_VALUE_SIGNED,   /* .integer */
    NT_VALUE_UNSIGNED, /* .natural */
    NT_VALUE_ADDRESS,  /* .natural: a pointer or a runtime's id, best shown in hexadecimal */
    NT_VALUE_BOOL,     /* .natural */
    NT_VALUE_REAL,     /* .real, which may be infinite or NaN */
    NT_VALUE_TEXT,     /* .text, valid UTF-8: strings, characters, GUIDs and ISO 8601 dates */
    NT_VALUE_STRUCT,   /* its members follow, then NT_VALUE_STRUCT_END */
    NT_VALUE_STRUCT_END,
    NT_VALUE_ARRAY, /* its elements follow, then NT_VALUE_ARRAY_END */
    NT_VALUE_ARRAY_END
} nt_value_kind;

/* Valid during the visit. */
typedef struct {
    nt_value_kind kind;
    const char *name; /* NULL for an element of an array; may be "" */
    int64_t integer;
    uint64_t natural;
    double real;
    bool is_single; /* `real` had 32 bits, so few of its digits were meant */
    const char *text;
} nt_value;

typedef void nt_value_visitor(void *context, const nt_value *value);

/*
 * Visits the fields in order. The members of an outermost struct without a name, which is how
 * EventSource.Write() wraps them, count as the event's own. Every struct and array that is opened
 * is closed. False unless the payload fits its description to the last byte, and in one way only;
 * the values may then be wrong.
 */
bool nt_payload_walk(const nt_event *event, nt_value_visitor *visit, void *context);

/* Slower. If the payload does not fit, it ends before the first text, which may hold a NUL. */
void nt_payload_walk_sound(const nt_event *event, nt_value_visitor *visit, void *context);

/* Appends a value that is no struct or array: numbers in decimal, `true` or `false`. */
void nt_buf_add_value(nt_buf *buf, const nt_value *value);

/* Appends the first such value of that name, at any depth and in any letter case, if any. */
bool nt_payload_field(const nt_event *event, const char *name, nt_buf *text);

static inline nt_cursor nt_payload_of(const nt_event *event)
{
    return nt_cursor_over(event->payload, event->payload_size);
}

/* A 32-bit runtime may sign-extend an address, and on ARM sets its lowest bit for Thumb code. */
static inline uint64_t nt_take_code_address(nt_cursor *payload, const nt_event *event)
{
    uint64_t address = nt_take_u64(payload);

    return event->type->pointer_size == 4 ? address & (UINT32_MAX - 1) : address ^ event->space;
}

/* UTF-16 within a payload, without its terminator. */
typedef struct {
    const uint8_t *units;
    size_t count;
} nt_utf16;

nt_utf16 nt_take_utf16(nt_cursor *cursor); /* up to and including a NUL unit */
char *nt_take_text(nt_cursor *cursor);     /* the same as UTF-8, which the caller frees */

void nt_buf_add_text(nt_buf *buf, nt_utf16 text); /* as UTF-8 */

/* Replaces the content of `buf` with the text, and returns it. */
const char *nt_utf16_text(nt_utf16 text, nt_buf *buf);

/* known.c: each of the rest takes an event of the kind that its comment names. */

/* NT_EVENT_SAMPLE: whether the thread was in managed code, not waiting or in native code. */
static inline bool nt_sample_is_managed(const nt_event *event)
{
    return event->payload_size && event->payload[0] == 2;
}

/* NT_EVENT_SUSPEND_BEGIN. Every tick of the sampler suspends the runtime too, with reason 0. */
bool nt_suspend_is_for_gc(const nt_event *event);

typedef struct {
    uint32_t generation, reason;
} nt_gc_start;

nt_gc_start nt_read_gc_start(const nt_event *event); /* NT_EVENT_GC_START */

typedef struct {
    nt_utf16 type, message;
    bool is_rethrown; /* by `throw;`. The runtime does not say so of an await that throws again. */
} nt_exception;

nt_exception nt_read_exception(const nt_event *event); /* NT_EVENT_EXCEPTION */

typedef struct {
    nt_utf16 type;  /* of the object that was sampled */
    uint64_t bytes; /* that the sample stands for */
} nt_allocation;

/* NT_EVENT_ALLOCATION_TICK and NT_EVENT_ALLOCATION_SAMPLE */
nt_allocation nt_read_allocation(const nt_event *event);

/* Both are 0 before .NET 8. */
typedef struct {
    uint64_t lock;
    uint64_t owner; /* the id of the thread that held it then */
} nt_contention;

nt_contention nt_read_contention(const nt_event *event); /* NT_EVENT_CONTENTION_START */

/* NT_EVENT_CONTENTION_STOP: how long the thread waited; 0 if the event does not say. */
uint64_t nt_contention_ns(const nt_event *event);

typedef struct {
    uint32_t task;
    bool is_blocking; /* a thread waits, as in Task.Wait, and no method awaits */
    uint32_t waiter;  /* the task of the method that awaits; 0 if unknown */
} nt_task_event;

/* NT_EVENT_TASK_WAIT_BEGIN, and NT_EVENT_TASK_WAIT_END, which has only the task. */
nt_task_event nt_read_task_event(const nt_event *event);

/* An activity id as one number, which is 0 for no activity. */
uint64_t nt_activity_digest(const uint8_t id[16]);

/* "GET /orders/17", of NT_EVENT_REQUEST_START. The caller frees it. */
char *nt_request_name(const nt_event *event);

typedef struct {
    nt_utf16 command_line, os, architecture;
} nt_process_event;

nt_process_event nt_read_process_event(const nt_event *event); /* NT_EVENT_PROCESS_INFO */

typedef struct {
    uint16_t major, minor; /* .NET Core 3.1 claims 4.0.30319; its path tells the truth */
    nt_utf16 path;
} nt_runtime_event;

nt_runtime_event nt_read_runtime_event(const nt_event *event); /* NT_EVENT_RUNTIME_INFO */

#endif
