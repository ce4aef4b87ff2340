/* Reads both sides of a comparison, and gathers the reasons to doubt it. */
#include "ntrace/export/diff.h"

#include "ntrace/export/describe.h"

static void add_doubts(nt_diff *diff, const nt_analysis *analysis)
{
    nt_strings doubts = {0};

    if (nt_end_is_missing(analysis))
        nt_strings_adopt(&doubts, nt_describe_ending(&analysis->reading, analysis->seal_reason));
    nt_describe_doubts(&analysis->reading, &doubts);
    nt_describe_profile_doubts(analysis, &doubts);
    for (size_t i = 0; i < doubts.count; i++)
        nt_strings_format(&diff->notes, "%s: %s", analysis->path, doubts.items[i]);
    nt_strings_free(&doubts);
}

/* A short process of a job may have none of the metric, but one of the traces must have it. */
static int read_side(nt_diff *diff, nt_side side, nt_diff_input input, nt_error *error)
{
    bool has_metric = false;
    int result = 0;

    for (size_t i = 0; i < input.counts[side] && !result; i++) {
        nt_analysis analysis;

        result =
            nt_comparison_read(&diff->comparison, side, &input.queries[side][i], &analysis, error);
        if (!result) {
            add_doubts(diff, &analysis);
            has_metric |= !nt_require_metric(&analysis, diff->comparison.metric, error);
        }
        nt_analysis_free(&analysis);
    }
    return has_metric ? result : -1;
}

static void add_notes(nt_diff *diff)
{
    const nt_comparison *c = &diff->comparison;
    size_t before = c->runs[NT_BEFORE].trace_count, after = c->runs[NT_AFTER].trace_count;

    if (nt_has_unlike_sources(c))
        nt_strings_add(&diff->notes,
                       "One side's CPU time is from the kernel's samples and the other's is an "
                       "estimate, and they place time differently. Record both alike.");
    if (before != after)
        nt_strings_format(&diff->notes,
                          "The sides have %zu and %zu traces, and each side is their sum.", before,
                          after);
}

int nt_diff_read(nt_diff *diff, nt_diff_input input, nt_error *error)
{
    if (read_side(diff, NT_BEFORE, input, error) || read_side(diff, NT_AFTER, input, error))
        return -1;
    nt_comparison_close(&diff->comparison);
    add_notes(diff);
    return 0;
}

void nt_diff_free(nt_diff *diff)
{
    nt_comparison_free(&diff->comparison);
    nt_strings_free(&diff->notes);
}
