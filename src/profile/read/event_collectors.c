#include "event_collectors.h"

static void take_transition(void *context, const nt_transition *transition)
{
    nt_event_collectors *c = context;

    nt_request_logs_take(&c->requests, transition, nt_awaits_take(&c->awaits, transition));
}

void nt_event_collectors_init(nt_event_collectors *c, nt_analysis *analysis, nt_address_rows *rows)
{
    *c = (nt_event_collectors){
        .analysis = analysis,
        .transitions = {take_transition, c},
        .runtime = {&analysis->stats, rows, &c->transitions},
        .exceptions = {{rows}},
        .locks = {&c->transitions, {{rows}}},
        .awaits = {&c->transitions, {rows}},
        .tests = {analysis},
        .requests = {&c->transitions, &analysis->profile.window, &c->awaits, &c->locks.places},
    };
}

void nt_event_collectors_add(nt_event_collectors *c, const nt_event *event, uint64_t time)
{
    nt_locks_add(&c->locks, event, time);
    nt_awaits_add(&c->awaits, event, time);
    nt_test_logs_add(&c->tests, event, time);
    nt_request_logs_add(&c->requests, event, time);
    nt_counters_meet(&c->runtime.counters, event);
    if (event->lost_before)
        nt_transitions_add(&c->transitions, (nt_transition){NT_TRANSITION_HOLE, time});
    if (time < c->analysis->profile.window.from)
        return;
    nt_runtime_events_add(&c->runtime, event, time);
    nt_exceptions_add(&c->exceptions, event, time);
}

void nt_event_collectors_interrupt(nt_event_collectors *c, uint64_t time)
{
    nt_locks_interrupt(&c->locks, time);
    nt_transitions_add(&c->transitions, (nt_transition){NT_TRANSITION_GAP, time});
}

void nt_event_collectors_end(nt_event_collectors *c)
{
    nt_transitions_settle(&c->transitions, NT_NEVER);
    nt_awaits_end(&c->awaits);
}

void nt_event_collectors_ask(nt_event_collectors *c, nt_span_samples *spans)
{
    nt_analysis *analysis = c->analysis;

    nt_locks_close(&c->locks, &analysis->last_seen, spans->names, &analysis->stats);
    nt_lock_rows_ask(&c->locks.rows, spans);
    nt_request_logs_ask(&c->requests, spans);
}

static nt_batch batch_of(const nt_late_rows *late)
{
    return (nt_batch){late->rows.items, late->rows.count, &late->stacks};
}

void nt_event_collectors_close(nt_event_collectors *c, const nt_span_samples *spans,
                               nt_batch batches[NT_LATE_BATCHES])
{
    nt_analysis *analysis = c->analysis;
    nt_address_names *names = spans->names;

    nt_event_sums_sort(&analysis->stats.allocations);
    nt_lock_rows_close(&c->locks.rows, spans, &c->locks.places);
    nt_request_logs_close(&c->requests, spans, &analysis->requests);
    nt_exceptions_close(&c->exceptions, names, &analysis->stats);
    nt_awaits_close(&c->awaits, names, &analysis->stats.awaits, &analysis->last_seen);
    batches[0] = batch_of(&c->locks.rows.rows);
    batches[1] = batch_of(&c->exceptions.rows);
    batches[2] = batch_of(&c->awaits.rows);
}

void nt_event_collectors_free(nt_event_collectors *c)
{
    nt_transitions_free(&c->transitions);
    nt_runtime_events_free(&c->runtime);
    nt_exceptions_free(&c->exceptions);
    nt_locks_free(&c->locks);
    nt_awaits_free(&c->awaits);
    nt_test_logs_free(&c->tests);
    nt_request_logs_free(&c->requests);
}
