/*
 * Gathers samples into runs while their frames are still addresses, and hands them on in batches
 * once the names are known.
 */
#ifndef NT_PROFILE_SAMPLES_H
#define NT_PROFILE_SAMPLES_H

#include "ntrace/nettrace/payload.h"
#include "ntrace/profile/frames.h"
#include "ntrace/profile/runs.h"

/* How much a consumer needs to know of when things happened. Less takes less memory. */
typedef enum {
    NT_DETAIL_TOTALS, /* nothing */
    NT_DETAIL_SLICES, /* a run's samples all lie in the slice of its start */
    NT_DETAIL_ORDER   /* each thread's runs are in order, and do not overlap */
} nt_detail;

/* Valid during the call. A stack may come again in a later batch, under another number. */
typedef struct {
    const nt_run *runs;
    size_t count;
    const nt_pool *stacks; /* for nt_calls_in(); none is empty */
} nt_batch;

typedef struct {
    uint64_t id;
    uint64_t samples, running_samples;
    uint64_t last_time; /* of its last sample */
    uint64_t since;     /* when it came to the stack that it was last seen in */
    bool running;       /* in its last sample */
    bool at_end;        /* the sampler's last rounds saw it */
    nt_calls last_stack;
    /* While gathering: */
    nt_run open;
    uint64_t tag; /* of the open run's stack */
    uint64_t round, slice_end;
    uint32_t next; /* the thread that was sampled after it last time */
} nt_thread;

typedef struct {
    const nt_trace_header *header;
    nt_frames *frames;
    nt_detail detail;
    bool managed_only;
    bool keep_apart; /* the names are known, and those of some addresses change with time */
    size_t budget;   /* bytes for the named stacks of one batch */
    void (*deliver)(void *context, const nt_batch *batch);
    void *context;
} nt_sample_settings;

/* Start with the settings, and zero for the rest. */
typedef struct {
    nt_sample_settings settings;

    /* Results, once it is finished */
    nt_thread *threads; /* in the order of their first samples */
    size_t thread_count, thread_capacity;
    uint64_t count, running_count;
    uint64_t frame_count, named_count; /* over all samples */
    bool too_many_threads;

    size_t bytes; /* taken since the last batch */
    nt_slicing slicing;
    nt_runs runs;
    nt_pool stacks; /* each a series of LEB128 indexes into `addresses` */
    nt_pool last_stacks;
    uint64_t *addresses;
    size_t address_count, address_capacity;
    nt_map address_indexes, thread_indexes;
    nt_map_entry recent[1024]; /* of address_indexes */
    uint64_t period, round, generation;
    nt_thread *latest; /* NULL before the first sample */
    nt_buf scratch;
} nt_samples;

/* `origin` is the start of the window. Uses the tag of the event's stack. */
void nt_samples_add(nt_samples *samples, const nt_event *event, uint64_t time, uint64_t origin);

/*
 * nt_samples_add() for most samples of most traces; false if this is not one. The sampler visits
 * the threads in the same order each round, and finds most of them where they were.
 */
static inline bool nt_samples_extend(nt_samples *samples, const nt_event *event, uint64_t time)
{
    nt_thread *thread = samples->latest ? &samples->threads[samples->latest->next] : NULL;

    if (!thread || thread->id != event->thread || !event->stack ||
        thread->tag != event->stack->tag || thread->open.running != nt_sample_is_managed(event) ||
        thread->round + 1 != samples->round || time < thread->last_time ||
        time >= thread->slice_end)
        return false;
    thread->open.samples++;
    thread->round++;
    thread->last_time = time;
    samples->latest = thread;
    return true;
}

/* The rest need the names. */

/* Whether the method at a sampled address changed with time, which a run may have hidden. */
bool nt_samples_are_ambiguous(const nt_samples *samples);

/* Delivers the runs that have ended, and forgets them. */
void nt_samples_flush(nt_samples *samples);

/* Delivers all the rest, and fills in the results. No run goes on past `end`. */
void nt_samples_finish(nt_samples *samples, uint64_t end);

void nt_samples_free(nt_samples *samples); /* only the settings remain */

#endif
