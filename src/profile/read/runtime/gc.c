#include "gc.h"

#include "ntrace/nettrace/payload.h"

enum {
    LONGEST_TEXT = 2000 /* UTF-16 units of a name */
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
    stats->gc.induced += why == 1 || why == 7 || why == 9 || why == 10 || why == 17;
    nt_moments_add(&stats->moments, (nt_moment){NT_MOMENT_COLLECTION, .amount = 1}, time);
}

static void add_pause(nt_runtime_events *events, uint64_t start, uint64_t end)
{
    nt_event_stats *stats = events->stats;

    nt_transitions_add(
        events->transitions,
        (nt_transition){NT_TRANSITION_PAUSE, start + (end - start) / 2, .amount = end - start});
    nt_gc_add_pause(&stats->gc, (nt_pause){start, end - start});
    nt_moments_add_pause(&stats->moments, start, end);
}

/* A thread restarts what it suspended, which tells a collection's pause from the sampler's. */
static void add_restart(nt_runtime_events *events, const nt_event *event, uint64_t time)
{
    uint64_t *began = nt_map_find(&events->suspensions, event->thread);

    if (!began || !*began)
        return;
    if (time >= *began)
        add_pause(events, *began - 1, time);
    *began = 0;
}

static void add_heap_size(void *context, const nt_value *value)
{
    if (value->name && nt_skip_prefix(value->name, "GenerationSize"))
        *(uint64_t *)context += value->natural;
}

static void add_heap_stats(nt_event_stats *stats, const nt_event *event, uint64_t time)
{
    uint64_t bytes = 0;

    nt_payload_walk(event, add_heap_size, &bytes);
    stats->gc.peak_heap = NT_MAX(stats->gc.peak_heap, bytes);
    nt_moments_add(&stats->moments, (nt_moment){NT_MOMENT_HEAP, .amount = bytes}, time);
}

static void add_allocation(nt_runtime_events *events, const nt_event *event, uint64_t time)
{
    nt_allocation tick = nt_read_allocation(event);
    const nt_event_sum *type =
        nt_event_sums_add(&events->stats->allocations, text_of(events, tick.type), 1, tick.bytes);
    nt_row row = {time, time, tick.bytes, 1, .metric = NT_METRIC_ALLOC};

    if (!nt_address_rows_want(events->rows, row.metric))
        return;
    row.label = nt_profile_label(events->rows->settings.profile, type->name);
    nt_address_rows_add_at(events->rows, row, event->thread, event->stack);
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
        add_heap_stats(stats, event, time);
        break;
    case NT_EVENT_SUSPEND_BEGIN:
        if (nt_suspend_is_for_gc(event))
            *nt_map_at(&events->suspensions, event->thread) = time + 1;
        break;
    case NT_EVENT_RESTART_END:
        add_restart(events, event, time);
        break;
    case NT_EVENT_ALLOCATION_TICK:
    case NT_EVENT_ALLOCATION_SAMPLE:
        add_allocation(events, event, time);
        break;
    case NT_EVENT_COUNTERS:
    case NT_EVENT_INSTRUMENTS:
        nt_counters_add(&events->counters, event, &stats->counters);
        break;
    default:
        break;
    }
}

void nt_runtime_events_free(nt_runtime_events *events)
{
    nt_counters_free(&events->counters);
    nt_map_free(&events->suspensions);
    nt_buf_free(&events->scratch);
    *events = (nt_runtime_events){events->stats, events->rows, events->transitions};
}
