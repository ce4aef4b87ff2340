/*
 * The front's side of the command's terminal. The pseudo-terminal edits and echoes what is typed,
 * so the user's terminal is made raw, which is called taking the keyboard here.
 *
 * The keyboard is not always ours to take. In a pipeline a pager may use it, and with stdin
 * redirected it is the calling script's. Then it is taken only while the command shows that it
 * wants keys, as a password prompt does. In the background it is never taken.
 */
#include "ntrace/os/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../unix.h"
#include "keys.h"
#include "ntrace/base/units.h"
#include "screen.h"

/* Nothing announces a change of mode, or that `fg` has handed a running job the terminal. */
#define REVIEW_PERIOD (50 * NT_MILLISECOND)

/* A command that reads line after line keeps the keyboard in between. */
#define WANT_LINGERS (200 * NT_MILLISECOND)

/* Ctrl-C may end our caller at once, and a shell would keep the raw mode that it then found. */
#define REST_AFTER_INTERRUPT (500 * NT_MILLISECOND)

#define LINE_FLAGS ((tcflag_t)(ICANON | ECHO))

struct nt_relay {
    nt_relay_options options;
    nt_pty pty;       /* its `line` is our end */
    int hosts_line;   /* the other end, until the recorder has it */
    int slave;        /* open until the host has it, or the master would report a hang-up */
    bool had_session; /* the user's terminal was our controlling one */
    bool is_shared;   /* other programs may be using the keyboard */
    tcflag_t plain;   /* the LINE_FLAGS that the command started with */
    uv_poll_t *typed; /* watches the user's terminal */
    uv_poll_t *news;  /* watches the line */
    uv_signal_t *resized;
    nt_timer *review;
    nt_screen *screen;
    nt_keys keys;
    nt_buf input; /* typed, and not yet taken by the pseudo-terminal */
    nt_terminal_changes changes;
    uint64_t wanted_until, resting_until; /* by uv_hrtime() */
    bool is_running;                      /* the command is */
    bool is_plain, is_listening, has_ended;
    bool is_stopped, was_asked_to_pause;
};

static void on_typed(uv_poll_t *poll, int status, int events);

static void close_once(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

static void tell_host(const nt_relay *relay)
{
    nt_send(relay->pty.line, &relay->changes, sizeof(relay->changes));
}

static bool is_plain_mode(const nt_relay *relay, const struct termios *mode)
{
    return (mode->c_lflag & ICANON) && (mode->c_lflag & relay->plain) == relay->plain;
}

/* A change makes the pseudo-terminal signal the command. */
static void copy_size(const nt_relay *relay)
{
    struct winsize size;

    if (ioctl(relay->pty.user, TIOCGWINSZ, &size) == 0)
        ioctl(relay->pty.master, TIOCSWINSZ, &size);
}

/* Whether a process is blocked reading the pseudo-terminal. */
static bool has_reader(const nt_relay *relay)
{
#ifdef __linux__
    /* Readers take turns by a lock, so even a read of no bytes fails while one of them waits. */
    int slave = nt_pty_open_slave(relay->pty.master, O_NONBLOCK);
    char none;
    bool found = slave >= 0 && read(slave, &none, 0) < 0 && errno == EAGAIN;

    close_once(&slave);
    return found;
#else
    return nt_screen_shows_prompt(relay->screen);
#endif
}

static bool wants_keyboard(nt_relay *relay, const struct termios *command)
{
    if (!relay->is_running || uv_hrtime() < relay->resting_until)
        return false;
    if (!relay->is_shared)
        return true;
    if (!is_plain_mode(relay, command) || relay->keys.line.length || has_reader(relay))
        relay->wanted_until = uv_hrtime() + WANT_LINGERS;
    return uv_hrtime() < relay->wanted_until;
}

/* Output stays translated unless the command has turned that off, as it would have for everyone. */
static void take_keyboard(nt_relay *relay, const struct termios *user,
                          const struct termios *command)
{
    nt_terminal_changes *changes = &relay->changes;
    struct termios raw;

    if (!changes->is_raw)
        changes->before = *user;
    raw = changes->before;
    raw.c_iflag &= ~(tcflag_t)(ICRNL | INLCR | IGNCR | ISTRIP | IXON);
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO | ECHONL | ISIG | IEXTEN);
    if (!(command->c_oflag & OPOST) || !(command->c_oflag & ONLCR))
        raw.c_oflag &= ~(tcflag_t)OPOST;
    raw.c_cc[VMIN] = 1;
    raw.c_cc[VTIME] = 0;
    /* A shell sets its own mode if we are stopped unawares, but a pager's mode is not fought. */
    if (changes->is_raw && nt_same_mode(&raw, relay->is_shared ? &changes->raw : user))
        return;
    changes->is_raw = true;
    changes->raw = raw;
    tell_host(relay);
    tcsetattr(relay->pty.user, TCSANOW, &raw);
}

void nt_relay_let_go(nt_relay *relay)
{
    sigset_t before;

    if (!relay || !relay->changes.is_raw)
        return;
    before = nt_block_signals(); /* in the background, SIGTTOU would stop us */
    nt_terminal_restore(relay->pty.user, &relay->changes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    relay->changes.is_raw = false;
    tell_host(relay);
}

static bool is_in_foreground(const nt_relay *relay)
{
    return !relay->had_session || tcgetpgrp(relay->pty.user) == getpgrp();
}

/* Decides from the modes of both terminals who has the keyboard. */
static void review_modes(void *owner)
{
    nt_relay *relay = owner;
    struct termios user, command = {0};
    bool is_ours =
        !relay->has_ended && !tcgetattr(relay->pty.user, &user) && is_in_foreground(relay);
    bool was_plain = relay->is_plain, is_users_plain;

    tcgetattr(relay->pty.master, &command);
    if (is_ours && wants_keyboard(relay, &command))
        take_keyboard(relay, &user, &command);
    else
        nt_relay_let_go(relay);
    is_users_plain = is_ours && !tcgetattr(relay->pty.user, &user) && is_plain_mode(relay, &user);
    relay->is_plain = relay->changes.is_raw ? is_plain_mode(relay, &command) : is_users_plain;
    relay->is_listening = relay->changes.is_raw ||
                          (is_users_plain && relay->slave < 0 && nt_relay_has_stream(relay, 0));
    nt_poll_set(relay->typed, relay->is_listening ? UV_READABLE : 0, on_typed);
    if (was_plain && !relay->is_plain && is_ours)
        relay->options.claimed(relay->options.owner);
}

static void pass_input(nt_relay *relay)
{
    ssize_t written =
        relay->input.length ? write(relay->pty.master, relay->input.data, relay->input.length) : 0;

    if (written > 0)
        nt_buf_consume(&relay->input, (size_t)written);
}

/* Does what a terminal does on Ctrl-C, but to our process group: the command's turn comes later. */
static void interrupt(nt_relay *relay, const struct termios *mode, unsigned char key, int number)
{
    const char echo[] = {'^', (char)(key ^ 0x40)};
    int slave = nt_pty_open_slave(relay->pty.master, O_NONBLOCK);

    if (slave >= 0 && !(mode->c_lflag & NOFLSH)) {
        nt_buf_free(&relay->input);
        tcflush(slave, TCIFLUSH);
    }
    close_once(&slave);
    if ((mode->c_lflag & ECHO) && (mode->c_lflag & ECHOCTL))
        nt_screen_add(relay->screen, echo, sizeof(echo));
    relay->resting_until = uv_hrtime() + REST_AFTER_INTERRUPT;
    nt_relay_let_go(relay);
    kill(0, number);
}

/* Returns whether the key goes on to the command. */
static bool press(nt_relay *relay, const struct termios *mode, unsigned char byte)
{
    nt_key key = nt_keys_press(&relay->keys, mode, byte);

    if (key == NT_KEY_INTERRUPT || key == NT_KEY_QUIT) {
        interrupt(relay, mode, byte, key == NT_KEY_QUIT ? SIGQUIT : SIGINT);
        return false;
    }
    relay->was_asked_to_pause |= key == NT_KEY_SUSPEND;
    if ((key != NT_KEY_LINE && key != NT_KEY_EMPTY_LINE) || !is_plain_mode(relay, mode) ||
        !nt_relay_has_stream(relay, 0) ||
        !relay->options.enter(relay->options.owner, key == NT_KEY_EMPTY_LINE))
        return true;
    if (relay->changes.is_raw)
        nt_screen_add(relay->screen, "\n", 1);
    return false;
}

/* A SIGSTOP alone is not followed, since whoever sent it will continue only the command. */
static void pause_if_due(nt_relay *relay)
{
    if (!relay->is_stopped || !relay->was_asked_to_pause)
        return;
    relay->is_stopped = relay->was_asked_to_pause = false;
    nt_screen_catch_up(relay->screen);
    relay->options.paused(relay->options.owner);
    review_modes(relay);
}

static void read_keys(nt_relay *relay)
{
    unsigned char bytes[4096];
    struct termios mode = {0};
    ssize_t count = read(relay->pty.user, bytes, sizeof(bytes));

    tcgetattr(relay->is_running ? relay->pty.master : relay->pty.user, &mode);
    if (count == 0 && !relay->changes.is_raw) /* Ctrl-D, which the user's terminal has taken */
        bytes[count++] = mode.c_cc[VEOF];
    /* Reading goes on when the command takes no input, so that Ctrl-C is still seen. */
    for (ssize_t i = 0; i < count; i++)
        if (press(relay, &mode, bytes[i]) && relay->is_running && relay->input.length < 16 * NT_MB)
            nt_buf_putc(&relay->input, (char)bytes[i]);
}

static void review(void *owner)
{
    nt_relay *relay = owner;

    copy_size(relay);
    review_modes(relay);
    if (relay->is_listening)
        read_keys(relay);
    pass_input(relay);
    nt_timer_start(relay->review, relay->input.length ? REVIEW_PERIOD / 10 : REVIEW_PERIOD);
    pause_if_due(relay);
}

static void on_typed(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    review(poll->data);
}

static void on_resized(uv_signal_t *handle, int number)
{
    (void)number;
    copy_size(handle->data);
}

static void on_news(uv_poll_t *poll, int status, int events)
{
    nt_relay *relay = poll->data;
    nt_host_news news;
    int result;

    (void)status;
    (void)events;
    while ((result = nt_receive(relay->pty.line, &news, sizeof(news))) == 0) {
        relay->is_running = news.kind != NT_HOST_EXITED;
        relay->is_stopped = news.kind == NT_HOST_STOPPED;
        relay->was_asked_to_pause |= relay->is_stopped && news.value != SIGSTOP;
    }
    if (result == UV_EOF) {
        relay->is_running = false;
        uv_poll_stop(poll);
    }
    close_once(&relay->slave);
    review(relay);
}

/* It is opened by name where that is allowed, since macOS cannot poll /dev/tty. */
static int open_users_terminal(int *streams)
{
    const int flags = O_RDWR | O_NOCTTY | O_NONBLOCK;
    int controlling = nt_own_descriptor(open("/dev/tty", flags)), named = -1;
    struct stat input, stream;

    for (int i = 0; i <= 2; i++) {
        /* Only the controlling terminal has a foreground. Without one, stdin's terminal serves. */
        bool is_it = controlling >= 0 ? tcgetpgrp(i) >= 0
                                      : isatty(0) && !fstat(0, &input) && !fstat(i, &stream) &&
                                            stream.st_rdev == input.st_rdev;
        const char *name = is_it && named < 0 ? ttyname(i) : NULL;

        if (name)
            named = nt_own_descriptor(open(name, flags));
        *streams |= is_it << i;
    }
    if (named < 0)
        return controlling;
    close_once(&controlling);
    return named;
}

static bool is_piped(int descriptor)
{
    struct stat status;

    return !fstat(descriptor, &status) && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

static void set_first_mode(nt_relay *relay)
{
    struct termios mode;

    if (tcgetattr(relay->pty.user, &mode))
        return;
    /* This is then the passing mode of a shell's line editor, or of a pager that started first. */
    if (!(mode.c_lflag & ICANON) && (relay->is_shared || !is_in_foreground(relay))) {
        mode.c_iflag |= ICRNL;
        mode.c_oflag |= OPOST | ONLCR;
        mode.c_lflag |= LINE_FLAGS | ECHOE | ECHOK | ISIG | IEXTEN;
    }
    relay->plain = mode.c_lflag & LINE_FLAGS;
    tcsetattr(relay->slave, TCSANOW, &mode);
}

static int open_pty(nt_relay *relay)
{
    nt_pty *pty = &relay->pty;
    int ends[2];

    pty->master = nt_own_descriptor(posix_openpt(O_RDWR | O_NOCTTY));
    if (pty->master < 0)
        return pty->master;
    if (grantpt(pty->master) || unlockpt(pty->master) || socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
        return -errno;
    pty->line = nt_own_descriptor(ends[0]);
    relay->hosts_line = nt_own_descriptor(ends[1]);
    relay->slave = nt_pty_open_slave(pty->master, 0);
    return NT_MIN(relay->slave, 0);
}

static void start(nt_relay *relay, uv_loop_t *loop)
{
    relay->had_session = tcgetpgrp(relay->pty.user) >= 0;
    relay->is_shared = !nt_relay_has_stream(relay, 0) || is_piped(1) || is_piped(2);
    set_first_mode(relay);
    relay->screen = nt_screen_new(loop, &relay->pty, review_modes, relay);
    relay->typed = nt_poll_new(loop, relay->pty.user, relay);
    relay->news = nt_poll_new(loop, relay->pty.line, relay);
    nt_poll_set(relay->news, UV_READABLE, on_news);
    relay->resized = nt_alloc(1, sizeof(*relay->resized));
    uv_signal_init(loop, relay->resized);
    relay->resized->data = relay;
    uv_signal_start(relay->resized, on_resized, SIGWINCH);
    relay->review = nt_timer_new(loop, review, relay);
    review(relay);
}

int nt_relay_open(uv_loop_t *loop, const nt_relay_options *options, nt_relay **relay)
{
    int streams = 0, user = open_users_terminal(&streams), result;
    nt_relay *fresh;

    *relay = NULL;
    if (user < 0)
        return 0;
    fresh = nt_alloc(1, sizeof(*fresh));
    fresh->options = *options;
    fresh->pty = (nt_pty){.master = -1, .user = user, .line = -1, .streams = streams};
    fresh->hosts_line = fresh->slave = -1;
    result = open_pty(fresh);
    if (result) {
        nt_relay_free(fresh);
        return result;
    }
    start(fresh, loop);
    *relay = fresh;
    return 0;
}

uv_file nt_relay_start_helper(nt_relay *relay, const char *command, const nt_strings *arguments)
{
    nt_pty theirs;
    uv_file connection;
    char *text;

    if (!relay)
        return nt_helper_start(command, arguments);
    theirs = relay->pty;
    theirs.line = relay->hosts_line;
    theirs.streams &= relay->options.redirects_output ? 1 : 7;
    text = nt_pty_format(&theirs);
    uv_os_setenv(NT_PTY_VARIABLE, text);
    nt_pty_set_inheritable(&theirs, true);
    connection = nt_helper_start(command, arguments);
    nt_pty_set_inheritable(&theirs, false);
    uv_os_unsetenv(NT_PTY_VARIABLE);
    close_once(&relay->hosts_line);
    free(text);
    return connection;
}

bool nt_relay_has_stream(const nt_relay *relay, uv_file standard)
{
    return relay && (relay->pty.streams >> standard & 1);
}

bool nt_relay_is_plain(const nt_relay *relay)
{
    return !relay || relay->is_plain;
}

void nt_relay_show(nt_relay *relay, const char *text, size_t length, const char *undo)
{
    if (strcmp(relay->changes.undo, undo) != 0) {
        snprintf(relay->changes.undo, sizeof(relay->changes.undo), "%s", undo);
        tell_host(relay);
    }
    if (length && text[length - 1] == '\n')
        nt_screen_catch_up(relay->screen);
    nt_screen_add(relay->screen, text, length);
}

bool nt_relay_ask_to_pause(nt_relay *relay)
{
    if (!relay || !relay->is_running)
        return false;
    relay->was_asked_to_pause = true;
    return nt_pty_signal(relay->pty.master, SIGTSTP);
}

void nt_relay_end(nt_relay *relay, bool keeps_mode)
{
    struct termios mode;

    if (!relay || relay->has_ended)
        return;
    relay->has_ended = true;
    nt_screen_catch_up(relay->screen);
    nt_screen_stop_reading(relay->screen);
    review_modes(relay);
    if (keeps_mode && !relay->is_shared && is_in_foreground(relay) &&
        !tcgetattr(relay->pty.master, &mode))
        tcsetattr(relay->pty.user, TCSANOW, &mode);
}

size_t nt_relay_backlog(const nt_relay *relay)
{
    return relay ? nt_screen_backlog(relay->screen) : 0;
}

void nt_relay_free(nt_relay *relay)
{
    if (!relay)
        return;
    nt_relay_let_go(relay);
    nt_screen_free(relay->screen);
    nt_handle_free(relay->typed);
    nt_handle_free(relay->news);
    nt_handle_free(relay->resized);
    nt_timer_free(relay->review);
    close_once(&relay->pty.master);
    close_once(&relay->pty.user);
    close_once(&relay->pty.line);
    close_once(&relay->hosts_line);
    close_once(&relay->slave);
    nt_buf_free(&relay->keys.line);
    nt_buf_free(&relay->input);
    free(relay);
}
