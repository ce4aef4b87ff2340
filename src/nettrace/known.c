/* Reads the payloads that ntrace acts on, straight from their known layouts. */
#include <string.h>

#include "ntrace/nettrace/payload.h"

enum {
    INSTANCE_ID_SIZE = 2,
    LONGEST_PATH = 300, /* UTF-16 units */
    RETHROWN_FLAG = 4,
    SYNCHRONOUS_WAIT = 1,
    BYTES_BETWEEN_SAMPLES = 102400 /* on average */
};

bool nt_suspend_is_for_gc(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    uint32_t reason = nt_take_u32(&payload);

    return reason == 1 || reason == 6;
}

nt_gc_start nt_read_gc_start(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    nt_gc_start gc;

    nt_take_u32(&payload); /* its number */
    gc.generation = nt_take_u32(&payload);
    gc.reason = nt_take_u32(&payload);
    return gc;
}

nt_exception nt_read_exception(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    nt_exception exception;

    exception.type = nt_take_utf16(&payload);
    exception.message = nt_take_utf16(&payload);
    /* The address and the HRESULT. Before them may be the rest of a message that holds a NUL. */
    nt_take(&payload, event->type->version == 1 ? nt_cursor_left(&payload) - 4
                                                : event->type->pointer_size + 4U);
    exception.is_rethrown = nt_take_u16(&payload) & RETHROWN_FLAG;
    return exception;
}

/* A tick stands for all the bytes since the one before it. */
static nt_allocation read_tick(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    nt_allocation tick;
    uint64_t wide;

    tick.bytes = nt_take_u32(&payload);
    nt_take(&payload, 4 + INSTANCE_ID_SIZE); /* the kind of heap comes first */
    wide = nt_take_u64(&payload);
    tick.bytes = wide ? wide : tick.bytes;
    nt_take(&payload, event->type->pointer_size);
    tick.type = nt_take_utf16(&payload);
    return tick;
}

/*
 * Each byte has the same chance of being chosen, but the runtime reports only the first such byte
 * of an object. So a sample stands for the usual distance, and for the rest of its object.
 */
static nt_allocation read_sample(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    nt_allocation sample;
    uint64_t size, offset;

    nt_take(&payload, 4 + INSTANCE_ID_SIZE + event->type->pointer_size); /* heap, ids */
    sample.type = nt_take_utf16(&payload);
    nt_take(&payload, event->type->pointer_size);
    size = nt_take_u64(&payload);
    offset = nt_take_u64(&payload);
    sample.bytes = BYTES_BETWEEN_SAMPLES + size - NT_MIN(offset, size);
    return sample;
}

nt_allocation nt_read_allocation(const nt_event *event)
{
    return event->type->kind == NT_EVENT_ALLOCATION_TICK ? read_tick(event) : read_sample(event);
}

nt_contention nt_read_contention(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    nt_contention contention;

    nt_take(&payload, 1 + 2); /* its flags, and the runtime's instance */
    contention.lock =
        event->type->pointer_size == 4 ? nt_take_u32(&payload) : nt_take_u64(&payload);
    nt_take(&payload, event->type->pointer_size); /* the object */
    contention.owner = nt_take_u64(&payload);
    return contention;
}

uint64_t nt_contention_ns(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    uint64_t bits;
    double waited;

    nt_take(&payload, 1 + INSTANCE_ID_SIZE);
    bits = nt_take_u64(&payload);
    memcpy(&waited, &bits, sizeof(waited));
    return waited > 0 && waited < 1e18 ? (uint64_t)waited : 0;
}

nt_task_event nt_read_task_event(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    nt_task_event wait;

    nt_take(&payload, 4 + 4); /* the scheduler and the task that were running */
    wait.task = nt_take_u32(&payload);
    wait.is_blocking = nt_take_u32(&payload) == SYNCHRONOUS_WAIT;
    wait.waiter = nt_take_u32(&payload);
    return wait;
}

uint64_t nt_activity_digest(const uint8_t id[16])
{
    uint64_t halves[2];

    memcpy(halves, id, sizeof(halves));
    return halves[0] ^ halves[1] * UINT64_C(0x9E3779B97F4A7C15);
}

char *nt_request_name(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    nt_utf16 method = nt_take_utf16(&payload), path = nt_take_utf16(&payload);
    nt_buf name = {0};

    nt_buf_add_from_utf16(&name, method.units, NT_MIN(method.count, LONGEST_PATH));
    nt_buf_putc(&name, ' ');
    nt_buf_add_from_utf16(&name, path.units, NT_MIN(path.count, LONGEST_PATH));
    return nt_buf_detach(&name);
}

nt_process_event nt_read_process_event(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    nt_process_event process;

    process.command_line = nt_take_utf16(&payload);
    process.os = nt_take_utf16(&payload);
    process.architecture = nt_take_utf16(&payload);
    return process;
}

nt_runtime_event nt_read_runtime_event(const nt_event *event)
{
    nt_cursor payload = nt_payload_of(event);
    nt_runtime_event runtime;

    nt_take(&payload, INSTANCE_ID_SIZE + 2 + 8); /* then the SKU and the library's version */
    runtime.major = nt_take_u16(&payload);
    runtime.minor = nt_take_u16(&payload);
    nt_take(&payload, 2 + 2 + 4 + 1); /* build, revision, start-up flags and mode */
    nt_take_utf16(&payload);
    nt_take(&payload, 16);
    runtime.path = nt_take_utf16(&payload);
    return runtime;
}
