#include "samples.h"

#include "ntrace/base/units.h"

#define LONGEST_ROUND (5 * NT_MILLISECOND)

/* A trail keeps at most one entry for this long, and for twice as long after each thinning. */
#define FINEST_GRAIN (20 * NT_MILLISECOND)

enum {
    MOST_ENTRIES = 1 << 14
};

/* Whether `entry` is far enough from the first `count` of the trail to be kept after them. */
static bool is_apart(const nt_thread_samples *samples, const nt_trail *trail, size_t count,
                     const nt_trail_entry *entry)
{
    uint64_t before = count ? trail->earlier[count - 1].last : 0;

    return samples->thinnings < 64 &&
           (entry->last - NT_MIN(before, entry->last)) >> samples->thinnings >= FINEST_GRAIN;
}

static void thin_out(nt_thread_samples *samples)
{
    samples->thinnings++;
    for (nt_trail *trail = samples->trails; trail < samples->trails + samples->count; trail++) {
        size_t kept = 0;

        for (size_t i = 0; i < trail->count; i++)
            if (is_apart(samples, trail, kept, &trail->earlier[i]))
                trail->earlier[kept++] = trail->earlier[i];
        samples->entry_count -= trail->count - kept;
        trail->count = kept;
    }
}

static void add_to_trail(nt_thread_samples *samples, const nt_sampled_thread *thread)
{
    const nt_row *row = &thread->open;
    nt_trail *trail = &samples->trails[row->thread];
    nt_trail_entry entry = {row->start, thread->last_time, row->stack,
                            row->label == NT_LABEL_RUNNING};

    if (!trail->was_seen) {
        trail->was_seen = true;
        trail->first_time = row->start;
    } else if (thread->follows && trail->latest.stack == row->stack) {
        entry.first = trail->latest.first;
    } else if (is_apart(samples, trail, trail->count, &trail->latest)) {
        NT_APPEND(trail->earlier, trail->count, trail->capacity, trail->latest);
        if (++samples->entry_count > MOST_ENTRIES)
            thin_out(samples);
    }
    trail->latest = entry;
}

static bool needs_estimate(const nt_pass *pass)
{
    return nt_wants_rows(&pass->rows, NT_METRIC_CPU) &&
           pass->analysis->cpu.source == NT_CPU_ESTIMATE;
}

bool nt_thread_samples_are_stale(const nt_thread_samples *samples)
{
    const nt_pass *pass = samples->pass;

    return samples->latest &&
           (samples->interval != pass->profile->interval ||
            (pass->analysis->cpu.source && samples->for_estimate != needs_estimate(pass)));
}

/* Returns NULL once there are too many threads. */
static nt_sampled_thread *thread_of(nt_thread_samples *samples, uint64_t id)
{
    uint32_t index = nt_thread_index(&samples->pass->rows, id);
    uint32_t before = samples->latest ? samples->latest->open.thread : index;

    if (index == NT_NO_THREAD)
        return NULL;
    if (!samples->latest) {
        samples->interval = samples->pass->profile->interval;
        samples->for_estimate = needs_estimate(samples->pass);
    }
    for (; samples->count <= index; samples->count++) {
        NT_GROW(samples->threads, samples->count + 1, samples->capacity);
        NT_GROW(samples->trails, samples->count + 1, samples->trail_capacity);
        samples->threads[samples->count] = (nt_sampled_thread){0};
        samples->trails[samples->count] = (nt_trail){0};
    }
    samples->threads[before].next = index;
    samples->latest = &samples->threads[index];
    samples->latest->id = id;
    samples->latest->open.thread = index;
    return samples->latest;
}

static uint64_t period_of(const nt_thread_samples *samples)
{
    uint64_t period = samples->interval ? samples->interval : samples->pass->header.sample_period;

    return period ? period : NT_MILLISECOND;
}

/*
 * For CPU time a sample stands for the time before it, not after. The sampler has to wait while a
 * thread collects garbage or is far from a safe point, and finds the thread where that ended.
 */
static void add_for_estimate(nt_thread_samples *samples, const nt_sampled_thread *thread)
{
    nt_row row = thread->open;

    row.metric = NT_METRIC_CPU;
    row.start = NT_MAX(thread->preceded, samples->pass->profile->window.from);
    row.end = thread->last_time;
    nt_add_row(&samples->pass->rows, &row);
}

static void end_row(nt_thread_samples *samples, nt_sampled_thread *thread, uint64_t end)
{
    nt_row *row = &thread->open;

    row->end = end;
    row->weight = end - row->start;
    add_to_trail(samples, thread);
    if (row->label == NT_LABEL_RUNNING || !samples->pass->query->managed_only)
        nt_add_row(&samples->pass->rows, row);
    if (samples->for_estimate)
        add_for_estimate(samples, thread);
}

/* When a thread's last sample stops standing for it, if the next round did not find it. */
static uint64_t lapse(const nt_thread_samples *samples, const nt_sampled_thread *thread,
                      uint64_t limit)
{
    uint64_t room = NT_MAX(limit, thread->last_time) - thread->last_time;

    return thread->last_time + NT_MIN(room, period_of(samples));
}

static bool is_past_burst(const nt_thread_samples *samples, uint64_t time)
{
    return !samples->interval || !samples->round ||
           time >= samples->round_start + samples->interval / 2;
}

static void add(void *self, const nt_event *event, uint64_t time)
{
    nt_thread_samples *samples = self;
    nt_sampled_thread *thread = thread_of(samples, event->thread);
    uint64_t tag = nt_stack_tag(&samples->pass->stacks, event->stack);
    uint32_t stack = (uint32_t)tag;
    uint32_t label = nt_sample_is_managed(event) ? NT_LABEL_RUNNING : NT_LABEL_WAITING;
    bool follows;

    if (!thread)
        return;
    samples->pass->stacks.has_whole_samples = event->capture_thread == NT_OUTSIDE_ROUNDS_THREAD;
    time = NT_MAX(time, thread->last_time);
    if (thread->round == samples->round && is_past_burst(samples, time)) {
        samples->round++;
        samples->round_start = time;
    }
    follows = thread->open.count && thread->round + 1 >= samples->round;
    if (follows && stack == thread->open.stack && label == thread->open.label &&
        time < thread->slice_end) {
        thread->open.count++;
    } else {
        thread->slice_end = nt_slice_end(&samples->pass->rows, time);
        if (thread->open.count)
            end_row(samples, thread, follows ? time : lapse(samples, thread, time));
        thread->open = (nt_row){.start = time,
                                .count = 1,
                                .stack = stack,
                                .thread = thread->open.thread,
                                .label = label,
                                .metric = NT_METRIC_WALL};
        thread->follows = follows;
        thread->preceded = follows ? thread->last_time
                                   : time - NT_MIN(time - thread->last_time, period_of(samples));
    }
    if (tag & NT_TAG_VARIES)
        thread->slice_end = 0; /* Each such sample is named at its own time. */
    thread->tag = tag;
    thread->round = samples->round;
    thread->last_time = time;
}

/* No sample stands for its thread beyond a gap. */
static void gap(void *self, uint64_t time)
{
    (void)time;
    ((nt_thread_samples *)self)->round += 2;
}

void nt_thread_samples_carry(nt_thread_samples *samples)
{
    nt_stack_store *stacks = &samples->pass->stacks;

    for (size_t i = 0; i < samples->count; i++) {
        nt_trail *trail = &samples->trails[i];

        if (samples->threads[i].open.count)
            nt_stack_carry(stacks, &samples->threads[i].open.stack);
        if (trail->was_seen)
            nt_stack_carry(stacks, &trail->latest.stack);
        for (size_t at = 0; at < trail->count; at++)
            nt_stack_carry(stacks, &trail->earlier[at].stack);
    }
}

/* Of a trace that was cut, the last round may be only partly there. */
static void end_rows(void *self)
{
    nt_thread_samples *samples = self;
    uint64_t end = samples->pass->profile->window.to;
    bool is_cut = nt_tally_status(&samples->pass->analysis->reading.tally, false) != NT_COMPLETE;
    uint64_t latest = samples->latest ? samples->latest->last_time : 0;
    /* Between sparse rounds a thread has time to end, so one that the last missed has gone. */
    bool may_be_partial = !samples->interval || is_cut || end < latest + LONGEST_ROUND;

    for (size_t i = 0; i < samples->count; i++) {
        nt_sampled_thread *thread = &samples->threads[i];

        if (!thread->open.count)
            continue;
        end_row(samples, thread, lapse(samples, thread, end));
        samples->trails[i].at_end =
            thread->round + may_be_partial >= samples->round ||
            (samples->interval && thread->last_time + samples->interval / 2 >= latest);
    }
}

const nt_trail *nt_trails(const nt_pass *pass, size_t *count)
{
    const nt_thread_samples *samples = nt_state_of(pass, &nt_samples_collector);

    *count = samples->count;
    return samples->trails;
}

static void free_samples(void *self)
{
    nt_thread_samples *samples = self;

    for (size_t i = 0; i < samples->count; i++)
        free(samples->trails[i].earlier);
    free(samples->trails);
    free(samples->threads);
}

const nt_collector nt_samples_collector = {
    .size = sizeof(nt_thread_samples),
    .scope = NT_IN_WINDOW,
    .events = NT_KIND(SAMPLE),
    .add = add,
    .gap = gap,
    .end = end_rows,
    .free = free_samples,
};
