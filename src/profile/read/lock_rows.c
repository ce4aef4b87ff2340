#include "lock_rows.h"

#include <inttypes.h>

#include "ntrace/base/search.h"
#include "ntrace/base/units.h"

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
void nt_lock_rows_ask(nt_lock_rows *locks, nt_glimpses *glimpses)
{
    if (locks->count)
        qsort(locks->waits, locks->count, sizeof(*locks->waits), by_end);
    for (size_t i = 0; i < locks->count; i++) {
        nt_blocked_span *wait = &locks->waits[i];
        size_t next = nt_count_before(&(nt_blocked_span){wait->lock, .end = wait->start + 1},
                                      locks->waits, i, sizeof(*wait), by_end);

        wait->held.to = locks->waits[next].end;
        nt_glimpses_want(glimpses, wait->held);
    }
}

void nt_lock_rows_close(nt_lock_rows *locks, const nt_glimpses *glimpses,
                        const nt_event_stacks *stacks)
{
    nt_late_rows *late = &locks->rows;
    nt_map named = {0};

    for (size_t i = 0; i < locks->count; i++) {
        const nt_blocked_span *wait = &locks->waits[i];
        nt_doing doing = nt_glimpses_doing(glimpses, wait->held);

        add_row(locks, wait,
                doing.place == NT_NO_FRAME ? describe_unseen(wait)
                                           : nt_describe_doing(glimpses->names->frames, doing));
    }
    for (size_t i = 0; i < late->rows.count; i++) {
        nt_row *row = &late->rows.items[i];
        uint64_t *stack = nt_map_at(&named, row->stack);
        nt_event_frames numbers;

        if (!*stack)
            *stack =
                1 + nt_calls_intern(&late->stacks, nt_event_stack_calls(stacks, row->stack,
                                                                        glimpses->names, numbers));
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
