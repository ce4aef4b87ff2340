/*
 * Looks at the job's .NET processes from outside now and then, and closely at whatever has run for
 * long. It opens no session, and works off the loop. It passes on the inspections worth keeping.
 */
#ifndef NT_RECORD_PATROL_H
#define NT_RECORD_PATROL_H

#include "ntrace/ipc/discover.h"
#include "ntrace/os/timer.h"

typedef struct nt_patrol nt_patrol;

typedef struct {
    /*
     * `json` is as a trace stores it, and `time` from uv_hrtime(). They come for a case that has
     * failed, for a process that ended within a case, and after nt_patrol_inspect_all().
     */
    void (*keep)(void *owner, uv_pid_t pid, uint64_t time, const nt_buf *json);
    bool (*may_look)(void *owner);
    nt_callback *changed; /* it may no longer be busy */
    void *owner;
} nt_patrol_callbacks;

/* It makes no rounds unless `makes_rounds`. `limit` is that of a `hang` condition, or 0. */
nt_patrol *nt_patrol_new(uv_loop_t *loop, bool makes_rounds, uint64_t limit,
                         const nt_patrol_callbacks *callbacks);
void nt_patrol_close(nt_patrol *patrol); /* lets its loop end */
void nt_patrol_free(nt_patrol *patrol);  /* after that */

/* Takes any process. The SDK's are left out of its rounds. */
void nt_patrol_meet(nt_patrol *patrol, const nt_identity *identity);

/*
 * Listens at `address` for the dumps of crashes, and holds each up while it looks at the process
 * and saves a crash report under `stem`, which it borrows. The dump itself goes nowhere.
 */
void nt_patrol_catch_crashes(nt_patrol *patrol, const char *address, const char *stem);

/* Inspects each that is alive, and whose memory can be read. */
void nt_patrol_inspect_all(nt_patrol *patrol);

/* Ends the rounds. It is then busy for a few seconds at most, or until it is told to give up. */
void nt_patrol_stop(nt_patrol *patrol);
void nt_patrol_give_up(nt_patrol *patrol);
bool nt_patrol_is_busy(const nt_patrol *patrol);

/* Whether no look is under way. If one is, it is busy until that has ended. */
bool nt_patrol_make_way(nt_patrol *patrol);

/* Whether an inspection may be yet to come of a process that has ended, or is to be stopped. */
bool nt_patrol_owes_last_look(const nt_patrol *patrol, uv_pid_t pid);

/* Whether it has given up on reading the memory of that process. */
bool nt_patrol_is_blind_to(const nt_patrol *patrol, uv_pid_t pid);

typedef struct {
    bool has_news;      /* a case has begun or ended since the last call */
    bool is_crowded;    /* and its process then had more cases than there are cores */
    bool sees_host;     /* it can read one that is alive */
    bool has_host;      /* some process has loaded a test framework */
    bool is_stuck;      /* some process has a cycle of waits, or cannot be suspended */
    const char *oldest; /* of the cases that are running, or NULL; it lasts until the loop runs */
    uint64_t age;       /* in nanoseconds, if it still runs */
    uint64_t unseen;    /* the last part of that, since a look saw it */
    uint64_t cycle_unseen; /* likewise, if it is stuck */
} nt_patrol_status;

nt_patrol_status nt_patrol_status_of(nt_patrol *patrol);

#endif
