/* What the relay, the recorder's job and the host share. os/terminal.h has the overview. */
#ifndef NT_OS_PTY_H
#define NT_OS_PTY_H

#include <termios.h>

#include "ntrace/os/terminal.h"

/* Carries an nt_pty, as text, from the front to the recorder. The command never sees it. */
#define NT_PTY_VARIABLE "NTRACE_TERMINAL"

/* The descriptors that pass from the front, through the recorder, to the host. */
typedef struct {
    int master;
    int user;    /* the user's terminal, opened anew so that it can be non-blocking */
    int line;    /* a socket between the front and the host */
    int streams; /* bit N is set if the command's descriptor N is to be the pseudo-terminal */
} nt_pty;

char *nt_pty_format(const nt_pty *pty); /* the caller frees it */
bool nt_pty_parse(const char *text, nt_pty *pty);
void nt_pty_set_inheritable(const nt_pty *pty, bool is_inheritable);

/* Opens the command's end, with O_RDWR and `flags`. Returns a descriptor or a libuv error. */
int nt_pty_open_slave(int master, int flags);

/* Sends SIGINT, SIGQUIT or SIGTSTP as its key would: to the foreground group, of any user. */
bool nt_pty_signal(int master, int number);

/* What the host tells the recorder and the front about the command. */
typedef struct {
    enum {
        NT_HOST_STARTED, /* `value` is its pid, or a libuv error */
        NT_HOST_STOPPED, /* by the signal `value` */
        NT_HOST_CONTINUED,
        NT_HOST_EXITED /* with the code `value` */
    } kind;
    int value;
    uint64_t cpu_time; /* nanoseconds, once it has exited */
} nt_host_news;

/* What the front has done to the user's terminal. If it dies, the host undoes the latest. */
typedef struct {
    bool is_raw;
    struct termios before, raw;
    char undo[32]; /* to be written */
} nt_terminal_changes;

/* Leaves the mode alone if another program, such as the shell, has set its own meanwhile. */
void nt_terminal_restore(int user, const nt_terminal_changes *changes);

bool nt_same_mode(const struct termios *a, const struct termios *b);

/* Reads one of the structs above from a socket. Returns 0, UV_EAGAIN or UV_EOF. */
int nt_receive(int socket, void *record, size_t size);
void nt_send(int socket, const void *record, size_t size); /* never blocks */

/* Watches `descriptor`. Free the result with nt_handle_free(). NULL if it cannot be watched. */
uv_poll_t *nt_poll_new(uv_loop_t *loop, int descriptor, void *owner);
void nt_poll_set(uv_poll_t *poll, int events, uv_poll_cb callback); /* 0 stops; takes NULL */

#endif
