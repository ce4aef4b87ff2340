/* One trace file, from its creation until it is final: complete as it is, or sealed. */
#ifndef NT_RECORD_TRACE_FILE_H
#define NT_RECORD_TRACE_FILE_H

#include "../trace_result.h"
#include "ntrace/nettrace/seal.h"
#include "ntrace/record/config.h"
#include "output_names.h"
#include "sidecar_pair.h"
#include "spool.h"

#define NT_OUTRAN_DISK "sent more than could be written to the disk"

/* How the writing of a file ended. */
typedef struct {
    nt_tally tally;      /* of all that it was given */
    const char *reason;  /* why its rundown is missing, if it is; must outlive the file */
    bool was_cut;        /* by a rotation, while its session went on */
    bool precedes_gap;   /* what came after it was dropped, for want of room */
    bool undecodable;    /* sealing would cut off bytes that another reader may understand */
    bool has_its_names;  /* which were read from the process, so a cut needs no rundown */
    nt_seal_notes notes; /* the file owns them */
} nt_file_ending;

/* Its owner reads every field, and sets those from `sidecar_stem` on. */
typedef struct {
    char *path;
    bool is_special;     /* a pipe or a device */
    bool is_placeholder; /* it was created, empty, to reserve its name */
    bool was_renamed;    /* because another session is writing the file that it should have been */
    uv_file fd;          /* until the spool has it */
    nt_spool *spool;

    char *sidecar_stem; /* owned: what the sidecars that serve it are named after */
    nt_file_ending ending;
    char *closing_rundown; /* owned: the path of a trace with a rundown taken after the cut */
} nt_trace_file;

/* Blocks. `number` is as for nt_process_names_reserve(). Returns NULL on failure. */
nt_trace_file *nt_trace_file_create(const nt_process_names *names, unsigned number,
                                    nt_error *error);

/* Gives it its spool. */
void nt_trace_file_open(nt_trace_file *file, uv_loop_t *loop, nt_callback *changed, void *owner);

/* Whether anything was ever written to it. If not, it leaves no file. */
bool nt_trace_file_is_used(const nt_trace_file *file);

/* Blocks. Removes what was made for a file that is not used. One that was there before stays. */
void nt_trace_file_discard(nt_trace_file *file);

/*
 * Blocks; the spool must be idle. Puts the file back if it has gone, seals it if need be with the
 * names in `sidecars`, converts it, and fills in `result`, which already names the process. The
 * sidecars are deleted unless a later `repair` would need them. `root` is as in nt_seal_request.
 */
void nt_trace_file_finalize(nt_trace_file *file, const nt_held_pair *sidecars, const char *root,
                            const nt_record_config *config, nt_trace_result *result);

/* What is known without touching the disk: all there is to say of a file whose write hangs. */
void nt_trace_file_judge(const nt_trace_file *file, const nt_record_config *config,
                         nt_trace_result *result);

/* Blocks. Makes a final file of `bytes`, and fills in `result` likewise; or else leaves no file. */
int nt_trace_file_write_whole(const nt_process_names *names, const nt_buf *bytes,
                              const nt_record_config *config, nt_trace_result *result,
                              nt_error *error);

void nt_trace_file_free(nt_trace_file *file); /* NULL is allowed */

#endif
