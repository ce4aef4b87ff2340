#include "ntrace/os/input.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "ntrace/os/self.h"
#include "unix.h"

nt_stdin_kind nt_kind_of_stdin(void)
{
    struct stat status;

    if (isatty(0))
        return NT_STDIN_TERMINAL;
    if (fstat(0, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
        return NT_STDIN_PIPE;
    return NT_STDIN_OTHER;
}

int nt_input_read_byte(void)
{
    /* With SIGTTIN blocked, a read from the background fails instead of stopping the process. */
    nt_block_signals();
    for (;;) {
        unsigned char byte;
        ssize_t count = read(0, &byte, 1);
        int error = count < 0 ? errno : 0;

        if (count == 1)
            return byte;
        /*
         * The foreground may come back, and Enter may still follow Ctrl-D. On macOS, poll() does
         * not wait for /dev/tty.
         */
        if ((error == EIO && nt_in_background(0)) || ((count == 0 || error == EAGAIN) && isatty(0)))
            uv_sleep(200);
        else if (error == EAGAIN)
            poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, -1);
        else if (error != EINTR)
            return -1;
    }
}

struct nt_input_mode {
    struct termios settings;
};

nt_input_mode *nt_input_mode_save(void)
{
    nt_input_mode *mode = nt_alloc(1, sizeof(*mode));

    /* In the background, they are the settings of the shell's line editor. */
    if (!nt_in_background(0) && tcgetattr(0, &mode->settings) == 0)
        return mode;
    free(mode);
    return NULL;
}

void nt_input_mode_restore(const nt_input_mode *mode)
{
    if (mode && !nt_in_background(0))
        tcsetattr(0, TCSANOW, &mode->settings);
}
