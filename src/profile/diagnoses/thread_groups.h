/* Grouping the threads at the end by their stacks, and looking into those. */
#ifndef NT_PROFILE_DIAGNOSES_THREAD_GROUPS_H
#define NT_PROFILE_DIAGNOSES_THREAD_GROUPS_H

#include "ntrace/profile/diagnosis.h"

/* Adds the groups, each with its anchor, but with no cause or rank. */
void nt_group_threads(const nt_analysis *analysis, nt_diagnoses *diagnoses);

static inline const nt_function *nt_group_call(const nt_analysis *analysis,
                                               const nt_thread_group *group, size_t place)
{
    return nt_function_of(&analysis->profile.frames, group->stack.frames[place]);
}

/*
 * Looks beneath the application's code for a call that nt_is_one_of() `starts`. If there is any, it
 * sets `waits_in` to the outermost, which is the one that the application made.
 */
bool nt_group_waits_in(const nt_analysis *analysis, nt_thread_group *group,
                       const char *const *starts);

#endif
