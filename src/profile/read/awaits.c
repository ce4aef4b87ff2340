#include "awaits.h"

#include <string.h>

#include "ntrace/base/cursor.h"

enum {
    TASK_WAIT_BEGIN = 10,
    TASK_WAIT_END = 11,
    SYNCHRONOUS = 1,
    AWAIT_DEPTH = 24, /* about ten frames lie below the method, and four below its caller */
    FIRST_SWEEP = 4096,
    MOST_PENDING = 1 << 18
};

struct nt_await {
    uint32_t task, waiter, place;
    uint64_t time;
};

static void note_time(nt_await_stats *stats, uint32_t number, uint64_t time)
{
    nt_await_place *place;

    if (number == stats->place_count) {
        NT_GROW(stats->places, stats->place_count + 1, stats->place_capacity);
        stats->places[stats->place_count++] = (nt_await_place){.first = time};
    }
    place = &stats->places[number];
    place->first = NT_MIN(place->first, time);
    place->last = NT_MAX(place->last, time);
}

/*
 * An await ends on another thread, whose events may come earlier in the file. So beginnings and
 * ends are both kept, and cancel each other here.
 */
static void sweep(nt_awaits *awaits)
{
    const nt_map_entry *entry;
    nt_map unclaimed = {0}, times = {0};
    size_t kept = 0;

    for (size_t i = 0; i < awaits->open_count; i++) {
        const struct nt_await *await = &awaits->open[i];
        uint64_t *ends = nt_map_find(&awaits->ends, await->task);

        if (ends && *ends) {
            --*ends;
            note_time(awaits->stats, await->place, nt_map_get(&awaits->end_times, await->task));
        } else {
            awaits->open[kept++] = *await;
        }
    }
    for (size_t at = 0; (entry = nt_map_next(&awaits->ends, &at));) {
        if (!entry->value)
            continue;
        *nt_map_at(&unclaimed, entry->key) = entry->value;
        *nt_map_at(&times, entry->key) = nt_map_get(&awaits->end_times, entry->key);
    }
    nt_map_free(&awaits->ends);
    nt_map_free(&awaits->end_times);
    awaits->ends = unclaimed;
    awaits->end_times = times;
    awaits->open_count = kept;
    awaits->swept = kept + unclaimed.count;
    awaits->stats->too_many |= awaits->swept > MOST_PENDING;
}

static void begin_await(nt_awaits *awaits, const nt_event *event, uint32_t task, uint32_t waiter,
                        uint64_t time)
{
    uint32_t place = nt_event_stack_add(&awaits->places, event, AWAIT_DEPTH);

    NT_GROW(awaits->open, awaits->open_count + 1, awaits->open_capacity);
    awaits->open[awaits->open_count++] = (struct nt_await){task, waiter, place, time};
    note_time(awaits->stats, place, time);
    awaits->stats->begun++;
}

/* Task.Wait ends with the same event, even if it only timed out, but on the thread it began on. */
static void end_wait(nt_awaits *awaits, uint64_t thread, uint32_t task, uint64_t time)
{
    uint64_t *blocked = nt_map_find(&awaits->blocked, thread);

    if (blocked && *blocked == (uint64_t)task + 1) {
        *blocked = 0;
        return;
    }
    ++*nt_map_at(&awaits->ends, task);
    *nt_map_at(&awaits->end_times, task) = time;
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
    if (event->type->id == TASK_WAIT_END) {
        end_wait(awaits, event->thread, task, time);
    } else if (nt_take_u32(&payload) == SYNCHRONOUS) {
        *nt_map_at(&awaits->blocked, event->thread) = (uint64_t)task + 1;
        *nt_map_at(&awaits->blocked_since, event->thread) = time;
    } else {
        begin_await(awaits, event, task, nt_take_u32(&payload), time);
    }
    if (awaits->open_count + awaits->ends.count > 2 * awaits->swept + FIRST_SWEEP)
        sweep(awaits);
}

/* Finds the innermost state machine. Its callers only happened to start it or to resume it. */
static void name_place(nt_awaits *awaits, uint32_t number, nt_address_names *names)
{
    nt_await_stats *stats = awaits->stats;
    nt_await_place *place = &stats->places[number];
    uint32_t numbers[NT_EVENT_STACK_DEPTH];
    nt_calls calls = nt_event_stack_calls(&awaits->places, number, names, numbers);

    for (size_t i = 0; i < calls.depth; i++) {
        const nt_function *function = nt_function_of(names->frames, numbers[i]);
        nt_calls callers = {numbers + i + 1, calls.depth - i - 1};
        uint32_t kept;

        if (function->origin <= NT_ORIGIN_RUNTIME && !nt_is_state_machine(function))
            continue;
        kept = nt_calls_intern(&stats->callers, nt_own_calls(names->frames, callers));
        place->frame = numbers[i];
        place->callers = nt_calls_in(&stats->callers, kept);
        return;
    }
    place->frame = nt_frame_placeholder(names->frames, NT_UNNAMED);
}

static nt_awaiting_method *method_for(nt_await_stats *stats, nt_map *known, uint32_t frame,
                                      const nt_frames *frames)
{
    uint64_t *index = nt_map_at(known, frames->items[frame].function);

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

static int by_age(const void *a, const void *b)
{
    const struct nt_await *first = a, *second = b;
    int order = NT_COMPARE(first->time, second->time);

    return order ? order : NT_COMPARE(first->task, second->task);
}

static void mark_blocked(const nt_awaits *awaits, const nt_profile *profile,
                         nt_last_seen *last_seen)
{
    for (size_t i = 0; i < last_seen->count; i++) {
        uint64_t id = profile->threads[i].id, task = nt_map_get(&awaits->blocked, id);

        last_seen->threads[i].task = task ? (uint32_t)(task - 1) : 0;
        last_seen->threads[i].task_since = nt_map_get(&awaits->blocked_since, id);
    }
}

void nt_awaits_close(nt_awaits *awaits, nt_address_names *names, const nt_profile *profile,
                     nt_last_seen *last_seen)
{
    nt_await_stats *stats = awaits->stats;
    uint64_t end = profile->window.to;
    nt_map known = {0};

    sweep(awaits);
    mark_blocked(awaits, profile, last_seen);
    for (uint32_t place = 0; place < stats->place_count; place++)
        name_place(awaits, place, names);
    stats->pending = stats->too_many ? 0 : awaits->open_count;
    stats->open = nt_alloc((size_t)stats->pending + 1, sizeof(*stats->open));
    if (stats->pending)
        qsort(awaits->open, awaits->open_count, sizeof(*awaits->open), by_age);
    for (size_t i = 0; i < stats->pending; i++) {
        const struct nt_await *await = &awaits->open[i];
        const nt_await_place *place = &stats->places[await->place];
        nt_awaiting_method *method = method_for(stats, &known, place->frame, names->frames);
        uint64_t since = NT_MIN(await->time, end);

        stats->open[i] = (nt_pending_await){await->task, await->waiter, place, since};
        method->count++;
        method->longest = NT_MAX(method->longest, end - since);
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
    nt_map_free(&awaits->end_times);
    nt_map_free(&awaits->blocked);
    nt_map_free(&awaits->blocked_since);
    *awaits = (nt_awaits){awaits->stats};
}
