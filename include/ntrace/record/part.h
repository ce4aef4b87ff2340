/* One trace file and its sidecars, from its first byte until it is final. */
#ifndef NT_RECORD_PART_H
#define NT_RECORD_PART_H

#include "ntrace/ipc/discover.h"
#include "ntrace/nettrace/seal.h"
#include "ntrace/record/sidecar.h"
#include "ntrace/record/spool.h"

#define NT_OUTRAN_DISK "sent more than could be written to the disk"

typedef enum {
    NT_PART_OPEN,
    NT_PART_DRAINING,
    NT_PART_SEALING, /* a worker thread owns the result */
    NT_PART_FINAL
} nt_part_state;

typedef struct {
    nt_tally tally;              /* of all that was written to it */
    const char *reason;          /* why its rundown is missing, if it is; must outlive the part */
    const char *closing_rundown; /* likewise; only for a file that rotation has cut */
    bool undecodable;            /* sealing would cut off bytes that another reader may know */
} nt_part_ending;

typedef struct {
    nt_part_state state;
    char *path;
    nt_spool *spool;
    nt_sidecar *names, *checkpoint;
    bool is_placeholder;  /* the empty file was made to reserve its name */
    char *sidecars_of;    /* an earlier file, if its sidecars serve this one; owned */
    bool leaves_sidecars; /* to a later file */
    unsigned holds;       /* it is not sealed while anything reads it or its sidecars */

    /* Once final. */
    nt_status status;
    nt_tally tally;
    nt_error error; /* if it could not be written in full */
    char *converted;
    nt_error conversion;

    nt_part_ending ending;
    const nt_record_config *config;
    const nt_identity *identity;
    nt_runtime *runtime;
    uv_work_t work;
    nt_callback *changed;
    void *owner;
} nt_part;

/*
 * Takes `path`, and borrows the rest. Whenever `changed` is called, call nt_part_advance()
 * afterwards. NULL if another process is writing that file.
 */
nt_part *nt_part_open(char *path, nt_runtime *runtime, const nt_identity *identity,
                      const nt_record_config *config, nt_callback *changed, void *owner);
void nt_part_free(nt_part *part); /* once final; takes NULL */

/* Once the trace is being overwritten. In a container, an earlier run's may have the same pid. */
void nt_part_remove_stale_sidecars(const nt_part *part);

void nt_part_follow_names(nt_part *part); /* if it recovers */
void nt_part_take_checkpoint(nt_part *part);

/* Whether it keeps sidecars, from which names can be recovered. */
bool nt_part_recovers(const nt_part *part);

/* Nothing more will be written. */
void nt_part_close(nt_part *part, const nt_part_ending *ending);

/* Stops waiting for the runtime. */
void nt_part_give_up(nt_part *part);

void nt_part_advance(nt_part *part);

/* Whether anything was ever written to it. If not, it leaves no file. */
bool nt_part_is_used(const nt_part *part);

#endif
