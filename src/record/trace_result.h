/* What there is to say of one trace file, and whether that still holds. */
#ifndef NT_RECORD_TRACE_RESULT_H
#define NT_RECORD_TRACE_RESULT_H

#include "ntrace/ipc/discover.h"
#include "ntrace/nettrace/excerpt.h"
#include "ntrace/nettrace/tally.h"

/* What tells a file from a later one of the same name. {0} stands for no ordinary file. */
typedef struct {
    bool exists;
    uint64_t inode, size;
    uv_timespec_t modified;
} nt_file_stamp;

/* Both block. */
nt_file_stamp nt_file_stamp_of(const char *path);
bool nt_file_stamp_holds(nt_file_stamp stamp, const char *path); /* it exists, and is unchanged */

/* It owns its strings, of which those from `reason` on may be NULL. */
typedef struct {
    char *path;
    char *command;
    uint64_t pid;
    unsigned process;  /* the same for all the files of one process, even if pids repeat */
    bool is_live;      /* it is being written */
    bool is_lost;      /* it is no longer at `path` */
    bool was_moved;    /* by --after-each, or deleted; the rest says what that was given */
    bool precedes_gap; /* the disk was full between it and the next file */
    nt_status status;  /* unless it is live or lost */
    nt_tally tally;

    char *reason;    /* why it is not complete */
    char *error;     /* it could not be written in full */
    char *warning;   /* to be given once */
    char *converted; /* the path of what --format made of it */
    bool conversion_unwritten;
    nt_file_stamp stamp, converted_stamp;
} nt_trace_result;

nt_trace_result nt_trace_result_of(const nt_identity *identity);
nt_trace_result nt_trace_result_copy(const nt_trace_result *result);
void nt_trace_result_free(nt_trace_result *result);

/* Replaces one of its strings, and takes ownership of `text`. */
void nt_trace_result_set(char **field, char *text);

/* Takes ownership of `reason`. */
void nt_trace_result_lose(nt_trace_result *result, char *reason);

/* "recording", "complete", "recovered", "truncated" or "lost". */
const char *nt_trace_result_status(const nt_trace_result *result);

/* These three block. The first notes how the files were left, for the other two. */
void nt_trace_result_stamp(nt_trace_result *result);
void nt_trace_result_check(nt_trace_result *result); /* makes it true of the file as it is */
void nt_trace_result_delete(
    const nt_trace_result *result); /* its files, unless they have changed */

/* A list that owns its results. {0} is empty. */
typedef struct {
    nt_trace_result *items;
    size_t count, capacity;
} nt_trace_results;

void nt_trace_results_add(nt_trace_results *list, nt_trace_result result);
void nt_trace_results_free(nt_trace_results *list);

/* A request for snapshots. Times are from uv_hrtime(). */
typedef struct {
    /* As for -o; "" puts each copy beside its trace. */
    const char *output;
    unsigned process; /* only of this one; 0 for all */
    uint64_t from;    /* how far back they reach; 0 for the start of the live file */
    nt_snapshot_cause cause;
} nt_snapshot_request;

/* The answer to it. Some may have been made even if there is an `error`. */
typedef void nt_snapshots_cb(void *owner, const nt_trace_results *copies, const nt_error *error);

#endif
