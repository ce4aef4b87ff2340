#include "linux_ptrace.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TRACER_STACK = 128 << 10,
    TRACER_PATIENCE = 2,    /* seconds after the last request */
    SHORTEST_TURN = 100000, /* nanoseconds */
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

void nt_ask_for_short_turns(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t turn, deadline, period;
    } attributes = {sizeof(attributes), .nice = getpriority(PRIO_PROCESS, 0),
                    .turn = SHORTEST_TURN};

    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

typedef struct {
    uv_pid_t pid;
    void (*work)(void *context);
    void *context;
    bool has_begun;
} tracer;

/* The thread that starts a tracing process lends it its own variables. */
static _Thread_local bool is_process;

/* In a group of its own, it gets none of the signals that a shell or a supervisor sends to ours. */
static int trace_as_process(void *context)
{
    tracer *self = context;
    sigset_t alarms;
    char path[64];

    snprintf(path, sizeof(path), "/proc/%d/mem", self->pid);
    if (open(path, O_RDONLY | O_CLOEXEC) < 0) /* Yama may allow only the process's ancestors */
        return 0;
    setpgid(0, 0);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &alarms, NULL);
    self->has_begun = true;
    self->work(self->context);
    return 0;
}

/* Failing a process it is a thread, which with every signal blocked is safe from ^C and ^Z. */
void nt_run_tracer(uv_pid_t pid, void (*work)(void *context), void *context)
{
    _Alignas(16) char stack[TRACER_STACK];
    tracer self = {pid, work, context};
    uv_thread_t thread;
    sigset_t all, before;
    int child;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    is_process = true;
    child = clone(trace_as_process, stack + sizeof(stack), CLONE_VM | CLONE_VFORK, &self);
    if (child > 0) /* It ends without a SIGCHLD, so no other waitpid() sees it. */
        waitpid(child, NULL, (int)__WCLONE);
    if (!self.has_begun && uv_thread_create(&thread, work, context) == 0)
        uv_thread_join(&thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* It hangs if the process is in exec(), which waits for us to let go of its other threads. */
bool nt_stop_request(uv_pid_t thread)
{
    if (is_process)
        alarm(TRACER_PATIENCE);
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
