/* The launched command and all its descendants. A process runs one job at most. */
#ifndef NT_OS_JOB_H
#define NT_OS_JOB_H

#include "ntrace/base/error.h"
#include "ntrace/base/text.h"
#include "ntrace/os/timer.h"

typedef struct nt_job nt_job;

typedef struct {
    const nt_strings *command;
    const char *port; /* the address in its DOTNET_DiagnosticPorts, or NULL; names the job */
    bool gets_stdin;  /* otherwise it reads nothing */
    uv_file output;   /* replaces stdout and stderr unless negative; stays the caller's */
    bool detached;    /* it inherits no other descriptor, and no console */
    void (*exited)(void *owner, int64_t exit_code); /* 128 + N after signal N */
    nt_callback *emptied; /* after `exited`, once the last descendant has gone too */
    void *owner;
} nt_job_options;

/*
 * Starts the command with this process's environment, with what ntrace itself inherited, and with
 * the terminal that nt_relay_start_helper() passed on, if any. On Unix it gets a process group
 * of its own, unless that would shut it out of this process's terminal. Returns 0 or a libuv error.
 */
int nt_job_start(uv_loop_t *loop, const nt_job_options *options, nt_job **job);

/* Makes this process the command. Returns only a libuv error, which is UV_ENOSYS on Windows. */
int nt_job_exec(const nt_job_options *options);

/* Puts the error of either of the above into words. Returns -1. */
int nt_job_explain(const nt_strings *command, int result, nt_error *error);

uv_pid_t nt_job_pid(const nt_job *job);

/*
 * The user and system time that the job has used, in nanoseconds. On Unix a process counts only
 * once it has ended, as for `time`.
 */
uint64_t nt_job_cpu_time(const nt_job *job);

/* These reach the command's process group. `number` came from os/signals.h. */
void nt_job_signal(nt_job *job, int number);
void nt_job_continue(nt_job *job); /* undoes a pause */
void nt_job_ask_to_end(nt_job *job);
void nt_job_kill(nt_job *job);
bool nt_job_group_lives(const nt_job *job);

void nt_job_free(nt_job *job); /* leaves the processes alone; takes NULL */

/*
 * Processes that are known to be of this process's job, whoever their parents now are. Linux lists
 * none, since its orphans become our children. The caller frees the array.
 */
size_t nt_job_list(uv_pid_t **pids);

/* For a process that did not start the job: whether any member that has `port` is left. */
bool nt_job_has_members(const char *port);

#endif
