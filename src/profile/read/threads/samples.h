/*
 * The collector of the runtime's thread samples, which makes the rows of the metric `wall`. The
 * sampler works in rounds, each of which visits every managed thread. A sample stands for its
 * thread until the next round, and a series of equal samples is one row. Sparse samples may come in
 * bursts of a few rounds, and each burst then counts as one.
 */
#ifndef NT_PROFILE_READ_THREADS_SAMPLES_H
#define NT_PROFILE_READ_THREADS_SAMPLES_H

#include "ntrace/nettrace/payload.h"

#include "../collector.h"

/* A thread was in this stack each time that it was looked at, from `first` to `last`. */
typedef struct {
    uint64_t first, last;
    uint32_t stack;
    bool running;
} nt_trail_entry;

/* Where a thread was last seen, and roughly how it got there. */
typedef struct {
    bool was_seen, at_end;
    uint64_t first_time;
    nt_trail_entry latest;
    nt_trail_entry *earlier; /* the oldest first; brief ones are left out */
    size_t count, capacity;
} nt_trail;

/* Once the pass has ended: the trails, by the profile's index of their threads. */
const nt_trail *nt_trails(const nt_pass *pass, size_t *count);

/* The result lasts until another sample is named. */
static inline nt_calls nt_name_trail_entry(nt_pass *pass, const nt_trail_entry *entry)
{
    unsigned how = NT_NAME_LINES | (entry->running ? NT_NAME_RUNNING : 0U);

    return nt_name_sample(&pass->stacks, entry->stack, entry->last, how).calls;
}

/* Returns an event of NativeAOT as another runtime would have sent it, in a later pass. */
nt_event nt_aot_correct(nt_pass *pass, const nt_event *event);

/* The rest is here for the sake of nt_thread_samples_extend(). */
typedef struct {
    uint64_t id;
    uint64_t tag;       /* of the open row's stack */
    uint64_t round;     /* the last one that saw it */
    uint64_t last_time; /* of its last sample */
    uint64_t preceded;  /* when the sample before the open row was taken */
    uint64_t slice_end; /* the open row takes no sample from then on */
    uint32_t next;      /* the thread that was sampled after it last time */
    bool follows;       /* no round missed it between the open row and the one before */
    nt_row open;        /* its count is 0 until the first sample */
} nt_sampled_thread;

typedef struct {
    nt_pass *pass;
    nt_sampled_thread *threads; /* by the profile's index, as are the trails */
    nt_trail *trails;
    size_t count, capacity, trail_capacity;
    uint64_t round, round_start;
    nt_sampled_thread *latest; /* NULL before the first sample */
    size_t entry_count;        /* of all the trails */
    unsigned thinnings;        /* how often they have grown too long */

    /* How the trace was sampled, as far as it had said by the first sample. */
    uint64_t interval;
    bool for_estimate; /* make rows for the estimate of CPU time too */
} nt_thread_samples;

/* While the store of stacks is being emptied: carries over those that it holds. */
void nt_thread_samples_carry(nt_thread_samples *samples);

/* Whether the trace changed its word on how it was sampled, after the first sample. */
bool nt_thread_samples_are_stale(const nt_thread_samples *samples);

/*
 * A quick way to add most samples of most traces. It returns false if this is not
 * one. The sampler visits the threads in the same order each round, and most are where they were.
 */
static inline bool nt_thread_samples_extend(nt_thread_samples *samples, const nt_event *event,
                                            uint64_t time)
{
    nt_sampled_thread *thread = samples->latest;

    if (!thread)
        return false;
    /* The usual case is told apart because the CPU can then run ahead of the load of `next`. */
    if (++thread == samples->threads + samples->count || thread->id != event->thread)
        thread = &samples->threads[samples->latest->next];
    if (thread->id != event->thread || !event->stack || thread->tag != event->stack->tag ||
        (thread->open.label == NT_LABEL_RUNNING) != nt_sample_is_managed(event) ||
        thread->round + 1 != samples->round || time < thread->last_time ||
        time >= thread->slice_end)
        return false;
    thread->open.count++;
    thread->round++;
    thread->last_time = time;
    samples->latest = thread;
    return true;
}

#endif
