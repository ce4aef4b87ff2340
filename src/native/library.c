#include "library.h"

#include <string.h>

#include "demangle.h"
#include "ntrace/base/text.h"
#include "ntrace/os/file.h"

nt_elf *nt_open_mapped_code(uv_pid_t pid, const nt_mapping *mapping, uint64_t *shift)
{
    uv_file file = nt_open_mapped_file(pid, mapping);
    nt_elf *elf = file < 0 ? NULL : nt_elf_open(file);
    uint64_t half = (mapping->end - mapping->start) / 2, middle;

    /* A mapping begins at a page, perhaps before its segment, but its middle lies within that. */
    if (!elf || !nt_elf_address_of(elf, mapping->offset + half, &middle)) {
        nt_elf_free(elf);
        return NULL;
    }
    *shift = mapping->start + half - middle;
    return elf;
}

/* Takes ownership of `path`. */
static void try_debug_file(nt_library *library, uv_pid_t pid, char *path)
{
    uv_file file = nt_open_file_of(pid, path);
    nt_elf *debug = file < 0 ? NULL : nt_elf_open(file);

    if (debug && !library->debug &&
        strcmp(nt_elf_build_id(debug), nt_elf_build_id(library->elf)) == 0)
        library->debug = debug;
    else
        nt_elf_free(debug);
    free(path);
}

/* Where dotnet-symbol puts one, and where a distribution's packages do. */
static void find_debug_file(nt_library *library, uv_pid_t pid, const char *path)
{
    const char *id = nt_elf_build_id(library->elf);

    if (!*id)
        return;
    try_debug_file(library, pid, nt_format("%s.dbg", path));
    try_debug_file(library, pid, nt_format("/usr/lib/debug/.build-id/%.2s/%s.debug", id, id + 2));
}

static nt_library *find_known(nt_list *known, const uv_stat_t *identity)
{
    NT_LIST_EACH (link, known) {
        nt_library *library = NT_OWNER(link, nt_library, link);

        if (library->identity.st_dev == identity->st_dev &&
            library->identity.st_ino == identity->st_ino &&
            library->identity.st_mtim.tv_sec == identity->st_mtim.tv_sec &&
            library->identity.st_mtim.tv_nsec == identity->st_mtim.tv_nsec)
            return library;
    }
    return NULL;
}

nt_library *nt_library_hold(nt_list *known, uv_pid_t pid, const nt_mapping *mapping)
{
    uv_stat_t identity = {0};
    /* The JIT's code is no library, and its file would be sought among all descriptors. */
    bool is_jitted = nt_skip_prefix(mapping->path, "/memfd:doublemapper") != NULL;
    uv_file file = is_jitted ? UV_ENOENT : nt_open_mapped_file(pid, mapping);
    nt_library *library;
    nt_elf *elf = NULL;

    if (file >= 0) {
        nt_file_fstat(file, &identity);
        elf = nt_elf_open(file);
    } else if (strcmp(mapping->path, "[vdso]") == 0) {
        elf = nt_elf_over(nt_perf_vdso());
    }
    if (!elf)
        return NULL;
    library = find_known(known, &identity);
    if (library) {
        nt_elf_free(elf);
    } else {
        library = nt_alloc(1, sizeof(*library));
        *library = (nt_library){.identity = identity, .elf = elf, .frames = nt_eh_frame_new(elf)};
        nt_list_add(known, &library->link);
        find_debug_file(library, pid, mapping->path);
    }
    library->users++;
    return library;
}

void nt_library_drop(nt_library *library)
{
    if (!library || --library->users)
        return;
    nt_list_remove(&library->link);
    nt_eh_frame_free(library->frames);
    nt_elf_free(library->debug);
    nt_elf_free(library->elf);
    free(library);
}

char *nt_library_function(const nt_library *library, uint64_t address, nt_range *range)
{
    nt_buf symbol = {0};
    nt_range found;
    char *name = NULL;

    if (nt_elf_symbol(library->debug ? library->debug : library->elf, address, &found, &symbol))
        name = nt_demangle(nt_buf_text(&symbol));
    else
        nt_range_narrow(range, nt_eh_frame_function(library->frames, address), address);
    nt_range_narrow(range, found, address);
    nt_buf_free(&symbol);
    return name;
}
