#include "ntrace/profile/findings.h"

#include <math.h>
#include <string.h>

#include "ntrace/nettrace/payload.h"

enum {
    KIND_BITS = 2,
    LONGEST_TEXT = 2000, /* UTF-16 units of a name or a message */
    MOST_MOMENTS = 1 << 17
};

static nt_finding *finding_named(nt_finding_list *list, const char *name)
{
    uint32_t number;

    if (list->count >= NT_MAX_FINDINGS &&
        nt_pool_find(&list->names, name, strlen(name)) == NT_NOT_INTERNED)
        name = NT_OTHER_FINDINGS;
    number = nt_intern_text(&list->names, name);
    if (number == list->count) {
        NT_GROW(list->items, list->count + 1, list->capacity);
        list->items[list->count++] = (nt_finding){nt_pool_text(&list->names, number), number,
                                                  .detail = "", .frame = NT_NO_FRAME};
    }
    return &list->items[number];
}

static nt_finding *add_to(nt_finding_list *list, const char *name, uint64_t count, uint64_t amount)
{
    nt_finding *finding = finding_named(list, name);

    finding->count += count;
    finding->amount += amount;
    list->total_count += count;
    list->total_amount += amount;
    return finding;
}

static const char *text_of(nt_findings *findings, nt_utf16 text)
{
    text.count = NT_MIN(text.count, LONGEST_TEXT);
    return nt_utf16_text(text, &findings->scratch);
}

static const char *keep_text(nt_findings *findings, const char *text)
{
    uint32_t number = nt_intern_text(&findings->texts, text);

    return nt_pool_text(&findings->texts, number);
}

static uint64_t moment_key(const nt_moment *moment)
{
    return ((uint64_t)moment->subject << KIND_BITS | moment->kind) << NT_SLICE_BITS | moment->slice;
}

bool nt_findings_next_moment(const nt_findings *findings, nt_slicing slicing, size_t *position,
                             nt_moment *moment)
{
    const nt_map_entry *entry = nt_map_next(&findings->moments, position);

    if (!entry)
        return false;
    moment->slice =
        (uint32_t)(entry->key % NT_MAX_SLICES >> (slicing.shift - findings->slicing.shift));
    moment->kind = (nt_moment_kind)((entry->key >> NT_SLICE_BITS) % (1 << KIND_BITS));
    moment->subject = (uint32_t)(entry->key >> (NT_SLICE_BITS + KIND_BITS));
    moment->amount = entry->value;
    return true;
}

static void reach(nt_findings *findings, uint64_t time)
{
    nt_slicing wider = nt_slicing_reach(findings->slicing, time);
    nt_map merged = {0};
    nt_moment moment;

    if (wider.shift == findings->slicing.shift)
        return;
    for (size_t at = 0; nt_findings_next_moment(findings, wider, &at, &moment);)
        *nt_map_at(&merged, moment_key(&moment)) += moment.amount;
    nt_map_free(&findings->moments);
    findings->moments = merged;
    findings->slicing = wider;
}

static void add_moment(nt_findings *findings, nt_moment moment, uint64_t time)
{
    reach(findings, time);
    moment.slice = (uint32_t)nt_slice_of(findings->slicing, time);
    if (findings->moments.count >= MOST_MOMENTS &&
        !nt_map_find(&findings->moments, moment_key(&moment)))
        moment.subject = moment.kind == NT_MOMENT_EXCEPTION ? NT_MAX_FINDINGS + 1 : 0;
    *nt_map_at(&findings->moments, moment_key(&moment)) += moment.amount;
}

static void add_collection(nt_findings *findings, const nt_event *event, uint64_t time)
{
    nt_gc_start start = nt_read_gc_start(event);
    uint32_t why = start.reason;

    findings->gc.count++;
    findings->gc.generations[NT_MIN(start.generation, 2)]++;
    findings->gc.induced += why == 1 || why == 7 || why == 9 || why == 10;
    add_moment(findings, (nt_moment){NT_MOMENT_COLLECTION, .amount = 1}, time);
}

static void add_pause(nt_findings *findings, uint64_t start, uint64_t end)
{
    findings->gc.pause += end - start;
    findings->gc.longest_pause = NT_MAX(findings->gc.longest_pause, end - start);
    reach(findings, end);
    while (start < end) {
        uint64_t width = UINT64_C(1) << findings->slicing.shift;
        uint64_t part = NT_MIN(end - start, width - (start - findings->slicing.origin) % width);

        add_moment(findings, (nt_moment){NT_MOMENT_PAUSE, .amount = part}, start);
        start += part;
    }
}

/* A thread restarts what it suspended, which tells a collection's pause from the sampler's. */
static void add_restart(nt_findings *findings, const nt_event *event, uint64_t time)
{
    uint64_t *began = nt_map_find(&findings->suspensions, event->thread);

    if (!began || !*began)
        return;
    if (time >= *began)
        add_pause(findings, *began - 1, time);
    *began = 0;
}

static void add_heap_size(void *context, const nt_value *value)
{
    if (value->name && nt_skip_prefix(value->name, "GenerationSize"))
        *(uint64_t *)context += value->natural;
}

static void add_heap_stats(nt_findings *findings, const nt_event *event)
{
    uint64_t bytes = 0;

    nt_payload_walk(event, add_heap_size, &bytes);
    findings->gc.peak_heap = NT_MAX(findings->gc.peak_heap, bytes);
}

static void add_exception(nt_findings *findings, const nt_event *event, uint64_t time)
{
    nt_exception thrown = nt_read_exception(event);
    nt_finding *type = add_to(&findings->exceptions, text_of(findings, thrown.type), 1, 0);

    if (type->count == 1) {
        type->detail = keep_text(findings, text_of(findings, thrown.message));
        type->site = nt_site_of(&findings->throws, event, NT_SITE_DEPTH);
    }
    add_moment(findings, (nt_moment){NT_MOMENT_EXCEPTION, type->number, .amount = 1}, time);
}

static void add_allocation(nt_findings *findings, const nt_event *event)
{
    nt_allocation_tick tick = nt_read_allocation_tick(event);

    add_to(&findings->allocations, text_of(findings, tick.type), 1, tick.bytes);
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

static void add_counter(nt_findings *findings, const nt_event *event)
{
    counter_reading reading = {.value = NAN};

    nt_buf_printf(&reading.name, "%s/", event->type->provider);
    nt_payload_walk(event, read_counter, &reading);
    if (isfinite(reading.value)) {
        nt_finding *counter = add_to(&findings->counters, reading.name.data, 1, 0);
        bool first = counter->count == 1;

        if (first)
            counter->detail = keep_text(findings, nt_buf_text(&reading.unit));
        counter->least = first ? reading.value : NT_MIN(counter->least, reading.value);
        counter->most = first ? reading.value : NT_MAX(counter->most, reading.value);
        counter->sum += reading.value;
        counter->last = reading.value;
    }
    nt_buf_free(&reading.name);
    nt_buf_free(&reading.unit);
}

void nt_findings_add(nt_findings *findings, const nt_event *event, uint64_t time, uint64_t origin)
{
    if (!findings->slicing.shift)
        findings->slicing = (nt_slicing){origin, NT_FINEST_SHIFT};
    switch (event->type->kind) {
    case NT_EVENT_GC_START:
        add_collection(findings, event, time);
        break;
    case NT_EVENT_GC_HEAP_STATS:
        add_heap_stats(findings, event);
        break;
    case NT_EVENT_SUSPEND_BEGIN:
        if (nt_suspend_is_for_gc(event))
            *nt_map_at(&findings->suspensions, event->thread) = time + 1;
        break;
    case NT_EVENT_RESTART_END:
        add_restart(findings, event, time);
        break;
    case NT_EVENT_EXCEPTION:
        add_exception(findings, event, time);
        break;
    case NT_EVENT_ALLOCATION_TICK:
        add_allocation(findings, event);
        break;
    case NT_EVENT_COUNTERS:
        add_counter(findings, event);
        break;
    default:
        break;
    }
}

void nt_findings_add_wait(nt_findings *findings, const nt_event *event, uint64_t time,
                          uint64_t origin)
{
    nt_locks_add(&findings->lock_waits, event, time, origin);
    nt_awaits_add(&findings->awaits, event, time);
}

static void name_throws(nt_findings *findings, nt_frames *frames)
{
    for (size_t i = 0; i < findings->exceptions.count; i++) {
        nt_finding *type = &findings->exceptions.items[i];
        uint32_t frame = nt_site_frame(&findings->throws, type->site, frames);

        if (frames->items[frame].kind != NT_FRAME_PLACEHOLDER)
            type->frame = frame;
    }
}

static void list_locks(nt_findings *findings, nt_frames *frames)
{
    const nt_locks *waits = &findings->lock_waits;

    for (uint32_t site = 0; site < waits->count; site++) {
        const nt_lock_sums *sums = &waits->sums[site];
        nt_finding *method;
        uint32_t frame;

        if (!sums->count)
            continue;
        frame = nt_site_frame(&waits->sites, site, frames);
        method = add_to(&findings->locks, frames->items[frame].name, sums->count, sums->wait);
        method->frame = frame;
        method->open += sums->open;
        findings->locks.total_open += sums->open;
    }
}

static int by_size(const void *a, const void *b)
{
    const nt_finding *first = a, *second = b;

    if (!first->open != !second->open)
        return first->open ? -1 : 1;
    if (first->amount != second->amount)
        return first->amount > second->amount ? -1 : 1;
    if (first->count != second->count)
        return first->count > second->count ? -1 : 1;
    return first->number < second->number ? -1 : 1;
}

void nt_findings_close(nt_findings *findings, nt_frames *frames, const nt_window *window)
{
    nt_finding_list *ranked[] = {&findings->exceptions, &findings->locks, &findings->allocations};

    name_throws(findings, frames);
    nt_locks_close(&findings->lock_waits, window->from, window->to);
    list_locks(findings, frames);
    nt_awaits_close(&findings->awaits, frames, window->to);
    for (size_t i = 0; i < NT_COUNT(ranked); i++)
        if (ranked[i]->count)
            qsort(ranked[i]->items, ranked[i]->count, sizeof(nt_finding), by_size);
}

void nt_findings_free(nt_findings *findings)
{
    nt_finding_list *lists[] = {&findings->exceptions, &findings->locks, &findings->allocations,
                                &findings->counters};

    for (size_t i = 0; i < NT_COUNT(lists); i++) {
        free(lists[i]->items);
        nt_pool_free(&lists[i]->names);
    }
    nt_map_free(&findings->moments);
    nt_map_free(&findings->suspensions);
    nt_locks_free(&findings->lock_waits);
    nt_awaits_free(&findings->awaits);
    nt_pool_free(&findings->texts);
    nt_sites_free(&findings->throws);
    nt_buf_free(&findings->scratch);
    *findings = (nt_findings){0};
}
