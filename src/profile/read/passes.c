/* The passes over a file: each event goes to the collectors, and their rows to the consumer. */
#include "ntrace/base/units.h"

#include "cpu/cpu_time.h"
#include "threads/clocks.h"
#include "threads/samples.h"

/* Each is below those that it asks. */
static const nt_collector *const collectors[] = {
    &nt_shared_file_collector,  &nt_clocks_collector,
    &nt_facts_collector,                           /* asks the clocks */
    &nt_samples_collector,      &nt_cpu_collector, /* the clocks */
    &nt_gc_collector,           &nt_counters_collector,
    &nt_locks_collector, /* the samples */
    &nt_exceptions_collector,   &nt_awaits_collector,
    &nt_calls_collector,        /* the awaits */
    &nt_requests_collector,     /* the awaits and the calls */
    &nt_last_seen_collector,    /* the clocks, samples, locks and awaits */
    &nt_last_moments_collector, /* reads the threads as last seen */
    &nt_tests_collector,        /* reads those, the awaits and the last moments */
    &nt_pool_collector,         &nt_inspections_collector,
    &nt_heap_collector,
};

_Static_assert(NT_EVENT_MODULE < 62, "every kind of event needs a bit in a set");

#define SAMPLES (NT_KIND(SAMPLE) | NT_KIND(CPU_SAMPLE))

/* Runs the next statement with `slot` at each collector in turn. */
#define NT_EACH_COLLECTOR(r) \
    for (nt_collector_slot *slot = (r)->slots; ((r)->pass.turn = slot)->collector; slot++)

typedef struct {
    nt_pass pass;
    const nt_batch_consumer *consumer;
    const nt_reading *reading; /* of this pass */
    nt_thread_samples *samples;
    uint64_t wanted;  /* the set of events that any collector has a use for */
    uint64_t sampler; /* the thread that took the latest thread sample */
    bool given_up;    /* the consumer wants no more */
    size_t named_threads;
    nt_collector_slot slots[NT_COUNT(collectors) + 1];
} reader;

static bool is_in_scope(const nt_pass *pass, nt_scope scope, uint64_t time)
{
    const nt_window *window = &pass->profile->window;

    if (scope == NT_WHOLE_TRACE)
        return pass->number == 1;
    return time <= window->to && (scope != NT_IN_WINDOW || time >= window->from);
}

static void hand_out(reader *r, const nt_event *event, uint64_t time, uint64_t set)
{
    NT_EACH_COLLECTOR (r)
        if (slot->collector->events & set && is_in_scope(&r->pass, slot->collector->scope, time))
            slot->collector->add(slot->self, event, time);
}

NT_OUT_OF_LINE static void add_event(reader *r, const nt_event *event, uint64_t time)
{
    nt_pass *pass = &r->pass;
    uint64_t set = UINT64_C(1) << event->type->kind;

    if (set != NT_KIND(SAMPLE)) {
        set |= (event->lost_before ? NT_AFTER_A_LOSS : 0) | (event->pid ? NT_IN_A_SHARED_FILE : 0);
        if (nt_methods_want(event) && pass->number == 1)
            nt_methods_add(pass->names.methods, event);
        if (set & r->wanted)
            hand_out(r, event, time, set & r->wanted);
    } else if (r->wanted & set && nt_window_has(&pass->profile->window, time)) {
        nt_samples_collector.add(r->samples, event, time); /* too many to look it up for each */
    }
    if (set == NT_KIND(SAMPLE) && event->capture_thread != r->sampler)
        *nt_map_at(&pass->samplers, r->sampler = event->capture_thread) =
            event->capture_thread != event->thread;
    if (set & NT_AFTER_A_LOSS && time <= pass->profile->window.to)
        nt_transitions_add(&pass->transitions, (nt_transition){NT_TRANSITION_HOLE, time});
    pass->latest = NT_MAX(pass->latest, time);
}

static void on_event(void *context, const nt_event *event)
{
    reader *r = context;
    uint64_t time = nt_event_time(&r->pass.header, event);

    if (event->type->kind == NT_EVENT_SAMPLE && nt_window_has(&r->pass.profile->window, time) &&
        nt_thread_samples_extend(r->samples, event, time))
        r->pass.latest = NT_MAX(r->pass.latest, time);
    else
        add_event(r, event, time);
}

static void on_span_event(void *context, const nt_event *event)
{
    nt_pass *pass = &((reader *)context)->pass;

    nt_span_samples_add(&pass->spans, event, nt_event_time(&pass->header, event));
}

/* With the names known, a pass can correct NativeAOT's events and name the samples of spans. */
static void on_event_again(void *context, const nt_event *event)
{
    reader *r = context;
    nt_event right = r->pass.analysis->aot_program ? nt_aot_correct(&r->pass, event) : *event;

    on_span_event(r, event);
    on_event(r, &right);
}

static void on_transition(void *context, const nt_transition *transition)
{
    NT_EACH_COLLECTOR ((reader *)context)
        if (slot->collector->take)
            slot->collector->take(slot->self, transition);
}

static void on_header(void *context, const nt_trace_header *header)
{
    ((reader *)context)->pass.header = *header;
}

static void on_gap(void *context, nt_gap gap)
{
    reader *r = context;

    if (gap.from > r->pass.profile->window.to)
        return;
    NT_EACH_COLLECTOR (r)
        if (slot->collector->gap)
            slot->collector->gap(slot->self, gap.from);
    nt_transitions_add(&r->pass.transitions, (nt_transition){NT_TRANSITION_GAP, gap.from});
}

static void deliver(reader *r, nt_batch batch)
{
    nt_profile *profile = r->pass.profile;

    for (; r->named_threads < profile->thread_count; r->named_threads++) {
        nt_thread *thread = &profile->threads[r->named_threads];

        thread->process = nt_process_of_thread(&r->pass, thread->id);
        thread->name = nt_strdup(nt_clock_of(&r->pass, thread->id)->name);
    }
    if (!batch.count)
        return;
    nt_profile_count(profile, &batch);
    if (!r->consumer->batch)
        nt_profile_keep(profile, &batch);
    else if (!r->given_up)
        r->given_up = !r->consumer->batch(r->consumer->context, profile, &batch);
}

/* Names the rows that are waiting, and hands them on. */
static void deliver_rows(reader *r)
{
    nt_pass *pass = &r->pass;
    nt_rows *waiting = &pass->rows.waiting.rows;

    nt_map_free(&waiting->index); /* The names need its memory. */
    for (size_t done = 0, count; done < waiting->count; done += count) {
        nt_pool stacks = {0};
        nt_row *rows = waiting->items + done;

        count = nt_name_rows(&pass->rows, done, nt_query_budget(pass->query), &stacks);
        nt_callers_add(&pass->callers, rows, count, &stacks);
        deliver(r, (nt_batch){rows, nt_cpu_time_take(pass, rows, count, &stacks), &stacks});
        nt_pool_free(&stacks);
        deliver(r, nt_cpu_time_ready(pass));
        nt_cpu_time_clear(pass);
    }
}

static void empty_stores(reader *r)
{
    nt_rows_free(&r->pass.rows.waiting.rows);
    nt_stack_store_renew(&r->pass.stacks);
    nt_thread_samples_carry(r->samples);
    nt_stack_store_drop_old(&r->pass.stacks);
}

static bool on_block(void *context, const nt_block *block)
{
    reader *r = context;
    nt_pass *pass = &r->pass;
    uint64_t settled = nt_decoder_tally(r->reading->decoder)->settled_timestamp;
    bool is_full = nt_row_store_size(&pass->rows) > nt_query_budget(pass->query);

    (void)block;
    nt_transitions_settle(&pass->transitions, nt_trace_time(&pass->header, settled));
    if (is_full && pass->number > 1) {
        deliver_rows(r);
        empty_stores(r);
    } else if (is_full && r->reading->can_repeat) {
        pass->rows.has_overflowed = true;
        r->wanted &= ~SAMPLES;
        empty_stores(r);
    }
    return !r->given_up && !pass->rows.too_many_threads;
}

/* Frees the collectors up to that scope, and what they have put in the stores. */
static void free_collectors(reader *r, nt_scope widest)
{
    NT_EACH_COLLECTOR (r) {
        if (slot->collector->scope > widest)
            continue;
        if (slot->collector->free)
            slot->collector->free(slot->self);
        free(slot->self);
        slot->self = NULL;
    }
    nt_transitions_free(&r->pass.transitions);
    nt_row_store_free(&r->pass.rows);
    nt_stack_store_free(&r->pass.stacks);
}

static void start_collectors(reader *r)
{
    for (size_t i = 0; i < NT_COUNT(collectors); i++) {
        if (!r->slots[i].self)
            r->slots[i] = (nt_collector_slot){collectors[i], nt_alloc(1, collectors[i]->size)};
        *(nt_pass **)r->slots[i].self = &r->pass;
        r->wanted |= collectors[i]->events;
    }
    r->pass.slots = r->slots;
    r->pass.turn = r->slots + NT_COUNT(collectors);
    r->samples = nt_state_of(&r->pass, &nt_samples_collector);
}

static void end_collectors(reader *r, bool of_whole_trace)
{
    if (!of_whole_trace)
        nt_transitions_settle(&r->pass.transitions, NT_NEVER);
    NT_EACH_COLLECTOR (r)
        if (slot->collector->end && (slot->collector->scope == NT_WHOLE_TRACE) == of_whole_trace)
            slot->collector->end(slot->self);
}

static bool wants_span_samples(reader *r)
{
    NT_EACH_COLLECTOR (r)
        if (slot->collector->ask)
            slot->collector->ask(slot->self);
    return r->pass.analysis->reading.can_repeat && nt_span_samples_open(&r->pass.spans);
}

static int read_pass(reader *r, void (*event)(void *, const nt_event *), nt_error *error)
{
    nt_pass *pass = &r->pass;
    nt_reading again = {0}, *first = &pass->analysis->reading;
    nt_reading *reading = pass->number++ ? &again : first;
    nt_read_options options = {
        .consumer = {.event = event, .context = r, .keep_stacks = true},
        .header = on_header,
        .block = event == on_span_event ? NULL : on_block,
        .gap = event == on_span_event ? NULL : on_gap,
        .pass = pass->number,
        .will_repeat = true,
        .earlier = reading == first ? NULL : first,
    };
    int result;

    r->reading = reading;
    result = nt_query_read(pass->query, options, reading, error);
    r->reading = NULL;
    nt_reading_free(&again);
    nt_span_samples_close(&pass->spans);
    if (!result && pass->rows.too_many_threads)
        return nt_fail(error, NT_E_LIMIT, "%s has samples of more than %s threads",
                       pass->analysis->path, nt_show_count(NT_MAX_THREADS).text);
    return result;
}

/* Leaves the names, the window and the facts of the whole trace final. */
static int read_first(reader *r, nt_error *error)
{
    nt_pass *pass = &r->pass;
    nt_analysis *analysis = pass->analysis;
    nt_window *window = &pass->profile->window;

    if (nt_window_open(window, pass->query->from, pass->query->to, error) ||
        read_pass(r, on_event, error))
        return -1;
    analysis->duration = pass->latest;
    if (pass->header.is_shared && analysis->reading.tally.events)
        analysis->duration = nt_trace_time(&pass->header, analysis->reading.tally.last_timestamp);
    nt_methods_index(pass->names.methods);
    if (nt_window_close(window, pass->header.start_time, analysis->duration,
                        analysis->reading.can_repeat, error))
        return -1;
    end_collectors(r, true);
    if (pass->rows.has_overflowed && !analysis->reading.can_repeat)
        return nt_fail(error, NT_E_IO,
                       "%s is too large to read in one pass, and TMPDIR has no room for a copy",
                       analysis->path);
    return 0;
}

/* Whether the first pass lost its rows, or made them on assumptions that turned out wrong. */
static bool needs_second_pass(const reader *r)
{
    const nt_pass *pass = &r->pass;

    return pass->rows.has_overflowed || pass->profile->window.moved_late ||
           nt_thread_samples_are_stale(r->samples) || pass->analysis->aot_program ||
           nt_stack_store_is_ambiguous(&pass->stacks);
}

/* With the right window and events, the first pass already shows which spans will matter. */
static int read_again(reader *r, nt_error *error)
{
    bool was_right = !r->pass.profile->window.moved_late && !r->pass.analysis->aot_program;
    bool wants_spans = was_right && wants_span_samples(r);

    free_collectors(r, NT_UP_TO_WINDOW_END);
    nt_analysis_forget_window(r->pass.analysis);
    start_collectors(r);
    if (read_pass(r, wants_spans || r->pass.analysis->aot_program ? on_event_again : on_event,
                  error))
        return -1;
    r->pass.is_last = true;
    end_collectors(r, false);
    return 0;
}

static int analyse(reader *r, nt_error *error)
{
    nt_pass *pass = &r->pass;
    nt_batch rows[NT_COUNT(collectors)] = {0};
    bool is_doubtful;

    if (read_first(r, error))
        return -1;
    is_doubtful = needs_second_pass(r);
    pass->stacks.names_vary = is_doubtful && nt_methods_any_varies(pass->names.methods);
    pass->is_last = !is_doubtful || !pass->analysis->reading.can_repeat;
    end_collectors(r, false);
    if (!pass->is_last && read_again(r, error))
        return -1;
    deliver_rows(r);
    nt_rows_free(&pass->rows.waiting.rows);
    deliver(r, nt_cpu_time_finish(pass));
    nt_cpu_time_clear(pass);
    if (wants_span_samples(r) && read_pass(r, on_span_event, error))
        return -1;
    NT_EACH_COLLECTOR (r)
        if (slot->collector->close)
            slot->collector->close(slot->self, &rows[slot - r->slots]);
    for (size_t i = 0; i < NT_COUNT(rows); i++)
        deliver(r, rows[i]);
    nt_address_names_tell_problems(&pass->names, &pass->analysis->line_problems);
    return 0;
}

int nt_analyse(nt_analysis *analysis, const nt_query *query, const nt_batch_consumer *consumer,
               nt_error *error)
{
    nt_profile *profile = &analysis->profile;
    /* Without the samples of waiting and native code, CPU time cannot be told. */
    unsigned metrics =
        consumer->metrics & ~(query->managed_only ? nt_metric_bit(NT_METRIC_CPU) : 0);
    reader r = {
        .pass =
            {
                analysis,
                profile,
                query,
                .names = {&profile->frames, nt_methods_new(), consumer->lines == NT_LINES_NOWHERE},
                .stacks = {&r.pass.names, &r.pass.header},
                .rows = {analysis, &r.pass.stacks, metrics, consumer->detail, consumer->lines},
                .callers = {&profile->frames},
                .transitions = {on_transition, &r},
                .spans = {&r.pass.names},
            },
        .consumer = consumer,
    };
    int result;

    *analysis = (nt_analysis){nt_query_name(query), query->series, query->pid};
    profile->frames.tells_inlined_apart = consumer->tells_inlined_apart;
    nt_profile_process(profile, &(nt_process){0});
    start_collectors(&r);
    result = analyse(&r, error);
    free_collectors(&r, NT_WHOLE_TRACE);
    nt_span_samples_free(&r.pass.spans);
    nt_callers_free(&r.pass.callers);
    nt_map_free(&r.pass.samplers);
    nt_address_names_free(&r.pass.names);
    return result;
}
