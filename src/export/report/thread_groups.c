/* Groups the threads at the end by their stacks, and ranks the groups by what holds them up. */
#include "ntrace/export/thread_groups.h"

#include "ntrace/base/units.h"

#define UNSEEN_LOCK "unseen lock"
#define TASK "task"

/* Either function may be NULL. */
typedef struct {
    const char *name;

    /* Whether this is what holds the group up. It may set `waits_in`. */
    bool (*holds_up)(const nt_analysis *analysis, nt_thread_group *group);
    const char *phrase; /* for the nt_hold_up of such a group, as is the next */
    bool is_certain;
    nt_rank rank; /* of such a group, if it is above NT_RANK_MAIN; otherwise its stack decides */

    /* The result has no text if there is nothing to say. */
    nt_hang_hint (*hint)(const nt_analysis *analysis, const nt_thread_groups *groups);
} cause_kind;

static const nt_function *group_call(const nt_analysis *analysis, const nt_thread_group *group,
                                     size_t place)
{
    return nt_function_of(&analysis->profile.frames, group->stack.frames[place]);
}

/* If nt_find_wait() finds such a call, this sets `waits_in` to it. */
static bool group_waits_in(const nt_analysis *analysis, nt_thread_group *group, unsigned roles)
{
    size_t at = nt_find_wait(&analysis->profile.frames, group->stack, roles);

    if (at != NT_NO_CALL)
        group->waits_in = at;
    return at != NT_NO_CALL;
}

/* One of the runtime's own threads is known by the outermost call that is not every thread's. */
static size_t find_anchor(const nt_analysis *analysis, const nt_thread_group *group)
{
    size_t at = nt_telling_call(&analysis->profile.frames, group->stack);

    if (group_call(analysis, group, at)->origin != NT_ORIGIN_RUNTIME)
        return at;
    for (at = group->stack.depth - 1; at; at--) {
        const nt_function *function = group_call(analysis, group, at);

        if (function->origin == NT_ORIGIN_RUNTIME && !(function->roles & NT_ROLE_THREAD))
            break;
    }
    return at;
}

/* `known` numbers the groups by what their threads have in common. */
static nt_thread_group *group_for(const nt_analysis *analysis, nt_thread_groups *groups,
                                  nt_pool *known, uint32_t thread)
{
    const nt_thread_state *seen = &analysis->last_seen.threads[thread];
    uint64_t key[] = {analysis->profile.threads[thread].process, (uintptr_t)seen->stack.frames,
                      seen->running, seen->contended};
    uint32_t number = nt_intern(known, key, sizeof(key));

    if (number == groups->count) {
        nt_thread_group group = {
            .stack = seen->stack,
            .running = seen->running,
            .contended = seen->contended,
            .unchanged = NT_NEVER,
            .first_id = analysis->profile.threads[thread].id,
        };

        group.anchor = find_anchor(analysis, &group);
        NT_APPEND(groups->items, groups->count, groups->capacity, group);
    }
    return &groups->items[number];
}

/* Adds the groups, each with its anchor, but with no cause or rank. */
static void make_groups(const nt_analysis *analysis, nt_thread_groups *groups)
{
    nt_pool known = {0};

    for (uint32_t thread = 0; thread < analysis->last_seen.count; thread++) {
        const nt_thread_state *seen = &analysis->last_seen.threads[thread];
        nt_thread_group *group;

        if (!seen->at_end)
            continue;
        group = group_for(analysis, groups, &known, thread);
        NT_APPEND(group->threads, group->count, group->capacity, thread);
        group->has_main |= nt_is_main_thread(&analysis->profile, thread);
        group->unchanged = NT_MIN(group->unchanged, seen->time - seen->since);
    }
    nt_pool_free(&known);
}

/* Threads that wait for a lock, as those of a deadlock do. */
static bool waits_for_lock(const nt_analysis *analysis, nt_thread_group *group)
{
    return group_waits_in(analysis, group, NT_ROLE_LOCK) || group->contended;
}

/* Threads that wait in the application's own method, which is how older runtimes show a `lock`. */

/* A busy thread that got no core is seen as waiting too, but not for this long. */
#define SETTLED (100 * NT_MILLISECOND)

/* Monitor.Enter has a frame from .NET 10 on. Contention events, if there are any, settle it. */
static bool hides_locks(const nt_analysis *analysis, const nt_thread_group *group)
{
    const char *runtime = nt_process_of(&analysis->profile, group->threads[0])->runtime;

    return runtime && strtol(runtime, NULL, 10) < 10 && !analysis->stats.has_lock_events;
}

static bool may_wait_for_lock(const nt_analysis *analysis, nt_thread_group *group)
{
    return !group->running && group->unchanged >= SETTLED &&
           group_call(analysis, group, 0)->origin == NT_ORIGIN_APPLICATION &&
           hides_locks(analysis, group);
}

#define NO_FRAME                                                                         \
    "This runtime shows no frame for the lock statement, so a thread that waits in the " \
    "application's own method is at a lock, in Thread.Join or in native code."

static nt_hang_hint hint_at_lock(const nt_analysis *analysis, const nt_thread_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        if (!nt_is_held_by(&groups->items[i], UNSEEN_LOCK))
            continue;
        if (nt_was_recording(analysis, "locks"))
            return (nt_hang_hint){NO_FRAME " It is at a lock only if it began to wait before the "
                                           "recording did."};
        return (nt_hang_hint){NO_FRAME " To tell which, record with:", NT_CONTENTION_FLAGS};
    }
    return (nt_hang_hint){0};
}

/* Threads that block on a task, through Wait(), Result or GetResult(). */
static bool waits_for_task(const nt_analysis *analysis, nt_thread_group *group)
{
    /* A task blocks on such an event. Without one, the call is throwing the task's exception. */
    return !group->running && group_waits_in(analysis, group, NT_ROLE_EVENT) &&
           group_waits_in(analysis, group, NT_ROLE_TASK);
}

static bool is_at_work(const nt_analysis *analysis, const nt_thread_group *group)
{
    for (size_t i = 0; i < group->count; i++) {
        const nt_thread_state *seen = &analysis->last_seen.threads[group->threads[i]];
        bool has_stopped = nt_is_held_by(group, TASK) && seen->time - seen->since > NT_SECOND / 4;

        if (seen->is_busy && !has_stopped)
            return true;
    }
    return group->running;
}

#define BLOCKED "A thread is blocked on a task. "
#define NONE_PENDING                                                                            \
    BLOCKED "Awaits were recorded, and none is pending: it began before the recording, or the " \
            "task is not that of an async method."
#define NOT_SHOWN                                                                              \
    "A method that is suspended at an await is on no stack, so it is not shown here. To list " \
    "the pending awaits, record TplEventSource from before the hang with:"
#define RUNTIME_ASYNC "Awaits in methods that were compiled with runtime-async cannot be seen."

static nt_hang_hint advise(const nt_analysis *analysis)
{
    const char *runtime = analysis->profile.processes->runtime;
    bool has_runtime_async = runtime && strtol(runtime, NULL, 10) >= 11;

    if (analysis->stats.awaits.begun || nt_was_recording(analysis, "awaits"))
        return (nt_hang_hint){has_runtime_async ? NONE_PENDING " " RUNTIME_ASYNC : NONE_PENDING};
    return (nt_hang_hint){has_runtime_async ? BLOCKED RUNTIME_ASYNC " " NOT_SHOWN
                                            : BLOCKED NOT_SHOWN,
                          NT_AWAIT_FLAGS};
}

/* Test runners and hosts block on tasks as a matter of course, and so does Main while work goes on.
 */
static nt_hang_hint hint_at_task(const nt_analysis *analysis, const nt_thread_groups *groups)
{
    const nt_await_stats *awaits = &analysis->stats.awaits;
    bool main_waits = false, other_waits = false, has_work = false;

    for (const nt_thread_group *g = groups->items; g && g < groups->items + groups->count; g++) {
        const nt_function *anchor = group_call(analysis, g, g->anchor);

        if (anchor->origin != NT_ORIGIN_APPLICATION)
            continue;
        has_work |= is_at_work(analysis, g);
        if (nt_is_held_by(g, TASK))
            *(g->has_main || anchor->roles & NT_ROLE_MAIN ? &main_waits : &other_waits) = true;
    }
    if (awaits->pending || awaits->too_many ||
        !(other_waits || (main_waits && !has_work && !analysis->profile.frames.is_service)))
        return (nt_hang_hint){0};
    return advise(analysis);
}

/*
 * A mutex or a semaphore. An event looks the same, so this only ranks the threads. Queues are built
 * on these too, so only a call that the application made itself counts.
 */
static bool waits_for_handle(const nt_analysis *analysis, nt_thread_group *group)
{
    return !group->running && group->anchor &&
           group_call(analysis, group, group->anchor)->origin == NT_ORIGIN_APPLICATION &&
           group_call(analysis, group, group->anchor - 1)->roles & NT_ROLE_HANDLE;
}

/* Reasons not to trust the list of the awaits that were pending at the end. */
static nt_hang_hint doubt_awaits(const nt_analysis *analysis, const nt_thread_groups *groups)
{
    const nt_await_stats *awaits = &analysis->stats.awaits;
    bool has_ends = awaits->finished || nt_was_recording(analysis, "awaits");

    (void)groups;
    if (awaits->too_many && has_ends)
        return (nt_hang_hint){"Too many awaits were pending at once to follow them."};
    if (awaits->too_many)
        return (nt_hang_hint){"Too many awaits were pending at once to follow them. They also pile "
                              "up if their ends are not recorded, as they are with:",
                              NT_AWAIT_FLAGS};
    if (awaits->pending && !has_ends && !analysis->profile.frames.is_service)
        return (nt_hang_hint){"No await was seen to end. Finished ones count as pending unless the "
                              "trace was recorded at level 5, as with:",
                              NT_AWAIT_FLAGS};
    if (awaits->pending && nt_has_holes(&analysis->reading))
        return (nt_hang_hint){
            "Events were dropped, so an await that is listed as pending may have ended."};
    return (nt_hang_hint){0};
}

/* The first kind that claims a group has it, and the hints come in this order. */
static const cause_kind kinds[] = {
    {"lock", waits_for_lock, "on a lock", .is_certain = true, NT_RANK_LOCK},
    {UNSEEN_LOCK, may_wait_for_lock, "perhaps on a lock", .rank = NT_RANK_UNSEEN_LOCK,
     hint_at_lock},
    {TASK, waits_for_task, "on a task", .is_certain = true, NT_RANK_SUSPECT, hint_at_task},
    {"handle", waits_for_handle, .rank = NT_RANK_SUSPECT},
    {"doubtful awaits", .hint = doubt_awaits},
};

/* Returns NULL if nothing is known to hold the group up. */
static const cause_kind *find_kind(const nt_analysis *analysis, nt_thread_group *group)
{
    for (size_t i = 0; i < NT_COUNT(kinds); i++)
        if (kinds[i].holds_up && kinds[i].holds_up(analysis, group))
            return &kinds[i];
    return NULL;
}

static nt_rank find_rank(const nt_analysis *analysis, const nt_thread_group *group,
                         const cause_kind *kind)
{
    nt_origin origin = group_call(analysis, group, group->anchor)->origin;
    bool idle = !group->running && !kind;

    if (group->has_main && !(kind && kind->rank == NT_RANK_LOCK))
        return NT_RANK_MAIN;
    if (kind && kind->rank < NT_RANK_MAIN)
        return kind->rank;
    if (origin == NT_ORIGIN_APPLICATION)
        return idle ? NT_RANK_APPLICATION : NT_RANK_SUSPECT;
    return idle && origin == NT_ORIGIN_RUNTIME ? NT_RANK_IDLE : NT_RANK_OTHER;
}

static int by_rank(const void *a, const void *b)
{
    const nt_thread_group *first = a, *second = b;
    int order = NT_COMPARE(first->rank, second->rank);

    if (!order)
        order = NT_COMPARE(second->count, first->count);
    return order ? order : NT_COMPARE(first->first_id, second->first_id);
}

/* A program that has come to its end has not hung, wherever its threads were a moment before. And
 * an inspection shows what these would have recorded. */
static void add_hints(const nt_analysis *analysis, nt_thread_groups *groups)
{
    for (size_t i = 0; i < NT_COUNT(kinds); i++) {
        bool is_moot =
            kinds[i].holds_up && (analysis->last_moments.exited || analysis->inspection_count);
        nt_hang_hint hint =
            kinds[i].hint && !is_moot ? kinds[i].hint(analysis, groups) : (nt_hang_hint){0};

        if (hint.text)
            NT_APPEND(groups->hints, groups->hint_count, groups->hint_capacity, hint);
    }
}

nt_thread_groups nt_group_threads(const nt_analysis *analysis)
{
    nt_thread_groups groups = {0};

    make_groups(analysis, &groups);
    for (size_t i = 0; i < groups.count; i++) {
        nt_thread_group *group = &groups.items[i];
        const cause_kind *kind = find_kind(analysis, group);

        if (kind)
            group->cause = (nt_hold_up){kind->name, kind->phrase, kind->is_certain};
        group->rank = find_rank(analysis, group, kind);
    }
    NT_SORT(groups.items, groups.count, by_rank);
    add_hints(analysis, &groups);
    return groups;
}

void nt_thread_groups_free(nt_thread_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++)
        free(groups->items[i].threads);
    free(groups->items);
    free(groups->hints);
}
