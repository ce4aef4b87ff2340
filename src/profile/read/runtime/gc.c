/* The collector of garbage collections and allocations. It makes the rows of the metric `alloc`. */
#include "ntrace/nettrace/payload.h"
#include "ntrace/nettrace/trackers.h"

#include "../collector.h"

enum {
    LONGEST_TEXT = 2000 /* UTF-16 units of a name */
};

typedef struct {
    nt_pass *pass;
    nt_pause_tracker pauses;
    nt_buf scratch;
} gc_events;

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

static void add_pause(gc_events *events, uint64_t start, uint64_t end)
{
    nt_event_stats *stats = &events->pass->analysis->stats;

    nt_transitions_add(
        &events->pass->transitions,
        (nt_transition){NT_TRANSITION_PAUSE, start + (end - start) / 2, .amount = end - start});
    nt_gc_add_pause(&stats->gc, (nt_pause){start, end - start});
    nt_moments_add_pause(&stats->moments, start, end);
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

static void add_allocation(gc_events *events, const nt_event *event, uint64_t time)
{
    nt_allocation tick = nt_read_allocation(event);
    nt_utf16 units = {tick.type.units, NT_MIN(tick.type.count, LONGEST_TEXT)};
    const char *name = nt_utf16_text(units, &events->scratch);
    nt_pass *pass = events->pass;
    const nt_event_sum *type =
        nt_event_sums_add(&pass->analysis->stats.allocations, name, 1, tick.bytes);
    nt_row row = {time, time, tick.bytes, 1, .metric = NT_METRIC_ALLOC};

    if (!nt_wants_rows(&pass->rows, row.metric))
        return;
    row.label = nt_profile_label(pass->profile, type->name);
    nt_add_row_at(&pass->rows, row, event);
}

static void add(void *self, const nt_event *event, uint64_t time)
{
    gc_events *events = self;
    nt_event_stats *stats = &events->pass->analysis->stats;
    uint64_t start;

    if (!stats->moments.slicing.shift)
        stats->moments.slicing = (nt_slicing){events->pass->profile->window.from, NT_FINEST_SHIFT};
    switch (event->type->kind) {
    case NT_EVENT_GC_START:
        add_collection(stats, event, time);
        break;
    case NT_EVENT_GC_HEAP_STATS:
        add_heap_stats(stats, event, time);
        break;
    case NT_EVENT_SUSPEND_BEGIN:
    case NT_EVENT_RESTART_END:
        if (nt_track_pause(&events->pauses, event, time, &start))
            add_pause(events, start, time);
        break;
    default:
        add_allocation(events, event, time);
    }
}

static void sort_types(void *self)
{
    nt_event_sums_sort(&((gc_events *)self)->pass->analysis->stats.allocations);
}

static void free_events(void *self)
{
    gc_events *events = self;

    nt_map_free(&events->pauses.began);
    nt_buf_free(&events->scratch);
}

const nt_collector nt_gc_collector = {
    .size = sizeof(gc_events),
    .scope = NT_IN_WINDOW,
    .events = NT_KIND(GC_START) | NT_KIND(GC_HEAP_STATS) | NT_KIND(SUSPEND_BEGIN) |
              NT_KIND(RESTART_END) | NT_KIND(ALLOCATION_TICK) | NT_KIND(ALLOCATION_SAMPLE),
    .add = add,
    .end = sort_types,
    .free = free_events,
};
