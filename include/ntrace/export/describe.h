/* What every output says of a trace in words. The caller frees each text. */
#ifndef NT_EXPORT_DESCRIBE_H
#define NT_EXPORT_DESCRIBE_H

#include "ntrace/base/text.h"
#include "ntrace/export/thread_groups.h"
#include "ntrace/profile/job.h"

char *nt_describe_thread(const nt_profile *profile, uint32_t thread); /* "12 (main)" */

/*
 * "Thread (12)" as in dotnet-trace. For CPU time, whose threads are of all sorts, also its name.
 * The metrics of events have one track for all threads.
 */
char *nt_describe_track(const nt_thread *thread, nt_metric metric);

/* Whether the window reaches the end of a trace that its runtime did not close. */
bool nt_end_is_missing(const nt_analysis *analysis);

/* How the trace ends, as a sentence or two. */
char *nt_describe_ending(const nt_reading *reading, const char *seal_reason);

char *nt_describe_member_ending(const nt_job_member *member); /* "exit 1", "killed by SIGKILL" */

/* Which process of a job a report goes on with, and how to choose another. */
char *nt_describe_choice(const nt_job_member *chosen);

char *nt_describe_trigger(const nt_analysis *analysis); /* NULL unless a condition saved it */

/* Why there are no samples, and what to do about it. */
char *nt_describe_no_samples(const nt_analysis *analysis);

/* Where the CPU time comes from and, of an estimate, how to do better. There must be a source. */
char *nt_describe_cpu_source(const nt_cpu_facts *cpu);

/* Adds a sentence for each reason to doubt the figures, but for the ending. */
void nt_describe_doubts(const nt_reading *reading, nt_strings *doubts);
void nt_describe_profile_doubts(const nt_analysis *analysis, nt_strings *doubts);

/* Fails, with the reason, if the profile has nothing of that metric. */
int nt_require_metric(const nt_analysis *analysis, nt_metric metric, nt_error *error);

#define NT_AOT_NEEDS_SYMBOLS                                                                \
    "a NativeAOT program is named from its .dbg file, which must lie beside it when it is " \
    "recorded"
#define NT_UNREAD_NAMES "the trace ended before its newest code could be read"
#define NT_MAY_BE_AOT                                                                              \
    "the runtime listed none of the methods. So does NativeAOT, which also marks every sample as " \
    "waiting; ntrace mends both if it records the process on Linux"

#endif
