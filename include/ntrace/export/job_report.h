/* The report of a job: its processes, and then one of them in detail. */
#ifndef NT_EXPORT_JOB_REPORT_H
#define NT_EXPORT_JOB_REPORT_H

#include "ntrace/export/report.h"
#include "ntrace/profile/job.h"

typedef struct {
    nt_traced_job job;
    nt_diagnoses diagnoses;      /* of the whole job, which take the place of those of one trace */
    bool *is_wanted;             /* by member: it matches the pattern, or there is none */
    const nt_job_member *chosen; /* the one to show in detail, which has a trace */
} nt_job_report;

/*
 * Reads the traces at `paths`. `pattern` is a process id or part of a name or a command line, and
 * `from` is the query's; both may be NULL. It fails if no trace can be read, or none is of such a
 * process. Call nt_job_report_free() afterwards, whatever the result.
 */
int nt_job_report_read(nt_job_report *report, const nt_strings *paths, const char *pattern,
                       const char *from, nt_error *error);
void nt_job_report_free(nt_job_report *report);

/* What comes before the chosen process's own report: the diagnoses and the processes. */
void nt_job_report_text(nt_buf *out, const nt_job_report *report, const nt_report_style *style);

/* Adds the job's keys to the JSON report of the `chosen` process. */
void nt_add_job_json(cJSON *json, const nt_traced_job *job, const nt_job_member *chosen);

/* Likewise for one trace, which may tell of other processes too. */
void nt_add_processes_json(cJSON *json, const nt_analysis *analysis);

/* Likewise for a job that was read from its files, with its diagnoses. */
void nt_add_job_report_json(cJSON *json, const nt_job_report *report);

/* As nt_report_html(), where `query` is of the chosen process. The page has the others too. */
int nt_job_report_html(const nt_job_report *report, const nt_query *query, nt_sink *sink,
                       nt_analysis *analysis, nt_error *error);

#endif
