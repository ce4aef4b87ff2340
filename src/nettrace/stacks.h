/* The stacks that a trace has defined since its last sequence point. */
#ifndef NT_NETTRACE_STACKS_H
#define NT_NETTRACE_STACKS_H

#include "ntrace/base/cursor.h"
#include "ntrace/base/error.h"
#include "ntrace/base/map.h"
#include "ntrace/nettrace/event.h"

typedef struct {
    nt_stack stack;
    size_t first_frame; /* an index, since the frames move as they grow */
} nt_stored_stack;

/* {0} has none. */
typedef struct {
    nt_stored_stack *items;
    size_t count, capacity;
    uint64_t *frames;
    size_t frame_count, frame_capacity;
    uint32_t first_id; /* runtimes count up from here, so `run` items need no look-up */
    size_t run;
    nt_map others; /* id to index + 1 */
} nt_stacks;

/* Checks the content of a block of stacks, and keeps them unless `stacks` is NULL. */
int nt_stacks_define(nt_stacks *stacks, nt_cursor block, uint32_t pointer_size, nt_error *error);

void nt_stacks_visit(nt_cursor block, uint32_t pointer_size,
                     void (*visit)(void *context, uint64_t address), void *context);

/* Whether a block of stacks has an id that is in use. */
bool nt_stacks_would_redefine(const nt_stacks *stacks, nt_cursor block);

/* Valid until the next change. NULL for a stack that is empty or not defined. */
static inline nt_stack *nt_stacks_find(nt_stacks *stacks, uint32_t id)
{
    size_t index = id - stacks->first_id;
    nt_stored_stack *item;

    if (index >= stacks->run) {
        index = stacks->others.count ? (size_t)nt_map_get(&stacks->others, id) : 0;
        if (!index--)
            return NULL;
    }
    item = &stacks->items[index];
    if (!item->stack.depth)
        return NULL;
    item->stack.frames = stacks->frames + item->first_frame;
    return &item->stack;
}

void nt_stacks_forget_ids(nt_stacks *stacks); /* their memory still counts towards the limit */
void nt_stacks_clear(nt_stacks *stacks);
void nt_stacks_free(nt_stacks *stacks);

#endif
