#include "samples.h"

#include "ntrace/base/units.h"

#define LONGEST_ROUND (5 * NT_MILLISECOND)

/* Returns NULL once there are too many threads. */
static nt_sampled_thread *thread_of(nt_thread_samples *samples, uint64_t id)
{
    uint32_t index = nt_address_rows_thread(samples->rows, id);
    uint32_t before = samples->latest ? samples->latest->open.thread : index;

    if (index == NT_NO_THREAD)
        return NULL;
    if (index >= samples->count)
        NT_GROW(samples->threads, (size_t)index + 1, samples->capacity);
    while (samples->count <= index)
        samples->threads[samples->count++] = (nt_sampled_thread){0};
    samples->threads[before].next = index;
    samples->latest = &samples->threads[index];
    samples->latest->id = id;
    samples->latest->open.thread = index;
    return samples->latest;
}

static uint64_t period_of(const nt_thread_samples *samples)
{
    if (samples->interval)
        return samples->interval;
    return samples->header->sample_period ? samples->header->sample_period : NT_MILLISECOND;
}

/*
 * For CPU time a sample stands for the time before it, not after. The sampler has to wait while a
 * thread collects garbage or is far from a safe point, and finds the thread where that ended.
 */
static void add_for_estimate(nt_thread_samples *samples, const nt_sampled_thread *thread)
{
    nt_row row = thread->open;

    row.metric = NT_METRIC_CPU;
    row.start = NT_MAX(thread->preceded, samples->rows->settings.profile->window.from);
    row.end = thread->last_time;
    nt_address_rows_add(samples->rows, &row);
}

static void end_row(nt_thread_samples *samples, nt_sampled_thread *thread, uint64_t end)
{
    nt_row *row = &thread->open;
    bool running = row->label == NT_LABEL_RUNNING;

    row->end = end;
    row->weight = end - row->start;
    nt_sightings_add(samples->sightings, row->thread, &samples->rows->stacks.items[row->stack],
                     running, row->start, thread->last_time, thread->follows);
    if (running || !samples->managed_only)
        nt_address_rows_add(samples->rows, row);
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

void nt_thread_samples_add(nt_thread_samples *samples, const nt_event *event, uint64_t time)
{
    nt_sampled_thread *thread = thread_of(samples, event->thread);
    uint64_t tag = nt_address_rows_tag(samples->rows, event->stack);
    uint32_t stack = (uint32_t)tag;
    uint32_t label = nt_sample_is_managed(event) ? NT_LABEL_RUNNING : NT_LABEL_WAITING;
    bool follows;

    if (!thread)
        return;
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
        thread->slice_end = nt_address_rows_slice_end(samples->rows, time);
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

void nt_thread_samples_carry(nt_thread_samples *samples, const nt_pool *old)
{
    for (size_t i = 0; i < samples->count; i++) {
        nt_row *open = &samples->threads[i].open;
        const nt_interned *stack = &old->items[open->stack];

        if (open->count)
            open->stack = nt_intern(&samples->rows->stacks, stack->bytes, stack->length);
    }
}

void nt_thread_samples_close(nt_thread_samples *samples, uint64_t end, bool is_cut)
{
    uint64_t latest = samples->latest ? samples->latest->last_time : 0;
    /* Between sparse rounds a thread has time to end, so one that the last round missed has gone.
     */
    bool may_be_partial = !samples->interval || is_cut || end < latest + LONGEST_ROUND;

    for (size_t i = 0; i < samples->count; i++) {
        nt_sampled_thread *thread = &samples->threads[i];

        if (!thread->open.count)
            continue;
        end_row(samples, thread, lapse(samples, thread, end));
        samples->sightings->result->threads[i].at_end =
            thread->round + may_be_partial >= samples->round ||
            (samples->interval && thread->last_time + samples->interval / 2 >= latest);
    }
}

void nt_thread_samples_free(nt_thread_samples *samples)
{
    free(samples->threads);
    *samples =
        (nt_thread_samples){samples->rows,         samples->sightings, samples->header,
                            samples->managed_only, samples->interval,  samples->for_estimate};
}
