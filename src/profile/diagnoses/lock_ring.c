/* Threads that each wait for a lock that the next one holds. */
#include "inquiry.h"

/* A ring in which one gives up after a time is no deadlock, and most such times are short. */
#define SETTLED NT_SECOND

/* Follows the owners from `first`, and returns how many threads lead back to it, or 0. */
static size_t find_ring(const nt_inquiry *inquiry, const nt_link *first, nt_link *ring)
{
    nt_link link = *first;

    for (size_t count = 0; count < NT_LONGEST_CHAIN && link.thread && link.thread->contended;) {
        ring[count++] = link;
        link = nt_link_of_thread(&inquiry->waits, link.thread->lock_owner);
        if (link.thread == first->thread)
            return count > 1 ? count : 0;
        if (link.thread && link.thread < first->thread)
            break; /* A ring is found only from its first thread, and so once. */
    }
    return 0;
}

static char *describe(nt_inquiry *inquiry, const nt_link *ring, size_t count)
{
    nt_buf text = {0};

    for (size_t i = 0; i < count; i++) {
        const char *waiter = nt_say_thread(inquiry, &ring[i]);
        const char *owner = nt_say_thread(inquiry, &ring[(i + 1) % count]);
        const char *line = nt_say_line(inquiry, nt_link_frame(&inquiry->waits, &ring[i]));

        if (i)
            nt_buf_printf(&text, ", %s%s %s for one that %s holds", i + 1 == count ? "and " : "",
                          waiter, line, owner);
        else
            nt_buf_printf(&text, "thread %s waits %s for a lock that thread %s holds", waiter, line,
                          owner);
    }
    return nt_buf_detach(&text);
}

static void add_ring(nt_inquiry *inquiry, const nt_link *ring, size_t count)
{
    uint64_t age = NT_NEVER;
    uint32_t frame = NT_NO_FRAME;
    nt_diagnosis *diagnosis;

    for (size_t i = 0; i < count; i++) {
        age = NT_MIN(age, inquiry->analysis->profile.window.to - ring[i].thread->lock_since);
        if (frame == NT_NO_FRAME)
            frame = nt_link_frame(&inquiry->waits, &ring[i]);
    }
    if (age < SETTLED && !inquiry->hang_fired)
        return;
    diagnosis = nt_add_hang(inquiry, ring, count, frame, age);
    diagnosis->text = describe(inquiry, ring, count);
    for (size_t i = 0; i < count; i++)
        nt_cite_link(inquiry, diagnosis, &ring[i]);
}

static void examine(nt_inquiry *inquiry)
{
    for (size_t i = 0; i < inquiry->waits.thread_count && !inquiry->analysis->last_moments.exited;
         i++) {
        nt_link ring[NT_LONGEST_CHAIN];
        size_t count = find_ring(inquiry, &inquiry->waits.threads[i], ring);

        if (count)
            add_ring(inquiry, ring, count);
    }
}

const nt_diagnosis_kind nt_lock_ring = {"deadlock", "deadlock", examine};
