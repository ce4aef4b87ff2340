/* What the commands that read a trace share: their input, its progress bar and its warnings. */
#ifndef NT_CLI_READING_H
#define NT_CLI_READING_H

#include "ntrace/cli/command.h"
#include "ntrace/export/report.h"

/* Draws on the live line, if that shows. It borrows `next_draw` to pace itself. */
nt_progress nt_progress_bar(uint64_t *next_draw);

/* The first member of the settings of `convert`, `report`, `diff` and `events`. */
typedef struct {
    nt_query query;
    int metric; /* as its option gives it */
    const char *process;
    uint64_t next_draw;
} nt_trace_input;

/* Rows for its table of options. */
/* clang-format off */
#define NT_WINDOW_OPTIONS \
    {NT_OPT_TEXT, "--from", NULL, "TIME|MARK", offsetof(nt_trace_input, query.from), \
     "Leave out what came before this time (1.5s), time before the end (-30s), time of day " \
     "(14:03:20), or the first mark of this label"}, \
    {NT_OPT_TEXT, "--to", NULL, "TIME|MARK", offsetof(nt_trace_input, query.to), \
     "Leave out what came after this time, or the first such mark after --from"}
#define NT_PROCESS_OPTION \
    {NT_OPT_TEXT, "--process", NULL, "PATTERN", offsetof(nt_trace_input, process), \
     "Of a job, take the processes with this id, or with this in their name or command line"}
#define NT_MANAGED_ONLY_OPTION \
    {NT_OPT_FLAG, "--managed-only", NULL, NULL, offsetof(nt_trace_input, query.managed_only), \
     "Leave out the samples of threads that were waiting or in native code"}
/* The choices are in the order of nt_metric, which has the default first. */
#define NT_METRIC_OPTION \
    {NT_OPT_CHOICE, "--metric", NULL, "wall|cpu|alloc|lock|exception|await|heap", offsetof(nt_trace_input, metric), \
     "Weigh stacks by time spent running or not, CPU time, bytes allocated, time waiting for " \
     "locks, exceptions thrown, time suspended at an await, or live bytes in a heap snapshot"}
/* clang-format on */

/* Whether it is a file of `dotnet-trace collect-linux`. It leaves a pipe unread. */
bool nt_is_shared_file(const char *path);

/* Points the query at `path`, which it borrows. Fails if `output` is that same file. */
int nt_trace_input_open(nt_trace_input *input, const char *path, const char *output,
                        nt_error *error);

/* The options of `report` and `diff` that say what form the output takes. */
typedef struct {
    bool json, markdown, verbose;
    const char *html;
    uint64_t rows;
} nt_output_form;

int nt_check_output_form(const nt_output_form *form, nt_error *error);

typedef struct {
    int (*visit)(void *context, const char *path); /* returns an exit code */
    void *context;
    size_t found;
    bool with_gzipped; /* also visit NAME.nettrace.gz */
} nt_trace_walk;

/* Visits each trace in and below `folder`, and returns the worst exit code. */
int nt_walk_traces(const char *folder, nt_trace_walk *walk);

nt_report_style nt_style_for_stdout(const nt_output_form *form);

/* Warns of a truncated or damaged trace, lost events, and the like. */
void nt_warn_of_reading(const nt_reading *reading);
void nt_warn_of_analysis(const nt_analysis *analysis); /* and of missing names and samples */

/* For an output that has no room to say that its figures are an estimate. */
void nt_say_if_estimate(const nt_analysis *analysis);

/* The traces that a command's operands name: one file, or the files and folders of a job. */

bool nt_names_a_job(const nt_trace_input *input, const nt_strings *operands);

/* Adds each file of a job to `paths`. Fails if `output`, which may be NULL, is one of them. */
int nt_find_traces(nt_trace_input *input, const nt_strings *operands, const char *output,
                   nt_strings *paths, nt_error *error);

/* {0} is empty. */
typedef struct {
    nt_query *queries; /* one for each trace, and at least one */
    size_t count;
    nt_series_list series;
    nt_job_report job; /* read only if there was a choice to make */
} nt_trace_set;

/*
 * Takes every trace of the processes that `input` wants, but for those that repeat another, as a
 * snapshot does. Call nt_trace_set_free() afterwards, whatever the result.
 */
int nt_trace_set_open(nt_trace_set *set, nt_trace_input *input, const nt_strings *operands,
                      const char *output, nt_error *error);
void nt_trace_set_free(nt_trace_set *set);

#endif
