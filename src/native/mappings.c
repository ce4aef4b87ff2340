#include "mappings.h"

#include <string.h>

void nt_mappings_free(nt_mappings *mappings)
{
    free(mappings->items);
    nt_pool_free(&mappings->paths);
}

/* The index of the first that ends above `address`. */
static size_t first_beyond(const nt_mappings *mappings, uint64_t address)
{
    size_t low = 0;

    NT_SKIP_WHILE(low, mappings->count, mappings->items[low].end <= address);
    return low;
}

const nt_mapping *nt_mappings_find(const nt_mappings *mappings, uint64_t address)
{
    size_t index = first_beyond(mappings, address);

    return index < mappings->count && mappings->items[index].start <= address
               ? &mappings->items[index]
               : NULL;
}

static bool is_same_code(const nt_mapping *a, const nt_mapping *b)
{
    return a->inode == b->inode && (!a->inode || a->start - a->offset == b->start - b->offset);
}

bool nt_mappings_add(nt_mappings *mappings, const nt_mapping *added)
{
    size_t first = first_beyond(mappings, added->start), end = first, count = 0;
    uint32_t path = nt_intern_text(&mappings->paths, added->path);
    nt_mapping pieces[3], *items;
    bool displaced = false;

    NT_GROW(mappings->items, mappings->count + 2, mappings->capacity);
    items = mappings->items;
    for (; end < mappings->count && items[end].start < added->end; end++)
        displaced |= !is_same_code(&items[end], added);
    if (end > first && items[first].start < added->start) {
        pieces[count] = items[first];
        pieces[count++].end = added->start;
    }
    pieces[count] = *added;
    pieces[count++].path = nt_pool_text(&mappings->paths, path);
    if (end > first && items[end - 1].end > added->end) {
        pieces[count] = items[end - 1];
        pieces[count].offset += added->end - pieces[count].start;
        pieces[count++].start = added->end;
    }
    memmove(items + first + count, items + end, (mappings->count - end) * sizeof(*items));
    memcpy(items + first, pieces, count * sizeof(*items));
    mappings->count = mappings->count - (end - first) + count;
    return displaced;
}
