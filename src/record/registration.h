/*
 * This session's entry in the registry, by which `stop`, `wait` and the others find it. If the
 * entry is deleted, or could not be made, it is made again as soon as that works.
 */
#ifndef NT_RECORD_REGISTRATION_H
#define NT_RECORD_REGISTRATION_H

#include "summary.h"

/* Makes the recorder answer clients at `address`. */
typedef int nt_listen_fn(void *owner, const char *address, nt_error *error);

/* Its owner sets the first four fields and zeroes the rest. Others only read `entry`. */
typedef struct {
    uv_loop_t *loop;
    nt_work_queue *chores;
    nt_listen_fn *listen;
    void *owner;

    cJSON *entry; /* as control/registry.h describes it */
    char *folder;
    nt_timer *watch; /* NULL once the entry has its last form */
    bool is_listening;

    /* After the start, only chores touch these. */
    uint64_t birth; /* of the registry that the entry went into; 0 until it has */
    bool was_final; /* the entry, when it was last written */
} nt_registration;

/*
 * Blocks. Trouble with the state folder is only a warning if there is a command to launch, which
 * must run regardless. The session must later publish its exit code, or withdraw.
 */
int nt_registration_start(nt_registration *registration, const nt_record_config *config,
                          nt_messages *messages, nt_error *error);

void nt_registration_free(nt_registration *registration);

const char *nt_registration_name(const nt_registration *registration);

/* These reach the disk by the time the chores are done. A negative `exit_code` is not known yet. */
void nt_registration_set_port(nt_registration *registration, const char *port);
void nt_registration_publish(nt_registration *registration, const nt_session_summary *summary,
                             int64_t exit_code);
void nt_registration_withdraw(nt_registration *registration);

#endif
