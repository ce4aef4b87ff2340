#include "awaits.h"

#include "ntrace/nettrace/payload.h"

enum {
    AWAIT_DEPTH = 24, /* about ten frames lie below the method, and four below its caller */
    MOST_PENDING = 1 << 18,
    RECENT_BIRTHS = 1 << 16
};

typedef struct nt_await {
    uint32_t task, waiter, place, birth;
    uint32_t earlier; /* another open await of the same task; of a free entry, the next free one */
    bool is_open, was_outer;
    uint64_t time, thread, activity;
    uint64_t uncounted; /* since when its time is its own; NT_NEVER while an inner await has it */
} open_await;

void nt_awaits_add(nt_awaits *awaits, const nt_event *event, uint64_t time)
{
    nt_event_kind kind = event->type->kind;
    nt_transition transition = {NT_TRANSITION_RESUME, time, event->thread};
    nt_task_event wait;

    if ((kind != NT_EVENT_TASK_WAIT_BEGIN && kind != NT_EVENT_TASK_WAIT_END) ||
        awaits->stats.too_many)
        return;
    wait = nt_read_task_event(event);
    transition.task = wait.task;
    transition.activity = nt_activity_digest(event->activity);
    if (kind == NT_EVENT_TASK_WAIT_BEGIN)
        transition.kind = wait.is_blocking ? NT_TRANSITION_BLOCK : NT_TRANSITION_AWAIT;
    if (transition.kind == NT_TRANSITION_AWAIT) {
        transition.waiter = wait.waiter;
        transition.place = nt_event_stack_add(&awaits->chains.places, event, AWAIT_DEPTH);
        transition.stack = nt_event_stack_add(&awaits->chains.stacks, event, NT_RUNTIME_DEPTH);
    }
    nt_transitions_add(awaits->transitions, transition);
}

static void note_time(nt_await_stats *stats, uint32_t number, uint64_t time)
{
    NT_GROW(stats->places, (size_t)number + 1, stats->place_capacity);
    while (stats->place_count <= number)
        stats->places[stats->place_count++] = (nt_await_place){.first = NT_NEVER};
    stats->places[number].first = NT_MIN(stats->places[number].first, time);
    stats->places[number].last = NT_MAX(stats->places[number].last, time);
}

/* The await of the task of `inner`'s method, or NULL. */
static open_await *outer_of(const nt_awaits *awaits, const open_await *inner)
{
    uint64_t index = inner->waiter ? nt_map_get(&awaits->by_task, inner->waiter) : 0;

    return index ? &awaits->open[index] : NULL;
}

static uint32_t chain_of(nt_awaits *awaits, const open_await *await)
{
    const open_await *path[NT_RUNTIME_DEPTH];
    uint32_t chain = NT_NO_CHAIN;
    size_t depth = 0;

    for (; await && depth < NT_COUNT(path); await = outer_of(awaits, await))
        path[depth++] = await;
    while (depth--)
        chain = nt_await_chain_add(&awaits->chains,
                                   (nt_await_link){path[depth]->place, chain,
                                                   chain == NT_NO_CHAIN ? path[depth]->birth : 0});
    return chain;
}

uint32_t nt_awaits_chain_of(nt_awaits *awaits, uint32_t task)
{
    uint64_t index = nt_map_get(&awaits->by_task, task);

    return index ? chain_of(awaits, &awaits->open[index]) : NT_NO_CHAIN;
}

/* Returns the await's chain. */
static uint32_t count_time(nt_awaits *awaits, open_await *await, uint64_t until)
{
    nt_row row = {await->uncounted,
                  until,
                  .count = 1,
                  .stack = chain_of(awaits, await),
                  .label = NT_LABEL_WAITING,
                  .metric = NT_METRIC_AWAIT};

    nt_late_rows_add_span(&awaits->rows, row, await->thread);
    await->uncounted = NT_NEVER;
    return row.stack;
}

/* No event says that a method has finished, so those that have not awaited for long are dropped. */
static uint32_t birth_of(nt_awaits *awaits, const nt_transition *transition)
{
    uint64_t *birth;

    if (!transition->waiter)
        return transition->stack;
    if (awaits->births[0].count == RECENT_BIRTHS) {
        nt_map_free(&awaits->births[1]);
        awaits->births[1] = awaits->births[0];
        awaits->births[0] = (nt_map){0};
    }
    birth = nt_map_at(&awaits->births[0], transition->waiter);
    if (!*birth)
        *birth = nt_map_get(&awaits->births[1], transition->waiter);
    if (!*birth)
        *birth = (uint64_t)transition->stack + 1;
    return (uint32_t)(*birth - 1);
}

static uint32_t new_entry(nt_awaits *awaits)
{
    uint32_t index = awaits->first_free;

    if (index) {
        awaits->first_free = awaits->open[index].earlier;
        return index;
    }
    awaits->open_count = NT_MAX(awaits->open_count, 1) + 1;
    NT_GROW(awaits->open, awaits->open_count, awaits->open_capacity);
    return (uint32_t)awaits->open_count - 1;
}

static void begin_await(nt_awaits *awaits, const nt_transition *transition)
{
    uint32_t index = new_entry(awaits);
    open_await *await = &awaits->open[index], *outer;
    bool is_outer = nt_map_get(&awaits->by_waiter, transition->task);

    *await = (open_await){
        .task = transition->task,
        .waiter = transition->waiter,
        .place = transition->place,
        .birth = birth_of(awaits, transition),
        .earlier = (uint32_t)nt_map_get(&awaits->by_task, transition->task),
        .is_open = true,
        .was_outer = is_outer,
        .time = transition->time,
        .thread = transition->thread,
        .activity = transition->activity,
        .uncounted = is_outer ? NT_NEVER : transition->time,
    };
    *nt_map_at(&awaits->by_task, transition->task) = index;
    if (transition->waiter)
        *nt_map_at(&awaits->by_waiter, transition->waiter) = index;
    outer = outer_of(awaits, await);
    if (outer) {
        count_time(awaits, outer, transition->time);
        outer->was_outer = true;
    }
    note_time(&awaits->stats, transition->place, transition->time);
    awaits->stats.begun++;
    awaits->stats.too_many |= ++awaits->stats.pending > MOST_PENDING;
}

/* The end of an await names only its task. All the awaits of one task end at about one time. */
static nt_ended_await end_await(nt_awaits *awaits, const nt_transition *transition)
{
    uint32_t index = (uint32_t)nt_map_get(&awaits->by_task, transition->task);
    nt_ended_await ended = {NT_NO_CHAIN};
    open_await *await, *outer;

    awaits->stats.finished++;
    if (!index)
        return ended;
    await = &awaits->open[index];
    outer = outer_of(awaits, await);
    ended = (nt_ended_await){count_time(awaits, await, transition->time), await->activity,
                             await->was_outer};
    if (outer)
        outer->uncounted = NT_MIN(outer->uncounted, transition->time);
    if (await->earlier)
        *nt_map_at(&awaits->by_task, await->task) = await->earlier;
    else
        nt_map_remove(&awaits->by_task, await->task);
    if (nt_map_get(&awaits->by_waiter, await->waiter) == index)
        nt_map_remove(&awaits->by_waiter, await->waiter);
    note_time(&awaits->stats, await->place, transition->time);
    *await = (open_await){.earlier = awaits->first_free};
    awaits->first_free = index;
    awaits->stats.pending--;
    return ended;
}

/* Nothing says which awaits outlast a gap, and one that did not would be counted for ever. */
static void end_all(nt_awaits *awaits, uint64_t time)
{
    for (size_t i = 1; i < awaits->open_count; i++)
        while (awaits->open[i].is_open)
            end_await(awaits,
                      &(nt_transition){NT_TRANSITION_RESUME, time, .task = awaits->open[i].task});
    nt_map_free(&awaits->blocked);
}

nt_ended_await nt_awaits_take(nt_awaits *awaits, const nt_transition *transition)
{
    if (transition->kind == NT_TRANSITION_GAP) {
        end_all(awaits, transition->time);
    } else if (transition->kind == NT_TRANSITION_AWAIT) {
        begin_await(awaits, transition);
    } else if (transition->kind == NT_TRANSITION_BLOCK) {
        *nt_map_at(&awaits->blocked, transition->thread) = (uint64_t)transition->task + 1;
        *nt_map_at(&awaits->blocked_since, transition->thread) = transition->time;
    } else if (transition->kind == NT_TRANSITION_RESUME) {
        /* Task.Wait ends so too, even if it only timed out, but on the thread that it began on. */
        if (nt_map_get(&awaits->blocked, transition->thread) != (uint64_t)transition->task + 1)
            return end_await(awaits, transition);
        nt_map_remove(&awaits->blocked, transition->thread);
    }
    return (nt_ended_await){NT_NO_CHAIN};
}

void nt_awaits_end(nt_awaits *awaits)
{
    if (awaits->stats.too_many)
        awaits->stats.pending = awaits->open_count = 0;
    for (size_t i = 1; i < awaits->open_count; i++)
        if (awaits->open[i].is_open)
            count_time(awaits, &awaits->open[i], NT_NEVER);
}

/* Its callers only happened to start the method or to resume it. */
static void name_place(nt_awaits *awaits, uint32_t number, nt_address_names *names)
{
    nt_await_place *place = &awaits->stats.places[number];
    nt_pool *kept = &awaits->stats.callers;
    nt_event_frames numbers;
    nt_calls calls = nt_event_stack_calls(&awaits->chains.places, number, names, numbers);

    calls = nt_from_awaiting_method(names->frames, calls);
    place->frame = calls.depth ? calls.frames[0] : nt_frame_placeholder(names->frames, NT_UNNAMED);
    if (!calls.depth)
        return;
    calls = nt_own_calls(names->frames, (nt_calls){calls.frames + 1, calls.depth - 1});
    place->callers = nt_calls_in(kept, nt_calls_intern(kept, calls));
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
    const nt_pending_await *first = a, *second = b;
    int order = NT_COMPARE(first->since, second->since);

    return order ? order : NT_COMPARE(first->task, second->task);
}

static void list_pending(nt_awaits *awaits, const nt_frames *frames, uint64_t end)
{
    nt_await_stats *stats = &awaits->stats;
    nt_map known = {0};
    size_t count = 0;

    stats->open = nt_alloc((size_t)stats->pending + 1, sizeof(*stats->open));
    for (size_t i = 1; i < awaits->open_count; i++) {
        const open_await *await = &awaits->open[i];

        if (await->is_open)
            stats->open[count++] = (nt_pending_await){
                await->task, await->waiter, &stats->places[await->place], NT_MIN(await->time, end)};
    }
    qsort(stats->open, count, sizeof(*stats->open), by_age);
    for (const nt_pending_await *await = stats->open; await < stats->open + count; await++) {
        nt_awaiting_method *method = method_for(stats, &known, await->place->frame, frames);

        method->count++;
        method->longest = NT_MAX(method->longest, end - await->since);
    }
    nt_map_free(&known);
    if (stats->method_count)
        qsort(stats->methods, stats->method_count, sizeof(*stats->methods), by_interest);
}

static void name_rows(nt_awaits *awaits, nt_address_names *names)
{
    nt_late_rows *late = &awaits->rows;
    nt_map named = {0};

    for (size_t i = 0; i < late->rows.count; i++) {
        nt_row *row = &late->rows.items[i];
        uint64_t *stack = nt_map_at(&named, row->stack);

        if (!*stack)
            *stack = 1 + nt_calls_intern(&late->stacks,
                                         nt_await_chain_calls(&awaits->chains, row->stack, names));
        row->stack = (uint32_t)(*stack - 1);
    }
    nt_map_free(&named);
}

void nt_awaits_close(nt_awaits *awaits, nt_address_names *names, nt_await_stats *stats,
                     nt_last_seen *last_seen)
{
    const nt_profile *profile = awaits->rows.source->settings.profile;

    for (size_t i = 0; i < last_seen->count; i++) {
        uint64_t id = profile->threads[i].id, task = nt_map_get(&awaits->blocked, id);

        last_seen->threads[i].task = task ? (uint32_t)(task - 1) : 0;
        last_seen->threads[i].task_since = nt_map_get(&awaits->blocked_since, id);
    }
    for (uint32_t place = 0; place < awaits->stats.place_count; place++)
        name_place(awaits, place, names);
    list_pending(awaits, names->frames, profile->window.to);
    name_rows(awaits, names);
    *stats = awaits->stats;
    awaits->stats = (nt_await_stats){0};
}

void nt_awaits_free(nt_awaits *awaits)
{
    nt_map *maps[] = {&awaits->by_task,   &awaits->by_waiter, &awaits->births[0],
                      &awaits->births[1], &awaits->blocked,   &awaits->blocked_since};

    for (size_t i = 0; i < NT_COUNT(maps); i++)
        nt_map_free(maps[i]);
    nt_late_rows_free(&awaits->rows);
    nt_await_chains_free(&awaits->chains);
    free(awaits->stats.places);
    free(awaits->open);
    *awaits = (nt_awaits){awaits->transitions, awaits->rows};
}
