#include "ntrace/diagnose/sampled.h"

#include <string.h>

#include "ntrace/base/units.h"

/* The pool starts as many threads as there are cores at once, which says nothing. */
#define FIRST_RUSH NT_SECOND

enum {
    LEAST_ADDED = 2
};

typedef struct {
    const nt_analysis *analysis;
    const nt_frames *frames;
    nt_inspection *inspection;
    nt_map threads, tasks; /* by id: the node, plus one */
    uint32_t first_await;  /* the others follow it; NT_NO_NODE if they are not known */
} builder;

static uint32_t node_in(const nt_map *nodes, uint64_t id)
{
    return (uint32_t)nt_map_get(nodes, id) - 1;
}

static uint64_t age_of(const builder *b, uint64_t since)
{
    uint64_t end = b->analysis->profile.window.to;

    return end - NT_MIN(since, end);
}

/* A sample tells only whether a thread was in managed code. In native code, its clock must tell. */
static bool is_running(const builder *b, const nt_thread_state *seen)
{
    return seen->running ||
           (seen->is_busy && !seen->contended &&
            nt_find_wait(b->frames, seen->stack, NT_ROLE_SLEEPS | NT_ROLE_LOCK) == NT_NO_CALL);
}

static void add_thread(builder *b, uint32_t index)
{
    const nt_thread_state *seen = &b->analysis->last_seen.threads[index];
    const nt_thread *thread = &b->analysis->profile.threads[index];
    uint32_t *calls = nt_alloc(seen->stack.depth, sizeof(*calls));
    nt_node node = {NT_NODE_THREAD, NT_IS_MANAGED, thread->id, .label = thread->name, {calls}};

    for (size_t i = 0; i < seen->stack.depth; i++) {
        if (strcmp(nt_function_of(b->frames, seen->stack.frames[i])->name, NT_CUT_STACK) == 0)
            node.flags |= NT_IS_CUT;
        else
            calls[node.stack.depth++] =
                nt_frame_copy(&b->inspection->frames, b->frames, seen->stack.frames[i]);
    }
    node.flags |= is_running(b, seen) ? NT_IS_RUNNING : 0U;
    node.flags |= nt_is_main_thread(&b->analysis->profile, index) ? NT_IS_MAIN : 0U;
    if (seen->contended)
        node.steady = age_of(b, seen->lock_since);
    *nt_map_at(&b->threads, node.id) = nt_node_add(b->inspection, node) + UINT64_C(1);
    free(calls);
}

/* All seem pending if their ends were not recorded, and any may have ended among dropped events. */
static void add_awaits(builder *b)
{
    const nt_await_stats *awaits = &b->analysis->stats.awaits;

    if (!awaits->finished || awaits->pending > NT_MOST_NODES || nt_has_holes(&b->analysis->reading))
        return;
    b->first_await = (uint32_t)b->inspection->count;
    b->inspection->gaps ^= NT_LACKS_AWAITS | NT_LACKS_SOME_AWAITS;
    for (size_t i = 0; i < awaits->pending; i++) {
        const nt_pending_await *await = &awaits->open[i];
        uint32_t frame = nt_frame_copy(&b->inspection->frames, b->frames, await->place->frame);
        uint32_t n = nt_node_add(b->inspection,
                                 (nt_node){NT_NODE_AWAIT, .id = await->waiter, .stack = {&frame, 1},
                                           .steady = age_of(b, await->since)});

        if (await->waiter)
            *nt_map_at(&b->tasks, await->waiter) = n + UINT64_C(1);
    }
    for (uint32_t i = 0; i < awaits->pending; i++)
        nt_edge_add(b->inspection, b->first_await + i, node_in(&b->tasks, awaits->open[i].task));
}

/* No event says whether a wait has a time limit. Most limits are short, so it must have lasted. */
static void add_wait(builder *b, const nt_thread_state *seen)
{
    uint32_t thread = node_in(&b->threads, nt_thread_id(b->analysis, seen)), lock;
    uint64_t age = age_of(b, seen->lock_since);

    if (seen->contended) {
        lock = nt_node_add(b->inspection,
                           (nt_node){NT_NODE_MONITOR, .steady = age < NT_SECOND ? 0 : age});
        nt_edge_add(b->inspection, thread, lock);
        nt_edge_add(b->inspection, lock, node_in(&b->threads, seen->lock_owner));
    } else if (!seen->running && nt_find_wait(b->frames, seen->stack, NT_ROLE_TASK) != NT_NO_CALL) {
        nt_edge_add(b->inspection, thread, node_in(&b->tasks, seen->task));
    }
}

/* A test that is known only by an await is as doubtful as that. */
static void add_test(builder *b, const nt_test *test)
{
    uint32_t n;

    if (test->await && b->first_await == NT_NO_NODE &&
        b->analysis->tests.source == NT_TESTS_BY_STACKS)
        return;
    n = nt_node_add(b->inspection,
                    (nt_node){NT_NODE_TEST, .label = test->name, .steady = test->duration});

    if (test->thread)
        nt_edge_add(b->inspection, n,
                    node_in(&b->threads, nt_thread_id(b->analysis, test->thread)));
    else if (test->await && b->first_await != NT_NO_NODE)
        nt_edge_add(b->inspection, n,
                    b->first_await + (uint32_t)(test->await - b->analysis->stats.awaits.open));
}

static bool blocks_pool(const builder *b, const nt_thread_state *seen)
{
    for (size_t at = 0; seen->at_end && !is_running(b, seen) && at < seen->stack.depth; at++)
        if (nt_has_role(b->frames, seen->stack.frames[at], NT_ROLE_POOL_WORK))
            return true;
    return false;
}

/* No trace shows the pool's queue, but only work that waits there makes the pool add threads. */
static void add_queue(builder *b)
{
    const nt_last_seen *last = &b->analysis->last_seen;
    uint64_t since = last->time, newest = 0;
    size_t added = 0;
    uint32_t work;

    for (size_t i = 0; i < last->count; i++)
        if (blocks_pool(b, &last->threads[i]))
            since = NT_MIN(since, last->threads[i].since);
    for (size_t i = 0; i < last->count; i++) {
        if (last->threads[i].first_time > since + FIRST_RUSH && blocks_pool(b, &last->threads[i])) {
            newest = NT_MAX(newest, last->threads[i].first_time);
            added++;
        }
    }
    if (added < LEAST_ADDED || newest - since < (last->time - since) / 2)
        return;
    work = nt_node_add(b->inspection, (nt_node){NT_NODE_TASK, .steady = age_of(b, since)});
    nt_edge_add(b->inspection, work, nt_node_add(b->inspection, (nt_node){NT_NODE_POOL}));
}

void nt_inspection_of_trace(const nt_analysis *analysis, nt_inspection *inspection)
{
    const nt_last_seen *last = &analysis->last_seen;
    const nt_process *process = analysis->profile.processes;
    builder b = {analysis, &analysis->profile.frames, inspection, .first_await = NT_NO_NODE};

    inspection->pid = process->pid;
    inspection->runtime = nt_strdup(process->runtime);
    inspection->gaps = NT_LACKS_OWNERS | NT_LACKS_AWAITS | NT_LACKS_OUTSIDE;
    inspection->frames.is_service = b.frames->is_service;
    for (uint32_t i = 0; i < last->count; i++)
        if (last->threads[i].at_end && last->threads[i].stack.depth)
            add_thread(&b, i);
    add_awaits(&b);
    for (size_t i = 0; i < last->count; i++)
        if (last->threads[i].at_end && last->threads[i].stack.depth)
            add_wait(&b, &last->threads[i]);
    for (size_t i = 0; i < analysis->tests.running.count; i++)
        add_test(&b, &analysis->tests.running.items[i]);
    add_queue(&b);
    nt_map_free(&b.threads);
    nt_map_free(&b.tasks);
}
