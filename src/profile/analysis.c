#include "ntrace/profile/analysis.h"

#include <string.h>

#include "ntrace/base/units.h"

#define USUAL_BUDGET ((size_t)(32 * NT_MB))

int nt_query_read(const nt_query *query, nt_read_options options, nt_reading *reading,
                  nt_error *error)
{
    options.series = query->series;
    options.consumer.pid = query->pid;
    options.progress = query->progress;
    return nt_read_trace(query->path, &options, reading, error);
}

const char *nt_query_name(const nt_query *query)
{
    return strcmp(query->path, "-") == 0 ? "stdin" : query->path;
}

size_t nt_query_budget(const nt_query *query)
{
    return query->budget ? query->budget : USUAL_BUDGET;
}

bool nt_was_not_recording(const nt_analysis *analysis, const char *name)
{
    size_t length = strlen(name);

    for (const char *at = analysis->recorded; at && (at = strstr(at, name)) != NULL; at++)
        if ((at == analysis->recorded || at[-1] == ',') && (at[length] == ',' || !at[length]))
            return false;
    return analysis->recorded != NULL;
}

bool nt_was_recording(const nt_analysis *analysis, const char *name)
{
    return analysis->recorded && !nt_was_not_recording(analysis, name);
}

bool nt_has_only_a_heap(const nt_analysis *analysis)
{
    return analysis->recorded && strcmp(analysis->recorded, "heap-alone") == 0;
}

void nt_analysis_forget_window(nt_analysis *analysis)
{
    nt_profile_forget_threads(&analysis->profile);
    nt_event_stats_free(&analysis->stats);
    analysis->cpu.lost_samples = analysis->cpu.lost_time = 0;
}

void nt_last_moments_free(nt_last_moments *moments)
{
    nt_crash_free(&moments->crash);
    free(moments->message);
    free(moments->calls);
    free(moments->crashed_test);
    *moments = (nt_last_moments){0};
}

static size_t test_length(const char *name)
{
    size_t length = strcspn(name, ".");

    if (name[length])
        length += 1 + strcspn(name + length + 1, ".(<");
    return length - (name[length] == '(' && name[length - 1] == ' ');
}

char *nt_test_of(const char *name)
{
    return nt_strndup(name, test_length(name));
}

bool nt_is_of_test(const char *name, const char *test)
{
    return nt_skip_prefix(name, test) && test_length(name) <= strlen(test);
}

void nt_tests_free(nt_tests *tests)
{
    free(tests->running.items);
    free(tests->slowest.items);
    nt_pool_free(&tests->names);
    *tests = (nt_tests){0};
}

void nt_analysis_free(nt_analysis *analysis)
{
    nt_reading_free(&analysis->reading);
    free(analysis->trigger.condition);
    free(analysis->trigger.what);
    free(analysis->recorded);
    free(analysis->ignored_requests);
    free(analysis->aot_program);
    free(analysis->seal_reason);
    nt_strings_free(&analysis->line_problems);
    nt_process_log_free(&analysis->processes);
    free(analysis->cpu.advice);
    nt_profile_free(&analysis->profile);
    nt_event_stats_free(&analysis->stats);

    for (size_t i = 0; i < analysis->last_seen.count; i++)
        free(analysis->last_seen.threads[i].trail);
    free(analysis->last_seen.threads);
    nt_pool_free(&analysis->last_seen.stacks);

    nt_last_moments_free(&analysis->last_moments);
    for (size_t i = 0; i < analysis->inspection_count; i++)
        free(analysis->inspections[i].json);
    free(analysis->inspections);
    nt_heap_summary_free(&analysis->heap);
    nt_tests_free(&analysis->tests);

    for (size_t i = 0; i < analysis->requests.slowest_count; i++) {
        free(analysis->requests.slowest[i].name);
        free(analysis->requests.slowest[i].calls.items);
    }
    free(analysis->requests.slowest);
    free(analysis->requests.routes);
    nt_pool_free(&analysis->requests.route_names);
    free(analysis->calls.groups.items);
    nt_pool_free(&analysis->calls.shapes);
    nt_pool_free(&analysis->calls.tests);
}
