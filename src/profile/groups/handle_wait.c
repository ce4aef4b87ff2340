/* Threads that wait for a mutex or a semaphore. An event looks the same, so this only ranks them.
 */
#include "grouping.h"
#include "kind.h"

/* Queues are built on these too, so only a call that the application made itself counts. */
static bool holds_up(const nt_analysis *analysis, nt_thread_group *group)
{
    return !group->running && group->anchor &&
           nt_group_call(analysis, group, group->anchor)->origin == NT_ORIGIN_APPLICATION &&
           nt_group_call(analysis, group, group->anchor - 1)->roles & NT_ROLE_HANDLE;
}

const nt_cause_kind nt_handle_wait = {"handle", holds_up, .rank = NT_RANK_SUSPECT};
