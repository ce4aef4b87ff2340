#include "ntrace/native/exports.h"

#include <string.h>

#include "library.h"
#include "ntrace/base/text.h"
#include "ntrace/os/file.h"
#include "ntrace/os/process.h"
#include "pe.h"

struct nt_exports {
    nt_elf *elf; /* or else */
    nt_pe *pe;
    uint64_t shift; /* from the file's addresses to the process's */
    char *path;
};

typedef struct {
    uv_pid_t pid;
    nt_process_memory *memory;
    char *executable;
    nt_exports *found;
} runtime_search;

static void try_mapping(void *context, const nt_mapping *mapping)
{
    runtime_search *search = context;
    char *path = nt_strndup(mapping->path, nt_mapped_path_length(mapping->path));
    const char *name = nt_path_name(path);
    bool is_library = strcmp(name, "libcoreclr.so") == 0 || nt_same_word(name, "coreclr.dll");
    bool is_program = search->executable &&
                      strcmp(nt_path_name(mapping->path), nt_path_name(search->executable)) == 0;
    nt_exports *one;

    if (search->found || !(is_library || is_program)) {
        free(path);
        return;
    }
    one = nt_alloc(1, sizeof(*one));
    *one = (nt_exports){.shift = mapping->start - mapping->offset, path};
    one->elf = nt_open_mapped_code(search->pid, mapping, &one->shift);
    if (!one->elf)
        one->pe = nt_pe_open((nt_far_bytes){nt_read_far, search->memory, one->shift});
    if ((one->elf || one->pe) && (is_library || nt_export_address(one, "DotNetRuntimeInfo")))
        search->found = one;
    else
        nt_exports_free(one);
}

nt_exports *nt_exports_of_runtime(uv_pid_t pid, nt_process_memory *memory)
{
    runtime_search search = {pid, memory, nt_process_executable(pid)};

    nt_each_mapping(pid, NT_MAY_RUN, try_mapping, &search);
    free(search.executable);
    return search.found;
}

void nt_exports_free(nt_exports *exports)
{
    if (!exports)
        return;
    nt_elf_free(exports->elf);
    nt_pe_free(exports->pe);
    free(exports->path);
    free(exports);
}

bool nt_exports_are_for_windows(const nt_exports *exports)
{
    return exports->pe;
}

uint64_t nt_export_address(nt_exports *exports, const char *symbol)
{
    uint64_t address =
        exports->pe ? nt_pe_export(exports->pe, symbol) : nt_elf_export(exports->elf, symbol);

    return address ? address + exports->shift : 0;
}

static unsigned stamped_major(const nt_elf *elf)
{
    nt_range data = nt_elf_section(elf, ".data");
    nt_buf bytes = {0};
    nt_cursor rest = nt_elf_read(elf, data.start, NT_MIN(data.size, 1 << 20), &bytes);
    const char *version = NULL;
    unsigned major;

    for (; !version && nt_cursor_left(&rest); nt_take(&rest, 1))
        version = *rest.at == '@' ? nt_skip_prefix((const char *)rest.at, "@(#)Version ") : NULL;
    major = version ? (unsigned)strtoul(version, NULL, 10) : 0;
    nt_buf_free(&bytes);
    return major;
}

unsigned nt_exports_major(nt_exports *exports)
{
    return exports->pe ? nt_pe_major(exports->pe) : stamped_major(exports->elf);
}

const char *nt_exports_path(const nt_exports *exports)
{
    return exports->path;
}
