/* A trace's summary, for people and for programs. */
#ifndef NT_EXPORT_REPORT_H
#define NT_EXPORT_REPORT_H

#include <cjson/cJSON.h>

#include "ntrace/export/sink.h"
#include "ntrace/profile/diagnosis.h"
#include "ntrace/profile/summary.h"
#include "ntrace/profile/thread_groups.h"

/* All that the text, Markdown, JSON and topN reports are made from. */
typedef struct {
    nt_analysis analysis;
    nt_metric metric;                      /* the query's, after nt_fair_metric() */
    nt_summary summaries[NT_METRIC_COUNT]; /* empty unless that form of report shows the metric */
    nt_thread_groups groups;
    nt_diagnoses diagnoses;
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

/* These rank the report's functions anew. */
void nt_report_text(nt_buf *out, nt_report *source, const nt_report_style *style);
void nt_report_top(nt_buf *out, nt_report *report, size_t rows, bool inclusive,
                   bool verbose); /* dotnet-trace's topN */

cJSON *nt_report_json(const nt_report *report); /* the caller deletes it */

/* The same without the methods, stacks, groups and diagnoses. */
cJSON *nt_overview_json(const nt_analysis *analysis, const nt_thread_groups *groups);

/* Writes to `sink` without committing it. Free the analysis afterwards, whatever the result. */
int nt_report_html(const nt_query *query, nt_sink *sink, nt_analysis *analysis, nt_error *error);

#endif
