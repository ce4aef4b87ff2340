#include "event_stacks.h"

#include "ntrace/base/units.h"

/* Past ROOM a new stack keeps SHALLOW frames, and past twice that none. */
#define ROOM ((size_t)(8 * NT_MB))
enum {
    SHALLOW = 16,
    OVERHEAD = 40 /* bytes of a stack beside its frames */
};

static size_t size_of(const nt_event *event, size_t depth)
{
    return event->stack ? NT_MIN(event->stack->depth, depth) * sizeof(uint64_t) : 0;
}

uint32_t nt_event_stack_add(nt_event_stacks *stacks, const nt_event *event, size_t depth)
{
    const void *frames = event->stack ? event->stack->frames : (const void *)"";
    size_t size = size_of(event, depth), known = stacks->stacks.count;
    uint32_t number;

    if (stacks->bytes > ROOM && nt_pool_find(&stacks->stacks, frames, size) == NT_NOT_INTERNED)
        size = size_of(event, NT_MIN(depth, SHALLOW));
    if (stacks->bytes > 2 * ROOM && nt_pool_find(&stacks->stacks, frames, size) == NT_NOT_INTERNED)
        size = 0;
    number = nt_intern(&stacks->stacks, frames, size);
    if (number == known) {
        NT_GROW(stacks->timestamps, known + 1, stacks->capacity);
        stacks->timestamps[number] = event->timestamp;
        stacks->bytes += size + OVERHEAD;
    }
    return number;
}

nt_calls nt_event_stack_calls(const nt_event_stacks *stacks, uint32_t number,
                              nt_address_names *names, nt_event_frames frames)
{
    const nt_interned *stack = &stacks->stacks.items[number];
    const uint64_t *addresses = (const void *)stack->bytes;
    size_t depth = stack->length / sizeof(*addresses);

    for (size_t i = 0; i < depth; i++)
        frames[i] = nt_line_frame_at(names, addresses[i], stacks->timestamps[number], false);
    if (!depth)
        frames[depth++] = nt_frame_placeholder(names->frames, NT_UNNAMED);
    else if (depth == NT_RUNTIME_DEPTH)
        frames[depth++] = nt_frame_placeholder(names->frames, NT_CUT_STACK);
    return (nt_calls){frames, depth};
}

uint32_t nt_event_stack_frame(const nt_event_stacks *stacks, uint32_t number,
                              nt_address_names *names)
{
    nt_event_frames frames;
    nt_calls calls = nt_event_stack_calls(stacks, number, names, frames);

    return frames[nt_telling_call(names->frames, calls)];
}

void nt_event_stacks_free(nt_event_stacks *stacks)
{
    nt_pool_free(&stacks->stacks);
    free(stacks->timestamps);
    *stacks = (nt_event_stacks){0};
}
