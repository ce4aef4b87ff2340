/*
 * The host of the command's terminal. The command cannot lead the session itself: Ctrl-Z does not
 * stop a leader, and a leader's exit hangs up the servers that it leaves behind.
 *
 * Once the front has gone, the host mends the user's terminal, and shows the output of whatever
 * still has the pseudo-terminal open.
 */
#include "ntrace/os/terminal.h"

#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../unix.h"
#include "ntrace/base/units.h"
#include "screen.h"

#define REVIEW_PERIOD (200 * NT_MILLISECOND)

typedef struct {
    uv_loop_t loop;
    nt_pty pty;
    int slave; /* held open while the command runs, since it may open /dev/tty at any time */
    int recorder;
    pid_t recorder_pid;
    pid_t command; /* 0 once it has exited */
    uv_signal_t children;
    uv_poll_t *line;
    nt_terminal_changes changes;
    nt_screen *screen; /* once the front has gone */
    nt_timer *review;
} host;

/* Runs in the child, where SIGTTOU is still blocked. */
static void enter_terminal(const void *context)
{
    const host *h = context;

    setpgid(0, 0);
    tcsetpgrp(h->slave, getpid());
    for (int i = 0; i <= 2; i++)
        if (h->pty.streams >> i & 1)
            dup2(h->slave, i);
    nt_reset_signals();
}

static void tell(const host *h, nt_host_news news)
{
    if (news.kind == NT_HOST_STARTED || news.kind == NT_HOST_EXITED)
        nt_send(h->recorder, &news, sizeof(news));
    nt_send(h->pty.line, &news, sizeof(news));
}

/* Leaving hangs up a command that still runs, which must wait for the recorder's rundown. */
static void review(void *owner)
{
    host *h = owner;
    bool is_needed = isatty(h->pty.user) || (h->command && getppid() == h->recorder_pid);

    if (nt_screen_is_done(h->screen) || !is_needed)
        uv_stop(&h->loop);
    nt_timer_start(h->review, REVIEW_PERIOD);
}

static void on_exited(host *h, int status, const struct rusage *usage)
{
    struct pollfd master = {.fd = h->pty.master, .events = POLLIN};

    /* The foreground group gets SIGHUP when the host exits, so that must be the host's own. */
    tcsetpgrp(h->slave, getpid());
    h->command = 0;
    tell(h, (nt_host_news){NT_HOST_EXITED, nt_exit_code(status), nt_cpu_time(usage)});
    close(h->slave);
    if (!h->screen && poll(&master, 1, 0) > 0 && (master.revents & POLLHUP))
        uv_stop(&h->loop); /* nobody else has it open, and the front shows the rest */
}

static void on_child(uv_signal_t *handle, int number)
{
    host *h = handle->data;
    struct rusage usage;
    int status;

    (void)number;
    while (h->command && wait4(h->command, &status, WNOHANG | WUNTRACED | WCONTINUED, &usage) > 0) {
        if (WIFSTOPPED(status))
            tell(h, (nt_host_news){NT_HOST_STOPPED, WSTOPSIG(status)});
        else if (WIFCONTINUED(status))
            tell(h, (nt_host_news){NT_HOST_CONTINUED});
        else
            on_exited(h, status, &usage);
    }
}

static void on_line(uv_poll_t *poll, int status, int events)
{
    host *h = poll->data;
    nt_terminal_changes changes;
    int result;

    (void)status;
    (void)events;
    while ((result = nt_receive(h->pty.line, &changes, sizeof(changes))) == 0)
        h->changes = changes;
    if (result != UV_EOF)
        return;
    uv_poll_stop(poll);
    nt_terminal_restore(h->pty.user, &h->changes);
    h->screen = nt_screen_new(&h->loop, &h->pty, NULL, NULL);
    nt_screen_add(h->screen, h->changes.undo, strlen(h->changes.undo));
    nt_screen_catch_up(h->screen);
    review(h);
}

/* Every signal but SIGCHLD stays blocked, so that only SIGKILL can take the terminal away. */
static void serve(host *h)
{
    sigset_t wanted;

    uv_signal_init(&h->loop, &h->children);
    h->children.data = h;
    uv_signal_start(&h->children, on_child, SIGCHLD);
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    pthread_sigmask(SIG_UNBLOCK, &wanted, NULL);
    h->line = nt_poll_new(&h->loop, h->pty.line, h);
    nt_poll_set(h->line, UV_READABLE, on_line);
    h->review = nt_timer_new(&h->loop, review, h);
    on_child(&h->children, SIGCHLD);
    uv_run(&h->loop, UV_RUN_DEFAULT);
    uv_close((uv_handle_t *)&h->children, NULL);
    nt_handle_free(h->line);
    nt_timer_free(h->review);
    nt_screen_free(h->screen);
    nt_loop_finish(&h->loop);
}

bool nt_terminal_host(const char *terminal, const nt_strings *command, nt_helper *helper,
                      uv_file recorder)
{
    host h = {.recorder = recorder, .recorder_pid = getppid()};
    int result;

    if (!command->count || !nt_pty_parse(terminal, &h.pty)) {
        nt_helper_release(helper);
        return false;
    }
    nt_block_signals();
    nt_pty_set_inheritable(&h.pty, false);
    h.slave = nt_pty_open_slave(h.pty.master, 0);
    /* If it hears nothing, the recorder starts the command without this terminal. */
    if (h.slave < 0 || setsid() < 0 || ioctl(h.slave, TIOCSCTTY, 0) || uv_loop_init(&h.loop))
        _exit(NT_EXIT_CANNOT_RUN);
    result = nt_spawn(execvp, command->items, enter_terminal, &h);
    tell(&h, (nt_host_news){NT_HOST_STARTED, result});
    if (result < 0)
        _exit(NT_EXIT_CANNOT_RUN);
    h.command = result;
    nt_helper_release(helper);
    nt_helper_leave_folder();
    serve(&h);
    return true;
}
