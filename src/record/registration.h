/* This session's entry in the registry, by which `stop`, `wait` and the others find it. */
#ifndef NT_RECORD_REGISTRATION_H
#define NT_RECORD_REGISTRATION_H

#include "summary.h"

/* Starts as {0}. Others only read `address` and `entry`. */
typedef struct {
    char *address; /* where the recorder is to listen */
    cJSON *entry;  /* as control/registry.h describes it */
    char *folder;
    nt_work_queue *chores;
} nt_registration;

/* These two block. Listen on `address` between them. */
int nt_registration_prepare(nt_registration *registration, const nt_record_config *config,
                            nt_work_queue *chores, nt_error *error);
int nt_registration_claim(nt_registration *registration, nt_error *error);

void nt_registration_free(nt_registration *registration);

const char *nt_registration_name(const nt_registration *registration);

/* These reach the disk by the time the chores are done. A negative `exit_code` is not known yet. */
void nt_registration_set_port(nt_registration *registration, const char *port);
void nt_registration_publish(nt_registration *registration, const nt_session_summary *summary,
                             int64_t exit_code);
void nt_registration_withdraw(nt_registration *registration);

#endif
