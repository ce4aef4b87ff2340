/*
 * A thread pool whose threads are all blocked while work waits for them. No trace shows the queue,
 * but only waiting work makes the pool add threads, and each of those then blocks in its turn.
 */
#include "inquiry.h"

enum {
    LEAST_BLOCKED = 4,
    LEAST_ADDED = 2
};

/* The pool starts as many threads as there are cores at once, which says nothing. */
#define FIRST_RUSH NT_SECOND

typedef struct {
    size_t workers;
    nt_link *blocked;
    size_t blocked_count;
    uint64_t since; /* when the first of them blocked */
} pool;

static bool has_call(const nt_frames *frames, nt_calls stack, unsigned role)
{
    for (size_t at = 0; at < stack.depth; at++)
        if (nt_has_role(frames, stack.frames[at], role))
            return true;
    return false;
}

/* The caller frees `blocked`. */
static pool survey(const nt_inquiry *inquiry)
{
    const nt_waits *waits = &inquiry->waits;
    pool p = {.blocked = nt_alloc(waits->thread_count + 1, sizeof(nt_link)), .since = NT_NEVER};

    for (const nt_link *link = waits->threads; link && link < waits->threads + waits->thread_count;
         link++) {
        const nt_thread_state *seen = link->thread;
        bool has_work = has_call(waits->frames, seen->stack, NT_ROLE_POOL_WORK);

        p.workers += has_work || has_call(waits->frames, seen->stack, NT_ROLE_POOL);
        if (has_work && !seen->running && !seen->is_busy) {
            p.blocked[p.blocked_count++] = *link;
            p.since = NT_MIN(p.since, seen->since);
        }
    }
    return p;
}

/* Returns the frame that most of them are blocked in, and moves those threads to the front. */
static uint32_t gather_commonest(const nt_inquiry *inquiry, pool *p, size_t *count)
{
    uint32_t commonest = NT_NO_FRAME;
    nt_map counts = {0};
    uint64_t most = 0;

    for (size_t i = 0; i < p->blocked_count; i++) {
        uint32_t frame = nt_link_frame(&inquiry->waits, &p->blocked[i]);
        uint64_t threads = ++*nt_map_at(&counts, frame);

        if (threads > most && frame != NT_NO_FRAME) {
            most = threads;
            commonest = frame;
        }
    }
    nt_map_free(&counts);
    *count = 0;
    for (size_t i = 0; i < p->blocked_count; i++) {
        nt_link link = p->blocked[i];

        if (nt_link_frame(&inquiry->waits, &link) != commonest)
            continue;
        p->blocked[i] = p->blocked[*count];
        p->blocked[(*count)++] = link;
    }
    return commonest;
}

/* Returns how many of the first `count` threads the pool has added, if it is still adding. */
static size_t count_added(const pool *p, size_t count, uint64_t end)
{
    uint64_t newest = 0;
    size_t added = 0;

    for (size_t i = 0; i < count; i++) {
        added += p->blocked[i].thread->first_time > p->since + FIRST_RUSH;
        newest = NT_MAX(newest, p->blocked[i].thread->first_time);
    }
    return added && newest - p->since >= (end - p->since) / 2 ? added : 0;
}

static void examine(nt_inquiry *inquiry)
{
    uint64_t end = inquiry->analysis->last_seen.time;
    pool p = survey(inquiry);
    size_t count, added;
    uint32_t frame = gather_commonest(inquiry, &p, &count);

    added = count_added(&p, count, end);
    /* The newest thread may not have found its work yet. */
    if (count >= LEAST_BLOCKED && added >= LEAST_ADDED &&
        p.workers - p.blocked_count <= 1 + p.workers / 10 &&
        !inquiry->analysis->last_moments.exited) {
        nt_diagnosis *diagnosis = nt_add_hang(inquiry, p.blocked, count, frame, end - p.since);

        diagnosis->text = nt_format(
            "%zu of the thread pool's %zu threads are blocked %s, while more work waits for them",
            count, p.workers, nt_say_place(inquiry, frame));
        nt_cite_link(inquiry, diagnosis, &p.blocked[0]);
        nt_strings_format(&diagnosis->evidence,
                          "the pool added %zu of them in the last %s, and each blocked too", added,
                          nt_show_duration(end - p.since - FIRST_RUSH).text);
    }
    free(p.blocked);
}

const nt_diagnosis_kind nt_starved_pool = {"starved-pool", "starved pool", examine};
