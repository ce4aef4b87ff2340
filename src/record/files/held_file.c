#include "held_file.h"

#include <string.h>

#include "disk.h"
#include "ntrace/base/units.h"
#include "ntrace/os/file.h"

#define STEP (256 * NT_KB)

bool nt_held_file_has_its_start(const nt_held_file *file)
{
    char start[sizeof(file->start)];
    size_t length = (size_t)NT_MIN(file->written, sizeof(start));

    return nt_file_read(file->fd, start, length, 0) == (int64_t)length &&
           memcmp(start, file->start, length) == 0;
}

bool nt_held_file_matches(const nt_held_file *file, const char *path)
{
    nt_held_file other = *file;
    bool matches;

    other.fd = nt_path_is_regular(path) ? nt_file_open(path, UV_FS_O_RDONLY) : -1;
    if (other.fd < 0)
        return false;
    matches = nt_held_file_has_its_start(&other);
    nt_file_close(other.fd);
    return matches;
}

bool nt_held_file_is_at(const nt_held_file *file, const char *path)
{
    uv_stat_t ours, there;

    return !nt_file_fstat(file->fd, &ours) && !nt_file_stat(path, &there) &&
           there.st_ino == ours.st_ino;
}

static int copy_bytes(uv_file from, uv_file to)
{
    char *bytes = nt_alloc(STEP, 1);
    int64_t result = 0, count;

    for (int64_t at = 0; !result && (count = nt_file_read(from, bytes, STEP, at)) != 0; at += count)
        result = count < 0 ? count : nt_file_write(to, bytes, (size_t)count, at);
    free(bytes);
    return (int)result;
}

int nt_held_file_copy(const nt_held_file *file, const char *path)
{
    char *temporary;
    int result;

    /* The job needs the disk more than we do. */
    if (nt_disk_room(nt_disk_of(path), file->written) == NT_ROOM_NONE)
        return UV_ENOSPC;
    nt_folder_make_parent(path);
    temporary = nt_path_temporary(path);
    result = nt_file_open(temporary, UV_FS_O_WRONLY | UV_FS_O_CREAT | UV_FS_O_EXCL);
    if (result >= 0) {
        uv_file copy = result;

        result = copy_bytes(file->fd, copy);
        nt_file_close(copy);
        if (!result)
            result = nt_file_rename(temporary, path);
        if (result)
            nt_file_remove(temporary);
    }
    free(temporary);
    return result;
}

static bool begins_with(uv_file whole, uv_file beginning)
{
    char *ours = nt_alloc(2, STEP), *theirs = ours + STEP;
    int64_t at = 0, count;

    while ((count = nt_file_read(beginning, theirs, STEP, at)) > 0 &&
           nt_file_read(whole, ours, (size_t)count, at) == count &&
           memcmp(ours, theirs, (size_t)count) == 0)
        at += count;
    free(ours);
    return count == 0;
}

/* One that is locked is another session's, even while it is empty. */
static bool is_earlier_state(const nt_held_file *file, const char *path)
{
    uv_file other = nt_path_is_regular(path) ? nt_file_open(path, UV_FS_O_RDONLY) : -1;
    bool is_earlier;

    if (other < 0)
        return false;
    is_earlier = nt_file_lock(other, false) != UV_EBUSY && begins_with(file->fd, other);
    nt_file_close(other);
    return is_earlier;
}

int nt_held_file_restore(const nt_held_file *file, const char *path)
{
    if (file->fd < 0 || nt_held_file_is_at(file, path))
        return 0;
    if (nt_file_exists(path) && !is_earlier_state(file, path))
        return UV_EEXIST;
    return nt_held_file_copy(file, path);
}
