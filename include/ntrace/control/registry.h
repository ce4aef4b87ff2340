/*
 * The registry of sessions: one JSON file a name, in a folder that only its owner can enter. An
 * entry holds:
 *
 *     session, pid, address   the name; the recorder, and where it listens
 *     event, port             what it waits on and listens on, if anything
 *     strict                  whether it has --strict
 *     summary                 once the files are final: what `stop` prints
 *     NT_TRACES_EXIT_CODE     likewise: what `stop` exits with
 *     exit_code               once it has ended: what `wait` gives
 *     findings                likewise, with --verdict: its text, markdown and annotations
 *
 * Entries are cJSON objects that the caller deletes.
 */
#ifndef NT_CONTROL_REGISTRY_H
#define NT_CONTROL_REGISTRY_H

#include "ntrace/base/error.h"
#include "ntrace/base/json.h"
#include "ntrace/base/units.h"

#define NT_TRACES_EXIT_CODE "verdict" /* the key that stored sessions have */

#define NT_STATE_VARIABLE "NTRACE_STATE_DIR"
#define NT_SESSION_VARIABLE "NTRACE_SESSION"
#define NT_RECORDER_DIED "the recorder of session '%s' died; `ntrace repair` makes its traces open"

/* A live session looks this often whether its entry has been deleted. */
#define NT_REGISTRY_WATCH_PERIOD NT_SECOND

enum {
    NT_NAME_IN_USE = -2
};

/* The folder's absolute path, which the caller frees. */
char *nt_registry_folder(void);
int nt_registry_make(const char *folder, nt_error *error); /* fine if it exists */
char *nt_registry_open(nt_error *error);                   /* does both; NULL on failure */

/* When the folder was first used, in nanoseconds since 1970; 0 if it has not been. */
uint64_t nt_registry_birth(const char *folder);

int nt_registry_check_name(const char *name, nt_error *error);
void nt_registry_invent_name(cJSON *entry); /* sets its "session" */

/* Whether there is an entry of that name, or with NULL any entry, in whatever state. */
bool nt_registry_has(const char *folder, const char *name);

/*
 * Enters a session whose recorder already listens. One with no "session" is given a name. Returns
 * 0, NT_NAME_IN_USE or -1.
 */
int nt_registry_claim(const char *folder, cJSON *entry, nt_error *error);

/* Both leave the name alone if a later session has taken it. */
void nt_registry_update(const char *folder, const cJSON *entry);
void nt_registry_withdraw(const char *folder, const cJSON *entry);

/* Forgets a finished session of that name, so that `stop` cannot pass it off as a later one. */
void nt_registry_forget_finished(const char *name);

/* The latest session of that name. Fails if there is none, or if its recorder died. */
cJSON *nt_registry_find(const char *folder, const char *name, nt_error *error);

/* An array of the sessions whose files are not final. Adds the names of the dead to `died`. */
cJSON *nt_registry_list(const char *folder, nt_strings *died);

bool nt_entry_is_final(const cJSON *entry);
bool nt_entry_has_ended(const cJSON *entry);

#endif
