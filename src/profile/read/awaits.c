#include "awaits.h"

#include <string.h>

#include "ntrace/base/cursor.h"
#include "ntrace/base/text.h"

enum {
    TASK_WAIT_BEGIN = 10,
    TASK_WAIT_END = 11,
    SYNCHRONOUS = 1,
    AWAIT_DEPTH = 16, /* about ten frames lie between the event and the method */
    FIRST_SWEEP = 4096,
    MOST_PENDING = 1 << 18
};

struct nt_await {
    uint32_t task, place;
    uint64_t time;
};

/*
 * An await ends on another thread, whose events may come earlier in the file. So beginnings and
 * ends are both kept, and cancel each other here.
 */
static void sweep(nt_awaits *awaits)
{
    const nt_map_entry *entry;
    nt_map unclaimed = {0};
    size_t kept = 0;

    for (size_t i = 0; i < awaits->open_count; i++) {
        uint64_t *ends = nt_map_find(&awaits->ends, awaits->open[i].task);

        if (ends && *ends)
            --*ends;
        else
            awaits->open[kept++] = awaits->open[i];
    }
    for (size_t at = 0; (entry = nt_map_next(&awaits->ends, &at));)
        if (entry->value)
            *nt_map_at(&unclaimed, entry->key) = entry->value;
    nt_map_free(&awaits->ends);
    awaits->ends = unclaimed;
    awaits->open_count = kept;
    awaits->swept = kept + unclaimed.count;
    awaits->stats->too_many |= awaits->swept > MOST_PENDING;
}

static void begin_await(nt_awaits *awaits, const nt_event *event, uint32_t task, uint64_t time)
{
    NT_GROW(awaits->open, awaits->open_count + 1, awaits->open_capacity);
    awaits->open[awaits->open_count++] =
        (struct nt_await){task, nt_event_stack_add(&awaits->places, event, AWAIT_DEPTH), time};
    awaits->stats->begun++;
}

/* Task.Wait ends with the same event, even if it only timed out, but on the thread it began on. */
static void end_wait(nt_awaits *awaits, uint64_t thread, uint32_t task)
{
    uint64_t *blocked = nt_map_find(&awaits->blocked, thread);

    if (blocked && *blocked == (uint64_t)task + 1) {
        *blocked = 0;
        return;
    }
    ++*nt_map_at(&awaits->ends, task);
    awaits->stats->finished++;
}

static bool is_task_wait(const nt_event_type *type)
{
    return (type->id == TASK_WAIT_BEGIN || type->id == TASK_WAIT_END) &&
           strcmp(type->provider, NT_TASK_PROVIDER) == 0;
}

void nt_awaits_add(nt_awaits *awaits, const nt_event *event, uint64_t time)
{
    nt_cursor payload = nt_cursor_over(event->payload, event->payload_size);
    uint32_t task;

    if (!is_task_wait(event->type) || awaits->stats->too_many)
        return;
    nt_take(&payload, 4 + 4); /* the scheduler and the task that were running */
    task = nt_take_u32(&payload);
    if (event->type->id == TASK_WAIT_END)
        end_wait(awaits, event->thread, task);
    else if (nt_take_u32(&payload) == SYNCHRONOUS)
        *nt_map_at(&awaits->blocked, event->thread) = (uint64_t)task + 1;
    else
        begin_await(awaits, event, task, time);
    if (awaits->open_count + awaits->ends.count > 2 * awaits->swept + FIRST_SWEEP)
        sweep(awaits);
}

/* Finds the innermost state machine. Its callers only happened to start it or to resume it. */
static uint32_t awaiting_frame(const nt_awaits *awaits, uint32_t place, nt_address_names *names)
{
    uint32_t numbers[NT_EVENT_STACK_DEPTH];
    nt_calls calls = nt_event_stack_calls(&awaits->places, place, names, numbers);

    for (size_t i = 0; i < calls.depth; i++) {
        const nt_function *function = nt_function_of(names->frames, numbers[i]);

        if (function->origin > NT_ORIGIN_RUNTIME ||
            nt_has_suffix(function->brief, NT_STATE_MACHINE))
            return numbers[i];
    }
    return nt_frame_placeholder(names->frames, NT_UNNAMED);
}

static nt_awaiting_method *method_for(nt_await_stats *stats, nt_map *known, uint32_t frame,
                                      const nt_frames *frames)
{
    uint64_t *index = nt_map_at(known, frame);

    if (!*index) {
        NT_GROW(stats->methods, stats->method_count + 1, stats->method_capacity);
        stats->methods[stats->method_count] =
            (nt_awaiting_method){frame, nt_function_of(frames, frame)->origin};
        *index = ++stats->method_count;
    }
    return &stats->methods[*index - 1];
}

static int by_interest(const void *a, const void *b)
{
    const nt_awaiting_method *first = a, *second = b;
    int order = NT_COMPARE(second->origin, first->origin);

    if (!order)
        order = NT_COMPARE(second->longest, first->longest);
    return order ? order : NT_COMPARE(first->frame, second->frame);
}

void nt_awaits_close(nt_awaits *awaits, nt_address_names *names, uint64_t end)
{
    nt_await_stats *stats = awaits->stats;
    nt_map known = {0};

    sweep(awaits);
    stats->pending = stats->too_many ? 0 : awaits->open_count;
    for (size_t i = 0; i < stats->pending; i++) {
        const struct nt_await *await = &awaits->open[i];
        uint32_t frame = awaiting_frame(awaits, await->place, names);
        nt_awaiting_method *method = method_for(stats, &known, frame, names->frames);

        method->count++;
        method->longest = NT_MAX(method->longest, end - NT_MIN(await->time, end));
    }
    nt_map_free(&known);
    if (stats->method_count)
        qsort(stats->methods, stats->method_count, sizeof(*stats->methods), by_interest);
}

void nt_awaits_free(nt_awaits *awaits)
{
    nt_event_stacks_free(&awaits->places);
    free(awaits->open);
    nt_map_free(&awaits->ends);
    nt_map_free(&awaits->blocked);
    *awaits = (nt_awaits){awaits->stats};
}
