#include "ntrace/profile/event_stats.h"

#include <string.h>

static nt_event_sum *sum_named(nt_event_sums *sums, const char *name)
{
    uint32_t number;

    if (sums->count >= NT_MAX_NAMES &&
        nt_pool_find(&sums->names, name, strlen(name)) == NT_NOT_INTERNED)
        name = NT_OTHER_NAMES;
    number = nt_intern_text(&sums->names, name);
    if (number == sums->count)
        NT_APPEND(sums->items, sums->count, sums->capacity,
                  (nt_event_sum){nt_pool_text(&sums->names, number), number, .detail = "",
                                 .frame = NT_NO_FRAME});
    return &sums->items[number];
}

nt_event_sum *nt_event_sums_add(nt_event_sums *sums, const char *name, uint64_t count,
                                uint64_t amount)
{
    nt_event_sum *sum = sum_named(sums, name);

    sum->count += count;
    sum->amount += amount;
    sums->total_count += count;
    sums->total_amount += amount;
    return sum;
}

static int by_size(const void *a, const void *b)
{
    const nt_event_sum *first = a, *second = b;

    if (!first->open != !second->open)
        return first->open ? -1 : 1;
    if (first->amount != second->amount)
        return first->amount > second->amount ? -1 : 1;
    if (first->count != second->count)
        return first->count > second->count ? -1 : 1;
    return first->number < second->number ? -1 : 1;
}

void nt_event_sums_sort(nt_event_sums *sums)
{
    NT_SORT(sums->items, sums->count, by_size);
}

void nt_event_sums_free(nt_event_sums *sums)
{
    free(sums->items);
    nt_pool_free(&sums->names);
    nt_pool_free(&sums->details);
}

static uint64_t moment_key(const nt_moment *moment)
{
    return (uint64_t)moment->kind << NT_SLICE_BITS | moment->slice;
}

static bool next_moment(const nt_moments *moments, nt_slicing slicing, size_t *position,
                        nt_moment *moment)
{
    const nt_map_entry *entry = nt_map_next(&moments->sums, position);

    if (!entry)
        return false;
    moment->slice =
        (uint32_t)(entry->key % NT_MAX_SLICES >> (slicing.shift - moments->slicing.shift));
    moment->kind = (nt_moment_kind)(entry->key >> NT_SLICE_BITS);
    moment->amount = entry->value;
    return true;
}

static uint64_t join(nt_moment_kind kind, uint64_t first, uint64_t second)
{
    return kind == NT_MOMENT_HEAP ? NT_MAX(first, second) : first + second;
}

nt_moment *nt_moments_list(const nt_moments *moments, nt_moment_kind kind, nt_slicing slicing,
                           size_t *count)
{
    nt_moment *list = nt_alloc(NT_MAX_SLICES, sizeof(*list));
    nt_moment moment;

    for (size_t at = 0; next_moment(moments, slicing, &at, &moment);)
        if (moment.kind == kind)
            list[moment.slice].amount = join(kind, list[moment.slice].amount, moment.amount);
    *count = 0;
    for (uint32_t slice = 0; slice < NT_MAX_SLICES; slice++)
        if (list[slice].amount)
            list[(*count)++] = (nt_moment){kind, slice, list[slice].amount};
    return list;
}

static void put_moment(nt_map *sums, const nt_moment *moment)
{
    uint64_t *sum = nt_map_at(sums, moment_key(moment));

    *sum = join(moment->kind, *sum, moment->amount);
}

/* Widens the slices until they reach `time`. */
static void reach(nt_moments *moments, uint64_t time)
{
    nt_slicing wider = nt_slicing_reach(moments->slicing, time);
    nt_map merged = {0};
    nt_moment moment;

    if (wider.shift == moments->slicing.shift)
        return;
    for (size_t at = 0; next_moment(moments, wider, &at, &moment);)
        put_moment(&merged, &moment);
    nt_map_free(&moments->sums);
    *moments = (nt_moments){wider, merged};
}

void nt_moments_add(nt_moments *moments, nt_moment moment, uint64_t time)
{
    reach(moments, time);
    moment.slice = (uint32_t)nt_slice_of(moments->slicing, time);
    put_moment(&moments->sums, &moment);
}

void nt_moments_add_pause(nt_moments *moments, uint64_t start, uint64_t end)
{
    reach(moments, end);
    while (start < end) {
        uint64_t width = UINT64_C(1) << moments->slicing.shift;
        uint64_t part = NT_MIN(end - start, width - (start - moments->slicing.origin) % width);

        nt_moments_add(moments, (nt_moment){NT_MOMENT_PAUSE, .amount = part}, start);
        start += part;
    }
}

static int by_duration(const void *a, const void *b)
{
    return NT_COMPARE(((const nt_pause *)b)->duration, ((const nt_pause *)a)->duration);
}

void nt_gc_add_pause(nt_gc_stats *gc, nt_pause pause)
{
    gc->pause += pause.duration;
    gc->longest_pause = NT_MAX(gc->longest_pause, pause.duration);
    if (gc->pause_count == (size_t)2 * NT_LONGEST_PAUSES) {
        NT_SORT(gc->pauses, gc->pause_count, by_duration);
        gc->pause_count = NT_LONGEST_PAUSES;
    }
    NT_APPEND(gc->pauses, gc->pause_count, gc->pause_capacity, pause);
}

void nt_event_stats_free(nt_event_stats *stats)
{
    nt_event_sums *lists[] = {&stats->exceptions, &stats->locks, &stats->allocations,
                              &stats->counters};

    free(stats->gc.pauses);
    for (size_t i = 0; i < NT_COUNT(lists); i++)
        nt_event_sums_free(lists[i]);
    free(stats->throw_places);
    free(stats->awaits.methods);
    free(stats->awaits.open);
    free(stats->awaits.places);
    nt_map_free(&stats->moments.sums);
    *stats = (nt_event_stats){0};
}
