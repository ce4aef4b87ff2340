/* The launched command and all its descendants. A process runs one job at most. */
#ifndef NT_OS_JOB_H
#define NT_OS_JOB_H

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
 * Starts the command in a process group of its own, with this process's environment and with what
 * ntrace itself inherited. Returns 0 or a libuv error, UV_ENOENT if there is no such program,
 * UV_ECHARSET if it is a batch file and an argument has a line break.
 */
int nt_job_start(uv_loop_t *loop, const nt_job_options *options, nt_job **job);

uv_pid_t nt_job_pid(const nt_job *job);

/* These reach the command's process group. `number` came from os/signals.h. */
void nt_job_signal(nt_job *job, int number);
void nt_job_continue(nt_job *job); /* undoes a pause */
void nt_job_ask_to_end(nt_job *job);
void nt_job_kill(nt_job *job);
bool nt_job_group_lives(const nt_job *job);

void nt_job_free(nt_job *job); /* leaves the processes alone; takes NULL */

/* For a process that did not start the job: whether any member that has `port` is left. */
bool nt_job_has_members(const char *port);

#endif
