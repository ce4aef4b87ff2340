/* What NativeAOT says wrongly of a thread, put right from the names and the threads' clocks. */
#include "clocks.h"
#include "samples.h"

/* The share of the time in which a thread must have been ready to run, to count as running. */
#define LEAST_IN_APPLICATION (NT_IDLE_PERCENT / 100.0)
#define LEAST_IN_FRAMEWORK 0.5

/*
 * Every sample claims that its thread was in native code. A thread that really is has, as its
 * innermost frame, the method that made the call. That is seldom one of the application's.
 */
static bool is_running(nt_pass *pass, const nt_event *event)
{
    nt_address_names *names = &pass->names;
    uint64_t time = nt_event_time(&pass->header, event);
    uint32_t frame = nt_frame_at(names, event->stack->frames[0], event->timestamp);
    const nt_function *method = nt_function_of(names->frames, frame);
    double share = nt_clock_log_share_at(nt_clock_of(pass, event->thread), time);

    if (method->origin == NT_ORIGIN_APPLICATION)
        return share >= LEAST_IN_APPLICATION;
    return share >= LEAST_IN_FRAMEWORK && !nt_may_block(method->name);
}

nt_event nt_aot_correct(nt_pass *pass, const nt_event *event)
{
    static const uint8_t in_managed_code[4] = {2};
    const uint32_t before_owner = 1 + 2 + 2 * (uint32_t)event->type->pointer_size;
    nt_event right = *event;

    if (event->type->kind == NT_EVENT_SAMPLE && event->stack && is_running(pass, event)) {
        right.payload = in_managed_code;
        right.payload_size = sizeof(in_managed_code);
    }
    /* It gives a lock's owner by its managed id, which no other event has. */
    if (event->type->kind == NT_EVENT_CONTENTION_START)
        right.payload_size = NT_MIN(event->payload_size, before_owner);
    return right;
}
