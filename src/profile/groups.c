#include "ntrace/profile/groups.h"

#include "ntrace/base/text.h"
#include "ntrace/base/units.h"

/* A busy thread that got no core is seen as waiting too, but not for this long. */
#define SETTLED (100 * NT_MILLISECOND)

/* The starts of brief names. Which of them a stack has depends on the runtime and on inlining. */
static const char *const lock_calls[] = {
    "Monitor.Enter",
    "Monitor.TryEnter",
    "Monitor.ReliableEnter",
    "Lock.Enter",
    "Lock.TryEnter",
    "ReaderWriterLockSlim.Enter",
    "ReaderWriterLockSlim.TryEnter",
    "ReaderWriterLock.Acquire",
    "ReaderWriterLock.Upgrade",
    "SpinLock.Enter",
    "SpinLock.TryEnter",
    "SpinLock.ContinueTryEnter",
    NULL,
};
static const char *const task_calls[] = {"Task.Wait",          "Task.InternalWait",
                                         "Task.GetResultCore", "Task.SpinThenBlockingWait",
                                         "TaskAwaiter.",       NULL};
static const char *const event_calls[] = {"ManualResetEventSlim.Wait", NULL};
static const char *const handle_calls[] = {"WaitHandle.WaitOne", "SemaphoreSlim.Wait", NULL};
static const char *const thread_starts[] = {"Thread.StartCallback", "Thread+StartHelper.",
                                            "ThreadHelper.", "ExecutionContext.Run", NULL};

static const nt_frame *frame_at(const nt_frames *frames, const nt_thread_group *group, size_t at)
{
    return &frames->items[group->stack.frames[at]];
}

static bool is_one_of(const nt_frame *frame, const char *const *starts)
{
    while (*starts && !nt_skip_prefix(frame->brief, *starts))
        starts++;
    return *starts && frame->kind != NT_FRAME_OWN;
}

static size_t find_anchor(const nt_frames *frames, const nt_thread_group *group)
{
    size_t at = nt_telling_call(frames, group->stack);

    if (frame_at(frames, group, at)->kind != NT_FRAME_CORE)
        return at;
    for (at = group->stack.depth - 1; at; at--) {
        const nt_frame *frame = frame_at(frames, group, at);

        if (frame->kind == NT_FRAME_CORE && !is_one_of(frame, thread_starts))
            break;
    }
    return at;
}

/* Looks for the outermost such call beneath the application's code, which is the one it wrote. */
static bool find_wait(const nt_frames *frames, nt_thread_group *group, const char *const *calls)
{
    bool found = false;

    for (size_t at = 0; at < group->stack.depth; at++) {
        const nt_frame *frame = frame_at(frames, group, at);

        if (frame->kind == NT_FRAME_OWN)
            break;
        if (is_one_of(frame, calls)) {
            group->waits_in = at;
            found = true;
        }
    }
    return found;
}

/* Monitor.Enter has a frame from .NET 10 on. Contention events, if there are any, settle it. */
static bool hides_locks(const nt_analysis *analysis)
{
    const char *runtime = analysis->process.runtime;

    return runtime && strtol(runtime, NULL, 10) < 10 && !analysis->findings.lock_waits.count;
}

static nt_cause find_cause(const nt_analysis *analysis, nt_thread_group *group)
{
    const nt_frames *frames = &analysis->frames;

    if (find_wait(frames, group, lock_calls) || group->contended)
        return NT_CAUSE_LOCK;
    if (group->running)
        return NT_CAUSE_UNKNOWN;
    /* A task blocks on such an event. Without one, the call is throwing the task's exception. */
    if (find_wait(frames, group, event_calls) && find_wait(frames, group, task_calls))
        return NT_CAUSE_TASK;
    if (frame_at(frames, group, group->anchor)->kind != NT_FRAME_OWN)
        return NT_CAUSE_UNKNOWN;
    if (!group->anchor)
        return hides_locks(analysis) && group->unchanged >= SETTLED ? NT_CAUSE_UNSEEN
                                                                    : NT_CAUSE_UNKNOWN;
    /* Queues are built on these too, so only the application's own call counts. */
    if (is_one_of(frame_at(frames, group, group->anchor - 1), handle_calls))
        return NT_CAUSE_HANDLE;
    return NT_CAUSE_UNKNOWN;
}

static nt_rank find_rank(const nt_frames *frames, const nt_thread_group *group)
{
    nt_frame_kind kind = frame_at(frames, group, group->anchor)->kind;
    bool idle = !group->running && group->cause == NT_CAUSE_UNKNOWN;

    if (group->cause == NT_CAUSE_LOCK)
        return NT_RANK_LOCK;
    if (group->has_main)
        return NT_RANK_MAIN;
    if (group->cause == NT_CAUSE_UNSEEN)
        return NT_RANK_UNSEEN;
    if (kind == NT_FRAME_OWN)
        return idle ? NT_RANK_OWN : NT_RANK_SUSPECT;
    return idle && kind == NT_FRAME_CORE ? NT_RANK_IDLE : NT_RANK_OTHER;
}

static int by_rank(const void *a, const void *b)
{
    const nt_thread_group *first = a, *second = b;
    int order = NT_COMPARE(first->rank, second->rank);

    if (!order)
        order = NT_COMPARE(second->count, first->count);
    return order ? order : NT_COMPARE(first->threads[0]->id, second->threads[0]->id);
}

static nt_thread_group *group_for(nt_thread_groups *groups, nt_map *known, const nt_thread *thread,
                                  bool contended)
{
    /* Equal stacks are one aligned object, which leaves the lowest bits for the state. */
    uint64_t state = (uint64_t)contended << 1 | thread->running;
    uint64_t *index = nt_map_at(known, (uintptr_t)thread->last_stack.frames | state);

    if (!*index) {
        NT_GROW(groups->items, groups->count + 1, groups->capacity);
        groups->items[groups->count] = (nt_thread_group){
            .stack = thread->last_stack,
            .running = thread->running,
            .contended = contended,
            .unchanged = NT_NEVER,
        };
        *index = ++groups->count;
    }
    return &groups->items[*index - 1];
}

static void gather(nt_thread_groups *groups, const nt_analysis *analysis)
{
    nt_map known = {0};

    for (size_t i = 0; i < analysis->samples.thread_count; i++) {
        const nt_thread *thread = &analysis->samples.threads[i];
        bool contended = nt_locks_block(&analysis->findings.lock_waits, thread->id);
        nt_thread_group *group;

        if (!thread->at_end)
            continue;
        group = group_for(groups, &known, thread, contended);
        NT_GROW(group->threads, group->count + 1, group->capacity);
        group->threads[group->count++] = thread;
        group->has_main |= thread->id == analysis->reading.tally.header.pid;
        group->unchanged = NT_MIN(group->unchanged, thread->last_time - thread->since);
    }
    nt_map_free(&known);
}

nt_thread_groups nt_group_threads(const nt_analysis *analysis)
{
    nt_thread_groups groups = {0};

    gather(&groups, analysis);
    for (size_t i = 0; i < groups.count; i++) {
        nt_thread_group *group = &groups.items[i];

        group->anchor = find_anchor(&analysis->frames, group);
        group->cause = find_cause(analysis, group);
        group->rank = find_rank(&analysis->frames, group);
    }
    if (groups.count)
        qsort(groups.items, groups.count, sizeof(*groups.items), by_rank);
    return groups;
}

void nt_thread_groups_free(nt_thread_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++)
        free(groups->items[i].threads);
    free(groups->items);
}
