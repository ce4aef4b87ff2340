/*
 * Closes a trace that its runtime did not, and names its frames as a rundown would. The names are
 * those that were read from the process and are in the trace, and those of its sidecars: the raw
 * streams of the names session and of the checkpoint. Each may be cut anywhere, empty or missing.
 */
#ifndef NT_NETTRACE_SEAL_H
#define NT_NETTRACE_SEAL_H

#include "ntrace/base/text.h"
#include "ntrace/nettrace/decoder.h"

/* The caller frees these. */
char *nt_names_path(const char *stem);      /* STEM.names */
char *nt_checkpoint_path(const char *stem); /* STEM.checkpoint */

/*
 * A trace's own pair of sidecars has its path for a stem. A rotated file may also share an earlier
 * file's pair, under the stem TRACE.earlier.
 */
char *nt_earlier_sidecar_stem(const char *trace);
nt_strings nt_sidecar_paths(const char *trace); /* of both pairs, the oldest first */

bool nt_has_sidecars(const char *trace);
void nt_remove_sidecars(const char *trace);
void nt_remove_sidecar_pair(const char *stem);

typedef struct nt_seal_tail nt_seal_tail;

/* What a reading of a trace would give, from one who decoded it as it was written. {0} is none. */
typedef struct {
    nt_seal_tail *tail;  /* which has had every event and frame */
    nt_decoder *decoder; /* a fork, at the end */
} nt_seal_notes;

void nt_seal_notes_free(nt_seal_notes *notes); /* leaves {0} */

/* Only `path` is required. */
typedef struct {
    const char *path;
    const char *output;          /* write a copy, renamed into place, and leave `path` alone */
    uint64_t length;             /* with `output`: take only so many bytes of `path` */
    const char *sidecars_of;     /* the trace that the sidecars are named after, if not `path` */
    const nt_strings *earlier;   /* traces of the same session, which may know further names */
    const char *closing_rundown; /* a raw checkpoint stream, taken after the last event */
    const char *reason;          /* for the seal event: "the process was killed" */
    const char *command_line;    /* recorded if neither the trace nor a checkpoint has one */
    const char *root;            /* where the process's files are found; see nt_module */
    bool rundown_expected;       /* an end tag with no rundown at all is not good enough */
    bool tops_up;                /* a complete one, too, gets missing names, and annotations */
    bool rundown_off;            /* none was asked for, so it can be complete without */
    bool strict; /* the file may have come to harm since it was recorded; see nt_consumer */
    const char *trailer_beside; /* bytes after the trace's end move to a file named after this */
    nt_trace_header header;     /* for a file cut within its own, if no sidecar has one */
    int *lock; /* a descriptor on `path`; closed, and set to -1, if the file must be replaced */
    nt_seal_notes *notes; /* if the file's length fits them, it takes them instead of reading it */
} nt_seal_request;

typedef struct {
    nt_tally tally;         /* of the file as it now is, whatever the result; .bytes is its size */
    nt_status status;       /* likewise */
    bool changed;           /* false if it needed nothing */
    bool was_disturbed;     /* it failed, since another program changed the file under it */
    bool used_sidecars;     /* there were some, and of this process */
    uint64_t bytes_dropped; /* that held no whole event */
    char *trailer; /* the file that took the bytes after the trace's end, or NULL; the caller frees
                      it */
    bool trailer_is_trace;
} nt_seal_result;

/*
 * Blocks, and may run on any thread. It takes no lock and removes no sidecar. With a full closing
 * rundown the file ends up complete, and otherwise recovered; a good one is left as it is. Safe to
 * interrupt and to repeat. If it fails, as on a full disk, it still tries to leave a file that
 * opens; keep the sidecars then, so that another call can add the names. A copy that fails is
 * removed, and its tally is zero.
 */
int nt_seal(const nt_seal_request *request, nt_seal_result *result, nt_error *error);

#endif
