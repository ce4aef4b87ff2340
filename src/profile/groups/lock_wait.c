/* Threads that wait for a lock, as those of a deadlock do. */
#include "grouping.h"
#include "kind.h"

static bool holds_up(const nt_analysis *analysis, nt_thread_group *group)
{
    return nt_group_waits_in(analysis, group, NT_ROLE_LOCK) || group->contended;
}

const nt_cause_kind nt_lock_wait = {
    .name = "lock",
    .holds_up = holds_up,
    .phrase = "on a lock",
    .is_certain = true,
    .rank = NT_RANK_LOCK,
};
