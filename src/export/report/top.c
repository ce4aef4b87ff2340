/* dotnet-trace's `report topN`, column for column, since scripts cut it up. */
#include "ntrace/export/report.h"

#include <stdio.h>
#include <string.h>

#include "ntrace/base/text.h"

#include "layout.h"

enum {
    NAME_WIDTH = 70,
    FIGURE_WIDTH = 20
};

/*
 * Cuts a name at the last dot but one before its arguments, so it may keep its module. Unlike
 * dotnet-trace, it does not count the dots among the arguments of a generic type.
 */
static const char *top_name(const char *name)
{
    const char *at = strrchr(name, '(');
    int dots = 0, depth = 0;

    if (strcmp(name, NT_UNNAMED) == 0)
        return "Missing Symbol";
    if (nt_skip_prefix(name, NT_UNNAMED))
        return name;
    for (; at && at > name; at--) {
        depth += (at[-1] == ']') - (at[-1] == '[');
        if (!depth && at[-1] == '.' && at[0] != '.' && ++dots == 2)
            return at;
    }
    return name;
}

static void add_percent(nt_buf *out, uint64_t part, uint64_t whole, int width)
{
    char text[32];

    snprintf(text, sizeof(text), "%g%%",
             (double)(uint64_t)(1e4 * (double)part / (double)whole + 0.5) / 100);
    nt_buf_printf(out, "%-*s", width, text);
}

/* Adds as much of `name` as fits the column, and returns the rest. */
static const char *add_name(nt_buf *out, const char *name, size_t *taken)
{
    size_t before = out->length;

    *taken = nt_add_clipped(out, name, NAME_WIDTH, "");
    return name + (out->length - before);
}

static void add_method(nt_buf *out, const nt_function_sums *method, uint64_t all, int indent,
                       bool verbose)
{
    nt_buf name = {0};
    const char *rest;
    size_t taken;

    nt_buf_add_printable(&name, top_name(method->name));
    rest = add_name(out, nt_buf_text(&name), &taken);
    nt_buf_printf(out, "%*s", (int)(NAME_WIDTH + 4 - taken), "");
    add_percent(out, method->total, all, FIGURE_WIDTH);
    add_percent(out, method->self, all, 0);
    while (verbose && *rest) {
        nt_buf_printf(out, "\n%*s", indent, "");
        rest = add_name(out, rest, &taken);
    }
    nt_buf_putc(out, '\n');
    nt_buf_free(&name);
}

void nt_report_top(nt_buf *out, nt_report *report, size_t rows, bool inclusive, bool verbose)
{
    nt_summary *summary = &report->summaries[report->metric];
    uint64_t all = report->analysis.profile.totals.all[summary->metric];
    size_t count = NT_MIN(rows, summary->ranked_count);
    int indent = snprintf(NULL, 0, "%zu. ", count);
    char text[64];

    nt_summary_rank(summary, inclusive ? NT_BY_TOTAL : NT_BY_SELF);
    snprintf(text, sizeof(text), "Top %zu Functions (%s)", count,
             inclusive ? "Inclusive" : "Exclusive");
    nt_buf_printf(out, "%-*s%-*sExclusive\n", indent + NAME_WIDTH + 4, text, FIGURE_WIDTH,
                  "Inclusive");
    for (size_t i = 0; i < count; i++) {
        snprintf(text, sizeof(text), "%zu.", i + 1);
        nt_buf_printf(out, "%-*s", indent, text);
        add_method(out, summary->ranked[i], all, indent, verbose);
    }
}
