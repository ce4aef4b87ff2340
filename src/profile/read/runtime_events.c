#include "runtime_events.h"

#include <math.h>
#include <string.h>

#include "ntrace/nettrace/payload.h"

enum {
    LONGEST_TEXT = 2000 /* UTF-16 units of a name or a message */
};

/* The result lasts until the next call. */
static const char *text_of(nt_runtime_events *events, nt_utf16 text)
{
    text.count = NT_MIN(text.count, LONGEST_TEXT);
    return nt_utf16_text(text, &events->scratch);
}

static void add_collection(nt_event_stats *stats, const nt_event *event, uint64_t time)
{
    nt_gc_start start = nt_read_gc_start(event);
    uint32_t why = start.reason;

    stats->gc.count++;
    stats->gc.generations[NT_MIN(start.generation, 2)]++;
    /* These are the reasons that GC.Collect() gives, in its various modes. */
    stats->gc.induced += why == 1 || why == 7 || why == 9 || why == 10;
    nt_moments_add(&stats->moments, (nt_moment){NT_MOMENT_COLLECTION, .amount = 1}, time);
}

static void add_pause(nt_event_stats *stats, uint64_t start, uint64_t end)
{
    stats->gc.pause += end - start;
    stats->gc.longest_pause = NT_MAX(stats->gc.longest_pause, end - start);
    nt_moments_add_pause(&stats->moments, start, end);
}

/* A thread restarts what it suspended, which tells a collection's pause from the sampler's. */
static void add_restart(nt_runtime_events *events, const nt_event *event, uint64_t time)
{
    uint64_t *began = nt_map_find(&events->suspensions, event->thread);

    if (!began || !*began)
        return;
    if (time >= *began)
        add_pause(events->stats, *began - 1, time);
    *began = 0;
}

static void add_heap_size(void *context, const nt_value *value)
{
    if (value->name && nt_skip_prefix(value->name, "GenerationSize"))
        *(uint64_t *)context += value->natural;
}

static void add_heap_stats(nt_event_stats *stats, const nt_event *event)
{
    uint64_t bytes = 0;

    nt_payload_walk(event, add_heap_size, &bytes);
    stats->gc.peak_heap = NT_MAX(stats->gc.peak_heap, bytes);
}

static void add_row(nt_runtime_events *events, const nt_event *event, uint64_t time,
                    nt_metric metric, const char *type, uint64_t weight)
{
    nt_row row = {time, time, weight, 1, .metric = metric};

    if (!nt_address_rows_want(events->rows, metric))
        return;
    row.label = nt_profile_label(events->rows->settings.profile, type);
    nt_address_rows_add_at(events->rows, row, event->thread, event->stack);
}

static void add_exception(nt_runtime_events *events, const nt_event *event, uint64_t time)
{
    nt_event_stats *stats = events->stats;
    nt_exception thrown = nt_read_exception(event);
    nt_event_sum *type = nt_event_sums_add(&stats->exceptions, text_of(events, thrown.type), 1, 0);

    if (type->count == 1) {
        nt_event_sum_set_detail(&stats->exceptions, type, text_of(events, thrown.message));
        *nt_map_at(&events->first_throws, type->number) =
            nt_event_stack_add(&events->throws, event, NT_EVENT_STACK_DEPTH);
    }
    nt_moments_add(&stats->moments, (nt_moment){NT_MOMENT_EXCEPTION, type->number, .amount = 1},
                   time);
    add_row(events, event, time, NT_METRIC_EXCEPTION, type->name, 1);
}

static void add_allocation(nt_runtime_events *events, const nt_event *event, uint64_t time)
{
    nt_allocation_tick tick = nt_read_allocation_tick(event);
    const nt_event_sum *type =
        nt_event_sums_add(&events->stats->allocations, text_of(events, tick.type), 1, tick.bytes);

    add_row(events, event, time, NT_METRIC_ALLOC, type->name, tick.bytes);
}

typedef struct {
    nt_buf name, unit;
    double value;
} counter_reading;

static void read_counter(void *context, const nt_value *value)
{
    counter_reading *reading = context;
    const char *field = value->name ? value->name : "";

    if (value->kind == NT_VALUE_TEXT && strcmp(field, "Name") == 0)
        nt_buf_printf(&reading->name, "%.*s", LONGEST_TEXT, value->text);
    if (value->kind == NT_VALUE_TEXT && strcmp(field, "DisplayUnits") == 0)
        nt_buf_printf(&reading->unit, "%.*s", LONGEST_TEXT, value->text);
    if (value->kind == NT_VALUE_REAL &&
        (strcmp(field, "Mean") == 0 || strcmp(field, "Increment") == 0))
        reading->value = value->real;
}

static void add_counter(nt_event_sums *counters, const nt_event *event)
{
    counter_reading reading = {.value = NAN};

    nt_buf_printf(&reading.name, "%s/", event->type->provider);
    nt_payload_walk(event, read_counter, &reading);
    if (isfinite(reading.value)) {
        nt_event_sum *counter = nt_event_sums_add(counters, reading.name.data, 1, 0);
        bool first = counter->count == 1;

        if (first)
            nt_event_sum_set_detail(counters, counter, nt_buf_text(&reading.unit));
        counter->least = first ? reading.value : NT_MIN(counter->least, reading.value);
        counter->most = first ? reading.value : NT_MAX(counter->most, reading.value);
        counter->sum += reading.value;
        counter->last = reading.value;
    }
    nt_buf_free(&reading.name);
    nt_buf_free(&reading.unit);
}

void nt_runtime_events_add(nt_runtime_events *events, const nt_event *event, uint64_t time)
{
    nt_event_stats *stats = events->stats;

    if (!stats->moments.slicing.shift)
        stats->moments.slicing =
            (nt_slicing){events->rows->settings.profile->window.from, NT_FINEST_SHIFT};
    switch (event->type->kind) {
    case NT_EVENT_GC_START:
        add_collection(stats, event, time);
        break;
    case NT_EVENT_GC_HEAP_STATS:
        add_heap_stats(stats, event);
        break;
    case NT_EVENT_SUSPEND_BEGIN:
        if (nt_suspend_is_for_gc(event))
            *nt_map_at(&events->suspensions, event->thread) = time + 1;
        break;
    case NT_EVENT_RESTART_END:
        add_restart(events, event, time);
        break;
    case NT_EVENT_EXCEPTION:
        add_exception(events, event, time);
        break;
    case NT_EVENT_ALLOCATION_TICK:
        add_allocation(events, event, time);
        break;
    case NT_EVENT_COUNTERS:
        add_counter(&stats->counters, event);
        break;
    default:
        break;
    }
}

void nt_runtime_events_close(nt_runtime_events *events, nt_address_names *names)
{
    nt_event_sums *types = &events->stats->exceptions;

    for (size_t i = 0; i < types->count; i++) {
        uint32_t stack = (uint32_t)nt_map_get(&events->first_throws, i);
        uint32_t frame = nt_event_stack_frame(&events->throws, stack, names);

        if (nt_function_of(names->frames, frame)->origin != NT_ORIGIN_NONE)
            types->items[i].frame = frame;
    }
    nt_event_sums_sort(types);
    nt_event_sums_sort(&events->stats->allocations);
}

void nt_runtime_events_free(nt_runtime_events *events)
{
    nt_map_free(&events->suspensions);
    nt_event_stacks_free(&events->throws);
    nt_map_free(&events->first_throws);
    nt_buf_free(&events->scratch);
    *events = (nt_runtime_events){events->stats, events->rows};
}
