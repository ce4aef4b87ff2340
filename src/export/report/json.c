/* `ntrace report --json`. Its keys are a promise: add to them, and change none. */
#include "ntrace/export/report.h"
#include "ntrace/nettrace/date.h"

#include "ntrace/base/json.h"
#include "ntrace/export/describe.h"
#include "ntrace/export/heap.h"

#include "sections.h"

static void add_milliseconds(cJSON *object, const char *key, uint64_t nanoseconds)
{
    cJSON_AddNumberToObject(object, key, (double)nanoseconds / 1e6);
}

static void add_notes(cJSON *json, const nt_analysis *analysis)
{
    nt_strings notes = {0};

    if (!analysis->profile.totals.all[NT_METRIC_SAMPLES] && !nt_has_only_a_heap(analysis))
        nt_strings_adopt(&notes, nt_describe_no_samples(analysis));
    nt_describe_doubts(&analysis->reading, &notes);
    nt_describe_profile_doubts(analysis, &notes);
    nt_json_set_strings(json, "notes", &notes);
    nt_strings_free(&notes);
}

static void add_trace(cJSON *json, const nt_analysis *analysis)
{
    const nt_tally *tally = &analysis->reading.tally;
    const nt_profile *profile = &analysis->profile;
    const nt_process *process = profile->processes;

    nt_json_set_count(json, "schema", 1);
    nt_json_set_text(json, "path", analysis->path);
    nt_json_set_count(json, "files", analysis->reading.file_count);
    nt_json_set_text(json, "name", process->name);
    nt_json_set_text(json, "command", process->command);
    nt_json_set_count(json, "pid", process->pid);
    nt_json_set_text(json, "runtime", process->runtime);
    nt_json_set_text(json, "platform", process->platform);
    nt_json_set_text(json, "status", nt_status_name(nt_tally_status(tally, false)));
    nt_json_adopt_text(json, "ending",
                       nt_describe_ending(&analysis->reading, analysis->seal_reason));
    cJSON_AddBoolToObject(json, "end_missing", nt_end_is_missing(analysis));
    add_notes(json, analysis);
    nt_json_adopt_text(json, "started_at",
                       tally->header.version ? nt_iso_time(tally->header.start_time) : NULL);
    nt_json_set_seconds(json, "duration_s", analysis->duration);
    nt_json_set_seconds(json, "from_s", profile->window.from);
    nt_json_set_seconds(json, "to_s", profile->window.to);
    nt_json_set_count(json, "events", tally->events);
    nt_json_set_count(json, "events_lost", tally->lost);
    nt_json_set_count(json, "samples", profile->totals.all[NT_METRIC_SAMPLES]);
    nt_json_set_count(json, "running_samples", profile->totals.running[NT_METRIC_SAMPLES]);
    if (profile->interval)
        nt_json_set_seconds(json, "sample_interval_s", profile->interval);
    else
        cJSON_AddNullToObject(json, "sample_interval_s");
    if (analysis->frame_count)
        cJSON_AddNumberToObject(json, "named_frames",
                                (double)analysis->named_count / (double)analysis->frame_count);
    else
        cJSON_AddNullToObject(json, "named_frames");
}

/* Adds a function's sums in a metric of time. The summary may not reach as far as that function. */
static void add_times(cJSON *row, const nt_summary *summary, uint32_t function)
{
    nt_function_sums sums = {0};

    if (function < summary->function_count)
        sums = summary->functions[function];
    nt_json_set_seconds(row, "self_s", sums.self);
    nt_json_set_seconds(row, "total_s", sums.total);
}

static void add_methods(cJSON *array, const nt_frames *frames, const nt_summary *samples,
                        const nt_summary *wall)
{
    for (size_t i = 0; i < samples->ranked_count; i++) {
        const nt_function_sums *method = samples->ranked[i];
        cJSON *row = nt_json_add_object(array);

        nt_json_set_text(row, "name", method->name);
        nt_json_set_count(row, "self", method->self);
        nt_json_set_count(row, "total", method->total);
        nt_json_set_count(row, "running_self", method->running_self);
        nt_json_set_count(row, "running_total", method->running_total);
        add_times(row, wall, method->function);
        cJSON_AddBoolToObject(row, "inlined", frames->functions[method->function].is_inlined);
    }
}

static void add_cpu_methods(cJSON *array, const nt_frames *frames, const nt_summary *cpu)
{
    for (size_t i = 0; i < cpu->ranked_count; i++) {
        cJSON *row = nt_json_add_object(array);

        nt_json_set_text(row, "name", cpu->ranked[i]->name);
        add_times(row, cpu, cpu->ranked[i]->function);
        cJSON_AddBoolToObject(row, "inlined",
                              frames->functions[cpu->ranked[i]->function].is_inlined);
    }
}

static void add_cpu_threads(cJSON *array, const nt_profile *profile)
{
    for (size_t i = 0; i < profile->thread_count; i++) {
        const nt_thread *thread = &profile->threads[i];
        cJSON *row;

        if (!thread->totals.all[NT_METRIC_CPU])
            continue;
        row = nt_json_add_object(array);
        nt_json_set_count(row, "id", thread->id);
        nt_json_set_text(row, "name", thread->name);
        cJSON_AddBoolToObject(row, "tracing", nt_is_tracing_thread(thread->name));
        nt_json_set_seconds(row, "cpu_s", thread->totals.all[NT_METRIC_CPU]);
    }
}

static void add_cpu(cJSON *json, const nt_analysis *analysis)
{
    const nt_cpu_facts *cpu = &analysis->cpu;
    cJSON *object;

    if (!cpu->source) {
        cJSON_AddNullToObject(json, "cpu");
        return;
    }
    object = cJSON_AddObjectToObject(json, "cpu");
    nt_json_set_text(object, "source",
                     cpu->source == NT_CPU_ESTIMATE ? "estimate"
                     : cpu->is_by_interrupts        ? "interrupts"
                                                    : "kernel");
    cJSON_AddBoolToObject(object, "ranks_methods", cpu->source != NT_CPU_ESTIMATE);
    nt_json_adopt_text(object, "description", nt_describe_cpu_source(cpu));
    nt_json_set_text(object, "advice", cpu->advice);
    nt_json_set_seconds(object, "total_s", analysis->profile.totals.all[NT_METRIC_CPU]);
    nt_json_set_seconds(object, "clock_s", cpu->clock_time);
    nt_json_set_seconds(object, "unsampled_kernel_s", cpu->kernel_time);
    nt_json_set_count(object, "samples", cpu->samples);
    nt_json_set_count(object, "cut_samples", cpu->cut_samples);
    nt_json_set_count(object, "lost_samples", cpu->lost_samples);
    nt_json_set_seconds(object, "lost_s", cpu->lost_time);
    add_cpu_threads(cJSON_AddArrayToObject(object, "threads"), &analysis->profile);
}

static void add_gc(cJSON *object, const nt_gc_stats *gc)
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

static void add_heap(cJSON *array, const nt_moments *moments)
{
    nt_slicing slicing = moments->slicing;
    size_t count;
    nt_moment *sizes = nt_moments_list(moments, NT_MOMENT_HEAP, slicing, &count);

    for (size_t i = 0; i < count; i++) {
        cJSON *row = nt_json_add_object(array);

        nt_json_set_seconds(row, "time_s",
                            slicing.origin + ((uint64_t)sizes[i].slice << slicing.shift));
        nt_json_set_count(row, "bytes", sizes[i].amount);
    }
    free(sizes);
}

static void add_exceptions(cJSON *array, const nt_event_sums *types, const nt_frames *frames)
{
    for (size_t i = 0; i < types->count; i++) {
        const nt_event_sum *type = &types->items[i];
        cJSON *row = nt_json_add_object(array);

        nt_json_set_text(row, "type", type->name);
        nt_json_set_count(row, "count", type->count);
        nt_json_set_text(row, "message", type->detail);
        nt_json_set_text(row, "thrown_in",
                         type->frame == NT_NO_FRAME ? NULL
                                                    : nt_function_of(frames, type->frame)->name);
    }
}

static void add_contention(cJSON *object, const nt_event_sums *locks)
{
    cJSON *sites;

    nt_json_set_count(object, "count", locks->total_count);
    add_milliseconds(object, "wait_ms", locks->total_amount);
    nt_json_set_count(object, "still_waiting", locks->total_open);
    sites = cJSON_AddArrayToObject(object, "sites");
    for (size_t i = 0; i < locks->count; i++) {
        cJSON *row = nt_json_add_object(sites);

        nt_json_set_text(row, "method", locks->items[i].name);
        nt_json_set_count(row, "count", locks->items[i].count);
        add_milliseconds(row, "wait_ms", locks->items[i].amount);
        nt_json_set_count(row, "still_waiting", locks->items[i].open);
    }
}

static void add_awaits(cJSON *json, const nt_await_stats *awaits, const nt_frames *frames)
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
        cJSON *row = nt_json_add_object(methods);

        nt_json_set_text(row, "method", nt_function_of(frames, awaits->methods[i].frame)->name);
        nt_json_set_count(row, "pending", awaits->methods[i].count);
        nt_json_set_seconds(row, "longest_s", awaits->methods[i].longest);
    }
}

static void add_allocations(cJSON *array, const nt_event_sums *types)
{
    for (size_t i = 0; i < types->count; i++) {
        cJSON *row = nt_json_add_object(array);

        nt_json_set_text(row, "type", types->items[i].name);
        nt_json_set_count(row, "bytes", types->items[i].amount);
    }
}

static void add_counters(cJSON *array, const nt_event_sums *counters)
{
    for (size_t i = 0; i < counters->count; i++) {
        const nt_event_sum *counter = &counters->items[i];
        cJSON *row = nt_json_add_object(array);

        nt_json_set_text(row, "name", counter->name);
        nt_json_set_text(row, "unit", counter->detail);
        cJSON_AddNumberToObject(row, "min", counter->least);
        cJSON_AddNumberToObject(row, "mean", nt_counter_mean(counter));
        cJSON_AddNumberToObject(row, "max", counter->most);
        cJSON_AddNumberToObject(row, "last", counter->last);
    }
}

static void add_last_seen(cJSON *row, const nt_thread_state *seen, const nt_frames *frames)
{
    cJSON *stack, *sources;

    nt_json_set_seconds(row, "last_sample_s", seen->time);
    nt_json_set_text(row, "last_state", seen->running ? "running" : "waiting");
    nt_json_set_seconds(row, "unchanged_s", seen->time - seen->since);
    stack = cJSON_AddArrayToObject(row, "last_stack");
    for (size_t call = 0; call < seen->stack.depth; call++)
        cJSON_AddItemToArray(
            stack, cJSON_CreateString(nt_function_of(frames, seen->stack.frames[call])->name));
    sources = cJSON_AddArrayToObject(row, "last_stack_sources");
    for (size_t call = 0; call < seen->stack.depth; call++)
        cJSON_AddItemToArray(sources, nt_source_json(frames, seen->stack.frames[call]));
}

/* Lists the threads that the runtime's sampler saw. */
static void add_threads(cJSON *array, const nt_analysis *analysis, bool with_stacks)
{
    for (size_t i = 0; i < analysis->last_seen.count; i++) {
        const nt_thread *thread = &analysis->profile.threads[i];
        const nt_thread_state *seen = &analysis->last_seen.threads[i];
        cJSON *row;

        if (!seen->stack.depth)
            continue;
        row = nt_json_add_object(array);
        nt_json_set_count(row, "id", thread->id);
        nt_json_set_text(row, "name", thread->name);
        nt_json_set_count(row, "samples", thread->totals.all[NT_METRIC_SAMPLES]);
        nt_json_set_count(row, "running_samples", thread->totals.running[NT_METRIC_SAMPLES]);
        cJSON_AddBoolToObject(row, "at_end", seen->at_end);
        if (with_stacks)
            add_last_seen(row, seen, &analysis->profile.frames);
    }
}

static void add_groups(cJSON *array, const nt_thread_groups *groups, const nt_profile *profile)
{
    for (size_t i = 0; i < groups->count; i++) {
        const nt_thread_group *group = &groups->items[i];
        const uint32_t *stack = group->stack.frames;
        const char *waits_in = nt_function_of(&profile->frames, stack[group->waits_in])->name;
        cJSON *row = nt_json_add_object(array), *ids = cJSON_AddArrayToObject(row, "threads");

        for (size_t member = 0; member < group->count; member++)
            cJSON_AddItemToArray(
                ids, cJSON_CreateNumber((double)profile->threads[group->threads[member]].id));
        nt_json_set_text(row, "blocked_on", group->cause.is_certain ? group->cause.kind : NULL);
        nt_json_set_text(row, "waits_in", group->running ? NULL : waits_in);
        nt_json_set_text(row, "method",
                         nt_function_of(&profile->frames, stack[group->anchor])->name);
        cJSON_AddItemToObject(row, "source",
                              nt_source_json(&profile->frames, stack[group->anchor]));
    }
}

static void add_hints(cJSON *array, const nt_thread_groups *groups)
{
    for (size_t i = 0; i < groups->hint_count; i++) {
        cJSON *row = nt_json_add_object(array);

        nt_json_set_text(row, "text", groups->hints[i].text);
        nt_json_set_text(row, "flags", groups->hints[i].flags);
    }
}

static void add_marks(cJSON *array, const nt_window *window)
{
    for (size_t i = 0; i < window->mark_count; i++) {
        cJSON *row;

        if (!nt_window_has(window, window->marks[i].time))
            continue;
        row = nt_json_add_object(array);
        nt_json_set_text(row, "label", window->marks[i].label);
        nt_json_set_seconds(row, "time_s", window->marks[i].time);
    }
}

/* A trace of another tool does not say what was on, and only its events can show that. */
static void add_recorded(cJSON *object, const nt_analysis *analysis)
{
    const nt_event_stats *stats = &analysis->stats;
    const struct {
        const char *name;
        uint64_t seen;
    } kinds[] = {
        {"samples", analysis->reading.tally.samples},
        {"gc", stats->gc.count},
        {"alloc", stats->allocations.count},
        {"exceptions", stats->exceptions.count},
        {"locks", stats->has_lock_events},
        {"awaits", stats->awaits.begun},
        {"counters", stats->counters.count},
        {"tests", analysis->tests.source == NT_TESTS_BY_EVENTS},
        {"requests", nt_has_requests(&analysis->requests)},
        {"calls", analysis->calls.groups.count},
    };

    for (size_t i = 0; i < NT_COUNT(kinds); i++) {
        bool is_on = kinds[i].seen || !nt_was_not_recording(analysis, kinds[i].name);

        nt_json_set(object, kinds[i].name,
                    kinds[i].seen || analysis->recorded ? cJSON_CreateBool(is_on)
                                                        : cJSON_CreateNull());
    }
}

static void add_trigger(cJSON *json, const nt_analysis *analysis)
{
    const nt_trigger *trigger = &analysis->trigger;
    cJSON *object = trigger->what ? cJSON_CreateObject() : cJSON_CreateNull();

    nt_json_set(json, "trigger", object);
    if (!trigger->what)
        return;
    nt_json_set_text(object, "condition", trigger->condition);
    nt_json_set_text(object, "what", trigger->what);
    nt_json_set_seconds(object, "from_s", trigger->from);
    nt_json_set_seconds(object, "time_s", trigger->fired);
}

static void add_gaps(cJSON *array, const nt_reading *reading)
{
    for (size_t i = 0; i < reading->gap_count; i++) {
        cJSON *row = nt_json_add_object(array);

        nt_json_set_seconds(row, "from_s", reading->gaps[i].from);
        nt_json_set_seconds(row, "to_s", reading->gaps[i].to);
    }
}

static cJSON *new_overview(const nt_analysis *analysis, const nt_thread_groups *groups,
                           bool with_stacks)
{
    const nt_event_stats *stats = &analysis->stats;
    const nt_frames *frames = &analysis->profile.frames;
    cJSON *json = cJSON_CreateObject();

    add_trace(json, analysis);
    add_cpu(json, analysis);
    add_marks(cJSON_AddArrayToObject(json, "marks"), &analysis->profile.window);
    add_gc(cJSON_AddObjectToObject(json, "gc"), &stats->gc);
    add_exceptions(cJSON_AddArrayToObject(json, "exceptions"), &stats->exceptions, frames);
    nt_json_set_count(json, "rethrows", stats->rethrown);
    add_contention(cJSON_AddObjectToObject(json, "contention"), &stats->locks);
    add_allocations(cJSON_AddArrayToObject(json, "allocations"), &stats->allocations);
    add_counters(cJSON_AddArrayToObject(json, "counters"), &stats->counters);
    add_threads(cJSON_AddArrayToObject(json, "threads"), analysis, with_stacks);
    add_awaits(json, &stats->awaits, frames);
    cJSON_AddItemToObject(json, "tests", nt_tests_json(analysis));
    cJSON_AddItemToObject(json, "requests", nt_requests_json(analysis));
    cJSON_AddItemToObject(json, "calls", nt_calls_json(frames, &analysis->calls.groups));
    cJSON_AddItemToObject(json, "heap", nt_heap_json(&analysis->heap));
    cJSON_AddItemToObject(json, "starvation", nt_starvation_json(analysis));
    add_recorded(cJSON_AddObjectToObject(json, "recorded"), analysis);
    add_trigger(json, analysis);
    cJSON_AddItemToObject(json, "inspection", nt_stored_inspection_json(analysis, with_stacks));
    add_gaps(cJSON_AddArrayToObject(json, "gaps"), &analysis->reading);
    add_hints(cJSON_AddArrayToObject(json, "hints"), groups);
    return json;
}

cJSON *nt_overview_json(const nt_analysis *analysis, const nt_thread_groups *groups)
{
    return new_overview(analysis, groups, false);
}

cJSON *nt_report_json(const nt_report *report, const nt_job_report *job)
{
    cJSON *json = new_overview(&report->analysis, &report->groups, true);

    job = job ? job : &report->alone;
    cJSON_AddItemToObject(json, "diagnoses", nt_diagnoses_json(&job->diagnoses));
    add_groups(cJSON_AddArrayToObject(json, "thread_groups"), &report->groups,
               &report->analysis.profile);
    add_methods(cJSON_AddArrayToObject(json, "methods"), &report->analysis.profile.frames,
                &report->summaries[NT_METRIC_SAMPLES], &report->summaries[NT_METRIC_WALL]);
    add_heap(cJSON_AddArrayToObject(cJSON_GetObjectItem(json, "gc"), "heap"),
             &report->analysis.stats.moments);
    cJSON_AddItemToObject(json, "startup",
                          nt_startup_json(&report->startup, &report->analysis.profile.frames));
    cJSON_AddItemToObject(json, "metrics", nt_metrics_json(report));
    if (report->analysis.cpu.source)
        add_cpu_methods(cJSON_AddArrayToObject(cJSON_GetObjectItem(json, "cpu"), "methods"),
                        &report->analysis.profile.frames, &report->summaries[NT_METRIC_CPU]);
    nt_add_job_json(json, job);
    return json;
}
