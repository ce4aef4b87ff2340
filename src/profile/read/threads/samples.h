/*
 * The collector of the runtime's thread samples, which makes the rows of the metric `wall`. The
 * sampler works in rounds, each of which visits every managed thread. A sample stands for its
 * thread until the next round, and a series of equal samples is one row. Sparse samples may come in
 * bursts of a few rounds, and each burst then counts as one.
 */
#ifndef NT_PROFILE_READ_THREADS_SAMPLES_H
#define NT_PROFILE_READ_THREADS_SAMPLES_H

#include "ntrace/nettrace/payload.h"

#include "last_seen.h"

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

/* Start with the first six, of which it borrows three, and zero for the rest. */
typedef struct {
    nt_address_rows *rows;
    nt_sightings *sightings;
    const nt_trace_header *header;
    bool managed_only;
    uint64_t interval; /* of sparse samples, or 0; the owner keeps this and the next up to date */
    bool for_estimate; /* make rows for the estimate of CPU time too */

    nt_sampled_thread *threads; /* by the profile's index */
    size_t count, capacity;
    uint64_t round, round_start;
    nt_sampled_thread *latest; /* NULL before the first sample */
} nt_thread_samples;

void nt_thread_samples_add(nt_thread_samples *samples, const nt_event *event, uint64_t time);

/*
 * A quick nt_thread_samples_add() for most samples of most traces. It returns false if this is not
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

/* At a gap in the trace: no sample stands for its thread beyond here. */
static inline void nt_thread_samples_interrupt(nt_thread_samples *samples)
{
    samples->round += 2;
}

/* After nt_address_rows_restart(): takes the stacks of the open rows over from the `old` table. */
void nt_thread_samples_carry(nt_thread_samples *samples, const nt_pool *old);

/*
 * Ends the open rows, none of them after `end`, and says which threads were there at the end. If
 * the trace `is_cut`, its last round may be only partly there.
 */
void nt_thread_samples_close(nt_thread_samples *samples, uint64_t end, bool is_cut);

void nt_thread_samples_free(nt_thread_samples *samples); /* leaves only what it started with */

#endif
