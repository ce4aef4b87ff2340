/* A trace's summary, for people and for programs. */
#ifndef NT_EXPORT_REPORT_H
#define NT_EXPORT_REPORT_H

#include <cjson/cJSON.h>

#include "ntrace/export/sink.h"
#include "ntrace/profile/summary.h"

typedef struct {
    bool markdown;
    bool colour;  /* ANSI codes and bars */
    bool verbose; /* full names and whole stacks */
    size_t width; /* columns */
    size_t rows;  /* of each list; 0 for what fits a screen */
} nt_report_style;

/* These reorder the summary's methods. */
void nt_report_text(nt_buf *out, const nt_analysis *analysis, nt_summary *summary,
                    const nt_report_style *style);
void nt_report_top(nt_buf *out, const nt_analysis *analysis, nt_summary *summary, size_t rows,
                   bool inclusive, bool verbose); /* dotnet-trace's topN */

/* Without a summary, it leaves out the methods, stacks and groups. The caller deletes it. */
cJSON *nt_report_json(const nt_analysis *analysis, const nt_thread_groups *groups,
                      const nt_summary *summary);

/* Writes to `sink` without committing it. Free the analysis afterwards, whatever the result. */
int nt_report_html(const nt_query *query, nt_sink *sink, nt_analysis *analysis, nt_error *error);

#endif
