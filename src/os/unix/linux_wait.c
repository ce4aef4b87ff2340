#include "linux_wait.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

/* The kernel's numbers, since a musl toolchain has none of its headers. */
enum {
    FUTEX_LOCK_PI = 6,
    FUTEX_LOCK_PI2 = 13,
    FUTEX_COMMAND = 127,
    FUTEX_PRIVATE = 128,
    WAIT_FOR_PROCESS_LOCK = 7,
    WAIT_FOR_FILE_LOCK = 38,
    CALL_OPENAT2 = 437,
    CALL_EPOLL_PWAIT2 = 441
};

enum {
    MOST_POLLED = 64,
    MOST_SELECTED = 1024
};

bool nt_parse_system_call(const char *text, nt_system_call *call)
{
    char *at;

    *call = (nt_system_call){strtoll(text, &at, 10)};
    for (size_t i = 0; call->number >= 0 && i < NT_COUNT(call->arguments); i++)
        call->arguments[i] = strtoull(at, &at, 16);
    call->sp = strtoull(at, &at, 16);
    call->pc = strtoull(at, &at, 16);
    if (call->sp <= UINT32_MAX) /* a 32-bit program has other numbers */
        call->number = -1;
    return call->pc != 0;
}

bool nt_is_resumed_call(const nt_system_call *call)
{
    return call->number == SYS_restart_syscall;
}

void nt_recover_call(nt_system_call *call, const char *wchan)
{
    if (strstr(wchan, "futex"))
        call->number = SYS_futex;
    else if (strstr(wchan, "nanosleep")) /* a clock's number is no address */
        call->number = call->arguments[0] < 4096 ? SYS_clock_nanosleep : SYS_nanosleep;
#ifdef SYS_poll
    else if (strstr(wchan, "poll"))
        call->number = SYS_poll;
#endif
}

/* With more than there is room for, the wait is of no known kind. */
static void add_descriptor(nt_wait *wait, int number, bool is_write)
{
    if (wait->descriptor_count == NT_COUNT(wait->descriptors)) {
        wait->kind = NT_WAIT_OTHER;
        return;
    }
    wait->descriptors[wait->descriptor_count].number = number;
    wait->descriptors[wait->descriptor_count++].is_write = is_write;
}

static nt_wait on_descriptor(nt_wait_kind kind, uint64_t number, bool is_write, uint64_t address)
{
    nt_wait wait = {kind, .address = address};

    add_descriptor(&wait, (int)number, is_write);
    return wait;
}

static nt_wait on_open(uint64_t folder, uint64_t path, uint64_t flags)
{
    return on_descriptor(NT_WAIT_OPEN, folder, (flags & O_WRONLY) != 0, path);
}

static nt_wait on_lock(uint64_t number, nt_lock_request request)
{
    nt_wait wait = on_descriptor(NT_WAIT_FILE_LOCK, number, false, 0);

    wait.lock = request;
    return wait;
}

/* A range that is not counted from the file's start is left empty, so that it finds no holder. */
static nt_wait on_fcntl(nt_process_memory *memory, const uint64_t *arguments)
{
    int command = (int)arguments[1];
    nt_lock_request request = {command == WAIT_FOR_FILE_LOCK ? NT_LOCK_OF_FILE
                                                             : NT_LOCK_OF_PROCESS};
    struct flock range;

    if (command != WAIT_FOR_FILE_LOCK && command != WAIT_FOR_PROCESS_LOCK)
        return (nt_wait){NT_WAIT_OTHER};
    if (nt_process_memory_read(memory, arguments[2], &range, sizeof(range)) == sizeof(range) &&
        range.l_whence == SEEK_SET) {
        uint64_t from = (uint64_t)range.l_start, to = from + (uint64_t)range.l_len;

        request.is_exclusive = range.l_type == F_WRLCK;
        request.start = NT_MIN(from, to);
        request.end = range.l_len ? NT_MAX(from, to) : UINT64_MAX;
    }
    return on_lock(arguments[0], request);
}

static nt_wait on_futex(const uint64_t *arguments)
{
    uint64_t command = arguments[1] & FUTEX_COMMAND;

    return (nt_wait){NT_WAIT_FUTEX,
                     arguments[3] != 0,
                     arguments[0],
                     (uint32_t)arguments[2],
                     .is_shared = !(arguments[1] & FUTEX_PRIVATE),
                     .names_owner = command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2};
}

/* `span` is the address of a struct timespec, or 0. */
static nt_wait on_sleep(nt_process_memory *memory, uint64_t span)
{
    uint64_t time[2] = {0};

    if (span)
        nt_process_memory_read(memory, span, time, sizeof(time));
    return (nt_wait){NT_WAIT_SLEEP, true,
                     .value = NT_MIN(time[0], UINT32_MAX) * 1000 + time[1] / 1000000};
}

/* To poll nothing is one way to sleep. */
static nt_wait end_poll(nt_wait wait)
{
    if (wait.kind == NT_WAIT_POLL && !wait.descriptor_count)
        wait.kind = wait.is_timed ? NT_WAIT_SLEEP : NT_WAIT_OTHER;
    return wait;
}

static nt_wait on_poll(nt_process_memory *memory, const uint64_t *arguments, bool is_timed)
{
    struct pollfd polled[MOST_POLLED];
    size_t count = (uint32_t)arguments[1], size = count * sizeof(*polled);
    nt_wait wait = {NT_WAIT_POLL, is_timed};

    if (count > MOST_POLLED || nt_process_memory_read(memory, arguments[0], polled, size) != size)
        return (nt_wait){NT_WAIT_OTHER, is_timed};
    for (size_t i = 0; i < count; i++) {
        bool is_write = polled[i].events & POLLOUT;

        if (polled[i].fd >= 0 && (polled[i].events & POLLIN || !is_write))
            add_descriptor(&wait, polled[i].fd, false);
        if (polled[i].fd >= 0 && is_write)
            add_descriptor(&wait, polled[i].fd, true);
    }
    return end_poll(wait);
}

static nt_wait on_select(nt_process_memory *memory, const uint64_t *arguments)
{
    size_t count = (uint32_t)arguments[0], size = (count + 7) / 8;
    nt_wait wait = {NT_WAIT_POLL, arguments[4] != 0};
    uint8_t set[MOST_SELECTED / 8];

    for (size_t which = 1; which <= 2; which++) { /* to read, and to write */
        if (!arguments[which])
            continue;
        if (count > MOST_SELECTED ||
            nt_process_memory_read(memory, arguments[which], set, size) != size)
            return (nt_wait){NT_WAIT_OTHER, wait.is_timed};
        for (size_t i = 0; i < count; i++)
            if (set[i / 8] >> i % 8 & 1)
                add_descriptor(&wait, (int)i, which == 2);
    }
    return end_poll(wait);
}

nt_wait nt_wait_of(const nt_system_call *call, nt_process_memory *memory)
{
    const uint64_t *a = call->arguments;
    uint64_t flags = 0;

    switch (call->number) {
    case SYS_futex:
        return on_futex(a);
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_preadv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_accept:
    case SYS_accept4:
        return on_descriptor(NT_WAIT_TRANSFER, a[0], false, 0);
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_connect:
    case SYS_fsync:
    case SYS_fdatasync:
        return on_descriptor(NT_WAIT_TRANSFER, a[0], true, 0);
    case SYS_flock:
        return on_lock(a[0], (nt_lock_request){NT_LOCK_WHOLE, a[1] & LOCK_EX, 0, UINT64_MAX});
    case SYS_fcntl:
        return on_fcntl(memory, a);
    case SYS_openat:
        return on_open(a[0], a[1], a[2]);
    case CALL_OPENAT2:
        nt_process_memory_read(memory, a[2], &flags, sizeof(flags));
        return on_open(a[0], a[1], flags);
    case SYS_wait4:
        return (nt_wait){NT_WAIT_CHILD, .value = (uint64_t)NT_MAX((int)a[0], 0)};
    case SYS_waitid:
        return (nt_wait){NT_WAIT_CHILD, .value = (int)a[0] == P_PID ? (uint32_t)a[1] : 0};
    case SYS_nanosleep:
        return on_sleep(memory, a[0]);
    case SYS_clock_nanosleep:
        return on_sleep(memory, a[1] & TIMER_ABSTIME ? 0 : a[2]);
    case SYS_ppoll:
        return on_poll(memory, a, a[2] != 0);
    case SYS_pselect6:
        return on_select(memory, a);
    case SYS_epoll_pwait:
        return (nt_wait){NT_WAIT_OTHER, (int)a[3] >= 0};
    case CALL_EPOLL_PWAIT2:
    case SYS_semtimedop:
        return (nt_wait){NT_WAIT_OTHER, a[3] != 0};
    case SYS_rt_sigtimedwait:
        return (nt_wait){NT_WAIT_OTHER, a[2] != 0};
    case SYS_restart_syscall:
        return (nt_wait){NT_WAIT_OTHER, true};
#ifdef __x86_64__
    case SYS_open:
        return on_open((uint64_t)AT_FDCWD, a[0], a[1]);
    case SYS_poll:
        return on_poll(memory, a, (int)a[2] >= 0);
    case SYS_select:
        return on_select(memory, a);
    case SYS_epoll_wait:
        return (nt_wait){NT_WAIT_OTHER, (int)a[3] >= 0};
#endif
    default:
        return (nt_wait){NT_WAIT_OTHER};
    }
}
