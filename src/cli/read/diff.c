#include <math.h>
#include <string.h>

#include "../term.h"
#include "ntrace/export/diff.h"
#include "reading.h"

typedef struct {
    nt_trace_input input;
    nt_output_form form;
    const char *fail_above;
    double most_growth; /* --fail-above as a share */
} diff_settings;

static const nt_option options[] = {
    {NT_OPT_TEXT, "--fail-above", NULL, "PERCENT", offsetof(diff_settings, fail_above),
     "Exit with 2 if the total grew by more than this"},
    {NT_OPT_FLAG, "--json", NULL, NULL, offsetof(diff_settings, form.json),
     "Print everything as JSON"},
    {NT_OPT_FLAG, "--markdown", NULL, NULL, offsetof(diff_settings, form.markdown),
     "Print it as Markdown, for a CI job's summary"},
    {NT_OPT_TEXT, "--html", NULL, "FILE", offsetof(diff_settings, form.html),
     "Write a page with a differential flame graph; - is stdout"},
    {NT_OPT_NUMBER, "--number", "-n", "N", offsetof(diff_settings, form.rows),
     "Show this many rows of each list, also those within the noise"},
    {NT_OPT_FLAG, "--verbose", "-v", NULL, offsetof(diff_settings, form.verbose),
     "Show full names"},
    NT_PROCESS_OPTION,
    NT_METRIC_OPTION,
    NT_WINDOW_OPTIONS,
    {NT_OPT_END},
};

static int check(diff_settings *s, const nt_strings *operands, nt_error *error)
{
    if (s->form.json + s->form.markdown + (s->form.html != NULL) > 1)
        return nt_fail(error, NT_E_USAGE, "choose one of --json, --markdown and --html");
    if (!strcmp(operands->items[NT_BEFORE], "-") && !strcmp(operands->items[NT_AFTER], "-"))
        return nt_fail(error, NT_E_USAGE, "only one of the two can come from stdin");
    if (s->fail_above && nt_parse_percent(s->fail_above, &s->most_growth, error))
        return nt_fail(error, NT_E_USAGE, "--fail-above: %s", error->text);
    return nt_check_output_form(&s->form, error);
}

static int write_page(const diff_settings *s, nt_diff *diff, nt_diff_input input, nt_error *error)
{
    nt_sink sink;
    int result =
        nt_sink_open(&sink, s->form.html, error) || nt_diff_html(diff, input, &sink, error);

    nt_live_clear();
    result = result || nt_sink_commit(&sink, error);
    if (!result && sink.path)
        nt_say("wrote %s (%s)", sink.path, nt_show_size(sink.written).text);
    nt_sink_free(&sink);
    return result;
}

static void print(const diff_settings *s, const nt_diff *diff)
{
    if (s->form.json) {
        cJSON *json = nt_diff_json(diff);

        nt_print_json(json);
        cJSON_Delete(json);
    } else {
        nt_report_style style = nt_style_for_stdout(&s->form);
        nt_buf text = {0};

        nt_diff_text(&text, diff, &style);
        nt_print("%s", text.data);
        nt_buf_free(&text);
    }
}

static int compare(const diff_settings *s, nt_diff *diff, nt_diff_input input, nt_error *error)
{
    int result;

    if (s->form.html)
        return write_page(s, diff, input, error);
    result = nt_diff_read(diff, input, error);
    nt_live_clear();
    if (!result)
        print(s, diff);
    return result;
}

static int apply_gate(const diff_settings *s, const nt_comparison *comparison, nt_error *error)
{
    const nt_change *total = &comparison->total;

    if (!s->fail_above || nt_growth(total) <= s->most_growth * (double)total->weights[NT_BEFORE])
        return 0;
    return nt_fail(error, NT_E_DAMAGED, "the total grew from %s to %s, by more than %g%%%s",
                   nt_show_weight(comparison->metric, total->weights[NT_BEFORE]).text,
                   nt_show_weight(comparison->metric, total->weights[NT_AFTER]).text,
                   100 * s->most_growth, total->trend ? "" : "; like runs can differ by as much");
}

static int run(void *settings, const nt_words *words)
{
    diff_settings *s = settings;
    nt_diff diff = {.comparison.metric =
                        s->input.metric ? (nt_metric)s->input.metric : NT_METRIC_CPU};
    nt_trace_set sets[NT_SIDE_COUNT] = {0};
    nt_diff_input input = {0};
    nt_error error;
    int result = check(s, &words->operands, &error);
    bool has_no_metric = !s->input.metric;

    s->input.metric = (int)diff.comparison.metric;
    for (int side = 0; side < NT_SIDE_COUNT && !result; side++) {
        nt_strings operand = {words->operands.items + side, 1};

        diff.paths[side] = operand.items[0];
        result = nt_trace_set_open(&sets[side], &s->input, &operand, s->form.html, &error);
        input.queries[side] = sets[side].queries;
        input.counts[side] = sets[side].count;
    }
    result = result || compare(s, &diff, input, &error);
    if (result && has_no_metric && diff.comparison.runs[NT_BEFORE].has_only_heaps &&
        strcmp(diff.paths[NT_BEFORE], "-") != 0) {
        nt_diff_free(&diff);
        diff = (nt_diff){{diff.paths[NT_BEFORE], diff.paths[NT_AFTER]}, {NT_METRIC_HEAP}};
        result = compare(s, &diff, input, &error);
    }
    result = result || apply_gate(s, &diff.comparison, &error);
    nt_diff_free(&diff);
    for (int side = 0; side < NT_SIDE_COUNT; side++)
        nt_trace_set_free(&sets[side]);
    return result ? nt_complain(&error) : NT_EXIT_OK;
}

const nt_command nt_diff_command = {
    .name = "diff",
    .summary = "Compare two runs: which method or test grew, beyond noise",
    .usage = "BEFORE AFTER [--json | --markdown | --html OUT] [options]",
    .description =
        "Compares two traces, or the folders of two jobs, by method and by test. The metric is CPU "
        "time unless --metric names another, or `ntrace heap` has saved them. It starts with the "
        "application's method that explains "
        "the change, and names none if the runs differ no more than like runs do.",
    .examples = "# What made this build slower?\nntrace diff main.nettrace branch.nettrace\n"
                "# Fail a CI job that allocates a tenth more\n"
                "ntrace diff baseline/ traces/ --metric alloc --fail-above 10\n"
                "# A flame graph in red and blue\nntrace diff before/ after/ --html diff.html",
    .options = options,
    .settings_size = sizeof(diff_settings),
    .least_operands = 2,
    .most_operands = 2,
    .run = run,
};
