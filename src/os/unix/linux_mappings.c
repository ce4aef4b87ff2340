/* Mappings on Linux, from /proc. */
#include <inttypes.h>
#include <string.h>

#include "ntrace/os/file.h"
#include "ntrace/os/mappings.h"

enum {
    READ_SIZE = 16 << 10
};

/* "7f10000-7f20000 r-xp 00026000 fe:00 1234    /usr/lib/libc.so.6" */
static bool parse_line(char *line, nt_mapping *mapping)
{
    mapping->start = strtoull(line, &line, 16);
    mapping->end = strtoull(line + (*line == '-'), &line, 16);
    if (strlen(line) < 6)
        return false;
    mapping->access = (line[1] == 'r' ? NT_MAY_READ : 0U) | (line[2] == 'w' ? NT_MAY_WRITE : 0U) |
                      (line[3] == 'x' ? NT_MAY_RUN : 0U);
    mapping->offset = strtoull(line + 6, &line, 16);
    line += strspn(line, " ");
    mapping->inode = strtoull(line + strcspn(line, " "), &line, 10);
    mapping->path = line + strspn(line, " ");
    return mapping->start < mapping->end;
}

void nt_each_mapping(uv_pid_t pid, unsigned access, nt_mapping_visitor *visit, void *context)
{
    char *path = nt_format("/proc/%d/maps", pid);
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
            if (parse_line(line, &mapping) && (mapping.access & access) == access)
                visit(context, &mapping);
        }
        nt_buf_consume(&text, (size_t)(line - text.data));
    }
    nt_file_close(file);
    nt_buf_free(&text);
    free(path);
}

size_t nt_mapped_path_length(const char *path)
{
    static const char deleted[] = " (deleted)";

    return strlen(path) - (nt_has_suffix(path, deleted) ? strlen(deleted) : 0);
}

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
    char *folder = nt_format("/proc/%d/fd", pid);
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
    file = open_checked(nt_format("/proc/%d/root%s", pid, mapping->path), mapping->inode);
    if (file < 0) /* The process may have gone. */
        file = open_checked(nt_strdup(mapping->path), mapping->inode);
    if (file < 0) /* The file may have been replaced; only root can reach it this way. */
        file = open_checked(
            nt_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start, mapping->end),
            mapping->inode);
    return file;
}

uv_file nt_open_file_of(uv_pid_t pid, const char *path)
{
    return open_checked(nt_format("/proc/%d/root%s", pid, path), 0);
}
