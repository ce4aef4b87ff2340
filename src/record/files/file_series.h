/*
 * The files of one traced process: the one that is being written, its sidecars, and the rotations,
 * snapshots and seals that are due.
 */
#ifndef NT_RECORD_FILE_SERIES_H
#define NT_RECORD_FILE_SERIES_H

#include "../messages.h"
#include "ntrace/os/work_queue.h"
#include "snapshot.h"

/* What the series of a recording share. It must outlive them. */
typedef struct {
    const nt_record_config *config;
    nt_messages *messages;
    const nt_trace_results *finals; /* the files that are finished, and still kept */
    nt_work_queue chores;           /* short tasks, such as creating a file */
    nt_work_queue sealing;          /* long ones: every seal, conversion and snapshot */
} nt_series_context;

/* These are called only from nt_file_series_advance(), apart from `changed` and `make_room`. */
typedef struct {
    nt_callback *changed;   /* call nt_file_series_advance() soon, from the loop */
    nt_callback *opened;    /* the first file takes writes: start the stream */
    nt_callback *announced; /* events flow, and a kill would leave them their names */
    void (*failed)(void *owner, const nt_error *error); /* to create the first or a later file */
    bool (*is_streaming)(void *owner);                  /* and is not about to end */
    const nt_tally *(*tally)(void *owner);              /* of all written to the newest file */
    bool (*owes_events)(void *owner);                   /* that a snapshot must wait for */
    bool (*owes_names)(void *owner);                    /* that any end of a file must wait for */
    bool (*has_all_names)(void *owner); /* its stream does; once false, that stays */
    nt_seal_notes (*cut)(void *owner);  /* of the file so far; what comes next starts another */
    void (*finished)(void *owner, nt_trace_result result); /* passes on ownership of the result */
    bool (*make_room)(void *owner, uint64_t bytes);        /* as nt_outcome_make_room() */
    void *owner;
} nt_series_callbacks;

typedef struct nt_file_series nt_file_series;

/* Begins to create the first file. Borrows everything. */
nt_file_series *nt_file_series_new(nt_series_context *context, nt_runtime *runtime,
                                   const nt_identity *identity, const nt_process_names *names,
                                   const nt_series_callbacks *callbacks);
void nt_file_series_free(nt_file_series *series); /* once it has ended */

void nt_file_series_advance(nt_file_series *series);
bool nt_file_series_has_ended(const nt_file_series *series);

/* The file that is being written; NULL before the first is open and once the last is final. */
const nt_trace_file *nt_file_series_live(const nt_file_series *series);

/* The rest is for a series that has been opened. */

/*
 * Starts the names session, as soon as the stream's own names do not suffice. `is_late` says that
 * the runtime has been running already.
 */
void nt_file_series_follow_names(nt_file_series *series, bool is_late);

void nt_file_series_write(nt_file_series *series, const void *bytes, size_t length);
bool nt_file_series_is_full(const nt_file_series *series); /* the stream should wait */

/* For one that rotates: write nothing until it has room again, and has begun another file. */
void nt_file_series_pause(nt_file_series *series);
bool nt_file_series_is_paused(const nt_file_series *series);

/* Queues a snapshot, of which it takes ownership. Not after the close. */
void nt_file_series_snapshot(nt_file_series *series, nt_snapshot *snapshot);

/* Nothing more will be written. It takes the ending's notes. */
void nt_file_series_close(nt_file_series *series, const nt_file_ending *ending);

/* Stops waiting for the runtime, and with `also_disk` for a slow write. */
void nt_file_series_give_up(nt_file_series *series, bool also_disk);

#endif
