/* The file calls that libuv makes the same everywhere. */
#include "ntrace/os/file.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#ifndef _WIN32
#include <unistd.h> /* W_OK, which uv.h has on Windows */
#endif

#include "native.h"

static int done(uv_fs_t *request, int result)
{
    uv_fs_req_cleanup(request);
#ifndef _WIN32
    if (result == -EDQUOT) /* libuv has no name for it, and to us it is a full disk */
        return UV_ENOSPC;
#endif
    return result;
}

static int done_with(char *native, uv_fs_t *request, int result)
{
    free(native);
    return done(request, result);
}

static uv_buf_t slice(const void *bytes, size_t length)
{
    return uv_buf_init((char *)bytes, (unsigned)NT_MIN(length, (size_t)1 << 30));
}

uv_file nt_file_open(const char *path, int flags)
{
    char *native = nt_native_path(path);
    uv_fs_t request;
    int result = uv_fs_open(NULL, &request, native, flags | UV_FS_O_NOCTTY, 0666, NULL);

    return done_with(native, &request, result);
}

int nt_file_close(uv_file file)
{
    uv_fs_t request;

    return file < 0 ? UV_EBADF : done(&request, uv_fs_close(NULL, &request, file, NULL));
}

int64_t nt_file_read(uv_file file, void *bytes, size_t length, int64_t offset)
{
    uv_buf_t buf = slice(bytes, length);
    uv_fs_t request;
    int result;

    do
        result = done(&request, uv_fs_read(NULL, &request, file, &buf, 1, offset, NULL));
    while (result == UV_EINTR);
    return result == UV_EOF ? 0 : result;
}

int nt_file_write(uv_file file, const void *bytes, size_t length, int64_t offset)
{
    for (size_t written = 0; written < length;) {
        uv_buf_t buf = slice((const char *)bytes + written, length - written);
        int64_t at = offset == NT_HERE ? NT_HERE : offset + (int64_t)written;
        uv_fs_t request;
        int result = done(&request, uv_fs_write(NULL, &request, file, &buf, 1, at, NULL));

        if (result <= 0)
            return result ? result : UV_EIO;
        written += (size_t)result;
    }
    return 0;
}

int nt_file_truncate(uv_file file, uint64_t length)
{
    uv_fs_t request;

    return done(&request, uv_fs_ftruncate(NULL, &request, file, (int64_t)length, NULL));
}

int nt_file_sync(uv_file file)
{
    uv_fs_t request;

    return done(&request, uv_fs_fsync(NULL, &request, file, NULL));
}

int nt_file_stat(const char *path, uv_stat_t *stat)
{
    char *native = nt_native_path(path);
    uv_fs_t request;
    int result = uv_fs_stat(NULL, &request, native, NULL);

    *stat = result ? (uv_stat_t){0} : request.statbuf;
    return done_with(native, &request, result);
}

int nt_file_fstat(uv_file file, uv_stat_t *stat)
{
    uv_fs_t request;
    int result = uv_fs_fstat(NULL, &request, file, NULL);

    *stat = result ? (uv_stat_t){0} : request.statbuf;
    return done(&request, result);
}

void nt_file_copy_mode(uv_file file, const char *model)
{
    uv_fs_t request;
    uv_stat_t stat;

    if (nt_file_stat(model, &stat) == 0)
        done(&request, uv_fs_fchmod(NULL, &request, file, (int)(stat.st_mode & 0777), NULL));
}

bool nt_file_exists(const char *path)
{
    uv_stat_t stat;

    return nt_file_stat(path, &stat) == 0;
}

bool nt_is_regular(const uv_stat_t *stat)
{
    return (stat->st_mode & S_IFMT) == S_IFREG;
}

bool nt_is_folder(const uv_stat_t *stat)
{
    return (stat->st_mode & S_IFMT) == S_IFDIR;
}

bool nt_path_is_folder(const char *path)
{
    uv_stat_t stat;

    return nt_file_stat(path, &stat) == 0 && nt_is_folder(&stat);
}

bool nt_path_is_regular(const char *path)
{
    uv_stat_t stat;

    return nt_file_stat(path, &stat) == 0 && nt_is_regular(&stat);
}

bool nt_path_is_special(const char *path)
{
    uv_stat_t stat;

    return nt_file_stat(path, &stat) == 0 && !nt_is_regular(&stat);
}

char *nt_path_resolve(const char *path)
{
    uv_fs_t request;
    char *result = uv_fs_realpath(NULL, &request, path, NULL) ? nt_path_absolute(path)
                                                              : nt_strdup(request.ptr);

    uv_fs_req_cleanup(&request);
    return result;
}

bool nt_same_file(const char *a, const char *b)
{
    uv_stat_t first, second;

    return !nt_file_stat(a, &first) && !nt_file_stat(b, &second) && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

int nt_file_remove(const char *path)
{
    char *native = nt_native_path(path);
    uv_fs_t request;

    return done_with(native, &request, uv_fs_unlink(NULL, &request, native, NULL));
}

int nt_file_link(const char *from, const char *to)
{
    char *native_from = nt_native_path(from), *native_to = nt_native_path(to);
    uv_fs_t request;
    int result = uv_fs_link(NULL, &request, native_from, native_to, NULL);

    free(native_from);
    return done_with(native_to, &request, result);
}

/* Only creating a file shows that a folder takes one: access() misjudges root and ACLs. */
static int check_creatable(const char *path)
{
    char *probe = nt_path_temporary(path);
    uv_file file = nt_file_open(probe, UV_FS_O_WRONLY | UV_FS_O_CREAT | UV_FS_O_EXCL);

    if (file >= 0) {
        nt_file_close(file);
        nt_file_remove(probe);
    }
    free(probe);
    return NT_MIN(file, 0);
}

int nt_file_check_writable(const char *path)
{
    uv_fs_t request;
    uv_stat_t stat;
    int result = nt_file_stat(path, &stat);
    char *native;

#ifdef _WIN32
    /* A colon, as in a time of day, would even work: it hides the data in another file's stream. */
    if (strpbrk(nt_path_name(path + (path[0] && path[1] == ':' ? 2 : 0)), "<>:\"|?*"))
        return UV_EINVAL;
#endif
    if (result == UV_ENOENT) {
        result = nt_folder_make_parent(path);
        return result ? result : check_creatable(path);
    }
    if (result || nt_is_folder(&stat))
        return result ? result : UV_EISDIR;
    native = nt_native_path(path);
    return done_with(native, &request, uv_fs_access(NULL, &request, native, W_OK, NULL));
}

int nt_folder_make(const char *path)
{
    uv_fs_t request;
    uv_stat_t stat;
    char *native;
    int result;

    if (nt_file_stat(path, &stat) == 0)
        return nt_is_folder(&stat) ? 0 : UV_ENOTDIR;
    result = nt_folder_make_parent(path);
    if (result)
        return result;
    native = nt_native_path(path);
    result = done_with(native, &request, uv_fs_mkdir(NULL, &request, native, 0777, NULL));
    return result == UV_EEXIST ? 0 : result;
}

int nt_folder_make_parent(const char *path)
{
    char *parent = nt_path_folder(path);
    int result = strcmp(parent, path) != 0 ? nt_folder_make(parent) : 0;

    free(parent);
    return result;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

int nt_folder_list(const char *path, nt_strings *names)
{
    char *native = nt_native_path(path);
    size_t start = names->count;
    uv_fs_t request;
    uv_dirent_t entry;
    int result = uv_fs_scandir(NULL, &request, native, 0, NULL);

    while (result >= 0 && uv_fs_scandir_next(&request, &entry) == 0)
        nt_strings_add(names, entry.name);
    if (names->count > start) /* libuv sorts on Unix only */
        qsort(names->items + start, names->count - start, sizeof(char *), compare_names);
    return done_with(native, &request, NT_MIN(result, 0));
}
