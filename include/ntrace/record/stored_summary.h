/* What the commands need of a session's summary while there is no recorder to ask. */
#ifndef NT_RECORD_STORED_SUMMARY_H
#define NT_RECORD_STORED_SUMMARY_H

#include "ntrace/base/json.h"
#include "ntrace/record/config.h"

/*
 * Blocks. Makes each of the "traces" of `holder` true of its file as it is now. Returns whether one
 * of them is not complete.
 */
bool nt_summary_check_traces(cJSON *holder);

/*
 * Blocks. Writes the --summary of a command that runs untraced, whose `exit_code` is negative until
 * it has ended. Returns 0 or a libuv error.
 */
int nt_summary_write_untraced(const nt_record_config *config, const char *warning,
                              int64_t exit_code, uint64_t cpu_time);

#endif
