/* Turns rows whose stacks are addresses into batches whose stacks are frames. */
#ifndef NT_PROFILE_READ_STACKS_STORE_H
#define NT_PROFILE_READ_STACKS_STORE_H

#include "ntrace/profile/address_names.h"

#include "rows.h"

/* Start with the first four, which it borrows, and zero for the rest. */
typedef struct {
    nt_address_rows *rows;
    nt_address_names *names;
    const nt_trace_header *header;
    bool rows_have_lines;

    bool is_steady; /* the owner knows that no name of the rows varies, which saves looking */

    /* The frames of the thread samples so far, or else of the CPU samples, and how many have names.
     */
    uint64_t frame_count, named_count;

    struct nt_named_address *addresses; /* by index, as far as they are known */
    size_t address_count, address_capacity;
    uint32_t *calls;
    size_t call_capacity;
} nt_naming;

/* Whether the method at one of the rows' addresses changed with time, which a row may hide. */
bool nt_naming_is_ambiguous(const nt_naming *naming);

/*
 * Names a stack of `rows` as it was at `time`, with its lines. `running` says that it was sampled
 * in managed code. The result lasts until the next call.
 */
nt_calls nt_name_stack(nt_naming *naming, const char *bytes, size_t length, uint64_t time,
                       bool running);

/*
 * Names the rows from `first` on in place, until their stacks take `budget` bytes of the pool
 * `stacks`. Returns how many those are, which is at least one.
 */
size_t nt_name_rows(nt_naming *naming, size_t first, size_t budget, nt_pool *stacks);

void nt_naming_free(nt_naming *naming);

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
