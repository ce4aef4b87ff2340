#include "pty.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "../unix.h"
#include "ntrace/base/units.h"

char *nt_pty_format(const nt_pty *pty)
{
    return nt_format("%d,%d,%d,%d", pty->master, pty->user, pty->line, pty->streams);
}

bool nt_pty_parse(const char *text, nt_pty *pty)
{
    int *const fields[] = {&pty->master, &pty->user, &pty->line, &pty->streams};
    nt_strings words = {0};
    bool is_valid;

    nt_strings_split(&words, text, ',');
    is_valid = words.count == NT_COUNT(fields);
    for (size_t i = 0; is_valid && i < words.count; i++) {
        uint64_t number = 0;
        nt_error ignored;

        is_valid = !nt_parse_number(words.items[i], INT_MAX, &number, &ignored);
        *fields[i] = (int)number;
    }
    nt_strings_free(&words);
    return is_valid && ptsname(pty->master);
}

void nt_pty_set_inheritable(const nt_pty *pty, bool is_inheritable)
{
    const int descriptors[] = {pty->master, pty->user, pty->line};

    for (size_t i = 0; i < NT_COUNT(descriptors); i++)
        fcntl(descriptors[i], F_SETFD, is_inheritable ? 0 : FD_CLOEXEC);
}

int nt_pty_open_slave(int master, int flags)
{
    const char *path = ptsname(master);

    return path ? nt_own_descriptor(open(path, O_RDWR | O_NOCTTY | flags)) : UV_ENOTTY;
}

bool nt_pty_signal(int master, int number)
{
    return ioctl(master, TIOCSIG, number) == 0;
}

bool nt_same_mode(const struct termios *a, const struct termios *b)
{
    /* The system sets PENDIN by itself. */
    return a->c_iflag == b->c_iflag && a->c_oflag == b->c_oflag &&
           (a->c_lflag | PENDIN) == (b->c_lflag | PENDIN);
}

void nt_terminal_restore(int user, const nt_terminal_changes *changes)
{
    struct termios present;

    if (changes->is_raw && !tcgetattr(user, &present) && nt_same_mode(&present, &changes->raw))
        tcsetattr(user, TCSANOW, &changes->before);
}

/* A record is far smaller than a socket's buffer, so it arrives whole or not at all. */
int nt_receive(int socket, void *record, size_t size)
{
    ssize_t count;

    do
        count = recv(socket, record, size, 0);
    while (count < 0 && errno == EINTR);
    if (count == (ssize_t)size)
        return 0;
    return count < 0 && errno == EAGAIN ? UV_EAGAIN : UV_EOF;
}

void nt_send(int socket, const void *record, size_t size)
{
    send(socket, record, size, MSG_DONTWAIT);
}

uv_poll_t *nt_poll_new(uv_loop_t *loop, int descriptor, void *owner)
{
    uv_poll_t *poll = nt_alloc(1, sizeof(*poll));

    if (uv_poll_init(loop, poll, descriptor)) {
        free(poll);
        return NULL;
    }
    poll->data = owner;
    return poll;
}

void nt_poll_set(uv_poll_t *poll, int events, uv_poll_cb callback)
{
    if (poll)
        uv_poll_start(poll, events, callback);
}
