/*
 * The collector of the thread pool's starvation. The pool says why it adds a thread: work has
 * waited in its queue while none was taken, or its threads are blocked on tasks.
 */
#include "ntrace/base/units.h"
#include "ntrace/nettrace/payload.h"

#include "../collector.h"

#define LONGEST_LULL (3 * NT_SECOND)   /* between the additions of one spell */
#define STUDIED (200 * NT_MILLISECOND) /* the end of a spell, whose samples name its cause */

enum {
    FOR_STARVATION = 6,
    FOR_BLOCKING = 8,
    LEAST_ADDED = 3,
    MOST_STUDIED_THREADS = 1000
};

typedef struct {
    nt_pass *pass;
    uint32_t threads; /* the most that the pool has aimed at in this spell */
    nt_starvation spell, worst;
} collector;

static void add(void *self, const nt_event *event, uint64_t time)
{
    collector *pool = self;
    nt_cursor payload = nt_payload_of(event);
    uint32_t threads, reason;

    nt_take_u64(&payload); /* its throughput */
    threads = nt_take_u32(&payload);
    reason = nt_take_u32(&payload);
    if (time > pool->spell.to + LONGEST_LULL || !pool->spell.added) {
        pool->spell = (nt_starvation){time, time};
        pool->threads = 0;
    }
    /* For blocked threads it adds one for each processor at once, and only then lets work wait. */
    if (reason == FOR_STARVATION || (reason == FOR_BLOCKING && threads > pool->threads &&
                                     threads > 2 * (uint64_t)pool->pass->header.processors)) {
        pool->threads = NT_MAX(pool->threads, threads);
        pool->spell.to = NT_MAX(pool->spell.to, time);
        pool->spell.added++;
    }
    if (pool->spell.added > pool->worst.added && pool->spell.added >= LEAST_ADDED)
        pool->worst = pool->spell;
}

static uint64_t studied_from(const collector *pool)
{
    return pool->worst.to - NT_MIN(pool->worst.to, STUDIED);
}

static void ask(void *self)
{
    collector *pool = self;
    const nt_profile *profile = pool->pass->profile;

    for (size_t i = 0; pool->worst.added && i < NT_MIN(profile->thread_count, MOST_STUDIED_THREADS);
         i++)
        nt_span_samples_want(
            &pool->pass->spans,
            (nt_thread_span){profile->threads[i].id, studied_from(pool), pool->worst.to});
}

static void close_pool(void *self, nt_batch *rows)
{
    collector *pool = self;

    (void)rows;
    if (!pool->worst.added)
        return;
    pool->worst.site =
        nt_span_samples_pool_site(&pool->pass->spans, studied_from(pool), pool->worst.to);
    pool->pass->analysis->starvation = pool->worst;
}

const nt_collector nt_pool_collector = {
    .size = sizeof(collector),
    .scope = NT_IN_WINDOW,
    .events = NT_KIND(POOL_ADJUSTMENT),
    .add = add,
    .ask = ask,
    .close = close_pool,
};
