/*
 * The threads at the end in groups, the likeliest culprits of a hang first, and what each is held
 * up by. Whether anything has hung is for diagnosis.h to say.
 */
#ifndef NT_EXPORT_THREAD_GROUPS_H
#define NT_EXPORT_THREAD_GROUPS_H

#include <string.h>

#include "ntrace/profile/analysis.h"

/* Flags of `ntrace collect`. A choice of providers replaces the defaults, so these repeat them. */
#define NT_SAMPLER_FLAGS "--profile dotnet-sampled-thread-time"
#define NT_VERBOSE_FLAGS NT_SAMPLER_FLAGS " --providers " NT_RUNTIME_PROVIDER ":0x100003801D:5"

/* These add to whatever else is recorded. */
#define NT_CONTENTION_FLAGS "--with locks"
#define NT_AWAIT_FLAGS "--with awaits"

/* The likeliest culprits first. */
typedef enum {
    NT_RANK_LOCK,
    NT_RANK_UNSEEN_LOCK,
    NT_RANK_MAIN,
    NT_RANK_SUSPECT, /* the application's code, running or held up by something known */
    NT_RANK_APPLICATION,
    NT_RANK_OTHER,
    NT_RANK_IDLE /* the runtime's pool, timer and finalizer threads */
} nt_rank;

/* What holds a group of threads up. {0} is nothing that is known. */
typedef struct {
    const char *kind;   /* "lock", "task" */
    const char *phrase; /* "on a lock"; NULL if there is too little to say */
    bool is_certain;
} nt_hold_up;

/* Threads of one process that ended up in the same stack and state. */
typedef struct {
    uint32_t *threads; /* indexes of the profile */
    size_t count, capacity;
    nt_calls stack;
    bool running;
    bool contended; /* a contention event of each is open */
    bool has_main;
    uint64_t unchanged; /* nanoseconds for which all of them had been there */
    uint64_t first_id;  /* of its first thread */
    nt_hold_up cause;
    nt_rank rank;
    /* Places in the stack, which no shortening may leave out: */
    size_t waits_in; /* the call that shows the cause, or else the innermost */
    size_t anchor;   /* the application's innermost call, or else what the thread is for */
} nt_thread_group;

/* Advice on reading or recording, in a sentence or two. */
typedef struct {
    const char *text;
    const char *flags; /* of `ntrace collect`, which would show more; NULL if none would */
} nt_hang_hint;

/* It borrows the stacks from the analysis. */
typedef struct {
    nt_thread_group *items; /* by rank */
    size_t count, capacity;
    nt_hang_hint *hints;
    size_t hint_count, hint_capacity;
} nt_thread_groups;

nt_thread_groups nt_group_threads(const nt_analysis *analysis);
void nt_thread_groups_free(nt_thread_groups *groups);

static inline bool nt_is_held_by(const nt_thread_group *group, const char *kind)
{
    return group->cause.kind && strcmp(group->cause.kind, kind) == 0;
}

#endif
