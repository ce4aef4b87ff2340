/* A kind of diagnosis. Each has a file in this folder and a place in the list in diagnose.c. */
#ifndef NT_PROFILE_DIAGNOSES_KIND_H
#define NT_PROFILE_DIAGNOSES_KIND_H

#include "ntrace/profile/diagnosis.h"

/* Either function may be NULL. */
typedef struct {
    const char *name;

    /* Whether this is what holds the group up. It may set `waits_in`. */
    bool (*holds_up)(const nt_analysis *analysis, nt_thread_group *group);
    const char *phrase; /* for the nt_cause of such a group, as is the next */
    bool is_certain;
    nt_rank rank; /* of such a group, if it is above NT_RANK_MAIN; otherwise its stack decides */

    /*
     * Fills in the text and flags, if it has anything to say. The diagnosis comes with the first
     * group that this kind holds up, or with none.
     */
    void (*describe)(const nt_analysis *analysis, nt_diagnosis *diagnosis);
} nt_diagnosis_kind;

extern const nt_diagnosis_kind nt_lock_wait, nt_unseen_lock, nt_task_wait, nt_handle_wait;
extern const nt_diagnosis_kind nt_doubtful_awaits;

#endif
