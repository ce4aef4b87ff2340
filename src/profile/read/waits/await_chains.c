#include "await_chains.h"

#include <string.h>

enum {
    MOST_CHAINS = 1 << 18
};

uint32_t nt_await_chain_add(nt_await_chains *chains, nt_await_link link)
{
    if (chains->links.count >= MOST_CHAINS &&
        nt_pool_find(&chains->links, &link, sizeof(link)) == NT_NOT_INTERNED)
        link = (nt_await_link){link.place, NT_NO_CHAIN, NT_NO_CHAIN};
    return nt_intern(&chains->links, &link, sizeof(link));
}

static bool is_machinery(const nt_function *function)
{
    return function->origin <= NT_ORIGIN_RUNTIME && !nt_is_state_machine(function);
}

nt_calls nt_from_awaiting_method(const nt_frames *frames, nt_calls calls)
{
    while (calls.depth && is_machinery(nt_function_of(frames, calls.frames[0])))
        calls = (nt_calls){calls.frames + 1, calls.depth - 1};
    return calls;
}

/* The compiler leaves a stub under the method's own name, which only starts its state machine. */
static bool starts_machine(const nt_function *function, const nt_function *machine)
{
    const char *rest = nt_skip_prefix(machine->brief, function->brief);

    return rest && strcmp(rest, NT_STATE_MACHINE) == 0;
}

static size_t push(nt_await_chains *chains, size_t depth, uint32_t frame)
{
    NT_GROW(chains->calls, depth + 1, chains->call_capacity);
    chains->calls[depth] = frame;
    return depth + 1;
}

static size_t push_callers(nt_await_chains *chains, size_t depth, uint32_t birth,
                           nt_address_names *names)
{
    nt_event_frames numbers;
    nt_calls calls = nt_event_stack_calls(&chains->stacks, birth, names, numbers);
    const nt_frames *frames = names->frames;

    calls = nt_own_calls(frames, nt_from_awaiting_method(frames, calls));
    for (size_t i = 1; i < calls.depth; i++) {
        const nt_function *function = nt_function_of(frames, calls.frames[i]);

        if (!is_machinery(function) &&
            !starts_machine(function, nt_function_of(frames, chains->calls[depth - 1])))
            depth = push(chains, depth, calls.frames[i]);
    }
    return depth;
}

nt_calls nt_await_chain_calls(nt_await_chains *chains, uint32_t chain, nt_address_names *names)
{
    nt_await_link link;
    size_t depth = 0;

    do {
        nt_event_frames numbers;
        nt_calls calls;

        memcpy(&link, chains->links.items[chain].bytes, sizeof(link));
        calls = nt_event_stack_calls(&chains->places, link.place, names, numbers);
        calls = nt_from_awaiting_method(names->frames, calls);
        depth =
            push(chains, depth,
                 calls.depth ? calls.frames[0] : nt_frame_placeholder(names->frames, NT_UNNAMED));
        chain = link.outer;
    } while (chain != NT_NO_CHAIN);
    if (link.birth != NT_NO_CHAIN)
        depth = push_callers(chains, depth, link.birth, names);
    return (nt_calls){chains->calls, depth};
}

void nt_await_chains_free(nt_await_chains *chains)
{
    nt_event_stacks_free(&chains->places);
    nt_event_stacks_free(&chains->stacks);
    nt_pool_free(&chains->links);
    free(chains->calls);
    *chains = (nt_await_chains){0};
}
