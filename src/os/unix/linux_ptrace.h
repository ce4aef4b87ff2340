/* A brief stop of one thread of another process. */
#ifndef NT_OS_LINUX_PTRACE_H
#define NT_OS_LINUX_PTRACE_H

#include "linux_wait.h"
#include "ntrace/os/perf.h"

/* Whether a call that a stop has broken off can be made to go on. */
#if defined(__x86_64__) && !defined(__ILP32__)
#define NT_STOPS_ARE_HARMLESS true
#else
#define NT_STOPS_ARE_HARMLESS false
#endif

typedef enum {
    NT_STOP_PENDING,
    NT_STOP_REACHED,
    NT_STOP_NEVER /* the thread has ended */
} nt_stop_state;

/*
 * Runs `work`, which may make the calls below, and waits for it. Any other caller of those must be
 * a thread that soon ends: only that lets go of a thread that has died or has not stopped.
 *
 * It shares our memory, but goes on if we are stopped or killed. So it must not allocate or take a
 * lock. It is itself killed if it hangs in a call, with a stop requested.
 */
void nt_run_tracer(uv_pid_t pid, void (*work)(void *context), void *context);

/* A tracer's sleep. With `until_stop` it may end early, when a thread reaches its stop. */
void nt_tracer_sleep(uint64_t nanoseconds, bool until_stop);

/* How long such a sleep should be at most, once a stop has been pending for `waited`. */
uint64_t nt_stop_pause(uint64_t waited);

/* From Linux 6.12 on, the calling thread then takes a core as soon as it wakes. */
void nt_ask_for_short_turns(void);

/* False if it may not be traced, as when a debugger has it. */
bool nt_stop_request(uv_pid_t thread);

/* Does not block. A stop that is reached gives the registers, and nt_stop_end() must follow. */
nt_stop_state nt_stop_check(uv_pid_t thread, uint64_t registers[NT_REGISTER_COUNT]);
void nt_stop_end(uv_pid_t thread);

/* A call that a stop may have cut short, as it does a blocking write that is partly done. */
typedef struct {
    nt_system_call call; /* its number is below 0 if the thread was in none */
    uint64_t done;       /* bytes */
    uint64_t asked;      /* of the piece that is under way */
    bool has_entered;    /* the call for that piece */
    uint64_t words[34];  /* the registers as the call returned */
} nt_transfer;

/* In a stop that has been reached. */
void nt_transfer_examine(uv_pid_t thread, nt_transfer *cut);

/*
 * False if the call was whole. Otherwise the thread goes on to move the rest, and must be followed
 * until it is in a stop again, with the sum as its result. If the tracer dies before then, the
 * thread is told only of the last piece. With `gives_up` it ends as soon as it can.
 */
bool nt_transfer_resume(uv_pid_t thread, nt_transfer *cut);
nt_stop_state nt_transfer_follow(uv_pid_t thread, nt_transfer *cut, bool gives_up);

#endif
