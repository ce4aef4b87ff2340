/* The outcome as it leaves the recorder: the JSON of docs/json.md, and the --summary file. */
#ifndef NT_RECORD_SUMMARY_H
#define NT_RECORD_SUMMARY_H

#include "ntrace/base/json.h"
#include "ntrace/export/verdict.h"
#include "outcome.h"
#include "stop_reason.h"

typedef struct {
    const char *session;
    nt_stop_reason stop_reason;
    int64_t command_exit_code; /* negative if there is none yet */
    uint64_t cpu_time;         /* the job's, in nanoseconds */
    const nt_outcome *outcome;
    const nt_verdict *verdict; /* NULL unless one was asked for and the job went wrong */
} nt_session_summary;

/* The caller deletes it. */
cJSON *nt_summary_json(const nt_session_summary *summary);

/* Adds an object for each trace to `array`. */
void nt_summary_add_traces(cJSON *array, const nt_trace_results *traces);
void nt_summary_add_warnings(cJSON *object, const nt_messages *messages);

/* The rest does nothing without --summary. Its fields are private, and it starts as {0}. */
typedef struct {
    char *path;
    nt_messages *messages;
    nt_work_queue *chores;
    nt_buf text;
    nt_file_stamp stamp; /* of what this session last wrote */
    int error;
} nt_summary_file;

/* Blocks, to check that --summary can be written. `trace` is the path of -o, or NULL. */
int nt_summary_file_init(nt_summary_file *file, const nt_outcome *outcome, const char *trace,
                         nt_error *error);
void nt_summary_file_free(nt_summary_file *file);

/* These take effect by the time the chores are done, and no second may be begun until then. */
void nt_summary_file_remove(nt_summary_file *file);
void nt_summary_file_write(nt_summary_file *file, const nt_session_summary *summary);
bool nt_summary_file_has_failed(const nt_summary_file *file); /* at the last write */

#endif
