#include "ntrace/diagnose/causes.h"

#include <string.h>

#include "graph.h"
#include "ntrace/base/units.h"
#include "ntrace/profile/tests.h"

enum {
    MOST_CAUSES = 32,
    STALLED_PART = 4 /* A case that lost a quarter of its time was stalled. */
};

/* Values of `doubt`. */
enum {
    PROVED,
    AT_WORK,
    WAITS,
    WAITS_IN_TURN, /* for something that another case may hold */
    NOT_KNOWN
};

uint32_t nt_users_frame(const nt_inspection *inspection, const nt_node *node)
{
    if (nt_origin_of_node(inspection, node) != NT_ORIGIN_APPLICATION)
        return NT_NO_FRAME;
    return node->stack.frames[nt_telling_call(&inspection->frames, node->stack)];
}

static bool runs_users_code(const nt_inspection *inspection, const nt_node *node)
{
    uint32_t frame = nt_runs_code(node) ? nt_users_frame(inspection, node) : NT_NO_FRAME;

    return frame != NT_NO_FRAME && !nt_has_role(&inspection->frames, frame, NT_ROLE_AWAITS_MAIN);
}

static bool is_busy(const nt_node *node)
{
    return node->kind == NT_NODE_THREAD && node->flags & NT_IS_RUNNING && !node->edge_count;
}

static bool starts_watcher(const nt_inspection *inspection, const nt_node *node)
{
    return node->kind == NT_NODE_THREAD && nt_has_call(inspection, node, NT_ROLE_WATCHER);
}

/* What lies beyond such a node is not the waiter's own work, and others may wait for it too. */
static bool is_shared(const nt_node *node)
{
    if (node->kind == NT_NODE_POOL)
        return true;
    return node->edge_count &&
           (nt_is_lock(node) || node->kind == NT_NODE_TYPE_START || node->kind == NT_NODE_PROMISE ||
            node->kind == NT_NODE_CONTEXT || node->kind == NT_NODE_SUSPENSION);
}

/* Following one root. */

/* As the end of a path, from the least telling on. A delay often only limits another wait. */
typedef enum {
    NO_END,
    DELAY,
    ENDLESS_DELAY,
    OTHER_WAIT,
    RUNS,
    WALKS_TREE,
    FOUND
} end_rank;

static end_rank rank_of(const nt_inspection *inspection, const nt_findings *findings, uint32_t n)
{
    const nt_node *node = &inspection->nodes[n];

    if (findings->of_node[n])
        return FOUND;
    if (starts_watcher(inspection, node))
        return WALKS_TREE;
    if (node->edge_count)
        return NO_END;
    if (node->kind == NT_NODE_TIMER || node->kind == NT_NODE_FOREVER)
        return node->kind == NT_NODE_TIMER ? DELAY : ENDLESS_DELAY;
    return is_busy(node) ? RUNS : OTHER_WAIT;
}

/* Of ends that rank alike it takes the steadiest. A cycle that has none ends at its last node. */
static void find_path(nt_cause *cause, const nt_inspection *inspection, const nt_findings *findings,
                      uint32_t root)
{
    const nt_node *nodes = inspection->nodes;
    uint32_t *queue = nt_alloc(inspection->count, sizeof(*queue));
    uint32_t *before = nt_alloc(inspection->count, sizeof(*before)); /* plus one */
    uint32_t end = root;
    end_rank best = NO_END;
    size_t count = 0;

    before[queue[count++] = root] = root + 1;
    for (size_t done = 0; done < count; done++) {
        uint32_t n = queue[done];
        end_rank rank = rank_of(inspection, findings, n);

        if (rank > best || (rank == best && (!rank || nodes[n].steady > nodes[end].steady))) {
            best = rank;
            end = n;
        }
        for (size_t i = 0; i < nodes[n].edge_count && !rank; i++)
            if (!before[nodes[n].edges[i]])
                before[queue[count++] = nodes[n].edges[i]] = n + 1;
    }
    cause->length = 1;
    for (uint32_t n = end; n != root; n = before[n] - 1)
        cause->length++;
    cause->path = nt_alloc(cause->length, sizeof(*cause->path));
    for (size_t at = cause->length; at--; end = before[end] - 1)
        cause->path[at] = end;
    free(queue);
    free(before);
}

static void find_places(nt_cause *cause, const nt_inspection *inspection)
{
    bool has_users = false, has_crossed = false, has_handover = false;

    for (size_t at = 0; at < cause->length; at++) {
        const nt_node *node = &inspection->nodes[cause->path[at]];

        has_crossed |= has_users && (is_shared(node) || node->kind == NT_NODE_EXIT_HANDLERS);
        if (runs_users_code(inspection, node)) {
            cause->handover = has_crossed ? cause->place : cause->handover;
            has_handover |= has_crossed;
            has_crossed = false;
            has_users = true;
            cause->place = at;
        } else if (!has_users && nt_runs_code(node)) {
            cause->place = at;
        }
    }
    if (!has_handover)
        cause->handover = cause->place;
}

static nt_cause_kind kind_of(const nt_cause *cause, const nt_inspection *inspection)
{
    const nt_node *nodes = inspection->nodes, *end = &nodes[cause->path[cause->length - 1]];
    const nt_node *place = &nodes[cause->path[cause->place]];
    bool has_child = false, is_served = inspection->frames.is_service;

    if (starts_watcher(inspection, end))
        return NT_CAUSE_WATCHER;
    for (size_t at = 0; at < cause->length; at++) {
        const nt_node *node = &nodes[cause->path[at]];

        if (nt_holds_up_exit(node))
            return NT_CAUSE_SHUTDOWN;
        has_child |= node->kind == NT_NODE_CHILD ||
                     (node->kind == NT_NODE_PROCESS && node->id != inspection->pid) ||
                     nt_find_wait(&inspection->frames, node->stack, NT_ROLE_CHILD) != NT_NO_CALL;
        is_served |= node->kind == NT_NODE_AWAIT && nt_has_call(inspection, node, NT_ROLE_SLEEPS);
    }
    /* A test runner's own threads always wait, and so does the Main of a service. */
    if (!nt_runs_code(place) ||
        (!nt_is_case(&nodes[*cause->path]) && (is_served || !runs_users_code(inspection, place))))
        return NT_CAUSE_UNKNOWN;
    if (has_child)
        return NT_CAUSE_CHILD;
    if (is_busy(end))
        return NT_CAUSE_BUSY;
    return place->kind == NT_NODE_THREAD ? NT_CAUSE_BLOCKED : NT_CAUSE_AWAIT;
}

static unsigned doubt_of(nt_cause_kind kind, const nt_node *end)
{
    if (kind == NT_CAUSE_UNKNOWN)
        return NOT_KNOWN;
    if (kind < NT_CAUSE_BLOCKED)
        return kind <= NT_CAUSE_WATCHER ? PROVED : AT_WORK;
    return nt_is_lock(end) || end->kind == NT_NODE_SEMAPHORE || end->kind == NT_NODE_POOL ||
                   end->kind == NT_NODE_CONTEXT || end->kind == NT_NODE_CONNECTION ||
                   end->kind == NT_NODE_SOCKET_ACCEPT
               ? WAITS_IN_TURN
               : WAITS;
}

static bool is_signal(const nt_node *end)
{
    return end->kind == NT_NODE_SEMAPHORE || end->kind == NT_NODE_EVENT ||
           end->kind == NT_NODE_PULSE || end->kind == NT_NODE_PROMISE ||
           end->kind == NT_NODE_CHANNEL_READ || end->kind == NT_NODE_CHANNEL_WRITE;
}

bool nt_runs_code_of(const nt_inspection *inspection, const nt_node *node, const char *label)
{
    char *test = nt_test_of(label);
    size_t depth = nt_own_calls(&inspection->frames, node->stack).depth;
    bool found = false;

    for (size_t at = 0; *test && at < depth && !found; at++)
        found =
            nt_is_of_test(nt_function_of(&inspection->frames, node->stack.frames[at])->brief, test);
    free(test);
    return found;
}

static bool is_in_a_test(const nt_inspection *inspection, const nt_node *node)
{
    for (size_t at = 0; at < node->stack.depth; at++)
        if (nt_function_of(&inspection->frames, node->stack.frames[at])->test)
            return true;
    return false;
}

/* Keeps a candidate only while all of them are at one line. Returns false once they are not. */
static bool keep_if_alone(const nt_inspection *inspection, uint32_t n, uint32_t *found)
{
    uint32_t frame = nt_users_frame(inspection, &inspection->nodes[n]);
    bool is_alone =
        *found == NT_NO_NODE || nt_users_frame(inspection, &inspection->nodes[*found]) == frame;

    if (frame == NT_NO_FRAME || is_in_a_test(inspection, &inspection->nodes[n]))
        return true;
    *found = is_alone ? n : NT_NO_NODE;
    return is_alone;
}

static uint32_t find_beside(const nt_inspection *inspection, nt_node_kind kind)
{
    uint32_t found = NT_NO_NODE;

    for (uint32_t n = 0; n < inspection->count; n++) {
        const nt_node *node = &inspection->nodes[n];

        if (node->kind == kind && (kind != NT_NODE_THREAD || (is_busy(node) && node->steady)) &&
            !keep_if_alone(inspection, n, &found))
            break;
    }
    return found;
}

nt_cause nt_cause_of(const nt_inspection *inspection, const nt_findings *findings, uint32_t root)
{
    nt_cause cause = {.blamed = nt_is_case(&inspection->nodes[root]) ? root : NT_NO_NODE,
                      .beside = NT_NO_NODE};
    uint32_t end;

    find_path(&cause, inspection, findings, root);
    find_places(&cause, inspection);
    end = cause.path[cause.length - 1];
    if (findings->of_node[end])
        cause.finding = findings->of_node[end] - 1;
    else
        cause.kind = kind_of(&cause, inspection);
    cause.doubt = doubt_of(cause.kind, &inspection->nodes[end]);
    cause.awaits_signal = cause.kind != NT_CAUSE_FINDING && is_signal(&inspection->nodes[end]);
    if (!cause.awaits_signal)
        return cause;
    cause.beside = find_beside(inspection, NT_NODE_FAULT);
    if (cause.beside == NT_NO_NODE)
        cause.beside = find_beside(inspection, NT_NODE_THREAD);
    return cause;
}

void nt_cause_free(nt_cause *cause)
{
    free(cause->path);
}

uint32_t nt_exiting_case(const nt_inspection *inspection, const nt_findings *findings)
{
    for (uint32_t n = 0, tried = 0; n < inspection->count && tried < MOST_CAUSES; n++) {
        nt_cause cause;

        if (!nt_is_case(&inspection->nodes[n]))
            continue;
        tried++;
        cause = nt_cause_of(inspection, findings, n);
        nt_cause_free(&cause);
        if (cause.kind == NT_CAUSE_SHUTDOWN)
            return n;
    }
    return NT_NO_NODE;
}

uint32_t nt_program_of(const nt_inspection *inspection)
{
    uint32_t found = NT_NO_NODE;
    unsigned best = 0;

    for (uint32_t n = 0; n < inspection->count; n++) {
        const nt_node *node = &inspection->nodes[n];
        unsigned score = 0;

        if (!nt_runs_code(node))
            continue;
        /* Only on Linux does its id tell the main thread, and an async Main may be on any. */
        if (node->edge_count && nt_holds_up_exit(&inspection->nodes[*node->edges]))
            score = 4;
        else if (nt_has_call(inspection, node, NT_ROLE_MAIN | NT_ROLE_ASYNC_MAIN))
            score = runs_users_code(inspection, node) ? 3 : 2;
        else if (node->flags & NT_IS_MAIN)
            score = 1;
        if (score > best || (score && score == best && node->flags & NT_IS_MAIN)) {
            best = score;
            found = n;
        }
    }
    return found;
}

/* The user's line at which one of the pool's threads is blocked, or NT_NO_FRAME. */
static uint32_t hogged_at(const nt_inspection *inspection, const nt_node *node)
{
    if (node->kind != NT_NODE_THREAD || node->flags & NT_IS_RUNNING ||
        !nt_has_call(inspection, node, NT_ROLE_POOL_WORK))
        return NT_NO_FRAME;
    return nt_users_frame(inspection, node);
}

uint32_t nt_pool_hog(const nt_inspection *inspection)
{
    uint32_t found = NT_NO_NODE;
    nt_map counts = {0};
    uint64_t most = 0;

    for (uint32_t n = 0; n < inspection->count; n++) {
        uint32_t frame = hogged_at(inspection, &inspection->nodes[n]);

        if (frame != NT_NO_FRAME && ++*nt_map_at(&counts, frame) > most) {
            most++;
            found = n;
        }
    }
    nt_map_free(&counts);
    return found;
}

/* Blame. */

/* How a node has to do with a cause. */
typedef enum {
    APART,
    BEHIND,
    OWNS /* the cause is part of its own work */
} relation;

typedef struct {
    const nt_inspection *inspection;
    const nt_findings *findings;
    nt_suspicion suspicion;
    nt_waiters waiters;
    nt_causes causes;
    bool *is_explained; /* by node */
    unsigned least_doubt;

    /* Of one cause. */
    relation *relations; /* by node */
    uint32_t *queue;     /* of those that are not APART */
    size_t count;
} search;

static bool is_running_case(const nt_node *node)
{
    return nt_is_case(node) && !(node->flags & NT_IS_FAILED);
}

static bool has_hung(const search *s, const nt_node *node)
{
    return is_running_case(node) && node->steady >= s->suspicion.age;
}

static void relate(search *s, uint32_t n, relation how)
{
    if (s->relations[n])
        return;
    s->relations[n] = is_shared(&s->inspection->nodes[n]) ? BEHIND : how;
    s->queue[s->count++] = n;
}

static void spread(search *s, relation how)
{
    for (size_t done = 0; done < s->count; done++) {
        uint32_t n = s->queue[done];

        if (s->relations[n] < how)
            continue;
        for (size_t i = s->waiters.first[n]; i < s->waiters.first[n + 1]; i++)
            relate(s, s->waiters.nodes[i], how);
    }
}

/* Goes back from the nodes that have been related. `holds_all` is for a cause that stops all. */
static void find_related(search *s, bool holds_all)
{
    const nt_node *nodes = s->inspection->nodes;
    size_t culprits = NT_MIN(s->count, MOST_CAUSES);

    for (uint32_t n = 0; n < s->inspection->count; n++)
        for (size_t i = 0; i < culprits && is_running_case(&nodes[n]); i++)
            if (nt_runs_code_of(s->inspection, &nodes[s->queue[i]], nodes[n].label))
                relate(s, n, OWNS);
    spread(s, OWNS);
    spread(s, BEHIND);
    for (uint32_t n = 0; holds_all && n < s->inspection->count; n++)
        relate(s, n, BEHIND);
}

/*
 * Of the cases that own the cause, the oldest stands for all. One that is only behind it is named
 * if no other is. Returns whether any case is related.
 */
static bool blame(search *s, uint32_t *blamed)
{
    const nt_node *nodes = s->inspection->nodes;
    unsigned best = 0, rivals = 0;

    *blamed = NT_NO_NODE;
    for (size_t i = 0; i < s->count; i++) {
        uint32_t n = s->queue[i];
        unsigned score = s->relations[n] == OWNS ? 3 : has_hung(s, &nodes[n]) ? 2 : 1;

        s->relations[n] = APART;
        s->is_explained[n] = true;
        if (!is_running_case(&nodes[n]) || score < best)
            continue;
        rivals = score == best && score < 3 ? rivals + 1 : 0;
        if (score > best || nodes[n].steady > nodes[*blamed].steady)
            *blamed = n;
        best = score;
    }
    s->count = 0;
    *blamed = rivals ? NT_NO_NODE : *blamed;
    return best > 0;
}

/* A cause that no case waits for, such as an earlier test's deadlock, excuses none. */
static void add_cause(search *s, nt_cause cause, bool excuses_others)
{
    if (excuses_others)
        s->least_doubt = NT_MIN(s->least_doubt, cause.doubt);
    NT_APPEND(s->causes.items, s->causes.count, s->causes.capacity, cause);
}

static void add_finding(search *s, size_t index)
{
    const nt_inspection *inspection = s->inspection;
    const nt_finding *finding = &s->findings->items[index];
    nt_finding_kind kind = finding->kind;
    uint32_t hog = kind == NT_FOUND_STARVED_POOL ? nt_pool_hog(inspection) : NT_NO_NODE;
    nt_cause cause = {NT_CAUSE_FINDING, index, PROVED, .beside = NT_NO_NODE};
    bool is_related;

    if (s->suspicion.is_stale && kind != NT_FOUND_DEADLOCK && kind != NT_FOUND_ABANDONED_LOCK)
        return;
    for (size_t i = 0; i < finding->count; i++)
        if (s->findings->of_node[finding->nodes[i]] <= index)
            return; /* It is another view of an earlier one. */
    for (size_t i = 0; i < finding->count; i++)
        relate(s, finding->nodes[i], OWNS);
    for (uint32_t n = 0; hog != NT_NO_NODE && n < inspection->count; n++)
        if (hogged_at(inspection, &inspection->nodes[n]) ==
            hogged_at(inspection, &inspection->nodes[hog]))
            relate(s, n, OWNS);
    find_related(s, kind == NT_FOUND_STARVED_POOL || kind == NT_FOUND_SUSPENSION ||
                        nt_stops_all(inspection, finding));
    is_related = blame(s, &cause.blamed);
    add_cause(s, cause, is_related);
}

static void add_root(search *s, uint32_t root)
{
    nt_cause cause = nt_cause_of(s->inspection, s->findings, root);
    uint32_t end = cause.path[cause.length - 1], blamed;
    bool is_related;

    if (cause.kind == NT_CAUSE_FINDING) {
        nt_cause_free(&cause);
        return;
    }
    relate(s, end, OWNS);
    find_related(s, false);
    is_related = blame(s, &blamed);
    if (blamed != NT_NO_NODE && blamed != root) {
        nt_cause own = nt_cause_of(s->inspection, s->findings, blamed);
        bool is_same = own.path[own.length - 1] == end;

        nt_cause_free(is_same ? &cause : &own);
        cause = is_same ? own : cause;
    }
    cause.blamed = blamed;
    add_cause(s, cause, is_related);
}

static uint32_t oldest_unexplained(const search *s)
{
    const nt_node *nodes = s->inspection->nodes;
    uint32_t oldest = NT_NO_NODE;

    for (uint32_t n = 0; n < s->inspection->count; n++)
        if (has_hung(s, &nodes[n]) && !s->is_explained[n] &&
            (oldest == NT_NO_NODE || nodes[n].steady > nodes[oldest].steady))
            oldest = n;
    return oldest;
}

static void drop_victims(search *s)
{
    size_t kept = 0;

    for (size_t i = 0; i < s->causes.count; i++) {
        if (s->causes.items[i].doubt > s->least_doubt)
            nt_cause_free(&s->causes.items[i]);
        else
            s->causes.items[kept++] = s->causes.items[i];
    }
    s->causes.count = kept;
}

nt_causes nt_causes_of(const nt_inspection *inspection, const nt_findings *findings,
                       nt_suspicion suspicion)
{
    search s = {inspection, findings, suspicion, nt_waiters_of(inspection),
                .least_doubt = NOT_KNOWN};
    bool has_cases = false;
    uint32_t root;

    s.is_explained = nt_alloc(inspection->count, sizeof(*s.is_explained));
    s.relations = nt_alloc(inspection->count, sizeof(*s.relations));
    s.queue = nt_alloc(inspection->count, sizeof(*s.queue));
    for (size_t i = 0; i < NT_MIN(findings->count, MOST_CAUSES); i++)
        add_finding(&s, i);
    for (uint32_t n = 0; n < inspection->count; n++) {
        has_cases |= is_running_case(&inspection->nodes[n]);
        s.causes.hung += has_hung(&s, &inspection->nodes[n]);
        if (!suspicion.is_stale && !s.causes.count &&
            starts_watcher(inspection, &inspection->nodes[n]))
            add_root(&s, n);
    }
    for (size_t i = 0; i < MOST_CAUSES && (root = oldest_unexplained(&s)) != NT_NO_NODE; i++) {
        add_root(&s, root);
        s.is_explained[root] = true;
    }
    if (suspicion.program && !has_cases && !s.causes.count &&
        (root = nt_program_of(inspection)) != NT_NO_NODE)
        add_root(&s, root);
    drop_victims(&s);
    nt_waiters_free(&s.waiters);
    free(s.is_explained);
    free(s.relations);
    free(s.queue);
    return s.causes;
}

void nt_causes_free(nt_causes *causes)
{
    for (size_t i = 0; i < causes->count; i++)
        nt_cause_free(&causes->items[i]);
    free(causes->items);
    *causes = (nt_causes){0};
}

/* An await that began during a case, that nothing awaits, and that has outlasted the case by a
 * look. */
static uint32_t find_outlasting(const nt_inspection *inspection, const nt_node *failed)
{
    nt_waiters waiters = nt_waiters_of(inspection);
    uint32_t found = NT_NO_NODE;

    for (uint32_t n = 0; n < inspection->count; n++) {
        const nt_node *node = &inspection->nodes[n];

        if (node->kind == NT_NODE_AWAIT && node->flags & NT_IS_LINGERING &&
            node->steady <= failed->steady + NT_SECOND / 2 && node->steady >= failed->steady / 2 &&
            waiters.first[n] == waiters.first[n + 1] && !keep_if_alone(inspection, n, &found))
            break;
    }
    nt_waiters_free(&waiters);
    return found;
}

nt_failure nt_failure_of(const nt_inspection *inspection, const nt_findings *findings,
                         uint32_t failed)
{
    nt_failure failure = {nt_cause_of(inspection, findings, failed), NT_NO_NODE};
    nt_cause *cause = &failure.cause;
    const nt_node *nodes = inspection->nodes, *end = &nodes[cause->path[cause->length - 1]];
    uint64_t much = inspection->stalls.watched / STALLED_PART;
    bool went_on = is_busy(end) || end->kind == NT_NODE_TIMER || cause->kind == NT_CAUSE_UNKNOWN;

    for (uint32_t n = 0; n < inspection->count; n++)
        if (nodes[n].kind == NT_NODE_FAILURE && nodes[n].id == nodes[failed].id)
            failure.exception = n;
    failure.was_crowded = inspection->stalls.crowded > much;
    failure.was_collecting = inspection->stalls.collecting > much;
    failure.was_queued = end->kind == NT_NODE_POOL;
    for (size_t i = 0; i < findings->count; i++)
        failure.was_queued |= findings->items[i].kind == NT_FOUND_STARVED_POOL;
    if (end->kind == NT_NODE_TIMER)
        cause->beside = find_outlasting(inspection, &nodes[failed]);
    failure.is_telling = !went_on || cause->beside != NT_NO_NODE ||
                         failure.exception == NT_NO_NODE || failure.was_crowded ||
                         failure.was_collecting || failure.was_queued ||
                         nodes[cause->path[cause->place]].flags & NT_IS_LINGERING;
    return failure;
}
