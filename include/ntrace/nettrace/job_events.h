/*
 * The payloads of ntrace's own events about a job: what only the recorder could know of its
 * processes. Each nt_read_*() takes an event of the kind that its type names, and each
 * nt_buf_add_*() appends a payload for the id of the same name.
 */
#ifndef NT_NETTRACE_JOB_EVENTS_H
#define NT_NETTRACE_JOB_EVENTS_H

#include "ntrace/nettrace/payload.h"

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
    NT_PROCESS_HAS_OOM_COUNT = 32   /* that count could be read, so the flag before is telling */
};

/*
 * NT_EVENT_PROCESS: one process of the job, at the time of the event. Several traces may tell of
 * one process, which they then give the same `pid` and `start_time`; the latest knows most. Its
 * strings, which the caller frees with nt_job_process_free(), are never NULL.
 */
typedef struct {
    uint32_t pid, parent; /* as ntrace saw them */
    uint32_t flags;
    nt_ending ending;
    uint32_t code;
    uint64_t start_time;          /* milliseconds since 1970, UTC */
    uint64_t end_time;            /* likewise; while it runs, when it was last seen */
    uint64_t cpu;                 /* nanoseconds, without its children's */
    uint64_t idle;                /* nanoseconds for which it has used next to no CPU */
    uint64_t peak_memory, memory; /* resident bytes: the most, and when it was last seen */
    uint64_t memory_limit;        /* of its control group; 0 if it has none */
    char *name, *command;
} nt_job_process;

nt_job_process nt_read_job_process(const nt_event *event);
void nt_buf_add_job_process(nt_buf *payload, const nt_job_process *process);
void nt_job_process_free(nt_job_process *process);

/*
 * NT_EVENT_CRASH: the event's thread crashed the process, by the runtime's crash report. Any string
 * may be empty. `note` says what was wrong with a report that could not be used in full.
 */
typedef struct {
    char *signal; /* "SIGSEGV"; empty for a managed exception */
    char *exception_type;
    char *note;
} nt_crash;

nt_crash nt_read_crash(const nt_event *event);
void nt_buf_add_crash(nt_buf *payload, const nt_crash *crash);
void nt_crash_free(nt_crash *crash);

/* NT_EVENT_CRASH_FRAME: these follow it, one for each frame of that thread, the innermost first. */
typedef struct {
    bool is_managed, is_test;
    uint32_t line;    /* 0 if unknown */
    uint32_t repeats; /* above 0 in a cycle of frames that recursed that often */
    char *module;     /* "Orders.Tests.dll", "libc.so.6" */
    char *method;     /* "Orders.Bank.Transfer(Int32)", "memcpy"; empty if unknown */
    char *file;
    bool is_approximate; /* it may be the statement before */
} nt_crash_frame;

nt_crash_frame nt_read_crash_frame(const nt_event *event);
void nt_buf_add_crash_frame(nt_buf *payload, const nt_crash_frame *frame);
void nt_crash_frame_free(nt_crash_frame *frame);

#endif
