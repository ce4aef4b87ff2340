/* A kind of cause. Each has a file in this folder and a place in the list in causes.c. */
#ifndef NT_PROFILE_GROUPS_KIND_H
#define NT_PROFILE_GROUPS_KIND_H

#include "ntrace/profile/thread_groups.h"

/* Either function may be NULL. */
typedef struct {
    const char *name;

    /* Whether this is what holds the group up. It may set `waits_in`. */
    bool (*holds_up)(const nt_analysis *analysis, nt_thread_group *group);
    const char *phrase; /* for the nt_cause of such a group, as is the next */
    bool is_certain;
    nt_rank rank; /* of such a group, if it is above NT_RANK_MAIN; otherwise its stack decides */

    /* The result has no text if there is nothing to say. */
    nt_hang_hint (*hint)(const nt_analysis *analysis, const nt_thread_groups *groups);
} nt_cause_kind;

extern const nt_cause_kind nt_lock_wait, nt_unseen_lock, nt_task_wait, nt_handle_wait;
extern const nt_cause_kind nt_doubtful_awaits;

#endif
