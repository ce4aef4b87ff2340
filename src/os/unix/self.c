#include "ntrace/os/self.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static void do_nothing(int number)
{
    (void)number;
}

/* A handler ends at exec, whereas SIG_IGN would be inherited by the traced command. */
static void disarm(int number)
{
    struct sigaction action = {.sa_handler = do_nothing, .sa_flags = SA_RESTART}, before;

    if (sigaction(number, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        sigaction(number, &action, NULL);
}

/* A closed standard descriptor would be given to the next socket or trace file. */
static void plug(int descriptor)
{
    if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) < 0)
        open("/", O_RDONLY | O_CLOEXEC);
}

void nt_self_init(int argc, char **argv, nt_strings *arguments)
{
    for (int descriptor = 0; descriptor <= 2; descriptor++)
        plug(descriptor);
    disarm(SIGPIPE);
    disarm(SIGXFSZ);
    for (int i = 1; i < argc; i++)
        nt_strings_add(arguments, argv[i]);
}

char *nt_temporary_folder(void)
{
    char *folder = nt_getenv("TMPDIR");

    return folder ? folder : nt_strdup("/tmp");
}

/* Not under TMPDIR or XDG_RUNTIME_DIR, which differ between CI steps, cron and ssh. */
char *nt_default_state_folder(void)
{
    return nt_format("/tmp/ntrace-%lu", (unsigned long)geteuid());
}

int nt_terminal_width(uv_file descriptor)
{
    const char *kind = getenv("TERM");
    struct winsize size;

    if (!isatty(descriptor) || (kind && strcmp(kind, "dumb") == 0))
        return 0;
    return ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

int nt_terminal_height(uv_file descriptor)
{
    struct winsize size;

    return ioctl(descriptor, TIOCGWINSZ, &size) == 0 ? size.ws_row : 0;
}

bool nt_in_background(uv_file descriptor)
{
    pid_t foreground = tcgetpgrp(descriptor);

    return foreground > 0 && foreground != getpgrp();
}

int nt_terminal_write(uv_file descriptor, const char *text, size_t length)
{
    while (length) {
        ssize_t written = write(descriptor, text, length);

        if (written >= 0) {
            text += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN && isatty(descriptor)) {
            /* On macOS, poll() does not wait for /dev/tty. */
            uv_sleep(5);
        } else if (errno == EAGAIN) { /* another process made the shared pipe non-blocking */
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return -errno;
        }
    }
    return 0;
}

struct tm nt_local_time(time_t time)
{
    struct tm local = {0};

    localtime_r(&time, &local);
    return local;
}
