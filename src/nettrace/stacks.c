#include "stacks.h"

#include "ntrace/nettrace/decoder.h"

static nt_stored_stack *place_for(nt_stacks *stacks, uint32_t id)
{
    if (!stacks->count)
        stacks->first_id = id;
    if (id - stacks->first_id < stacks->run)
        return &stacks->items[id - stacks->first_id];
    if (id - stacks->first_id == stacks->count && stacks->run == stacks->count)
        stacks->run++;
    else
        *nt_map_at(&stacks->others, id) = stacks->count + 1;
    NT_GROW(stacks->items, stacks->count + 1, stacks->capacity);
    return &stacks->items[stacks->count++];
}

static void keep(nt_stacks *stacks, uint32_t id, nt_cursor frames, uint32_t pointer_size)
{
    size_t depth = nt_cursor_left(&frames) / pointer_size;
    uint64_t *out;

    *place_for(stacks, id) = (nt_stored_stack){{.depth = (uint32_t)depth}, stacks->frame_count};
    NT_GROW(stacks->frames, stacks->frame_count + depth, stacks->frame_capacity);
    out = stacks->frames + stacks->frame_count;
    stacks->frame_count += depth;
    /* Over a cursor of a fixed length the compiler drops the checks, which took most of the time.
     */
    for (size_t i = 0; i < depth && pointer_size == 8; i++)
        out[i] = nt_take_u64(&(nt_cursor){frames.at + 8 * i, frames.at + 8 * i + 8});
    for (size_t i = 0; i < depth && pointer_size != 8; i++)
        out[i] = nt_take_u32(&frames);
}

static size_t memory_of(const nt_stacks *stacks)
{
    return stacks->count * sizeof(*stacks->items) + stacks->frame_count * sizeof(*stacks->frames) +
           stacks->others.count * 4 * sizeof(nt_map_entry);
}

int nt_stacks_define(nt_stacks *stacks, nt_cursor block, uint32_t pointer_size, nt_error *error)
{
    uint32_t id = nt_take_u32(&block);

    for (uint32_t count = nt_take_u32(&block); count && !block.failed; count--, id++) {
        nt_cursor frames = nt_take_cursor(&block, nt_take_u32(&block));

        if (!stacks || !id)
            continue;
        keep(stacks, id, frames, pointer_size);
        if (memory_of(stacks) > NT_MAX_STACKS)
            return nt_fail(error, NT_E_LIMIT,
                           "its stacks between two sequence points pass the limit of %d MB",
                           NT_MAX_STACKS >> 20);
    }
    if (block.failed || nt_cursor_left(&block))
        return nt_fail(error, NT_E_DAMAGED, "a block of stacks is malformed");
    return 0;
}

void nt_stacks_visit(nt_cursor block, uint32_t pointer_size,
                     void (*visit)(void *context, uint64_t address), void *context)
{
    nt_take(&block, 8); /* the first id, and the count */
    while (nt_cursor_left(&block)) {
        nt_cursor frames = nt_take_cursor(&block, nt_take_u32(&block));

        while (nt_cursor_left(&frames) >= pointer_size)
            visit(context, pointer_size == 8 ? nt_take_u64(&frames) : nt_take_u32(&frames));
    }
}

bool nt_stacks_would_redefine(const nt_stacks *stacks, nt_cursor block)
{
    uint32_t id = nt_take_u32(&block), count = nt_take_u32(&block);

    if (count > nt_cursor_left(&block) / 4)
        return false; /* it is malformed, and defines nothing that lasts */
    for (; count; count--, id++)
        if (id - stacks->first_id < stacks->run || nt_map_get(&stacks->others, id))
            return true;
    return false;
}

void nt_stacks_forget_ids(nt_stacks *stacks)
{
    stacks->run = 0;
    nt_map_free(&stacks->others);
}

void nt_stacks_clear(nt_stacks *stacks)
{
    nt_stacks_forget_ids(stacks);
    stacks->count = stacks->frame_count = 0;
}

void nt_stacks_free(nt_stacks *stacks)
{
    free(stacks->items);
    free(stacks->frames);
    nt_map_free(&stacks->others);
}
