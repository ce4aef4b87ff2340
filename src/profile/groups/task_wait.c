/* Threads that block on a task, through Wait(), Result or GetResult(). */
#include "grouping.h"
#include "kind.h"
#include "ntrace/base/units.h"

static bool holds_up(const nt_analysis *analysis, nt_thread_group *group)
{
    /* A task blocks on such an event. Without one, the call is throwing the task's exception. */
    return !group->running && nt_group_waits_in(analysis, group, NT_ROLE_EVENT) &&
           nt_group_waits_in(analysis, group, NT_ROLE_TASK);
}

static bool is_at_work(const nt_analysis *analysis, const nt_thread_group *group)
{
    for (size_t i = 0; i < group->count; i++) {
        const nt_thread_state *seen = &analysis->last_seen.threads[group->threads[i]];
        bool has_stopped =
            nt_is_held_by(group, nt_task_wait.name) && seen->time - seen->since > NT_SECOND / 4;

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
static nt_hang_hint hint(const nt_analysis *analysis, const nt_thread_groups *groups)
{
    const nt_await_stats *awaits = &analysis->stats.awaits;
    bool main_waits = false, other_waits = false, has_work = false;

    for (const nt_thread_group *g = groups->items; g && g < groups->items + groups->count; g++) {
        const nt_function *anchor = nt_group_call(analysis, g, g->anchor);

        if (anchor->origin != NT_ORIGIN_APPLICATION)
            continue;
        has_work |= is_at_work(analysis, g);
        if (nt_is_held_by(g, nt_task_wait.name))
            *(g->has_main || anchor->roles & NT_ROLE_MAIN ? &main_waits : &other_waits) = true;
    }
    if (awaits->pending || awaits->too_many ||
        !(other_waits || (main_waits && !has_work && !analysis->profile.frames.is_service)))
        return (nt_hang_hint){0};
    return advise(analysis);
}

const nt_cause_kind nt_task_wait = {
    .name = "task",
    .holds_up = holds_up,
    .phrase = "on a task",
    .is_certain = true,
    .rank = NT_RANK_SUSPECT,
    .hint = hint,
};
