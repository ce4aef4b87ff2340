/*
 * What may explain a hang: the threads at the end in groups, the likeliest culprits first, and what
 * each is held up by. It is all data, which the outputs only lay out.
 */
#ifndef NT_PROFILE_DIAGNOSIS_H
#define NT_PROFILE_DIAGNOSIS_H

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
    const char *kind;   /* the name of a kind of diagnosis: "lock" */
    const char *phrase; /* "on a lock"; NULL if there is too little to say */
    bool is_certain;
} nt_cause;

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
    nt_cause cause;
    nt_rank rank;
    /* Places in the stack, which no shortening may leave out: */
    size_t waits_in; /* the call that shows the cause, or else the innermost */
    size_t anchor;   /* the application's innermost call, or else what the thread is for */
} nt_thread_group;

/* Something that a report should say in a sentence or two. */
typedef struct {
    const char *kind;
    uint32_t process;
    const nt_thread_group *group; /* its likeliest threads and their place; NULL if it has none */
    char *text;
    const char *flags; /* of `ntrace collect`, which would show more; NULL if none would */
} nt_diagnosis;

/* It borrows the stacks from the analysis. */
typedef struct {
    nt_thread_group *groups; /* by rank */
    size_t group_count, group_capacity;
    nt_diagnosis *items;
    size_t count, capacity;
} nt_diagnoses;

nt_diagnoses nt_diagnose(const nt_analysis *analysis);
void nt_diagnoses_free(nt_diagnoses *diagnoses);

#endif
