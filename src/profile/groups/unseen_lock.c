/* Threads that wait in the application's own method, which is how older runtimes show a `lock`. */
#include "grouping.h"
#include "kind.h"

#include "ntrace/base/units.h"

/* A busy thread that got no core is seen as waiting too, but not for this long. */
#define SETTLED (100 * NT_MILLISECOND)

/* Monitor.Enter has a frame from .NET 10 on. Contention events, if there are any, settle it. */
static bool hides_locks(const nt_analysis *analysis, const nt_thread_group *group)
{
    const char *runtime = nt_process_of(&analysis->profile, group->threads[0])->runtime;

    return runtime && strtol(runtime, NULL, 10) < 10 && !analysis->stats.has_lock_events;
}

static bool holds_up(const nt_analysis *analysis, nt_thread_group *group)
{
    return !group->running && group->unchanged >= SETTLED &&
           nt_group_call(analysis, group, 0)->origin == NT_ORIGIN_APPLICATION &&
           hides_locks(analysis, group);
}

#define NO_FRAME                                                                         \
    "This runtime shows no frame for the lock statement, so a thread that waits in the " \
    "application's own method is at a lock, in Thread.Join or in native code."

static nt_hang_hint hint(const nt_analysis *analysis, const nt_thread_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        if (!nt_is_held_by(&groups->items[i], nt_unseen_lock.name))
            continue;
        if (nt_was_recording(analysis, "locks"))
            return (nt_hang_hint){NO_FRAME " It is at a lock only if it began to wait before the "
                                           "recording did."};
        return (nt_hang_hint){NO_FRAME " To tell which, record with:", NT_CONTENTION_FLAGS};
    }
    return (nt_hang_hint){0};
}

const nt_cause_kind nt_unseen_lock = {
    .name = "unseen lock",
    .holds_up = holds_up,
    .phrase = "perhaps on a lock",
    .rank = NT_RANK_UNSEEN_LOCK,
    .hint = hint,
};
