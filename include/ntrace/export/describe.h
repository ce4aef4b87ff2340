/* What every output says of a trace in words. The caller frees each text. */
#ifndef NT_EXPORT_DESCRIBE_H
#define NT_EXPORT_DESCRIBE_H

#include "ntrace/base/text.h"
#include "ntrace/profile/groups.h"

/* Flags of `ntrace collect`. Any choice of events replaces the defaults, so these repeat them. */
#define NT_SAMPLER_FLAGS "--profile dotnet-sampled-thread-time"
#define NT_CONTENTION_FLAGS NT_SAMPLER_FLAGS " --providers " NT_RUNTIME_PROVIDER ":0x100003C01D:4"
#define NT_VERBOSE_FLAGS NT_SAMPLER_FLAGS " --providers " NT_RUNTIME_PROVIDER ":0x100003801D:5"
#define NT_AWAIT_FLAGS \
    "--profile dotnet-common,dotnet-sampled-thread-time --providers " NT_TASK_PROVIDER ":0x2:5"

/* The program, from its command line: "App" for `dotnet App.dll`. Failing that, the file's name. */
char *nt_describe_program(const nt_analysis *analysis);

char *nt_describe_thread(const nt_analysis *analysis, const nt_thread *thread); /* "12 (main)" */

/* "on a lock", or NULL if there is nothing to say. It is not to be freed. */
const char *nt_describe_cause(const nt_thread_group *group);

/* Whether the window reaches the end of a trace that its runtime did not close. */
bool nt_end_is_missing(const nt_analysis *analysis);

/* How the trace ends, as a sentence or two. */
char *nt_describe_ending(const nt_reading *reading, const char *seal_reason);

/* Why there are no samples, and what to do about it. */
char *nt_describe_no_samples(const nt_analysis *analysis);

/* Adds a sentence for each reason to doubt the figures, but for the ending. */
void nt_describe_doubts(const nt_reading *reading, nt_strings *doubts);
void nt_describe_missing_names(const nt_analysis *analysis, nt_strings *doubts);

/* Fails, with the reason, if there are no samples. */
int nt_require_samples(const nt_analysis *analysis, nt_error *error);

#endif
