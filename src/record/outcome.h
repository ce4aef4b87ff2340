/* The outcome of a session: its final traces, what went wrong, and the exit code that they deserve.
 */
#ifndef NT_RECORD_OUTCOME_H
#define NT_RECORD_OUTCOME_H

#include "messages.h"
#include "ntrace/record/config.h"
#include "trace_result.h"

/* A dump or a snapshot that a condition asked for. */
typedef struct {
    char *path; /* owned */
    uint64_t pid;
    const char *condition; /* its name */
    uint64_t time;         /* milliseconds since 1970 */
    nt_file_stamp stamp;   /* of a snapshot that is still there */
} nt_saved_file;

typedef struct {
    nt_saved_file *items;
    size_t count, capacity;
} nt_saved_files;

/* Its owner sets the first three fields and zeroes the rest, which others only read. */
typedef struct {
    const nt_record_config *config;
    nt_messages *messages;
    nt_work_queue *chores; /* it deletes and checks files there */

    nt_trace_results traces;
    nt_saved_files dumps, snapshots;
    size_t traced, missed, spared; /* processes */
    size_t deleted;                /* files, by --keep-on */
    uint64_t old_snapshots;        /* that have made room for newer ones */
    bool write_failed, has_gap;
} nt_outcome;

void nt_outcome_free(nt_outcome *outcome);

void nt_outcome_count_traced(nt_outcome *outcome);
void nt_outcome_count_spared(nt_outcome *outcome);
void nt_outcome_count_missed(nt_outcome *outcome, nt_error_kind why);

/* Takes ownership of `result`, and deletes what --keep and --keep-size have no room for. */
void nt_outcome_add(nt_outcome *outcome, nt_trace_result result);

/* These take ownership too. A snapshot may push out older ones. */
void nt_outcome_add_dump(nt_outcome *outcome, nt_saved_file dump);
void nt_outcome_add_snapshot(nt_outcome *outcome, nt_saved_file snapshot);

/*
 * For a disk that is short of `bytes`: deletes the oldest files, if --keep or --keep-size allows
 * any to be deleted. Returns whether that frees so much.
 */
bool nt_outcome_make_room(nt_outcome *outcome, uint64_t bytes);

void nt_outcome_note_full_disk(nt_outcome *outcome); /* it ends the recording */

/* For a file that --after-each has carried off, which is no loss. */
void nt_outcome_note_moved(nt_outcome *outcome, const char *path);

/* Once no more will be added: makes each status true of its file, by the time the chores are done.
 */
void nt_outcome_check_files(nt_outcome *outcome);

void nt_outcome_delete_all(nt_outcome *outcome);

/* Warns of a provider that has sent nothing. */
void nt_outcome_explain_silence(const nt_outcome *outcome, const nt_provider *provider);

/* Warns if there is no trace, and nothing has said why. */
void nt_outcome_explain_no_trace(const nt_outcome *outcome);

/* The exit code that the traces deserve. */
int nt_outcome_exit_code(const nt_outcome *outcome);

#endif
