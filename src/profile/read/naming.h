/* Turns rows whose stacks are addresses into batches whose stacks are frames. */
#ifndef NT_PROFILE_READ_NAMING_H
#define NT_PROFILE_READ_NAMING_H

#include "ntrace/profile/address_names.h"

#include "address_rows.h"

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

#endif
