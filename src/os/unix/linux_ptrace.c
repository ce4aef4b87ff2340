#include "linux_ptrace.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum {
    EVENT_STOP = 128,
    RESTART_UNLESS_HANDLED = 514 /* the kernel's ERESTARTNOHAND */
};

/* struct user_regs_struct, as words. */
typedef struct {
    uint64_t words[34];
} register_set;

static bool transfer(uv_pid_t thread, bool is_write, register_set *set)
{
    struct iovec bytes = {set, sizeof(*set)};

    return ptrace(is_write ? PTRACE_SETREGSET : PTRACE_GETREGSET, thread, (long)NT_PRSTATUS,
                  &bytes) == 0;
}

#ifdef __x86_64__

enum {
    RESULT = 10,
    CALL_NUMBER = 15,
    PROGRAM_COUNTER = 16
};

static void take_registers(const register_set *set, uint64_t registers[NT_REGISTER_COUNT])
{
    static const uint8_t places[] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0};

    for (size_t i = 0; i < NT_COUNT(places); i++)
        registers[i] = set->words[places[i]];
    registers[NT_REGISTER_PC] = set->words[PROGRAM_COUNTER];
}

/*
 * After a stop the kernel makes most calls again, but fails some with EINTR: epoll_wait(), and any
 * on a socket with a time limit. This makes them like the rest, so that they fail only if a
 * signal's handler does run. close() alone has done its work by then.
 */
static void resume_call(uv_pid_t thread, register_set *set)
{
    int64_t number = (int64_t)set->words[CALL_NUMBER];

    if (number < 0 || number == SYS_close || (int64_t)set->words[RESULT] != -EINTR)
        return;
    set->words[RESULT] = (uint64_t)-RESTART_UNLESS_HANDLED;
    transfer(thread, true, set);
}

#else

static void take_registers(const register_set *set, uint64_t registers[NT_REGISTER_COUNT])
{
    memcpy(registers, set->words, NT_REGISTER_COUNT * sizeof(*registers));
}

/* On arm64 the result has replaced the call's first argument, and the kernel does not tell that. */
static void resume_call(uv_pid_t thread, register_set *set)
{
    (void)thread, (void)set;
}

#endif

bool nt_stop_request(uv_pid_t thread)
{
    if (ptrace(PTRACE_SEIZE, thread, 0L, 0L) != 0)
        return false;
    ptrace(PTRACE_INTERRUPT, thread, 0L, 0L);
    return true;
}

/* The stop's report is left where it is: if it is for a signal, that then survives our death. */
nt_stop_state nt_stop_check(uv_pid_t thread, uint64_t registers[NT_REGISTER_COUNT])
{
    register_set set = {0};
    siginfo_t news = {0};

    if (transfer(thread, false, &set)) {
        resume_call(thread, &set);
        take_registers(&set, registers);
        return NT_STOP_REACHED;
    }
    if (waitid(P_PID, (id_t)thread, &news, WEXITED | WNOHANG | WNOWAIT) != 0)
        return NT_STOP_NEVER;
    return !news.si_pid || news.si_code == CLD_TRAPPED ? NT_STOP_PENDING : NT_STOP_NEVER;
}

/* It may have stopped for a signal first, which it must still get. SIGSTOP's effect stays. */
void nt_stop_end(uv_pid_t thread)
{
    siginfo_t cause = {0};

    ptrace(PTRACE_GETSIGINFO, thread, 0L, &cause);
    ptrace(PTRACE_DETACH, thread, 0L, cause.si_code >> 8 == EVENT_STOP ? 0L : (long)cause.si_signo);
}
