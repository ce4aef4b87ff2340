/* A brief stop of one thread of another process. */
#ifndef NT_OS_LINUX_PTRACE_H
#define NT_OS_LINUX_PTRACE_H

#include "ntrace/os/perf.h"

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

/* From Linux 6.12 on, the calling thread then takes a core as soon as it wakes. */
void nt_ask_for_short_turns(void);

/* False if it may not be traced, as when a debugger has it. */
bool nt_stop_request(uv_pid_t thread);

/* Does not block. A stop that is reached gives the registers, and nt_stop_end() must follow. */
nt_stop_state nt_stop_check(uv_pid_t thread, uint64_t registers[NT_REGISTER_COUNT]);
void nt_stop_end(uv_pid_t thread);

#endif
