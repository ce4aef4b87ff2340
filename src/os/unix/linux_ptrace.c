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

#include "linux_transfers.h"
#include "ntrace/base/units.h"

enum {
    TRACER_STACK = 128 << 10,
    TRACER_PATIENCE = 2,    /* seconds after the last request or sleep */
    SHORTEST_TURN = 100000, /* nanoseconds */
    SHORTEST_PAUSE = 20000,
    LONGEST_PAUSE = 500000,
    EVENT_STOP = 128,
    CALL_STOP = SIGTRAP | 0x80,
    RESTART_UNLESS_HANDLED = 514 /* the kernel's ERESTARTNOHAND */
};

/* struct user_regs_struct, as words. */
typedef struct {
    uint64_t words[34];
} register_set;

static bool move_registers(uv_pid_t thread, bool is_write, register_set *set)
{
    struct iovec bytes = {set, sizeof(*set)};

    return ptrace(is_write ? PTRACE_SETREGSET : PTRACE_GETREGSET, thread, (long)NT_PRSTATUS,
                  &bytes) == 0;
}

#ifdef __x86_64__

enum {
    RESULT = 10,
    CALL_NUMBER = 15,
    PROGRAM_COUNTER = 16,
    CALL_SIZE = 2 /* of the instruction */
};

static const uint8_t argument_places[] = {14, 13, 12, 7, 9, 8};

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
    move_registers(thread, true, set);
}

/* Returns its result. */
static int64_t take_call(const register_set *set, nt_system_call *call)
{
    call->number = (int64_t)set->words[CALL_NUMBER];
    for (size_t i = 0; i < NT_COUNT(argument_places); i++)
        call->arguments[i] = set->words[argument_places[i]];
    return (int64_t)set->words[RESULT];
}

/* For a thread that is returning from a call: it returns `result`, or else makes `next`. */
static void redirect(register_set *set, uint64_t result, const nt_system_call *next)
{
    set->words[RESULT] = next ? (uint64_t)next->number : result;
    if (!next)
        return;
    set->words[CALL_NUMBER] = (uint64_t)-1;
    set->words[PROGRAM_COUNTER] -= CALL_SIZE;
    for (size_t i = 0; i < NT_COUNT(argument_places); i++)
        set->words[argument_places[i]] = next->arguments[i];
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

static int64_t take_call(const register_set *set, nt_system_call *call)
{
    (void)set;
    return call->number = -1;
}

static void redirect(register_set *set, uint64_t result, const nt_system_call *next)
{
    (void)set, (void)result, (void)next;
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

static _Thread_local uint64_t alarm_set_at;

static void stay_alive(void)
{
    uint64_t now = uv_hrtime();

    if (now - alarm_set_at > NT_SECOND / 2) {
        alarm(TRACER_PATIENCE);
        alarm_set_at = now;
    }
}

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
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &alarms, NULL);
    self->has_begun = is_process = true;
    alarm_set_at = 0;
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
    child = clone(trace_as_process, stack + sizeof(stack), CLONE_VM, &self);
    /* It ends without a SIGCHLD, so no other waitpid() sees it. Ours would touch its variables. */
    if (child > 0)
        syscall(SYS_wait4, child, NULL, __WCLONE, NULL);
    is_process = false;
    if (!self.has_begun && uv_thread_create(&thread, work, context) == 0)
        uv_thread_join(&thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* A thread could take a SIGCHLD that is meant for the rest of us, so it has to poll. */
void nt_tracer_sleep(uint64_t nanoseconds, bool until_stop)
{
    struct timespec length = {(time_t)(nanoseconds / NT_SECOND), (long)(nanoseconds % NT_SECOND)};
    sigset_t wakers;

    sigemptyset(&wakers);
    if (is_process)
        stay_alive();
    if (is_process && until_stop)
        sigaddset(&wakers, SIGCHLD);
    sigtimedwait(&wakers, NULL, &length);
}

uint64_t nt_stop_pause(uint64_t waited)
{
    return is_process ? LONGEST_PAUSE : NT_MIN(SHORTEST_PAUSE + waited / 2, LONGEST_PAUSE);
}

/* It hangs if the process is in exec(), which waits for us to let go of its other threads. */
bool nt_stop_request(uv_pid_t thread)
{
    if (is_process)
        stay_alive();
    if (ptrace(PTRACE_SEIZE, thread, 0L, (long)PTRACE_O_TRACESYSGOOD) != 0)
        return false;
    ptrace(PTRACE_INTERRUPT, thread, 0L, 0L);
    return true;
}

static nt_stop_state why_not_stopped(uv_pid_t thread)
{
    siginfo_t news = {0};

    if (waitid(P_PID, (id_t)thread, &news, WEXITED | WNOHANG | WNOWAIT) != 0)
        return NT_STOP_NEVER;
    return !news.si_pid || news.si_code == CLD_TRAPPED ? NT_STOP_PENDING : NT_STOP_NEVER;
}

/* The stop's report is left where it is: if it is for a signal, that then survives our death. */
nt_stop_state nt_stop_check(uv_pid_t thread, uint64_t registers[NT_REGISTER_COUNT])
{
    register_set set = {0};

    if (!move_registers(thread, false, &set))
        return why_not_stopped(thread);
    resume_call(thread, &set);
    take_registers(&set, registers);
    return NT_STOP_REACHED;
}

static siginfo_t cause_of_stop(uv_pid_t thread)
{
    siginfo_t cause = {0};

    ptrace(PTRACE_GETSIGINFO, thread, 0L, &cause);
    return cause;
}

/* It may have stopped for a signal first, which it must still get. SIGSTOP's effect stays. */
void nt_stop_end(uv_pid_t thread)
{
    siginfo_t cause = cause_of_stop(thread);
    bool is_ours = cause.si_code >> 8 == EVENT_STOP ||
                   (cause.si_signo == SIGTRAP && cause.si_code == CALL_STOP);

    ptrace(PTRACE_DETACH, thread, 0L, is_ours ? 0L : (long)cause.si_signo);
}

void nt_transfer_examine(uv_pid_t thread, nt_transfer *cut)
{
    register_set set = {0};
    int64_t result;

    move_registers(thread, false, &set);
    result = take_call(&set, &cut->call);
    cut->done = cut->call.number >= 0 && result > 0 ? (uint64_t)result : 0;
    memcpy(cut->words, set.words, sizeof(set.words));
}

static void set_course(uv_pid_t thread, const nt_transfer *cut, const nt_system_call *next)
{
    register_set set;

    memcpy(set.words, cut->words, sizeof(set.words));
    redirect(&set, cut->done, next);
    move_registers(thread, true, &set);
}

static bool begin_piece(uv_pid_t thread, nt_transfer *cut)
{
    nt_system_call rest;

    cut->asked = nt_rest_of_transfer(thread, &cut->call, cut->done, &rest);
    cut->has_entered = false;
    if (cut->asked) {
        set_course(thread, cut, &rest);
        ptrace(PTRACE_SYSCALL, thread, 0L, 0L);
    }
    return cut->asked != 0;
}

/* A signal would have cut it short without us. */
bool nt_transfer_resume(uv_pid_t thread, nt_transfer *cut)
{
    return cut->done && cause_of_stop(thread).si_code == (SIGTRAP | EVENT_STOP << 8) &&
           begin_piece(thread, cut);
}

/* The thread stops as it enters the call and as it leaves it, or before both for a signal. */
nt_stop_state nt_transfer_follow(uv_pid_t thread, nt_transfer *cut, bool gives_up)
{
    register_set set = {0};
    nt_system_call call;
    int64_t result;

    if (!move_registers(thread, false, &set)) {
        if (gives_up)
            ptrace(PTRACE_INTERRUPT, thread, 0L, 0L);
        return why_not_stopped(thread);
    }
    if (!cut->has_entered && cause_of_stop(thread).si_code == CALL_STOP) {
        cut->has_entered = true;
        ptrace(PTRACE_SYSCALL, thread, 0L, 0L);
        return NT_STOP_PENDING;
    }
    result = cut->has_entered ? take_call(&set, &call) : 0;
    cut->done += (uint64_t)NT_MAX(result, 0);
    if (!gives_up && (uint64_t)result == cut->asked && begin_piece(thread, cut))
        return NT_STOP_PENDING;
    set_course(thread, cut, NULL);
    return NT_STOP_REACHED;
}
