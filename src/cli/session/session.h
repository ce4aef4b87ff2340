/* What the commands that talk to sessions share. */
#ifndef NT_CLI_SESSION_H
#define NT_CLI_SESSION_H

#include "ntrace/cli/command.h"
#include "ntrace/control/channel.h"
#include "ntrace/control/registry.h"
#include "ntrace/record/stored_summary.h"

typedef struct {
    bool json;
} nt_json_settings;

extern const nt_option nt_json_options[];

/* The registry's entry of that session, or with NULL of the only live one. NULL on failure. */
cJSON *nt_session_find(const char *name, nt_error *error);

/*
 * If the state folder has only just been made, gives that session, or with NULL any, a moment to
 * register again. nt_session_find() does this by itself.
 */
void nt_session_await_return(const char *name);

/* Like nt_session_find(), for one that is still recording. */
cJSON *nt_session_find_live(const char *name, nt_error *error);

/* The entries of the live sessions. Warns of any whose recorder died. NULL on failure. */
cJSON *nt_session_list(nt_error *error);

/*
 * Takes ownership of `request`, and sends it to all of `entries` at once. Returns an array of the
 * replies, with null for a recorder that hung up or, unless `timeout` is 0, was too slow.
 */
cJSON *nt_session_ask_all(const cJSON *entries, cJSON *request, uint64_t timeout);

/* Asks one live session. Returns the reply; or NULL, with an error printed and its `exit_code`. */
cJSON *nt_session_ask(const char *name, cJSON *request, int *exit_code);

/* Sends `request` to the entries that `is_done` rejects, and puts their outcome in their place. */
int nt_session_await(cJSON *entries, cJSON *request, bool (*is_done)(const cJSON *entry),
                     nt_error *error);

/* Checks the files of an entry's summary. Under --strict, a flaw in one fails its exit codes. */
void nt_recheck_entry(cJSON *entry);

/* Says what a summary holds: each file, its status, and what to do next. */
void nt_say_summary(const cJSON *summary);
void nt_say_verdict(const cJSON *entry); /* on GitHub Actions, also as annotations and a summary */
void nt_say_warnings(const cJSON *summary);

/* "12.5s, 1.7 MB, 60,312 events", from a "status" message. The caller frees it. */
char *nt_status_text(const cJSON *status);

#endif
