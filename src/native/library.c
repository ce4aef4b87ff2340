#include "library.h"

#include <inttypes.h>
#include <string.h>

#include "demangle.h"
#include "ntrace/os/file.h"

static bool is_wanted(const uv_stat_t *status, uint64_t inode)
{
    return nt_is_regular(status) && (!inode || status->st_ino == inode);
}

/*
 * Takes ownership of `path`. With an `inode` of 0 any regular file will do; a device or a FIFO is
 * never opened. Devices are not compared, since overlayfs and btrfs report other ones than a
 * mapping has.
 */
static uv_file open_checked(char *path, uint64_t inode)
{
    uv_stat_t status;
    uv_file file = UV_ENOENT;

    if (nt_file_stat(path, &status) == 0 && is_wanted(&status, inode))
        file = nt_file_open(path, UV_FS_O_RDONLY | UV_FS_O_NONBLOCK);
    if (file >= 0 && (nt_file_fstat(file, &status) != 0 || !is_wanted(&status, inode))) {
        nt_file_close(file);
        file = UV_ENOENT;
    }
    free(path);
    return file;
}

/* A file that has no name any more, such as the memory of the JIT's code, may still be open. */
static uv_file open_among_descriptors(uv_pid_t pid, uint64_t inode)
{
    char *folder = nt_format("/proc/%d/fd", (int)pid);
    nt_strings names = {0};
    uv_file file = UV_ENOENT;

    nt_folder_list(folder, &names);
    for (size_t i = 0; i < names.count && file < 0; i++)
        file = open_checked(nt_path_join(folder, names.items[i]), inode);
    nt_strings_free(&names);
    free(folder);
    return file;
}

uv_file nt_open_mapped_file(uv_pid_t pid, const nt_mapping *mapping)
{
    uv_file file;

    if (!mapping->inode)
        return UV_ENOENT;
    if (nt_skip_prefix(mapping->path, "/memfd:"))
        return open_among_descriptors(pid, mapping->inode);
    file = open_checked(nt_format("/proc/%d/root%s", (int)pid, mapping->path), mapping->inode);
    if (file < 0) /* The process may have gone. */
        file = open_checked(nt_strdup(mapping->path), mapping->inode);
    if (file < 0) /* The file may have been replaced; only root can reach it this way. */
        file = open_checked(nt_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, (int)pid,
                                      mapping->start, mapping->end),
                            mapping->inode);
    return file;
}

/* Takes ownership of `path`. */
static void try_debug_file(nt_library *library, char *path)
{
    uv_file file = open_checked(path, 0);
    nt_elf *debug = file < 0 ? NULL : nt_elf_open(file);

    if (debug && !library->debug &&
        strcmp(nt_elf_build_id(debug), nt_elf_build_id(library->elf)) == 0)
        library->debug = debug;
    else
        nt_elf_free(debug);
}

/* Where dotnet-symbol puts one, and where a distribution's packages do. */
static void find_debug_file(nt_library *library, uv_pid_t pid, const char *path)
{
    const char *id = nt_elf_build_id(library->elf);

    if (!*id)
        return;
    try_debug_file(library, nt_format("/proc/%d/root%s.dbg", (int)pid, path));
    try_debug_file(library, nt_format("/proc/%d/root/usr/lib/debug/.build-id/%.2s/%s.debug",
                                      (int)pid, id, id + 2));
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
    uv_file file = nt_open_mapped_file(pid, mapping);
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

/* A damaged file may give a range that does not hold the address. */
static void narrow(nt_range *range, nt_range other, uint64_t address)
{
    uint64_t before, after;

    if (address - other.start >= other.size)
        return;
    before = NT_MIN(address - range->start, address - other.start);
    after = NT_MIN(range->start + range->size - address, other.start + other.size - address);
    *range = (nt_range){address - before, before + after};
}

char *nt_library_function(const nt_library *library, uint64_t address, nt_range *range)
{
    nt_buf symbol = {0};
    nt_range found;
    char *name = NULL;

    if (nt_elf_symbol(library->debug ? library->debug : library->elf, address, &found, &symbol))
        name = nt_demangle(nt_buf_text(&symbol));
    else
        narrow(range, nt_eh_frame_function(library->frames, address), address);
    narrow(range, found, address);
    nt_buf_free(&symbol);
    return name;
}

size_t nt_mapped_path_length(const char *path)
{
    static const char deleted[] = " (deleted)";

    return strlen(path) - (nt_has_suffix(path, deleted) ? strlen(deleted) : 0);
}
