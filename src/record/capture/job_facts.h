/*
 * The source of what only the recorder can know of a traced process: its place in the job, how it
 * ended, and its crash report. With these in the trace, the file alone tells the whole story.
 */
#ifndef NT_RECORD_JOB_FACTS_H
#define NT_RECORD_JOB_FACTS_H

#include "../job/census.h"
#include "../job/crash_report.h"
#include "event_queue.h"
#include "ntrace/os/work_queue.h"
#include "ntrace/record/config.h"
#include "trace_stream.h"

typedef struct {
    nt_census *census;
    nt_work_queue *work;    /* for reading a crash report */
    const char *crash_stem; /* a report is this, the process's id and its extension; or NULL */
} nt_job_facts_context;

typedef struct nt_job_facts nt_job_facts;

/* Borrows `context`. Returns NULL if the process has gone. */
nt_job_facts *nt_job_facts_new(const nt_job_facts_context *context, uv_loop_t *loop, uv_pid_t pid,
                               nt_callback *changed, void *owner);
void nt_job_facts_free(nt_job_facts *facts); /* after the stream; NULL is allowed */

/* With a `config`, each file also says what was recorded, which is otherwise the samplers' task. */
void nt_job_facts_join(nt_job_facts *facts, nt_trace_stream *stream,
                       const nt_record_config *config);

/*
 * Call this once the session has closed, and again after each `changed`, until it returns true. If
 * the process `is_ending`, that takes until it has ended, but no more than a moment.
 */
bool nt_job_facts_gather(nt_job_facts *facts, bool is_ending);

/* Adds the events with which a process's trace ends. `report` may be NULL. */
void nt_job_facts_tell(nt_census *census, nt_member *member, nt_crash_report *report,
                       nt_event_queue *queue);

#endif
