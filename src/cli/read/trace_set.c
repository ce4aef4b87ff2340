#include "trace_set.h"

#include <string.h>

#include "../term.h"
#include "ntrace/os/file.h"
#include "ntrace/profile/clock_time.h"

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
