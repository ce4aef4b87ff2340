/*
 * Headings, lines and tables, set as plain text or as Markdown. Whatever is given as a name or as
 * prose may come from a trace, and stays text.
 */
#ifndef NT_EXPORT_LAYOUT_H
#define NT_EXPORT_LAYOUT_H

#include "ntrace/base/units.h"
#include "ntrace/export/report.h"

typedef struct {
    nt_buf *out;
    const nt_report_style *style;
} nt_layout;

/* ANSI attributes, for a style with colour. */
#define NT_PLAIN ""
#define NT_BOLD "1"
#define NT_FAINT "2"
#define NT_RED "1;31"
#define NT_GREEN "1;32"
#define NT_YELLOW "1;33"

void nt_layout_title(nt_layout *l, const char *name, const char *status, const char *colour,
                     const char *facts);
void nt_layout_heading(nt_layout *l, const char *title, const char *remark, ...) NT_PRINTF(3, 4);

/* A sentence that stands out as a heading does. */
void nt_layout_alarm(nt_layout *l, const char *text);

/* A paragraph, wrapped. */
void nt_layout_prose(nt_layout *l, const char *colour, const char *format, ...) NT_PRINTF(3, 4);

/* A fainter one, which belongs to the heading or the list above it. */
void nt_layout_remark(nt_layout *l, const char *text);

/* A line to copy, which is neither wrapped nor clipped. */
void nt_layout_command(nt_layout *l, const char *text);

/* Lines in a fixed-width font, each clipped, with an optional fainter end. */
void nt_layout_begin_block(nt_layout *l);
void nt_layout_block_line(nt_layout *l, size_t indent, const char *colour, const char *text,
                          const char *aside);

typedef struct {
    nt_label figures[4];
    const char *name;
    const char *aside; /* may be NULL */
    bool stands_out;
    const char *bar; /* its colour; NULL for none */
    double share;
} nt_table_row;

/*
 * `columns` titles the figures, the name and the aside (NULL for none). Plain text shows only the
 * titles of the figures, and only if there are several.
 */
void nt_layout_table(nt_layout *l, const char *const *columns, size_t figures,
                     const nt_table_row *rows, size_t count);

typedef struct {
    char text[96];
} nt_cut_label;

/* A heading's last words: "" if its list is whole, and otherwise how to see the rest. */
nt_cut_label nt_show_cut(size_t shown, size_t all);

static inline const char *nt_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* Appends the printable form of `text`, cut to `width` characters; returns how many it took. */
size_t nt_add_clipped(nt_buf *out, const char *text, size_t width, const char *ellipsis);

#endif
