#include "screen.h"

#include <errno.h>
#include <unistd.h>

#include "ntrace/base/units.h"

#define RETRY_PERIOD (5 * NT_MILLISECOND)

enum {
    STEP = 4096,
    READS_IN_FULL_PTY = 64 /* Linux holds 68 KB, and macOS less */
};

struct nt_screen {
    int master, user;
    uv_poll_t *output; /* of the command; not watched while there is a backlog */
    nt_timer *retry;   /* a timer, because macOS cannot poll every terminal */
    nt_buf backlog;    /* its lines end in CR LF, as they are to reach the display */
    nt_callback *arrived;
    void *owner;
    bool is_reading, shows_prompt;
};

static void on_output(uv_poll_t *poll, int status, int events);

/*
 * The user's terminal goes on turning LF into CR LF, for the other programs of a pipeline. The
 * pseudo-terminal has done so already, and that is undone here.
 */
static size_t write_some(const nt_screen *screen)
{
    const char *from = screen->backlog.data;
    size_t limit = NT_MIN(screen->backlog.length, STEP), length = 0, taken = 0;
    struct termios mode;
    bool adds_cr =
        !tcgetattr(screen->user, &mode) && (mode.c_oflag & OPOST) && (mode.c_oflag & ONLCR);
    char piece[STEP];
    ssize_t written;

    for (size_t i = 0; i < limit; i++)
        if (!adds_cr || from[i] != '\r' || from[i + 1] != '\n')
            piece[length++] = from[i];
    written = write(screen->user, piece, length);
    if (written < 0) /* after a hang-up the output is dropped, so that the command can go on */
        return errno == EAGAIN || errno == EINTR ? 0 : screen->backlog.length;
    for (ssize_t i = 0; i < written; i++)
        taken += adds_cr && from[taken] == '\r' && from[taken + 1] == '\n' ? 2 : 1;
    return taken;
}

static void show_backlog(void *owner)
{
    nt_screen *screen = owner;

    for (size_t taken; screen->backlog.length && (taken = write_some(screen)) > 0;)
        nt_buf_consume(&screen->backlog, taken);
    if (screen->backlog.length)
        nt_timer_start(screen->retry, RETRY_PERIOD);
    nt_poll_set(screen->output, screen->is_reading && !screen->backlog.length ? UV_READABLE : 0,
                on_output);
}

static bool read_output(nt_screen *screen)
{
    char bytes[STEP];
    ssize_t count = read(screen->master, bytes, sizeof(bytes) / 2);

    if (count <= 0) {
        screen->is_reading = count < 0 && (errno == EAGAIN || errno == EINTR);
        return false;
    }
    /* write_some() must see a CR together with its LF. */
    while (count < STEP && bytes[count - 1] == '\r' && read(screen->master, bytes + count, 1) == 1)
        count++;
    if (screen->arrived)
        screen->arrived(screen->owner);
    nt_buf_add(&screen->backlog, bytes, (size_t)count);
    screen->shows_prompt = bytes[count - 1] != '\n';
    return true;
}

static void on_output(uv_poll_t *poll, int status, int events)
{
    (void)status;
    (void)events;
    read_output(poll->data);
    show_backlog(poll->data);
}

nt_screen *nt_screen_new(uv_loop_t *loop, const nt_pty *pty, nt_callback *arrived, void *owner)
{
    nt_screen *screen = nt_alloc(1, sizeof(*screen));

    screen->master = pty->master;
    screen->user = pty->user;
    screen->output = nt_poll_new(loop, pty->master, screen);
    screen->retry = nt_timer_new(loop, show_backlog, screen);
    screen->arrived = arrived;
    screen->owner = owner;
    screen->is_reading = true;
    show_backlog(screen);
    return screen;
}

void nt_screen_free(nt_screen *screen)
{
    if (!screen)
        return;
    nt_handle_free(screen->output);
    nt_timer_free(screen->retry);
    nt_buf_free(&screen->backlog);
    free(screen);
}

void nt_screen_catch_up(nt_screen *screen)
{
    /* The bound on the backlog holds a command back while the user's terminal stalls. */
    for (int i = 0; i < READS_IN_FULL_PTY && screen->backlog.length < NT_MB; i++)
        if (!screen->is_reading || !read_output(screen))
            break;
    show_backlog(screen);
}

void nt_screen_stop_reading(nt_screen *screen)
{
    screen->is_reading = false;
    show_backlog(screen);
}

void nt_screen_add(nt_screen *screen, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '\n')
            nt_buf_putc(&screen->backlog, '\r');
        nt_buf_putc(&screen->backlog, text[i]);
    }
    show_backlog(screen);
}

size_t nt_screen_backlog(const nt_screen *screen)
{
    return screen->backlog.length;
}

bool nt_screen_is_done(const nt_screen *screen)
{
    return !screen->is_reading && !screen->backlog.length;
}

bool nt_screen_shows_prompt(const nt_screen *screen)
{
    return screen->shows_prompt;
}
