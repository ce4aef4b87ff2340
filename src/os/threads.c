#include "ntrace/os/threads.h"

#include <string.h>

#include "native_threads.h"
#include "ntrace/base/map.h"
#include "ntrace/base/units.h"

/*
 * Reading a thread costs some microseconds, so all are read only when that would explain this much
 * time for each of them.
 */
#define WORTH_A_SCAN (20 * NT_MILLISECOND / 1000)

/* A process's clock that is this far behind its threads' cannot be trusted, as under Wine. */
#define MOST_LAG (100 * NT_MILLISECOND)

/* A thread counts as idle once it has not run for this many readings. */
#define IDLE_AFTER 8

#define ENDED_THREADS_NAME "ended threads"

typedef struct {
    uint64_t id, inner_id;
    uint64_t total, kernel, queued; /* nanoseconds reported so far */
    char *name;                     /* as last reported; NULL until it has been read */
    nt_io io;                       /* reported so far */
    unsigned idle_readings;
} thread;

struct nt_thread_clocks {
    uv_pid_t pid;
    thread *threads;
    size_t count;
    uint64_t explained; /* the process's clock, as far as it has been reported */
    bool reads_io, has_ended_threads;
};

typedef struct {
    nt_thread_usage_cb *report; /* NULL for the first reading, from which time counts */
    void *context;
} listener;

static nt_io read_new_io(uv_pid_t pid, thread *t)
{
    nt_io before = t->io;

    nt_read_thread_io(pid, t->id, &t->io);
    return (nt_io){t->io.read - NT_MIN(before.read, t->io.read),
                   t->io.written - NT_MIN(before.written, t->io.written)};
}

static void read_thread(nt_thread_clocks *clocks, thread *t, listener to)
{
    nt_thread_reading now = {0};
    nt_thread_usage usage = {t->inner_id};
    uint64_t ran;

    if (!nt_read_thread(clocks->pid, t->id, t->name ? &t->total : NULL, &now)) {
        t->idle_readings += t->idle_readings < IDLE_AFTER;
        return;
    }
    if (now.total < t->total) /* a new thread has the old one's id */
        t->total = t->kernel = t->queued = 0;
    /* The kernel's part can move in larger steps than the total, so it may have to catch up. */
    ran = now.total - t->total;
    usage.kernel = NT_MIN(ran, now.kernel - NT_MIN(now.kernel, t->kernel));
    usage.user = ran - usage.kernel;
    usage.queued = now.queued - NT_MIN(now.queued, t->queued);
    t->queued += usage.queued;
    t->total += ran;
    t->kernel += usage.kernel;
    t->idle_readings = 0;
    if (clocks->reads_io)
        usage.io = read_new_io(clocks->pid, t);
    clocks->explained += ran;
    if (!to.report) {
        free(now.name);
        return;
    }
    if (*now.name && (!t->name || strcmp(t->name, now.name) != 0))
        usage.new_name = now.name;
    free(t->name);
    t->name = now.name;
    if (ran || usage.new_name)
        to.report(to.context, &usage);
}

static void forget_threads(nt_thread_clocks *clocks)
{
    for (size_t i = 0; i < clocks->count; i++)
        free(clocks->threads[i].name);
    free(clocks->threads);
}

/* Adds the new threads, and drops those that have ended. False if the process cannot be read. */
static bool list_threads(nt_thread_clocks *clocks)
{
    uint64_t *ids;
    size_t count = nt_list_threads(clocks->pid, &ids);
    nt_map places = {0};
    thread *threads;

    if (!count) {
        free(ids);
        return false;
    }
    threads = nt_alloc(count, sizeof(*threads));
    for (size_t i = 0; i < clocks->count; i++)
        *nt_map_at(&places, clocks->threads[i].id) = i + 1;
    for (size_t i = 0; i < count; i++) {
        size_t place = (size_t)nt_map_get(&places, ids[i]);

        if (place) {
            threads[i] = clocks->threads[place - 1];
            clocks->threads[place - 1].name = NULL;
        } else {
            threads[i] = (thread){ids[i], nt_inner_thread_id(ids[i])};
        }
    }
    forget_threads(clocks);
    clocks->threads = threads;
    clocks->count = count;
    nt_map_free(&places);
    free(ids);
    return true;
}

nt_thread_clocks *nt_thread_clocks_new(uv_pid_t pid, bool reads_io)
{
    nt_thread_clocks *clocks = nt_alloc(1, sizeof(*clocks));

    clocks->pid = pid;
    clocks->reads_io = reads_io;
    list_threads(clocks);
    for (size_t i = 0; i < clocks->count; i++)
        read_thread(clocks, &clocks->threads[i], (listener){0});
    clocks->explained = nt_read_process_clock(pid);
    return clocks;
}

bool nt_thread_clocks_read(nt_thread_clocks *clocks, bool every_thread, nt_thread_usage_cb *report,
                           void *context)
{
    /* This comes first, so that what a thread runs meanwhile is not taken for another's. */
    uint64_t process = nt_read_process_clock(clocks->pid);
    listener to = {report, context};

    if (process && process + MOST_LAG > clocks->explained && !every_thread) {
        for (size_t i = 0; i < clocks->count; i++)
            if (clocks->threads[i].idle_readings < IDLE_AFTER)
                read_thread(clocks, &clocks->threads[i], to);
        if (process <= clocks->explained + clocks->count * WORTH_A_SCAN)
            return true;
    }
    if (!list_threads(clocks))
        return false;
    for (size_t i = 0; i < clocks->count; i++)
        read_thread(clocks, &clocks->threads[i], to);
    if (process > clocks->explained) {
        report(context, &(nt_thread_usage){
                            NT_ENDED_THREADS, process - clocks->explained,
                            .new_name = clocks->has_ended_threads ? NULL : ENDED_THREADS_NAME});
        clocks->has_ended_threads = true;
        clocks->explained = process;
    }
    return true;
}

void nt_thread_clocks_repeat_names(const nt_thread_clocks *clocks, nt_thread_usage_cb *report,
                                   void *context)
{
    for (size_t i = 0; i < clocks->count; i++) {
        const thread *t = &clocks->threads[i];

        if (t->name && *t->name)
            report(context, &(nt_thread_usage){t->inner_id, .new_name = t->name});
    }
    if (clocks->has_ended_threads)
        report(context, &(nt_thread_usage){NT_ENDED_THREADS, .new_name = ENDED_THREADS_NAME});
}

void nt_thread_clocks_free(nt_thread_clocks *clocks)
{
    if (!clocks)
        return;
    forget_threads(clocks);
    free(clocks);
}

bool nt_process_has_thread(uv_pid_t pid, uint64_t inner_id)
{
    uint64_t *ids;
    size_t count = nt_list_threads(pid, &ids), at = 0;

    while (at < count && nt_inner_thread_id(ids[at]) != inner_id)
        at++;
    free(ids);
    return at < count;
}
