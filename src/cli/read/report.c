#include <string.h>

#include "../term.h"
#include "ntrace/base/units.h"
#include "ntrace/export/describe.h"
#include "ntrace/export/report.h"
#include "ntrace/os/file.h"
#include "reading.h"

enum {
    TOP_ROWS = 5
};

typedef struct {
    nt_trace_input input;
    nt_output_form form;
    bool inclusive, top;
    const char *test;
    nt_strings paths;         /* of the traces */
    const nt_job_report *job; /* NULL for the report of one file */
} report_settings;

static const nt_option options[] = {
    {NT_OPT_FLAG, "--json", NULL, NULL, offsetof(report_settings, form.json),
     "Print everything as JSON"},
    {NT_OPT_FLAG, "--markdown", NULL, NULL, offsetof(report_settings, form.markdown),
     "Print it as Markdown, for a CI job's summary"},
    {NT_OPT_TEXT, "--html", NULL, "FILE", offsetof(report_settings, form.html),
     "Write a page with a flame graph and a timeline, which works offline; - is stdout"},
    {NT_OPT_NUMBER, "--number", "-n", "N", offsetof(report_settings, form.rows),
     "Show this many rows of each list; topN shows 5 unless told"},
    {NT_OPT_FLAG, "--verbose", "-v", NULL, offsetof(report_settings, form.verbose),
     "Show full names and whole stacks"},
    {NT_OPT_FLAG, "--inclusive", NULL, NULL, offsetof(report_settings, inclusive),
     "With topN, rank methods by their time with all that they call"},
    {NT_OPT_TEXT, "--test", NULL, "PATTERN", offsetof(report_settings, test),
     "Tell only of the tests with this in their name: what they waited for, and why they failed"},
    NT_PROCESS_OPTION,
    NT_METRIC_OPTION,
    NT_WINDOW_OPTIONS,
    NT_MANAGED_ONLY_OPTION,
    {NT_OPT_END},
};

static int check(report_settings *s, const nt_strings *operands, nt_error *error)
{
    s->top = operands->count > 1 && nt_same_word(operands->items[operands->count - 1], "topN");
    if (operands->count > 1 && nt_same_word(operands->items[0], "topN"))
        return nt_fail(error, NT_E_USAGE, "the file comes first: ntrace report %s topN",
                       operands->items[1]);
    if (s->top + s->form.json + s->form.markdown + (s->form.html != NULL) > 1)
        return nt_fail(error, NT_E_USAGE, "choose one of topN, --json, --markdown and --html");
    if (s->test && (s->top || s->form.html || s->input.process || s->input.metric ||
                    s->input.query.from || s->input.query.to || s->input.query.managed_only))
        return nt_fail(error, NT_E_USAGE, "--test goes only with --json, --markdown and --number");
    if (s->inclusive && !s->top)
        return nt_fail(error, NT_E_USAGE,
                       "--inclusive goes with topN: ntrace report %s topN "
                       "--inclusive",
                       operands->items[0]);
    return nt_check_output_form(&s->form, error);
}

static int write_page(const report_settings *s, nt_error *error)
{
    nt_analysis analysis = {0};
    nt_sink sink;
    int result = nt_sink_open(&sink, s->form.html, error);

    if (!result)
        result = nt_report_html(s->job, &s->input.query, &sink, &analysis, error);
    nt_live_clear();
    if (!result)
        result = nt_sink_commit(&sink, error);
    if (!result && !analysis.profile.totals.all[NT_METRIC_SAMPLES] &&
        !nt_has_only_a_heap(&analysis)) {
        char *why = nt_describe_no_samples(&analysis);

        nt_warn("%s", why);
        free(why);
    }
    if (!result)
        nt_warn_of_analysis(&analysis);
    if (!result && sink.path)
        nt_say("wrote %s (%s)", sink.path, nt_show_size(sink.written).text);
    nt_sink_free(&sink);
    nt_analysis_free(&analysis);
    return result;
}

/* A pipe usually ends where stderr does: on the same terminal, or in the same log. */
static bool stdout_is_filed_away(void)
{
    uv_stat_t out, err;

    if (nt_file_fstat(1, &out) || !nt_is_regular(&out))
        return false;
    return nt_file_fstat(2, &err) || out.st_dev != err.st_dev || out.st_ino != err.st_ino;
}

static void print(const report_settings *s, nt_report *report)
{
    nt_report_style style = nt_style_for_stdout(&s->form);
    nt_buf text = {0};

    /* The report itself has the warnings, but whoever sends it to a file would miss them. */
    if (s->top || s->form.json || stdout_is_filed_away())
        nt_warn_of_analysis(&report->analysis);
    if (s->top)
        nt_say_if_estimate(&report->analysis);
    if (s->form.json) {
        cJSON *json = nt_report_json(report, s->job);

        nt_print_json(json);
        cJSON_Delete(json);
        return;
    }

    if (s->top)
        nt_report_top(&text, report, style.rows ? style.rows : TOP_ROWS, s->inclusive,
                      s->form.verbose);
    else
        nt_report_text(&text, report, s->job, &style);
    nt_print("%s", text.data);
    nt_buf_free(&text);
}

static int summarise(const report_settings *s, nt_error *error)
{
    nt_report_form form = s->top ? NT_REPORT_TOP : s->form.json ? NT_REPORT_JSON : NT_REPORT_TEXT;
    nt_report report;
    int result = nt_report_read(&report, &s->input.query, form, error);

    if (!result && (s->top || s->input.metric))
        result = nt_require_metric(&report.analysis, report.metric, error);
    if (!result)
        print(s, &report);
    nt_report_free(&report);
    return result;
}

static int write_report(const report_settings *s, nt_error *error)
{
    return s->form.html ? write_page(s, error) : summarise(s, error);
}

/* A text report that goes to the terminal says these things itself. */
static void say_what_is_left_out(const report_settings *s)
{
    const nt_traced_job *job = &s->job->job;
    char *choice = nt_describe_choice(s->job->chosen);

    for (size_t i = 0; i < job->trace_count; i++)
        if (job->traces[i].failed &&
            (s->top || s->form.json || s->form.html || stdout_is_filed_away()))
            nt_warn("left out: %s", job->traces[i].error.text);
    if (s->top)
        nt_say("%s", choice);
    free(choice);
}

static int report_tests(const report_settings *s, nt_error *error)
{
    nt_diagnoses tests = nt_diagnose_tests(&s->job->job, s->test);
    nt_report_style style = nt_style_for_stdout(&s->form);
    nt_buf text = {0};

    if (!tests.count)
        return nt_fail(error, NT_E_USAGE,
                       "--test: the traces tell of no test that matches '%s'; a test that "
                       "passes, or fails unseen, leaves no mark in them",
                       s->test);
    if (s->form.json) {
        cJSON *json = cJSON_CreateObject();

        cJSON_AddNumberToObject(json, "schema", 1);
        cJSON_AddItemToObject(json, "diagnoses", nt_diagnoses_json(&tests));
        nt_print_json(json);
        cJSON_Delete(json);
    } else {
        nt_diagnoses_text(&text, &tests, &style);
        nt_print("%s", text.data + (*text.data == '\n'));
    }
    nt_buf_free(&text);
    nt_diagnoses_free(&tests);
    return 0;
}

static int report_job(report_settings *s, nt_error *error)
{
    nt_job_report job;
    int result;

    nt_live("Reading %zu trace%s", s->paths.count, s->paths.count == 1 ? "" : "s");
    result = nt_job_report_read(&job, &s->paths, s->input.process, s->input.query.from, error);
    nt_live_clear();
    if (!result) {
        s->job = &job;
        s->input.query = nt_query_again(s->input.query, nt_last_trace(job.chosen));
        say_what_is_left_out(s);
        result = s->test ? report_tests(s, error) : write_report(s, error);
        s->job = NULL;
    }
    nt_job_report_free(&job);
    return result;
}

static int run(void *settings, const nt_words *words)
{
    report_settings *s = settings;
    const nt_strings *operands = &words->operands;
    const char *first = operands->items[0];
    nt_error error;
    int result = check(s, operands, &error);
    nt_strings traces = {operands->items, operands->count - s->top};

    s->input.query.opens_on_trigger = !s->form.html;
    if (!result && (s->test || nt_names_a_job(&s->input, &traces) || nt_is_shared_file(first)))
        result = nt_find_traces(&s->input, &traces, s->form.html, &s->paths, &error) ||
                 report_job(s, &error);
    else if (!result)
        result =
            nt_trace_input_open(&s->input, first, s->form.html, &error) || write_report(s, &error);
    nt_strings_free(&s->paths);
    return result ? nt_complain(&error) : NT_EXIT_OK;
}

const nt_command nt_report_command = {
    .name = "report",
    .summary = "Sum up a trace on one screen, or in a page with a flame graph",
    .usage = "FILE|FOLDER... [--json | --markdown | --html OUT] [options]\n"
             "FILE|FOLDER... topN [-n N] [--inclusive] [-v]",
    .description =
        "Shows what ran and how it ended, where the CPU time went and where threads "
        "waited, collections, exceptions, lock contention, allocations, counters, "
        "marks, pending awaits, and where each thread was at the end. FILE may be "
        "gzipped, or - for stdin. Several files or a folder are one job: the report starts with "
        "its processes, and goes on with the likeliest culprit or else the busiest.",
    .examples = "# Where is it stuck?\nntrace report hang.nettrace\n"
                "# Which process of a CI job failed, and where?\nntrace report traces/\n"
                "# Why did this test fail?\nntrace report traces/ --test CartTests.Pays\n"
                "# A flame graph to keep as a CI artifact\n"
                "ntrace report app.nettrace --html app.html\n"
                "# One phase of a benchmark, between two marks\n"
                "ntrace report app.nettrace --from warm --to done",
    .options = options,
    .settings_size = sizeof(report_settings),
    .least_operands = 1,
    .most_operands = NT_ANY_NUMBER,
    .run = run,
};
