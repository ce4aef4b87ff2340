#include "locks.h"

#include <inttypes.h>

#include "ntrace/base/search.h"
#include "ntrace/base/units.h"
#include "ntrace/nettrace/payload.h"

/* Past MANY_WAITS only the long ones are looked into, and past twice that none. */
#define LONG_WAIT (10 * NT_MILLISECOND)
enum {
    MANY_WAITS = 1 << 16
};

static void add_row(nt_lock_rows *locks, const nt_blocked_span *wait, char *holder)
{
    nt_row row = {wait->start, wait->end, .count = 1, .stack = wait->stack};

    row.metric = NT_METRIC_LOCK;
    row.label = nt_profile_label(locks->rows.source->settings.profile, holder);
    nt_late_rows_add_span(&locks->rows, row, wait->thread);
    free(holder);
}

static char *describe_unseen(const nt_blocked_span *wait)
{
    return wait->held.thread ? nt_format("thread %" PRIu64 " (not sampled)", wait->held.thread)
                             : nt_strdup("an unknown thread");
}

void nt_lock_rows_add(nt_lock_rows *locks, const nt_blocked_span *wait)
{
    size_t room = wait->end - wait->start < LONG_WAIT ? MANY_WAITS : 2 * MANY_WAITS;

    if (!nt_address_rows_want(locks->rows.source, NT_METRIC_LOCK))
        return;
    if (!wait->held.thread || locks->count >= room) {
        add_row(locks, wait, describe_unseen(wait));
        return;
    }
    NT_GROW(locks->waits, locks->count + 1, locks->capacity);
    locks->waits[locks->count++] = *wait;
}

static int by_end(const void *a, const void *b)
{
    const nt_blocked_span *first = a, *second = b;
    int order = NT_COMPARE(first->lock, second->lock);

    return order ? order : NT_COMPARE(first->end, second->end);
}

/* Once any waiter has got the lock, its first holder is doing something else. */
void nt_lock_rows_ask(nt_lock_rows *locks, nt_span_samples *spans)
{
    if (locks->count)
        qsort(locks->waits, locks->count, sizeof(*locks->waits), by_end);
    for (size_t i = 0; i < locks->count; i++) {
        nt_blocked_span *wait = &locks->waits[i];
        size_t next = nt_count_before(&(nt_blocked_span){wait->lock, .end = wait->start + 1},
                                      locks->waits, i, sizeof(*wait), by_end);

        wait->held.to = locks->waits[next].end;
        nt_span_samples_want(spans, wait->held);
    }
}

void nt_lock_rows_close(nt_lock_rows *locks, const nt_span_samples *spans,
                        const nt_event_stacks *stacks)
{
    nt_late_rows *late = &locks->rows;
    nt_map named = {0};

    for (size_t i = 0; i < locks->count; i++) {
        const nt_blocked_span *wait = &locks->waits[i];
        nt_call_site site = nt_span_samples_site(spans, wait->held);

        add_row(locks, wait,
                site.place == NT_NO_FRAME ? describe_unseen(wait)
                                          : nt_describe_call_site(spans->names->frames, site));
    }
    for (size_t i = 0; i < late->rows.count; i++) {
        nt_row *row = &late->rows.items[i];
        uint64_t *stack = nt_map_at(&named, row->stack);
        nt_event_frames numbers;

        if (!*stack)
            *stack =
                1 + nt_calls_intern(&late->stacks, nt_event_stack_calls(stacks, row->stack,
                                                                        spans->names, numbers));
        row->stack = (uint32_t)(*stack - 1);
    }
    nt_map_free(&named);
}

void nt_lock_rows_free(nt_lock_rows *locks)
{
    nt_late_rows_free(&locks->rows);
    free(locks->waits);
    *locks = (nt_lock_rows){locks->rows};
}

struct nt_lock_sums {
    uint64_t count, wait;
    uint64_t open; /* of the count: those that had not ended */
};

typedef struct nt_lock_waiter {
    uint64_t thread, began;
    uint64_t lock; /* its id; 0 before .NET 8 */
    uint64_t owner;
    uint32_t place;
    bool is_open;
} lock_wait;

/* A wait begins with the name of the lock's owner. It ends when the waiter has the lock or gives
 * up. */
struct nt_lock_holder {
    uint64_t thread, time;
    bool is_doubtful; /* its wait has ended, in one of those ways */
};

static void note_holder(nt_locks *locks, uint64_t lock, struct nt_lock_holder holder)
{
    uint64_t *number = nt_map_at(&locks->by_lock, lock);

    if (!*number) {
        *number = locks->by_lock.count;
        NT_GROW(locks->holders, locks->by_lock.count, locks->holder_capacity);
    } else if (locks->holders[*number - 1].time > holder.time) {
        return;
    }
    locks->holders[*number - 1] = holder;
}

/* Returns NULL unless the thread is waiting. */
static lock_wait *open_wait(const nt_locks *locks, uint64_t thread)
{
    uint64_t number = nt_map_get(&locks->by_thread, thread);

    return number && locks->waits[number - 1].is_open ? &locks->waits[number - 1] : NULL;
}

static void begin_wait(nt_locks *locks, const nt_event *event, uint64_t time)
{
    uint32_t place = nt_event_stack_add(&locks->places, event, NT_RUNTIME_DEPTH);
    uint64_t *number = nt_map_at(&locks->by_thread, event->thread);
    nt_contention contention = nt_read_contention(event);
    lock_wait *wait;

    if (place == locks->sum_count) {
        NT_GROW(locks->sums, locks->sum_count + 1, locks->sum_capacity);
        locks->sums[locks->sum_count++] = (struct nt_lock_sums){0};
    }
    if (!*number) {
        NT_GROW(locks->waits, locks->wait_count + 1, locks->wait_capacity);
        *number = ++locks->wait_count;
    }
    wait = &locks->waits[*number - 1];
    *wait = (lock_wait){event->thread, time, contention.lock, contention.owner, place, true};
    note_holder(locks, wait->lock, (struct nt_lock_holder){contention.owner, time});
    nt_transitions_add(locks->transitions,
                       (nt_transition){NT_TRANSITION_CONTEND, time, event->thread,
                                       nt_activity_digest(event->activity), contention.owner,
                                       .place = place});
}

static const nt_profile *profile_of(const nt_locks *locks)
{
    return locks->rows.rows.source->settings.profile;
}

/* The wait ended at `time`, after `length` nanoseconds. */
static void end_wait(nt_locks *locks, lock_wait *wait, uint64_t time, uint64_t length)
{
    uint64_t from = profile_of(locks)->window.from;

    wait->is_open = false;
    if (time < from)
        return;
    length = NT_MIN(length, time - from);
    locks->sums[wait->place].count++;
    locks->sums[wait->place].wait += length;
    nt_lock_rows_add(&locks->rows, &(nt_blocked_span){wait->lock,
                                                      time - length,
                                                      time,
                                                      wait->thread,
                                                      {wait->owner, time - length, time},
                                                      wait->place});
}

/* Mono does not say how long the wait was. */
static void acquire(nt_locks *locks, lock_wait *wait, const nt_event *event, uint64_t time)
{
    uint64_t length = nt_contention_ns(event);

    note_holder(locks, wait->lock, (struct nt_lock_holder){wait->thread, time, true});
    end_wait(locks, wait, time, length ? length : time - NT_MIN(wait->began, time));
    nt_transitions_add(locks->transitions,
                       (nt_transition){NT_TRANSITION_ACQUIRE, time, event->thread,
                                       nt_activity_digest(event->activity)});
}

void nt_locks_add(nt_locks *locks, const nt_event *event, uint64_t time)
{
    nt_event_kind kind = event->type->kind;
    lock_wait *wait;

    if (kind != NT_EVENT_CONTENTION_START && kind != NT_EVENT_CONTENTION_STOP &&
        !event->lost_before)
        return;
    /* A wait whose end was dropped ends here too, so that it does not pass for a deadlock. */
    wait = open_wait(locks, event->thread);
    if (wait && kind == NT_EVENT_CONTENTION_STOP)
        acquire(locks, wait, event, time);
    else if (wait)
        end_wait(locks, wait, time, 0);
    if (kind == NT_EVENT_CONTENTION_START)
        begin_wait(locks, event, time);
}

void nt_locks_interrupt(nt_locks *locks, uint64_t time)
{
    for (lock_wait *wait = locks->waits; wait && wait < locks->waits + locks->wait_count; wait++)
        if (wait->is_open)
            end_wait(locks, wait, time, time - NT_MIN(wait->began, time));
}

static bool same_function(const nt_frames *frames, uint32_t a, uint32_t b)
{
    return frames->items[a].function == frames->items[b].function;
}

/* Whether `stack` holds the method that wanted the lock at `place`, still in the same call. */
static bool is_at_place(nt_calls stack, nt_calls place, const nt_frames *frames)
{
    size_t telling = nt_telling_call(frames, place), length = telling ? 2 : 1;
    const uint32_t *call = place.frames + telling + 1 - length;

    /* The runtime's own frames may be those that wrote the event, which have returned since. */
    if (nt_function_of(frames, place.frames[telling])->origin <= NT_ORIGIN_RUNTIME)
        return true;
    for (size_t at = 0; at + length <= stack.depth; at++)
        if (same_function(frames, stack.frames[at], call[0]) &&
            same_function(frames, stack.frames[at + length - 1], call[length - 1]))
            return true;
    return false;
}

/*
 * A Lock sends no end at a timeout, so a wait is over if its thread was later seen elsewhere. A
 * wait that began after the last of the sparse samples is later news of its thread than they are.
 */
static void check_wait(nt_locks *locks, lock_wait *wait, nt_last_seen *last_seen, size_t thread,
                       nt_address_names *names)
{
    nt_thread_state *seen = &last_seen->threads[thread];
    nt_event_frames frames;
    nt_calls place = nt_event_stack_calls(&locks->places, wait->place, names, frames);

    if (seen->time > wait->began) {
        if (!seen->at_end || !is_at_place(seen->stack, place, names->frames))
            end_wait(locks, wait, wait->began, 0);
    } else if (seen->stack.depth && profile_of(locks)->interval) {
        place = nt_calls_in(&last_seen->stacks, nt_calls_intern(&last_seen->stacks, place));
        seen->stack = place;
        seen->time = seen->since = wait->began;
        seen->running = seen->is_busy = false;
        seen->at_end = true;
    }
    seen->contended = wait->is_open;
    seen->lock_since = wait->began;
}

/* A doubtful holder is named only if it is now stuck at a lock itself. */
static uint64_t owner_for(const nt_locks *locks, const lock_wait *wait)
{
    const struct nt_lock_holder *holder =
        &locks->holders[nt_map_get(&locks->by_lock, wait->lock) - 1];
    const lock_wait *own = open_wait(locks, holder->thread);

    if (!wait->lock || (own && own->lock == wait->lock) || (holder->is_doubtful && !own))
        return 0;
    return holder->thread;
}

static void list_places(const nt_locks *locks, nt_address_names *names, nt_event_sums *list)
{
    for (uint32_t place = 0; place < locks->sum_count; place++) {
        const struct nt_lock_sums *sums = &locks->sums[place];
        nt_event_sum *method;
        uint32_t frame;

        if (!sums->count)
            continue;
        frame = nt_event_stack_frame(&locks->places, place, names);
        method = nt_event_sums_add(list, nt_function_of(names->frames, frame)->name, sums->count,
                                   sums->wait);
        method->frame = frame;
        method->open += sums->open;
        list->total_open += sums->open;
    }
    nt_event_sums_sort(list);
}

void nt_locks_close(nt_locks *locks, nt_last_seen *last_seen, nt_address_names *names,
                    nt_event_stats *stats)
{
    const nt_profile *profile = profile_of(locks);
    uint64_t end = profile->window.to;

    for (size_t i = 0; i < last_seen->count; i++) {
        lock_wait *wait = open_wait(locks, profile->threads[i].id);

        if (wait)
            check_wait(locks, wait, last_seen, i, names);
    }
    for (size_t i = 0; i < last_seen->count; i++)
        if (last_seen->threads[i].contended)
            last_seen->threads[i].lock_owner =
                owner_for(locks, open_wait(locks, profile->threads[i].id));
    for (size_t i = 0; i < locks->wait_count; i++) {
        lock_wait *wait = &locks->waits[i];

        if (!wait->is_open)
            continue;
        locks->sums[wait->place].open++;
        end_wait(locks, wait, end, end - NT_MIN(wait->began, end));
    }
    list_places(locks, names, &stats->locks);
    stats->has_lock_events = locks->wait_count > 0;
}

void nt_locks_free(nt_locks *locks)
{
    nt_lock_rows_free(&locks->rows);
    nt_event_stacks_free(&locks->places);
    free(locks->sums);
    free(locks->waits);
    nt_map_free(&locks->by_thread);
    free(locks->holders);
    nt_map_free(&locks->by_lock);
    *locks = (nt_locks){locks->transitions, locks->rows};
}
