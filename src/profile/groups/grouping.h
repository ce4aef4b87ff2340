/* Grouping the threads at the end by their stacks, and looking into those. */
#ifndef NT_PROFILE_GROUPS_GROUPING_H
#define NT_PROFILE_GROUPS_GROUPING_H

#include "ntrace/profile/thread_groups.h"

/* Adds the groups, each with its anchor, but with no cause or rank. */
void nt_make_groups(const nt_analysis *analysis, nt_thread_groups *groups);

static inline const nt_function *nt_group_call(const nt_analysis *analysis,
                                               const nt_thread_group *group, size_t place)
{
    return nt_function_of(&analysis->profile.frames, group->stack.frames[place]);
}

/* If nt_find_wait() finds such a call, this sets `waits_in` to it. */
bool nt_group_waits_in(const nt_analysis *analysis, nt_thread_group *group, unsigned roles);

#endif
