/* A text or Markdown report while its sections are being written. */
#ifndef NT_EXPORT_REPORT_TEXT_REPORT_H
#define NT_EXPORT_REPORT_TEXT_REPORT_H

#include "ntrace/base/text.h"

#include "layout.h"

/* Start with the first three, and zero for the rest. */
typedef struct {
    nt_layout layout;
    const nt_analysis *analysis;
    const nt_profile *profile;
    nt_table_row *rows; /* of the table that is being made */
    size_t count, capacity;
    nt_strings texts; /* that the rows borrow */
} nt_text_report;

/* How many of the `available` rows to show: the `usual` number, unless the user chose another. */
size_t nt_text_limit(const nt_text_report *r, size_t available, size_t usual);

const char *nt_text_name(const nt_text_report *r, uint32_t function); /* brief, or full with -v */

const char *nt_text_place(nt_text_report *r, uint32_t frame); /* "Cart.Add at Cart.cs:11" */

/* Of a place whose label is its callee: "in Thread.Sleep", "mostly in Markdig", or NULL. */
const char *nt_text_callee(nt_text_report *r, const nt_place *place);

/* Takes ownership of `text`, and returns it. It lasts as long as the report. */
const char *nt_text_keep(nt_text_report *r, char *text);

void nt_text_add_row(nt_text_report *r, nt_table_row row);
void nt_text_end_table(nt_text_report *r, size_t figures, const char *const *columns);

void nt_text_report_free(nt_text_report *r);

nt_label nt_show_percent(uint64_t part, uint64_t whole);

#endif
