/* The threads of another process: their registers, their clocks, and brief stops. */
#ifndef NT_OS_WIN_STOPS_H
#define NT_OS_WIN_STOPS_H

#include "ntrace/os/thread_states.h"
#include "win.h"

#define NT_THREAD_ACCESS                                                     \
    (THREAD_GET_CONTEXT | THREAD_SUSPEND_RESUME | THREAD_QUERY_INFORMATION | \
     THREAD_SET_INFORMATION | SYNCHRONIZE)

/* With that access. NULL if it has ended, or if its id has passed to another process. */
HANDLE nt_open_thread(uv_pid_t pid, uint64_t id);

typedef struct {
    bool is_known;   /* Wine tells neither of the next two */
    bool is_waiting; /* or is suspended */
    uint64_t turns;  /* without those that our own looks have caused */
} nt_schedule;

nt_schedule nt_schedule_of(HANDLE thread);
uint64_t nt_thread_clock(HANDLE thread); /* its CPU time, in nanoseconds */

/*
 * The thread's own kernel half hands them over, and then goes on as before. So they are true of a
 * moment, and stay so only if it waits or is stopped.
 */
bool nt_read_registers(HANDLE thread, uint64_t registers[NT_REGISTER_COUNT]);

/* The call that a thread with these registers may sleep in. False if it is in none that we know. */
bool nt_read_wait(const uint64_t *registers, nt_cursor stack, nt_wait *wait);

/* Calls `work` while the thread is stopped. It goes on even if this process ends meanwhile. */
bool nt_while_stopped(HANDLE thread, nt_callback *work, void *context);

/* resumer.c: the same where the system does not see to that. */
bool nt_while_suspended(HANDLE thread, nt_callback *work, void *context);

#endif
