#include "ntrace/native/exports.h"

#include <string.h>

#include "library.h"
#include "ntrace/base/text.h"
#include "ntrace/os/file.h"
#include "ntrace/os/process.h"

struct nt_exports {
    nt_elf *elf;
    uint64_t shift; /* from the file's addresses to the process's */
    char *path;
};

typedef struct {
    uv_pid_t pid;
    char *executable;
    nt_exports *found;
} runtime_search;

static void try_mapping(void *context, const nt_mapping *mapping)
{
    runtime_search *search = context;
    nt_exports one = {.path = nt_strndup(mapping->path, nt_mapped_path_length(mapping->path))};
    bool is_library = strcmp(nt_path_name(one.path), "libcoreclr.so") == 0;
    bool is_program = search->executable && strcmp(mapping->path, search->executable) == 0;

    if (!search->found && (is_library || is_program))
        one.elf = nt_open_mapped_code(search->pid, mapping, &one.shift);
    if (one.elf && (is_library || nt_elf_export(one.elf, "DotNetRuntimeInfo"))) {
        search->found = nt_alloc(1, sizeof(one));
        *search->found = one;
    } else {
        nt_elf_free(one.elf);
        free(one.path);
    }
}

nt_exports *nt_exports_of_runtime(uv_pid_t pid)
{
    runtime_search search = {pid, nt_process_executable(pid)};

    nt_each_mapping(pid, NT_MAY_RUN, try_mapping, &search);
    free(search.executable);
    return search.found;
}

void nt_exports_free(nt_exports *exports)
{
    if (!exports)
        return;
    nt_elf_free(exports->elf);
    free(exports->path);
    free(exports);
}

uint64_t nt_export_address(nt_exports *exports, const char *symbol)
{
    uint64_t address = nt_elf_export(exports->elf, symbol);

    return address ? address + exports->shift : 0;
}

unsigned nt_exports_major(nt_exports *exports)
{
    nt_range data = nt_elf_section(exports->elf, ".data");
    nt_buf bytes = {0};
    nt_cursor rest = nt_elf_read(exports->elf, data.start, NT_MIN(data.size, 1 << 20), &bytes);
    const char *version = NULL;
    unsigned major;

    for (; !version && nt_cursor_left(&rest); nt_take(&rest, 1))
        version = *rest.at == '@' ? nt_skip_prefix((const char *)rest.at, "@(#)Version ") : NULL;
    major = version ? (unsigned)strtoul(version, NULL, 10) : 0;
    nt_buf_free(&bytes);
    return major;
}

const char *nt_exports_path(const nt_exports *exports)
{
    return exports->path;
}
