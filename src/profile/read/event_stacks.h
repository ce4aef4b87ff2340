/* The stacks of events that a collector will list by place, kept until the names arrive. */
#ifndef NT_PROFILE_READ_EVENT_STACKS_H
#define NT_PROFILE_READ_EVENT_STACKS_H

#include "ntrace/profile/address_names.h"

/* {0} is empty. */
typedef struct {
    nt_pool stacks;
    uint64_t *timestamps; /* of each one's first event */
    size_t capacity;
    size_t bytes;
} nt_event_stacks;

/* Room for a named stack. */
typedef uint32_t nt_event_frames[NT_RUNTIME_DEPTH + 1];

/*
 * Numbers the innermost `depth` frames, from 0. As the table fills up, new stacks are kept less
 * deep, and in the end share an empty one.
 */
uint32_t nt_event_stack_add(nt_event_stacks *stacks, const nt_event *event, size_t depth);

/* Names a stack into `frames`, which the result borrows. It is never empty. */
nt_calls nt_event_stack_calls(const nt_event_stacks *stacks, uint32_t number,
                              nt_address_names *names, nt_event_frames frames);

/* Returns the frame of the stack's most telling call. */
uint32_t nt_event_stack_frame(const nt_event_stacks *stacks, uint32_t number,
                              nt_address_names *names);

void nt_event_stacks_free(nt_event_stacks *stacks); /* leaves it empty */

#endif
