/* Where the threads were at the end, and which of them are likeliest to explain a hang. */
#ifndef NT_PROFILE_GROUPS_H
#define NT_PROFILE_GROUPS_H

#include "ntrace/profile/analysis.h"

/* What holds a thread up. */
typedef enum {
    NT_CAUSE_UNKNOWN,
    NT_CAUSE_LOCK,
    NT_CAUSE_UNSEEN, /* no frame says what, which is how older runtimes show a `lock` */
    NT_CAUSE_HANDLE, /* a mutex or a semaphore; but an event looks the same */
    NT_CAUSE_TASK
} nt_cause;

/* The likeliest culprits first. */
typedef enum {
    NT_RANK_LOCK,
    NT_RANK_UNSEEN,
    NT_RANK_MAIN,
    NT_RANK_SUSPECT, /* the application's code, running or with a cause */
    NT_RANK_OWN,
    NT_RANK_OTHER,
    NT_RANK_IDLE /* the runtime's pool, timer and finalizer threads */
} nt_rank;

/* Threads that ended up in the same stack and state. */
typedef struct {
    const nt_thread **threads;
    size_t count, capacity;
    nt_calls stack;
    bool running;
    bool contended; /* a contention event of each is open */
    bool has_main;
    uint64_t unchanged; /* nanoseconds for which all of them had been there */
    nt_cause cause;
    nt_rank rank;
    /* Places in the stack, which no shortening may leave out: */
    size_t waits_in; /* the call that shows the cause, or else the innermost */
    size_t anchor;   /* the application's innermost call, or else what the thread is for */
} nt_thread_group;

/* By rank. It borrows from the analysis. */
typedef struct {
    nt_thread_group *items;
    size_t count, capacity;
} nt_thread_groups;

nt_thread_groups nt_group_threads(const nt_analysis *analysis);
void nt_thread_groups_free(nt_thread_groups *groups);

#endif
