/* What an `await` can wait for, and the async methods that do. */
#ifndef NT_INSPECT_AWAITABLES_H
#define NT_INSPECT_AWAITABLES_H

#include "look.h"

#define NT_STATE_MACHINE_BOX \
    "System.Runtime.CompilerServices.AsyncTaskMethodBuilder`1+AsyncStateMachineBox"
#define NT_RUNTIME_ASYNC_TASK "System.Runtime.CompilerServices.AsyncHelpers+RuntimeAsyncTask"

/* A node that waits for an object, unless a task turns out to list it as a continuation. */
typedef struct {
    uint32_t node;
    uint64_t object; /* 0 if it has none to wait for */
} nt_lead;

/* Starts as {look}. */
typedef struct {
    nt_look *look;
    nt_lead *leads;
    size_t lead_count, lead_capacity;
    nt_map running;   /* each address by which a stack may know running work, to its node + 1 */
    nt_map innermost; /* a task of runtime-async to the node + 1 of its innermost call */
    nt_map readers;   /* a method table to its row + 1 */
    nt_map frames;    /* a state machine's table and state, to the frame + 1 */
    nt_map sources;   /* a task to its TaskCompletionSource */
} nt_awaitables;

/* NT_NO_NODE if it has ended, or is no object. It adds leads, and follows none. */
uint32_t nt_node_of_awaitable(nt_awaitables *self, uint64_t object);

/* The state machine in the box of an async method; nothing for any other object. */
nt_instance nt_machine_in(nt_clr *clr, uint64_t object);

/* Where a suspended call of runtime-async is in its code; 0 for any other object. */
uint64_t nt_code_of_call(nt_clr *clr, uint64_t call);

void nt_awaitables_free(nt_awaitables *self);

#endif
