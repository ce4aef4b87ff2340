/*
 * The collector of nt_last_seen. It takes no events: it puts together what the other collectors
 * know of each thread at the end. Another source of that knowledge belongs here too.
 */
#include "../waits/waits.h"
#include "clocks.h"
#include "samples.h"

static nt_calls keep_calls(nt_last_seen *result, nt_calls calls)
{
    return nt_calls_in(&result->stacks, nt_calls_intern(&result->stacks, calls));
}

static nt_stack_span name_entry(nt_pass *pass, const nt_trail_entry *entry)
{
    return (nt_stack_span){keep_calls(&pass->analysis->last_seen, nt_name_trail_entry(pass, entry)),
                           entry->first, entry->last, entry->running};
}

static nt_thread_state from_samples(nt_pass *pass, const nt_trail *trail)
{
    nt_stack_span latest = name_entry(pass, &trail->latest);
    nt_thread_state seen = {latest.stack,   latest.last,   latest.first,
                            latest.running, trail->at_end, .first_time = trail->first_time};

    seen.trail = nt_alloc(trail->count + 1, sizeof(*seen.trail));
    for (; seen.trail_count < trail->count; seen.trail_count++)
        seen.trail[seen.trail_count] = name_entry(pass, &trail->earlier[seen.trail_count]);
    return seen;
}

/* Between two sparse samples in one place a thread may have been away. Its clock tells. */
static void add_clock(const nt_pass *pass, nt_thread_state *seen, const nt_clock_log *clock)
{
    uint64_t busy = pass->profile->interval && !seen->running ? nt_clock_log_last_busy(clock) : 0;

    seen->since = NT_MIN(NT_MAX(seen->since, busy), seen->time);
    seen->is_busy = nt_clock_log_is_busy(clock, seen->time);
}

/* A wait that began after the last of the sparse samples is later news than they are. */
static void add_lock_wait(nt_pass *pass, nt_thread_state *seen, nt_open_wait wait)
{
    nt_event_frames room;

    seen->contended = wait.is_open;
    seen->lock_since = wait.since;
    seen->lock_owner = wait.owner;
    if (!wait.is_open || seen->time > wait.since || !seen->stack.depth || !pass->profile->interval)
        return;
    seen->stack =
        keep_calls(&pass->analysis->last_seen, nt_name_kept(&pass->stacks, wait.stack, room));
    seen->time = seen->since = wait.since;
    seen->running = seen->is_busy = false;
    seen->at_end = true;
}

static void name_trails(void *self)
{
    nt_pass *pass = *(nt_pass **)self;
    nt_last_seen *result = &pass->analysis->last_seen;
    const nt_trail *trails;

    if (!pass->is_last)
        return;
    trails = nt_trails(pass, &result->count);
    result->threads = nt_alloc(result->count + 1, sizeof(*result->threads));
    for (size_t i = 0; i < result->count; i++) {
        if (trails[i].was_seen)
            result->threads[i] = from_samples(pass, &trails[i]);
        result->seen_count += trails[i].was_seen;
        result->time = NT_MAX(result->time, result->threads[i].time);
    }
}

static void add_the_rest(void *self, nt_batch *rows)
{
    nt_pass *pass = *(nt_pass **)self;

    (void)rows;
    for (size_t i = 0; i < pass->analysis->last_seen.count; i++) {
        nt_thread_state *seen = &pass->analysis->last_seen.threads[i];
        uint64_t id = pass->profile->threads[i].id;

        add_clock(pass, seen, nt_clock_of(pass, id));
        add_lock_wait(pass, seen, nt_lock_wait_of(pass, id));
        seen->task = nt_task_blocking(pass, id, &seen->task_since);
    }
}

const nt_collector nt_last_seen_collector = {
    .size = sizeof(nt_pass *),
    .end = name_trails,
    .close = add_the_rest,
};
