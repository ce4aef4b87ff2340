#include "ntrace/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

int nt_file_rename(const char *from, const char *to)
{
    return rename(from, to) ? -errno : 0;
}

int nt_folder_space(const char *path, uint64_t *available, uint64_t *capacity)
{
    uv_fs_t request;
    int result = uv_fs_statfs(NULL, &request, path, NULL);

    if (!result) {
        const uv_statfs_t *space = request.ptr;

        *available = space->f_bavail * space->f_bsize;
        *capacity = space->f_blocks * space->f_bsize;
    }
    uv_fs_req_cleanup(&request);
    return result;
}

int nt_file_lock(uv_file file, bool wait)
{
    while (flock(file, wait ? LOCK_EX : LOCK_EX | LOCK_NB) != 0)
        if (errno != EINTR)
            return errno == EWOULDBLOCK ? UV_EBUSY : -errno;
    return 0;
}

bool nt_file_has_writer(const char *path)
{
    uv_file file = nt_file_open(path, UV_FS_O_RDONLY | UV_FS_O_NONBLOCK);
    bool written;

    if (file < 0)
        return false;
    /* A recorder holds an exclusive lock. */
    written = flock(file, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
#ifdef __linux__
    /* Linux refuses a read lease while anyone writes. Breaking ours must not raise SIGIO. */
    fcntl(file, F_SETSIG, SIGURG);
    written = written || (fcntl(file, F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN);
#endif
    nt_file_close(file);
    return written;
}

int nt_file_create_private(const char *path)
{
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    return file < 0 ? -errno : nt_file_close(file);
}

int nt_folder_make_private(const char *path)
{
    int result = nt_folder_make_parent(path);
    struct stat link, folder;

    if (result)
        return result;
    if ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &link) || stat(path, &folder))
        return -errno;
    if (!S_ISDIR(folder.st_mode))
        return UV_ENOTDIR;
    if (folder.st_uid != geteuid() || (link.st_uid != geteuid() && link.st_uid != 0))
        return UV_EPERM;
    return folder.st_mode & 077 ? UV_EPERM : 0;
}
