/* The data of one trace for the HTML page. ../page/data.d.ts describes it. */
#ifndef NT_EXPORT_REPORT_PAGE_DATA_H
#define NT_EXPORT_REPORT_PAGE_DATA_H

#include "ntrace/export/diff.h"

/*
 * Reads the trace, and appends the members of a JSON object. Its call tree gets one part in
 * `divisor` of the usual room. Free the analysis afterwards, whatever the result.
 */
int nt_page_data(nt_buf *out, const nt_query *query, size_t divisor, nt_analysis *analysis,
                 nt_error *error);

/* The same for a comparison, which it reads with nt_diff_read(). */
int nt_diff_page_data(nt_buf *out, nt_diff *diff, nt_diff_input input, nt_error *error);

#endif
