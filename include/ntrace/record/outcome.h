/* The outcome of a session: its traces, their verdict, and the summary. */
#ifndef NT_RECORD_OUTCOME_H
#define NT_RECORD_OUTCOME_H

#include "ntrace/record/recorder.h"

/* The caller deletes the JSON that any of these returns. */
cJSON *nt_describe_trace(const nt_identity *identity, const char *path, const char *status,
                         const nt_tally *tally);
int nt_outcome_prepare(nt_recorder *recorder, nt_error *error); /* checks --summary and --log */
int nt_outcome_write(nt_recorder *recorder);                    /* the --summary file */
void nt_outcome_add(nt_recorder *recorder, const nt_part *part);
void nt_outcome_delete_trace(nt_recorder *recorder, const char *path); /* the file too */
void nt_outcome_delete_all(nt_recorder *recorder);
void nt_outcome_add_warnings(nt_recorder *recorder); /* of what never showed up */
int nt_outcome_verdict(const nt_recorder *recorder); /* the exit code that the traces deserve */
cJSON *nt_outcome_summary(const nt_recorder *recorder);

#endif
