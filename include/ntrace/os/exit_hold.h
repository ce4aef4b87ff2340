/*
 * Holds a .NET process at its exit, with its memory and its stacks, for a last look. Only Linux
 * can. The sign is that its runtime deletes its diagnostic socket. What follows is a race, which a
 * crowded machine can lose.
 */
#ifndef NT_OS_EXIT_HOLD_H
#define NT_OS_EXIT_HOLD_H

#include "ntrace/os/timer.h"

typedef struct nt_exit_hold nt_exit_hold;

/*
 * `exiting` is called once at most, also for a crash or a socket that something else has deleted.
 * A process is let go as soon as it gets a signal. One that would write a dump is never held, since
 * that would fail the dump. May return NULL.
 */
nt_exit_hold *nt_exit_hold_new(uv_loop_t *loop, uv_pid_t pid, nt_callback *exiting, void *owner);

/* Lets the process go, as a few seconds do anyway. Takes NULL. */
void nt_exit_hold_free(nt_exit_hold *hold);

/* Whether a process that is held is exiting because its native main() has returned. */
bool nt_exit_is_from_main(uv_pid_t pid);

#endif
