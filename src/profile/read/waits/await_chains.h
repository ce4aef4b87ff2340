/*
 * Who awaits whom. A suspended method is on no thread's stack, so its callers are known only from
 * their own awaits. A chain is an await's place in the code, and the chain that awaits its method.
 */
#ifndef NT_PROFILE_READ_WAITS_AWAIT_CHAINS_H
#define NT_PROFILE_READ_WAITS_AWAIT_CHAINS_H

#include "../stacks/store.h"

#define NT_NO_CHAIN UINT32_MAX

typedef struct {
    uint32_t place; /* in `places` */
    uint32_t outer; /* a chain, or NT_NO_CHAIN if no await of its method's task was seen */
    uint32_t birth; /* without one: its method's first await, in `stacks`, which has the callers */
} nt_await_link;

/* {0} is empty. */
typedef struct {
    nt_event_stacks places, stacks;
    nt_pool links;
    uint32_t *calls;
    size_t call_capacity;
} nt_await_chains;

/* Returns the chain's number, from 0. Past a limit, new chains have only their innermost link. */
uint32_t nt_await_chain_add(nt_await_chains *chains, nt_await_link link);

/* Leaves out the calls of an await's stack that lie within the method that awaits. */
nt_calls nt_from_awaiting_method(const nt_frames *frames, nt_calls calls);

/* Names a chain as a stack. The result lasts until the next call. */
nt_calls nt_await_chain_calls(nt_await_chains *chains, uint32_t chain, nt_address_names *names);

void nt_await_chains_free(nt_await_chains *chains); /* leaves it empty */

#endif
