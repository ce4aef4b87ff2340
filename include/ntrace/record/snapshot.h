/* Sealed copies of a session's live files, made while recording goes on. */
#ifndef NT_RECORD_SNAPSHOT_H
#define NT_RECORD_SNAPSHOT_H

#include "ntrace/record/recorder.h"

/* Takes the reply: a "snapshot" message with its "traces", or an "error". */
typedef void nt_snapshot_cb(void *owner, cJSON *reply);

/* `output` is as for -o, or "" to put each copy beside its trace. Always calls back, once. */
void nt_snapshot(nt_recorder *recorder, const char *output, nt_snapshot_cb *done, void *owner);

#endif
