#include "event_stacks.h"

enum {
    MOST_STACKS = 1 << 16
};

uint32_t nt_event_stack_add(nt_event_stacks *stacks, const nt_event *event, size_t depth)
{
    const void *frames = event->stack ? event->stack->frames : (const void *)"";
    size_t size = event->stack ? NT_MIN(event->stack->depth, depth) * sizeof(uint64_t) : 0;
    uint32_t number = nt_pool_find(&stacks->stacks, frames, size);

    if (number != NT_NOT_INTERNED)
        return number;
    number = nt_intern(&stacks->stacks, frames, stacks->stacks.count < MOST_STACKS ? size : 0);
    NT_GROW(stacks->timestamps, stacks->stacks.count, stacks->capacity);
    stacks->timestamps[number] = event->timestamp;
    return number;
}

nt_calls nt_event_stack_calls(const nt_event_stacks *stacks, uint32_t number,
                              nt_address_names *names, uint32_t frames[NT_EVENT_STACK_DEPTH])
{
    const nt_interned *stack = &stacks->stacks.items[number];
    const uint64_t *addresses = (const void *)stack->bytes;
    size_t depth = stack->length / sizeof(*addresses);

    for (size_t i = 0; i < depth; i++)
        frames[i] = nt_line_frame_at(names, addresses[i], stacks->timestamps[number], false);
    if (!depth)
        frames[depth++] = nt_frame_placeholder(names->frames, NT_UNNAMED);
    return (nt_calls){frames, depth};
}

uint32_t nt_event_stack_frame(const nt_event_stacks *stacks, uint32_t number,
                              nt_address_names *names)
{
    uint32_t frames[NT_EVENT_STACK_DEPTH];
    nt_calls calls = nt_event_stack_calls(stacks, number, names, frames);

    return frames[nt_telling_call(names->frames, calls)];
}

void nt_event_stacks_free(nt_event_stacks *stacks)
{
    nt_pool_free(&stacks->stacks);
    free(stacks->timestamps);
}
