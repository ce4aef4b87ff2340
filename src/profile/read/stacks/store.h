/*
 * The stacks of a pass, by number. Names come at the end of a trace, so until then a stack is its
 * code addresses. When the store outgrows the budget it is emptied, but for the stacks that are
 * kept or carried over.
 */
#ifndef NT_PROFILE_READ_STACKS_STORE_H
#define NT_PROFILE_READ_STACKS_STORE_H

#include "ntrace/nettrace/tally.h"
#include "ntrace/profile/address_names.h"

/* Set in a stack's tag if the name of one of its addresses changes with time. */
#define NT_TAG_VARIES (UINT64_C(1) << 63)

/* Start with the first two, which it borrows, and zero for the rest. */
typedef struct {
    nt_address_names *names;
    const nt_trace_header *header;
    bool names_vary;        /* they are known, and some of them change with time */
    bool has_whole_samples; /* they were read from outside, so none is cut at NT_RUNTIME_DEPTH */

    nt_pool stacks, old; /* each a series of LEB128 indexes into `addresses` */
    uint64_t generation; /* how often they have been numbered anew */
    size_t bytes;        /* roughly the memory that emptying it would free */
    struct nt_stored_address *addresses;
    size_t address_count, address_capacity;
    nt_map address_indexes;
    nt_map_entry recent[1024]; /* a cache of address_indexes */

    struct nt_kept_stack *kept;
    size_t kept_capacity, kept_bytes;
    nt_map kept_indexes; /* by a stack's number: its index in `kept` + 1 */

    nt_buf scratch;
    uint32_t *calls;
    size_t call_capacity;
} nt_stack_store;

/*
 * Returns the tag of a stack, which may be NULL, and caches it there. The low 32 bits are the
 * stack's number. Stacks with equal tags are equal.
 */
uint64_t nt_stack_tag(nt_stack_store *store, nt_stack *stack);

/* To empty it: renew it, carry over each number that is still needed, and drop the old stacks. */
void nt_stack_store_renew(nt_stack_store *store);
void nt_stack_carry(nt_stack_store *store, uint32_t *number);
void nt_stack_store_drop_old(nt_stack_store *store);

/*
 * Keeps the event's innermost `depth` frames for the whole pass, under an index that never changes.
 * As kept stacks fill their room, new ones are kept less deep, and in the end share an empty one.
 */
uint32_t nt_stack_keep(nt_stack_store *store, const nt_event *event, size_t depth);

/* The rest needs the names. */

enum {
    NT_MOST_ADDED = 100 /* inlined methods in one stack; the innermost come first */
};

/* Whether the method at one of its addresses changed with time, which a merged row may hide. */
bool nt_stack_store_is_ambiguous(const nt_stack_store *store);

enum {
    NT_NAME_LINES = 1,
    NT_NAME_RUNNING = 2, /* it was sampled in managed code, or by the kernel */
    NT_NAME_KERNEL = 4   /* it is not the runtime's stack, and has none of its oddities */
};

typedef struct {
    nt_calls calls;        /* never empty; they last until the next call */
    uint32_t depth, named; /* how many addresses it had, and how many of those have names */
    bool varies;           /* at another time it may have other names */
} nt_named_sample;

/* Names a sample's stack as it was at `time`. */
nt_named_sample nt_name_sample(nt_stack_store *store, uint32_t number, uint64_t time, unsigned how);

/* Each names a stack of at most NT_RUNTIME_DEPTH, with its lines, into `room`. */
typedef uint32_t nt_event_frames[NT_RUNTIME_DEPTH + NT_MOST_ADDED + 1];
nt_calls nt_name_event(nt_stack_store *store, uint32_t number, uint64_t timestamp,
                       nt_event_frames room);
nt_calls nt_name_kept(nt_stack_store *store, uint32_t index, nt_event_frames room);

void nt_stack_store_free(nt_stack_store *store); /* leaves only the first three */

#endif
