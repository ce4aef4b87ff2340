/*
 * Who waits for whom. A chain leads from a test, or from a program's main thread, through awaits,
 * tasks and locks to the thread or the await that holds it up.
 */
#ifndef NT_PROFILE_DIAGNOSES_CHAINS_H
#define NT_PROFILE_DIAGNOSES_CHAINS_H

#include "ntrace/profile/thread_groups.h"

/* How the link before leads to this one. */
typedef enum {
    NT_BY_TASK, /* it waits for the task of this very call; the first link counts as such */
    NT_BY_LOCK, /* it wants a lock that this thread holds */
    NT_BY_GUESS /* it waits for something unrecorded, and its code has started this */
} nt_link_kind;

/* A thread, with its group, or else an await. {0} is none. */
typedef struct {
    const nt_thread_state *thread;
    const nt_thread_group *group;
    const nt_pending_await *await;
    nt_link_kind kind;
} nt_link;

enum {
    NT_LONGEST_CHAIN = 48
};

typedef struct {
    const nt_test *test; /* NULL outside a test */
    nt_link links[NT_LONGEST_CHAIN];
    size_t count; /* 0 for a test that is nowhere to be found */
    bool is_hung;
    bool is_explained; /* by a diagnosis that has been made */
} nt_chain;

/* What the chains of one process are looked up in. It borrows the analysis. */
typedef struct {
    const nt_analysis *analysis;
    const nt_frames *frames;
    nt_thread_groups groups;
    nt_link *threads; /* those that were there at the end, by the rank of their groups */
    size_t thread_count;
    nt_map by_id;      /* the index + 1 of a thread */
    nt_map by_waiter;  /* the index + 1 of the pending await that a task is suspended at */
    nt_map is_awaited; /* the tasks that the application's code awaits */
} nt_waits;

nt_waits nt_waits_of(const nt_analysis *analysis);
void nt_waits_free(nt_waits *waits);

nt_link nt_link_of_thread(const nt_waits *waits, uint64_t id); /* {0} if it has ended */

/* Where the application is held up if no test says so, or {0} if none of its code is waiting. */
nt_link nt_link_of_program(const nt_waits *waits);

nt_chain nt_chain_from(const nt_waits *waits, nt_link first);

/* Its frames, without those that only resumed it. It borrows them. */
nt_calls nt_link_calls(const nt_waits *waits, const nt_link *link);

/* Its innermost frame in the application's code, or NT_NO_FRAME. */
uint32_t nt_link_frame(const nt_waits *waits, const nt_link *link);

/* Whether the outermost application code of `link` is a lambda that is written in `parent`'s. */
bool nt_link_was_started_by(const nt_waits *waits, const nt_link *link, const nt_link *parent);

static inline bool nt_is_link(const nt_link *link)
{
    return link->thread || link->await;
}

static inline bool nt_same_link(const nt_link *a, const nt_link *b)
{
    return a->thread == b->thread && a->await == b->await;
}

#endif
