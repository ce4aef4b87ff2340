/* What goes with ntrace's events about a job: Process, Crash and CrashFrame. */
#ifndef NT_NETTRACE_JOB_EVENTS_H
#define NT_NETTRACE_JOB_EVENTS_H

#include "ntrace/nettrace/own_events.h"

/* A thread, a process or a job is idle while it uses at most this much of one core. */
#define NT_IDLE_PERCENT 2

typedef enum {
    NT_ENDING_NONE,    /* it was still running */
    NT_ENDING_UNKNOWN, /* it has ended, and the system did not say how */
    NT_ENDING_EXITED,  /* `code` is its exit code */
    NT_ENDING_SIGNAL   /* `code` is the signal's number */
} nt_ending;

enum {
    NT_PROCESS_IS_TRACED_HERE = 1, /* this trace is of it */
    NT_PROCESS_IS_DOTNET = 2,
    NT_PROCESS_IS_SDK = 4,          /* the CLI, MSBuild, a compiler or a test runner's console */
    NT_PROCESS_WAS_IN_HANG = 8,     /* it was running when the condition `hang` fired */
    NT_PROCESS_WAS_OOM_KILLED = 16, /* its control group counted such a kill as it died */
    NT_PROCESS_HAS_OOM_COUNT = 32,  /* that count could be read, so the flag before is telling */
    NT_PROCESS_IS_TEST_HOST = 64    /* by its command line */
};

void nt_job_process_free(nt_job_process *process);
void nt_crash_free(nt_crash *crash);
void nt_crash_frame_free(nt_crash_frame *frame);

#endif
