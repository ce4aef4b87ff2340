#include "mappings.h"

#include <string.h>

#include "ntrace/os/file.h"

enum {
    READ_SIZE = 16 << 10
};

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

/* "7f10000-7f20000 r-xp 00026000 fe:00 1234    /usr/lib/libc.so.6" */
static bool parse_line(char *line, nt_mapping *mapping)
{
    mapping->start = strtoull(line, &line, 16);
    mapping->end = strtoull(line + (*line == '-'), &line, 16);
    if (strlen(line) < 6 || line[3] != 'x')
        return false;
    mapping->offset = strtoull(line + 6, &line, 16);
    line += strspn(line, " ");
    mapping->inode = strtoull(line + strcspn(line, " "), &line, 10);
    mapping->path = line + strspn(line, " ");
    return mapping->start < mapping->end;
}

void nt_each_mapping(uv_pid_t pid, void (*visit)(void *context, const nt_mapping *mapping),
                     void *context)
{
    char *path = nt_format("/proc/%d/maps", (int)pid);
    uv_file file = nt_file_open(path, UV_FS_O_RDONLY);
    nt_buf text = {0};
    nt_mapping mapping;
    int64_t got;

    while (file >= 0 &&
           (got = nt_file_read(file, nt_buf_reserve(&text, READ_SIZE), READ_SIZE, NT_HERE)) > 0) {
        char *line = text.data;

        nt_buf_resize(&text, text.length + (size_t)got);
        for (char *end; (end = strchr(line, '\n')) != NULL; line = end + 1) {
            *end = '\0';
            if (parse_line(line, &mapping))
                visit(context, &mapping);
        }
        nt_buf_consume(&text, (size_t)(line - text.data));
    }
    nt_file_close(file);
    nt_buf_free(&text);
    free(path);
}
