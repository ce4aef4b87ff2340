/* Why a case or a program does not go on: where its waits lead, and which case is to blame. */
#ifndef NT_DIAGNOSE_CAUSES_H
#define NT_DIAGNOSE_CAUSES_H

#include "ntrace/diagnose/findings.h"

typedef enum {
    NT_CAUSE_FINDING,
    NT_CAUSE_WATCHER,  /* a thread is starting a FileSystemWatcher, which walks a tree */
    NT_CAUSE_SHUTDOWN, /* an exit handler or a foreground thread holds up the end */
    NT_CAUSE_CHILD,    /* the wait is for another process */
    NT_CAUSE_BUSY,
    NT_CAUSE_BLOCKED, /* the last code on the path is a thread's */
    NT_CAUSE_AWAIT,   /* or an async method's */
    NT_CAUSE_UNKNOWN
} nt_cause_kind;

/* A node that there is none of is NT_NO_NODE. */
typedef struct {
    nt_cause_kind kind;
    size_t finding;  /* its index, for that kind */
    unsigned doubt;  /* the higher, the likelier that it only follows from some other cause */
    uint32_t blamed; /* a case; none if it could be any of several */

    uint32_t *path; /* from a case or a thread to where its waits end; may be empty for a finding */
    size_t length;
    size_t place;    /* in the path: the last of the user's code, or else of any code, or else 0 */
    size_t handover; /* in the path: the user's last wait for what another thread has; or `place` */

    bool awaits_signal; /* the end has no owner, and it is code of this process that must end it */
    uint32_t beside;    /* other code that may bear on that, as a task that died */
} nt_cause;

/* Follows the waits from `root`. Where they fork, it takes the most telling end. */
nt_cause nt_cause_of(const nt_inspection *inspection, const nt_findings *findings, uint32_t root);
void nt_cause_free(nt_cause *cause);

/* What counts as hung. */
typedef struct {
    uint64_t age;  /* each case that is at least this old */
    bool program;  /* the program itself, if it has no case */
    bool is_stale; /* the process ran on, so only what cannot end by itself still holds */
} nt_suspicion;

typedef struct {
    nt_cause *items;
    size_t count, capacity;
    size_t hung; /* cases, blamed or not */
} nt_causes;

/* The findings, and the causes of what has hung. Whatever may only wait behind those is left out.
 */
nt_causes nt_causes_of(const nt_inspection *inspection, const nt_findings *findings,
                       nt_suspicion suspicion);
void nt_causes_free(nt_causes *causes);

/* The thread or async method that stands for the program as a whole, or NT_NO_NODE. */
uint32_t nt_program_of(const nt_inspection *inspection);

/* A case whose waits lead to the exit of the process, or NT_NO_NODE. */
uint32_t nt_exiting_case(const nt_inspection *inspection, const nt_findings *findings);

/* Whether a node has a call in the named test, or in one of its lambdas. */
bool nt_runs_code_of(const nt_inspection *inspection, const nt_node *node, const char *label);

/* The user's innermost call on a node's stack, or NT_NO_FRAME. */
uint32_t nt_users_frame(const nt_inspection *inspection, const nt_node *node);

/* One of the pool's blocked threads, from the user's line that has most of them; or NT_NO_NODE. */
uint32_t nt_pool_hog(const nt_inspection *inspection);

/* Why a case has failed, as far as its last look tells. */
typedef struct {
    nt_cause cause;
    uint32_t exception; /* its node; none if a time limit ended the case */
    bool was_crowded, was_collecting, was_queued; /* the machine, the GC or the pool stalled it */
    bool is_telling;                              /* there is something to add to an assertion */
} nt_failure;

/* The caller frees the cause. */
nt_failure nt_failure_of(const nt_inspection *inspection, const nt_findings *findings,
                         uint32_t failed);

#endif
