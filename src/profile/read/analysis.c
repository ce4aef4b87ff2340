/* The passes over a file: each event goes to the collectors, and their rows to the consumer. */
#include "ntrace/profile/analysis.h"

#include "ntrace/base/units.h"
#include "ntrace/nettrace/cpu_events.h"

#include "cpu/cpu_time.h"
#include "event_collectors.h"
#include "process/facts.h"
#include "process/last_moments.h"
#include "process/shared_file.h"
#include "stacks/callers.h"
#include "threads/aot.h"
#include "threads/samples.h"

#define LONGEST_INTERVAL (86400 * NT_SECOND)

typedef struct {
    nt_analysis *analysis;
    nt_window *window;
    const nt_query *query;
    const nt_batch_consumer *consumer;
    nt_trace_header header;
    unsigned pass;
    bool skimming;   /* the first pass has outgrown the budget, and reads on only for the names */
    bool given_up;   /* the consumer wants no more */
    uint64_t latest; /* the time of the latest event so far */

    nt_address_names names;
    nt_naming naming;
    nt_callers callers;
    const nt_reading *reading; /* of this pass */
    nt_clock_logs clocks;
    nt_cpu_rows cpu;
    nt_shared_processes shared;
    nt_last_moments_reader last_moments;
    bool resampled; /* the trace changed its word on how it was sampled, after the first samples */
    size_t named_threads;

    /* The collectors, which start anew with each pass. */
    nt_thread_samples samples;
    nt_sightings sightings;
    nt_event_collectors events;
    nt_address_rows rows;
} analyser;

static bool wants_cpu(const analyser *a)
{
    return nt_address_rows_want(&a->rows, NT_METRIC_CPU);
}

static void add_sampling(analyser *a, const nt_event *event)
{
    nt_cpu_facts *facts = &a->analysis->cpu;
    nt_buf text = {0};
    nt_utf16 advice;
    nt_sampling sampling = nt_read_sampling(event, &advice);
    bool is_sparse = sampling.thread_interval > NT_MILLISECOND;
    uint64_t interval = is_sparse ? NT_MIN(sampling.thread_interval, LONGEST_INTERVAL) : 0;
    bool for_estimate = wants_cpu(a) && !sampling.cpu_interval;

    a->resampled |= (a->samples.latest || a->skimming) &&
                    (interval != a->samples.interval || for_estimate != a->samples.for_estimate);
    a->analysis->profile.interval = a->samples.interval = a->cpu.interval = interval;
    a->samples.for_estimate = for_estimate;
    a->cpu.has_kernel_frames = sampling.has_kernel_frames;
    facts->source = sampling.cpu_interval ? NT_CPU_KERNEL : NT_CPU_ESTIMATE;
    free(facts->advice);
    facts->advice = *nt_utf16_text(advice, &text) ? nt_strdup(text.data) : NULL;
    nt_buf_free(&text);
}

/* It is the first event of its file. */
static void add_trigger(analyser *a, const nt_event *event)
{
    nt_recorder_facts_add(a->analysis, event);
    if (a->query->opens_on_trigger && !a->query->from && !a->query->to && !a->latest)
        a->window->from = a->analysis->trigger.from;
}

/* The first pass gathers what holds for the whole trace, whatever the window. */
static void add_fact(analyser *a, const nt_event *event, uint64_t time)
{
    nt_event_kind kind = event->type->kind;

    nt_last_moments_add(&a->last_moments, event);
    if (event->pid)
        nt_shared_processes_add(&a->shared, event, time);
    if (nt_methods_want(event))
        nt_methods_add(a->names.methods, event);
    else if (kind == NT_EVENT_MARK)
        nt_window_add_mark(a->window, event, time, a->latest);
    else if (kind == NT_EVENT_SEAL || kind == NT_EVENT_RECORDING || kind == NT_EVENT_AOT_PROGRAM)
        nt_recorder_facts_add(a->analysis, event);
    else if (kind == NT_EVENT_TRIGGER)
        add_trigger(a, event);
    else if (kind == NT_EVENT_SAMPLING)
        add_sampling(a, event);
    else if (kind == NT_EVENT_THREAD_NAME ||
             (kind == NT_EVENT_THREAD_TIME &&
              (wants_cpu(a) || a->samples.interval || a->analysis->aot_program)))
        nt_clock_logs_add(&a->clocks, event, time);
    else
        nt_process_facts_add(a->analysis->profile.processes, &a->analysis->processes, event);
}

NT_OUT_OF_LINE static void add_event(analyser *a, const nt_event *event, uint64_t time)
{
    bool is_sample = event->type->kind == NT_EVENT_SAMPLE;

    if (!is_sample && a->pass == 1)
        add_fact(a, event, time);
    a->latest = NT_MAX(a->latest, time);
    /* Names can be most of a trace, and are of use to no collector. */
    if (time > a->window->to || (nt_methods_want(event) && !event->lost_before))
        return;
    /* Who awaits whom must be known before the first batch of the next pass. */
    if (a->skimming)
        nt_awaits_add(&a->events.awaits, event, time);
    else if (!is_sample)
        nt_event_collectors_add(&a->events, event, time);
    if (a->skimming || time < a->window->from)
        return;
    if (is_sample)
        nt_thread_samples_add(&a->samples, event, time);
    else
        nt_cpu_samples_add(&a->rows, &a->analysis->cpu, event, time);
}

static void on_event(void *context, const nt_event *event)
{
    analyser *a = context;
    uint64_t time = nt_event_time(&a->header, event);

    if (event->type->kind == NT_EVENT_SAMPLE && nt_window_has(a->window, time) &&
        nt_thread_samples_extend(&a->samples, event, time))
        a->latest = NT_MAX(a->latest, time);
    else
        add_event(a, event, time);
}

static void on_aot_event(void *context, const nt_event *event)
{
    analyser *a = context;
    nt_event right = nt_aot_correct(event, nt_event_time(&a->header, event), &a->names, &a->clocks);

    on_event(a, &right);
}

static void on_header(void *context, const nt_trace_header *header)
{
    ((analyser *)context)->header = *header;
}

static void on_gap(void *context, nt_gap gap)
{
    analyser *a = context;

    nt_thread_samples_interrupt(&a->samples);
    if (gap.from <= a->window->to)
        nt_event_collectors_interrupt(&a->events, gap.from);
}

static void deliver(analyser *a, const nt_batch *batch)
{
    nt_profile *profile = &a->analysis->profile;

    for (; a->named_threads < profile->thread_count; a->named_threads++) {
        nt_thread *thread = &profile->threads[a->named_threads];

        thread->process = nt_shared_process_of(&a->shared, thread->id, profile);
        thread->name = nt_strdup(nt_clock_log_of(&a->clocks, thread->id)->name);
    }
    if (!batch->count)
        return;
    nt_profile_count(profile, batch);
    if (!a->consumer->batch)
        nt_profile_keep(profile, batch);
    else if (!a->given_up)
        a->given_up = !a->consumer->batch(a->consumer->context, profile, batch);
}

static void deliver_cpu_rows(analyser *a)
{
    deliver(a, &(nt_batch){a->cpu.rows.items, a->cpu.rows.count, &a->cpu.stacks});
    nt_cpu_rows_clear(&a->cpu);
}

static void deliver_rows(analyser *a)
{
    nt_map_free(&a->rows.rows.index); /* The names need its memory. */
    for (size_t done = 0; done < a->rows.rows.count;) {
        nt_pool stacks = {0};
        nt_row *rows = a->rows.rows.items + done;
        size_t count = nt_name_rows(&a->naming, done, nt_query_budget(a->query), &stacks);

        done += count;
        nt_callers_add(&a->callers, rows, count, &stacks);
        if (wants_cpu(a))
            count = nt_cpu_rows_take(&a->cpu, rows, count, &stacks);
        deliver(a, &(nt_batch){rows, count, &stacks});
        nt_pool_free(&stacks);
        deliver_cpu_rows(a);
    }
}

static void flush_rows(analyser *a)
{
    nt_pool old_stacks;

    deliver_rows(a);
    old_stacks = nt_address_rows_restart(&a->rows);
    nt_thread_samples_carry(&a->samples, &old_stacks);
    nt_pool_free(&old_stacks);
}

static void free_collectors(analyser *a)
{
    nt_thread_samples_free(&a->samples);
    nt_sightings_free(&a->sightings);
    nt_address_rows_free(&a->rows);
}

/* Forgets all that the first pass has collected in the window. */
static void forget_window(analyser *a)
{
    free_collectors(a);
    nt_profile_forget_threads(&a->analysis->profile);
    nt_event_stats_free(&a->analysis->stats);
    nt_last_seen_free(&a->analysis->last_seen);
    nt_tests_free(&a->analysis->tests);
    a->analysis->cpu.lost_samples = a->analysis->cpu.lost_time = 0;
}

static bool on_block(void *context, const nt_block *block)
{
    analyser *a = context;
    bool is_full = a->rows.bytes > nt_query_budget(a->query);

    (void)block;
    nt_transitions_settle(
        &a->events.transitions,
        nt_trace_time(&a->header, nt_decoder_tally(a->reading->decoder)->settled_timestamp));
    if (is_full && a->pass > 1) {
        flush_rows(a);
    } else if (is_full && a->reading->can_repeat) {
        forget_window(a);
        a->skimming = true;
    }
    return !a->given_up && !a->rows.too_many_threads;
}

static int read_pass(analyser *a, nt_reading *reading, nt_error *error)
{
    nt_read_options options = {
        .consumer = {.event = a->analysis->aot_program ? on_aot_event : on_event,
                     .context = a,
                     .keep_stacks = true},
        .header = on_header,
        .block = on_block,
        .gap = on_gap,
        .pass = a->pass + 1,
        .will_repeat = true,
        .earlier = a->pass ? &a->analysis->reading : NULL,
    };

    a->pass++;
    a->reading = reading;
    if (nt_query_read(a->query, options, reading, error))
        return -1;
    if (a->rows.too_many_threads)
        return nt_fail(error, NT_E_LIMIT, "%s has samples of more than %s threads",
                       a->analysis->path, nt_show_count(NT_MAX_THREADS).text);
    return 0;
}

static int read_again(analyser *a, nt_error *error)
{
    nt_reading again = {0};
    int result;

    nt_event_collectors_free(&a->events);
    forget_window(a);
    a->rows.settings.varying = nt_address_names_vary(&a->names) ? a->names.methods : NULL;
    a->skimming = false;
    result = read_pass(a, &again, error);
    nt_reading_free(&again);
    nt_event_collectors_end(&a->events);
    return result;
}

static int close_facts(analyser *a, nt_error *error)
{
    nt_analysis *analysis = a->analysis;

    analysis->duration = a->latest;
    if (a->header.is_shared && analysis->reading.tally.events)
        analysis->duration = nt_trace_time(&a->header, analysis->reading.tally.last_timestamp);
    analysis->profile.start_time = a->header.start_time;
    analysis->profile.processes->pid =
        analysis->pid ? analysis->pid : analysis->reading.tally.header.pid;
    if (a->header.is_shared && analysis->reading.tally.cpu_samples) {
        analysis->cpu.source = NT_CPU_KERNEL;
        a->cpu.has_kernel_frames = true;
    }
    nt_shared_processes_close(&a->shared, analysis);
    nt_process_facts_close(analysis->profile.processes, &analysis->processes, analysis->path);
    nt_methods_index(a->names.methods);
    if (nt_window_close(a->window, a->header.start_time, analysis->duration,
                        analysis->reading.can_repeat, error))
        return -1;
    nt_clock_logs_close(&a->clocks, a->window, analysis->profile.interval);
    if (!wants_cpu(a) || (analysis->cpu.source == NT_CPU_ESTIMATE && !a->clocks.has_readings))
        analysis->cpu.source = NT_CPU_NONE;
    return 0;
}

/* Between two sparse samples in one place a thread may have been away. Its clock tells. */
static void read_clocks(analyser *a)
{
    const nt_profile *profile = &a->analysis->profile;

    for (size_t i = 0; i < a->analysis->last_seen.count; i++) {
        nt_thread_state *seen = &a->analysis->last_seen.threads[i];
        const nt_clock_log *clock = nt_clock_log_of(&a->clocks, profile->threads[i].id);
        uint64_t busy = profile->interval && !seen->running ? nt_clock_log_last_busy(clock) : 0;

        seen->since = NT_MIN(NT_MAX(seen->since, busy), seen->time);
        seen->is_busy = nt_clock_log_is_busy(clock, seen->time);
    }
}

static void close_samples(analyser *a)
{
    nt_analysis *analysis = a->analysis;

    nt_thread_samples_close(&a->samples, a->window->to,
                            nt_tally_status(&analysis->reading.tally, false) != NT_COMPLETE);
    nt_sightings_close(&a->sightings, &a->naming);
    read_clocks(a);
    flush_rows(a);
    if (analysis->cpu.source) {
        nt_cpu_rows_close(&a->cpu);
        deliver_cpu_rows(a);
    }
    analysis->frame_count = a->naming.frame_count;
    analysis->named_count = a->naming.named_count;
}

typedef struct {
    nt_span_samples spans;
    const nt_trace_header *header;
} glimpse_pass;

static void on_glimpse(void *context, const nt_event *event)
{
    glimpse_pass *pass = context;

    nt_span_samples_add(&pass->spans, event, nt_event_time(pass->header, event));
}

static int read_glimpses(analyser *a, glimpse_pass *pass, nt_error *error)
{
    nt_read_options options = {
        .consumer = {.event = on_glimpse, .context = pass, .keep_stacks = true},
        .pass = ++a->pass,
        .earlier = &a->analysis->reading,
    };
    nt_reading again = {0};
    int result = 0;

    if (a->analysis->reading.can_repeat && nt_span_samples_open(&pass->spans))
        result = nt_query_read(a->query, options, &again, error);
    nt_reading_free(&again);
    nt_span_samples_close(&pass->spans);
    return result;
}

static int close_events(analyser *a, nt_error *error)
{
    glimpse_pass pass = {{&a->names}, &a->header};
    nt_batch batches[NT_LATE_BATCHES];
    int result;

    nt_event_collectors_ask(&a->events, &pass.spans);
    result = read_glimpses(a, &pass, error);
    nt_event_collectors_close(&a->events, &pass.spans, batches);
    nt_span_samples_free(&pass.spans);
    for (size_t i = 0; i < NT_COUNT(batches); i++)
        deliver(a, &batches[i]);
    nt_last_moments_close(&a->last_moments, &a->names);
    nt_test_logs_close(&a->events.tests, a->names.methods, &a->header);
    nt_address_names_tell_problems(&a->names, &a->analysis->line_problems);
    return result;
}

static int analyse(analyser *a, nt_error *error)
{
    bool doubtful;

    if (nt_window_open(a->window, a->query->from, a->query->to, error) ||
        read_pass(a, &a->analysis->reading, error) || close_facts(a, error))
        return -1;
    nt_event_collectors_end(&a->events);
    nt_callers_learn(&a->callers, &a->events.awaits.chains, &a->names);
    doubtful = a->window->moved_late || a->resampled || a->analysis->aot_program ||
               nt_naming_is_ambiguous(&a->naming);
    a->naming.is_steady = !doubtful && !a->skimming;
    if (a->skimming && !a->analysis->reading.can_repeat)
        return nt_fail(error, NT_E_IO,
                       "%s is too large to read in one pass, and TMPDIR has no room for a copy",
                       a->analysis->path);
    if ((a->skimming || (doubtful && a->analysis->reading.can_repeat)) && read_again(a, error))
        return -1;
    close_samples(a);
    return close_events(a, error);
}

int nt_analyse(nt_analysis *analysis, const nt_query *query, const nt_batch_consumer *consumer,
               nt_error *error)
{
    nt_profile *profile = &analysis->profile;
    /* Without the samples of waiting and native code, CPU time cannot be told. */
    unsigned metrics =
        consumer->metrics & ~(query->managed_only ? nt_metric_bit(NT_METRIC_CPU) : 0);
    analyser a = {
        .analysis = analysis,
        .window = &profile->window,
        .query = query,
        .consumer = consumer,
        .names = {&profile->frames, nt_methods_new(), consumer->lines == NT_LINES_NOWHERE},
        .naming = {&a.rows, &a.names, &a.header, consumer->lines == NT_LINES_EVERYWHERE},
        .samples = {&a.rows, &a.sightings, &a.header, query->managed_only},
        .sightings = {&analysis->last_seen},
        .callers = {&profile->frames},
        .last_moments = {analysis},
        .cpu = {&a.rows, &a.clocks, &analysis->cpu},
        .rows = {{profile, metrics, consumer->detail}},
    };
    int result;

    *analysis = (nt_analysis){nt_query_name(query), query->series, query->pid};
    nt_profile_process(profile, &(nt_process){0});
    nt_event_collectors_init(&a.events, analysis, &a.rows);
    result = analyse(&a, error);
    nt_event_collectors_free(&a.events);
    nt_callers_free(&a.callers);
    free_collectors(&a);
    nt_cpu_rows_free(&a.cpu);
    nt_shared_processes_free(&a.shared);
    nt_last_moments_reader_free(&a.last_moments);
    nt_clock_logs_free(&a.clocks);
    nt_naming_free(&a.naming);
    nt_address_names_free(&a.names);
    return result;
}

void nt_analysis_free(nt_analysis *analysis)
{
    nt_reading_free(&analysis->reading);
    free(analysis->trigger.condition);
    free(analysis->trigger.what);
    free(analysis->recorded);
    free(analysis->aot_program);
    nt_requests_free(&analysis->requests);
    free(analysis->seal_reason);
    nt_strings_free(&analysis->line_problems);
    nt_process_log_free(&analysis->processes);
    free(analysis->cpu.advice);
    nt_profile_free(&analysis->profile);
    nt_event_stats_free(&analysis->stats);
    nt_last_seen_free(&analysis->last_seen);
    nt_last_moments_free(&analysis->last_moments);
    nt_tests_free(&analysis->tests);
}

nt_test_progress nt_read_test_progress(const char *path)
{
    nt_test_progress progress = {0};
    nt_analysis analysis;
    nt_error error;

    if (!nt_analyse(&analysis, &(nt_query){path}, &(nt_batch_consumer){.lines = NT_LINES_NOWHERE},
                    &error)) {
        const nt_test_list *running = &analysis.tests.running;

        progress.begun = analysis.tests.begun;
        progress.oldest = running->count ? nt_strdup(running->items->name) : NULL;
        progress.age = running->count ? running->items->duration : 0;
    }
    nt_analysis_free(&analysis);
    return progress;
}
