/* An inspection and its findings, for people and for programs. */
#ifndef NT_EXPORT_INSPECTION_H
#define NT_EXPORT_INSPECTION_H

#include "ntrace/base/text.h"
#include "ntrace/diagnose/findings.h"

typedef struct {
    const nt_inspection *inspection;
    const nt_findings *findings;
    bool verbose;     /* every frame, and the runtime's own threads and awaits */
    size_t rows;      /* of chains; 0 for the usual */
    const bool *only; /* by node: those that may start a chain; NULL for all */
} nt_inspection_view;

/*
 * Each of these adds a bounded number of lines, without line ends. They hold text from the process,
 * which is yet to be made printable. A finding's first line sums it up.
 */
void nt_describe_inspection(const nt_inspection_view *view, nt_strings *lines); /* all of it */
void nt_describe_finding(const nt_inspection_view *view, size_t index, nt_strings *lines);
void nt_describe_chains(const nt_inspection_view *view, nt_strings *lines);

/* Appends one process of `stack --json`. It is safe for a terminal. */
void nt_inspection_json(nt_buf *out, const nt_inspection *inspection, const nt_findings *findings);

/* Fills an empty buffer with that, for a trace. It trims the inspection, and may give nothing. */
void nt_inspection_store(nt_buf *out, nt_inspection *inspection);

/* Fills an empty inspection from such JSON, which it does not trust; or leaves it empty. */
bool nt_inspection_parse(const char *text, size_t length, nt_inspection *inspection);

const char *nt_finding_name(nt_finding_kind kind);  /* "full-pipe" */
const char *nt_finding_title(nt_finding_kind kind); /* "full pipe" */

#endif
