#include "ntrace/diagnose/findings.h"

#include <string.h>

#include "graph.h"
#include "ntrace/base/units.h"

/* How long nodes must have been steady. Threads that have not run between two looks are proof. */
#define ANY_TIME UINT64_C(1)
#define A_MOMENT (100 * NT_MILLISECOND)
#define A_WHILE NT_SECOND

typedef struct {
    const nt_inspection *inspection;
    const nt_node *nodes;
    nt_waiters waiters;
    nt_findings findings;
    nt_finding_kind cycle_kind;
    bool *is_deadlocked; /* by node: it is part of a deadlock, or of a candidate for one */
} search;

nt_origin nt_origin_of_node(const nt_inspection *inspection, const nt_node *node)
{
    const nt_frames *frames = &inspection->frames;

    if (!node->stack.depth)
        return NT_ORIGIN_NONE;
    return nt_function_of(frames, node->stack.frames[nt_telling_call(frames, node->stack)])->origin;
}

static uint64_t least_steady(const search *s, const uint32_t *nodes, size_t count)
{
    uint64_t least = UINT64_MAX;

    for (size_t i = 0; i < count; i++)
        least = NT_MIN(least, s->nodes[nodes[i]].steady);
    return least;
}

/* Makes a finding of a candidate that has lasted, and otherwise notes how long that would take. */
static void propose(search *s, nt_finding_kind kind, const uint32_t *nodes, size_t count,
                    uint64_t steady, uint64_t patience)
{
    nt_findings *findings = &s->findings;
    nt_finding finding = {kind, NULL, count};

    if (steady < patience) {
        if (!findings->patience || patience - steady < findings->patience)
            findings->patience = patience - steady;
        findings->is_lasting |= steady > 0;
        return;
    }
    finding.nodes = nt_alloc(count, sizeof(*nodes));
    for (size_t i = 0; i < count; i++) {
        finding.nodes[i] = nodes[i];
        if (!findings->of_node[nodes[i]])
            findings->of_node[nodes[i]] = (uint32_t)findings->count + 1;
    }
    NT_APPEND(findings->items, findings->count, findings->capacity, finding);
}

static bool is_inspected_process(const search *s, uint32_t n)
{
    return s->nodes[n].kind == NT_NODE_PROCESS && s->nodes[n].id == s->inspection->pid;
}

/* Returns whether the inspected process itself is stopped. */
static bool find_stops(search *s)
{
    size_t threads = 0, stopped = 0;
    uint64_t steady = 0;
    bool has_node = false;

    for (uint32_t n = 0; n < s->inspection->count; n++) {
        const nt_node *node = &s->nodes[n];

        if (node->kind == NT_NODE_PROCESS && node->flags & NT_IS_STOPPED) {
            has_node |= is_inspected_process(s, n);
            propose(s, NT_FOUND_STOPPED, &n, 1, node->steady, A_MOMENT);
        } else if (node->kind == NT_NODE_THREAD && !(node->flags & NT_IS_ENDED)) {
            threads++;
            stopped += (node->flags & NT_IS_STOPPED) != 0;
            steady = threads == 1 ? node->steady : NT_MIN(steady, node->steady);
        }
    }
    if (has_node || !threads || stopped < threads)
        return has_node;
    propose(s, NT_FOUND_STOPPED, NULL, 0, steady, A_MOMENT);
    return true;
}

static uint64_t patience_with(const nt_node *node)
{
    if (node->flags & (NT_IS_TIMED | NT_IS_RESTLESS) || node->kind == NT_NODE_SUSPENSION)
        return A_WHILE;
    return node->kind == NT_NODE_AWAIT || node->kind == NT_NODE_PROCESS ? A_MOMENT : ANY_TIME;
}

static void on_cycle(void *context, const uint32_t *nodes, size_t count)
{
    search *s = context;
    uint64_t patience = s->cycle_kind == NT_FOUND_DEADLOCK ? ANY_TIME : A_WHILE;
    bool has_code = false;

    for (size_t i = 0; i < count; i++) {
        if (s->is_deadlocked[nodes[i]])
            return;
        patience = NT_MAX(patience, patience_with(&s->nodes[nodes[i]]));
        has_code |= nt_runs_code(&s->nodes[nodes[i]]);
    }
    if (!has_code) /* of other processes too little is known */
        return;
    for (size_t i = 0; i < count; i++)
        s->is_deadlocked[nodes[i]] = true;
    propose(s, s->cycle_kind, nodes, count, least_steady(s, nodes, count), patience);
}

static void find_cycles(search *s, nt_finding_kind kind, unsigned free_flags)
{
    bool *is_stuck = nt_find_stuck(s->inspection, &s->waiters, free_flags);

    s->cycle_kind = kind;
    nt_find_cycles(s->inspection, is_stuck, on_cycle, s);
    free(is_stuck);
}

/* Once every thread has stopped, it is only a long collection. */
static void find_suspensions(search *s)
{
    for (uint32_t n = 0; n < s->inspection->count; n++) {
        const nt_node *node = &s->nodes[n];
        uint32_t *nodes;

        if (node->kind != NT_NODE_SUSPENSION || !node->edge_count || s->is_deadlocked[n])
            continue;
        nodes = nt_alloc(node->edge_count + 1, sizeof(*nodes));
        nodes[0] = n;
        memcpy(nodes + 1, node->edges, node->edge_count * sizeof(*nodes));
        propose(s, NT_FOUND_SUSPENSION, nodes, node->edge_count + 1, node->steady, A_WHILE);
        free(nodes);
    }
}

/* One of the pool's threads that has no work, and so will not release what it holds. */
static bool is_idle_worker(const search *s, const nt_node *node)
{
    return nt_has_call(s->inspection, node, NT_ROLE_POOL) &&
           !nt_has_call(s->inspection, node, NT_ROLE_POOL_WORK) && !node->edge_count &&
           !(node->flags & (NT_IS_RUNNING | NT_IS_CUT)) &&
           nt_origin_of_node(s->inspection, node) != NT_ORIGIN_APPLICATION;
}

static void find_abandoned_locks(search *s)
{
    for (uint32_t n = 0; n < s->inspection->count; n++) {
        for (size_t i = 0;
             i < s->nodes[n].edge_count && nt_is_lock(&s->nodes[n]) && !s->findings.of_node[n];
             i++) {
            uint32_t pair[] = {n, s->nodes[n].edges[i]};

            if (s->nodes[pair[1]].flags & NT_IS_ENDED)
                propose(s, NT_FOUND_ABANDONED_LOCK, pair, 2, s->nodes[n].steady, A_MOMENT);
            else if (is_idle_worker(s, &s->nodes[pair[1]]))
                propose(s, NT_FOUND_ABANDONED_LOCK, pair, 2, least_steady(s, pair, 2), A_WHILE);
        }
    }
}

size_t nt_count_pool_threads(const nt_inspection *inspection, size_t *blocked)
{
    size_t count = 0;

    *blocked = 0;
    for (size_t n = 0; n < inspection->count; n++) {
        const nt_node *node = &inspection->nodes[n];

        if (node->kind == NT_NODE_THREAD && nt_has_call(inspection, node, NT_ROLE_POOL_WORK)) {
            count++;
            *blocked += !(node->flags & NT_IS_RUNNING);
        }
    }
    return count;
}

/* A queue behind threads that are running is only a load. */
static void find_starved_pool(search *s)
{
    size_t blocked, threads = nt_count_pool_threads(s->inspection, &blocked);

    for (uint32_t n = 0; n < s->inspection->count && 2 * blocked > threads; n++) {
        uint64_t longest = 0;

        if (s->nodes[n].kind != NT_NODE_POOL || *s->nodes[n].label)
            continue;
        for (size_t i = s->waiters.first[n]; i < s->waiters.first[n + 1]; i++)
            longest = NT_MAX(longest, s->nodes[s->waiters.nodes[i]].steady);
        propose(s, NT_FOUND_STARVED_POOL, &n, 1, longest, A_WHILE);
        return;
    }
}

/* Pipes. */

enum {
    IS_READ = 1,
    IS_WRITTEN = 2
};

static unsigned use_of_pipe(const nt_node *node)
{
    return node->kind == NT_NODE_PIPE_READ    ? IS_READ
           : node->kind == NT_NODE_PIPE_WRITE ? IS_WRITTEN
                                              : 0;
}

/* Only the inspected process has the other end, and nothing there is using it. */
static bool is_neglected(const search *s, const nt_map *uses, const nt_node *pipe)
{
    return use_of_pipe(pipe) && nt_map_get(uses, pipe->id) == use_of_pipe(pipe) &&
           pipe->edge_count == 1 && is_inspected_process(s, pipe->edges[0]);
}

/*
 * Goes back from a pipe, through the process that is blocked on it, to the nearest of the user's
 * code that waits for that; or failing that, to any code. `toward` gets each node's next step, plus
 * one. No node is passed twice, even for another pipe.
 */
static uint32_t find_pipe_waiter(const search *s, uint32_t pipe, uint32_t *toward, uint32_t *queue)
{
    uint32_t nearest = NT_NO_NODE;
    size_t count = 0;

    queue[count++] = pipe;
    for (size_t done = 0; done < count; done++) {
        uint32_t n = queue[done];
        const nt_node *node = &s->nodes[n];

        if (nt_runs_code(node) && nt_origin_of_node(s->inspection, node) == NT_ORIGIN_APPLICATION)
            return n;
        if (nt_runs_code(node) && nearest == NT_NO_NODE)
            nearest = n;
        if (node->kind == NT_NODE_THREAD)
            continue;
        for (size_t i = s->waiters.first[n]; i < s->waiters.first[n + 1]; i++) {
            uint32_t waiter = s->waiters.nodes[i];

            if (toward[waiter] || waiter == pipe || s->nodes[waiter].flags & NT_IS_RUNNING ||
                (n == pipe && s->nodes[waiter].kind != NT_NODE_PROCESS))
                continue;
            toward[waiter] = n + 1;
            queue[count++] = waiter;
        }
    }
    return nearest;
}

static void propose_pipe(search *s, const uint32_t *path, size_t count)
{
    bool is_full = s->nodes[path[count - 1]].kind == NT_NODE_PIPE_WRITE, awaits_exit = false;

    for (size_t i = 0; i < count; i++)
        awaits_exit |= s->nodes[path[i]].kind == NT_NODE_CHILD;
    /* A child that stirs is being served, and one that waits for requests may just be idle. */
    if (s->nodes[path[count - 2]].flags & NT_IS_RESTLESS || (!is_full && !awaits_exit))
        return;
    propose(s, is_full ? NT_FOUND_FULL_PIPE : NT_FOUND_OPEN_PIPE, path, count,
            least_steady(s, path, count), A_WHILE);
}

static void find_pipes(search *s)
{
    size_t count = s->inspection->count;
    uint32_t *toward = nt_alloc(count, sizeof(*toward)), *path = nt_alloc(count, sizeof(*path));
    nt_map uses = {0};

    for (size_t n = 0; n < count; n++)
        if (use_of_pipe(&s->nodes[n]))
            *nt_map_at(&uses, s->nodes[n].id) |= use_of_pipe(&s->nodes[n]);
    for (uint32_t pipe = 0; pipe < count; pipe++) {
        size_t length = 0;
        uint32_t at;

        if (!is_neglected(s, &uses, &s->nodes[pipe]) ||
            (at = find_pipe_waiter(s, pipe, toward, path)) == NT_NO_NODE)
            continue;
        for (; at != pipe; at = toward[at] - 1)
            path[length++] = at;
        path[length++] = pipe;
        propose_pipe(s, path, length);
    }
    nt_map_free(&uses);
    free(toward);
    free(path);
}

nt_findings nt_findings_of(const nt_inspection *inspection)
{
    search s = {inspection, inspection->nodes, nt_waiters_of(inspection)};
    bool is_stopped;

    s.findings.of_node = nt_alloc(inspection->count, sizeof(*s.findings.of_node));
    s.is_deadlocked = nt_alloc(inspection->count, sizeof(*s.is_deadlocked));
    is_stopped = find_stops(&s);
    find_cycles(&s, NT_FOUND_DEADLOCK, NT_IS_RUNNING | NT_IS_TIMED);
    find_abandoned_locks(&s);
    /* These would pass by themselves, if only the process ran. */
    if (!is_stopped) {
        find_suspensions(&s);
        find_starved_pool(&s);
        if (!(inspection->gaps & (NT_LACKS_AWAITS | NT_LACKS_SOME_AWAITS | NT_LACKS_STACKS)))
            find_pipes(&s);
        find_cycles(&s, NT_FOUND_TIMED_CYCLE, NT_IS_RUNNING);
    }
    nt_waiters_free(&s.waiters);
    free(s.is_deadlocked);
    return s.findings;
}

bool nt_stops_all(const nt_inspection *inspection, const nt_finding *finding)
{
    return finding->kind == NT_FOUND_STOPPED &&
           (!finding->count || inspection->nodes[*finding->nodes].id == inspection->pid);
}

bool *nt_held_up_by(const nt_inspection *inspection, const nt_finding *finding)
{
    bool *is_held_up = nt_alloc(inspection->count, sizeof(*is_held_up));
    uint32_t *queue = nt_alloc(inspection->count + finding->count, sizeof(*queue));
    nt_waiters waiters = nt_waiters_of(inspection);
    bool stops_all = nt_stops_all(inspection, finding);
    size_t count = 0;

    for (size_t n = 0; n < inspection->count; n++)
        is_held_up[n] = stops_all;
    for (; count < finding->count; count++)
        is_held_up[queue[count] = finding->nodes[count]] = true;
    while (count) {
        uint32_t n = queue[--count];

        for (size_t i = waiters.first[n]; i < waiters.first[n + 1]; i++)
            if (!is_held_up[waiters.nodes[i]])
                is_held_up[queue[count++] = waiters.nodes[i]] = true;
    }
    nt_waiters_free(&waiters);
    free(queue);
    return is_held_up;
}

void nt_findings_free(nt_findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        free(findings->items[i].nodes);
    free(findings->items);
    free(findings->of_node);
    *findings = (nt_findings){0};
}
