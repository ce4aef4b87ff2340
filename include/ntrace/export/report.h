/* A trace's summary, for people and for programs. */
#ifndef NT_EXPORT_REPORT_H
#define NT_EXPORT_REPORT_H

#include <cjson/cJSON.h>

#include "ntrace/export/diagnosis.h"
#include "ntrace/export/sink.h"
#include "ntrace/export/thread_groups.h"
#include "ntrace/profile/startup.h"
#include "ntrace/profile/summary.h"

/* The report of a job has its processes, and then one of them in detail. */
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

/* Of one trace, which it borrows, and which may tell of other processes too. Has no `is_wanted`. */
nt_job_report nt_job_report_of_trace(const nt_analysis *analysis);

/* All that the text, Markdown, JSON and topN reports are made from. */
typedef struct {
    nt_analysis analysis;
    nt_metric metric;                      /* the query's, after nt_fair_metric() */
    nt_summary summaries[NT_METRIC_COUNT]; /* empty unless that form of report shows the metric */
    nt_thread_groups groups;
    nt_startup startup;  /* empty too unless it is shown */
    nt_job_report alone; /* the trace as a job by itself */
} nt_report;

typedef enum {
    NT_REPORT_TEXT, /* Markdown too */
    NT_REPORT_TOP,
    NT_REPORT_JSON /* which has all that the others need */
} nt_report_form;

/* Call nt_report_free() afterwards, whatever the result. */
int nt_report_read(nt_report *report, const nt_query *query, nt_report_form form, nt_error *error);
void nt_report_free(nt_report *report);

typedef struct {
    bool markdown;
    bool colour;  /* ANSI codes and bars */
    bool verbose; /* full names and whole stacks */
    size_t width; /* columns */
    size_t rows;  /* of each list; 0 for what fits a screen */
} nt_report_style;

/* These rank the report's functions anew. With a `job`, the report is of its chosen process. */
void nt_report_text(nt_buf *out, nt_report *source, const nt_job_report *job,
                    const nt_report_style *style);
void nt_report_top(nt_buf *out, nt_report *report, size_t rows, bool inclusive,
                   bool verbose); /* dotnet-trace's topN */

/* Diagnoses alone, as text or Markdown and as an array that the caller deletes. */
void nt_diagnoses_text(nt_buf *out, const nt_diagnoses *diagnoses, const nt_report_style *style);
cJSON *nt_diagnoses_json(const nt_diagnoses *diagnoses);

cJSON *nt_report_json(const nt_report *report,
                      const nt_job_report *job); /* the caller deletes it */

/*
 * Writes the page of `query` to `sink` without committing it. With a `report`, that is the chosen
 * process, and the page has the others too. Free the analysis afterwards, whatever the result.
 */
int nt_report_html(const nt_job_report *report, const nt_query *query, nt_sink *sink,
                   nt_analysis *analysis, nt_error *error);

#endif
