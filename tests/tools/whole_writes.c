/*
 * Preloaded into Wine's processes. To read a process's memory, Wine stops it, which Windows does
 * not. That cuts short any long request that it is writing to Wine's server, and Wine then ends the
 * thread. This writes the rest.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t writev(int file, const struct iovec *parts, int count)
{
    ssize_t done = syscall(SYS_writev, file, parts, count), before = 0;

    for (int i = 0; done > 0 && i < count; before += (ssize_t)parts[i++].iov_len) {
        ssize_t end = before + (ssize_t)parts[i].iov_len;

        while (done < end && !(fcntl(file, F_GETFL) & O_NONBLOCK)) {
            ssize_t more =
                write(file, (char *)parts[i].iov_base + (done - before), (size_t)(end - done));

            if (more < 0 && errno != EINTR)
                return done;
            done += more < 0 ? 0 : more;
        }
    }
    return done;
}
