#include "hints.h"

#include "ntrace/export/describe.h"

static const nt_hint unseen_lock = {
    "This runtime shows no frame for the lock statement, so a thread that waits in the "
    "application's own method is at a lock, in Thread.Join or in native code. To tell which, "
    "record with:",
    NT_CONTENTION_FLAGS};

static const nt_hint unseen_await = {
    "A thread is blocked on a task. A method that is suspended at an await is on no stack, so it "
    "is not shown here. To list the pending awaits, record from before the hang with:",
    NT_AWAIT_FLAGS};

static const nt_hint too_many_awaits = {
    "Too many awaits were pending at once to follow them. They also pile up if their ends are not "
    "recorded, as they are with:",
    NT_AWAIT_FLAGS};

static const nt_hint endless_awaits = {
    "No await was seen to end. Finished ones count as pending unless the trace was recorded at "
    "level 5, as with:",
    NT_AWAIT_FLAGS};

static const nt_hint lost_awaits = {
    "Events were dropped, so an await that is listed as pending may have ended."};

static bool any_has(const nt_thread_groups *groups, nt_cause cause)
{
    for (size_t i = 0; i < groups->count; i++)
        if (groups->items[i].cause == cause)
            return true;
    return false;
}

static const nt_hint *await_hint(const nt_analysis *analysis, const nt_thread_groups *groups)
{
    const nt_awaits *awaits = &analysis->findings.awaits;

    if (awaits->too_many)
        return &too_many_awaits;
    if (!awaits->pending)
        return any_has(groups, NT_CAUSE_TASK) ? &unseen_await : NULL;
    if (!awaits->finished)
        return &endless_awaits;
    return analysis->reading.tally.lost ? &lost_awaits : NULL;
}

nt_hints nt_find_hints(const nt_analysis *analysis, const nt_thread_groups *groups)
{
    const nt_hint *of_awaits = await_hint(analysis, groups);
    nt_hints hints = {0};

    if (any_has(groups, NT_CAUSE_UNSEEN))
        hints.items[hints.count++] = unseen_lock;
    if (of_awaits)
        hints.items[hints.count++] = *of_awaits;
    return hints;
}
