#include "ntrace/profile/summary.h"

#include <string.h>

#include "ntrace/profile/frames.h"

static void add_to(nt_place_list *list, uint64_t key, nt_place part)
{
    uint64_t *number = nt_map_at(&list->index, key);
    nt_place *sum;

    if (!*number) {
        NT_APPEND(list->items, list->count, list->capacity,
                  (nt_place){part.frame, part.label, .name = part.name, .line = part.line});
        *number = list->count;
    }
    sum = &list->items[*number - 1];
    sum->weight += part.weight;
    sum->count += part.count;
    sum->labelled += part.label == sum->label ? part.weight : 0;
}

static nt_place place_of(const nt_frames *frames, uint32_t frame)
{
    return (nt_place){frame, .name = nt_function_of(frames, frame)->name,
                      .line = frames->items[frame].source.line};
}

static void places_add(nt_places *places, const nt_row *row, nt_place part, uint64_t weight)
{
    part.label = row->label;
    part.weight = weight;
    part.count = row->count;
    add_to(&places->by_both, (uint64_t)part.frame << 32 | part.label, part);
    places->count += row->count;
}

static int by_weight(const void *a, const void *b)
{
    const nt_place *first = a, *second = b;
    int order = NT_COMPARE(second->weight, first->weight);

    /* Frames are numbered in an order that depends on how many passes a trace took. */
    if (!order)
        order = strcmp(first->name, second->name);
    if (!order)
        order = NT_COMPARE(first->line, second->line);
    if (!order)
        order = NT_COMPARE(first->frame, second->frame);
    return order ? order : NT_COMPARE(first->label, second->label);
}

static void sort(nt_place_list *list)
{
    nt_map_free(&list->index);
    NT_SORT(list->items, list->count, by_weight);
    while (list->count && !list->items[list->count - 1].weight)
        list->count--;
}

/* A sum takes the label of its first part, which is its heaviest. */
static void places_close(nt_places *places)
{
    sort(&places->by_both);
    for (size_t i = 0; i < places->by_both.count; i++) {
        nt_place part = places->by_both.items[i];

        add_to(&places->by_frame, part.frame, part);
        part.frame = NT_NO_FRAME;
        part.name = "";
        part.line = 0;
        add_to(&places->by_label, part.label, part);
    }
    sort(&places->by_frame);
    sort(&places->by_label);
    for (size_t i = 0; i < places->by_frame.count; i++)
        *nt_map_at(&places->by_frame.index, places->by_frame.items[i].frame) = i + 1;
}

const nt_place *nt_place_at(const nt_places *places, uint32_t frame)
{
    uint64_t number = nt_map_get(&places->by_frame.index, frame);

    return number ? &places->by_frame.items[number - 1] : NULL;
}

static void places_free(nt_places *places)
{
    nt_map_free(&places->by_both.index);
    nt_map_free(&places->by_frame.index);
    free(places->by_both.items);
    free(places->by_frame.items);
    free(places->by_label.items);
}

typedef struct {
    uint64_t waiting, running;
    uint32_t telling; /* the frame of its most telling call */
} stack_weight;

static void add_site(nt_summary *summary, const nt_frames *frames, nt_calls calls,
                     stack_weight weight)
{
    nt_row row = {.label = nt_call_site_of(frames, calls).callee};
    const nt_function *callee = row.label == NT_NO_FRAME ? NULL : nt_function_of(frames, row.label);

    if (callee && callee->origin == NT_ORIGIN_PACKAGE) {
        uint64_t *first = nt_map_at(&summary->packages, (uintptr_t)callee->module);

        *first = *first ? *first : row.label + 1ULL;
        row.label = (uint32_t)(*first - 1);
    }
    if (weight.running)
        places_add(&summary->running, &row,
                   place_of(frames, nt_frame_of_whole_line(frames, weight.telling)),
                   weight.running);
    if (weight.waiting)
        places_add(nt_is_idle(frames, calls) ? &summary->idle : &summary->waiting, &row,
                   place_of(frames, weight.telling), weight.waiting);
}

static void add_stack(nt_summary *summary, const nt_frames *frames, nt_calls calls,
                      stack_weight weight)
{
    uint32_t innermost = frames->items[calls.frames[0]].function;
    uint32_t caller = frames->items[weight.telling].function;
    uint64_t all = weight.waiting + weight.running;
    uint64_t stack = ++summary->stack_count;

    if (frames->functions[caller].origin == NT_ORIGIN_TRACING) {
        summary->tracing += all;
        weight.running = 0;
    }
    add_site(summary, frames, calls, weight);
    summary->functions[innermost].self += all;
    summary->functions[innermost].running_self += weight.running;
    for (size_t i = 0; i < calls.depth; i++) {
        nt_function_sums *sums = &summary->functions[frames->items[calls.frames[i]].function];

        if (sums->last_stack == stack)
            continue;
        sums->last_stack = stack;
        sums->total += all;
        sums->running_total += weight.running;
    }
    if (weight.running)
        places_add(&summary->callers, &(nt_row){.label = caller},
                   (nt_place){innermost, .name = frames->functions[innermost].name},
                   weight.running);
}

static void add_row(nt_summary *summary, const nt_frames *frames, const nt_row *row, nt_calls calls,
                    stack_weight *sum)
{
    uint64_t weight = nt_row_weight(row, summary->metric);

    /* A sample at the very end weighs nothing, but counts, as it does once rows are merged. */
    if (!nt_row_has(row, summary->metric))
        return;
    if (!sum->waiting && !sum->running)
        sum->telling = calls.frames[nt_telling_call(frames, calls)];
    *(row->label == NT_LABEL_WAITING || row->metric == NT_METRIC_AWAIT ? &sum->waiting
                                                                       : &sum->running) += weight;
    places_add(&summary->places, row, place_of(frames, sum->telling), weight);
}

void nt_summary_add(nt_summary *summary, const nt_frames *frames, const nt_batch *batch)
{
    stack_weight *weights = nt_alloc(batch->stacks->count + 1, sizeof(*weights));

    NT_GROW(summary->functions, frames->function_count, summary->function_capacity);
    for (size_t i = summary->function_count; i < frames->function_count; i++)
        summary->functions[i] = (nt_function_sums){(uint32_t)i, frames->functions[i].name};
    summary->function_count = frames->function_count;
    for (const nt_row *row = batch->rows; row && row < batch->rows + batch->count; row++)
        add_row(summary, frames, row, nt_calls_in(batch->stacks, row->stack), &weights[row->stack]);
    for (uint32_t i = 0; i < batch->stacks->count; i++)
        if (weights[i].waiting || weights[i].running)
            add_stack(summary, frames, nt_calls_in(batch->stacks, i), weights[i]);
    free(weights);
}

static int descending(uint64_t first, uint64_t second)
{
    return NT_COMPARE(second, first);
}

static const nt_function_sums *sums_at(const void *place)
{
    return *(const nt_function_sums *const *)place;
}

static int by_total(const void *a, const void *b)
{
    int order = descending(sums_at(a)->total, sums_at(b)->total);

    return order ? order : strcmp(sums_at(a)->name, sums_at(b)->name);
}

static int by_self(const void *a, const void *b)
{
    int order = descending(sums_at(a)->self, sums_at(b)->self);

    return order ? order : by_total(a, b);
}

static int by_running_self(const void *a, const void *b)
{
    int order = descending(sums_at(a)->running_self, sums_at(b)->running_self);

    return order ? order : by_total(a, b);
}

void nt_summary_rank(nt_summary *summary, nt_function_order order)
{
    static int (*const orders[])(const void *, const void *) = {
        [NT_BY_SELF] = by_self, [NT_BY_TOTAL] = by_total, [NT_BY_RUNNING_SELF] = by_running_self};

    qsort(summary->ranked, summary->ranked_count, sizeof(const nt_function_sums *), orders[order]);
}

void nt_summary_close(nt_summary *summary)
{
    places_close(&summary->callers);
    places_close(&summary->running);
    places_close(&summary->waiting);
    places_close(&summary->idle);
    places_close(&summary->places);
    summary->ranked = nt_alloc(summary->function_count + 1, sizeof(const nt_function_sums *));
    for (size_t i = 0; i < summary->function_count; i++)
        if (summary->functions[i].total)
            summary->ranked[summary->ranked_count++] = &summary->functions[i];
    nt_summary_rank(summary, NT_BY_SELF);
}

const char *nt_summary_package(const nt_summary *summary, const nt_frames *frames, uint32_t frame)
{
    const nt_place *place = nt_place_at(&summary->running, nt_frame_of_whole_line(frames, frame));

    place = place ? place : nt_place_at(&summary->waiting, frame);
    if (!place || place->label == NT_NO_FRAME || 2 * place->labelled <= place->weight ||
        nt_function_of(frames, place->label)->origin != NT_ORIGIN_PACKAGE)
        return NULL;
    return nt_function_of(frames, place->label)->module;
}

void nt_summary_free(nt_summary *summary)
{
    free(summary->functions);
    free(summary->ranked);
    places_free(&summary->running);
    places_free(&summary->waiting);
    places_free(&summary->idle);
    places_free(&summary->places);
    nt_map_free(&summary->packages);
    places_free(&summary->callers);
}
