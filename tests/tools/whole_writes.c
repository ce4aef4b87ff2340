/*
 * Preloaded into Wine's server and processes. To read a process's memory, the server stops it,
 * which Windows does not. On a crowded machine each stop waits for a core, and a dump, which is a
 * flood of small reads, takes minutes. So here a stop is made only for what is more than a read.
 *
 * Such a stop cuts short any long request that the process is writing to the server, and Wine then
 * ends the thread. This writes the rest.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t spared; /* the thread that the server believes it has stopped */

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
pid_t waitpid(pid_t pid, int *status, int options)
{
    if (!spared || pid != spared)
        return wait4(pid, status, options, NULL);
    *status = W_STOPCODE(SIGSTOP);
    return pid;
}

static long peek(pid_t thread, void *address)
{
    long word;
    struct iovec ours = {&word, sizeof(word)}, theirs = {address, sizeof(word)};

    errno = 0;
    return process_vm_readv(thread, &ours, 1, &theirs, 1, 0) < 0 ? -1 : word;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
long ptrace(enum __ptrace_request request, ...)
{
    long (*real)(enum __ptrace_request, ...);
    void *address, *data;
    va_list arguments;
    pid_t thread;
    int status;

    *(void **)&real = dlsym(RTLD_NEXT, "ptrace");
    va_start(arguments, request);
    thread = va_arg(arguments, pid_t);
    address = va_arg(arguments, void *);
    data = va_arg(arguments, void *);
    va_end(arguments);
    if (request == PTRACE_ATTACH && kill(thread, 0) == 0) {
        spared = thread;
        return 0;
    }
    if (thread != spared)
        return real(request, thread, address, data);
    if (request == PTRACE_PEEKDATA)
        return peek(thread, address);
    spared = 0;
    if (request == PTRACE_DETACH)
        return 0;
    if (real(PTRACE_ATTACH, thread, NULL, NULL))
        return -1;
    while (waitpid(thread, &status, __WALL) == thread && WIFSTOPPED(status) &&
           WSTOPSIG(status) != SIGSTOP)
        real(PTRACE_CONT, thread, NULL, (long)WSTOPSIG(status));
    return real(request, thread, address, data);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t writev(int file, const struct iovec *parts, int count)
{
    ssize_t done = syscall(SYS_writev, file, parts, count), before = 0;

    for (int i = 0; done > 0 && i < count; before += (ssize_t)parts[i++].iov_len) {
        ssize_t end = before + (ssize_t)parts[i].iov_len;

        while (done < end && !(fcntl(file, F_GETFL) & O_NONBLOCK)) {
            ssize_t more =
                write(file, (char *)parts[i].iov_base + (done - before), (size_t)(end - done));

            if (more < 0 && errno != EINTR)
                return done;
            done += more < 0 ? 0 : more;
        }
    }
    return done;
}
