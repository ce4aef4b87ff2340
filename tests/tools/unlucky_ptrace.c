/*
 * Preloaded into ntrace to make it lose a race every time. With UNLUCKY_SIGNAL, its process group
 * gets that signal while the thread that it has interrupted is in the stop. With UNLUCKY_LATE, it
 * interrupts a thread only once that no longer runs. With UNLUCKY_HANG, it hangs in that stop.
 * With UNLUCKY_ALONE, it can start no process to do its tracing.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

static pid_t group;

__attribute__((constructor)) static void begin(void)
{
    group = getpgrp();
}

static bool is_running(long thread)
{
    char path[64], status[4096] = "";
    int file;
    bool is_it;

    snprintf(path, sizeof(path), "/proc/%ld/status", thread);
    file = open(path, O_RDONLY | O_CLOEXEC);
    is_it = read(file, status, sizeof(status) - 1) > 0 && strstr(status, "\nState:\tR");
    close(file);
    return is_it;
}

/* Another thread might take it only after the caller has gone on. */
static void signal_group(int number)
{
    killpg(group, number);
    if (getpgrp() == group)
        raise(number);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
long ptrace(enum __ptrace_request request, ...)
{
    const char *signal_number = getenv("UNLUCKY_SIGNAL");
    long thread, address, data, result;
    va_list rest;

    va_start(rest, request);
    thread = va_arg(rest, pid_t);
    address = va_arg(rest, long);
    data = va_arg(rest, long);
    va_end(rest);
    while (request == PTRACE_INTERRUPT && getenv("UNLUCKY_LATE") && is_running(thread))
        sched_yield();
    result = syscall(SYS_ptrace, request, thread, address, data);
    if (request == PTRACE_GETREGSET && result == 0 && signal_number)
        signal_group((int)strtol(signal_number, NULL, 10));
    while (request == PTRACE_GETREGSET && result == 0 && getenv("UNLUCKY_HANG"))
        pause();
    return result;
}

int clone(int (*start)(void *), void *stack, int flags, void *context, ...)
{
    int (*real)(int (*)(void *), void *, int, void *, ...);

    *(void **)&real = dlsym(RTLD_NEXT, "clone");
    errno = EPERM;
    return getenv("UNLUCKY_ALONE") ? -1 : real(start, stack, flags, context);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
