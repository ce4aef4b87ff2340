/*
 * fork and exec by hand: uv_spawn() cannot make a process group without a session, resets an
 * ignored SIGHUP, and would not reap the orphans that the recorder adopts.
 */
#include <errno.h>
#include <limits.h>
#include <sys/wait.h>
#include <unistd.h>

#include "ntrace/base/units.h"
#include "ntrace/os/file.h"
#include "unix.h"

/* Tells the parent why it failed through `report`, which a successful exec closes. */
_Noreturn static void become(nt_exec_fn *exec, char *const *argv, int report)
{
    int error;

    exec(argv[0], argv);
    error = errno;
    _exit(write(report, &error, sizeof(error)) < 0 ? NT_EXIT_CANNOT_RUN : NT_EXIT_NOT_FOUND);
}

pid_t nt_spawn(nt_exec_fn *exec, char *const *argv, void (*prepare)(const void *context),
               const void *context)
{
    uv_file report[2];
    sigset_t before;
    int error = -uv_pipe(report, 0, 0);
    pid_t child;

    if (error)
        return -error;
    before = nt_block_signals();
    child = fork();
    if (child == 0) {
        prepare(context);
        become(exec, argv, report[1]);
    }
    error = child < 0 ? errno : 0;
    close(report[1]);
    if (child > 0 && nt_file_read(report[0], &error, sizeof(error), NT_HERE) > 0)
        waitpid(child, NULL, 0);
    close(report[0]);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error ? -error : child;
}

/* Without /proc, as in an empty container, libuv has no answer; argv[0] usually does. */
int nt_add_own_executable(nt_strings *argv)
{
    char path[PATH_MAX];
    size_t size = sizeof(path);
    int result = uv_exepath(path, &size);

#ifdef __linux__
    if (result) {
        nt_strings_add(argv, program_invocation_name);
        return 0;
    }
#endif
    if (!result)
        nt_strings_add(argv, path);
    return result;
}

int nt_exit_code(int status)
{
    return WIFEXITED(status) ? WEXITSTATUS(status) : NT_EXIT_SIGNAL + WTERMSIG(status);
}

uint64_t nt_cpu_time(const struct rusage *usage)
{
    return (uint64_t)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * NT_SECOND +
           (uint64_t)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * 1000;
}

unsigned nt_add_shell_command(nt_strings *command, const char *line)
{
    nt_strings_add(command, "/bin/sh");
    nt_strings_add(command, "-c");
    nt_strings_add(command, line);
    return UV_PROCESS_DETACHED;
}
