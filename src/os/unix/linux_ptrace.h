/*
 * A brief stop of one thread of another process. These calls belong to one thread of ours, which
 * must then end: nothing else lets go of a thread that has died or has not stopped.
 */
#ifndef NT_OS_LINUX_PTRACE_H
#define NT_OS_LINUX_PTRACE_H

#include "ntrace/os/perf.h"

typedef enum {
    NT_STOP_PENDING,
    NT_STOP_REACHED,
    NT_STOP_NEVER /* the thread has ended */
} nt_stop_state;

/* False if it may not be traced, as when a debugger has it. */
bool nt_stop_request(uv_pid_t thread);

/* Does not block. Once the stop is reached it gives the registers, and nt_stop_end() must follow.
 */
nt_stop_state nt_stop_check(uv_pid_t thread, uint64_t registers[NT_REGISTER_COUNT]);
void nt_stop_end(uv_pid_t thread);

#endif
