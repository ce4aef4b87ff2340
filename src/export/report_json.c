/* `ntrace report --json`. Its keys are a promise: add to them, and change none. */
#include "ntrace/export/report.h"

#include <time.h>

#include "ntrace/base/json.h"
#include "ntrace/export/describe.h"

#include "hints.h"

static void add_seconds(cJSON *object, const char *key, uint64_t nanoseconds)
{
    cJSON_AddNumberToObject(object, key, (double)nanoseconds / 1e9);
}

static void add_milliseconds(cJSON *object, const char *key, uint64_t nanoseconds)
{
    cJSON_AddNumberToObject(object, key, (double)nanoseconds / 1e6);
}

static void adopt_text(cJSON *object, const char *key, char *text)
{
    nt_json_set_text(object, key, text);
    free(text);
}

static cJSON *add_row(cJSON *array)
{
    cJSON *row = cJSON_CreateObject();

    cJSON_AddItemToArray(array, row);
    return row;
}

static char *iso_time(int64_t milliseconds)
{
    time_t seconds = (time_t)(milliseconds / 1000);
    const struct tm *utc = milliseconds >= 0 ? gmtime(&seconds) : NULL;
    char text[64];

    if (!utc || !strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", utc))
        return NULL;
    return nt_format("%s.%03dZ", text, (int)(milliseconds % 1000));
}

static void add_notes(cJSON *json, const nt_analysis *analysis)
{
    nt_strings notes = {0};

    if (!analysis->samples.count)
        nt_strings_adopt(&notes, nt_describe_no_samples(analysis));
    nt_describe_doubts(&analysis->reading, &notes);
    nt_describe_missing_names(analysis, &notes);
    nt_json_set_strings(json, "notes", &notes);
    nt_strings_free(&notes);
}

static void add_overview(cJSON *json, const nt_analysis *analysis)
{
    const nt_tally *tally = &analysis->reading.tally;
    const nt_samples *samples = &analysis->samples;

    nt_json_set_count(json, "schema", 1);
    nt_json_set_text(json, "path", analysis->path);
    adopt_text(json, "name", nt_describe_program(analysis));
    nt_json_set_text(json, "command", analysis->process.command);
    nt_json_set_count(json, "pid", tally->header.pid);
    nt_json_set_text(json, "runtime", analysis->process.runtime);
    nt_json_set_text(json, "platform", analysis->process.platform);
    nt_json_set_text(json, "status", nt_status_name(nt_tally_status(tally, false)));
    adopt_text(json, "ending",
               nt_describe_ending(&analysis->reading, analysis->process.seal_reason));
    cJSON_AddBoolToObject(json, "end_missing", nt_end_is_missing(analysis));
    add_notes(json, analysis);
    adopt_text(json, "started_at",
               tally->header.version ? iso_time(tally->header.start_time) : NULL);
    add_seconds(json, "duration_s", analysis->duration);
    add_seconds(json, "from_s", analysis->window.from);
    add_seconds(json, "to_s", analysis->window.to);
    nt_json_set_count(json, "events", tally->events);
    nt_json_set_count(json, "events_lost", tally->lost);
    nt_json_set_count(json, "samples", samples->count);
    nt_json_set_count(json, "running_samples", samples->running_count);
    if (samples->frame_count)
        cJSON_AddNumberToObject(json, "named_frames",
                                (double)samples->named_count / (double)samples->frame_count);
    else
        cJSON_AddNullToObject(json, "named_frames");
}

static void add_methods(cJSON *array, const nt_summary *summary)
{
    for (size_t i = 0; i < summary->method_count; i++) {
        const nt_method_sums *method = &summary->methods[i];
        cJSON *row = add_row(array);

        nt_json_set_text(row, "name", method->name);
        nt_json_set_count(row, "self", method->self);
        nt_json_set_count(row, "total", method->total);
        nt_json_set_count(row, "running_self", method->running_self);
        nt_json_set_count(row, "running_total", method->running_total);
    }
}

static void add_gc(cJSON *object, const nt_gc_findings *gc)
{
    cJSON *generations;

    nt_json_set_count(object, "count", gc->count);
    generations = cJSON_AddArrayToObject(object, "generations");
    for (size_t i = 0; i < NT_COUNT(gc->generations); i++)
        cJSON_AddItemToArray(generations, cJSON_CreateNumber((double)gc->generations[i]));
    nt_json_set_count(object, "induced", gc->induced);
    add_milliseconds(object, "pause_ms", gc->pause);
    add_milliseconds(object, "max_pause_ms", gc->longest_pause);
    nt_json_set_count(object, "peak_heap_bytes", gc->peak_heap);
}

static void add_exceptions(cJSON *array, const nt_finding_list *types, const nt_frames *frames)
{
    for (size_t i = 0; i < types->count; i++) {
        const nt_finding *type = &types->items[i];
        cJSON *row = add_row(array);

        nt_json_set_text(row, "type", type->name);
        nt_json_set_count(row, "count", type->count);
        nt_json_set_text(row, "message", type->detail);
        nt_json_set_text(row, "thrown_in",
                         type->frame == NT_NO_FRAME ? NULL : frames->items[type->frame].name);
    }
}

static void add_contention(cJSON *object, const nt_finding_list *locks)
{
    cJSON *sites;

    nt_json_set_count(object, "count", locks->total_count);
    add_milliseconds(object, "wait_ms", locks->total_amount);
    nt_json_set_count(object, "still_waiting", locks->total_open);
    sites = cJSON_AddArrayToObject(object, "sites");
    for (size_t i = 0; i < locks->count; i++) {
        cJSON *row = add_row(sites);

        nt_json_set_text(row, "method", locks->items[i].name);
        nt_json_set_count(row, "count", locks->items[i].count);
        add_milliseconds(row, "wait_ms", locks->items[i].amount);
        nt_json_set_count(row, "still_waiting", locks->items[i].open);
    }
}

static void add_awaits(cJSON *json, const nt_awaits *awaits, const nt_frames *frames)
{
    cJSON *object, *methods;

    if (!awaits->begun || awaits->too_many) {
        cJSON_AddNullToObject(json, "awaits");
        return;
    }
    object = cJSON_AddObjectToObject(json, "awaits");
    nt_json_set_count(object, "begun", awaits->begun);
    nt_json_set_count(object, "pending", awaits->pending);
    methods = cJSON_AddArrayToObject(object, "methods");
    for (size_t i = 0; i < awaits->method_count; i++) {
        cJSON *row = add_row(methods);

        nt_json_set_text(row, "method", frames->items[awaits->methods[i].frame].name);
        nt_json_set_count(row, "pending", awaits->methods[i].count);
        add_seconds(row, "longest_s", awaits->methods[i].longest);
    }
}

static void add_allocations(cJSON *array, const nt_finding_list *types)
{
    for (size_t i = 0; i < types->count; i++) {
        cJSON *row = add_row(array);

        nt_json_set_text(row, "type", types->items[i].name);
        nt_json_set_count(row, "bytes", types->items[i].amount);
    }
}

static void add_counters(cJSON *array, const nt_finding_list *counters)
{
    for (size_t i = 0; i < counters->count; i++) {
        const nt_finding *counter = &counters->items[i];
        cJSON *row = add_row(array);

        nt_json_set_text(row, "name", counter->name);
        nt_json_set_text(row, "unit", counter->detail);
        cJSON_AddNumberToObject(row, "min", counter->least);
        cJSON_AddNumberToObject(row, "mean", counter->sum / (double)counter->count);
        cJSON_AddNumberToObject(row, "max", counter->most);
        cJSON_AddNumberToObject(row, "last", counter->last);
    }
}

static void add_threads(cJSON *array, const nt_analysis *analysis, bool with_stacks)
{
    for (size_t i = 0; i < analysis->samples.thread_count; i++) {
        const nt_thread *thread = &analysis->samples.threads[i];
        cJSON *row = add_row(array), *stack;

        nt_json_set_count(row, "id", thread->id);
        nt_json_set_count(row, "samples", thread->samples);
        nt_json_set_count(row, "running_samples", thread->running_samples);
        cJSON_AddBoolToObject(row, "at_end", thread->at_end);
        if (!with_stacks)
            continue;
        add_seconds(row, "last_sample_s", thread->last_time);
        nt_json_set_text(row, "last_state", thread->running ? "running" : "waiting");
        add_seconds(row, "unchanged_s", thread->last_time - thread->since);
        stack = cJSON_AddArrayToObject(row, "last_stack");
        for (size_t call = 0; call < thread->last_stack.depth; call++)
            cJSON_AddItemToArray(
                stack,
                cJSON_CreateString(analysis->frames.items[thread->last_stack.frames[call]].name));
    }
}

static void add_groups(cJSON *array, const nt_thread_groups *groups, const nt_frames *frames)
{
    static const char *const causes[] = {[NT_CAUSE_LOCK] = "lock", [NT_CAUSE_TASK] = "task"};

    for (size_t i = 0; i < groups->count; i++) {
        const nt_thread_group *group = &groups->items[i];
        cJSON *row = add_row(array), *ids = cJSON_AddArrayToObject(row, "threads");

        for (size_t member = 0; member < group->count; member++)
            cJSON_AddItemToArray(ids, cJSON_CreateNumber((double)group->threads[member]->id));
        nt_json_set_text(row, "blocked_on", causes[group->cause]);
        nt_json_set_text(row, "waits_in",
                         group->running ? NULL
                                        : frames->items[group->stack.frames[group->waits_in]].name);
        nt_json_set_text(row, "method", frames->items[group->stack.frames[group->anchor]].name);
    }
}

static void add_hints(cJSON *array, nt_hints hints)
{
    for (size_t i = 0; i < hints.count; i++) {
        cJSON *row = add_row(array);

        nt_json_set_text(row, "text", hints.items[i].text);
        nt_json_set_text(row, "flags", hints.items[i].flags);
    }
}

static void add_marks(cJSON *array, const nt_window *window)
{
    for (size_t i = 0; i < window->mark_count; i++) {
        cJSON *row;

        if (!nt_window_has(window, window->marks[i].time))
            continue;
        row = add_row(array);
        nt_json_set_text(row, "label", window->marks[i].label);
        add_seconds(row, "time_s", window->marks[i].time);
    }
}

cJSON *nt_report_json(const nt_analysis *analysis, const nt_thread_groups *groups,
                      const nt_summary *summary)
{
    const nt_findings *findings = &analysis->findings;
    cJSON *json = cJSON_CreateObject();

    add_overview(json, analysis);
    add_marks(cJSON_AddArrayToObject(json, "marks"), &analysis->window);
    add_gc(cJSON_AddObjectToObject(json, "gc"), &findings->gc);
    add_exceptions(cJSON_AddArrayToObject(json, "exceptions"), &findings->exceptions,
                   &analysis->frames);
    add_contention(cJSON_AddObjectToObject(json, "contention"), &findings->locks);
    add_allocations(cJSON_AddArrayToObject(json, "allocations"), &findings->allocations);
    add_counters(cJSON_AddArrayToObject(json, "counters"), &findings->counters);
    add_threads(cJSON_AddArrayToObject(json, "threads"), analysis, summary != NULL);
    add_awaits(json, &findings->awaits, &analysis->frames);
    add_hints(cJSON_AddArrayToObject(json, "hints"), nt_find_hints(analysis, groups));
    if (summary) {
        add_groups(cJSON_AddArrayToObject(json, "thread_groups"), groups, &analysis->frames);
        add_methods(cJSON_AddArrayToObject(json, "methods"), summary);
    }
    return json;
}
