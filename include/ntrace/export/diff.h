/* A comparison of two runs, for people and for programs. */
#ifndef NT_EXPORT_DIFF_H
#define NT_EXPORT_DIFF_H

#include "ntrace/export/report.h"
#include "ntrace/profile/comparison.h"

/* Start with the paths and the comparison's metric, and zero for the rest. */
typedef struct {
    const char *paths[NT_SIDE_COUNT]; /* borrowed; each is a file or a folder */
    nt_comparison comparison;
    nt_strings notes;                     /* reasons to doubt the figures */
    bool has_calls[NT_SIDE_COUNT];        /* they were recorded */
    nt_heap_summary heaps[NT_SIDE_COUNT]; /* that are compared: the last of each side */
    char *held_by; /* their path with most of the culprit's growth, or NULL */
} nt_diff;

/* The traces of each side. It borrows them. */
typedef struct {
    const nt_query *queries[NT_SIDE_COUNT];
    size_t counts[NT_SIDE_COUNT];
} nt_diff_input;

/*
 * Reads and compares. It fails if a trace cannot be read, or a side did not record the metric. Call
 * nt_diff_free() afterwards, whatever the result.
 */
int nt_diff_read(nt_diff *diff, nt_diff_input input, nt_error *error);
void nt_diff_free(nt_diff *diff);

/* As nt_diff_read(), and writes a page to `sink` without committing it. */
int nt_diff_html(nt_diff *diff, nt_diff_input input, nt_sink *sink, nt_error *error);

void nt_diff_text(nt_buf *out, const nt_diff *diff, const nt_report_style *style);
cJSON *nt_diff_json(const nt_diff *diff); /* the caller deletes it */

#endif
