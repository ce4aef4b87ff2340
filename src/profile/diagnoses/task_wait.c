/* Threads that block on a task, through Wait(), Result or GetResult(). */
#include "kind.h"
#include "thread_groups.h"

static bool holds_up(const nt_analysis *analysis, nt_thread_group *group)
{
    static const char *const event_calls[] = {"ManualResetEventSlim.Wait", NULL};
    static const char *const task_calls[] = {"Task.Wait",          "Task.InternalWait",
                                             "Task.GetResultCore", "Task.SpinThenBlockingWait",
                                             "TaskAwaiter.",       NULL};

    /* A task blocks on such an event. Without one, the call is throwing the task's exception. */
    return !group->running && nt_group_waits_in(analysis, group, event_calls) &&
           nt_group_waits_in(analysis, group, task_calls);
}

static void describe(const nt_analysis *analysis, nt_diagnosis *diagnosis)
{
    const nt_await_stats *awaits = &analysis->stats.awaits;

    if (!diagnosis->group || awaits->pending || awaits->too_many)
        return;
    diagnosis->text = nt_strdup(
        "A thread is blocked on a task. A method that is suspended at an await is on no stack, so "
        "it is not shown here. To list the pending awaits, record TplEventSource from before the "
        "hang with:");
    diagnosis->flags = NT_AWAIT_FLAGS;
}

const nt_diagnosis_kind nt_task_wait = {
    .name = "task",
    .holds_up = holds_up,
    .phrase = "on a task",
    .is_certain = true,
    .rank = NT_RANK_SUSPECT,
    .describe = describe,
};
