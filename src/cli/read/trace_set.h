/* The traces that a command's operands name: one file, or the files and folders of a job. */
#ifndef NT_CLI_TRACE_SET_H
#define NT_CLI_TRACE_SET_H

#include "ntrace/export/job_report.h"
#include "reading.h"

bool nt_names_a_job(const nt_trace_input *input, const nt_strings *operands);

/* Adds each file of a job to `paths`. Fails if `output`, which may be NULL, is one of them. */
int nt_find_traces(nt_trace_input *input, const nt_strings *operands, const char *output,
                   nt_strings *paths, nt_error *error);

/* {0} is empty. */
typedef struct {
    nt_query *queries; /* one for each trace, and at least one */
    size_t count;
    nt_series_list series;
    nt_job_report job; /* read only if there was a choice to make */
} nt_trace_set;

/*
 * Takes every trace of the processes that `input` wants, but for those that repeat another, as a
 * snapshot does. Call nt_trace_set_free() afterwards, whatever the result.
 */
int nt_trace_set_open(nt_trace_set *set, nt_trace_input *input, const nt_strings *operands,
                      const char *output, nt_error *error);
void nt_trace_set_free(nt_trace_set *set);

#endif
