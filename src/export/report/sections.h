/* A text or Markdown report while its sections are being written, and those sections. */
#ifndef NT_EXPORT_REPORT_SECTIONS_H
#define NT_EXPORT_REPORT_SECTIONS_H

#include "layout.h"
#include "ntrace/base/text.h"

/* Start with the first three, and zero for the rest. */
typedef struct {
    nt_layout layout;
    const nt_analysis *analysis;
    const nt_profile *profile;
    nt_table_row *rows; /* of the table that is being made */
    size_t count, capacity;
    nt_strings texts; /* that the rows borrow; they last as long as the report */
} nt_text_report;

/* How many of the `available` rows to show: the `usual` number, unless the user chose another. */
size_t nt_text_limit(const nt_text_report *r, size_t available, size_t usual);

const char *nt_text_name(const nt_text_report *r, uint32_t function); /* brief, or full with -v */
const char *nt_text_method(nt_text_report *r, uint32_t function);     /* with any NT_INLINED */

const char *nt_text_place(nt_text_report *r, uint32_t frame); /* "Cart.Add at Cart.cs:11" */

/* Of a place whose label is its callee: "in Thread.Sleep", "mostly in Markdig", or NULL. */
const char *nt_text_callee(nt_text_report *r, const nt_place *place);

void nt_text_add_row(nt_text_report *r, nt_table_row row);
void nt_text_end_table(nt_text_report *r, size_t figures, const char *const *columns);

void nt_text_report_free(nt_text_report *r);

nt_label nt_show_percent(uint64_t part, uint64_t whole);
/* What comes before the chosen process's own report: the diagnoses and the processes. */
void nt_job_report_text(nt_buf *out, const nt_job_report *report, const nt_report_style *style);
void nt_add_job_json(cJSON *json, const nt_job_report *report);

/* As nt_report_json(), without the methods, stacks, groups, diagnoses and processes. */
cJSON *nt_overview_json(const nt_analysis *analysis, const nt_thread_groups *groups);

void nt_report_methods(nt_text_report *r, nt_report *source);

/*
 * Allocations, lock contention, exceptions or awaits. The metric that the report was asked for has
 * more rows, and its callers and labels too.
 */
void nt_report_cost(nt_text_report *r, nt_report *source, nt_metric metric);
cJSON *nt_metrics_json(const nt_report *report);
void nt_report_heap(nt_text_report *r, const nt_heap_summary *heap); /* adds nothing for none */
void nt_report_requests(nt_text_report *r);
cJSON *nt_requests_json(const nt_analysis *analysis); /* null if there are none */

void nt_report_starvation(nt_text_report *r);           /* adds nothing if there was none */
cJSON *nt_starvation_json(const nt_analysis *analysis); /* and this is null */

void nt_report_calls(nt_text_report *r); /* adds nothing unless they were recorded */
cJSON *nt_calls_json(const nt_frames *frames, const nt_call_groups *groups);

/* The caller frees each text. */
char *nt_brief_shape(const char *shape); /* "SELECT ... FROM lines" */
char *nt_describe_calls(const nt_frames *frames, const nt_call_group *group);

void nt_report_startup(nt_text_report *r,
                       const nt_startup *startup); /* adds nothing if it is no news */
cJSON *nt_startup_json(const nt_startup *startup, const nt_frames *frames); /* null then */

void nt_report_tests(nt_text_report *r);           /* adds nothing if no test was seen */
cJSON *nt_tests_json(const nt_analysis *analysis); /* null if none was; the caller deletes it */

void nt_report_threads(nt_layout *l, const nt_analysis *analysis, const nt_thread_groups *groups);

bool nt_is_of_slow_request(const nt_analysis *analysis); /* it is a snapshot that one caused */
void nt_report_inspection(nt_text_report *r);            /* adds nothing if the trace has none */
cJSON *nt_stored_inspection_json(const nt_analysis *analysis, bool with_graph); /* or null */

/* "Shop.Tests (pid 7) hung for 2m in CartTests.Pays". The caller frees it. */
char *nt_headline_of(const nt_diagnosis *diagnosis);

/* Adds nothing if there are none. */
void nt_report_diagnoses(nt_layout *l, const nt_diagnoses *diagnoses);

/* Null for no line. The caller deletes it. */
cJSON *nt_source_json(const nt_frames *frames, uint32_t frame);

#endif
