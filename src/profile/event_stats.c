#include "ntrace/profile/event_stats.h"

#include <string.h>

enum {
    KIND_BITS = 2,
    MOST_MOMENTS = 1 << 17
};

static nt_event_sum *sum_named(nt_event_sums *sums, const char *name)
{
    uint32_t number;

    if (sums->count >= NT_MAX_NAMES &&
        nt_pool_find(&sums->names, name, strlen(name)) == NT_NOT_INTERNED)
        name = NT_OTHER_NAMES;
    number = nt_intern_text(&sums->names, name);
    if (number == sums->count) {
        NT_GROW(sums->items, sums->count + 1, sums->capacity);
        sums->items[sums->count++] = (nt_event_sum){nt_pool_text(&sums->names, number), number,
                                                    .detail = "", .frame = NT_NO_FRAME};
    }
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

void nt_event_sum_set_detail(nt_event_sums *sums, nt_event_sum *sum, const char *detail)
{
    uint32_t number = nt_intern_text(&sums->details, detail);

    sum->detail = nt_pool_text(&sums->details, number);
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
    if (sums->count)
        qsort(sums->items, sums->count, sizeof(*sums->items), by_size);
}

void nt_event_sums_free(nt_event_sums *sums)
{
    free(sums->items);
    nt_pool_free(&sums->names);
    nt_pool_free(&sums->details);
}

static uint64_t moment_key(const nt_moment *moment)
{
    return ((uint64_t)moment->subject << KIND_BITS | moment->kind) << NT_SLICE_BITS | moment->slice;
}

bool nt_moments_next(const nt_moments *moments, nt_slicing slicing, size_t *position,
                     nt_moment *moment)
{
    const nt_map_entry *entry = nt_map_next(&moments->sums, position);

    if (!entry)
        return false;
    moment->slice =
        (uint32_t)(entry->key % NT_MAX_SLICES >> (slicing.shift - moments->slicing.shift));
    moment->kind = (nt_moment_kind)((entry->key >> NT_SLICE_BITS) % (1 << KIND_BITS));
    moment->subject = (uint32_t)(entry->key >> (NT_SLICE_BITS + KIND_BITS));
    moment->amount = entry->value;
    return true;
}

/* Widens the slices until they reach `time`. */
static void reach(nt_moments *moments, uint64_t time)
{
    nt_slicing wider = nt_slicing_reach(moments->slicing, time);
    nt_map merged = {0};
    nt_moment moment;

    if (wider.shift == moments->slicing.shift)
        return;
    for (size_t at = 0; nt_moments_next(moments, wider, &at, &moment);)
        *nt_map_at(&merged, moment_key(&moment)) += moment.amount;
    nt_map_free(&moments->sums);
    *moments = (nt_moments){wider, merged};
}

void nt_moments_add(nt_moments *moments, nt_moment moment, uint64_t time)
{
    reach(moments, time);
    moment.slice = (uint32_t)nt_slice_of(moments->slicing, time);
    /* Past the limit, new exceptions go under a subject that no type has. */
    if (moments->sums.count >= MOST_MOMENTS && !nt_map_find(&moments->sums, moment_key(&moment)))
        moment.subject = moment.kind == NT_MOMENT_EXCEPTION ? NT_MAX_NAMES + 1 : 0;
    *nt_map_at(&moments->sums, moment_key(&moment)) += moment.amount;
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

void nt_event_stats_free(nt_event_stats *stats)
{
    nt_event_sums *lists[] = {&stats->exceptions, &stats->locks, &stats->allocations,
                              &stats->counters};

    for (size_t i = 0; i < NT_COUNT(lists); i++)
        nt_event_sums_free(lists[i]);
    free(stats->awaits.methods);
    free(stats->awaits.open);
    free(stats->awaits.places);
    nt_pool_free(&stats->awaits.callers);
    nt_map_free(&stats->moments.sums);
    *stats = (nt_event_stats){0};
}
