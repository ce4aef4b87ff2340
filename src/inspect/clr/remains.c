/*
 * What can still be read of a process that has gone. Its assemblies are files. The JIT's code, and
 * the runtime's records of modules, types and methods, are in a file too: one in memory, which the
 * runtime maps twice so that no page is both writable and executable. A descriptor keeps that.
 * The rest is lost.
 */
#include <string.h>

#include "ntrace/base/text.h"
#include "reader.h"

struct nt_remains {
    uv_pid_t pid;
    nt_mapping *mappings; /* those of files, by address */
    size_t count;
    nt_map files; /* an inode to its descriptor + 1, or to 0 if it could not be opened */
};

typedef struct {
    nt_clr *clr;
    nt_mapping *mappings;
    size_t count, capacity;
} survey;

static uv_file file_of(nt_clr *clr, const nt_mapping *mapping)
{
    struct nt_remains *remains = clr->remains;
    nt_mapping local = *mapping;
    char *path;
    uv_file file;

    if (nt_map_find(&remains->files, mapping->inode))
        return (uv_file)nt_map_get(&remains->files, mapping->inode) - 1;
    path = nt_local_file(clr->root.path, mapping->path);
    local.path = path ? path : mapping->path;
    file = nt_open_mapped_file(remains->pid, &local);
    file = NT_MAX(file, -1);
    *nt_map_at(&remains->files, mapping->inode) = (uint64_t)file + 1;
    free(path);
    return file;
}

bool nt_is_runtimes_own(const nt_mapping *mapping)
{
    return nt_skip_prefix(mapping->path, "/memfd:doublemapper");
}

static void note_mapping(void *context, const nt_mapping *mapping)
{
    survey *self = context;
    nt_mapping kept = *mapping;

    if (!mapping->inode)
        return;
    kept.path = nt_pool_keep(&self->clr->kept, mapping->path);
    NT_APPEND(self->mappings, self->count, self->capacity, kept);
    if (nt_is_runtimes_own(mapping))
        file_of(self->clr, mapping);
}

const nt_mapping *nt_note_remains(nt_clr *clr, uv_pid_t pid, size_t *count)
{
    survey self = {clr};

    if (!clr->remains)
        clr->remains = nt_alloc(1, sizeof(*clr->remains));
    clr->remains->pid = pid;
    nt_each_mapping(pid, 0, note_mapping, &self);
    clr->is_dead |= !nt_process_memory_is_current(clr->memory);
    if (clr->is_dead) { /* so the list may be cut short */
        free(self.mappings);
    } else {
        free(clr->remains->mappings);
        clr->remains->mappings = self.mappings;
        clr->remains->count = self.count;
    }
    *count = clr->remains->count;
    return clr->remains->mappings;
}

void nt_forget_remains(nt_clr *clr)
{
    nt_map_entry *file;

    if (!clr->remains)
        return;
    for (size_t at = 0; (file = nt_map_next(&clr->remains->files, &at)) != NULL;)
        nt_file_close((uv_file)file->value - 1);
    nt_map_free(&clr->remains->files);
    free(clr->remains->mappings);
    free(clr->remains);
}

static size_t first_mapping_from(const struct nt_remains *remains, uint64_t address)
{
    size_t at = 0;

    NT_SKIP_WHILE(at, remains->count, remains->mappings[at].end <= address);
    return at;
}

bool nt_will_remain(const nt_clr *clr, uint64_t address)
{
    const struct nt_remains *remains = clr->remains;
    size_t at = first_mapping_from(remains, address);

    return at < remains->count && remains->mappings[at].start <= address;
}

/* A file may end within its last page, whose rest reads as zeros. */
size_t nt_read_remains(nt_clr *clr, uint64_t address, void *bytes, size_t size)
{
    const struct nt_remains *remains = clr->remains;
    size_t at = first_mapping_from(remains, address), done = 0;

    memset(bytes, 0, size);
    for (; done < size && at < remains->count && remains->mappings[at].start <= address + done;
         at++) {
        const nt_mapping *mapping = &remains->mappings[at];
        size_t part = (size_t)NT_MIN(size - done, mapping->end - address - done);

        if (nt_file_read(file_of(clr, mapping), (char *)bytes + done, part,
                         (int64_t)(mapping->offset + address + done - mapping->start)) <= 0)
            break;
        done += part;
    }
    return done;
}
