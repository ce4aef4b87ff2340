/* What passes through fork and exec: descriptors and signal dispositions. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>

#include "ntrace/os/file.h"
#include "unix.h"

sigset_t nt_block_signals(void)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    return before;
}

void nt_reset_signals(void)
{
    sigset_t none;

    for (int number = 1; number < NSIG; number++)
        if (signal(number, SIG_IGN) != SIG_IGN)
            signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

uv_file nt_own_descriptor(int file)
{
    if (file < 0)
        return -errno;
    fcntl(file, F_SETFD, FD_CLOEXEC);
    return file;
}

size_t nt_list_inheritable(int **descriptors)
{
    nt_strings names = {0};
    size_t count = 0;
    /* A bare container has neither folder; there the low numbers are tried. */
    bool listed = !nt_folder_list("/proc/self/fd", &names) || !nt_folder_list("/dev/fd", &names);
    size_t candidates = listed ? names.count : 1024;

    *descriptors = nt_alloc(candidates, sizeof(int));
    for (size_t i = 0; i < candidates; i++) {
        int descriptor = listed ? (int)strtol(names.items[i], NULL, 10) : (int)i;

        if (descriptor > 2 && fcntl(descriptor, F_GETFD) == 0)
            (*descriptors)[count++] = descriptor;
    }
    nt_strings_free(&names);
    return count;
}
