#include "ntrace/profile/summary.h"

#include <string.h>

uint64_t *nt_batch_weights(const nt_batch *batch)
{
    uint64_t *weights = nt_alloc(batch->stacks->count, 2 * sizeof(*weights));

    for (const nt_run *run = batch->runs; run < batch->runs + batch->count; run++)
        weights[2 * (size_t)run->stack + run->running] += run->samples;
    return weights;
}

static void add_stack(nt_summary *summary, const nt_frames *frames, nt_calls calls,
                      uint64_t waiting, uint64_t running)
{
    uint64_t pair = (uint64_t)calls.frames[nt_telling_call(frames, calls)] << 32 | calls.frames[0];

    summary->stacks++;
    summary->methods[calls.frames[0]].self += waiting + running;
    summary->methods[calls.frames[0]].running_self += running;
    for (size_t i = 0; i < calls.depth; i++) {
        nt_method_sums *method = &summary->methods[calls.frames[i]];

        if (method->seen == summary->stacks)
            continue;
        method->seen = summary->stacks;
        method->total += waiting + running;
        method->running_total += running;
    }
    if (waiting)
        *nt_map_at(&summary->wait_sums, pair) += waiting;
    if (running)
        *nt_map_at(&summary->running_sums, pair) += running;
}

bool nt_summary_add(void *summary, nt_analysis *analysis, const nt_batch *batch)
{
    nt_summary *s = summary;
    uint64_t *weights = nt_batch_weights(batch);

    NT_GROW(s->methods, analysis->frames.count, s->method_capacity);
    for (; s->method_count < analysis->frames.count; s->method_count++)
        s->methods[s->method_count] = (nt_method_sums){(uint32_t)s->method_count};
    for (size_t i = 0; i < batch->stacks->count; i++)
        add_stack(s, &analysis->frames, nt_calls_in(batch->stacks, (uint32_t)i), weights[2 * i],
                  weights[2 * i + 1]);
    free(weights);
    return true;
}

static int descending(uint64_t first, uint64_t second)
{
    return NT_COMPARE(second, first);
}

static int by_total(const void *a, const void *b)
{
    const nt_method_sums *first = a, *second = b;
    int order = descending(first->total, second->total);

    return order ? order : strcmp(first->name, second->name);
}

static int by_self(const void *a, const void *b)
{
    int order = descending(((const nt_method_sums *)a)->self, ((const nt_method_sums *)b)->self);

    return order ? order : by_total(a, b);
}

static int by_running_self(const void *a, const void *b)
{
    const nt_method_sums *first = a, *second = b;
    int order = descending(first->running_self, second->running_self);

    return order ? order : by_total(a, b);
}

void nt_summary_sort(nt_summary *summary, nt_method_order order)
{
    static int (*const orders[])(const void *, const void *) = {
        [NT_BY_SELF] = by_self, [NT_BY_TOTAL] = by_total, [NT_BY_RUNNING_SELF] = by_running_self};

    if (summary->method_count)
        qsort(summary->methods, summary->method_count, sizeof(*summary->methods), orders[order]);
}

static void find_callers(nt_summary *summary)
{
    const nt_map_entry *entry;

    for (size_t at = 0; (entry = nt_map_next(&summary->running_sums, &at));) {
        nt_method_sums *method = &summary->methods[(uint32_t)entry->key];
        uint32_t caller = (uint32_t)(entry->key >> 32);

        if (entry->value > method->from_caller ||
            (entry->value == method->from_caller && caller < method->caller)) {
            method->caller = caller;
            method->from_caller = entry->value;
        }
    }
}

static void list_methods(nt_summary *summary, const nt_frames *frames)
{
    size_t kept = 0;

    for (size_t i = 0; i < summary->method_count; i++) {
        summary->methods[i].name = frames->items[i].name;
        if (summary->methods[i].total)
            summary->methods[kept++] = summary->methods[i];
    }
    summary->method_count = kept;
    nt_summary_sort(summary, NT_BY_SELF);
}

static int by_samples(const void *a, const void *b)
{
    const nt_wait *first = a, *second = b;
    int order = descending(first->samples, second->samples);

    if (!order)
        order = descending(second->frame, first->frame);
    return order ? order : descending(second->caller, first->caller);
}

static void list_waits(nt_summary *summary)
{
    const nt_map_entry *entry;

    summary->waits = nt_alloc(summary->wait_sums.count + 1, sizeof(*summary->waits));
    for (size_t at = 0; (entry = nt_map_next(&summary->wait_sums, &at));)
        summary->waits[summary->wait_count++] =
            (nt_wait){(uint32_t)entry->key, (uint32_t)(entry->key >> 32), entry->value};
    qsort(summary->waits, summary->wait_count, sizeof(*summary->waits), by_samples);
}

void nt_summary_close(nt_summary *summary, const nt_analysis *analysis)
{
    find_callers(summary);
    list_methods(summary, &analysis->frames);
    list_waits(summary);
    summary->groups = nt_group_threads(analysis);
}

void nt_summary_free(nt_summary *summary)
{
    nt_thread_groups_free(&summary->groups);
    free(summary->methods);
    free(summary->waits);
    nt_map_free(&summary->wait_sums);
    nt_map_free(&summary->running_sums);
}
