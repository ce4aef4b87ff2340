#include "reading.h"

#include <string.h>

#include "../term.h"
#include "ntrace/base/units.h"
#include "ntrace/export/describe.h"
#include "ntrace/nettrace/seal.h"
#include "ntrace/os/file.h"
#include "ntrace/os/self.h"
#include "ntrace/profile/clock_time.h"

/* Most traces are read before a bar would be of any use. */
#define FIRST_DRAW (400 * NT_MILLISECOND)
#define REDRAW (100 * NT_MILLISECOND)

enum {
    PIPE_WIDTH = 120,
    LEAST_WIDTH = 40
};

static void draw_progress(void *context, unsigned pass, uint64_t done, uint64_t total)
{
    static const char bar[] = "==============================";
    const int width = sizeof(bar) - 1;
    uint64_t *next_draw = context;
    uint64_t now = uv_hrtime();
    double share;

    if (now < *next_draw)
        return;
    *next_draw = now + REDRAW;
    if (!total) {
        nt_live("Reading: %s", nt_show_size(done).text);
        return;
    }
    share = (double)NT_MIN(done, total) / (double)total;
    nt_live("Reading%s [%-*.*s] %3.0f%% of %s", pass > 1 ? " again, with names" : "", width,
            (int)(share * width), bar, 100 * share, nt_show_size(total).text);
}

nt_progress nt_progress_bar(uint64_t *next_draw)
{
    *next_draw = uv_hrtime() + FIRST_DRAW;
    return (nt_progress){nt_live_shows() ? draw_progress : NULL, next_draw};
}

bool nt_is_shared_file(const char *path)
{
    return strcmp(path, "-") != 0 && nt_read_header(path).is_shared;
}

int nt_trace_input_open(nt_trace_input *input, const char *path, const char *output,
                        nt_error *error)
{
    input->query.path = path;
    input->query.progress = nt_progress_bar(&input->next_draw);
    input->query.metric = (nt_metric)input->metric;
    if (!input->metric && !input->query.managed_only && nt_is_shared_file(path))
        input->query.metric = NT_METRIC_CPU; /* it has no other samples */
    if (input->query.metric == NT_METRIC_CPU && input->query.managed_only)
        return nt_fail(error, NT_E_USAGE,
                       "--managed-only goes with thread samples, not with --metric cpu");
    if (strcmp(path, "-") == 0 && uv_guess_handle(0) == UV_TTY)
        return nt_fail(error, NT_E_USAGE, "`-` reads a trace from stdin, but that is a terminal");
    if (output && nt_same_file(path, output))
        return nt_fail(error, NT_E_USAGE,
                       "the output would replace the trace %s; name another file", path);
    return 0;
}

/* Links to folders are not followed, since they may form a cycle. */
static bool is_link(const char *path)
{
    uv_fs_t request;
    int result = uv_fs_readlink(NULL, &request, path, NULL);

    uv_fs_req_cleanup(&request);
    return result >= 0;
}

/* A FIFO or a device is read only when it is named, since it may never end. */
static bool is_trace(const char *path, const nt_trace_walk *walk)
{
    return (nt_has_suffix(path, ".nettrace") || nt_has_sidecars(path) ||
            (walk->with_gzipped && nt_has_suffix(path, ".nettrace.gz"))) &&
           !nt_path_is_special(path);
}

int nt_walk_traces(const char *folder, nt_trace_walk *walk)
{
    nt_strings names = {0};
    int worst = NT_EXIT_OK, result = nt_folder_list(folder, &names);

    if (result)
        worst = nt_complain_with(NT_EXIT_TRACE, "cannot list %s: %s", folder, uv_strerror(result));
    for (size_t i = 0; i < names.count; i++) {
        char *path = nt_path_join(folder, names.items[i]);
        int exit_code = NT_EXIT_OK;

        if (nt_path_is_folder(path)) {
            if (!is_link(path))
                exit_code = nt_walk_traces(path, walk);
        } else if (is_trace(path, walk)) {
            walk->found++;
            exit_code = walk->visit(walk->context, path);
        }
        worst = NT_MAX(worst, exit_code);
        free(path);
    }
    nt_strings_free(&names);
    return worst;
}

nt_report_style nt_style_for_stdout(const nt_output_form *form)
{
    int width = nt_terminal_width(1);

    return (nt_report_style){
        .markdown = form->markdown,
        .colour = !form->markdown && nt_term_has_colour(1),
        .verbose = form->verbose,
        .width = (size_t)(width ? NT_MAX(width, LEAST_WIDTH) : PIPE_WIDTH),
        .rows = (size_t)form->rows,
    };
}

static void warn_of_each(nt_strings *doubts)
{
    for (size_t i = 0; i < doubts->count; i++)
        nt_warn("%s", doubts->items[i]);
    nt_strings_free(doubts);
}

void nt_warn_of_reading(const nt_reading *reading)
{
    nt_strings doubts = {0};

    if (nt_tally_status(&reading->tally, false) == NT_TRUNCATED)
        nt_strings_adopt(&doubts, nt_describe_ending(reading, NULL));
    nt_describe_doubts(reading, &doubts);
    warn_of_each(&doubts);
}

void nt_warn_of_analysis(const nt_analysis *analysis)
{
    nt_strings doubts = {0};

    nt_warn_of_reading(&analysis->reading);
    nt_describe_profile_doubts(analysis, &doubts);
    warn_of_each(&doubts);
}

void nt_say_if_estimate(const nt_analysis *analysis)
{
    char *source;

    if (analysis->profile.totals.all[NT_METRIC_ALLOC])
        nt_say("The bytes are an estimate, from a sample for each 100 KB.");
    if (analysis->cpu.source != NT_CPU_ESTIMATE)
        return;
    source = nt_describe_cpu_source(&analysis->cpu);
    nt_say("%s", source);
    free(source);
}

int nt_check_output_form(const nt_output_form *form, nt_error *error)
{
    const char *path = form->html;

    if (form->rows && (form->json || path))
        return nt_fail(error, NT_E_USAGE,
                       "--json and --html have every row, so leave out --number");
    if (path && (nt_has_suffix(path, ".nettrace") || nt_has_suffix(path, ".nettrace.gz")))
        return nt_fail(error, NT_E_USAGE,
                       "--html names the page to write, and %s is a trace's name", path);
    return 0;
}

bool nt_names_a_job(const nt_trace_input *input, const nt_strings *operands)
{
    return operands->count > 1 || input->process || nt_path_is_folder(operands->items[0]);
}

static int add_found(void *paths, const char *path)
{
    nt_strings_add(paths, path);
    return NT_EXIT_OK;
}

static int add_operand(nt_strings *paths, const char *operand, nt_error *error)
{
    nt_trace_walk walk = {add_found, paths, .with_gzipped = true};
    uv_stat_t status;

    if (strcmp(operand, "-") == 0)
        return nt_fail(error, NT_E_USAGE,
                       "`-` is one trace, so it goes with no other, and not with --process");
    if (nt_file_stat(operand, &status))
        return nt_fail(error, NT_E_USAGE, "%s: there is no such trace or folder", operand);
    if (!nt_path_is_folder(operand) && !nt_is_regular(&status))
        return nt_fail(error, NT_E_USAGE, "%s is not a file, and a job's traces are read twice",
                       operand);
    if (!nt_path_is_folder(operand))
        return add_found(paths, operand);
    nt_walk_traces(operand, &walk);
    return walk.found
               ? 0
               : nt_fail(error, NT_E_USAGE, "%s: there are no traces in this folder", operand);
}

int nt_find_traces(nt_trace_input *input, const nt_strings *operands, const char *output,
                   nt_strings *paths, nt_error *error)
{
    nt_pool files = {0};
    int result = 0;

    for (size_t i = 0; i < operands->count && !result; i++)
        result = add_operand(paths, operands->items[i], error);
    for (size_t i = 0; i < paths->count && !result; i++) {
        if (nt_intern_text(&files, paths->items[i]) < i)
            result = nt_fail(error, NT_E_USAGE, "%s is named twice; give one trace only once",
                             paths->items[i]);
        else
            result = nt_trace_input_open(input, paths->items[i], output, error);
    }
    nt_pool_free(&files);
    return result;
}

static int64_t end_of(const nt_analysis *trace)
{
    return nt_moment_after(trace->profile.start_time, trace->duration);
}

/* Of two traces of one process that share some time, the longer stands for both. */
static bool is_repeated(const nt_job_member *member, size_t index)
{
    const nt_analysis *trace = member->traces[index];

    for (size_t i = 0; i < member->trace_count; i++) {
        const nt_analysis *other = member->traces[i];
        int order = NT_COMPARE(other->duration, trace->duration);

        if ((order ? order > 0 : i > index) && other->profile.start_time < end_of(trace) &&
            trace->profile.start_time < end_of(other))
            return true;
    }
    return false;
}

static void take_wanted(nt_trace_set *set, const nt_query *query)
{
    const nt_traced_job *job = &set->job.job;
    size_t repeated = 0;

    for (size_t i = 0; i < job->trace_count; i++)
        if (job->traces[i].failed)
            nt_warn("left out: %s", job->traces[i].error.text);
    for (size_t i = 0; i < job->member_count; i++) {
        const nt_job_member *member = &job->members[i];

        for (size_t at = 0; set->job.is_wanted[i] && at < member->trace_count; at++) {
            if (is_repeated(member, at))
                repeated++;
            else
                set->queries[set->count++] = nt_query_again(*query, member->traces[at]);
        }
    }
    if (job->unread_processes)
        nt_warn("left out the %zu least busy processes of a collect-linux file; name it alone, or "
                "choose with --process",
                job->unread_processes);
    if (repeated)
        nt_say("left out %zu %s time that a longer trace covers", repeated,
               repeated == 1 ? "snapshot or copy of" : "snapshots or copies of");
}

static int choose(nt_trace_set *set, const nt_trace_input *input, const nt_strings *paths,
                  nt_error *error)
{
    const nt_query *query = &input->query;

    set->series = nt_find_series(paths);
    if (set->series.count == 1 && !input->process) {
        set->queries = nt_alloc(1, sizeof(*set->queries));
        set->queries[set->count++] = nt_query_of(*query, set->series.items);
        return 0;
    }
    if (nt_job_report_read(&set->job, paths, input->process, query->from, error))
        return -1;
    set->queries = nt_alloc(set->job.job.trace_count, sizeof(*set->queries));
    take_wanted(set, query);
    if (set->count > 1 && (query->from || query->to))
        return nt_fail(error, NT_E_USAGE,
                       "--from and --to are times in one trace, and there are %zu; choose one "
                       "with --process",
                       set->count);
    return 0;
}

int nt_trace_set_open(nt_trace_set *set, nt_trace_input *input, const nt_strings *operands,
                      const char *output, nt_error *error)
{
    nt_strings paths = {0};
    int result;

    *set = (nt_trace_set){0};
    if (nt_names_a_job(input, operands)) {
        result = nt_find_traces(input, operands, output, &paths, error) ||
                 choose(set, input, &paths, error);
        nt_strings_free(&paths);
        return result;
    }
    result = nt_trace_input_open(input, operands->items[0], output, error);
    set->queries = nt_alloc(1, sizeof(*set->queries));
    set->queries[set->count++] = input->query;
    return result;
}

void nt_trace_set_free(nt_trace_set *set)
{
    nt_job_report_free(&set->job);
    nt_series_list_free(&set->series);
    free(set->queries);
}
