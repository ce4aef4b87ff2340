#include <string.h>

#include "ntrace/base/units.h"
#include "ntrace/export/describe.h"
#include "ntrace/export/job_report.h"
#include "ntrace/os/file.h"
#include "ntrace/os/self.h"
#include "reading.h"
#include "term.h"

enum {
    TOP_ROWS = 5,
    PIPE_WIDTH = 120,
    LEAST_WIDTH = 40
};

typedef struct {
    nt_trace_input input;
    bool json, markdown, inclusive, verbose;
    const char *html, *process;
    uint64_t rows;
    bool top;
    nt_strings paths;         /* of the traces */
    const nt_job_report *job; /* NULL for the report of one file */
} report_settings;

static const nt_option options[] = {
    {NT_OPT_FLAG, "--json", NULL, NULL, offsetof(report_settings, json),
     "Print everything as JSON"},
    {NT_OPT_FLAG, "--markdown", NULL, NULL, offsetof(report_settings, markdown),
     "Print it as Markdown, for a CI job's summary"},
    {NT_OPT_TEXT, "--html", NULL, "FILE", offsetof(report_settings, html),
     "Write a page with a flame graph and a timeline, which works offline; - is stdout"},
    {NT_OPT_NUMBER, "--number", "-n", "N", offsetof(report_settings, rows),
     "Show this many rows of each list; topN shows 5 unless told"},
    {NT_OPT_FLAG, "--verbose", "-v", NULL, offsetof(report_settings, verbose),
     "Show full names and whole stacks"},
    {NT_OPT_FLAG, "--inclusive", NULL, NULL, offsetof(report_settings, inclusive),
     "With topN, rank methods by their time with all that they call"},
    {NT_OPT_TEXT, "--process", NULL, "PATTERN", offsetof(report_settings, process),
     "Of a job, show the process with this id, or with this in its name or command line"},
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
    if (s->top + s->json + s->markdown + (s->html != NULL) > 1)
        return nt_fail(error, NT_E_USAGE, "choose one of topN, --json, --markdown and --html");
    if (s->inclusive && !s->top)
        return nt_fail(error, NT_E_USAGE,
                       "--inclusive goes with topN: ntrace report %s topN "
                       "--inclusive",
                       operands->items[0]);
    if (s->rows && (s->json || s->html))
        return nt_fail(error, NT_E_USAGE,
                       "--json and --html have every row, so leave out --number");
    if (s->html && (nt_has_suffix(s->html, ".nettrace") || nt_has_suffix(s->html, ".nettrace.gz")))
        return nt_fail(error, NT_E_USAGE,
                       "--html names the page to write, and %s is a trace's name", s->html);
    return 0;
}

static int add_found(void *paths, const char *path)
{
    nt_strings_add(paths, path);
    return NT_EXIT_OK;
}

static int add_operand(report_settings *s, const char *operand, nt_error *error)
{
    nt_trace_walk walk = {add_found, &s->paths, .with_gzipped = true};
    uv_stat_t status;

    if (strcmp(operand, "-") == 0)
        return nt_fail(error, NT_E_USAGE,
                       "`-` is one trace, so it goes with no other, and not with --process");
    if (nt_file_stat(operand, &status))
        return nt_fail(error, NT_E_USAGE,
                       "%s: there is no such trace or folder; after those, only topN can follow",
                       operand);
    if (!nt_path_is_folder(operand) && !nt_is_regular(&status))
        return nt_fail(error, NT_E_USAGE, "%s is not a file, and a job's traces are read twice",
                       operand);
    if (!nt_path_is_folder(operand))
        return add_found(&s->paths, operand);
    nt_walk_traces(operand, &walk);
    return walk.found
               ? 0
               : nt_fail(error, NT_E_USAGE, "%s: there are no traces in this folder", operand);
}

static int find_traces(report_settings *s, const nt_strings *operands, nt_error *error)
{
    const nt_strings *paths = &s->paths;
    nt_pool files = {0};
    int result = 0;

    for (size_t i = 0; i < operands->count - s->top && !result; i++)
        result = add_operand(s, operands->items[i], error);
    for (size_t i = 0; i < paths->count && !result; i++) {
        if (nt_intern_text(&files, paths->items[i]) < i)
            result =
                nt_fail(error, NT_E_USAGE, "%s is named twice; a report takes one trace only once",
                        paths->items[i]);
        else
            result = nt_trace_input_open(&s->input, paths->items[i], s->html, error);
    }
    nt_pool_free(&files);
    return result;
}

static int write_page(const report_settings *s, nt_error *error)
{
    nt_analysis analysis = {0};
    nt_sink sink;
    int result = nt_sink_open(&sink, s->html, error);

    if (!result && s->job)
        result = nt_job_report_html(s->job, &s->input.query, &sink, &analysis, error);
    else if (!result)
        result = nt_report_html(&s->input.query, &sink, &analysis, error);
    nt_live_clear();
    if (!result)
        result = nt_sink_commit(&sink, error);
    if (!result && !analysis.profile.totals.all[NT_METRIC_SAMPLES]) {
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

static void print_json(const report_settings *s, const nt_report *report)
{
    cJSON *json = nt_report_json(report);

    if (s->job)
        nt_add_job_report_json(json, s->job);
    else
        nt_add_processes_json(json, &report->analysis);
    nt_print_json(json);
    cJSON_Delete(json);
}

static void print(const report_settings *s, nt_report *report)
{
    int width = nt_terminal_width(1);
    nt_report_style style = {
        .markdown = s->markdown,
        .colour = !s->markdown && nt_term_has_colour(1),
        .verbose = s->verbose,
        .width = (size_t)(width ? NT_MAX(width, LEAST_WIDTH) : PIPE_WIDTH),
        .rows = (size_t)s->rows,
    };
    nt_buf text = {0};

    /* The report itself has the warnings, but whoever sends it to a file would miss them. */
    if (s->top || s->json || stdout_is_filed_away())
        nt_warn_of_analysis(&report->analysis);
    if (s->top)
        nt_say_if_estimate(&report->analysis);
    if (s->json) {
        print_json(s, report);
        return;
    }
    if (s->job && !s->top) {
        nt_job_report_text(&text, s->job, &style);
        /* The job's have been shown, and one trace alone knows less. */
        nt_diagnoses_free(&report->diagnoses);
        report->diagnoses = (nt_diagnoses){0};
    }
    if (s->top)
        nt_report_top(&text, report, style.rows ? style.rows : TOP_ROWS, s->inclusive, s->verbose);
    else
        nt_report_text(&text, report, &style);
    nt_print("%s", text.data);
    nt_buf_free(&text);
}

static int summarise(const report_settings *s, nt_error *error)
{
    nt_report_form form = s->top ? NT_REPORT_TOP : s->json ? NT_REPORT_JSON : NT_REPORT_TEXT;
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
    return s->html ? write_page(s, error) : summarise(s, error);
}

/* A text report that goes to the terminal says these things itself. */
static void say_what_is_left_out(const report_settings *s)
{
    const nt_traced_job *job = &s->job->job;
    char *choice = nt_describe_choice(s->job->chosen);

    for (size_t i = 0; i < job->trace_count; i++)
        if (job->traces[i].failed && (s->top || s->json || s->html || stdout_is_filed_away()))
            nt_warn("left out: %s", job->traces[i].error.text);
    if (s->top)
        nt_say("%s", choice);
    free(choice);
}

static int report_job(report_settings *s, nt_error *error)
{
    nt_job_report job;
    int result;

    nt_live("Reading %zu trace%s", s->paths.count, s->paths.count == 1 ? "" : "s");
    result = nt_job_report_read(&job, &s->paths, s->process, error);
    nt_live_clear();
    if (!result) {
        s->job = &job;
        s->input.query.path = nt_last_trace(job.chosen)->path;
        say_what_is_left_out(s);
        result = write_report(s, error);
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
    bool is_job = operands->count - s->top > 1 || s->process || nt_path_is_folder(first);

    if (!result && is_job)
        result = find_traces(s, operands, &error) || report_job(s, &error);
    else if (!result)
        result = nt_trace_input_open(&s->input, first, s->html, &error) || write_report(s, &error);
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
