/*
 * Gives stacks the callers that they lack: the roots that the runtime cut off, and the methods that
 * await one which a pool thread has resumed. It adds only what all the evidence agrees on, and
 * always with a frame that says so.
 */
#ifndef NT_PROFILE_READ_STACKS_CALLERS_H
#define NT_PROFILE_READ_STACKS_CALLERS_H

#include "rows.h"

/* Start with `frames`, which it borrows, and zero for the rest. */
typedef struct {
    nt_frames *frames;

    nt_pool known;   /* of frames */
    nt_map awaiters; /* by the function of a state machine: its callers in `known`, + 1 */
    uint32_t *calls;
    size_t call_capacity;
} nt_callers;

/* Takes a chain of awaits as evidence of who awaits its innermost method. */
void nt_callers_learn(nt_callers *callers, nt_calls chain);

/* Adds the longer stacks to `stacks`, and points the rows at them. */
void nt_callers_add(nt_callers *callers, nt_row *rows, size_t count, nt_pool *stacks);

void nt_callers_free(nt_callers *callers);

#endif
