#include "linux_transfers.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/xattr.h>

enum {
    MEMORY_DEVICES = 1, /* the major number of /dev/zero and /dev/urandom */
    MOST_PIECES = 1024
};

typedef struct {
    uint64_t address, size;
} piece;

size_t nt_read_stopped(uv_pid_t thread, uint64_t address, void *bytes, size_t size)
{
    struct iovec ours = {bytes, size};
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    struct iovec theirs = {(void *)(uintptr_t)address, size};
    ssize_t got = process_vm_readv(thread, &ours, 1, &theirs, 1, 0);

    return (size_t)NT_MAX(got, 0);
}

static piece rest_of_buffer(piece whole, uint64_t done)
{
    return done < whole.size ? (piece){whole.address + done, whole.size - done} : (piece){0};
}

/* `list` is where an array of struct iovec lies, and how many it has. */
static piece rest_of_list(uv_pid_t thread, piece list, uint64_t done)
{
    piece pieces[MOST_PIECES];
    size_t size = (size_t)NT_MIN(list.size, MOST_PIECES) * sizeof(piece);

    size = nt_read_stopped(thread, list.address, pieces, size);
    for (size_t i = 0; i < size / sizeof(piece); done -= pieces[i++].size)
        if (done < pieces[i].size)
            return rest_of_buffer(pieces[i], done);
    return (piece){0};
}

static piece rest_of_message(uv_pid_t thread, uint64_t header, uint64_t done)
{
    piece list = {0};

    nt_read_stopped(thread, header + offsetof(struct msghdr, msg_iov), &list, sizeof(list));
    return rest_of_list(thread, list, done);
}

/* A write to a disk is never cut short by a stop, and a read seldom waits for all. */
static bool would_move_all(uv_pid_t thread, const nt_system_call *rest)
{
    uint64_t flags = rest->arguments[3];
    char path[64], protocol[32] = "";
    struct stat file;

    snprintf(path, sizeof(path), "/proc/%d/fd/%d", thread, (int)rest->arguments[0]);
    switch (rest->number) {
    case SYS_write:
        return stat(path, &file) == 0 && !S_ISREG(file.st_mode) && !S_ISBLK(file.st_mode);
    case SYS_read:
        return stat(path, &file) == 0 && S_ISCHR(file.st_mode) &&
               major(file.st_rdev) == MEMORY_DEVICES;
    case SYS_sendto:
        return !(flags & MSG_DONTWAIT);
    case SYS_recvfrom:
        return (flags & (MSG_WAITALL | MSG_PEEK | MSG_DONTWAIT)) == MSG_WAITALL &&
               getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1) > 0 &&
               (strstr(protocol, "TCP") || strstr(protocol, "STREAM"));
    default:
        return true;
    }
}

uint64_t nt_rest_of_transfer(uv_pid_t thread, const nt_system_call *call, uint64_t done,
                             nt_system_call *rest)
{
    const uint64_t *given = call->arguments;
    piece left, second = {given[1], given[2]};
    size_t buffer_at = 1;

    *rest = (nt_system_call){call->number, {given[0]}};
    switch (call->number) {
    case SYS_write:
    case SYS_read:
    case SYS_sendto:
    case SYS_recvfrom:
        left = rest_of_buffer(second, done);
        rest->arguments[3] = given[3];
        break;
    case SYS_writev:
        left = rest_of_list(thread, second, done);
        rest->number = SYS_write;
        break;
    case SYS_sendmsg:
    case SYS_recvmsg:
        left = rest_of_message(thread, given[1], done);
        rest->number = call->number == SYS_sendmsg ? SYS_sendto : SYS_recvfrom;
        rest->arguments[3] = given[2];
        break;
    case SYS_getrandom:
        left = rest_of_buffer((piece){given[0], given[1]}, done);
        rest->arguments[2] = given[2];
        buffer_at = 0;
        break;
    default:
        return 0;
    }
    rest->arguments[buffer_at] = left.address;
    rest->arguments[buffer_at + 1] = left.size;
    return left.size && would_move_all(thread, rest) ? left.size : 0;
}
