/* A sealed copy of one process's live file or recent past, made while the recording goes on. */
#ifndef NT_RECORD_SNAPSHOT_H
#define NT_RECORD_SNAPSHOT_H

#include "ntrace/nettrace/excerpt.h"
#include "trace_file.h"

/* On success `error` is NULL, and the callee takes ownership of what `copy` holds. */
typedef void nt_snapshot_cb(void *owner, nt_trace_result *copy, const nt_error *error);

typedef struct nt_snapshot nt_snapshot;

/* Takes ownership of `names`. If they have no path, the copy goes beside the trace. */
nt_snapshot *nt_snapshot_new(nt_process_names names, nt_snapshot_cb *done, void *owner);

/* Makes it reach back to the timestamp `from`, whatever files that takes. Copies `cause`. */
void nt_snapshot_reach_back(nt_snapshot *snapshot, uint64_t from, const nt_snapshot_cause *cause);

/* The steps, in order. `changed` is called whenever the snapshot may have become ready. */
void nt_snapshot_begin(nt_snapshot *snapshot, const nt_trace_file *file, nt_runtime *runtime,
                       const nt_record_config *config, bool takes_rundown,
                       const nt_secrets *secrets, nt_callback *changed, void *owner);
bool nt_snapshot_is_ready(const nt_snapshot *snapshot);

/* It ends with that many bytes of the live file. `finals` are the session's finished files. */
void nt_snapshot_fix_length(nt_snapshot *snapshot, uint64_t length, const nt_trace_results *finals);

/* Blocks. `root` is as in nt_seal_request. */
void nt_snapshot_seal(nt_snapshot *snapshot, const nt_identity *identity, const char *root);
void nt_snapshot_finish(nt_snapshot *snapshot); /* calls `done`, and frees it */

/* Stops waiting for the runtime. */
void nt_snapshot_give_up(nt_snapshot *snapshot);

#endif
