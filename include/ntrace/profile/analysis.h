/* Reads one trace into a profile, and into the facts that a report adds to it. */
#ifndef NT_PROFILE_ANALYSIS_H
#define NT_PROFILE_ANALYSIS_H

#include "ntrace/base/alloc.h"
#include "ntrace/nettrace/job_events.h"
#include "ntrace/nettrace/reader.h"
#include "ntrace/profile/event_stats.h"
#include "ntrace/profile/frames.h"
#include "ntrace/profile/heap.h"
#include "ntrace/profile/last_seen.h"
#include "ntrace/profile/process_log.h"
#include "ntrace/profile/profile.h"
#include "ntrace/profile/requests.h"
#include "ntrace/profile/tests.h"

/* Where a profile's CPU time came from, and how far it can be trusted. */

/* Frames that are not code. */
#define NT_KERNEL_TIME "[kernel]"      /* time in the kernel that could not be sampled */
#define NT_NOT_SAMPLED "[not sampled]" /* CPU time that no sample explains */
#define NT_CUT_CPU_STACK "[stack cut]" /* callers that could not be followed */

typedef enum {
    NT_CPU_NONE,
    NT_CPU_SAMPLED, /* CPU samples */
    NT_CPU_ESTIMATE /* the runtime's thread samples, weighed by the threads' clocks */
} nt_cpu_source;

/* Times are in nanoseconds, and the figures cover the window. */
typedef struct {
    nt_cpu_source source;
    bool is_by_interrupts; /* ntrace took the samples, and not the kernel */
    bool covers_kernel;    /* the samples cover the time in the kernel too */
    char *advice;          /* why there are no better samples, and how to get them; may be NULL */
    uint64_t clock_time;   /* by the threads' own clocks */
    uint64_t kernel_time;  /* of the frame NT_KERNEL_TIME */
    uint64_t samples;      /* that the rows were made from */
    uint64_t cut_samples;
    uint64_t lost_samples, lost_time;
} nt_cpu_facts;

/* What a trace itself tells of how its process ended. */

typedef struct {
    uint32_t frame;
    uint32_t repeats; /* above 0 in a cycle of calls that recursed at least that often */
} nt_crash_call;

/* {0} is nothing known, which is also the case if the window does not reach the trace's end. */
typedef struct {
    bool exited;      /* the program came to its end, and was not just no longer traced */
    bool tests_ended; /* its test runner has reported that the run is complete */

    bool crashed; /* the rest is from the runtime's crash report */
    nt_crash crash;
    char *message; /* of the exception, or NULL */
    uint64_t crashed_thread;
    nt_crash_call *calls; /* the innermost first */
    size_t call_count, call_capacity;
    char *crashed_test; /* whose code is among those calls, or NULL */
} nt_last_moments;

void nt_last_moments_free(nt_last_moments *moments); /* leaves it empty */

/* What every command that reads a trace is told. It borrows the texts. */
typedef struct {
    const char *path; /* "-" is stdin */
    const char *from, *to;
    bool managed_only;
    size_t budget; /* bytes; 0 for the usual */
    nt_progress progress;
    nt_metric metric;         /* what to show; NT_METRIC_SAMPLES leaves the choice to the output */
    const nt_strings *series; /* the rotated files that `path` is the last of; may be NULL */
    bool opens_on_trigger; /* without `from` and `to`, cover only what a snapshot was saved for */
    uint32_t pid;          /* of a file that processes share, the one to read; 0 for all */
} nt_query;

/* Returns `query` for another trace. */
static inline nt_query nt_query_of(nt_query query, const nt_strings *series)
{
    query.path = series->items[series->count - 1];
    query.series = series;
    return query;
}

/* nt_read_trace() with the query's files and progress. */
int nt_query_read(const nt_query *query, nt_read_options options, nt_reading *reading,
                  nt_error *error);
const char *nt_query_name(const nt_query *query); /* its path, or "stdin" */
size_t nt_query_budget(const nt_query *query);

/* Why the recorder saved a snapshot. */
typedef struct {
    char *condition, *what; /* both NULL unless a condition did */
    uint64_t from, fired;   /* when the trouble began, and when it was noticed */
} nt_trigger;

/* As the trace has it, which may be anything. export/inspection.h reads it. */
typedef struct {
    char *json;
    uint64_t time;
} nt_stored_inspection;

#define NT_LARGEST_INSPECTION ((size_t)8 << 20) /* bytes */

typedef struct {
    const char *path;         /* nt_query_name() */
    const nt_strings *series; /* the query's */
    uint32_t pid;             /* likewise */
    nt_trigger trigger;
    char *ignored_requests; /* as nt_request_is_ignored() takes them */
    char *recorded; /* the names for --with that were on, as "gc,locks"; NULL if it is not known */
    char *aot_program; /* its path, if NativeAOT compiled it; else NULL */
    nt_reading reading;
    uint64_t duration;        /* nanoseconds, of the whole trace */
    uint64_t server_ready;    /* when ASP.NET Core first said so, or 0 */
    char *seal_reason;        /* NULL unless ntrace closed the trace */
    nt_process_log processes; /* of its job, as far as this trace tells of them */
    nt_strings line_problems; /* why some modules have no source lines */

    /* The rest covers the profile's window. The profile has one process. */
    nt_profile profile;
    nt_event_stats stats;
    nt_last_seen last_seen;
    nt_last_moments last_moments;
    nt_stored_inspection *inspections; /* of very many, the first ones and the last */
    size_t inspection_count, inspection_capacity;
    nt_heap_summary heap; /* the last */
    nt_tests tests;
    nt_requests requests;
    nt_outgoing_calls calls;
    nt_starvation starvation;
    nt_cpu_facts cpu; /* its source is NT_CPU_NONE unless the consumer wanted CPU time */
    uint64_t frame_count, named_count; /* over all thread samples */
} nt_analysis;

/* Returns `query` for the trace that has been analysed. */
static inline nt_query nt_query_again(nt_query query, const nt_analysis *analysis)
{
    query.pid = analysis->pid;
    return nt_query_of(query, analysis->series);
}

static inline uint64_t nt_thread_id(const nt_analysis *analysis, const nt_thread_state *seen)
{
    return analysis->profile.threads[seen - analysis->last_seen.threads].id;
}

/* Whether the trace says that it was recorded with, or without, the events of that name for --with.
 */
bool nt_was_recording(const nt_analysis *analysis, const char *name);
bool nt_was_not_recording(const nt_analysis *analysis, const char *name);
bool nt_has_only_a_heap(const nt_analysis *analysis); /* `ntrace heap` has saved it */

/* Which frames have their source lines. Where they do, a function has a frame for each line. */
typedef enum {
    NT_LINES_IN_FACTS, /* not in the rows */
    NT_LINES_EVERYWHERE,
    NT_LINES_NOWHERE
} nt_line_use;

/*
 * Gets the rows. By its first batch the profile's window and process are final, and the frames and
 * threads that a batch refers to exist. Returning false gives up the rest.
 */
typedef struct {
    unsigned metrics; /* the set that it wants rows of */
    nt_detail detail;
    bool (*batch)(void *context, nt_profile *profile, const nt_batch *batch); /* NULL keeps them */
    void *context;
    nt_line_use lines;
    bool tells_inlined_apart; /* as in nt_frames */
} nt_batch_consumer;

/* Call nt_analysis_free() afterwards, whatever the result. */
int nt_analyse(nt_analysis *analysis, const nt_query *query, const nt_batch_consumer *consumer,
               nt_error *error);
void nt_analysis_free(nt_analysis *analysis);

/* Drops what a pass has found in the window. The profile must have no rows yet. */
void nt_analysis_forget_window(nt_analysis *analysis);

#endif
