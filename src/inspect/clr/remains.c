/*
 * What can still be read of a process that has gone. Its assemblies are files. The JIT's code, and
 * the runtime's records of modules, types and methods, are in a file too: one in memory, which the
 * runtime maps twice so that no page is both writable and executable. A descriptor keeps that.
 * The rest is lost, so the ranges of code are noted beforehand.
 */
#include <string.h>

#include "ntrace/base/text.h"
#include "ntrace/os/mappings.h"
#include "reader.h"

#define RUNTIME_MEMORY "/memfd:doublemapper"
#define PAGE 4096

struct nt_remains {
    uv_pid_t pid;
    nt_mapping *mappings; /* those of files, by address */
    size_t count, capacity;
    nt_code_range *ranges; /* by address */
    size_t range_count, range_capacity;
    nt_map files; /* an inode to its descriptor + 1, or to 0 if it could not be opened */
};

typedef struct {
    nt_clr *clr;
    struct nt_remains found;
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
    file = NT_MAX(nt_open_mapped_file(remains->pid, &local), -1);
    *nt_map_at(&remains->files, mapping->inode) = (uint64_t)file + 1;
    free(path);
    return file;
}

/* An image is one range. Heaps that lie side by side can share a mapping. */
static void note_ranges(survey *self, const nt_mapping *mapping, bool has_heaps)
{
    struct nt_remains *found = &self->found;
    uint64_t end = has_heaps ? mapping->end : mapping->start + 1;

    for (uint64_t at = mapping->start; at < end; at += PAGE) {
        nt_code_range range;

        if (found->range_count && at < found->ranges[found->range_count - 1].end)
            continue;
        range = nt_range_at(self->clr, at + PAGE - 1);
        if (range.heap_map || range.image)
            NT_APPEND(found->ranges, found->range_count, found->range_capacity, range);
    }
}

static void note_mapping(void *context, const nt_mapping *mapping)
{
    survey *self = context;
    struct nt_remains *found = &self->found;
    bool is_runtimes = nt_skip_prefix(mapping->path, RUNTIME_MEMORY);
    nt_mapping kept = *mapping;

    if (!mapping->inode)
        return;
    kept.path = nt_pool_keep(&self->clr->kept, mapping->path);
    NT_APPEND(found->mappings, found->count, found->capacity, kept);
    if (is_runtimes)
        file_of(self->clr, mapping);
    if (mapping->access & NT_MAY_RUN)
        note_ranges(self, mapping, is_runtimes);
}

static void free_lists(struct nt_remains *remains)
{
    free(remains->mappings);
    free(remains->ranges);
}

void nt_prepare_for_death(nt_clr *clr, uv_pid_t pid)
{
    survey self = {clr, {pid}};

    if (!clr->remains)
        clr->remains = nt_alloc(1, sizeof(*clr->remains));
    clr->remains->pid = pid;
    nt_each_mapping(pid, 0, note_mapping, &self);
    if (!nt_process_memory_is_current(clr->memory)) { /* so the lists may be cut short */
        free_lists(&self.found);
        return;
    }
    self.found.files = clr->remains->files;
    free_lists(clr->remains);
    *clr->remains = self.found;
}

void nt_forget_remains(nt_clr *clr)
{
    nt_map_entry *file;

    if (!clr->remains)
        return;
    for (size_t at = 0; (file = nt_map_next(&clr->remains->files, &at)) != NULL;)
        nt_file_close((uv_file)file->value - 1);
    nt_map_free(&clr->remains->files);
    nt_map_free(&clr->precompiled_rows);
    free_lists(clr->remains);
    free(clr->remains);
}

/* A file may end within its last page, whose rest reads as zeros. */
size_t nt_read_remains(nt_clr *clr, uint64_t address, void *bytes, size_t size)
{
    const struct nt_remains *remains = clr->remains;
    size_t at = 0, done = 0;

    memset(bytes, 0, size);
    NT_SKIP_WHILE(at, remains->count, remains->mappings[at].end <= address);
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

nt_code_range nt_remembered_range(const nt_clr *clr, uint64_t address)
{
    const struct nt_remains *remains = clr->remains;
    size_t at = 0;

    NT_SKIP_WHILE(at, remains->range_count, remains->ranges[at].end <= address);
    return at < remains->range_count && remains->ranges[at].start <= address ? remains->ranges[at]
                                                                             : (nt_code_range){0};
}
