/*
 * The collector of waits for locks, from the runtime's contention events. It sums them up, and
 * makes the rows of the metric `lock`, labelled with what the holder was doing. Each wait counts
 * for its part in the window.
 */
#include <inttypes.h>

#include "ntrace/base/units.h"
#include "ntrace/nettrace/payload.h"

#include "../threads/samples.h"
#include "waits.h"

/* Past MANY_WAITS only the long ones are looked into, and past twice that none. */
#define LONG_WAIT (10 * NT_MILLISECOND)
enum {
    MANY_WAITS = 1 << 16
};

typedef struct {
    uint64_t lock;       /* its id; 0 before .NET 8 */
    uint64_t start, end; /* the waiter got the lock at the end, or gave up */
    uint64_t thread;
    uint64_t owner, held_to; /* who held it at the start, or 0, and until when at most */
    uint32_t stack;
    bool is_open;
} lock_wait;

/* A wait begins with the name of the owner. It ends when the waiter has the lock or gives up. */
typedef struct {
    uint64_t thread, time;
    bool is_doubtful; /* its wait has ended, in one of those ways */
} lock_holder;

typedef struct {
    uint64_t count, wait;
    uint64_t open; /* of the count: those that had not ended */
} lock_sums;

typedef struct {
    nt_pass *pass;
    nt_own_rows rows;
    lock_sums *sums; /* by kept stack */
    size_t sum_count, sum_capacity;
    lock_wait *latest; /* of each thread that has had a wait */
    size_t latest_capacity;
    nt_map by_thread;     /* the index + 1 of its wait */
    lock_holder *holders; /* the latest news of each lock */
    size_t holder_capacity;
    nt_map by_lock;   /* the index + 1 of its holder */
    lock_wait *ended; /* those that may have a sample of the holder, and so have no row yet */
    size_t ended_count, ended_capacity;
    nt_event_frames frames;
} collector;

static void add_row(collector *locks, const lock_wait *wait, nt_call_site site)
{
    nt_row row = {wait->start, wait->end, .count = 1, .stack = wait->stack};
    char *holder = site.place != NT_NO_FRAME
                       ? nt_describe_call_site(&locks->pass->profile->frames, site)
                   : wait->owner ? nt_format("thread %" PRIu64 " (not sampled)", wait->owner)
                                 : nt_strdup("an unknown thread");

    row.metric = NT_METRIC_LOCK;
    row.label = nt_profile_label(locks->pass->profile, holder);
    nt_own_rows_add_span(&locks->pass->rows, &locks->rows, row, wait->thread);
    free(holder);
}

/* Counts the `length` nanoseconds of a wait up to `time`. */
static void count_wait(collector *locks, lock_wait wait, uint64_t time, uint64_t length)
{
    uint64_t from = locks->pass->profile->window.from;

    if (time < from)
        return;
    length = NT_MIN(length, time - from);
    locks->sums[wait.stack].count++;
    locks->sums[wait.stack].wait += length;
    wait.start = time - length;
    wait.end = time;
    if (!nt_wants_rows(&locks->pass->rows, NT_METRIC_LOCK))
        return;
    if (!wait.owner || locks->ended_count >= (length < LONG_WAIT ? MANY_WAITS : 2 * MANY_WAITS)) {
        add_row(locks, &wait, NT_UNKNOWN_SITE);
        return;
    }
    NT_APPEND(locks->ended, locks->ended_count, locks->ended_capacity, wait);
}

static void end_wait(collector *locks, lock_wait *wait, uint64_t time, uint64_t length)
{
    wait->is_open = false;
    count_wait(locks, *wait, time, length);
}

static void note_holder(collector *locks, uint64_t lock, lock_holder holder)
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
static lock_wait *open_wait(const collector *locks, uint64_t thread)
{
    uint64_t number = nt_map_get(&locks->by_thread, thread);

    return number && locks->latest[number - 1].is_open ? &locks->latest[number - 1] : NULL;
}

static void begin_wait(collector *locks, const nt_event *event, uint64_t time)
{
    uint32_t stack = nt_stack_keep(&locks->pass->stacks, event, NT_RUNTIME_DEPTH);
    uint64_t *number = nt_map_at(&locks->by_thread, event->thread);
    nt_contention contention = nt_read_contention(event);

    while (locks->sum_count <= stack)
        NT_APPEND(locks->sums, locks->sum_count, locks->sum_capacity, (lock_sums){0});
    *number = *number ? *number : locks->by_thread.count;
    NT_GROW(locks->latest, locks->by_thread.count, locks->latest_capacity);
    locks->latest[*number - 1] =
        (lock_wait){contention.lock, time, time, event->thread, contention.owner, 0, stack, true};
    note_holder(locks, contention.lock, (lock_holder){contention.owner, time});
    nt_transitions_add(&locks->pass->transitions,
                       (nt_transition){NT_TRANSITION_CONTEND, time, event->thread,
                                       nt_activity_digest(event->activity), contention.owner,
                                       .stack = stack});
}

/* Mono does not say how long the wait was. */
static void acquire(collector *locks, lock_wait *wait, const nt_event *event, uint64_t time)
{
    uint64_t length = nt_contention_ns(event);

    note_holder(locks, wait->lock, (lock_holder){wait->thread, time, true});
    end_wait(locks, wait, time, length ? length : time - NT_MIN(wait->start, time));
    nt_transitions_add(&locks->pass->transitions,
                       (nt_transition){NT_TRANSITION_ACQUIRE, time, event->thread,
                                       nt_activity_digest(event->activity)});
}

static void add(void *self, const nt_event *event, uint64_t time)
{
    collector *locks = self;
    lock_wait *wait = open_wait(locks, event->thread);

    /* A wait whose end was dropped ends here too, so that it does not pass for a deadlock. */
    if (wait && event->type->kind == NT_EVENT_CONTENTION_STOP)
        acquire(locks, wait, event, time);
    else if (wait)
        end_wait(locks, wait, time, 0);
    if (event->type->kind == NT_EVENT_CONTENTION_START)
        begin_wait(locks, event, time);
}

static void gap(void *self, uint64_t time)
{
    collector *locks = self;

    for (size_t i = 0; i < locks->by_thread.count; i++)
        if (locks->latest[i].is_open)
            end_wait(locks, &locks->latest[i], time, time - NT_MIN(locks->latest[i].start, time));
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

static nt_calls name_stack(void *self, uint32_t stack)
{
    collector *locks = self;

    return nt_name_kept(&locks->pass->stacks, stack, locks->frames);
}

/* A Lock sends no end at a timeout, so a wait is over if its thread was later seen elsewhere. */
static void end_abandoned_waits(collector *locks)
{
    nt_pass *pass = locks->pass;
    size_t count;
    const nt_trail *trails = nt_trails(pass, &count);

    for (size_t i = 0; i < count; i++) {
        lock_wait *wait = open_wait(locks, pass->profile->threads[i].id);
        const nt_trail_entry *latest = &trails[i].latest;
        nt_calls place = wait ? name_stack(locks, wait->stack) : (nt_calls){0};

        if (wait && latest->last > wait->start &&
            !(trails[i].at_end &&
              is_at_place(nt_name_trail_entry(pass, latest), place, &pass->profile->frames)))
            end_wait(locks, wait, wait->start, 0);
    }
}

static int by_end(const void *a, const void *b)
{
    const lock_wait *first = a, *second = b;
    int order = NT_COMPARE(first->lock, second->lock);

    return order ? order : NT_COMPARE(first->end, second->end);
}

static nt_thread_span holding(const lock_wait *wait)
{
    return (nt_thread_span){wait->owner, wait->start, wait->held_to};
}

static void list_places(collector *locks, const nt_frames *frames, nt_event_sums *list)
{
    for (uint32_t stack = 0; stack < locks->sum_count; stack++) {
        const lock_sums *sums = &locks->sums[stack];
        nt_event_sum *method;
        nt_calls calls;
        uint32_t frame;

        if (!sums->count)
            continue;
        calls = name_stack(locks, stack);
        frame = calls.frames[nt_telling_call(frames, calls)];
        method =
            nt_event_sums_add(list, nt_function_of(frames, frame)->name, sums->count, sums->wait);
        method->frame = frame;
        method->open += sums->open;
        list->total_open += sums->open;
    }
    nt_event_sums_sort(list);
}

static void end_waits(void *self)
{
    collector *locks = self;
    uint64_t end = locks->pass->profile->window.to;

    if (locks->pass->is_last)
        end_abandoned_waits(locks);
    for (size_t i = 0; i < locks->by_thread.count; i++) {
        lock_wait wait = locks->latest[i];

        locks->sums[wait.stack].open += wait.is_open;
        if (wait.is_open)
            count_wait(locks, wait, end, end - NT_MIN(wait.start, end));
    }
    if (locks->pass->is_last)
        list_places(locks, &locks->pass->profile->frames, &locks->pass->analysis->stats.locks);
    locks->pass->analysis->stats.has_lock_events = locks->by_thread.count > 0;
    NT_SORT(locks->ended, locks->ended_count, by_end);
    /* Once any waiter has got the lock, its first holder is doing something else. */
    for (size_t i = 0; i < locks->ended_count; i++) {
        lock_wait *wait = &locks->ended[i];
        lock_wait key = {wait->lock, .end = wait->start + 1};
        size_t next = 0;

        NT_SKIP_WHILE(next, i, by_end(&locks->ended[next], &key) < 0);
        wait->held_to = locks->ended[next].end;
        nt_span_samples_want(&locks->pass->spans, holding(wait));
    }
}

/* A doubtful holder is named only if it is now stuck at a lock itself. */
static uint64_t owner_for(const collector *locks, const lock_wait *wait)
{
    const lock_holder *holder = &locks->holders[nt_map_get(&locks->by_lock, wait->lock) - 1];
    const lock_wait *own = open_wait(locks, holder->thread);

    if (!wait->lock || (own && own->lock == wait->lock) || (holder->is_doubtful && !own))
        return 0;
    return holder->thread;
}

nt_open_wait nt_lock_wait_of(const nt_pass *pass, uint64_t thread)
{
    const collector *locks = nt_state_of(pass, &nt_locks_collector);
    const lock_wait *wait = open_wait(locks, thread);

    return wait ? (nt_open_wait){true, wait->start, owner_for(locks, wait), wait->stack}
                : (nt_open_wait){0};
}

static void close_locks(void *self, nt_batch *rows)
{
    collector *locks = self;
    nt_pass *pass = locks->pass;

    for (size_t i = 0; i < locks->ended_count; i++)
        add_row(locks, &locks->ended[i],
                nt_span_samples_site(&pass->spans, holding(&locks->ended[i])));
    *rows = nt_own_rows_finish(&locks->rows, name_stack, locks);
}

static void free_locks(void *self)
{
    collector *locks = self;

    nt_own_rows_free(&locks->rows);
    free(locks->sums);
    free(locks->latest);
    nt_map_free(&locks->by_thread);
    free(locks->holders);
    nt_map_free(&locks->by_lock);
    free(locks->ended);
}

const nt_collector nt_locks_collector = {
    .size = sizeof(collector),
    .scope = NT_UP_TO_WINDOW_END,
    .events = NT_KIND(CONTENTION_START) | NT_KIND(CONTENTION_STOP) | NT_AFTER_A_LOSS,
    .add = add,
    .gap = gap,
    .ask = end_waits,
    .close = close_locks,
    .free = free_locks,
};
