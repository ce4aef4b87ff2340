/*
 * What an inspection shows to be wrong. One look is not atomic, so whatever it shows is only a
 * candidate until its nodes have been steady for long enough.
 */
#ifndef NT_DIAGNOSE_FINDINGS_H
#define NT_DIAGNOSE_FINDINGS_H

#include "ntrace/inspect/inspection.h"

/* X(KIND, name in JSON). The comments give their nodes. */
/* clang-format off */
#define NT_FINDING_KINDS(X)                                                                        \
    X(STOPPED, "stopped")               /* the process, if it has a node */                        \
    X(DEADLOCK, "deadlock")             /* all that wait for each other, in the edges' order */    \
    X(SUSPENSION, "suspension")         /* that, and the threads that have yet to stop */          \
    X(ABANDONED_LOCK, "abandoned-lock") /* the lock, and the thread that ended with it */          \
    X(FULL_PIPE, "full-pipe")           /* from the waiter to a pipe that is not being read */     \
    X(OPEN_PIPE, "open-pipe")           /* likewise, to one that is neither written nor closed */  \
    X(STARVED_POOL, "starved-pool")     /* the pool, on which work waits while its threads block */\
    X(TIMED_CYCLE, "timed-cycle")       /* as for a deadlock, but a time limit will end it */
/* clang-format on */

typedef enum {
#define X(KIND, name) NT_FOUND_##KIND,
    NT_FINDING_KINDS(X)
#undef X
} nt_finding_kind;

typedef struct {
    nt_finding_kind kind;
    uint32_t *nodes; /* those that merely wait behind it are not among them */
    size_t count;
} nt_finding;

typedef struct {
    nt_finding *items;
    size_t count, capacity;
    uint32_t *of_node; /* by node: the first finding that it is part of, from 1; or 0 */

    /* Of the candidates. */
    uint64_t patience; /* nanoseconds until the next could be confirmed; 0 if there is none */
    bool is_lasting;   /* an earlier look saw one of them too */
} nt_findings;

nt_findings nt_findings_of(const nt_inspection *inspection);
void nt_findings_free(nt_findings *findings);

/* For each node, whether it is part of the finding or waits behind it. The caller frees that. */
bool *nt_held_up_by(const nt_inspection *inspection, const nt_finding *finding);

/* A thread or an async method, as against the things that these wait for. */
static inline bool nt_runs_code(const nt_node *node)
{
    return node->kind == NT_NODE_THREAD || node->kind == NT_NODE_AWAIT;
}

static inline bool nt_holds_up_exit(const nt_node *node)
{
    return node->kind == NT_NODE_FOREGROUND || node->kind == NT_NODE_EXIT_HANDLERS;
}

/* Whether it is the stop of the inspected process itself. */
bool nt_stops_all(const nt_inspection *inspection, const nt_finding *finding);

/* How many threads are doing the pool's work, and how many of those are not running. */
size_t nt_count_pool_threads(const nt_inspection *inspection, size_t *blocked);

/* Of the most telling call on its stack. */
nt_origin nt_origin_of_node(const nt_inspection *inspection, const nt_node *node);

#endif
