/*
 * The collector of awaits, from TplEventSource. It makes the rows of the metric `await`, and lists
 * the awaits that were still pending at the end.
 *
 * While a method awaits, so do all its awaiting callers. That time is counted once, for the
 * innermost await, under the chain of the others.
 */
#include <string.h>

#include "ntrace/nettrace/payload.h"

#include "waits.h"

enum {
    AWAIT_DEPTH = 24, /* about ten frames lie below the method, and four below its caller */
    MOST_CHAINS = 1 << 18,
    MOST_PENDING = 1 << 18,
    RECENT_BIRTHS = 1 << 16
};

typedef struct {
    uint32_t task, waiter, place, birth;
    uint32_t earlier; /* another open await of the same task; of a free entry, the next free one */
    bool is_open, was_outer;
    uint64_t time, thread, activity;
    uint64_t uncounted; /* since when its time is its own; NT_NEVER while an inner await has it */
} open_await;

typedef struct {
    uint32_t place;
    uint32_t outer; /* a chain, or NT_NO_CHAIN if no await of its method's task was seen */
    uint32_t birth; /* without one: the kept stack of its method's first await, with the callers */
} chain_link;

typedef struct {
    nt_pass *pass;
    nt_own_rows rows; /* their stacks are chains */
    nt_await_stats stats;
    nt_pool places; /* each is a kept stack */
    nt_pool chains; /* each is its innermost link */
    uint32_t *calls;
    size_t call_capacity;
    open_await *open; /* entry 0 is unused, so that an index of 0 means none */
    size_t open_count, open_capacity;
    uint32_t first_free;
    nt_map by_task;   /* the latest open await of that task */
    nt_map by_waiter; /* the open await in the method that has that task */
    nt_map births[2]; /* by waiter: the stack + 1 of its first await; the recent ones, and older */
    nt_map blocked;   /* by thread: the task + 1 that it waits for without an await */
    nt_map blocked_since;
    nt_ended_await ended;
    nt_map deepest; /* after a pass, by activity: the depth and the index of an open await */
} collector;

static void add(void *self, const nt_event *event, uint64_t time)
{
    collector *awaits = self;
    nt_event_kind kind = event->type->kind;
    nt_transition transition = {NT_TRANSITION_RESUME, time, event->thread};
    nt_task_event wait;

    if (awaits->stats.too_many)
        return;
    wait = nt_read_task_event(event);
    transition.task = wait.task;
    transition.activity = nt_activity_digest(event->activity);
    if (kind == NT_EVENT_TASK_WAIT_BEGIN)
        transition.kind = wait.is_blocking ? NT_TRANSITION_BLOCK : NT_TRANSITION_AWAIT;
    if (transition.kind == NT_TRANSITION_AWAIT) {
        uint32_t place = nt_stack_keep(&awaits->pass->stacks, event, AWAIT_DEPTH);

        transition.waiter = wait.waiter;
        transition.place = nt_intern(&awaits->places, &place, sizeof(place));
        transition.stack = nt_stack_keep(&awaits->pass->stacks, event, NT_RUNTIME_DEPTH);
    }
    nt_transitions_add(&awaits->pass->transitions, transition);
}

static void note_time(nt_await_stats *stats, uint32_t number, uint64_t time)
{
    while (stats->place_count <= number)
        NT_APPEND(stats->places, stats->place_count, stats->place_capacity,
                  (nt_await_place){.first = NT_NEVER});
    stats->places[number].first = NT_MIN(stats->places[number].first, time);
    stats->places[number].last = NT_MAX(stats->places[number].last, time);
}

/* The await of the task of `inner`'s method, or NULL. */
static open_await *outer_of(const collector *awaits, const open_await *inner)
{
    uint64_t index = inner->waiter ? nt_map_get(&awaits->by_task, inner->waiter) : 0;

    return index ? &awaits->open[index] : NULL;
}

/* Past a limit, new chains have only their innermost link. */
static uint32_t add_chain(nt_pool *chains, chain_link link)
{
    if (chains->count >= MOST_CHAINS &&
        nt_pool_find(chains, &link, sizeof(link)) == NT_NOT_INTERNED)
        link = (chain_link){link.place, NT_NO_CHAIN, NT_NO_CHAIN};
    return nt_intern(chains, &link, sizeof(link));
}

static uint32_t chain_of(collector *awaits, const open_await *await)
{
    const open_await *path[NT_RUNTIME_DEPTH];
    uint32_t chain = NT_NO_CHAIN;
    size_t depth = 0;

    for (; await && depth < NT_COUNT(path); await = outer_of(awaits, await))
        path[depth++] = await;
    while (depth--)
        chain =
            add_chain(&awaits->chains, (chain_link){path[depth]->place, chain,
                                                    chain == NT_NO_CHAIN ? path[depth]->birth : 0});
    return chain;
}

uint32_t nt_chain_awaiting(const nt_pass *pass, uint32_t task)
{
    collector *awaits = nt_state_of(pass, &nt_awaits_collector);
    uint64_t index = nt_map_get(&awaits->by_task, task);

    return index ? chain_of(awaits, &awaits->open[index]) : NT_NO_CHAIN;
}

uint32_t nt_chain_pending_in(const nt_pass *pass, uint64_t activity)
{
    collector *awaits = nt_state_of(pass, &nt_awaits_collector);
    uint32_t index = (uint32_t)nt_map_get(&awaits->deepest, activity);

    return index ? chain_of(awaits, &awaits->open[index]) : NT_NO_CHAIN;
}

static void note_depth(collector *awaits, size_t index)
{
    const open_await *await = &awaits->open[index];
    uint64_t *deepest = nt_map_at(&awaits->deepest, await->activity), depth = 0;

    for (; await && depth < NT_RUNTIME_DEPTH; await = outer_of(awaits, await))
        depth++;
    *deepest = NT_MAX(*deepest, depth << 32 | index);
}

/* Returns the await's chain. */
static uint32_t count_time(collector *awaits, open_await *await, uint64_t until)
{
    nt_row row = {await->uncounted,
                  until,
                  .count = 1,
                  .stack = chain_of(awaits, await),
                  .label = NT_LABEL_WAITING,
                  .metric = NT_METRIC_AWAIT};

    nt_own_rows_add_span(&awaits->pass->rows, &awaits->rows, row, await->thread);
    await->uncounted = NT_NEVER;
    return row.stack;
}

/* No event says that a method has finished, so those that have not awaited for long are dropped. */
static uint32_t birth_of(collector *awaits, const nt_transition *transition)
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

static uint32_t new_entry(collector *awaits)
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

static void begin_await(collector *awaits, const nt_transition *transition)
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
static nt_ended_await end_await(collector *awaits, const nt_transition *transition)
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
static void end_all(collector *awaits, uint64_t time)
{
    for (size_t i = 1; i < awaits->open_count; i++)
        while (awaits->open[i].is_open)
            end_await(awaits,
                      &(nt_transition){NT_TRANSITION_RESUME, time, .task = awaits->open[i].task});
    nt_map_free(&awaits->blocked);
}

static void take(void *self, const nt_transition *transition)
{
    collector *awaits = self;

    awaits->ended = (nt_ended_await){NT_NO_CHAIN};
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
            awaits->ended = end_await(awaits, transition);
        else
            nt_map_remove(&awaits->blocked, transition->thread);
    }
}

nt_ended_await nt_await_just_ended(const nt_pass *pass)
{
    return ((collector *)nt_state_of(pass, &nt_awaits_collector))->ended;
}

uint32_t nt_task_blocking(const nt_pass *pass, uint64_t thread, uint64_t *since)
{
    const collector *awaits = nt_state_of(pass, &nt_awaits_collector);
    uint64_t task = nt_map_get(&awaits->blocked, thread);

    *since = nt_map_get(&awaits->blocked_since, thread);
    return task ? (uint32_t)(task - 1) : 0;
}

static bool is_machinery(const nt_function *function)
{
    return function->origin <= NT_ORIGIN_RUNTIME && !nt_is_state_machine(function);
}

/* Names a kept stack, without the calls that lie within the method that awaits. */
static nt_calls name_from_await(collector *awaits, uint32_t stack, nt_event_frames room)
{
    nt_calls calls = nt_name_kept(&awaits->pass->stacks, stack, room);

    while (calls.depth &&
           is_machinery(nt_function_of(&awaits->pass->profile->frames, calls.frames[0])))
        calls = (nt_calls){calls.frames + 1, calls.depth - 1};
    return calls;
}

static uint32_t frame_of_place(collector *awaits, uint32_t place)
{
    nt_event_frames room;
    const uint32_t *stack = (const void *)awaits->places.items[place].bytes;
    nt_calls calls = name_from_await(awaits, *stack, room);

    return calls.depth ? calls.frames[0]
                       : nt_frame_placeholder(&awaits->pass->profile->frames, NT_UNNAMED);
}

/* The compiler leaves a stub under the method's own name, which only starts its state machine. */
static bool starts_machine(const nt_function *function, const nt_function *machine)
{
    const char *rest = nt_skip_prefix(machine->brief, function->brief);

    return rest && strcmp(rest, NT_STATE_MACHINE) == 0;
}

static size_t push(collector *awaits, size_t depth, uint32_t frame)
{
    NT_GROW(awaits->calls, depth + 1, awaits->call_capacity);
    awaits->calls[depth] = frame;
    return depth + 1;
}

static size_t push_callers(collector *awaits, size_t depth, uint32_t birth)
{
    const nt_frames *frames = &awaits->pass->profile->frames;
    nt_event_frames room;
    nt_calls calls = nt_own_calls(frames, name_from_await(awaits, birth, room));

    for (size_t i = 1; i < calls.depth; i++) {
        const nt_function *function = nt_function_of(frames, calls.frames[i]);

        if (!is_machinery(function) &&
            !starts_machine(function, nt_function_of(frames, awaits->calls[depth - 1])))
            depth = push(awaits, depth, calls.frames[i]);
    }
    return depth;
}

static nt_calls name_chain(void *self, uint32_t chain)
{
    collector *awaits = self;
    chain_link link;
    size_t depth = 0;

    do {
        memcpy(&link, awaits->chains.items[chain].bytes, sizeof(link));
        depth = push(awaits, depth, frame_of_place(awaits, link.place));
        chain = link.outer;
    } while (chain != NT_NO_CHAIN);
    if (link.birth != NT_NO_CHAIN)
        depth = push_callers(awaits, depth, link.birth);
    return (nt_calls){awaits->calls, depth};
}

nt_calls nt_name_chain(const nt_pass *pass, uint32_t chain)
{
    return name_chain(nt_state_of(pass, &nt_awaits_collector), chain);
}

/* Who awaits whom must be known before the first rows are named, which the next pass may do. */
static void end_pending(void *self)
{
    collector *awaits = self;

    if (awaits->stats.too_many)
        awaits->stats.pending = awaits->open_count = 0;
    for (size_t i = 1; i < awaits->open_count; i++) {
        if (awaits->open[i].is_open) {
            count_time(awaits, &awaits->open[i], NT_NEVER);
            note_depth(awaits, i);
        }
    }
    for (uint32_t chain = 0; chain < awaits->chains.count && awaits->pass->number == 1; chain++)
        nt_callers_learn(&awaits->pass->callers, name_chain(awaits, chain));
}

static nt_awaiting_method *method_for(nt_await_stats *stats, nt_map *known, uint32_t frame,
                                      const nt_frames *frames)
{
    uint64_t *index = nt_map_at(known, frames->items[frame].function);

    if (!*index) {
        NT_APPEND(stats->methods, stats->method_count, stats->method_capacity,
                  (nt_awaiting_method){frame, nt_function_of(frames, frame)->origin});
        *index = stats->method_count;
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

static void list_pending(collector *awaits, const nt_frames *frames, uint64_t end)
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
    NT_SORT(stats->open, count, by_age);
    for (const nt_pending_await *await = stats->open; await < stats->open + count; await++) {
        nt_awaiting_method *method = method_for(stats, &known, await->place->frame, frames);

        method->count++;
        method->longest = NT_MAX(method->longest, end - await->since);
    }
    nt_map_free(&known);
    NT_SORT(stats->methods, stats->method_count, by_interest);
}

static void close_awaits(void *self, nt_batch *rows)
{
    collector *awaits = self;
    const nt_profile *profile = awaits->pass->profile;

    for (uint32_t place = 0; place < awaits->stats.place_count; place++)
        awaits->stats.places[place].frame = frame_of_place(awaits, place);
    list_pending(awaits, &profile->frames, profile->window.to);
    *rows = nt_own_rows_finish(&awaits->rows, name_chain, awaits);
    awaits->pass->analysis->stats.awaits = awaits->stats;
    awaits->stats = (nt_await_stats){0};
}

static void free_awaits(void *self)
{
    collector *awaits = self;
    nt_map *maps[] = {&awaits->by_task,   &awaits->by_waiter, &awaits->births[0],
                      &awaits->births[1], &awaits->blocked,   &awaits->blocked_since,
                      &awaits->deepest};

    for (size_t i = 0; i < NT_COUNT(maps); i++)
        nt_map_free(maps[i]);
    nt_own_rows_free(&awaits->rows);
    nt_pool_free(&awaits->places);
    nt_pool_free(&awaits->chains);
    free(awaits->calls);
    free(awaits->stats.places);
    free(awaits->open);
}

const nt_collector nt_awaits_collector = {
    .size = sizeof(collector),
    .scope = NT_UP_TO_WINDOW_END,
    .events = NT_KIND(TASK_WAIT_BEGIN) | NT_KIND(TASK_WAIT_END),
    .add = add,
    .take = take,
    .end = end_pending,
    .close = close_awaits,
    .free = free_awaits,
};
