/*
 * Gives stacks the callers that they lack: the roots that the runtime cut off, and the methods that
 * await one which a pool thread has resumed. It adds only what all the evidence agrees on, and
 * always with a frame that says so.
 */
#ifndef NT_PROFILE_READ_MENDING_H
#define NT_PROFILE_READ_MENDING_H

#include "ntrace/profile/rows.h"

#include "await_chains.h"

/* Start with `frames`, which it borrows, and zero for the rest. */
typedef struct {
    nt_frames *frames;

    nt_pool known;   /* of frames */
    nt_map awaiters; /* by the function of a state machine: its callers in `known`, + 1 */
    uint32_t *calls;
    size_t call_capacity;
} nt_mending;

void nt_mending_learn(nt_mending *mending, nt_await_chains *chains, nt_address_names *names);

/* Adds the mended stacks to `stacks`, and points the rows at them. */
void nt_mend(nt_mending *mending, nt_row *rows, size_t count, nt_pool *stacks);

void nt_mending_free(nt_mending *mending);

#endif
