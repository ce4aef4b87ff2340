#include "code_window.h"

#include "instruction.h"
#include "library.h"
#include "ntrace/os/file.h"

void nt_code_window_open(nt_code_window *window, const nt_mappings *mappings)
{
    char *path = nt_format("/proc/%d/mem", (int)mappings->pid);

    *window = (nt_code_window){mappings, nt_file_open(path, UV_FS_O_RDONLY), -1};
    free(path);
}

void nt_code_window_close(nt_code_window *window)
{
    nt_file_close(window->memory);
    nt_file_close(window->file);
}

static size_t read_from(nt_code_window *window, uv_file file, uint64_t offset)
{
    int64_t got = file < 0 || offset >= INT64_MAX
                      ? 0
                      : nt_file_read(file, window->bytes, sizeof(window->bytes), (int64_t)offset);

    return (size_t)NT_MAX(got, 0);
}

/*
 * Yama may deny the memory of a process that is no descendant. But precompiled code is in its
 * assembly, and since .NET 7 the JIT's is in a file too, which the runtime maps twice.
 */
static size_t read_mapped_file(nt_code_window *window, const nt_mapping *mapping)
{
    if (window->inode != mapping->inode) {
        nt_file_close(window->file);
        window->file = nt_open_mapped_file(window->mappings->pid, mapping);
        window->inode = mapping->inode;
    }
    return read_from(window, window->file, mapping->offset + (window->start - mapping->start));
}

nt_cursor nt_code_window_read(void *context, uint64_t address)
{
    nt_code_window *window = context;
    uint64_t offset = address - window->start;

    if (offset >= window->length || offset + NT_LONGEST_INSTRUCTION > sizeof(window->bytes)) {
        const nt_mapping *mapping = nt_mappings_find(window->mappings, address);

        offset = 0;
        window->start = address;
        window->length = mapping ? read_from(window, window->memory, address) : 0;
        if (mapping && !window->length)
            window->length = read_mapped_file(window, mapping);
    }
    return nt_cursor_over(window->bytes + offset, window->length - (size_t)offset);
}
