/* Reads the payloads that ntrace acts on, straight from their known layouts. */
#include <string.h>

#include "ntrace/nettrace/payload.h"

enum {
    INSTANCE_ID_SIZE = 2
};

static nt_cursor payload_of(const nt_event *event)
{
    return nt_cursor_over(event->payload, event->payload_size);
}

static nt_utf16 leading_text(const nt_event *event)
{
    nt_cursor payload = payload_of(event);

    return nt_take_utf16(&payload);
}

uint32_t nt_suspend_reason(const nt_event *event)
{
    nt_cursor payload = payload_of(event);

    return nt_take_u32(&payload);
}

bool nt_suspend_is_for_gc(const nt_event *event)
{
    uint32_t reason = nt_suspend_reason(event);

    return reason == 1 || reason == 6;
}

nt_gc_start nt_read_gc_start(const nt_event *event)
{
    nt_cursor payload = payload_of(event);
    nt_gc_start gc;

    gc.number = nt_take_u32(&payload);
    gc.generation = nt_take_u32(&payload);
    gc.reason = nt_take_u32(&payload);
    gc.kind = nt_take_u32(&payload);
    return gc;
}

nt_exception nt_read_exception(const nt_event *event)
{
    nt_cursor payload = payload_of(event);
    nt_exception exception;

    exception.type = nt_take_utf16(&payload);
    exception.message = nt_take_utf16(&payload);
    nt_take(&payload, event->type->pointer_size);
    exception.hresult = nt_take_u32(&payload);
    return exception;
}

nt_allocation_tick nt_read_allocation_tick(const nt_event *event)
{
    nt_cursor payload = payload_of(event);
    nt_allocation_tick tick;
    uint64_t wide;

    tick.bytes = nt_take_u32(&payload);
    tick.large = nt_take_u32(&payload) == 1;
    nt_take(&payload, INSTANCE_ID_SIZE);
    wide = nt_take_u64(&payload);
    tick.bytes = wide ? wide : tick.bytes;
    nt_take(&payload, event->type->pointer_size);
    tick.type = nt_take_utf16(&payload);
    return tick;
}

uint64_t nt_contention_ns(const nt_event *event)
{
    nt_cursor payload = payload_of(event);
    uint64_t bits;
    double waited;

    nt_take(&payload, 1 + INSTANCE_ID_SIZE);
    bits = nt_take_u64(&payload);
    memcpy(&waited, &bits, sizeof(waited));
    return waited > 0 && waited < 1e18 ? (uint64_t)waited : 0;
}

nt_process_event nt_read_process_event(const nt_event *event)
{
    nt_cursor payload = payload_of(event);
    nt_process_event process;

    process.command_line = nt_take_utf16(&payload);
    process.os = nt_take_utf16(&payload);
    process.architecture = nt_take_utf16(&payload);
    return process;
}

nt_runtime_event nt_read_runtime_event(const nt_event *event)
{
    nt_cursor payload = payload_of(event);
    nt_runtime_event runtime;

    nt_take(&payload, INSTANCE_ID_SIZE + 2 + 8); /* then the SKU and the library's version */
    runtime.major = nt_take_u16(&payload);
    runtime.minor = nt_take_u16(&payload);
    runtime.build = nt_take_u16(&payload);
    nt_take(&payload, 2 + 4 + 1); /* revision, start-up flags and mode */
    nt_take_utf16(&payload);
    nt_take(&payload, 16);
    runtime.path = nt_take_utf16(&payload);
    return runtime;
}

nt_utf16 nt_mark_label(const nt_event *event)
{
    return leading_text(event);
}

nt_utf16 nt_seal_reason(const nt_event *event)
{
    return leading_text(event);
}
